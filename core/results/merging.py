"""Bringing together the hand work of two counts of the same imagery.

People go on counting in an old file after a recount, and go back to an earlier model, so work flows both ways.
Each piece keeps the list of values that it has had and in which count, as a version history does. That tells a
correction or a withdrawal from a stale copy, without trusting any clock.
"""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from .hand_work import CountedPolygon, HandWork, is_plot_key, plot_key, scale, second_key
from .schema import PLOTS, Draw

_EMPTY = ""
# Of an outline's area: what storing it on the map leaves.
_SAME_GROUND = 1e-4
_UNIT, _PAIRS = "unit", "pairs"


def with_versions(work: HandWork, count_id: str) -> HandWork:
    """Note each value that has changed since it was last noted, as this count's doing."""
    values = {key: _value(counted) for key, counted in (work.plots | work.second_counts | work.complete_counts).items()}
    values |= {key: _review_value(polygon) for key, polygon in work.reviewed.items()}
    values |= {_UNIT: work.unit or _EMPTY, _PAIRS: _digest(work.pairs) if work.pairs else _EMPTY}
    # A complete count that has gone was withdrawn. A plot whose row has gone says nothing of its count.
    withdrawn = {key: _EMPTY for key in work.versions if key not in values and not is_plot_key(key)}
    versions = dict(work.versions)
    for key, value in (values | withdrawn).items():
        history = versions.get(key, [])
        if value != (_split(history[-1])[1] if history else _EMPTY):
            versions[key] = [*history, f"{count_id}={value}"]
    return replace(work, versions=versions)


def authors(work: HandWork) -> set[str]:
    """Return the ids of the counts in which some work got its present values."""
    return {_split(history[-1])[0] for history in work.versions.values()}


def counts_the_same(ours: HandWork, theirs: HandWork) -> bool:
    """Say whether two counts' hand work is of one thing, and not of adults in one and chicks in the other."""
    shares_work = {*ours.draws, *ours.complete_counts, *ours.reviewed} & {
        *theirs.draws,
        *theirs.complete_counts,
        *theirs.reviewed,
    }
    return bool(shares_work) or len({ours.unit, theirs.unit} - {None}) < 2


def merge(
    ours: HandWork, theirs: HandWork, their_id: str, factors: NDArray, our_ground: Callable[[], shapely.Geometry]
) -> tuple[HandWork, int]:
    """Return our work with what is newer in theirs, and how many pieces both changed, which stay as ours.

    Args:
        ours: This count's work, with its versions noted.
        theirs: The other's, likewise, and with the frame of every draw that we lack.
        their_id: The other count's id.
        factors: Our pixels for each of theirs, across and down.
        our_ground: Gives our surveyed ground, which takes time.
    """
    for draw in theirs.draws.values():
        if draw.id not in ours.draws:
            ours = _with_draw(ours, theirs, draw, factors, our_ground)
    newer, conflicts, versions = set(), 0, dict(ours.versions)
    for key, history in (_undone(ours, theirs, their_id) | theirs.versions).items():
        own = versions.get(key, [])
        if _is_newer(history, own, their_id):
            newer.add(key)
        elif history[-1] not in own and _split(history[-1])[1] != _split(own[-1])[1]:
            conflicts += 1
        current = (history if key in newer else own)[-1]
        versions[key] = [version for version in dict.fromkeys(own + history) if version != current] + [current]
    plots = {key: plot.scaled(factors) for key, plot in theirs.plots.items() if key in newer}
    seconds = {key: plot.scaled(factors) for key, plot in theirs.second_counts.items() if key in newer}

    def renewed(own: dict[str, CountedPolygon], other: dict[str, CountedPolygon]) -> dict[str, CountedPolygon]:
        entered = {key: entry.scaled(factors) for key, entry in other.items() if key in newer}
        return {key: entry for key, entry in (own | entered).items() if key in other or key not in newer}

    merged = replace(
        ours,
        unit=theirs.unit if _UNIT in newer else ours.unit,
        pairs=theirs.pairs if _PAIRS in newer else ours.pairs,
        plots=ours.plots | plots,
        second_counts=ours.second_counts | seconds,
        complete_counts=renewed(ours.complete_counts, theirs.complete_counts),
        reviewed=renewed(ours.reviewed, theirs.reviewed),
        versions=versions,
    )
    return merged, conflicts


def merge_copy(
    ours: HandWork, theirs: HandWork, their_id: str, factors: NDArray, our_ground: Callable[[], shapely.Geometry]
) -> tuple[HandWork, int]:
    """Do as `merge`, but keep as a second count each plot that two people counted, each in their own file.

    A plot that they finished takes the place of one that is only begun here.
    """
    theirs = _with_our_ids(ours, theirs, factors)
    twice = {
        key: plot.scaled(factors)
        for key, plot in theirs.plots.items()
        if _are_two_counts(ours.plots.get(key), plot, ours.versions.get(key, []), theirs.versions.get(key, []))
    }
    finished = {
        key: plot.scaled(factors)
        for key, plot in theirs.plots.items()
        if plot.count is not None and key in ours.plots and ours.plots[key].is_open
    }
    # Their version of those is no rival of ours.
    settled = twice | finished
    versions = {key: history for key, history in theirs.versions.items() if key not in settled}
    versions |= {key: ours.versions[key] for key in settled if key in ours.versions}
    draws = _as_further_rounds(ours, theirs, factors, our_ground)
    merged, conflicts = merge(ours, replace(theirs, draws=draws, versions=versions), their_id, factors, our_ground)
    seconds = dict(merged.second_counts)
    for key, plot in twice.items():
        held = seconds.get(second_key(key))
        if held and held.observer == plot.observer and _value(held) == _value(plot):
            continue
        if held is None or held.is_open or held.observer == plot.observer:
            seconds[second_key(key)] = plot
        else:
            conflicts += 1
    return replace(merged, plots=merged.plots | finished, second_counts=seconds), conflicts


def _with_our_ids(ours: HandWork, theirs: HandWork, factors: NDArray) -> HandWork:
    """Give our id to each of their draws that has just the plots of one of ours, as the same seed gives.

    It is one sample that was counted twice. Taken for two, it would narrow the interval with nothing new.
    """

    def outlines(work: HandWork, draw: Draw) -> NDArray:
        return np.array([plot and plot.shape for plot in work.plots_of(draw)], object)

    def is_same(own: Draw, draw: Draw) -> bool:
        if (own.seed, own.kind, len(own.numbers)) != (draw.seed, draw.kind, len(draw.numbers)) or own.is_replaced:
            return False
        one, other = outlines(ours, own), scale(outlines(theirs, draw), factors)
        return bool(np.all(shapely.area(shapely.symmetric_difference(one, other)) < _SAME_GROUND * shapely.area(one)))

    new = [draw for draw in theirs.draws.values() if draw.id not in ours.draws and not draw.is_replaced]
    ids = {
        draw.id: own.id
        for draw in new
        for own in ours.draws.values()
        if own.id not in theirs.draws and is_same(own, draw)
    }

    def renamed(key: str) -> str:
        draw_id, mark, plot = key.partition("#")
        return ids.get(draw_id, draw_id) + mark + plot

    def rekeyed(pieces: dict[str, Any]) -> dict[str, Any]:
        return {renamed(key): piece for key, piece in pieces.items()}

    draws = [
        replace(one, id=renamed(one.id), adds_to=one.adds_to and renamed(one.adds_to), after=[*map(renamed, one.after)])
        for one in theirs.draws.values()
    ]
    return replace(
        theirs,
        draws={draw.id: draw for draw in draws},
        frames=rekeyed(theirs.frames),
        plots=rekeyed(theirs.plots),
        second_counts=rekeyed(theirs.second_counts),
        versions=rekeyed(theirs.versions),
    )


def _as_further_rounds(
    ours: HandWork, theirs: HandWork, factors: NDArray, our_ground: Callable[[], shapely.Geometry]
) -> dict[str, Draw]:
    """Return their draws, with those that sample just the ground of one of ours as further rounds of that."""
    draws = dict(theirs.draws)
    begun = [own for own in ours.draws.values() if own.kind == PLOTS and not own.adds_to and ours.is_started(own)]
    for draw in (one for one in theirs.draws.values() if one.kind == PLOTS and not (one.adds_to or one.is_replaced)):
        if draw.id in ours.draws:
            series = ours.draws[draw.id].series
        else:
            frame = scale(theirs.frames[draw.id], factors)
            frames = ((own.id, ours.frames.get(own.id) or our_ground()) for own in begun if not own.is_replaced)
            series = next((key for key, own in frames if (own ^ frame).area < _SAME_GROUND * own.area), draw.id)
        if series != draw.id:
            draws |= {key: replace(one, adds_to=series) for key, one in theirs.draws.items() if one.series == draw.id}
    return draws


def _are_two_counts(ours: CountedPolygon | None, theirs: CountedPolygon, own: list[str], other: list[str]) -> bool:
    if ours is None or None in (ours.count, theirs.count) or ours.cannot_see or theirs.cannot_see:
        return False
    # One who began from the other's count has corrected it, and was not blind to it.
    is_correction = own[-1] in other[:-1] or other[-1] in own[:-1]
    return not is_correction and ours.observer.casefold() != theirs.observer.casefold()


def _undone(ours: HandWork, theirs: HandWork, their_id: str) -> dict[str, list[str]]:
    """Return an empty version of all that we took from them, which stands where they have none to show."""
    return {
        key: [f"{their_id}={_EMPTY}"]
        for key, history in ours.versions.items()
        if _split(history[-1])[0] == their_id and (key in theirs.plots or not is_plot_key(key))
    }


def _is_newer(theirs: list[str], ours: list[str], their_id: str) -> bool:
    if not ours:
        return True
    if ours[-1] == theirs[-1]:
        return False
    # What we hold came from them, and they have moved on; or they have seen ours, and we have not seen theirs.
    return _split(ours[-1])[0] == their_id or (ours[-1] in theirs and theirs[-1] not in ours)


def _with_draw(
    ours: HandWork, theirs: HandWork, draw: Draw, factors: NDArray, our_ground: Callable[[], shapely.Geometry]
) -> HandWork:
    """Take over a draw. Of two on the same ground, the one that people are counting stays in `plots`."""
    frame = scale(theirs.frames[draw.id], factors)
    rivals = [
        own
        for own in ours.draws.values()
        if not own.is_replaced
        and not draw.is_replaced
        and own.kind == draw.kind
        and own.series != draw.series
        and _mostly_overlap(frame, ours.frames.get(own.id) or our_ground())
    ]
    is_started = any(theirs.is_started(one) for one in theirs.draws.values() if one.series == draw.series)
    wins = all(not ours.is_started(own) and (is_started or draw.date >= own.date) for own in rivals)
    clashes = any(set(draw.numbers) & set(own.numbers) for own in ours.draws.values())
    taken = replace(
        draw,
        first_plot=ours.next_plot if clashes else draw.first_plot,
        covers_all=False,
        is_inherited=True,
        is_replaced=draw.is_replaced or not wins,
    )
    keys = (plot_key(draw, number) for number in draw.numbers)
    return replace(
        ours,
        draws=ours.draws | {own.id: replace(own, is_replaced=True) for own in rivals if wins} | {draw.id: taken},
        frames=ours.frames | {draw.id: frame},
        plots=ours.plots | {key: theirs.plots[key].scaled(factors) for key in keys if key in theirs.plots},
    )


def _mostly_overlap(one: shapely.Geometry, other: shapely.Geometry) -> bool:
    return bool(one.intersection(other).area > min(one.area, other.area) / 2)


def _value(counted: CountedPolygon) -> str:
    if not counted.is_started:
        return _EMPTY
    # A count is an integer as it is entered, and a float as it is read back.
    count = None if counted.count is None else float(counted.count)
    value = f"{count},{int(counted.cannot_see)},{len(counted.clicks)}"
    classes = _classes_of(counted)
    return f"{value},{_digest(classes)}" if any(name for name, _ in classes) else value


def _classes_of(polygon: CountedPolygon) -> list[tuple[str, int]]:
    """Return how many clicks each class has. Those with none are under the empty name."""
    return sorted(Counter(str(click.get("class") or "") for click in polygon.click_attributes).items())


def _review_value(polygon: CountedPolygon) -> str:
    """Return what changes when a dot is added, removed, moved or given another class, and is alike on any grid."""
    corner, far = shapely.bounds(polygon.shape).reshape(2, 2)
    places = ((shapely.get_coordinates(polygon.clicks) - corner) / (far - corner)).sum(axis=0)
    filled = shapely.area(polygon.shape) / np.prod(far - corner)
    return _digest([polygon.count is None, _classes_of(polygon), [f"{value:.2f}" for value in (*places, filled)]])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _split(version: str) -> tuple[str, str]:
    count_id, _, value = version.partition("=")
    return count_id, value
