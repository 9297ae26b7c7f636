"""A network never says exactly zero, and its haze over empty water would add up to a MeanCount and an arrival."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

# In cells.
_SIGMA = 2
# Animals under one Gaussian window. In `train` and `val`, empty frames reach 0.04, and those with fish 0.6 or more.
_LEAST_ANIMAL = 0.3
# A model that has had little training spreads real animals thinly too.
_MOST_HAZE = 2


def without_haze(density: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a frame's `(rows, columns)` density, or zeros if it is nowhere gathered into anything like an animal."""
    if density.sum() >= _MOST_HAZE:
        return density
    around = cv2.GaussianBlur(density, (0, 0), _SIGMA, borderType=cv2.BORDER_CONSTANT) * 2 * math.pi * _SIGMA**2
    return density if around.max() >= _LEAST_ANIMAL else np.zeros_like(density)
