"""The engine's messages name controls in QGIS, and not the shell's options."""

import ast
import re
from functools import cache

import pytest

from colonycount.plugin.wording import _controls, _phrases, in_qgis_words
from support import ROOT

SHELL = re.compile(r"(?<![^\s(])--[a-z]|colonycount [a-z]|`(check|survey)")
# Nothing in QGIS leads to these.
ONLY_IN_THE_SHELL = ("--scheduler", "--raft-weights", "--imagenet", "--from none", "--from imagenet")


def texts(path):
    """Yield each string of a module but its docstrings, with an x for each value that is put into one."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    inner = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            inner |= set(map(id, node.values))
            yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in inner:
            yield node.value


@cache
def texts_in(package):
    return {text for path in (ROOT / package).rglob("*.py") for text in texts(path)}


def test_each_phrase_that_is_reworded_is_still_said():
    said = [text for package in ("core", "training", "cli") for text in texts_in(package) if " " in text]
    assert [phrase for phrase in _phrases() if not any(map(re.compile(phrase).search, said))] == []


def test_no_message_of_the_engine_keeps_an_option():
    found = texts_in("core") | texts_in("training")
    messages = [text for text in found if SHELL.search(text) and not any(map(text.__contains__, ONLY_IN_THE_SHELL))]
    sentences = [text for text in messages if len(text.split()) > 2]
    assert len(sentences) > 50 and [text for text in map(in_qgis_words, sentences) if SHELL.search(text)] == []


def test_each_control_that_is_named_exists():
    modules = [path for path in (ROOT / "plugin").rglob("*.py") if path.name != "wording.py"]
    labels = " | ".join(text for path in modules for text in texts(path)).casefold()
    assert [name for name in _controls().values() if name.casefold() not in labels] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("State the pixel size, such as --pixel-size 2cm.", "State the pixel size, under “Pixel size”."),
        ("Say so with --unit, such as --unit nests.", "Choose “Say what was counted”."),
        ("count with --model animals and --animal-length, or", "count with the model animals and “Animal length”, or"),
        ("a--site.tif and b --date.tif are empty.", "a--site.tif and b --date.tif are empty."),
    ],
)
def test_an_option_becomes_its_control(message, shown):
    assert in_qgis_words(message) == shown
