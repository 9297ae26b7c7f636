"""A second observer: which plots they count again, how well the two agree, and what both probably missed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from ..results.hand_work import CountedPolygon, HandWork, plot_key, second_key
from ..results.schema import SWEEP, Agreement
from .strata import is_seen

# Two clicks are on one animal if they are within this share of the usual gap between neighbours,
_MATCH_SHARE = 0.6
# but never closer than a hand can aim, or further apart than an animal is long in any model's pixels.
_MATCH_PIXELS = (2, 8)


@dataclass(frozen=True)
class _Twice:
    first: CountedPolygon
    second: CountedPolygon


def counted_plots(work: HandWork) -> dict[str, CountedPolygon]:
    """Return the plots that a second observer can count again, in their random order. Views are not among them."""
    draws = [draw for draw in work.draws.values() if not draw.is_replaced and draw.kind != SWEEP]
    plots = {key: work.plots.get(key) for draw in draws for key in (plot_key(draw, number) for number in draw.numbers)}
    return {key: plot for key, plot in plots.items() if plot and plot.shape and is_seen(plot)}


def without_second_count(work: HandWork) -> list[str]:
    """Return the keys of the counted plots that no second observer has been given."""
    return [key for key in counted_plots(work) if second_key(key) not in work.second_counts]


def with_second_plots(keys: Iterable[str], work: HandWork) -> HandWork:
    """Give some plots to a second observer, with nothing of the first count."""
    blank = {second_key(key): CountedPolygon(work.plots[key].shape) for key in keys}
    return replace(work, second_counts=blank | work.second_counts)


def agreement(works: Iterable[HandWork]) -> Agreement | None:
    """Compare the two counts of the plots that have two."""
    twice = [
        _Twice(plot, second)
        for work in works
        for key, plot in counted_plots(work).items()
        if (second := work.second_counts.get(second_key(key))) and is_seen(second)
    ]
    if not twice:
        return None
    found = Agreement(
        plots=len(twice),
        first_observer=_names(one.first for one in twice),
        second_observer=_names(one.second for one in twice),
        first=round(sum(one.first.count or 0 for one in twice)),
        second=round(sum(one.second.count or 0 for one in twice)),
    )
    if any(one.first.animals is None or one.second.animals is None for one in twice):
        return found
    within = _match_distance([one.first.clicks for one in twice])
    both = sum(_matches(one.first.clicks, one.second.clicks, within) for one in twice)
    if not both:
        return replace(found, both=0)
    only_first, only_second = found.first - both, found.second - both
    # Chapman's form of the Lincoln-Petersen estimator.
    missed = only_first * only_second / (both + 1)
    seen = both + only_first + only_second
    return replace(
        found,
        both=both,
        agreement_pct=round(100 * both / seen, 1),
        missed_by_both=round(missed, 1),
        first_found_pct=round(100 * found.first / (seen + missed), 1),
    )


def _names(plots: Iterable[CountedPolygon]) -> str:
    return ", ".join(sorted({plot.observer for plot in plots} - {""}))


def _match_distance(plots: list[NDArray]) -> float:
    nearest = (
        shapely.STRtree(clicks).query_nearest(clicks, exclusive=True, return_distance=True, all_matches=False)[1]
        for clicks in plots
        if len(clicks) > 1
    )
    gaps = np.concatenate([[], *nearest])
    return float(np.clip(_MATCH_SHARE * np.median(gaps), *_MATCH_PIXELS)) if len(gaps) else _MATCH_PIXELS[1]


def _matches(first: NDArray, second: NDArray, within: float) -> int:
    """Pair clicks one to one, nearest first, and count the pairs."""
    pairs = shapely.STRtree(second).query(first, "dwithin", within).T
    used_first, used_second = set(), set()
    for one, other in pairs[np.argsort(shapely.distance(first[pairs[:, 0]], second[pairs[:, 1]]))].tolist():
        if one not in used_first and other not in used_second:
            used_first.add(one)
            used_second.add(other)
    return len(used_first)
