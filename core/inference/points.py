"""A position for each animal.

For a model that counts peaks, the peaks are the animals. For one that adds up its density, the density says how many
there are, and the centre map says where: each tile keeps as many of its highest local maxima as it has animals, and
tiles share out the fractions by the largest remainder method.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import CELL, TILE
from .peaks import REACH, STEP, find_peaks, in_cells, refine

# This share of a cell's 64 pixels, in reading order, reaches the 37th, at its centre. Half would end on its right side.
_CENTRAL_SHARE = 0.57


@dataclass(frozen=True)
class Candidates:
    """Each tile's likeliest positions, as many as it could need.

    Attributes:
        xy: `(n, 2)` positions in pixels of the grid.
        score: The height of each peak, 0 to 1; 0 where the density has an animal and the centre map has none.
        due: 1 for a whole animal, or the fraction that its tile has left for its last position.
    """

    xy: NDArray
    score: NDArray
    due: NDArray


def count_peaks(
    centres: NDArray, halo: int, window: Window, threshold: float, surveyed: NDArray[np.uint64]
) -> tuple[NDArray[np.float32], Candidates]:
    """Return how many peaks each cell of a block has on surveyed ground, and those peaks. See `find_candidates`."""
    first = halo // STEP - REACH
    logits = centres[first:, first:][: window.height // STEP + 2 * REACH, : window.width // STEP + 2 * REACH]
    xy, score = find_peaks(logits, threshold)
    keep = _is_surveyed(surveyed, *xy.astype(int).T[::-1])
    xy, score = xy[keep], score[keep]
    return in_cells(xy, surveyed.shape), Candidates(xy + (window.col_off, window.row_off), score, np.ones(len(xy)))


def one_class_each(shares: NDArray) -> NDArray[np.float32]:
    """Give each cell wholly to its likeliest class: a whole animal has one class, in the totals as on its point."""
    return np.equal.outer(np.arange(len(shares)), shares.argmax(axis=0)).astype(np.float32) if len(shares) else shares


def find_candidates(
    centres: NDArray, halo: int, window: Window, abundance: NDArray, surveyed: NDArray[np.uint64]
) -> Candidates:
    """Find the likeliest positions in a block, on surveyed ground where the density has animals.

    Args:
        centres: Logits at half resolution, with the halo.
        halo: Its width in pixels.
        window: The pixels that the block owns.
        abundance: Its cells.
        surveyed: Each cell's 64 pixels as bits, set where surveyed.
    """
    # One more pixel on each side gives every owned pixel its eight neighbours.
    first = halo // STEP - 1
    logits = centres[first : first + window.height // STEP + 2, first : first + window.width // STEP + 2]
    corner, across = np.array([window.col_off, window.row_off]), window.width // TILE + 2

    def tile_of(x: NDArray, y: NDArray) -> NDArray:
        left, top = corner % TILE
        return (y.astype(int) + top) // TILE * across + (x.astype(int) + left) // TILE

    rows, columns = np.nonzero(abundance)
    cell_tiles = tile_of(columns * CELL, rows * CELL)
    animals = np.bincount(cell_tiles, abundance[rows, columns])
    peak_xy, peak_score = _peaks(logits, abundance, surveyed)
    is_short = (np.bincount(tile_of(*peak_xy.T), minlength=len(animals)) < animals)[cell_tiles]
    spare_xy, spare_score = _spares(peak_xy, rows[is_short], columns[is_short], abundance, surveyed)
    xy, score = np.concatenate([peak_xy, spare_xy]), np.concatenate([peak_score, spare_score])
    return _best_of_each_tile(xy + corner, score, tile_of(*xy.T), animals)


def choose_points(found: list[Candidates], total: float) -> Candidates:
    """Keep as many points as there are animals. The tiles with the largest remainders get the last ones."""
    xy = np.concatenate([np.empty((0, 2)), *(part.xy for part in found)])
    score = np.concatenate([np.empty(0), *(part.score for part in found)])
    due = np.concatenate([np.empty(0), *(part.due for part in found)])
    keep = np.argsort(-due, kind="stable")[: round(total)]
    # Reading order, on rounded positions, is the same for any size of block.
    keep = keep[np.lexsort(xy[keep].round(1).T)]
    return Candidates(xy[keep], score[keep], due[keep])


def _peaks(logits: NDArray, abundance: NDArray, surveyed: NDArray[np.uint64]) -> tuple[NDArray, NDArray]:
    """Return the x and y, in the block's pixels, and the probability of each local maximum that may be an animal."""
    tallest_of_three = np.maximum(logits[:-2], logits[2:])
    np.maximum(tallest_of_three, logits[1:-1], out=tallest_of_three)
    tallest_of_nine = np.maximum(tallest_of_three[:, :-2], tallest_of_three[:, 2:])
    np.maximum(tallest_of_nine, tallest_of_three[:, 1:-1], out=tallest_of_nine)
    is_occupied = (abundance > 0).repeat(CELL // STEP, axis=1).repeat(CELL // STEP, axis=0)
    is_peak = (logits[1:-1, 1:-1] == tallest_of_nine) & is_occupied
    rows, columns = np.divmod(np.flatnonzero(is_peak), is_peak.shape[1])
    keep = _is_surveyed(surveyed, rows * STEP, columns * STEP)
    return refine(logits, rows[keep], columns[keep])


def _is_surveyed(surveyed: NDArray[np.uint64], y: NDArray, x: NDArray) -> NDArray[np.bool_]:
    """Look some pixels up in their cells' bits: a byte for each row, with the leftmost pixel highest."""
    bit = y % CELL * CELL + (CELL - 1 - x % CELL)
    return ((surveyed[y // CELL, x // CELL] >> bit.astype(np.uint64)) & 1).astype(bool)


def _spares(
    peaks: NDArray, rows: NDArray, columns: NDArray, abundance: NDArray, surveyed: NDArray[np.uint64]
) -> tuple[NDArray, NDArray]:
    """Return a place in each of some cells, for crowds in which the density sees more animals than there are peaks.

    The score is −exp(−u), where u is the cell's density less its peaks: below every peak's, and rising with u.
    """
    if not len(rows):
        return np.empty((0, 2)), np.empty(0, np.float32)
    unexplained = abundance - in_cells(peaks, abundance.shape)
    pixel_rows, pixel_columns = np.divmod(_central_pixels(surveyed[rows, columns]), CELL)
    xy = np.column_stack([columns * CELL + pixel_columns, rows * CELL + pixel_rows]) + 0.5
    return xy, -np.exp(-unexplained[rows, columns])


def _central_pixels(cells: NDArray[np.uint64]) -> NDArray:
    """Return the number, in reading order, of a surveyed pixel near the middle of each cell's surveyed part."""
    # Nearly all cells are wholly surveyed, so there are few patterns.
    patterns, pattern_of_cell = np.unique(cells, return_inverse=True)
    pixels = np.unpackbits(patterns.view(np.uint8)).reshape(-1, CELL * CELL)
    is_past_centre = pixels.cumsum(axis=1) >= _CENTRAL_SHARE * pixels.sum(axis=1)[:, None]
    return is_past_centre.argmax(axis=1)[pattern_of_cell]


def _best_of_each_tile(xy: NDArray, score: NDArray, tiles: NDArray, animals: NDArray) -> Candidates:
    """Keep the ⌈n⌉ highest scores of each tile, where n is the tile's `animals`."""
    order = np.lexsort((-score, tiles))
    sorted_tiles, in_each = tiles[order], np.bincount(tiles)
    rank_in_tile = np.arange(len(order)) - (in_each.cumsum() - in_each)[sorted_tiles]
    due = animals[sorted_tiles] - rank_in_tile
    kept = order[due > 0]
    return Candidates(xy[kept], score[kept].clip(0), due[due > 0].clip(0, 1))
