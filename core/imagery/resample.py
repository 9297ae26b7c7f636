"""Lanczos scaling, which keeps the contrast of a 5 px bird, as products of small matrices.

The weights are whole numbers and every sum is exact in float32, so a pixel is the same in whichever window it falls.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from .bands import SURVEYED

_LOBES = 3
_ONE = 4096
_AT_ONCE = 16
# So few at a time stay in the CPU's cache.
_STRIPS = 2
_thread_pools = cache(ThreadpoolController)
_limits_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Stop NumPy's own threads from fighting ours, each of which scales a block.

    MKL's limit holds only for the calling thread, so each asks. OpenBLAS's holds for the process, so the last to leave
    restores what the first found.
    """
    with _limits_lock:
        _limits.append(_thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limits_lock:
            _limits.pop().restore_original_limits()


def averaged(planes: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """Return the means of squares whose side is a power of two. The last ones repeat the planes' edge."""
    if side == 1:
        return planes
    import cv2

    count, height, width = planes.shape
    if height % side or width % side:
        planes = np.pad(planes, ((0, 0), (0, -height % side), (0, -width % side)), "edge")
    stacked: NDArray = planes.reshape(-1, planes.shape[2])
    # OpenCV has fast code only for halving.
    for _ in range(side.bit_length() - 1):
        stacked = cv2.resize(stacked, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return stacked.reshape(count, -1, stacked.shape[1])


def source_range(first: int, last: int, scale: float, length: int) -> tuple[int, int]:
    """Return the stored pixels, along an axis of `length`, from which the grid's `first` up to `last` are made."""
    reach = math.ceil(_LOBES * max(scale, 1)) + 1
    return max(int(first * scale) - reach, 0), min(int(last * scale) + reach, length)


@one_blas_thread()
def resample(
    pixels: NDArray[np.uint8], corner: tuple[int, int], rows: range, columns: range, scale: tuple[float, float]
) -> NDArray[np.uint8]:
    """Return some rows and columns of the grid, giving masked pixels no weight.

    Args:
        pixels: `(4, rows, columns)` stored pixels that cover `source_range`, with no colour under the mask.
        corner: The row and column of the first of them.
        rows: The grid's rows to make.
        columns: Its columns.
        scale: Stored pixels in each of the grid's, across and down.
    """
    masked = pixels[3].min() < SURVEYED
    stored = pixels if masked else pixels[:3]
    across = _filters(columns, scale[0], corner[1], pixels.shape[2])
    scaled = np.full((4, len(rows), len(columns)), SURVEYED, np.uint8)
    down = _filters(rows, scale[1], corner[0], pixels.shape[1])
    for start in range(0, len(down), _STRIPS):
        made = slice(start * _AT_ONCE, (start + _STRIPS) * _AT_ONCE)
        if scale[1] == 1:
            # A mosaic in degrees at the model's pixel size is too fine across only.
            strip = stored[:, rows.start - corner[0] : rows.stop - corner[0]][:, made].astype(np.float32)
        else:
            strip = np.empty((len(stored), len(rows[made]), stored.shape[2]), np.float32)
            for index, (part, weights) in enumerate(down[start : start + _STRIPS]):
                np.matmul(weights, stored[:, part].astype(np.float32), out=strip[:, index * _AT_ONCE :][:, :_AT_ONCE])
            np.rint(strip, out=strip)
        lines = strip.reshape(-1, strip.shape[2])
        flat = np.empty((len(lines), len(columns)), np.float32)
        for index, (part, weights) in enumerate(across):
            np.matmul(lines[:, part], weights.T, out=flat[:, index * _AT_ONCE :][:, : len(weights)])
        values = flat.reshape(len(stored), -1, len(columns))
        if masked:
            surveyed = values[3] > SURVEYED / 2
            values[:3] *= surveyed * (SURVEYED / np.maximum(np.rint(values[3]), 1))
            values[3] = surveyed * SURVEYED
        scaled[: len(stored), made] = np.rint(values, out=values).clip(0, 255, out=values)
    return scaled


# The slabs of a block, and the blocks of a column, have the same filters across.
@lru_cache(maxsize=64)
def _filters(wanted: range, scale: float, first: int, length: int) -> list[tuple[slice, NDArray[np.float32]]]:
    """Return, for each run of outputs, the inputs that it reads and the `(outputs, inputs)` weights."""
    width = max(scale, 1)
    centres = (np.array(wanted) + 0.5) * scale - first
    starts = np.floor(centres[::_AT_ONCE] - _LOBES * width).clip(0, length - 1).astype(int)
    inputs = starts.repeat(_AT_ONCE)[: len(centres), None] + np.arange(
        math.ceil(_AT_ONCE * scale + 2 * _LOBES * width) + 1
    )
    distances = (inputs + 0.5 - centres[:, None]) / width
    near = (np.abs(distances) < _LOBES) & (inputs < length)
    weights: NDArray = np.zeros(distances.shape)
    weights[near] = np.sinc(distances[near]) * np.sinc(distances[near] / _LOBES)
    # Rounding the running sum makes each output's weights add up to exactly one.
    sums = weights.cumsum(axis=1)
    weights = np.diff(np.rint(sums / sums[:, -1:] * _ONE), prepend=0).astype(np.float32) / _ONE
    return [
        (np.s_[start : start + weights.shape[1]], weights[index * _AT_ONCE :][:_AT_ONCE, : length - start])
        for index, start in enumerate(starts.tolist())
    ]
