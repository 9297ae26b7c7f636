"""Labelled ground in memory, ready to be cropped.

Ground outside the labelled areas is masked, exactly like ground that was never photographed. So it is never
taught as empty, and the network sees no pixel of the ground that it is scored on.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..core.grid import TILE
from ..core.mosaic import Mosaic
from ..core.reader import Limits, Reader
from .labels import Labelled

_HELD_OUT_EVERY = 6


@dataclass(frozen=True)
class Scene:
    """The labelled tiles of one mosaic.

    Attributes:
        tiles: `(448, 448, 4)` RGB and mask, by the tile's row and column.
        points: `(n, 2)` x and y of the animals on those tiles, sorted by y.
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
                    square[max(y, 0) : y + TILE, max(x, 0) : x + TILE] = part
        return square

    def points_in(self, left: int, top: int, side: int) -> NDArray:
        """Return the animals in a square, measured from its corner."""
        first, last = np.searchsorted(self.points[:, 1], (top, top + side))
        points = self.points[first:last] - (left, top)
        return points[(points[:, 0] >= 0) & (points[:, 0] < side)]


def load_scene(mosaic: Mosaic, points: NDArray, ground: shapely.Geometry | None) -> Scene:
    """Read the part of a mosaic inside `ground`, or all of it for None."""
    tiles = {}
    with closing(Reader(mosaic, Limits(within=ground))) as reader:
        for row, column in np.ndindex(mosaic.grid.tile_shape):
            pixels = reader.read(Window(column * TILE, row * TILE, TILE, TILE))
            if pixels is not None:
                tiles[row, column] = np.ascontiguousarray(pixels.transpose(1, 2, 0))
    seen = [
        (y // TILE, x // TILE) in tiles and tiles[y // TILE, x // TILE][y % TILE, x % TILE, 3] > 0
        for x, y in points.astype(int).tolist()
    ]
    points = points[np.array(seen, bool)]
    return Scene(tiles, np.asfortranarray(points[np.argsort(points[:, 1], kind="stable")]))


def split_ground(labelled: Labelled, hold_out: bool) -> tuple[shapely.Geometry, shapely.Geometry]:
    """Return the ground to train on and the ground to score on, which never overlap.

    Args:
        labelled: One mosaic's labels.
        hold_out: Whether to set every sixth tile aside, because the user marked no area as `val`.
    """
    if labelled.areas is None:
        train, val = ground_among(labelled.points), shapely.Polygon()
    else:
        val = shapely.union_all(labelled.areas_of("val"))
        others = shapely.union_all(labelled.areas[labelled.splits != "train"])
        train = shapely.union_all(labelled.areas_of("train")).difference(others)
    if hold_out:
        tiles = labelled.mosaic.grid.tile_boxes()
        tiles = tiles[shapely.area(shapely.intersection(tiles, train)) > 0]
        held = shapely.union_all(tiles[_HELD_OUT_EVERY // 2 :: _HELD_OUT_EVERY])
        train, val = train.difference(held), train.intersection(held)
    return train.buffer(0), val.buffer(0)


def ground_among(points: NDArray) -> shapely.Geometry:
    """Return the ground between neighbouring points: all that is known to be labelled when no area is drawn."""
    reach, margin = 24, 5
    return shapely.union_all(shapely.buffer(shapely.points(points), reach, quad_segs=3)).buffer(margin - reach)
