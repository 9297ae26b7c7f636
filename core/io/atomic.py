"""Making files in a hidden folder and moving them out whole, never over another file."""

import ctypes
import os
import re
import secrets
import shutil
import sqlite3
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from itertools import count
from pathlib import Path

from filelock import FileLock
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from ..errors import OutputError, root_cause

_PREFIX = ".colonycount-"
_WRITE_ERRORS = (OSError, sqlite3.Error, RasterioError, CPLE_BaseError, DataSourceError, DataLayerError)
# A folder younger than this may belong to a run that has not yet taken its lock.
_SETTLED_SECONDS = 10
# Windows's usual limit, and how much longer than its folder's path a file's may be while it is made.
_LONGEST_PATH = 259
_STAGED_NAME_LENGTH = 60
_RENAME_PAUSES_SECONDS = (0.1, 0.2, 0.4, 0.8, 1.6)


def now() -> str:
    """Return the time as outputs record it."""
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure to write in a folder into a message."""
    try:
        yield
    except _WRITE_ERRORS as error:
        remedy = "Check that the disk has room and that no other program holds the file, or choose another folder."
        if sys.platform == "win32" and len(str(folder.absolute())) + _STAGED_NAME_LENGTH > _LONGEST_PATH:
            remedy += f" Its path may be too long: Windows usually allows {_LONGEST_PATH} characters."
        raise OutputError(f"Results cannot be written in {folder} ({root_cause(error)}). {remedy}") from error


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder inside `folder`, and remove it afterwards."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        _sweep(folder)
        # Not mkdtemp: on Windows it retries a refusal for hours, and makes files that only their owner can read.
        hidden = folder / f"{_PREFIX}{secrets.token_hex(4)}"
        mark_temporary(hidden)
        try:
            hidden.mkdir()
            _hide(hidden)
            with FileLock(hidden / "lock"):
                yield hidden
        finally:
            shutil.rmtree(hidden, ignore_errors=True)


def final_place(path: Path) -> Path:
    """Return a file's path once it has left `staging`. Its links to other files are made from there."""
    return path.parent.with_name(path.name) if path.parent.name.startswith(_PREFIX) else path


def mark_temporary(path: Path) -> None:
    """Tell the plugin, if it started this process, to remove a file or folder when the process has ended.

    A process that is killed cannot do that itself.
    """
    if run_folder := os.environ.get("COLONYCOUNT_RUN_FOLDER"):
        # A file for each, because appending from several threads is not atomic on Windows.
        note = Path(run_folder, secrets.token_hex(8))
        note.write_bytes(os.fsencode(path.absolute()))
        # Only a whole note may be obeyed: the start of a path names another folder.
        replace(note, note.with_suffix(".remove"))


def _hide(path: Path) -> None:
    """Hide a folder on Windows, where its dot does not. Files that are made in it are not hidden."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetFileAttributesW(str(path), stat.FILE_ATTRIBUTE_HIDDEN)


def _sweep(folder: Path) -> None:
    """Remove what killed runs left behind. A live run holds its lock."""
    for hidden in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - hidden.stat().st_mtime > _SETTLED_SECONDS:
                with FileLock(hidden / "lock", timeout=0):
                    pass
                shutil.rmtree(hidden)


def numbered(path: Path, number: int) -> Path:
    """Return `a_2_density.tif` for `a_density.tif`, and `a_2.csv` for `a.csv`."""
    if number == 1:
        return path
    ending = r"(_density|_counts|_frames|_curve|_maxn|_best|_stitched|_stitched\.tif)?$"
    return path.with_stem(re.sub(ending, rf"_{number}\1", path.stem, count=1))


def publish(
    made: Sequence[Path], wanted: Sequence[Path], prepare: Callable[[list[Path]], None] | None = None
) -> list[Path]:
    """Move finished files to the wanted names, or to the first number at which all of them are free.

    Args:
        made: Files in a staging folder on the same disk as their places.
        wanted: Their names.
        prepare: Called with the final names before anything is moved.
    """
    for number in count(1):
        names = [numbered(path, number) for path in wanted]
        # SQLite would replay a log that an earlier file of this name left behind.
        if any(os.path.lexists(f"{name}{suffix}") for name in names for suffix in ("", "-wal")):
            continue
        if prepare:
            prepare(names)
        moved: list[Path] = []
        try:
            for source, name in zip(made, names, strict=True):
                _place(source, name)
                moved.append(name)
            break
        except BaseException as error:
            for source, name in zip(made, moved, strict=False):
                replace(name, source)
            if not isinstance(error, FileExistsError):
                raise
    return names


def replace(source: Path, name: Path) -> None:
    """Move a finished file over another, which is for files that are not results, such as a checkpoint."""
    _patiently(os.replace, source, name)


def _patiently(move: Callable[[Path, Path], None], source: Path, name: Path) -> None:
    """Move a file. Windows refuses while it is open, and virus scanners open each new file for a moment."""
    for seconds in _RENAME_PAUSES_SECONDS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return move(source, name)
        time.sleep(seconds)
    move(source, name)


def _place(source: Path, name: Path) -> None:
    if sys.platform == "win32":
        # There a rename never replaces a file.
        _patiently(os.rename, source, name)
        return
    try:
        # Unlike a rename, a link fails if another run has just taken the name.
        os.link(source, name)
    except FileExistsError:
        raise
    except OSError:
        # Memory cards and some network drives have no links.
        source.rename(name)
    else:
        source.unlink()
