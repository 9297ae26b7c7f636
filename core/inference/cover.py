"""Covering the patches that a first look keeps with rectangles that are cheap to count, by guillotine cuts."""

import numpy as np
from numpy.typing import NDArray

Rectangle = tuple[slice, slice]
# Starting the network costs as much as counting so many patches.
_START_PATCHES = 30


def cover(kept: NDArray[np.bool_], halo: int) -> list[Rectangle]:
    """Return rectangles that do not overlap and hold every patch that is kept. Each also costs a `halo` of them."""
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
