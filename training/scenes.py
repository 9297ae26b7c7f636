"""Labelled ground in memory, ready to be cropped or scored.

Ground outside the labelled areas is masked, exactly like ground that was never photographed. So it is never
taught as empty, and the network sees no pixel of the ground that it is scored on.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..core.grid import STRIDE, TILE, grow
from ..core.mosaic import Mosaic
from ..core.reader import Limits, Reader

NO_POINTS = np.empty((0, 3))
# The network can tell its own padding from masked ground, and in a count it sees only the latter.
_MARGIN = 64


@dataclass(frozen=True)
class Scene:
    """The labelled tiles of one mosaic.

    Attributes:
        tiles: `(rows, columns, 4)` RGB and mask, by the tile's row and column. Those at the edge are smaller.
        points: `(n, 3)` x, y and class number of the animals on those tiles, sorted by y.
    """

    tiles: dict[tuple[int, int], NDArray[np.uint8]]
    points: NDArray

    def pixels(self, left: int, top: int, side: int) -> NDArray[np.uint8]:
        """Return a `(side, side, 4)` square, which may span tiles."""
        square = np.zeros((side, side, 4), np.uint8)
        for row in range(top // TILE, (top + side - 1) // TILE + 1):
            for column in range(left // TILE, (left + side - 1) // TILE + 1):
                if (row, column) in self.tiles:
                    y, x = row * TILE - top, column * TILE - left
                    part = self.tiles[row, column][max(-y, 0) : side - y, max(-x, 0) : side - x]
                    square[max(y, 0) :, max(x, 0) :][: part.shape[0], : part.shape[1]] = part
        return square

    def points_in(self, left: int, top: int, side: int) -> NDArray:
        """Return the animals in a square, measured from its corner."""
        first, last = np.searchsorted(self.points[:, 1], (top, top + side))
        points = self.points[first:last] - (left, top, 0)
        return points[(points[:, 0] >= 0) & (points[:, 0] < side)]


@dataclass(frozen=True)
class Piece:
    """One held-out polygon.

    Attributes:
        pixels: `(4, rows, columns)` RGB and mask, with a margin.
        classes: The class number of each of its animals.
    """

    pixels: NDArray[np.uint8]
    classes: NDArray


def load_scene(mosaic: Mosaic, points: NDArray, ground: shapely.Geometry | None) -> Scene:
    """Read the part of a mosaic inside `ground`, or all of it for None."""
    tiles, windows = {}, list(mosaic.grid.blocks(1, 1))
    ground = mosaic.grid.outline if ground is None else ground
    shapely.prepare(ground)
    with closing(Reader(mosaic, Limits(within=ground))) as reader:
        for index in np.flatnonzero(shapely.intersects(ground, mosaic.grid.tile_boxes())):
            if (pixels := reader.read(windows[index])) is not None:
                tiles[divmod(int(index), mosaic.grid.tile_shape[1])] = np.ascontiguousarray(pixels.transpose(1, 2, 0))
    seen = [
        (y // TILE, x // TILE) in tiles and tiles[y // TILE, x // TILE][y % TILE, x % TILE, 3] > 0
        for x, y in points[:, :2].astype(int).tolist()
    ]
    points = points[np.array(seen, bool)]
    points = np.asfortranarray(points[np.argsort(points[:, 1], kind="stable")])
    return Scene(tiles, points)


def load_piece(mosaic: Mosaic, points: NDArray, polygon: shapely.Geometry) -> Piece:
    """Read one polygon's ground."""
    left, top, right, bottom = (int(value // STRIDE) * STRIDE for value in np.add(polygon.bounds, (0, 0, 15, 15)))
    window = grow(Window(left, top, right - left, bottom - top), _MARGIN)
    with closing(Reader(mosaic, Limits(within=polygon))) as reader:
        pixels = reader.read(window)
    inside = shapely.contains_xy(polygon, points[:, :2] + 1e-3)
    return Piece(np.zeros((4, 32, 32), np.uint8) if pixels is None else pixels, points[inside, 2].astype(int))
