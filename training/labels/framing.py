"""Bringing labels into the pixels of their image as it is stored.

They may have been drawn on a resized copy, or on the photograph as its EXIF orientation turns it, and a table may give
a box by its corner or by its centre. What the file cannot show is asked, never guessed.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from ...core.errors import VectorError
from ...core.events import Caution, Report
from ...core.imagery.mosaic import Mosaic
from .formats.marks import Marks

DrawnOn = Literal["turned", "stored"]
BoxOrigin = Literal["corner", "centre"]
# For each EXIF orientation, the way from the shown picture to the stored one: swap the axes, then mirror x, and y.
_UNDO = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}
# One label off its image may be a slip, or an animal that the edge cuts.
_ENOUGH_MISSES = 2
# A resized copy's sides are rounded.
_SAME_SHAPE = 0.02


@dataclass(frozen=True)
class Answers:
    """What the user says where a file cannot.

    Attributes:
        drawn_on: Whether labels were drawn on photographs as EXIF turns them, or as they are stored.
        box_origin: What x and y are in a table that also has a width and a height.
    """

    drawn_on: DrawnOn | None = None
    box_origin: BoxOrigin | None = None


@dataclass(frozen=True)
class MarkedImage:
    """One image and its marks.

    Attributes:
        mosaic: The image.
        chosen: The indices of its marks.
        stated: The width and height that the labels state for it.
    """

    mosaic: Mosaic
    chosen: NDArray
    stated: tuple[float, float] | None

    @property
    def size(self) -> NDArray:
        """The stored width and height."""
        return np.array(self.mosaic.shape[::-1], float)


def as_stored(marks: Marks, pictures: Sequence[MarkedImage], answers: Answers, report: Report) -> Marks:
    """Return the marks with their coordinates in the stored pixels, or fractions, of their images."""
    if marks.may_be_corners:
        marks = centred(marks, pictures, answers)
    # QGIS shows the stored pixels, and gives them a negative y.
    if marks.space in ("map", "own map") or marks.xy[:, 1].max(initial=0) <= 0:
        return marks
    pictures = [picture for picture in pictures if len(picture.chosen)]
    undos = [_UNDO.get(_orientation(picture.mosaic)) for picture in pictures]
    turned = [(picture, undo) for picture, undo in zip(pictures, undos, strict=True) if undo]
    is_turned = bool(turned) and _is_turned(marks, turned, answers)
    xy, boxes = marks.xy.copy(), marks.boxes.copy()
    resized = 0
    for picture, undo in zip(pictures, undos, strict=True):
        swap, *mirrors = undo if undo and is_turned else (False, False, False)
        axes = [1, 0] if swap else [0, 1]
        shown = picture.size[axes]
        if picture.stated and not _is_same_shape(picture.stated, shown):
            raise VectorError(
                f"{marks.source} labels a picture of {_pixels(picture.stated)}, and {picture.mosaic.path} has "
                f"{_pixels(shown)}. Give the copy that was labelled: it was cropped, turned or stretched."
            )
        full = np.ones(2) if marks.space == "fractions" else picture.size
        factor = shown / picture.stated if picture.stated and marks.space != "fractions" else np.ones(2)
        resized += bool((factor != 1).any())
        own = (xy[picture.chosen] * factor)[:, axes]
        xy[picture.chosen] = np.where(mirrors, full - own, own)
        boxes[picture.chosen] = (boxes[picture.chosen] * factor)[:, axes]
    if resized:
        report(Caution(f"Images that {marks.source} labels at another size, whose labels are scaled: {resized}."))
    return replace(marks, xy=xy, boxes=boxes)


def centred(marks: Marks, pictures: Sequence[MarkedImage], answers: Answers) -> Marks:
    """Settle whether x and y are the boxes' corners or their centres. Without pictures, only the file can show it."""
    if pictures and all((marks.boxes[picture.chosen] == picture.size).all() for picture in pictures):
        # The width and height are those of the images.
        return replace(marks, boxes=np.zeros_like(marks.boxes), may_be_corners=False)
    limits = np.full(marks.xy.shape, np.inf)
    for picture in pictures:
        limits[picture.chosen] = 1 if marks.space == "fractions" else picture.stated or picture.size
    readings: dict[BoxOrigin, NDArray] = {"centre": marks.xy, "corner": marks.xy + marks.boxes / 2}
    misses = {origin: _misses(xy, limits) for origin, xy in readings.items()}
    shown = min(misses, key=lambda origin: misses[origin])
    if not answers.box_origin and (misses[shown] or max(misses.values()) < _ENOUGH_MISSES):
        raise VectorError(
            f"Are x and y in {marks.source} the top left corner of each box, or its centre? Say which with "
            "--box-origin corner or centre (in QGIS, under Advanced), or rename the columns to x_min and y_min, or to "
            "x_centre and y_centre."
        )
    return replace(marks, xy=readings[answers.box_origin or shown], may_be_corners=False)


def _is_turned(marks: Marks, turned: Sequence[tuple[MarkedImage, tuple[bool, ...]]], answers: Answers) -> bool:
    if answers.drawn_on:
        return answers.drawn_on == "turned"
    # Only a quarter turn of an oblong picture leaves a trace.
    oblong = [picture for picture, undo in turned if undo[0] and not _is_same_shape(picture.size, picture.size[::-1])]
    said = {_is_same_shape(picture.stated, picture.size[::-1]) for picture in oblong if picture.stated}
    if len(said) == 1:
        return said.pop()
    if not said and marks.space != "fractions":
        stored, shown = (sum(_misses(marks.xy[one.chosen], one.size[::step]) for one in oblong) for step in (1, -1))
        if min(stored, shown) == 0 and max(stored, shown) >= _ENOUGH_MISSES:
            return stored > 0
    if marks.is_turned is not None:
        return marks.is_turned
    raise VectorError(
        f"{turned[0][0].mosaic.path} has an EXIF orientation, and {marks.source} does not show which way up it was "
        "labelled. Was it as a photo viewer or a browser shows it (--drawn-on turned), or as QGIS does "
        "(--drawn-on stored)? In QGIS, answer under Advanced. The contact sheet of Import labels shows the result."
    )


def _orientation(mosaic: Mosaic) -> int:
    if mosaic.grid.crs:
        return 1
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(mosaic.path) as image:
            # Asked for EXIF that it has not yet met, Pillow decodes a whole PNG.
            if image.format != "PNG" or "exif" in image.info:
                return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _misses(xy: NDArray, limits: NDArray) -> int:
    return int(((xy < 0) | (xy > limits)).any(axis=1).sum())


def _is_same_shape(one: Sequence[float] | NDArray, other: Sequence[float] | NDArray) -> bool:
    return bool(abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= _SAME_SHAPE)


def _pixels(size: Sequence[float] | NDArray) -> str:
    return f"{size[0]:,.0f} × {size[1]:,.0f} pixels"
