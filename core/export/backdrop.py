"""A count's imagery and density, shrunk to the size of a printed map and placed on a plane in metres."""

import math
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import Resampling

from ..errors import MosaicError
from ..flights import has_picture, picture_of
from ..geo.grid import CELL
from ..imagery.mosaic import FINEST, gdal_settings, open_mosaic
from ..imagery.reader import Reader
from ..results.density import BANDS
from ..results.placed import PlacedCount
from ..results.store import CountFile

_SIDE = 1400
_NO_IMAGERY = (190, 190, 190, 255)


@dataclass(frozen=True)
class Backdrop:
    """What a map shows of one count.

    Attributes:
        part: The count.
        has_imagery: False if the mosaic has gone or been replaced.
        imagery: `(rows, columns, 4)` RGBA over the grid's extent; plain grey if it has none.
        per_m2: `(rows, columns)` density over the cells' extent, NaN where not surveyed.
        size: The grid's width and height.
        cell_size: The same, with the cells that overhang it.
        to_metres: From the grid's pixels to the plane.
    """

    part: PlacedCount
    has_imagery: bool
    imagery: NDArray[np.uint8]
    per_m2: NDArray
    size: tuple[int, int]
    cell_size: tuple[int, int]
    to_metres: Affine


def backdrop_alone(count: CountFile) -> Backdrop:
    """Read a count for a map of its own. One that is not tied to the Earth is drawn as its picture is stored."""
    return backdrop_of(PlacedCount.on_earth(count) if count.grid.crs else PlacedCount(count))


def backdrop_of(part: PlacedCount) -> Backdrop:
    """Read a count for a map on its plane."""
    count, grid = part.count, part.count.grid
    rows, columns = grid.cell_shape
    shrink = max(2 * max(rows, columns) / _SIDE, 1)
    with gdal_settings(), rasterio.open(count.density_path) as dataset:
        shape = math.ceil(rows / shrink), math.ceil(columns / shrink)
        per_m2 = dataset.read([BANDS.index("per_m2") + 1], out_shape=shape, resampling=Resampling.average)[0]
    imagery = np.full((*shape, 4), _NO_IMAGERY, np.uint8)
    has_imagery = False
    if has_picture(count):
        with suppress(MosaicError):
            imagery, has_imagery = _imagery(count), True
    # Ground that was excluded, or is another flight's, is not shown.
    down, across = (
        ((np.arange(pixels) + 0.5) / pixels * side / (CELL * cells) * values).astype(int)
        for pixels, side, cells, values in zip(
            imagery.shape, (grid.height, grid.width), (rows, columns), shape, strict=False
        )
    )
    imagery[np.isnan(per_m2[np.ix_(down, across)]), 3] = 0
    size, cell_size = (grid.width, grid.height), (CELL * columns, CELL * rows)
    return Backdrop(part, has_imagery, imagery, per_m2, size, cell_size, _to_metres(part))


def _imagery(count: CountFile) -> NDArray[np.uint8]:
    record, grid = count.record, count.grid
    wanted_m = max(max(grid.width, grid.height) / _SIDE, 1) * math.sqrt(grid.pixel_m2)
    pixel_m = min(max(wanted_m, record.input_pixel_m), 0.9 * record.input_pixel_m / FINEST)
    mosaic = open_mosaic(picture_of(count), pixel_m, record.options["pixel_size"], record.options["crs"])
    own, counted = (one.to_map(np.array([one.outline]))[0] for one in (mosaic.grid, grid))
    if not shapely.equals_exact(own, counted, counted.length / 1000):
        raise MosaicError(f"{record.input} is no longer the mosaic that was counted.")
    pixels = np.zeros((mosaic.grid.height + 2 * CELL, mosaic.grid.width + 2 * CELL, 4), np.uint8)
    with closing(Reader(mosaic)) as reader:
        for window in mosaic.grid.blocks(2, 4):
            if (block := reader.read(window)) is not None:
                pixels[window.toslices()] = block.transpose(1, 2, 0)
    return pixels[: mosaic.grid.height, : mosaic.grid.width]


def _to_metres(part: PlacedCount) -> Affine:
    grid = part.count.grid
    if part.plane is None:
        return Affine.scale(math.sqrt(grid.pixel_m2), -math.sqrt(grid.pixel_m2))
    corners = shapely.points([(0, 0), (grid.width, 0), (0, grid.height)])
    origin, right, below = shapely.get_coordinates(part.to_plane(corners))
    across, down = (right - origin) / grid.width, (below - origin) / grid.height
    return Affine(across[0], down[0], origin[0], across[1], down[1], origin[1])
