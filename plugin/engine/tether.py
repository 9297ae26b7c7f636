"""The script that every child process starts from. It reads `[MODULE, ARGUMENT...]` as JSON on standard input.

It runs the module and ends when QGIS does. It also makes this plugin's folder the `colonycount` package,
whatever the folder is called, so the engine's code is always the plugin's own version.
With `["--probe", REQUIREMENT...]` it describes the interpreter instead.
"""

import _thread
import importlib.metadata
import importlib.util
import json
import os
import re
import runpy
import sys
import threading
import time
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]
_GRACE_SECONDS = 3
_MODULES = {"pillow": "PIL", "python-dateutil": "dateutil", "pyyaml": "yaml", "opencv-python-headless": "cv2"}


def _end_with_parent() -> None:
    # Writing fails once nobody holds the pipe. Waiting on standard input instead can hang imports on Windows.
    try:
        while True:
            time.sleep(0.3)
            os.write(2, b"\0")
    except OSError:
        _thread.interrupt_main()
        time.sleep(_GRACE_SECONDS)
        os._exit(1)


def _is_met(requirement: str) -> bool:
    name, _, least = requirement.partition(">=")
    if importlib.util.find_spec(_MODULES.get(name, name)) is None:
        return False
    try:
        found = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        # Present under another distribution's name, such as onnxruntime-gpu.
        return True
    return [int(part) for part in re.findall(r"\d+", found)[:3]] >= [int(part) for part in least.split(".")]


def _probe(requirements: list[str]) -> None:
    try:
        has_ssl = bool(importlib.import_module("ssl"))
    except ImportError:
        has_ssl = False
    facts = {
        "version": sys.version_info[:2],
        "ssl": has_ssl,
        "venv": importlib.util.find_spec("ensurepip") is not None,
        "missing": [requirement for requirement in requirements if not _is_met(requirement)],
    }
    print(json.dumps(facts))


def _main() -> None:
    # This script's own folder holds names that could hide real packages.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    module, *arguments = json.load(sys.stdin)
    if module == "--probe":
        _probe(arguments)
        return
    threading.Thread(target=_end_with_parent, daemon=True).start()
    spec = importlib.util.spec_from_file_location("colonycount", _ROOT / "__init__.py")
    if spec and spec.loader:
        sys.modules["colonycount"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["colonycount"])
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
