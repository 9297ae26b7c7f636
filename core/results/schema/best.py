"""Choosing the one figure that stands for a row."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .records import Provenance
from .rows import Row
from .terms import COMPLETE, PARTLY_REVIEWED, REVIEWED, UNCHECKED, UNSTATED_UNIT
from .text import read_unit

# The columns that hold a row's `BestFigure`, in tables and for the map's labels.
BEST_FIELDS = {"best_count": float, "best_low": float, "best_high": float, "best_status": str}


@dataclass(frozen=True)
class BestFigure:
    """The one figure that the panel, the map and every export give for some ground.

    Attributes:
        count: Rounded to what it is worth; None where nothing was surveyed.
        status: That of the estimate, or `UNCHECKED` if there is none.
        unit: What was counted.
        low: The lower limit, if it has an interval.
        high: The upper limit.
        is_lower_bound: Whether a person counted every one, and whole flights are missing besides.
    """

    count: int | None
    status: str
    unit: str
    low: int | None = None
    high: int | None = None
    is_lower_bound: bool = False

    @property
    def is_rough(self) -> bool:
        """Whether it rests on the model alone for some of its ground."""
        return self.status in (UNCHECKED, PARTLY_REVIEWED)


def roughly(abundance: float) -> int:
    """Round a model's count to two digits, which is all that it can promise."""
    return int(round(abundance, min(1 - math.floor(math.log10(max(abundance, 1))), 0)))


def model_unit(record: Provenance) -> str:
    """Return what a count's model counts."""
    return record.model_classes[0] if len(record.model_classes) == 1 else UNSTATED_UNIT


def best_figure(row: Row, by_model: str = UNSTATED_UNIT) -> BestFigure:
    """Return a row's estimate if it has one, and else its rough count or the model's, in the unit `by_model`."""
    check = row.check
    if check.estimate is None:
        rough = row.abundance if check.rough_count is None else check.rough_count
        return BestFigure(None if rough is None else roughly(rough), UNCHECKED, by_model)
    count, unit = round(check.estimate), read_unit(check.unit) or by_model
    if check.status in (COMPLETE, REVIEWED):
        return BestFigure(count, check.status, unit, is_lower_bound=bool(getattr(row, "missing_sites", None)))
    if check.low is None or check.high is None:
        return BestFigure(count, check.status, unit)
    return BestFigure(count, check.status, unit, round(check.low), round(check.high))


def best_cells(row: Row) -> dict[str, Any]:
    """Return the values of `BEST_FIELDS`."""
    best = best_figure(row)
    return {name: getattr(best, name.removeprefix("best_")) for name in BEST_FIELDS}
