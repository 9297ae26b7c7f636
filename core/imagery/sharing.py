"""Blocks with their halos, for which each pixel is decoded about once although the halos overlap."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import STRIDE, TILE, grow
from .reader import Reader

Pixels = NDArray[np.uint8]
# What is kept for the next row of blocks would otherwise grow with the mosaic's width.
_MOST_SEAM_BYTES = 100 * 2**20


class Seams:
    """Hands the ground that a block shares with the one below, and the one to its right, on to them.

    No block waits: what has not been handed on in time is read again, so blocks may come in any order.
    """

    def __init__(self, reader: Reader, halo: int) -> None:
        self._reader, self._halo = reader, halo
        self._seams: dict[tuple[int, ...], Pixels] = {}
        self._done: set[tuple[int, int]] = set()

    def fetch(self, window: Window) -> Callable[[], Pixels | None]:
        """Return what reads a block, on any thread."""
        return partial(self._read, grow(window, self._halo))

    def _read(self, window: Window) -> Pixels | None:
        (left, top, width, height), seam = window.flatten(), 2 * self._halo
        above = self._seams.pop((left, top, width, seam), None)
        # The block on the left is most likely being read now, so its seam is looked for last.
        rows, columns = 0 if above is None else seam, seam if left > 0 else 0
        own = self._reader.read(Window(left + columns, top + rows, width - columns, height - rows))
        self._done.add((left, top))
        beside = self._seams.pop((left, top, seam, height), None)
        if beside is not None:
            beside = beside[:, rows:]
        elif columns:
            beside = self._reader.read(Window(left, top + rows, seam, height - rows))
        if own is None and above is None and beside is None:
            return None
        pixels = np.zeros((4, height, width), np.uint8)
        for part, place in (
            (above, np.s_[:, :rows]),
            (beside, np.s_[:, rows:, :columns]),
            (own, np.s_[:, rows:, columns:]),
        ):
            if part is not None:
                pixels[place] = part
        self._hand_on(pixels[:, :, -seam:], left + width - seam, top)
        self._hand_on(pixels[:, -seam:], left, top + height - seam)
        return pixels

    def _hand_on(self, pixels: Pixels, left: int, top: int) -> None:
        grid, has_room = self._reader.mosaic.grid, len(self._seams) * pixels.nbytes < _MOST_SEAM_BYTES
        is_needed = left + self._halo < grid.width and top + self._halo < grid.height and (left, top) not in self._done
        if has_room and is_needed:
            self._seams[left, top, pixels.shape[2], pixels.shape[1]] = pixels.copy()


class Strips:
    """Decodes a file that is stored in rows once, from top to bottom, and cuts blocks from what it holds."""

    def __init__(self, reader: Reader, halo: int) -> None:
        self._reader, self._halo = reader, halo
        self._width = -(-reader.mosaic.grid.width // STRIDE) * STRIDE + 2 * halo
        self._held: dict[int, Pixels | None] = {}

    def fetch(self, window: Window) -> Callable[[], Pixels | None]:
        """Read a block, and return what gives it. Blocks must be asked for row by row."""
        height = TILE // 2
        tops = range(window.row_off, window.row_off + window.height + 2 * self._halo, height)
        # What is no longer needed goes before anything new comes.
        self._held = {top: strip for top, strip in self._held.items() if top in tops}
        for top in tops:
            if top not in self._held:
                self._held[top] = self._reader.read(Window(-self._halo, top - self._halo, self._width, height))
        strips, padded = [self._held[top] for top in tops], grow(window, self._halo)
        pixels = np.zeros((4, len(strips) * height, padded.width), np.uint8)
        for index, strip in enumerate(strips):
            if strip is not None:
                pixels[:, index * height : (index + 1) * height] = strip[:, :, window.col_off :][:, :, : padded.width]
        # A block that waits for a worker then holds its own pixels, and not whole strips.
        return lambda: pixels[:, : padded.height]
