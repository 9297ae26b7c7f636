"""A child's pipes are served while it runs, and the plugin starts none through Qt."""

import sys

from colonycount.plugin.engine.child import Child
from support import ROOT


def ended(program, given=b""):
    child = Child([sys.executable, "-c", f"import os, sys; {program}"], given=given)
    assert child.ends_within(60)
    return child


def test_more_than_a_pipe_holds_passes_each_way_and_half_a_line_is_dropped():
    echo = "text = sys.stdin.buffer.read(); sys.stderr.buffer.write(text + b'\\0end'); sys.stdout.buffer.write(text)"
    child = ended(f"{echo}; sys.exit(3)", "".join(f"é{number}\r\n" for number in range(50_000)).encode() + b"half")
    assert list(child.new_lines()) == [f"é{number}" for number in range(50_000)]
    assert child.errors.endswith(b"halfend") and len(child.errors) == 8000
    assert (child.code, child.has_crashed) == (3, False)


def test_a_child_that_is_killed_before_it_reads_has_crashed():
    child = ended("os.kill(os.getpid(), 9)", bytes(10**6))
    assert (child.code, child.has_crashed) == (9, True)


def test_no_module_uses_a_qprocess_which_can_freeze_qgis():
    sources = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "plugin").rglob("*.py")}
    assert [name for name, text in sources.items() if "QProcess" in text] == ["child.py"]
