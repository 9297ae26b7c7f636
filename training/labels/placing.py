"""Laying one file's marks on the images that they belong to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import shapely
from numpy.typing import NDArray

from ...core.errors import VectorError
from ...core.events import Caution, Report
from ...core.geo.vectors import Layer
from ...core.imagery.mosaic import Mosaic
from ...core.io.spreadsheets import plain_name
from .formats.marks import Marks
from .framing import Answers, MarkedImage, as_stored, centred

_LONLAT = "EPSG:4326"
# Box centres may lie a little outside the picture that cuts their animal.
_FEW = 0.05
# Label Studio puts this before the name of an uploaded file.
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}(-|__)")


@dataclass(frozen=True)
class PlacedMarks:
    """The marks that lie on one image.

    Attributes:
        chosen: Their indices.
        points: `(n, 2)` x and y in the pixels of its grid.
        sizes: The longer side of each one's box, in those pixels, or 0.
        name: What the file calls the image, or None if it does not name it.
    """

    chosen: NDArray
    points: NDArray
    sizes: NDArray
    name: str | None


def place(marks: Marks, mosaics: Sequence[Mosaic], answers: Answers, report: Report) -> list[PlacedMarks]:
    """Return the marks on each mosaic, or raise a message that says why they miss."""
    names = _match_names(marks, mosaics, report)
    by_name: dict[str | None, list[int]] = defaultdict(list)
    for index, name in enumerate(marks.images):
        by_name[name].append(index)
    if names is None:
        own = [np.arange(len(marks.xy))] * len(mosaics)
    else:
        own = [np.array(by_name[name], int) for name in names]
    offered = len(marks.xy) if names is None else sum(map(len, own))
    if names is not None or len(mosaics) == 1:
        sizes = [marks.sizes.get(name or "") for name in names or [None]]
        marks = as_stored(marks, list(map(MarkedImage, mosaics, own, sizes)), answers, report)
    elif marks.may_be_corners:
        marks = centred(marks, [], answers)

    def lay(space: str, swap: bool = False) -> list[PlacedMarks]:
        return [
            _lay(marks, chosen, mosaic, space, swap, name)
            for chosen, mosaic, name in zip(own, mosaics, names or [None] * len(own), strict=True)
        ]

    readings = {space: lay(space) for space in _spaces(marks, mosaics)}
    space = max(readings, key=lambda space: _hits(readings[space]))
    placed, hits = readings[space], _hits(readings[space])
    if hits < offered and max(_hits(lay(other, swap=True)) for other in readings) > hits + _FEW * offered:
        raise VectorError(f"The points of {marks.source} miss the imagery because x and y are swapped. Swap them back.")
    by_place = space in ("map", "own map", _LONLAT) and all(mosaic.grid.crs for mosaic in mosaics)
    if names is None and len(mosaics) > 1 and not by_place:
        raise VectorError(
            f"The points of {marks.source} do not name their images, so they would fall on all of them alike. "
            "Add a column named image, or give one image at a time."
        )
    if not by_place:
        _check_fit(marks, mosaics, placed, offered, report)
    return placed


def _hits(placed: list[PlacedMarks]) -> int:
    return sum(len(one.chosen) for one in placed)


def _spaces(marks: Marks, mosaics: Sequence[Mosaic]) -> list[str]:
    """List what the coordinates could be. Those of a picture with no place have y negative, as QGIS draws it."""
    is_on_earth = any(mosaic.grid.crs for mosaic in mosaics)
    if marks.space == "pixels or map":
        may_be_degrees = is_on_earth and np.abs(marks.xy).max(initial=0) <= 180
        return ["pixels", "own map", _LONLAT] if may_be_degrees else ["pixels", "own map"]
    if marks.space == "map" and not marks.crs and not is_on_earth:
        return ["map", "pixels"]
    return [marks.space]


def _lay(marks: Marks, chosen: NDArray, mosaic: Mosaic, space: str, swap: bool, name: str | None) -> PlacedMarks:
    grid = mosaic.grid
    xy, boxes = marks.xy[chosen], marks.boxes[chosen]
    if swap:
        xy = xy[:, ::-1]
    # A box's middle, and the middles of two of its sides.
    xy = np.concatenate([xy, xy + boxes * (0.5, 0), xy + boxes * (0, 0.5)] if boxes.any() else [xy])
    if space in ("pixels", "fractions"):
        xy = xy * (grid.width, grid.height) / (mosaic.shape[::-1] if space == "pixels" else 1)
    elif len(xy):
        crs = {_LONLAT: _LONLAT, "own map": grid.crs}.get(space, marks.crs)
        if grid.crs:
            points = Layer(marks.source, shapely.points(xy), crs, {}).on_grid(grid)
        else:
            points = grid.to_pixels(shapely.points(xy))
        xy = np.column_stack([shapely.get_x(points), shapely.get_y(points)])
    centres, *sides = np.split(xy, 3 if boxes.any() else 1)
    sizes = 2 * np.max([np.hypot(*(side - centres).T) for side in sides or [centres]], axis=0)
    on = ((centres >= 0) & (centres <= (grid.width, grid.height))).all(axis=1)
    return PlacedMarks(chosen[on], np.minimum(centres[on], np.array([grid.width, grid.height]) - 0.01), sizes[on], name)


def _check_fit(
    marks: Marks, mosaics: Sequence[Mosaic], placed: list[PlacedMarks], offered: int, report: Report
) -> None:
    """Marks in pixels belong on their image, so any that miss it show that something is wrong."""
    missed = offered - _hits(placed)
    if missed > max(_FEW * offered, 1) or missed == offered > 0:
        share = "None of the points" if missed == offered else f"Only {offered - missed:,} of the {offered:,} points"
        raise VectorError(
            f"{share} of {marks.source} lie on the imagery. "
            "They may belong to another image, to a resized copy of it, or be in another CRS."
        )
    if missed:
        report(Caution(f"Points of {marks.source} that lie off their image, and are left out: {missed}."))
    reach = max(
        (one.points / (mosaic.grid.width, mosaic.grid.height) * mosaic.shape[::-1]).max(initial=0)
        for one, mosaic in zip(placed, mosaics, strict=True)
    )
    # No two animals can be told apart within two pixels.
    if 0 < reach <= 1 or (_hits(placed) >= 5 and reach**2 < 4 * max(len(one.chosen) for one in placed)):
        raise VectorError(
            f"The points of {marks.source} all lie within {max(reach, 2):.0f} pixels of the corner, so they are in "
            "inches or fractions, not pixels. In ImageJ, remove the scale (Analyze > Set Scale) and measure again."
        )


def _parts(name: str) -> tuple[str, ...]:
    """Return a path's parts, last first, without the differences that copying between systems leaves."""
    path = PurePosixPath(plain_name(name).replace("\\", "/"))
    return tuple(part for part in reversed(path.parts) if part != "images")


def _match_names(marks: Marks, mosaics: Sequence[Mosaic], report: Report) -> list[str | None] | None:
    """Return the file's name for each mosaic, or None if the file names no images."""
    known = (set(marks.images) | marks.looked_at | marks.left_out) - {""}
    if not known:
        return None
    index: dict[str, list[str]] = defaultdict(list)
    for name in sorted(known):
        for last in _parts(name)[:1]:
            uploaded = _UPLOAD_PREFIX.sub("", last)
            for key in {last, PurePosixPath(last).stem, uploaded, PurePosixPath(uploaded).stem}:
                index[key].append(name)
    names = [_best_name(marks, mosaic, index) for mosaic in mosaics]
    if len(known) == len(mosaics) == 1 and names == [None]:
        report(Caution(f"{marks.source} names the image {min(known)}; its labels are used for {mosaics[0].path.name}."))
        return [min(known)]
    if not any(names):
        raise VectorError(f"{marks.source} labels other images than those given, such as {min(known)}. Give those.")
    owners: dict[str | None, Mosaic] = {}
    for name, mosaic in zip(names, mosaics, strict=True):
        if name and owners.setdefault(name, mosaic) is not mosaic:
            raise VectorError(
                f"{name} in {marks.source} could be {owners[name].path} or {mosaic.path}. Give only one of them."
            )
    return names


def _best_name(marks: Marks, mosaic: Mosaic, index: dict[str, list[str]]) -> str | None:
    """Match by the file's name or else its stem, and among equals by the most folders in common."""
    last, *folders = _parts(mosaic.path.absolute().as_posix())
    # Label Studio also replaces the spaces in a name, and drops its brackets.
    spellings = [last, re.sub(r"[^-\w.]", "", last.replace(" ", "_"))]
    keys = [key for spelling in spellings for key in (spelling, PurePosixPath(spelling).stem)]
    candidates = next(filter(None, map(index.get, keys)), [])

    def shared(name: str) -> tuple[int, int]:
        """Return how many of the nearest folders are the same, and whether all that the name has are."""
        same = [one == other for one, other in zip(_parts(name)[1:], folders, strict=False)]
        return [*same, False].index(False), all(same)

    best = [name for name in candidates if shared(name) == max(map(shared, candidates))]
    if len(best) > 1:
        raise VectorError(f"{mosaic.path} could be {best[0]} or {best[1]} of {marks.source}. Rename one of them.")
    return best[0] if best else None
