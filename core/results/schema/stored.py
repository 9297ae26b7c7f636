"""A record as its file keeps it, which is with no folder's name, and as it is used, with its paths found again."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from .places import follow, hide, is_hidden, link_to, reveal
from .records import CountRecord, Provenance, SeasonRecord
from .samples import sample_of
from .text import without_folders

Record = TypeVar("Record", bound="Provenance | SeasonRecord")
_LAYER_OPTIONS = ("zones", "exclude", "within")


def for_storing(record: Record, holder: Path) -> Record:
    """Return a record as the file `holder` may keep it."""
    changes: dict[str, Any] = {}
    if isinstance(record, SeasonRecord):
        changes["table"] = _name(record.table)
        changes["failures"] = list(map(without_folders, record.failures))
        changes["missing"] = [replace(one, reason=without_folders(one.reason)) for one in record.missing]
        changes["surveys"] = [replace(one, warnings=_cleaned(one.warnings)) for one in record.surveys]
    if isinstance(record, Provenance):
        changes |= _hidden_mosaic(record, holder)
        changes["warnings"] = _cleaned(record.warnings)
        changes["options"] = {key: _name(one) if key in _LAYER_OPTIONS else one for key, one in record.options.items()}
    if isinstance(record, CountRecord):
        changes |= _links(record, holder, hide)
        changes["zones"] = record.zones and _name(record.zones)
        changes["check_warnings"] = _cleaned(record.check_warnings)
    return replace(record, **changes)


def for_use(record: Record, holder: Path) -> Record:
    """Return the record of the file `holder` with the paths of those files that can be found."""
    if not isinstance(record, Provenance):
        return record
    changes: dict[str, Any] = {"input": reveal(record.input, holder)}
    has_moved = is_hidden(changes["input"]) and (moved := _moved_mosaic(record, holder))
    if has_moved:
        changes["input"] = str(moved)
    if isinstance(record, CountRecord):
        changes |= _links(record, holder, reveal) | ({"input_time": 0} if has_moved else {})
    return replace(record, **changes)


def _hidden_mosaic(record: Provenance, holder: Path) -> dict[str, Any]:
    if not os.path.exists(record.input):
        return {"input": hide(record.input, holder)}
    mosaic = Path(record.input)
    # Only the system knows where such a step leads after a symbolic link.
    mosaic = mosaic.parent.resolve() / mosaic.name if ".." in mosaic.parts else mosaic
    return {
        "input": hide(str(mosaic), holder),
        "input_link": hide(link_to(mosaic, holder), holder),
        # Another mosaic may have taken its place since it was counted.
        "input_sample": record.input_sample or sample_of(mosaic),
    }


def _moved_mosaic(record: Provenance, holder: Path) -> Path | None:
    """Return a mosaic that has moved together with the results. Another of its name is not taken for it."""
    path = follow(reveal(record.input_link, holder), holder)
    return path if record.input_sample and sample_of(path) == record.input_sample else None


def _links(record: CountRecord, holder: Path, change: Callable[[str, Path], str]) -> dict[str, Any]:
    return {
        "density_path": change(record.density_path, holder),
        "summary_path": change(record.summary_path, holder),
        "relatives": [change(link, holder) for link in record.relatives],
        "unread": [change(link, holder) for link in record.unread],
    }


def _name(source: str) -> str:
    file, bar, layer = source.partition("|")
    return f"{PureWindowsPath(file).name}{bar}{layer}"


def _cleaned(messages: list[str]) -> list[str]:
    return list(dict.fromkeys(map(without_folders, messages)))
