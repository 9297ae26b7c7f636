"""The exact integral of a raster under polygons, from their edges alone.

By Green's theorem, the integral of f over a polygon is that of F dy around its boundary, where F is the running sum of
f along each row. So the work grows with the polygons' perimeters and not their areas, and is done for all at once.
Nothing is clipped, so a polygon may overhang the raster in any way.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geo.vectors import polygons_of

# Rounding to this drops what cancellation leaves on empty ground. Decimals would put binary fractions on a tie.
_FINEST = 2.0**-27


@dataclass(frozen=True)
class Edges:
    """The edges of some polygons that are not level, in the polygons' order.

    Attributes:
        ends: `(4, edges)` the x and y of one end, and of the other.
        sign: 1 or -1, so that outer rings add and holes take away, whichever way they run.
        firsts: The first edge of each polygon, and then the number of edges.
    """

    ends: NDArray
    sign: NDArray
    firsts: NDArray

    @classmethod
    def of(cls, polygons: NDArray) -> "Edges":
        """Take valid polygons apart. None, a point or a line has no edges."""
        parts, polygon_of_part = shapely.get_parts(polygons_of(polygons), return_index=True)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        xy, ring_of_vertex = shapely.get_coordinates(rings, return_index=True)
        is_outer = np.diff(part_of_ring, prepend=-1) > 0
        starts = np.flatnonzero((np.diff(ring_of_vertex) == 0) & (np.diff(xy[:, 1]) != 0))
        ring = ring_of_vertex[starts]
        return cls(
            ends=np.concatenate([xy[starts].T, xy[starts + 1].T]),
            sign=np.where(shapely.is_ccw(rings) == is_outer, 1.0, -1.0)[ring],
            firsts=np.searchsorted(polygon_of_part[part_of_ring[ring]], np.arange(len(polygons) + 1)),
        )

    def sums(self, chosen: NDArray, values: NDArray, corner: NDArray, step: int) -> NDArray:
        """Return `(chosen, bands)` sums under some of the polygons.

        Args:
            chosen: Their indices.
            values: `(bands, rows, columns)` amounts, none negative, each spread evenly over its cell.
            corner: The x and y at which the first cell begins.
            step: The side of a cell.
        """
        height, width = values.shape[1:]
        owner, edge = _ranges(self.firsts[chosen], self.firsts[chosen + 1])
        x0, y0, x1, y1 = (self.ends[:, edge] - np.tile(corner, 2)[:, None]) / step
        # Each edge is cut into the rows that it crosses, and only those of the raster are kept.
        low, high = np.minimum(y0, y1), np.maximum(y0, y1)
        cut, row = _ranges(np.floor(low).clip(0, height), np.ceil(high).clip(0, height))
        top, bottom = np.maximum(low[cut], row), np.minimum(high[cut], row + 1)
        slope = np.divide(x1 - x0, y1 - y0, out=np.zeros(len(edge)), where=y0 != y1)[cut]
        at_top, at_bottom = (x0[cut] + slope * (y - y0[cut]) for y in (top, bottom))
        rise = (bottom - top) * (np.sign(y1 - y0) * self.sign[edge])[cut]
        piece, column, share, middle = _by_columns(np.minimum(at_top, at_bottom), np.maximum(at_top, at_bottom), width)
        cell = row[piece] * width + column
        weight, owner = rise[piece] * share, owner[cut[piece]]
        # How much of its own cell lies beyond each piece, and so is not yet in the running sum there.
        beyond = (column + 1 - middle).clip(0, 1)
        sums = [
            np.bincount(owner, weight * (band.cumsum(axis=1).take(cell) - beyond * band.take(cell)), len(chosen))
            for band in values
        ]
        return np.rint(np.transpose(sums) / _FINEST).clip(0) * _FINEST


def _by_columns(left: NDArray, right: NDArray, width: int) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Cut spans of x at the sides of columns. All that lies beyond the raster on one side is one piece.

    Returns:
        For each piece: its span, its nearest column, its share of the span, and the x of its middle.
    """
    span, column = _ranges(np.floor(left).clip(-1, width), np.floor(right).clip(-1, width) + 1)
    left, right = left[span], right[span]
    start = np.where(column < 0, left, np.maximum(left, column))
    end = np.where(column == width, right, np.minimum(right, column + 1))
    share = np.divide(end - start, right - left, out=np.ones(len(span)), where=right > left)
    return span, column.clip(0, width - 1), share, (start + end) / 2


def _ranges(starts: NDArray, stops: NDArray) -> tuple[NDArray, NDArray]:
    """Lay ranges of whole numbers end to end, and return the index of each number's range, and the numbers."""
    lengths = (stops - starts).astype(int)
    which = np.arange(len(lengths)).repeat(lengths)
    return which, np.arange(len(which)) + (starts.astype(int) - lengths.cumsum() + lengths)[which]
