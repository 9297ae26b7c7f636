"""Cleaning text that a user typed, or that is going into a file that others will open."""

from __future__ import annotations

import re

from .terms import UNSTATED_UNIT

_ROOT = r"""(?<![^\s"'(=])(?:[A-Za-z]:|\\\\\?\\[A-Za-z]:|\\|~|\.\.)?[\\/]"""
# A folder's name may hold spaces. It does not end in one, nor run on past a file's name into the rest of a sentence.
_END_OF_FILE = r"""\.(?:tiff?|vrt|jp2|jpe?g|png|csv|txt|xlsx|ods|gpkg|shp|geojson|km[lz]|ccmodel)[\s'"),.;]"""
_FOLDERS = re.compile(rf"{_ROOT}(?:(?:(?!{_END_OF_FILE})[^\\/:\n])*[^\\/:\s][\\/])+", re.IGNORECASE)


def read_unit(text: str | None) -> str | None:
    """Return the unit that a user typed, or None if that states nothing."""
    unit = " ".join((text or "").lower().split())
    return None if unit in ("", UNSTATED_UNIT) else unit


def without_folders(message: str) -> str:
    """Return a message with each path cut down to the file's name."""
    return _FOLDERS.sub("", message)


def not_a_formula(text: str) -> str:
    """Return text for a table's cell, marked if a spreadsheet would otherwise calculate it."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
