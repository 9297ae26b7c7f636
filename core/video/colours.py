"""A frame's animals by their colour. The model knows no species, but those that look different can each get a frame."""

import cv2
import numpy as np
from numpy.typing import NDArray

# An animal is lighter, redder, yellower, darker, greener or bluer than the water: the ends of CIELAB's three axes.
COLOURS = 6
# Water takes away more colour than light.
_AXIS_WEIGHTS = np.array([1, 2, 2], np.float32)
# In cells: the width of one animal's density.
_SIGMA = 1.0
_PIXEL_STEP = 2


def count_by_colour(rgb: NDArray[np.uint8], density: NDArray[np.float32]) -> NDArray[np.float32]:
    """Divide the animals of a `(rows, columns)` density among the `COLOURS`, by the pixels that they lie on."""
    if not density.any():
        return np.zeros(COLOURS, np.float32)
    cells = cv2.resize(rgb[::_PIXEL_STEP, ::_PIXEL_STEP], density.shape[::-1], interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(cells.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    contrast = (lab - np.median(lab, axis=(0, 1))) * _AXIS_WEIGHTS
    # The rim of an animal's density lies on water, and takes the colour of its middle.
    contrast = cv2.GaussianBlur(contrast * density[..., None], (0, 0), _SIGMA)
    colours = np.concatenate([contrast, -contrast], axis=2).argmax(axis=2)
    return np.bincount(colours.ravel(), density.ravel(), COLOURS).astype(np.float32)
