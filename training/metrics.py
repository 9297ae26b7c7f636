"""Errors of counts, as the paper tabulates them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEVELS = {"0": (0, 0), "1-100": (1, 100), "101-500": (101, 500), "501-1000": (501, 1000), "over 1000": (1001, np.inf)}
_RESAMPLES = 1000


@dataclass(frozen=True)
class Errors:
    """How far predicted counts are from true ones.

    Attributes:
        areas: How many areas were compared.
        true: Labelled animals in them all.
        predicted: The model's total for them.
        mae: Mean absolute error an area.
        rmse: Root mean square error an area.
        total_error_pct: Error of the total, or None where there is no animal.
    """

    areas: int
    true: float
    predicted: float
    mae: float
    rmse: float
    total_error_pct: float | None


def measure(predicted: ArrayLike, true: ArrayLike) -> Errors:
    """Compare the counts of one or more areas."""
    predicted, true = np.asarray(predicted, float), np.asarray(true, float)
    error = predicted - true
    total_error = float(100 * error.sum() / true.sum()) if true.any() else None
    mae, rmse = float(np.abs(error).mean()), float(np.sqrt((error**2).mean()))
    return Errors(len(true), float(true.sum()), float(predicted.sum()), mae, rmse, total_error)


def interval(statistic: Callable[[NDArray], float], size: int) -> tuple[float, float]:
    """Return a 95% bootstrap interval for a statistic, which is given the indices of resampled areas."""
    samples = np.random.default_rng(0).integers(size, size=(_RESAMPLES, size))
    low, high = np.quantile([statistic(sample) for sample in samples], (0.025, 0.975))
    return float(low), float(high)


def by_level(predicted: ArrayLike, true: ArrayLike) -> dict[str, Errors]:
    """Compare counts within each of the paper's count levels that has an area."""
    predicted, true = np.asarray(predicted), np.asarray(true)
    chosen = {name: (true >= low) & (true <= high) for name, (low, high) in LEVELS.items()}
    return {name: measure(predicted[rows], true[rows]) for name, rows in chosen.items() if rows.any()}
