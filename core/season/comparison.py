"""What comparing a season's surveys gives: its rows of change, its maps and its trends."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from affine import Affine
from numpy.typing import NDArray

from ..results.schema import Row

REGION = "All sites"


@dataclass(frozen=True)
class ChangeRow:
    """The change on the ground that two surveys share, or on one species' or zone's part of it.

    `before`, `after`, `change` and `classes` are the model's. `checked_change`, with its limits `low` and `high`, and
    the same in per cent, need both checked. `species` is None where none is named.
    """

    site: str
    zone: int | None
    zone_name: str | None
    date_before: str
    date_after: str
    shared_m2: float
    before: float
    after: float
    change: float
    change_pct: float | None
    left_out_before: float
    left_out_after: float
    unit: str | None = None
    checked_change: float | None = None
    low: float | None = None
    high: float | None = None
    shift_m: float | None = None
    warnings: str = ""
    checked_change_pct: float | None = None
    low_pct: float | None = None
    high_pct: float | None = None
    species: str | None = None
    classes: dict[str, float] = field(default_factory=dict)

    def cells(self) -> dict[str, Any]:
        """Return its values by the names of their columns."""
        return {name: value for name, value in vars(self).items() if name != "classes"} | self.classes


@dataclass(frozen=True)
class Change:
    """Two surveys of a site.

    Attributes:
        totals: The shared ground of each species. No row adds them together.
        zones: That of each zone.
        squares: Animals gained in each square, north up; NaN off the shared ground. Where there are several species,
            each has its own, under its name. One that is alone is under None.
        transform: From the squares to the site's plane.
        plane: That plane's CRS.
    """

    totals: list[ChangeRow]
    zones: list[ChangeRow]
    squares: dict[str | None, NDArray]
    transform: Affine
    plane: str


@dataclass(frozen=True)
class Trend:
    """A site over time, on the ground that all its surveys cover: each species' figures on each date."""

    site: str
    dates: list[date]
    rows: dict[str | None, list[Row]]


@dataclass(frozen=True)
class Comparison:
    """A season's changes and trends, why some surveys were not compared, and what weakens the others.

    `region` adds up the changes from one season to another, wherever two or more sites have one for the same animals.
    """

    changes: list[Change] = field(default_factory=list)
    trends: list[Trend] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    region: list[ChangeRow] = field(default_factory=list)
