"""Which ground a first look keeps, and rectangles that cover it and are cheap to count.

Ground is kept or skipped in whole squares of the grid. Its halo makes a patch cost nearly as much as its square, and an
animal that the look doubts is lost only if nothing else in its square catches the look's eye.
"""

import numpy as np
from numpy.typing import NDArray

from ..geo.grid import CELL, STRIDE, TILE, square_sums
from .prediction import Prediction

Rectangle = tuple[slice, slice]
SQUARE = TILE // 2
# Starting the network costs as much as counting so many patches.
_START_PATCHES = 30


def kept_patches(chances: NDArray, least: float, halo: int) -> NDArray[np.bool_]:
    """Say which of a block's patches lie in a square that has a chance of `least`. Squares begin within its `halo`."""
    side, margin = SQUARE // STRIDE, halo // STRIDE
    owned = np.s_[margin : chances.shape[0] - margin, margin : chances.shape[1] - margin]
    (rows, columns), squares = chances[owned].shape, square_sums(~(chances[owned] < least), side) > 0
    return np.pad(squares.repeat(side, axis=0).repeat(side, axis=1)[:rows, :columns], margin)


def only_on(patches: NDArray[np.bool_], cells: NDArray, centres: NDArray | None = None) -> Prediction:
    """Return a prediction with no animals but on some patches, although more ground may have been counted."""
    kept = patches.repeat(STRIDE // CELL, axis=0).repeat(STRIDE // CELL, axis=1)
    return Prediction(cells * kept, centres, kept)


def cover(kept: NDArray[np.bool_], halo: int) -> list[Rectangle]:
    """Return rectangles that hold each kept patch once, by guillotine cuts. Each also costs a `halo` of patches."""
    return _cheapest(kept, 0, 0, halo)[1]


def _cheapest(kept: NDArray[np.bool_], top: int, left: int, halo: int) -> tuple[int, list[Rectangle]]:
    rows, columns = np.flatnonzero(kept.any(axis=1)), np.flatnonzero(kept.any(axis=0))
    if not len(rows):
        return 0, []
    kept = kept[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    top, left, (height, width) = top + int(rows[0]), left + int(columns[0]), kept.shape
    cost = (height + 2 * halo) * (width + 2 * halo) + _START_PATCHES
    whole = cost, [np.s_[top : top + height, left : left + width]]
    # A cut adds two halos along it, and can save no more than the patches that are not kept.
    if kept.size - np.count_nonzero(kept) <= 2 * halo * min(height, width, 2 * halo):
        return whole
    if height > width:
        cut = _emptiest(kept.sum(axis=1))
        parts = _cheapest(kept[:cut], top, left, halo), _cheapest(kept[cut:], top + cut, left, halo)
    else:
        cut = _emptiest(kept.sum(axis=0))
        parts = _cheapest(kept[:, :cut], top, left, halo), _cheapest(kept[:, cut:], top, left + cut, halo)
    cost_in_parts = parts[0][0] + parts[1][0]
    return whole if cost <= cost_in_parts else (cost_in_parts, parts[0][1] + parts[1][1])


def _emptiest(counts: NDArray) -> int:
    """Return where to cut: at the line with the fewest kept patches, away from both ends."""
    end = max(len(counts) // 4, 1)
    return end + int(counts[end : len(counts) - end + 1].argmin())
