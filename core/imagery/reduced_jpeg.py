"""Reading a JPEG TIFF at a half, a quarter or an eighth of its size, which spares the decoder most of its work.

GDAL's implicit overviews do the same, but take twice as long, and misread the last row of tiles at some heights.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import Compression, Interleaving, PhotometricInterp
from rasterio.io import DatasetReader
from rasterio.windows import Window

from .jpeg_damage import END, START, looks_whole
from .resample import averaged

LARGEST_SIDE = 8
# Adobe's marker, which says that the colours are stored as they are. In a TIFF only a tag says so.
_PLAIN_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


def is_reducible(dataset: DatasetReader) -> bool:
    """Say whether each of a file's blocks is one JPEG picture in colour."""
    return (
        dataset.driver == "GTiff"
        and dataset.compression == Compression.jpeg
        and dataset.interleaving == Interleaving.pixel
        and dataset.dtypes == ("uint8",) * 3
        and all(
            side % LARGEST_SIDE == 0 or side == whole
            for side, whole in zip(dataset.block_shapes[0], dataset.shape, strict=True)
        )
    )


def enlarged(window: Window, times: int, shape: tuple[int, int]) -> Window:
    """Return a window of squares so many pixels a side as one of pixels, within a raster of this shape."""
    return Window(*(times * length for length in window.flatten())).crop(*shape)


class ReducedJpeg:
    """What `Bands.read` needs of a dataset, with one pixel for each square of `side`."""

    def __init__(self, dataset: DatasetReader, side: int) -> None:
        self._dataset, self._side, self.dtypes = dataset, side, dataset.dtypes
        self.shape = -(-dataset.height // side), -(-dataset.width // side)
        self._rows, self._columns = (-(-length // side) for length in dataset.block_shapes[0])
        tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1) or "")
        marker = b"" if dataset.photometric == PhotometricInterp.ycbcr else _PLAIN_RGB
        self._head = START + marker + tables[len(START) : -len(END)]

    def read(self, indexes: list[int], window: Window, out: NDArray | None = None) -> NDArray[np.uint8]:
        """Return a window of some bands."""
        (top, bottom), (left, right) = window.toranges()
        rows = range(top // self._rows, -(-bottom // self._rows))
        columns = range(left // self._columns, -(-right // self._columns))
        blocks = np.zeros((3, len(rows), self._rows, len(columns), self._columns), np.uint8)
        with open(self._dataset.name, "rb") as file:
            for (down, row), (across, column) in product(enumerate(rows), enumerate(columns)):
                offset, size = (
                    int(self._dataset.get_tag_item(f"BLOCK_{name}_{column}_{row}", "TIFF", bidx=1) or 0)
                    for name in ("OFFSET", "SIZE")
                )
                if offset:
                    file.seek(offset)
                    block = self._decode(file.read(size), row, column)[:, : self._rows, : self._columns]
                    blocks[:, down, : block.shape[1], across, : block.shape[2]] = block
        whole = blocks.reshape(3, len(rows) * self._rows, -1)[:, top % self._rows :, left % self._columns :]
        return np.stack([whole[index - 1, : window.height, : window.width] for index in indexes], out=out)

    def read_masks(self, indexes: list[int], window: Window) -> NDArray[np.bool_]:
        """Return where most of each square is surveyed. A few rows at a time keep the full-sized mask small."""
        (top, bottom), columns = window.toranges()
        strips = (
            Window.from_slices((row, min(row + self._rows, bottom)), columns) for row in range(top, bottom, self._rows)
        )
        masks = (
            self._dataset.read_masks(indexes, window=enlarged(strip, self._side, self._dataset.shape))
            for strip in strips
        )
        return np.concatenate([averaged(mask, self._side) > 127 for mask in masks], axis=1)

    def _decode(self, stored: bytes, row: int, column: int) -> NDArray:
        import cv2

        if looks_whole(stored):
            flags = getattr(cv2, f"IMREAD_REDUCED_COLOR_{self._side}") | cv2.IMREAD_IGNORE_ORIENTATION
            bgr = cv2.imdecode(np.frombuffer(self._head + stored[len(START) :], np.uint8), flags)
            if bgr is not None:
                return bgr.transpose(2, 0, 1)[::-1]
        # OpenCV would fill a damaged block with grey, where GDAL says what is wrong.
        return averaged(self._dataset.read(window=self._dataset.block_window(1, row, column)), self._side)
