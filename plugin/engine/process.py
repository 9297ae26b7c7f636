"""Running a Python module as a child process that can be cancelled."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsFeedback, QgsProcessingException

from ..common import tr
from .child import Child

_BOOTSTRAP = Path(__file__).with_name("bootstrap.py")
_POLL_SECONDS = 0.05
# Long enough for training to finish its step and write a checkpoint on a busy computer.
_GRACE_SECONDS = 15
_WINDOWS_MISSING_DLL = 0xC0000135
_DLL_FAILURES = ("DLL load failed", "WinError 126", "WinError 1114")
LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
# What QGIS's own packages may need. Any other variable that starts with PYTHON is never passed on.
QGIS_VARIABLES = (
    "PYTHONPATH", "PYTHONUSERBASE", "VIRTUAL_ENV", "PROJ_DATA", "PROJ_LIB", "GDAL_DATA", "GDAL_DRIVER_PATH",
    "LD_PRELOAD", *LIBRARY_PATHS,
)  # fmt: skip
recent_output: deque[str] = deque(maxlen=60)
_running: list[QgsFeedback] = []
# Not a subclass: Processing shows a traceback for anything but this very class.
EngineError = QgsProcessingException


@dataclass(frozen=True)
class Python:
    """An interpreter, and the packages that it is to see.

    Attributes:
        path: Its program.
        keeps: Those of QGIS's environment variables that it needs. The others would mislead it.
        home: Its `PYTHONHOME`, if it may not find its standard library alone.
        packages: A folder or wheel to use in place of all the packages that it has itself.
    """

    path: str
    keeps: tuple[str, ...] = ()
    home: str = ""
    packages: str = ""

    def environment(self) -> dict[str, str]:
        """Return the environment for this interpreter. QGIS's own is never changed."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if name in self.keeps or not (name in QGIS_VARIABLES or name.startswith(("PYTHON", "__PYVENV")))
        }
        own = {
            "PYTHONHOME": self.home,
            "COLONYCOUNT_PACKAGES": self.packages,
            "PYTHONUTF8": "1",
            "PYTHONIOENCODING": "utf-8",
            "PYTHONUNBUFFERED": "1",
            "PROJ_NETWORK": "OFF",
        }
        return kept | {name: value for name, value in own.items() if value}

    def options(self) -> list[str]:
        """Return its command-line options. The bootstrap decides where bytecode is cached, and runs `site` itself."""
        return ["-B", "-S", "-s"] if self.packages else ["-B"]


@dataclass(frozen=True)
class Ending:
    """How a child ended.

    Attributes:
        code: Its exit status.
        crashed: Whether it was killed or crashed.
        errors: The end of its standard error.
    """

    code: int
    crashed: bool
    errors: str

    @property
    def failed(self) -> bool:
        """Whether it did not finish its work."""
        return self.crashed or self.code != 0

    def cause(self) -> str:
        """Say why it failed, with the remedy where one is known."""
        if self.code & 0xFFFFFFFF == _WINDOWS_MISSING_DLL or any(sign in self.errors for sign in _DLL_FAILURES):
            return tr(
                "A system library is missing or blocked. Install the Microsoft Visual C++ Redistributable (x64), "
                "or ask your IT desk to allow the engine's folder."
            )
        if "different Team IDs" in self.errors:
            return tr(
                "macOS lets this QGIS's Python load only QGIS's own libraries. Install Python from python.org, "
                "and choose it under Python in the set-up window."
            )
        if "No space left" in self.errors or "WinError 112" in self.errors:
            return tr("The disk is full. Make room, or choose another folder.")
        if "MemoryError" in self.errors or "Failed to allocate" in self.errors:
            return tr("It ran out of memory. Close other programs and try again.")
        if self.crashed:
            return tr("It was killed or crashed (status {}), most often because memory ran out.").format(self.code)
        lines = [line for line in self.errors.splitlines() if line.strip() and not line.startswith("[notice]")]
        return lines[-1] if lines else tr("It ended with status {}.").format(self.code)


def run(
    python: Python,
    arguments: Sequence[str],
    on_line: Callable[[str], None],
    feedback: QgsFeedback | None = None,
    variables: Mapping[str, str] | None = None,
) -> Ending:
    """Run `MODULE ARGUMENT...` to its end, on the calling thread, passing on each line that it prints.

    However the engine ends, what it had half made is gone when this returns.

    Raises:
        EngineError: The interpreter does not start, or `feedback` was cancelled.
    """
    feedback = feedback or QgsFeedback()
    variables = python.environment() | dict(variables or {})
    _running.append(feedback)
    try:
        if arguments[0] != "colonycount":
            return _follow(_start(python, arguments, variables), on_line, feedback, None)
        with _run_folder() as folder:
            variables |= temporary_files_in(folder) | {"COLONYCOUNT_RUN_FOLDER": str(folder)}
            return _follow(_start(python, arguments, variables), on_line, feedback, folder / "stop")
    finally:
        _running.remove(feedback)


def temporary_files_in(folder: Path) -> dict[str, str]:
    """Return the variables that make a child keep its temporary files in a folder."""
    return dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))


def stop_all() -> None:
    """Cancel every child, whichever dialog or task started it, and wait for them to end."""
    for feedback in list(_running):
        feedback.cancel()
    deadline = time.monotonic() + 2 * _GRACE_SECONDS
    while _running and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


@contextmanager
def _run_folder() -> Iterator[Path]:
    """Yield a folder for one run of the engine. Afterwards remove it, and all that `atomic.mark_temporary` named."""
    folder = Path(tempfile.mkdtemp(prefix="colonycount-"))
    try:
        yield folder
    finally:
        marked = [os.fsdecode(note.read_bytes()) for note in folder.glob("*.remove")]
        # Each is a folder or a file, and most are gone already.
        for name in [*marked, str(folder)]:
            shutil.rmtree(name, ignore_errors=True)
            with suppress(OSError):
                os.remove(name)


def _start(python: Python, arguments: Sequence[str], variables: Mapping[str, str]) -> Child:
    # Windows limits a command line to 32,767 characters, which a folder of mosaics can pass.
    given = json.dumps(list(arguments)).encode()
    try:
        return Child([python.path, *python.options(), str(_BOOTSTRAP)], variables, given)
    except OSError as error:
        recent_output.append(f"{python.path}: {error.strerror}")
        if Path(python.path).is_file():
            reason = tr("{} could not be started ({}). If it is there, security software may be blocking it.")
        else:
            reason = tr("{} could not be started, because there is no such program. Choose Python's own file.")
        raise EngineError(reason.format(python.path, error.strerror)) from None


def _follow(child: Child, on_line: Callable[[str], None], feedback: QgsFeedback, stop_file: Path | None) -> Ending:
    has_ended = False
    try:
        while not has_ended:
            if feedback.isCanceled():
                raise EngineError(tr("Cancelled."))
            has_ended = child.ends_within(_POLL_SECONDS)
            for line in child.new_lines():
                on_line(line)
    finally:
        if stop_file and not has_ended:
            # Asking first lets training keep what it has learned, and a database close. A full disk must not prevent
            # the kill.
            with suppress(OSError):
                stop_file.touch()
                child.ends_within(_GRACE_SECONDS)
        child.kill()
    errors = child.errors.decode(errors="replace")
    recent_output.extend(errors.splitlines())
    return Ending(child.code, child.has_crashed, errors)
