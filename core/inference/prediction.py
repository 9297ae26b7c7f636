"""What every way of running a mosaic model offers, and what it gives back."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Prediction(NamedTuple):
    """One block's maps, as `networks.Counter` gives them.

    Attributes:
        cells: `(channels, rows, columns)`: density, presence and, with several classes, the share of each.
        centres: `(1, rows, columns)` logits at half the block's resolution, if they were asked for.
    """

    cells: NDArray[np.float32]
    centres: NDArray[np.float32] | None = None


class Runtime(Protocol):
    """A model that is ready to run.

    Attributes:
        device: Where it runs now.
        workers: How many threads should feed it.
        cautions: What has gone wrong with the device so far.
        peak_threshold: As on the model's card. With one, the centres are always predicted.
    """

    device: str
    peak_threshold: float
    workers: int
    cautions: list[str]

    def predict(self, pixels: NDArray[np.uint8]) -> Prediction:
        """Return the maps of `(4, rows, columns)` pixels."""

    def release(self) -> None:
        """Give back the memory that is kept between blocks."""
