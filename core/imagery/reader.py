"""Windows of a mosaic on the model's grid, as RGB with a mask.

Pixels are `(4, rows, columns)` uint8: red, green, blue, and 255 where surveyed. Ground that is masked,
excluded or beyond the edge is all zeros, so nothing downstream can tell those apart.
"""

import threading
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import MosaicError, root_cause
from ..geo.grid import CELL, beside, grow, inside, outline
from .blank import has_blank_cell
from .collars import CONTEXT, Collar, find_collar
from .jpeg_damage import refusing_damage
from .mosaic import Mosaic, gdal_settings, open_dataset
from .reduced_jpeg import ReducedJpeg, enlarged
from .resample import averaged, resample, source_range
from .samples import is_stored

_SLAB_PIXELS = 9_000_000


@dataclass(frozen=True)
class Limits:
    """Polygons, in the grid's pixel coordinates, that narrow the surveyed ground.

    Attributes:
        within: Only ground inside this is surveyed.
        excluded: No pixel that this touches is surveyed.
    """

    within: shapely.Geometry | None = None
    excluded: shapely.Geometry | None = None


class Reader:
    """Reads any window of one mosaic, from any thread. A pixel is the same in every window."""

    def __init__(self, mosaic: Mosaic, limits: Limits | None = None, collar: Collar | None = None) -> None:
        self.mosaic = mosaic
        self.limits = limits or Limits()
        self._datasets: dict[int, DatasetReader] = {}
        self._collar = collar
        self._searching = threading.Lock()

    def close(self) -> None:
        """Close the file."""
        while self._datasets:
            self._datasets.popitem()[1].close()

    def collar(self) -> Collar:
        """Return the collar that the file does not declare. It is looked for once."""
        with self._searching:
            if self._collar is None:
                self._collar = find_collar(self.mosaic, self._read_padded)
            return self._collar

    def read(self, window: Window) -> NDArray[np.uint8] | None:
        """Return the pixels of a window that is aligned to cells, or None if none is surveyed."""
        within = self.limits.within
        if within is not None and not within.intersects(outline(window)):
            return None
        if self._collar and self._collar.covers(window):
            return None
        padded, grid = grow(window, CONTEXT), self.mosaic.grid
        pixels = self._read_padded(padded)
        if pixels is None:
            return None
        _mask_black_holes(pixels)
        # A window with no blank cell has no collar, so most mosaics are never searched for one.
        if self._collar or has_blank_cell(pixels, padded, grid):
            self.collar().mask(pixels, padded, grid)
        pixels = pixels[:, CONTEXT:-CONTEXT, CONTEXT:-CONTEXT]
        if within is not None:
            pixels *= inside(within, window, all_touched=False)
        if self.limits.excluded is not None:
            pixels *= ~inside(self.limits.excluded, window, all_touched=True)
        return pixels if pixels[3].max() else None

    def _read_padded(self, window: Window) -> NDArray[np.uint8] | None:
        grid, (across, down) = self.mosaic.grid, self.mosaic.scale
        left, right = max(window.col_off, 0), min(window.col_off + window.width, grid.width)
        top, bottom = max(window.row_off, 0), min(window.row_off + window.height, grid.height)
        if left >= right or top >= bottom:
            return None
        pixels = None
        # Slabs keep memory flat however fine the mosaic is.
        slab_rows = max(16, int(_SLAB_PIXELS * self.mosaic.decoder_box**2 / ((right - left) * across * down)))
        for row in range(top, bottom, slab_rows):
            slab = self._read_slab(Window(left, row, right - left, min(slab_rows, bottom - row)))
            if slab is not None and slab.shape[1:] == (window.height, window.width):
                return slab
            if slab is not None:
                if pixels is None:
                    pixels = np.zeros((4, window.height, window.width), np.uint8)
                y, x = row - window.row_off, left - window.col_off
                pixels[:, y : y + slab.shape[1], x : x + slab.shape[2]] = slab
        return pixels

    def _read_slab(self, window: Window) -> NDArray[np.uint8] | None:
        if self.mosaic.scale == (1, 1):
            return self._read_boxes(window)
        box, dataset = self.mosaic.box, self._dataset()
        across, down = (scale / box for scale in self.mosaic.scale)
        (top, bottom), (left, right) = window.toranges()
        rows = source_range(top, bottom, down, -(-dataset.height // box))
        columns = source_range(left, right, across, -(-dataset.width // box))
        pixels = self._read_boxes(Window.from_slices(rows, columns))
        if pixels is None:
            return None
        return resample(pixels, (rows[0], columns[0]), range(top, bottom), range(left, right), (across, down))

    def _read_boxes(self, window: Window) -> NDArray[np.uint8] | None:
        """Return a window of the stored pixels, each averaged over the mosaic's `box`."""
        mosaic, dataset = self.mosaic, self._dataset()
        stored, rest = enlarged(window, mosaic.box, dataset.shape), mosaic.box // mosaic.decoder_box
        try:
            with gdal_settings(), refusing_damage():
                if not is_stored(dataset, stored):
                    return None
                source = dataset if mosaic.decoder_box == 1 else ReducedJpeg(dataset, mosaic.decoder_box)
                pixels = mosaic.bands.read(source, enlarged(window, rest, source.shape))
        except (RasterioError, OSError) as error:
            (top, bottom), (left, right) = stored.toranges()
            raise MosaicError(
                f"{mosaic.path} cannot be read in rows {top} to {bottom}, columns {left} to {right} "
                f"({root_cause(error)}). It is damaged or cut short: copy or export it again."
            ) from error
        pixels = averaged(pixels, rest)
        return pixels if pixels[:3].max() else None

    def _dataset(self) -> DatasetReader:
        # A GDAL dataset must not be shared between threads.
        thread = threading.get_ident()
        if thread not in self._datasets:
            try:
                with gdal_settings():
                    self._datasets[thread] = open_dataset(self.mosaic.path, self.mosaic.overview)
            except RasterioError as error:
                raise MosaicError(f"{self.mosaic.path} can no longer be opened ({root_cause(error)}).") from error
        return self._datasets[thread]


def _mask_black_holes(pixels: NDArray[np.uint8]) -> None:
    """Mask pure black where it fills a cell, and in the cells around. A bird's black back is smaller."""
    corners = pixels[:3, ::CELL, ::CELL] | pixels[:3, CELL - 1 :: CELL, CELL - 1 :: CELL]
    if corners.any(axis=0).all():
        return
    black = (pixels[0] | pixels[1] | pixels[2]) == 0
    # A cell's row of eight booleans is one 64-bit word.
    filled = (black.view(np.uint64) == 0x0101010101010101).reshape(-1, CELL, black.shape[1] // CELL).all(axis=1)
    near = beside(filled).repeat(CELL, axis=0).repeat(CELL, axis=1)
    pixels[3] *= ~(black & near)
