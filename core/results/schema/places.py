"""Paths that name no folder, for files that are handed on: `/home/ana/a.tif` is kept as `/*2c/*9f41b07e/a.tif`.

Each folder's name is replaced by the start of a hash of the path down to it. On a computer that has those folders, the
path is found again by listing them. Anywhere else it says nothing, except to someone who guesses the whole of it.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePath, PureWindowsPath

_MARK = "*"
# Hexadecimal digits. The few on the way only narrow the search, and those of the last folder decide.
_ON_THE_WAY, _LAST = 2, 8
# A season's mosaics share their folders, and one on a network is slow to list.
_found: dict[tuple[Path, tuple[str, ...]], tuple[str, ...]] = {}


def link_to(path: Path, holder: Path) -> str:
    """Return a file's path as another file keeps it: relative, so that their folder can be moved."""
    path, holder = path.absolute(), holder.absolute()
    if path.drive.lower() != holder.drive.lower():
        return path.as_posix()
    return Path(os.path.relpath(path, holder.parent)).as_posix()


def follow(link: str, holder: Path) -> Path:
    """Return the file that a link leads to."""
    return Path(os.path.normpath(holder.absolute().parent / link))


def is_hidden(link: str) -> bool:
    """Say whether a path is one that `hide` made, and has not been found again."""
    return any(part.startswith(_MARK) for part in _parsed(link).parent.parts)


def hide(link: str, holder: Path) -> str:
    """Return a whole or relative path without the names of any folders outside that of the file that keeps it."""
    start, folders, name = _split(link)
    if not (start.parts and folders) or is_hidden(link):
        return link
    place, steps = follow(str(start), holder), []
    for depth, folder in enumerate(folders, 1):
        # A folder that cannot be listed, such as /home on some clusters, could not be searched.
        is_unlisted = os.path.isdir(place / folder) and folder.casefold() not in map(str.casefold, _listed(place))
        digits = _LAST if depth == len(folders) else _ON_THE_WAY
        steps.append(folder if is_unlisted else _MARK + _hash(folders[:depth])[:digits])
        place /= folder
    return start.joinpath(*steps, name).as_posix()


def reveal(link: str, holder: Path) -> str:
    """Return the path that was hidden, if its file is there; otherwise the link as it is."""
    if not is_hidden(link):
        return link
    start, steps, name = _split(link)
    place = follow(str(start), holder)
    known = [_found[place, steps]] if (place, steps) in _found else []
    for folders in chain(known, _search(place, steps, ())):
        if os.path.exists(place.joinpath(*folders, name)):
            _found[place, steps], path = folders, start.joinpath(*folders, name)
            return str(path) if start.anchor else path.as_posix()
    return link


def _search(place: Path, steps: Sequence[str], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if not steps:
        yield above
        return
    names = [steps[0]]
    if steps[0].startswith(_MARK):
        names = [name for name in _listed(place) if _hash((*above, name)).startswith(steps[0][1:])]
    for name in names:
        yield from _search(place / name, steps[1:], (*above, name))


def _parsed(link: str) -> PurePath:
    # The file may have been made on Windows.
    return PureWindowsPath(link) if PureWindowsPath(link).drive else PurePath(link)


def _split(link: str) -> tuple[PurePath, tuple[str, ...], str]:
    """Return a path's drive or its steps upwards, the folders that follow, and its file's name."""
    path = _parsed(link)
    parts = path.parent.parts
    depth = 1 if path.anchor else next((index for index, part in enumerate(parts) if part != ".."), len(parts))
    return type(path)(*parts[:depth]), parts[depth:], path.name


def _hash(folders: Sequence[str]) -> str:
    # Windows and macOS take a name in any case.
    return hashlib.sha256("/".join(folders).casefold().encode(errors="replace")).hexdigest()


def _listed(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
