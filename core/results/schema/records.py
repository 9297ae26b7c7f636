"""The record in which a count or a season describes itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .terms import PLOTS

Described = TypeVar("Described")


def from_fields(kind: type[Described], values: Mapping[str, Any], **more: Any) -> Described:
    """Make a dataclass from those values that are its fields."""
    names = kind.__dataclass_fields__  # type: ignore[attr-defined]
    return kind(**{name: value for name, value in values.items() if name in names} | more)


@dataclass(frozen=True)
class PairsFactor:
    """The user's own figure for the breeding pairs that each one counted stands for.

    Attributes:
        pairs_factor: The figure.
        pairs_factor_se: Its standard error.
        pairs_source: Where it comes from.
        species: The species that it is for, or None for ground whose species has no name.
        unit: What must have been counted for it to apply, or None for anything that is stated.
    """

    pairs_factor: float
    pairs_factor_se: float
    pairs_source: str
    species: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Goal:
    """A precision that the user asks for: half the 95% interval, in per cent of the estimate.

    It is for the total, unless it is for each survey or for some zones.
    """

    percent: float
    each_survey: bool = False
    zones: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Advice:
    """Whether the check for a goal is finished, and in words, how far it has come and what is left to do."""

    goal: Goal
    is_finished: bool
    text: str


@dataclass(frozen=True)
class Agreement:
    """Two observers' counts of the same plots. What follows the counts needs both to have clicked every animal.

    Attributes:
        plots: How many plots both counted.
        first_observer: Who made the counts that the estimates use.
        second_observer: Who counted them again.
        first: The animals that the first counted.
        second: Those that the second did.
        both: Those that both clicked.
        agreement_pct: Their share of all that either clicked.
        missed_by_both: How many both probably missed, if each misses animals by chance.
        first_found_pct: The share of the animals that the first then found.
    """

    plots: int
    first_observer: str
    second_observer: str
    first: int
    second: int
    both: int | None = None
    agreement_pct: float | None = None
    missed_by_both: float | None = None
    first_found_pct: float | None = None

    @property
    def text(self) -> str:
        """All this in words."""
        first, second = self.first_observer or "the first observer", self.second_observer or "the second"
        text = f"In {self.plots} plots, {first} counted {self.first:,} and {second} {self.second:,}."
        if self.missed_by_both is None:
            return text
        return (
            f"{text} They agree on {self.agreement_pct:.0f}% of the animals, and both probably missed "
            f"{self.missed_by_both:.0f}. The estimate rests on the first, who found about {self.first_found_pct:.0f}%."
        )


@dataclass(frozen=True)
class Draw:
    """One count's part in a random sample of plots. The counts of a season share a draw's `id`.

    Attributes:
        id: Random, and the same wherever the plots are copied.
        date: When it was made.
        model_sha256: The model whose count it was drawn from.
        seed: Repeats it.
        plot_limit: The most animals that the model expected in a plot.
        first_plot: The number of its first plot in this file. The others follow, in random order.
        probabilities: The probability with which each plot was drawn.
        plots_in_all: The plots that could have been drawn.
        least_probability: The lowest probability of any of those.
        covers_all: Whether it samples all this count's ground. If not, `sampled_ground` has its outline.
        is_inherited: Whether it was drawn on another count of the same imagery.
        is_replaced: Whether a later draw has taken its place, and its plots are in `replaced_plots`.
        kind: Whether it is of ordinary plots, of views of bare ground, or of plots in outlined groups.
        adds_to: In a later round, the id of the first round on its ground.
        after: The earlier rounds whose plots it could not draw again.
        fraction: The share of its ground's animals that it was expected to hold, which fixes its weight.
        is_local: Whether it is a later round on only a part of the first one's ground.
        guide: The density raster that it was drawn from, if a model that learned from earlier rounds made that.
        goal: What the user asked for.
        is_sized: Whether its size was chosen to reach that, from the spread of earlier rounds.
    """

    id: str
    date: str
    model_sha256: str
    seed: int
    plot_limit: float
    first_plot: int
    probabilities: list[float]
    plots_in_all: int
    least_probability: float
    covers_all: bool = True
    is_inherited: bool = False
    is_replaced: bool = False
    kind: str = PLOTS
    adds_to: str | None = None
    after: list[str] = field(default_factory=list)
    fraction: float | None = None
    is_local: bool = False
    guide: str | None = None
    goal: Goal | None = None
    is_sized: bool = False

    @property
    def series(self) -> str:
        """What all the rounds on one ground are known by."""
        return self.adds_to or self.id

    @property
    def numbers(self) -> range:
        """The numbers of its plots."""
        return range(self.first_plot, self.first_plot + len(self.probabilities))


@dataclass(frozen=True)
class Provenance:
    """How a density raster was made.

    Attributes:
        version: Of Colony Count.
        date: When it was counted, in UTC.
        input: The mosaic's path. As stored, and where the mosaic is not found, the names of its folders are hidden.
        input_link: The same from this file's folder, for when both have moved.
        input_sample: A short hash of pieces of its pixels, by which it is known wherever it has gone.
        input_pixel_m: The ground size of its pixels.
        model: The model's name.
        model_pixel_m: The ground pixel size that it reads.
        model_classes: What it tells apart.
        model_sha256: Its file's hash.
        model_errors: Its card's measured errors.
        options: The options that change a result.
        fingerprint: A hash of all that decides the result.
        device: Where the network ran.
        warnings: What weakens the count.
        imagery: A hash of the mosaic's content, whatever its name and place. Format 1 has none.
        taxa: The `scientific_name` and `life_stage` of each class that has them.
        learned_from: The draws whose plots taught the model, or None if it saw this mosaic and does not say how.
    """

    version: str = ""
    date: str = ""
    input: str = ""
    input_link: str = ""
    input_sample: str = ""
    input_pixel_m: float = 0
    model: str = ""
    model_pixel_m: float = 0
    model_classes: list[str] = field(default_factory=list)
    model_sha256: str = ""
    model_errors: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    fingerprint: str | None = None
    device: str = ""
    warnings: list[str] = field(default_factory=list)
    imagery: str = ""
    taxa: dict[str, dict[str, str]] = field(default_factory=dict)
    learned_from: list[str] | None = field(default_factory=list)


@dataclass(frozen=True)
class CountRecord(Provenance):
    """What one mosaic's GeoPackage says of itself. Paths are relative to it.

    Attributes:
        count_id: Tells this count from every other, whatever its file is called.
        abundance: The model's animals on all the surveyed ground.
        classes: The abundance of each class by its name; empty with only one class.
        surveyed_m2: The area of that ground.
        is_minimum: Whether animals run up to a hole or an edge.
        inside_zones: Animals in any zone; None without zones.
        outside_zones: The rest; None without zones.
        scattered: Animals outside every sub-colony.
        has_points: Whether the model put a dot on each animal, in the layer `animals`.
        zones: Where the zones came from; None without zones.
        zone_name_field: The field by which the user knows them.
        density_path: The density raster.
        summary_path: The table that lists this count.
        input_time: When the mosaic's file had last changed, in nanoseconds; 0 if it has moved since.
        flight: In a season, the site and date that it shows.
        relatives: Other counts of the same imagery, whose hand work is this count's too.
        unread: Counts that may be relatives, and were locked when this one was made.
        unit: What people count here, once that is stated.
        draws: The samples of plots.
        pairs: The pairs factors.
        origins: The key by which its relatives know each complete count and reviewed polygon, by its `fid`.
        versions: For each piece of hand work, the values that it has had, and in which count.
        estimated: When the table `estimates` was made; None while it holds nothing.
        check_warnings: What weakens those estimates.
        advice: What `check estimate` said of the precision that was asked for.
        agreement: What it said of two observers.
        plot_name: The chart of hand against model counts.
        photographs: For a stitched flight, how it was made and what lies along its seams, with a `summary` in words.
    """

    count_id: str = ""
    abundance: float = 0
    classes: dict[str, float] = field(default_factory=dict)
    surveyed_m2: float = 0
    is_minimum: bool = False
    inside_zones: float | None = None
    outside_zones: float | None = None
    scattered: float = 0
    has_points: bool = False
    zones: str | None = None
    zone_name_field: str | None = None
    density_path: str = ""
    summary_path: str = "summary.csv"
    input_time: int = 0
    flight: str = ""
    relatives: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    unit: str | None = None
    draws: list[Draw] = field(default_factory=list)
    pairs: list[PairsFactor] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)
    versions: dict[str, list[str]] = field(default_factory=dict)
    estimated: str | None = None
    check_warnings: list[str] = field(default_factory=list)
    advice: Advice | None = None
    agreement: Agreement | None = None
    plot_name: str | None = None
    photographs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class PartRecord:
    """One flight of a survey: its count, the metres east and north that correct it, and its row's other cells."""

    counts: str
    shift: tuple[float, float]
    details: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SurveyRecord:
    """One site on one date.

    Attributes:
        site: Its name.
        date: YYYY-MM-DD.
        details: The table's other columns, such as `species` and `observer`.
        plane: The equal-area CRS in which the site's flights are joined.
        parts: Counts that do not overlap.
        is_minimum: Whether animals run up to the edge of its ground, or a flight is missing.
        is_whole: Whether every flight in the table was counted.
        warnings: What weakens it.
        covered: Flights that keep no ground, because the others cover it.
        excluded: The ground within its mosaics that the user left out, as WKT on the plane.
    """

    site: str
    date: str
    details: dict[str, str]
    plane: str
    parts: list[PartRecord]
    is_minimum: bool
    is_whole: bool
    warnings: list[str]
    covered: list[PartRecord] = field(default_factory=list)
    excluded: str = "POLYGON EMPTY"


@dataclass(frozen=True)
class MissingFlight:
    """A row of the survey table that was not counted. Its site or date is empty if that is unknown."""

    site: str
    date: str
    reason: str


@dataclass(frozen=True)
class SeasonRecord:
    """What a season's GeoPackage says of itself. Paths are relative to it.

    Attributes:
        version: Of Colony Count.
        date: When the season was counted, in UTC.
        table: The survey table's name.
        surveys: By site and date.
        failures: A message for each row that could not be used.
        missing: Those of the rows whose ground the totals lack.
        zones: Whether the layer `input_zones` holds zones.
        taxa: The `scientific_name` and `life_stage` of each class that has them.
        pairs: The pairs factors that were given for the whole season.
        summary_path: The table of surveys.
        estimated: When `check estimate` last ran.
        advice: What it said of the precision that was asked for.
        agreement: What it said of two observers.
        plot_name: The chart of hand against model counts.
    """

    version: str
    date: str
    table: str
    surveys: list[SurveyRecord]
    failures: list[str]
    missing: list[MissingFlight]
    zones: bool
    taxa: dict[str, dict[str, str]] = field(default_factory=dict)
    pairs: list[PairsFactor] = field(default_factory=list)
    summary_path: str = "season.csv"
    estimated: str | None = None
    advice: Advice | None = None
    agreement: Agreement | None = None
    plot_name: str | None = None
