"""A contact sheet of labels on their pictures, as training will see them. One look finds what no rule does."""

import math
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from rasterio.windows import Window

from ...core.geo.grid import CELL
from ...core.imagery.mosaic import Mosaic, Shrink, open_mosaic
from ...core.imagery.reader import Reader
from .formats.marks import Marks
from .labelled import NOMINAL_PIXEL_M
from .placing import PlacedMarks

_SIDE = 320
_COLUMNS = 4
_MOST_ROWS = 8
_CAPTION = 26
_GAP = 4
# A larger mosaic would have to be read whole, for a view too small to show anything.
_LARGEST_OVERVIEW_PIXELS = 150_000_000
_CLOSE_UP_SIDES = (96, 1024)
_ANIMALS_ACROSS = 8
_DARK = 128
_COLOURS = ("#ffe600", "#ff2bd6", "#00e5ff", "#ff6a00", "#5cff3b", "#ffffff")


def contact_sheet(mosaics: Sequence[Mosaic], placed: Sequence[PlacedMarks], labels: Marks) -> Image.Image:
    """Draw a row for each of some pictures: the whole, then close-ups of labels from one end of it to the other.

    Args:
        mosaics: The pictures, on grids of their own pixels.
        placed: The marks on each.
        labels: The file's marks.
    """
    shown = [index for index, one in enumerate(placed) if len(one.points) or one.name in labels.looked_at]
    names = sorted(set(labels.classes))
    numbers = np.searchsorted(np.array(names, object), labels.classes)
    rows_each = 3 if len(shown) == 1 else 1
    tiles = []
    for index in _spread(np.array(shown), _MOST_ROWS):
        mosaic, marks = mosaics[index], placed[index]
        views = _views(mosaic, marks, numbers[marks.chosen], rows_each * _COLUMNS)
        tiles.append((f"{mosaic.path.name}: {len(marks.points):,} labels", views))
    heights = [_CAPTION + math.ceil(len(views) / _COLUMNS) * (_SIDE + _GAP) for _, views in tiles]
    sheet = Image.new("RGB", (_COLUMNS * (_SIDE + _GAP) + _GAP, _CAPTION + sum(heights)), "#202020")
    draw, font, left = ImageDraw.Draw(sheet), ImageFont.load_default(15), 2.0 * _GAP
    key = [(f"{len(tiles)} of {len(shown):,} pictures. Each ring should be on an animal.", "white")]
    key += [(" ".join(name[:30].split()), _colour(number)) for number, name in enumerate(names[: len(_COLOURS)])]
    for text, colour in key:
        draw.text((left, _GAP), text, colour, font)
        left += draw.textlength(text, font) + 4 * _GAP
    top = _CAPTION
    for (caption, views), height in zip(tiles, heights, strict=True):
        draw.text((2 * _GAP, top + _GAP), caption, "white", font)
        for place, view in enumerate(views):
            row, column = divmod(place, _COLUMNS)
            sheet.paste(view, (_GAP + column * (_SIDE + _GAP), top + _CAPTION + row * (_SIDE + _GAP)))
        top += height
    return sheet


def _views(mosaic: Mosaic, marks: PlacedMarks, numbers: NDArray, most: int) -> list[Image.Image]:
    size, views = np.array([mosaic.grid.width, mosaic.grid.height]), []
    if size.prod() <= _LARGEST_OVERVIEW_PIXELS:
        small = open_mosaic(mosaic.path, Shrink(float(np.clip(size.max() / _SIDE, 1, 100))), NOMINAL_PIXEL_M)
        small_size = np.array([small.grid.width, small.grid.height])
        with closing(Reader(small)) as reader:
            points = marks.points * small_size / size
            views.append(_view(reader, np.zeros(2, int), small_size, points, np.zeros(len(points)), numbers, 2))
    if not len(marks.points):
        return views
    wanted = min(_ANIMALS_ACROSS * _animal_length(marks), size.max() / 2)
    side = np.minimum(int(np.clip(wanted, *_CLOSE_UP_SIDES)), size)
    corners = (marks.points - side / 2).clip(0, size - side).astype(int)
    # One close-up per patch of ground, so that none repeats another.
    patches = np.unique(corners // np.maximum(side // 2, 1), axis=0, return_index=True)[1]
    with closing(Reader(mosaic)) as reader:
        for index in _spread(patches, most - len(views)):
            views.append(_view(reader, corners[index], side, marks.points, marks.sizes, numbers, 6))
    return views


def _animal_length(marks: PlacedMarks) -> float:
    """Return the usual length of a box or, for points, a guess from the nearest neighbours of some."""
    if marks.sizes.any():
        return float(np.median(marks.sizes[marks.sizes > 0]))
    if len(marks.points) < 2:
        return 20
    nearest = [np.partition(np.hypot(*(marks.points - point).T), 1)[1] for point in _spread(marks.points, 30)]
    return min(float(np.median(nearest)), 40)


def _view(
    reader: Reader, corner: NDArray, size: NDArray, points: NDArray, lengths: NDArray, numbers: NDArray, radius: int
) -> Image.Image:
    """Return a part of the grid at the size of a tile, with a ring of at least `radius` on each point."""
    margin = corner % CELL
    left, top = (corner - margin).tolist()
    width, height = (CELL * math.ceil(side / CELL) for side in size + margin)
    read = reader.read(Window(left, top, width, height))
    pixels = np.zeros((3, height, width)) if read is None else read[:3].astype(float)
    pixels = pixels[:, margin[1] :, margin[0] :][:, : size[1], : size[0]]
    pixels *= max(_DARK / max(np.quantile(pixels, 0.99), 1), 1)
    zoom = _SIDE / size.max()
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8).transpose(1, 2, 0))
    picture = picture.resize(tuple(np.ceil(size * zoom - 1e-6).astype(int).tolist()), Image.Resampling.LANCZOS)
    draw, places = ImageDraw.Draw(picture), (points - corner) * zoom
    for index in np.flatnonzero(((places >= 0) & (places <= _SIDE)).all(axis=1)):
        centre, own = tuple(places[index].tolist()), float(np.clip(lengths[index] * zoom / 2, radius, _SIDE))
        # A dark rim keeps a ring visible on sand and snow.
        draw.circle(centre, own + 1, outline="black")
        draw.circle(centre, own, outline=_colour(numbers[index]))
    return picture


def _colour(number: int) -> str:
    return _COLOURS[min(number, len(_COLOURS) - 1)]


def _spread(values: NDArray, most: int) -> NDArray:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]
