"""From a block's pixels to its density cells. Each cell has one owner, and halos are dropped."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import CELL, STRIDE, cell_bits
from ..imagery.bands import is_colourless
from .points import Candidates, count_peaks, find_candidates, one_class_each
from .prediction import Runtime

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Block:
    """The cells that one block owns.

    Attributes:
        window: Where they lie, in pixels of the grid.
        abundance: Animals in each cell; 0 where it is not surveyed.
        presence: The segmentation's probability that each cell lies near an animal.
        shares: `(classes, rows, columns)` share of each class in the abundance; empty with only one class.
        surveyed: Each cell's 64 pixels as bits, set where surveyed.
        candidates: Likely positions of animals, if they were asked for.
        has_colour: Whether a sample of its pixels has any, as thermal imagery has none.
    """

    window: Window
    abundance: NDArray[np.float32]
    presence: NDArray[np.float32]
    shares: NDArray[np.float32]
    surveyed: NDArray[np.uint64]
    candidates: Candidates | None
    has_colour: bool = False


def count_block(pixels: Pixels | None, window: Window, halo: int, runtime: Runtime) -> Block | None:
    """Count a window from its pixels with their halo. Return None if none of it is surveyed."""
    if pixels is None:
        return None
    mask = pixels[3, halo : halo + window.height, halo : halo + window.width]
    rows, columns = np.flatnonzero(mask.max(axis=1)), np.flatnonzero(mask.max(axis=0))
    if not len(rows):
        return None
    # The network need not see the unsurveyed part of a block on the collar.
    top, left = int(rows[0]) // STRIDE * STRIDE, int(columns[0]) // STRIDE * STRIDE
    bottom, right = (int(rows[-1]) // STRIDE + 1) * STRIDE, (int(columns[-1]) // STRIDE + 1) * STRIDE
    owned = Window(window.col_off + left, window.row_off + top, right - left, bottom - top)
    mask = mask[top:bottom, left:right]
    cells, centres = runtime.predict(pixels[:, top : bottom + 2 * halo, left : right + 2 * halo])

    surveyed = cell_bits(mask)
    edge = halo // CELL
    cells = cells[:, edge : edge + surveyed.shape[0], edge : edge + surveyed.shape[1]]
    abundance, shares, candidates = cells[0] * (surveyed > 0), cells[2:], None
    if centres is not None and runtime.peak_threshold:
        abundance, candidates = count_peaks(centres[0], halo, owned, runtime.peak_threshold, surveyed)
        shares = one_class_each(shares)
    elif centres is not None:
        candidates = find_candidates(centres[0], halo, owned, abundance, surveyed)
    some = pixels[:, ::STRIDE, ::STRIDE]
    levels = some[:3, some[3] > 0]
    has_colour = bool(levels.size) and not is_colourless(levels)
    return Block(owned, abundance, cells[1], shares, surveyed, candidates, has_colour)
