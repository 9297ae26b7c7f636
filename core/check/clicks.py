"""Entering points that were made in any program as the counts of plots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import shapely
from numpy.typing import NDArray

from ..errors import VectorError
from ..geo.vectors import Layer
from ..io.atomic import now
from ..results.hand_work import CountedPolygon, HandWork, plot_key, second_key
from ..results.schema import SWEEP
from ..results.store import CountFile
from .given_points import GivenPoints, points_on
from .observers import counted_plots, without_second_count

# A point on the edge between two plots belongs to the one below or to the right.
_NUDGE_PIXELS = 1e-4
# A plot in which the model counts so many is seldom empty, and several with so many between them hardly ever are.
_LIKELY_SOME, _SURELY_SOME = 3, 15
# On six sites that were new to their models, such empty plots held less of the model's count in 95 draws of 100.
_MOST_FALSE_SHARE = 0.08
# A run of empty plots that is less likely than this is where the person stopped.
_UNLIKELY = 0.01


@dataclass(frozen=True)
class Entered:
    """What some points did.

    Attributes:
        plots: How many plots they finished.
        clicks: How many of them lie in those plots.
        left: How many plots are still open, because the points stop short of them.
        repeats: How many were passed over for being just where another of their class is.
        is_second: Whether they are a second observer's.
        doubtful: The numbers of the plots that now hold 0 where animals were to be expected, by their file's name.
    """

    plots: int
    clicks: int
    left: int
    repeats: int
    is_second: bool
    doubtful: dict[str, list[int]]


@dataclass(frozen=True)
class Waiting:
    """The plots that some points are to finish.

    Attributes:
        plots: By their keys, for each count that has any.
        is_second: Whether they get a second count.
        were_given: Whether they were set for counting. If not, the second observer may have stopped anywhere.
    """

    plots: dict[CountFile, dict[str, CountedPolygon]]
    is_second: bool = False
    were_given: bool = True


def waiting_plots(counts: Sequence[CountFile], observer: str, second: bool) -> Waiting:
    """Return the open plots; or, if there are none, those that another observer can count again."""
    works = {count: count.hand_work() for count in counts}
    if not second and (plots := {count: own for count, work in works.items() if (own := work.open_plots)}):
        return Waiting(plots)
    given = {
        count: {key: one for key, one in work.second_counts.items() if one.is_open} for count, work in works.items()
    }
    were_given = any(given.values())
    if not were_given and (observer or second):
        given = {
            count: {second_key(key): CountedPolygon(work.plots[key].shape) for key in without_second_count(work)}
            for count, work in works.items()
        }
    for count, work in works.items():
        by_them = {second_key(key) for key, plot in counted_plots(work).items() if _is_by(plot, observer)}
        given[count] = {key: plot for key, plot in given[count].items() if key not in by_them}
    if not any(given.values()):
        raise VectorError(
            "No plots are open, so the points were not entered. Add plots with `check draw --add`, "
            "or name a second observer with --observer."
        )
    return Waiting({count: plots for count, plots in given.items() if plots}, True, were_given)


def enter_clicks(waiting: Waiting, points: Layer, observer: str, unit: str | None, up_to: int | None) -> Entered:
    """Finish waiting plots with the points that lie in them: those `up_to` a number, or as far as the points go.

    A plot that nobody looked at has no points either, and must not be taken for an empty one.
    """
    stamp = {"observer": observer or None, "entered": now()}
    placed = {count: points_on(count.grid, points) for count in waiting.plots}
    reached = [count for count, own in placed.items() if shapely.intersects(count.grid.outline, own.places).any()]
    if len(points.geometries) and not reached:
        raise VectorError(f"None of the points of {points.source} is on the imagery. Check the file, and its CRS.")
    finished = {}
    for count, plots in waiting.plots.items():
        counted = _counted(plots, placed[count], stamp)
        if up_to is not None:
            counted = _up_to(counted, up_to, count)
        elif reached and count not in reached:
            counted = {}
        else:
            counted = dict(islice(counted.items(), _come_to(list(counted.values()), waiting.were_given)))
            _refuse_gaps(count, counted)
        _keep_begun(count, {key: plots[key] for key in counted}, placed[count].places)
        finished[count] = counted
    done = [plot for own in finished.values() for plot in own.values()]
    if not done:
        raise VectorError(
            f"No point of {points.source} lies in an open plot, so nothing was entered. It may be an earlier round's "
            "file. If the plots are really empty, give the number of the last as --up-to."
        )
    for count, own in finished.items():
        count.edit_hand_work(partial(_with_plots, own, waiting.is_second, unit))
    left = sum(map(len, waiting.plots.values())) - len(done) if waiting.were_given else 0
    repeats = max(own.repeats for own in placed.values())
    doubtful = {count.path.name: numbers for count, own in finished.items() if (numbers := _doubtful(own, count))}
    return Entered(len(done), sum(len(plot.clicks) for plot in done), left, repeats, waiting.is_second, doubtful)


def _doubtful(plots: dict[str, CountedPolygon], count: CountFile) -> list[int]:
    """Return the numbers of the plots with no point that are seldom empty, allowing for a model that counts too few."""
    found = sum(len(plot.clicks) for plot in plots.values() if plot.attributes.get("kind") != SWEEP)
    scale = max(found / (sum(_by_model(plot) for plot in plots.values() if plot.count) + 1), 1)
    keys = [key for key, plot in plots.items() if not plot.count and scale * _by_model(plot) >= _LIKELY_SOME]
    numbers = _numbers(count) if keys else {}
    return [numbers[key] for key in keys]


def _numbers(count: CountFile) -> dict[str, int]:
    """Return the number of each plot, by its key and by that of its second count."""
    numbers = {plot_key(draw, number): number for draw in count.hand_work().draws.values() for number in draw.numbers}
    return numbers | {second_key(key): number for key, number in numbers.items()}


def _counted(plots: dict[str, CountedPolygon], points: GivenPoints, stamp: dict) -> dict[str, CountedPolygon]:
    tree, counted = shapely.STRtree(shapely.transform(points.places, lambda xy: xy + _NUDGE_PIXELS)), {}
    for key, plot in plots.items():
        inside = np.sort(tree.query(plot.shape, "contains"))
        cells = [stamp | {"class": points.classes[index]} for index in inside]
        clicks = {"count": len(inside), "clicks": points.places[inside], "click_attributes": cells}
        counted[key] = replace(plot, attributes=plot.attributes | stamp, **clicks)
    return counted


def _up_to(plots: dict[str, CountedPolygon], last: int, count: CountFile) -> dict[str, CountedPolygon]:
    numbers = _numbers(count)
    return {key: plot for key, plot in plots.items() if numbers.get(key, np.inf) <= last}


def _come_to(plots: list[CountedPolygon], were_given: bool) -> int:
    """Return how many plots the person came to: all, unless those after the last point can hardly all be empty."""
    last = max((index + 1 for index, plot in enumerate(plots) if plot.count), default=0)
    before, after = (
        [one for one in part if one.attributes.get("kind") != SWEEP] for part in (plots[:last], plots[last:])
    )
    empty_share = (sum(not plot.count for plot in before) + 1) / (len(before) + 2)
    has_stopped = empty_share ** len(after) < _UNLIKELY or sum(map(_by_model, after)) >= _SURELY_SOME
    return last if has_stopped or not were_given else len(plots)


def _refuse_gaps(count: CountFile, plots: dict[str, CountedPolygon]) -> None:
    """Refuse points that leave out so many full plots that they are probably of only a part of the ground."""
    missed = [_by_model(plot) for plot in plots.values() if not plot.count and _by_model(plot) >= _LIKELY_SOME]
    if sum(missed) >= max(_SURELY_SOME, _MOST_FALSE_SHARE * sum(map(_by_model, plots.values()))):
        raise VectorError(
            f"{len(missed)} plots of {count.path.name} have no point, and the model counts {sum(missed):,.0f} in them. "
            "Nothing was entered, because a plot that was passed over would count as empty. If you looked at every "
            "plot in turn, give the number of the last as --up-to."
        )


def _by_model(plot: CountedPolygon) -> float:
    return plot.attributes.get("abundance") or 0


def _keep_begun(count: CountFile, plots: dict[str, CountedPolygon], points: NDArray) -> None:
    """Refuse to finish a plot with no point in place of the clicks that someone has begun it with."""
    tree = shapely.STRtree(points)
    if any(len(plot.clicks) and not len(tree.query(plot.shape, "intersects")) for plot in plots.values()):
        raise VectorError(
            f"An open plot of {count.path} has clicks already, and none of these points. "
            "Finish that plot or remove its clicks, and then enter the points."
        )


def _is_by(plot: CountedPolygon, observer: str) -> bool:
    return bool(observer) and plot.observer.casefold() == observer.casefold()


def _with_plots(finished: dict[str, CountedPolygon], is_second: bool, unit: str | None, work: HandWork) -> HandWork:
    held = work.second_counts if is_second else work.plots
    # Someone may have counted one of them in the meantime.
    plots = held | {key: plot for key, plot in finished.items() if key not in held or held[key].is_open}
    work = replace(work, unit=work.unit or unit)
    return replace(work, second_counts=plots) if is_second else replace(work, plots=plots)
