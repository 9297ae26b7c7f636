"""How a mosaic is cut into blocks, and how the workers share them."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from ..geo.grid import TILE
from ..imagery.mosaic import Mosaic
from ..imagery.reader import Reader
from ..imagery.sharing import Seams, Strips
from ..workers import in_order
from .blocks import Block, count_block
from .prediction import Runtime
from .preview import Preview

_STRIP_BYTES = 100 * 2**20
_LARGE_TILES = 200
_FEWEST_TILES = 4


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


def count_blocks(
    reader: Reader, runtime: Runtime, halo: int, block_tiles: int, preview: Preview | None = None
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
