"""Commands in processes of their own, without the second that starting takes, or the five that torch does."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_MODULES = [
    f"colonycount.{name}"
    for name in ("cli.main", "core.batch", "core.checking", "core.export.charts", "core.season.run", "core.updating")
]
_TRAINING_MODULES = ["colonycount.training.train", "torch._dynamo", "torch.onnx", "onnx"]
_free = threading.Lock()


def _variables():
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


@functools.cache
def _server(modules, variables):
    script = [sys.executable, Path(__file__).with_name("fork_server.py"), *modules]
    server = subprocess.Popen(script, env=dict(variables), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    server.wait()
    return server


def run_forked(arguments, cwd=None, kill_after=None):
    """Return what `subprocess.run` would, or None while another thread is using it."""
    if not _free.acquire(blocking=False):
        return None
    try:
        modules = _MODULES + _TRAINING_MODULES if "train" in arguments[:2] else _MODULES
        server = _server(tuple(modules), tuple(_variables().items()))
        with tempfile.TemporaryDirectory() as output:
            print(json.dumps([arguments, str(cwd or Path.cwd()), output, kill_after]), file=server.stdin, flush=True)
            status = int(server.stdout.readline())
            files = [Path(output, name) for name in ("out", "errors")]
            out, errors = (file.read_text() if file.exists() else "" for file in files)
        return subprocess.CompletedProcess(arguments, status, out, errors)
    finally:
        _free.release()
