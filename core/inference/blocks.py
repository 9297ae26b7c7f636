"""From a mosaic to density cells, block by block. Each cell has one owner, and halos are dropped."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import CELL, STRIDE, TILE, Grid, cell_bits
from ..imagery.bands import is_colourless
from ..imagery.mosaic import Mosaic
from ..imagery.reader import Reader
from ..imagery.sharing import Seams, Strips
from ..workers import in_order
from .points import Candidates, count_peaks, find_candidates, one_class_each
from .prediction import Runtime
from .skipping import SQUARE

Pixels = NDArray[np.uint8]
_STRIP_BYTES = 100 * 2**20
_LARGE_TILES = 200
_FEWEST_TILES = 4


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
    # The network need not see the unsurveyed squares of a block on the collar.
    top, left = int(rows[0]) // SQUARE * SQUARE, int(columns[0]) // SQUARE * SQUARE
    bottom = min((int(rows[-1]) // SQUARE + 1) * SQUARE, window.height)
    right = min((int(columns[-1]) // SQUARE + 1) * SQUARE, window.width)
    owned = Window(window.col_off + left, window.row_off + top, right - left, bottom - top)
    mask = mask[top:bottom, left:right]
    cells, centres, kept = runtime.predict(pixels[:, top : bottom + 2 * halo, left : right + 2 * halo], halo)

    surveyed = cell_bits(mask)
    edge = halo // CELL
    inner = np.s_[..., edge : edge + surveyed.shape[0], edge : edge + surveyed.shape[1]]
    cells = cells[inner]
    abundance, shares, candidates = cells[0] * (surveyed > 0), cells[2:], None
    if centres is not None and runtime.peak_threshold:
        counted = surveyed if kept is None else surveyed * kept[inner]
        abundance, candidates = count_peaks(centres[0], halo, owned, runtime.peak_threshold, counted)
        shares = one_class_each(shares)
    elif centres is not None:
        candidates = find_candidates(centres[0], halo, owned, abundance, surveyed)
    some = pixels[:, ::STRIDE, ::STRIDE]
    levels = some[:3, some[3] > 0]
    has_colour = bool(levels.size) and not is_colourless(levels)
    return Block(owned, abundance, cells[1], shares, surveyed, candidates, has_colour)


def block_shape(
    mosaic: Mosaic, halo: int, block_tiles: int, workers: int, shares_strips: bool = True
) -> tuple[int, int]:
    """Return the rows and columns of tiles, no larger than a square of `block_tiles`, that will be done soonest.

    Large blocks waste less on halos, but a worker that is left without one waits for the others. Any window of a
    striped file costs its full width, so blocks are long and low unless the workers share what is decoded.
    """
    grid, most_rows, most_columns = mosaic.grid, block_tiles**2, block_tiles**2
    if mosaic.striped and not shares_strips:
        most_rows = 1
    elif mosaic.striped:
        most_rows = int(np.clip(_STRIP_BYTES // (4 * grid.width * TILE) - 1, 1, block_tiles))
        # The strips need the memory, and the halo of a low block is nearly all above and below it.
        most_columns = 2 * block_tiles
    down, across = grid.tile_shape
    rows, columns = np.indices((min(down, most_rows), min(across, most_columns))).reshape(2, -1) + 1
    pixels = (rows * TILE + 2 * halo) * (columns * TILE + 2 * halo)
    turns = np.ceil(np.ceil(down / rows) * np.ceil(across / columns) / workers)
    # In a batch no worker waits, so small mosaics are not cut smaller than this.
    fewest = min(_FEWEST_TILES, block_tiles**2, int((rows * columns).max()))
    allowed = (pixels <= (block_tiles * TILE + 2 * halo) ** 2) & (rows * columns >= fewest)
    best = np.lexsort((turns * pixels, ~allowed))[0]
    return int(rows[best]), int(columns[best])


class Watcher(Protocol):
    """Who orders a count's blocks and is shown each one, as a `Preview` is."""

    def begin(self, grid: Grid, windows: list[Window], by_rows: bool) -> list[Window]:
        """Return the blocks in the order in which to count them."""

    def show(self, window: Window, block: Block | None) -> None:
        """Take what was found in a window."""


def count_blocks(
    reader: Reader, runtime: Runtime, halo: int, block_tiles: int, preview: Watcher | None = None
) -> Generator[tuple[float, Block | None], None, None]:
    """Yield each block in order, with the fraction of the mosaic that is done.

    Every worker reads and counts a block of its own, so decoding overlaps the network.
    """
    grid = reader.mosaic.grid
    windows = list(grid.blocks(*block_shape(reader.mosaic, halo, block_tiles, runtime.workers)))
    if preview:
        windows = preview.begin(grid, windows, by_rows=reader.mosaic.striped)
    source = (Strips if reader.mosaic.striped else Seams)(reader, halo)
    tasks = ((source.fetch(window), window) for window in windows)
    blocks = in_order(lambda task: count_block(task[0](), task[1], halo, runtime), tasks, runtime.workers)
    with closing(blocks):
        for done, block in enumerate(blocks, 1):
            if preview:
                preview.show(windows[done - 1], block)
            yield done / len(windows), block
    # A large mosaic's tables need the room. Between small ones, claiming it again would only cost time.
    if np.prod(grid.tile_shape) >= _LARGE_TILES:
        runtime.release()
