"""Planning the next draw of a check: where it goes, how large it is, what it will give, and when to stop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from .aims import Aim, aims_of
from .check.effort import Effort, effort_of, pace
from .check.estimates import CountRows
from .check.forecast import Outlook, forecast_pct
from .check.plots import Round
from .check.rounds import MOST_SIZED_ROUNDS, is_reached
from .check.sampling import LARGEST, SamplingFrame, probabilities
from .check.shares import sampled_ground
from .check.sweep import MOST_VIEWS
from .check.targets import DrawTarget, find_targets, later_targets
from .checking import Check
from .geo.grid import CELL, outlines
from .results.schema import FEWEST_PLOTS, GROUPS, PLOTS, SWEEP, Advice, Draw, Goal
from .results.store import CountFile

# Enough for an estimate after a few plots that cannot be seen.
FEWEST_A_SURVEY = 12
# Enough to tell how many more a survey, a zone or a group needs.
_FIRST_LOOK = 40


@dataclass(frozen=True)
class Plan:
    """Rounds that have not been drawn yet, and what they cost and give."""

    rounds: list[Round]
    effort: Effort

    def later_plots(self, count: CountFile) -> int:
        """Return how many ordinary plots it adds to those that a count has."""
        own = [one for one in self.rounds if one.target.count is count and one.target.earlier]
        return sum(one.size for one in own if one.target.kind == PLOTS)


@dataclass
class Planner:
    """Plans draws for a check as it now stands.

    Attributes:
        check: The check.
        limit: The most animals to expect in a plot.
        rows: One mosaic's estimates, if they have just been made.
    """

    check: Check
    limit: float
    rows: CountRows | None = None

    def __post_init__(self) -> None:
        self.works = {count: count.hand_work() for count in self.check.counts}
        self._aims: dict[str, list[Aim]] = {}

    @property
    def open_plots(self) -> int:
        """How many plots are still to be counted."""
        return sum(len(work.open_plots) for work in self.works.values())

    def advice(self, goal: Goal) -> Advice:
        """Say whether to stop, and if not, what reaching a goal will take."""
        asked, aims = f"±{goal.percent:g}%", self.aims(goal)
        if self.open_plots:
            return Advice(goal, False, f"{self.open_plots} plots are still to be counted.")
        if not aims:
            return Advice(goal, True, f"None of the ground for which {asked} was asked has been surveyed.")
        widest = max(aims, key=lambda aim: math.inf if aim.width_pct is None else aim.width_pct)
        state = f"{widest.name} " + (
            "has no interval yet" if widest.width_pct is None else f"is at ±{widest.width_pct:.1f}%"
        )
        if widest.width_pct is not None and is_reached(widest.width_pct, goal.percent):
            others = ", and no other is wider" if len(aims) > 1 else ""
            return Advice(goal, True, f"{state}{others}. You asked for {asked}, so the check is finished.")
        if find_targets(self.check.counts, None, self.check.is_season, replace=False):
            return Advice(goal, False, f"{state}. Some ground needs its first plots.")
        effort = self.to_reach(goal).effort
        if not effort.plots and not effort.views:
            reason = "To draw again until it looks narrow enough would make it too narrow"
            return Advice(goal, True, f"{state}, short of {asked}, and the check is finished. {reason}.")
        more = f"about {effort.plots + effort.views} more plots, {effort.clicks:,} clicks and {effort.minutes} min"
        return Advice(goal, False, f"{state}. To reach {asked} will take {more}.")

    def aims(self, goal: Goal) -> list[Aim]:
        """Return the figures that a goal is about."""
        if (key := repr(replace(goal, percent=0))) not in self._aims:
            self._aims[key] = aims_of(self.check, goal, self.rows)
        return self._aims[key]

    def first(self, targets: Sequence[DrawTarget], sweep: bool) -> list[Round]:
        """Return first rounds on some ground, with its bare part in a sweep. The ordinary ones have no size yet."""
        rounds = []
        for target in targets:
            if target.kind == GROUPS:
                rounds.append(Round.on(target, self.limit).of_size(_FIRST_LOOK))
                continue
            bare = Round.on(replace(target, kind=SWEEP), self.limit) if sweep or target.kind == SWEEP else None
            if bare and bare.most:
                rounds.append(bare.of_size(MOST_VIEWS))
                ground = target.count.surveyed_cells if target.ground is None else target.ground
                target = replace(target, ground=(ground - bare.target.ground).buffer(0))
            if target.kind != SWEEP:
                rounds.append(Round.on(target, self.limit))
        return [one for one in rounds if one.most]

    def of_size(self, rounds: Sequence[Round], plots: int, goal: Goal | None = None) -> Plan:
        """Share some plots among the rounds that have no size, with enough for each survey that is new."""
        unsized = [one for one in rounds if not one.size]
        fewest = _FIRST_LOOK if goal and goal.each_survey else FEWEST_A_SURVEY if self.check.is_season else 1
        new = [
            [one for one in unsized if one.target.count in own and not one.target.earlier] for own in self.check.surveys
        ]
        floors = dict.fromkeys(unsized, 0)
        for own in filter(None, new):
            floors |= dict(zip(own, _allot(own, fewest, [1] * len(own)), strict=True))
        sizes = _allot(unsized, plots, list(floors.values())) if unsized else []
        sized = [one.of_size(size) for one, size in zip(unsized, sizes, strict=True) if size]
        return self._plan([one for one in rounds if one.size] + sized, goal or Goal(0))

    @cached_property
    def later(self) -> list[Round]:
        """The next round on each ground that has plots left, with no size yet."""
        targets = [target for count, work in self.works.items() for target in later_targets(count, work)]
        return [one for one in (Round.on(target, self.limit) for target in targets) if one.most]

    def to_reach(self, goal: Goal) -> Plan:
        """Return the rounds that should reach a goal, by the spread of the plots so far; none if it is time to stop."""
        sized: dict[Round, Round] = {}
        taken = {count: shapely.Polygon() for count in self.works}
        for aim in sorted(self.aims(goal), key=lambda aim: -(aim.width_pct or math.inf)):
            if aim.width_pct is not None and is_reached(aim.width_pct, goal.percent):
                continue
            for whole in (one for one in self.later if one.target.count in aim.grounds):
                one, ground = whole, aim.grounds[whole.target.count]
                if ground is not None:
                    one = self._local(whole.target, ground, taken[whole.target.count])
                earlier = self._covering(one.target)
                if not one.most or sum(draw.is_sized and draw.goal == goal for draw in earlier) >= MOST_SIZED_ROUNDS:
                    continue
                size = _FIRST_LOOK
                if aim.interval is not None:
                    size = self._outlook(one).plots_to_reach(aim.interval, goal.percent)
                # The widest figure comes first, and so decides the size.
                sized.setdefault(one, one.of_size(max(size, FEWEST_PLOTS // len(aim.grounds), 1)))
            for count, ground in aim.grounds.items():
                taken[count] |= shapely.Polygon() if ground is None else _squares(ground)
        return self._plan(list(sized.values()), goal)

    def _plan(self, rounds: list[Round], goal: Goal) -> Plan:
        widths = (
            [self._forecast(aim, rounds) for aim in self.aims(goal)]
            if all(one.target.earlier for one in rounds)
            else []
        )
        widest = None if not widths or None in widths else max(width or 0 for width in widths)
        return Plan(rounds, effort_of(rounds, pace(self.works.values()), widest))

    def _forecast(self, aim: Aim, rounds: Sequence[Round]) -> float | None:
        """Return the half-width to expect of a figure. Each ground's share of the variance is that of its animals."""
        if aim.interval is None or self.open_plots:
            return None
        left, animals = [], []
        for whole in (one for one in self.later if one.target.count in aim.grounds):
            ground = aim.grounds[whole.target.count]
            own = [one for one in rounds if one.target.count is whole.target.count]
            own = [one for one in own if one.target.earlier[0].series == whole.target.earlier[0].series]
            if ground is not None:
                own = sorted(own, key=lambda one: -ground.intersection(one.target.ground or ground).area)
            left.append(self._outlook(own[0]).variance_left(own[0].size) if own else 1)
            animals.append(whole.frame.expected.sum() + 1)
        return forecast_pct(aim.interval, float(np.average(left, weights=animals)) if left else 1)

    def _outlook(self, one: Round) -> Outlook:
        return one.outlook(self._covering(one.target), self.works[one.target.count])

    def _local(self, whole: DrawTarget, zone: shapely.Geometry, taken: shapely.Geometry) -> Round:
        """Return a round on the squares that a zone's unreviewed ground touches, but for those that are taken."""
        work = self.works[whole.count]
        squares, sampled = _squares(zone - work.reviewed_ground) - taken, sampled_ground(whole.earlier, work)
        ground, frames = (squares if sampled is None else squares.intersection(sampled)).buffer(0), work.frames
        earlier = [draw for draw in whole.earlier if not draw.is_local or frames[draw.id].intersection(ground).area]
        return Round.on(replace(whole, ground=ground, is_local=True, earlier=tuple(earlier)), self.limit)

    def _covering(self, target: DrawTarget) -> list[Draw]:
        """Return the earlier rounds that sampled most of a target's ground."""
        frames, ground = self.works[target.count].frames, target.ground
        return [
            draw
            for draw in target.earlier
            if not draw.is_local
            or (target.is_local and frames[draw.id].intersection(ground).area > shapely.area(ground) / 2)
        ]


def _allot(rounds: Sequence[Round], plots: int, floors: Sequence[int]) -> list[int]:
    """Share out plots as one draw over all the rounds' ground would, but give none fewer than its floor."""
    owners = np.repeat(np.arange(len(rounds)), [one.most for one in rounds])
    due = np.bincount(owners, probabilities(SamplingFrame.joined([one.frame for one in rounds]), plots))
    most = np.array([one.most for one in rounds])
    sizes = np.minimum(floors, most)
    for _ in range(min(plots, most.sum()) - sizes.sum()):
        sizes[np.where(sizes < most, due - sizes, -np.inf).argmax()] += 1
    return sizes.tolist()


def _squares(ground: shapely.Geometry) -> shapely.Geometry:
    """Return the largest plots' squares that some ground touches. No plot of any round crosses their sides."""
    if ground.is_empty:
        return shapely.Polygon()
    side = LARGEST * CELL
    left, top, right, bottom = (int(value // side) for value in ground.bounds)
    y, x = np.mgrid[top : bottom + 1, left : right + 1] * side
    touched = shapely.intersects(ground, shapely.box(x + 0.5, y + 0.5, x + side - 0.5, y + side - 0.5))
    return shapely.union_all([shapely.Polygon(), *outlines(touched, left * side, top * side, side)])
