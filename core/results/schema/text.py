"""Cleaning text that a user typed, or that is going into a file that others will open."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PureWindowsPath

from .terms import UNSTATED_UNIT

_ROOT = r"""(?<![^\s"'(=])(?:[A-Za-z]:|\\\\\?\\[A-Za-z]:|\\|~|\.\.)?[\\/]"""
# A folder's name may hold spaces. It does not end in one, nor run on past a file's name into the rest of a sentence.
_END_OF_FILE = r"""\.(?:tiff?|vrt|jp2|jpe?g|png|csv|txt|xlsx|ods|gpkg|shp|geojson|km[lz]|ccmodel)[\s'"),.;]"""
_FOLDERS = re.compile(rf"{_ROOT}(?:(?:(?!{_END_OF_FILE})[^\\/:\n])*[^\\/:\s][\\/])+", re.IGNORECASE)
# An address may have a password before its host, or a key after its path. As a path, it has lost one of its slashes.
_LOGIN = re.compile(r"(?<![\w.])([a-z][a-z0-9+]+:[\\/]{1,2})[^\\/\s]+@", re.IGNORECASE)
_KEY = re.compile(r"(?<=[?&])([\w-]+=)[^&\s]+")


def read_unit(text: str | None) -> str | None:
    """Return the unit that a user typed, or None if that states nothing."""
    unit = " ".join((text or "").lower().split())
    return None if unit in ("", UNSTATED_UNIT) else unit


def without_passwords(message: str) -> str:
    """Return a message with stars for the passwords and keys of any addresses."""
    return _KEY.sub(r"\1***", _LOGIN.sub(r"\1***@", message))


def without_folders(message: str) -> str:
    """Return a message with each path cut down to the file's name, and no passwords."""
    return _FOLDERS.sub("", without_passwords(message))


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Return each file's name by its path, with only as many of its folders as tell it from the others."""
    # A path may be from another system, and this class splits at either kind of slash.
    waiting = {path: PureWindowsPath(without_passwords(path)).parts for path in paths}
    names = {}
    for depth in range(1, max(map(len, waiting.values()), default=0) + 1):
        endings = Counter(parts[-depth:] for parts in waiting.values())
        names.update({path: "/".join(parts[-depth:]) for path, parts in waiting.items()})
        waiting = {path: parts for path, parts in waiting.items() if endings[parts[-depth:]] > 1}
    return names


def not_a_formula(text: str) -> str:
    """Return text for a table's cell, marked if a spreadsheet would otherwise calculate it."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
