"""A fixed sample of a raster's stored values, from which its masks and its tones are decided."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

# `(bands, patches, PATCH, PATCH)` stored values, NaN where nothing was imaged.
Sample = NDArray[np.float32]
PATCH = 8
_WINDOW_SIDE = 256
_PATCHES_PER_WINDOW = (_WINDOW_SIDE // PATCH) ** 2
_STRIPS_PER_WINDOW = 2
# Programs fill with the largest float, on which sums overflow.
_LARGEST = 1e30


def sample(dataset: DatasetReader, numbers: Sequence[int], windows: int, alpha: int | None = None) -> Sample:
    """Return patches from all over the imaged ground: as many as fill so many windows, or all of a small raster."""
    wanted = windows * _PATCHES_PER_WINDOW
    found = [np.empty((len(numbers), 0, PATCH, PATCH), np.float32)]
    if is_striped(dataset):
        strips = _strips(dataset, windows)
        for strip in strips:
            patches = _patches(dataset, numbers, alpha, strip)
            found.append(patches[:, :: max(1, patches.shape[1] * len(strips) // wanted)].copy())
    else:
        for window in _scattered(dataset):
            found.append(_patches(dataset, numbers, alpha, window))
            wanted -= found[-1].shape[1]
            if wanted <= 0:
                break
    return np.concatenate(found, axis=1)


def without_fill(patches: Sample) -> Sample:
    """Blank the highest and the lowest value where it fills a patch in every band, as a collar with no mask does."""
    for extreme in (np.fmax, np.fmin):
        filled = (patches == extreme.reduce(patches, axis=None, initial=np.nan)).all(axis=0)
        if filled.all(axis=(1, 2)).any():
            patches = np.where(filled, np.float32(np.nan), patches)
    return patches


def squares(patches: Sample) -> list[Sample]:
    """Return the four corners of every square of 2×2 pixels."""
    return [patches[..., :-1, :-1], patches[..., 1:, :-1], patches[..., :-1, 1:], patches[..., 1:, 1:]]


def is_striped(dataset: DatasetReader) -> bool:
    """Say whether the file is stored in whole rows, so that any window costs its full width."""
    return bool(dataset.block_shapes[0][1] == dataset.width)


def is_stored(dataset: DatasetReader, window: Window) -> bool:
    """Say whether the file holds anything here: a sparse GeoTIFF leaves out its empty blocks."""
    if dataset.driver != "GTiff":
        return True
    block_height, block_width = dataset.block_shapes[0]
    (top, bottom), (left, right) = window.toranges()
    rows = range(top // block_height, (bottom - 1) // block_height + 1)
    columns = range(left // block_width, (right - 1) // block_width + 1)
    return any(
        dataset.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", bidx=band)
        for band in dataset.indexes[:3]
        for row, column in product(rows, columns)
    )


def _strips(dataset: DatasetReader, windows: int) -> list[Window]:
    tops = range(0, dataset.height, PATCH)
    step = max(1, len(tops) // (windows * _STRIPS_PER_WINDOW))
    return [Window(0, top, dataset.width, PATCH).crop(*dataset.shape) for top in tops[step // 2 :: step]]


def _scattered(dataset: DatasetReader) -> Iterator[Window]:
    corners = list(product(range(0, dataset.width, _WINDOW_SIDE), range(0, dataset.height, _WINDOW_SIDE)))
    for index in np.random.default_rng(0).permutation(len(corners)):
        window = Window(*corners[index], _WINDOW_SIDE, _WINDOW_SIDE).crop(*dataset.shape)
        if is_stored(dataset, window):
            yield window


def _patches(dataset: DatasetReader, numbers: Sequence[int], alpha: int | None, window: Window) -> Sample:
    values = dataset.read(list(numbers), window=window, out_dtype=np.float32)
    imaged = (np.abs(values) < _LARGEST).all(axis=0)
    if alpha:
        imaged &= dataset.read([alpha], window=window)[0] > 0
    elif dataset.mask_flag_enums[numbers[0] - 1] == [MaskFlags.per_dataset]:
        imaged &= dataset.read_masks([numbers[0]], window=window)[0] > 0
    elif (nodata := dataset.nodatavals[numbers[0] - 1]) is not None and abs(nodata) < _LARGEST:
        imaged &= (values != nodata).any(axis=0)
    values[:, ~imaged] = np.nan
    values = np.pad(values, ((0, 0), (0, -window.height % PATCH), (0, -window.width % PATCH)), constant_values=np.nan)
    rows, columns = values.shape[1] // PATCH, values.shape[2] // PATCH
    patches = values.reshape(-1, rows, PATCH, columns, PATCH).swapaxes(2, 3).reshape(len(numbers), -1, PATCH, PATCH)
    # Zeros are empty ground, whether the file says so or not.
    return patches[:, (np.abs(patches) > 0).any(axis=(0, 2, 3))]
