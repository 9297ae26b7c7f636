"""What the hand work of one survey holds on each of some pieces of its ground."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geo.vectors import polygons_of
from ..results.hand_work import CountedPolygon, HandWork
from ..results.placed import PlacedCount, sum_over
from ..results.schema import UNSTATED_UNIT
from ..results.zonal_sums import sum_under
from .complete import CompleteCounts, Entry
from .hand_counts import SLIVER, SumUnder
from .reviewed import Review
from .shares import Share, groups_without_plots, share_ground, shares_on, undrawn_ground
from .strata import Stratum, has_taught, series_of

# Ground that is less than twice this many pixels wide is a gap between two outlines.
_GAP_PIXELS = 1
_FEW_ANIMALS = 5


@dataclass(frozen=True, eq=False)
class FlownGround:
    """Ground that was flown at one time: one mosaic, or a survey's flights.

    Attributes:
        name: How messages name it; empty for a mosaic on its own.
        parts: Counts on one plane that do not overlap.
        covered: Further counts on that plane, whose ground the parts cover.
        unit: What people count here, where their hand work does not say.
    """

    name: str
    parts: list[PlacedCount]
    covered: list[PlacedCount] = field(default_factory=list)
    unit: str | None = None


@dataclass
class Tally:
    """One survey's hand work on one piece of ground. Tallies of ground that does not overlap make one estimate.

    Attributes:
        units: What was counted; empty if the survey has no hand work.
        known: The animals on the part that was counted completely.
        margin: How far off that may be, where the ground's edge cuts a complete count.
        has_known: Whether there is such a part.
        dots: The animals of each class on the reviewed part of the rest.
        reviewed_m2: The surveyed area of that part.
        surveyed_m2: That of all the ground.
        is_open: Whether any surveyed ground is left beside those parts.
        lacks_sample: Whether any of that has no fair sample.
        by_model: The model's count there.
        shares: The plots on it.
        classes: The tally of each class, where people gave every animal one.
    """

    units: frozenset[str] = frozenset()
    known: float = 0
    margin: float = 0
    has_known: bool = False
    dots: Counter[str] = field(default_factory=Counter)
    reviewed_m2: float = 0
    surveyed_m2: float = 0
    is_open: bool = True
    lacks_sample: bool = True
    by_model: float = 0
    shares: list[Share] = field(default_factory=list)
    classes: dict[str, "Tally"] = field(default_factory=dict)

    @property
    def seen(self) -> float:
        """The animals that a person has seen there."""
        return self.known + self.dots.total() + sum(share.animals_seen for share in self.shares)


class CheckedSurvey:
    """The hand work on some flown ground.

    Attributes:
        works: Each part's hand work.
        strata: Each part's draws, each with its later rounds.
        complete: The complete counts, on the plane.
        reviews: The reviewed ground of each part that has any.
        units: What was counted. There should be only one.
        cautions: What weakens its estimates.
        classes: The same work with the animals of only one class, for each that people told apart.
    """

    def __init__(self, flown: FlownGround, works: dict[PlacedCount, HandWork] | None = None) -> None:
        self.flown = flown
        self.cautions: list[str] = []
        self.classes: dict[str, CheckedSurvey] = {}
        self.works = works or {
            part: part.count.hand_work(lambda event: self.cautions.append(event.message))
            for part in (*flown.parts, *flown.covered)
        }
        self.strata = {part: self._strata_of(part) for part in flown.parts}
        self.reviews = {part: self._review_of(part) for part in flown.parts if self.works[part].has_review}
        self.complete = CompleteCounts(self._entries(), partial(sum_over, flown.parts))
        self.cautions += self.complete.cautions
        self.cautions += [
            f"The plots of {part.count.path.name} are not used, because other flights with plots cover its ground."
            for part in flown.covered
            if any(plot.is_started for plot in self.works[part].plots.values())
        ]
        self.cautions += [
            f"The review of {part.count.path.name} is not used, because other flights cover its ground."
            for part in flown.covered
            if self.works[part].has_review
        ]
        # In a season, the dots beyond a flight's seam are another flight's to count.
        self.cautions += [
            "Reviewed dots that are not counted, because their ground is "
            + ("another flight's, " if part.count.record.flight else "")
            + f"excluded or not surveyed: {review.astray:,}."
            for part, review in self.reviews.items()
            if review.astray and part.plane is None
        ]
        self.cautions += [
            f"{part.count.path.name} was counted without dots, and its reviewed ground has {review.undotted:,.0f} "
            "fewer than the model counted there. Animals with no dot are not counted."
            for part, review in self.reviews.items()
            if review.undotted >= _FEW_ANIMALS
        ]
        self.units = self._units()
        if flown.unit and self.units - {flown.unit}:
            self.cautions.append(f"The table says {flown.unit}, and its hand counts are of {' and '.join(self.units)}.")
        on_imagery = shapely.union_all([part.extent for part in flown.parts])
        self.cautions += [
            f"{entry.name} lies wholly outside the imagery, and is in the total."
            for entry in self.complete.entries
            if not entry.shape.intersects(on_imagery)
        ]
        self._unsampled: dict[PlacedCount, shapely.Geometry | None] = {}

    def share_ground(self, usable: set[Stratum]) -> None:
        """Give each part's ground to those of its strata that can give an estimate."""
        for part, strata in self.strata.items():
            if self.units:
                with part.count.open_raster() as raster:
                    serving = [stratum for stratum in strata if stratum in usable]
                    self._unsampled[part] = share_ground(serving, self.works[part], raster)

    @property
    def has_undrawn_ground(self) -> bool:
        """Whether it has plots, and also ground that no draw samples."""
        if not any(self.strata.values()):
            return False
        for part, strata in self.strata.items():
            with part.count.open_raster() as raster:
                draws = [draw for stratum in strata for draw in stratum.rounds]
                if undrawn_ground(draws, self.works[part], raster) is not None:
                    return True
        return False

    @property
    def has_groups_without_plots(self) -> bool:
        """Whether an outlined group has neither a count nor plots."""
        for part, work in self.works.items():
            if not work.groups_to_sample:
                continue
            with part.count.open_raster() as raster:
                if groups_without_plots(list(work.draws.values()), work, raster) is not None:
                    return True
        return False

    @property
    def everything(self) -> shapely.Geometry:
        """A polygon around all its imagery and complete counts, which may reach beyond that."""
        extents = [part.extent for part in self.flown.parts]
        return shapely.union_all([*extents, self.complete.ground]).envelope.buffer(1, join_style="mitre")

    def tally(self, grounds: NDArray, weigh: SumUnder | None = None, reviewed: bool = True) -> list[Tally]:
        """Return the tally of each of some polygons on the plane.

        Args:
            grounds: The polygons, or None for one that has no outline.
            weigh: The model's count by which a complete count is divided, if more than this survey's.
            reviewed: Whether reviewed ground is counted by its dots. If not, it keeps its plots.
        """
        if not self.units:
            return [Tally() for _ in grounds]
        known, margins, has_known = self.complete.on(grounds, weigh or partial(sum_over, self.flown.parts))
        tallies = [
            Tally(self.units, *values, is_open=False, lacks_sample=False)
            for values in zip(known.tolist(), margins.tolist(), has_known.tolist(), strict=True)
        ]
        for index, area in enumerate(sum_over(self.flown.parts, grounds).surveyed_m2):
            tallies[index].surveyed_m2 = float(area)
        rest = grounds.copy()
        touched = shapely.intersects(grounds, self.complete.ground)
        rest[touched] = shapely.difference(grounds[touched], self.complete.ground)
        for part in self.flown.parts:
            near = np.flatnonzero(shapely.intersects(shapely.envelope(rest), part.extent))
            review = self.reviews.get(part) if reviewed else None
            self._add_part(part, review, part.to_grid(rest[near]), [tallies[index] for index in near])
        for name, checked in self.classes.items():
            for tally, own in zip(tallies, checked.tally(grounds, weigh, reviewed), strict=True):
                tally.classes[name] = own
        return tallies

    def _add_part(self, part: PlacedCount, review: Review | None, grounds: NDArray, tallies: Sequence[Tally]) -> None:
        """Add one count's plots to the tallies of some ground that has no complete count, in the count's pixels."""
        with part.count.open_raster() as raster:
            sums = partial(sum_under, raster)
            if review:
                grounds = _add_review(review, grounds, tallies, sums)
            has_known = np.array([tally.has_known or tally.reviewed_m2 > 0 for tally in tallies], bool)
            is_open = np.ones(len(grounds), bool)
            is_open[has_known] = _is_surveyed(grounds[has_known], sums)
            lacks_sample, by_model = np.zeros(len(grounds), bool), np.zeros(len(grounds))
            if (unsampled := self._unsampled[part]) is not None:
                unchecked = polygons_of(shapely.intersection(grounds, unsampled))
                lacks_sample, by_model = _is_surveyed(unchecked, sums), sums(unchecked).abundance
            for index, tally in enumerate(tallies):
                tally.is_open |= bool(is_open[index])
                tally.by_model += float(by_model[index]) if is_open[index] else 0
                tally.lacks_sample |= bool(lacks_sample[index])
            for stratum in self.strata[part]:
                for index, share in enumerate(shares_on(stratum, grounds, raster)):
                    if is_open[index] and share.surveyed_m2:
                        tallies[index].shares.append(share)

    def _review_of(self, part: PlacedCount) -> Review:
        with part.count.open_raster() as raster:
            return Review(self.works[part], raster, part.count.record.has_points)

    def _beside_reviews(self, name: str, part: PlacedCount, counted: CountedPolygon) -> CountedPolygon | None:
        """Return what later reviews leave of a complete count. One that was typed cannot be cut, and stays whole."""
        polygons = [
            polygon
            for polygon in self.works[part].reviewed.values()
            if polygon.count is not None and shapely.intersects(polygon.shape, counted.shape)
        ]
        entered = str(counted.attributes.get("entered") or "")
        later = [one.shape for one in polygons if str(one.attributes.get("entered") or entered) >= entered]
        rest = counted.without(shapely.union_all(later)) if later else counted
        if counted.animals is not None:
            return rest
        if rest is None or shapely.area(rest.shape) <= SLIVER * shapely.area(counted.shape):
            self.cautions.append(f"{name} is not used, because all its ground was reviewed later.")
            return None
        if counted.without(shapely.union_all([polygon.shape for polygon in polygons])) is not counted:
            self.cautions.append(f"{name} stands, in place of the reviewed dots on its ground.")
        return counted

    def _strata_of(self, part: PlacedCount) -> list[Stratum]:
        work = self.works[part]
        series = series_of(work, part.count)
        series = [rounds for rounds in series if not rounds[0].is_replaced or any(map(work.is_started, rounds))]
        if not series:
            return []
        with part.count.open_raster() as raster:
            return [Stratum.of(rounds, work, part.count, raster) for rounds in series]

    def _entries(self) -> list[Entry]:
        """Return the complete counts, oldest first. Plots that taught the model are such counts, and no sample."""
        taught, entered, waiting = [], [], 0
        for part, work in self.works.items():
            for draw in (draw for draw in work.draws.values() if has_taught(draw, part.count)):
                plots = zip(draw.numbers, work.plots_of(draw), strict=True)
                taught += [(f"Plot {number}", part, plot) for number, plot in plots if plot and not plot.cannot_see]
            for counted in work.complete_counts.values():
                number = f" {counted.place[1]}" if counted.place else ""
                entered.append((f"The complete count{number} of {counted.count or 0:,.0f}", part, counted))
                waiting += (counted.count is None or counted.shape is None) and counted not in work.groups_to_sample
        if waiting:
            self.cautions.append(f"{waiting} of the outlined groups have no count or no outline, and are left out.")
        if any(plot.count is not None for _, _, plot in taught):
            self.cautions.append(
                "The model learned from earlier plots, so they count only on their own ground. New plots must check it."
            )
        entered.sort(key=lambda entry: str(entry[2].attributes.get("entered") or ""))
        standing = [
            (name, part, self._beside_reviews(name, part, counted) if part in self.reviews else counted)
            for name, part, counted in taught + entered
            if counted.count is not None and counted.shape is not None
        ]
        return [
            Entry(
                name,
                part.to_plane(np.array([counted.shape]))[0].buffer(0),
                counted.count,
                None if counted.animals is None else part.to_plane(counted.animals),
            )
            for name, part, counted in standing
            if counted and counted.count is not None
        ]

    def _units(self) -> frozenset[str]:
        if not any(work.is_begun for work in self.works.values()):
            return frozenset()
        stated = frozenset(work.unit for work in self.works.values() if work.unit)
        return stated or frozenset([self.flown.unit or UNSTATED_UNIT])


def _add_review(review: Review, grounds: NDArray, tallies: Sequence[Tally], sums: SumUnder) -> NDArray:
    """Add the dots on the reviewed part of some polygons to their tallies, and return the rest of each polygon."""
    shapely.prepare(review.ground)
    touched = np.flatnonzero(shapely.intersects(review.ground, grounds))
    reviewed = polygons_of(shapely.intersection(grounds[touched], review.ground))
    rest = grounds.copy()
    rest[touched] = polygons_of(shapely.difference(grounds[touched], review.ground))
    # A zone that only shares an edge with the reviewed ground has none of it.
    is_real = _is_surveyed(reviewed, sums) | (shapely.is_missing(rest[touched]) & ~shapely.is_missing(reviewed))
    for index, dots, area, real in zip(
        touched.tolist(), review.dots_on(grounds[touched]), sums(reviewed).surveyed_m2, is_real, strict=True
    ):
        tallies[index].dots += dots
        tallies[index].reviewed_m2 += float(area) if real or dots else 0
    return rest


def _is_surveyed(polygons: NDArray, sums: SumUnder) -> NDArray[np.bool_]:
    """Say which polygons hold surveyed ground, beyond what a gap between two outlines does."""
    if not len(polygons):
        return np.zeros(0, bool)
    return sums(polygons_of(shapely.buffer(polygons, -_GAP_PIXELS, join_style="mitre"))).surveyed_m2 > 0
