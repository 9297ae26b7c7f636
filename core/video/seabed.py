"""Finding when the camera lay on the seabed, and not on deck, in a hand or on its rope.

Surge moves weed and silt as fast as a walker moves the view, so the amount of optical flow does not tell. The camera
has moved if one homography explains much of the picture better than none does, or if nearly all of it has changed.
"""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .clips import ROUNDING_SECONDS, Frame

_GLANCES_PER_SECOND = 5
_SIZE, _BLOCKS = (128, 72), (8, 6)
_GRID = np.stack(np.meshgrid(np.arange(4, _SIZE[0], 8), np.arange(4, _SIZE[1], 8)), axis=-1).astype(np.float32)
# Shares of the blocks with detail. In fixed cameras over seagrass they reached 0.37 and 0.58.
_MOST_FOLLOWING, _MOST_CHANGED = 0.42, 0.75
# In open water a passing fish is the only detail, so the shares are of at least this much of the picture.
_LEAST_DETAIL = 0.6
# Pictures further apart than this differ wherever weed sways.
_LONGEST_STEP_SECONDS = 1
# Water takes out red: its share of the mean colour is below this, where on land it is a third.
_RED_IN_WATER = 0.29
# The most by which the shares of the colours differ at one station.
_SAME_WATER = 0.1
# A passing cloud changes them by less than this from one glance to the next.
_SUDDEN = 0.03
# After so long a rest, one glance a second is compared. That misses only a knock, which is counted anyway.
_SETTLED_SECONDS = 3
_SHORTEST_REST_SECONDS, _LONG_SECONDS = 1, 60
# In choosing the main rest, each counts for so many times its length if it looks under water, or shows no detail.
_IN_WATER_WEIGHT, _BLANK_WEIGHT = 10, 0.25
# A camera that moves through the water this many times as long as it rests, and rests only briefly, is a diver's.
_SWIMMING, _BRIEF_SECONDS = 5, 300


class Span(NamedTuple):
    """From one time to another, in seconds of the recording. Both are in it."""

    start_s: float
    end_s: float

    def holds(self, time_s: float) -> bool:
        """Say whether a time is in it."""
        return self.start_s - ROUNDING_SECONDS <= time_s <= self.end_s + ROUNDING_SECONDS


@dataclass(frozen=True)
class _Glance:
    time_s: float
    grey: NDArray

    @cached_property
    def detail(self) -> NDArray:
        levels = self.grey.astype(np.float32)
        return cv2.GaussianBlur(levels, (0, 0), 1) - cv2.GaussianBlur(levels, (0, 0), 4)

    @cached_property
    def is_blank(self) -> bool:
        return bool((_in_blocks(2 * self.detail**2) > 1).mean() < 0.1)


class _Rest(NamedTuple):
    """Glances between which the camera did not move."""

    first: int
    last: int
    seconds: float
    colour: NDArray
    is_blank: bool


class Watch:
    """Glances at a recording five times a second, and keeps a few numbers of each glance."""

    def __init__(self) -> None:
        self._times, self._colours = array("d"), array("f")
        self._moved, self._blank = array("b"), array("b")
        # The last glance that was judged, and those since.
        self._waiting: list[_Glance] = []
        self._last_move_s = 0.0
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)

    def watching(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Pass frames on, and look at some. Frames without times are not looked at."""
        last = -1
        for frame in frames:
            slot = math.floor(((frame.time_s or 0) + ROUNDING_SECONDS) * _GLANCES_PER_SECOND)
            if frame.time_s is not None and slot > last:
                self._glance(frame, frame.time_s)
                last = slot
            yield frame

    def on_seabed(self) -> list[Span] | None:
        """Return when the camera lay on the seabed, or None if it hardly ever rested.

        Footage that is wrongly left out may hold MaxN, and nobody would see it. So between two rests in the same water,
        a knock or a school that fills the view is counted.
        """
        self._judge()
        times, colours = np.array(self._times), np.array(self._colours).reshape(-1, 3)
        has_changed = np.array(self._moved[1:], bool) | (np.abs(np.diff(colours, axis=0)) > _SUDDEN).any(axis=1)
        if not has_changed.any():
            return [Span(-math.inf, math.inf)]
        if not (rests := self._rests(times, colours, has_changed)):
            return None
        main = max(rests, key=_weight)
        alike = [one for one in rests if _is_alike(one.colour, main.colour) and one.is_blank <= main.is_blank]
        place, is_elsewhere = [one.first for one in alike].index(main.first), ~_is_alike(colours, main.colour)
        kept = [*_chained(main, alike[:place][::-1], times)[::-1], main, *_chained(main, alike[place + 1 :], times)]
        rested = sum(one.seconds for one in kept)
        if rested < _BRIEF_SECONDS and np.diff(times)[~is_elsewhere[1:]].sum() - rested > _SWIMMING * rested:
            return None
        # The first and the last glance stand for whatever frames lie beyond them.
        edges = np.concatenate([[-math.inf], times[1:-1], [math.inf]]).tolist()
        spans = [Span(edges[kept[0].first], edges[kept[0].last])]
        for before, rest in pairwise(kept):
            is_long = times[rest.first] - times[before.last] > _LONG_SECONDS
            was_out = is_elsewhere[before.last : rest.first].sum() >= _SHORTEST_REST_SECONDS * _GLANCES_PER_SECOND
            spans.append(Span(edges[rest.first] if is_long or was_out else spans.pop().start_s, edges[rest.last]))
        return spans

    def is_dry(self) -> bool:
        """Say whether it has looked, and never seen the colour of water."""
        return bool(self._colours) and not _is_water(np.array(self._colours).reshape(-1, 3)).any()

    def _glance(self, frame: Frame, time_s: float) -> None:
        rgb = cv2.resize(frame.rgb((2 * _SIZE[0], 2 * _SIZE[1]), True), _SIZE, interpolation=cv2.INTER_AREA)
        colour = np.add(cv2.mean(rgb)[:3], 1)
        self._times.append(time_s)
        self._colours.extend(colour / colour.sum())
        self._waiting.append(_Glance(time_s, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)))
        if len(self._times) == 1:
            self._blank.append(self._waiting[0].is_blank)
            self._moved.append(False)
            self._last_move_s = time_s
        elif time_s - self._last_move_s < _SETTLED_SECONDS:
            self._judge()
        elif len(self._waiting) > _GLANCES_PER_SECOND:
            self._judge_by_last()

    def _judge(self) -> None:
        """Compare each waiting glance with the one before it."""
        for before, now in pairwise(self._waiting):
            self._blank.append(now.is_blank)
            self._moved.append(self._has_moved(before, now))
            self._last_move_s = now.time_s if self._moved[-1] else self._last_move_s
        del self._waiting[:-1]

    def _judge_by_last(self) -> None:
        """Take a settled camera to have lain still through the waiting glances, unless it has moved in the last."""
        *earlier, now = self._waiting
        if self._has_moved(earlier[-1], now):
            self._judge()
            return
        self._blank.extend([now.is_blank] * len(earlier))
        self._moved.extend([False] * len(earlier))
        del self._waiting[:-1]

    def _has_moved(self, before: _Glance, now: _Glance) -> bool:
        if now.time_s - before.time_s > _LONGEST_STEP_SECONDS:
            return False
        energy, change = _in_blocks(before.detail**2 + now.detail**2), _in_blocks((before.detail - now.detail) ** 2)
        blocks = max(int((has_detail := energy > 1).sum()), _LEAST_DETAIL * energy.size)
        if (change > 0.5 * energy)[has_detail].sum() > _MOST_CHANGED * blocks:
            return True
        # A block follows if undoing the camera's move leaves less change than this, which few can in a calm view.
        allowed = 0.6 * change - 0.005 * energy
        if (allowed > 0)[has_detail].sum() <= _MOST_FOLLOWING * blocks:
            return False
        ends = _GRID + self._flow.calc(before.grey, now.grey, None)[4::8, 4::8]  # type: ignore[call-overload]
        matrix, _ = cv2.findHomography(_GRID.reshape(-1, 2), ends.reshape(-1, 2), cv2.RANSAC, 0.5, maxIters=50)
        if matrix is None:
            return False
        backwards = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        undone = cv2.warpPerspective(now.detail, matrix, _SIZE, flags=backwards, borderMode=cv2.BORDER_REPLICATE)
        is_following = _in_blocks((before.detail - undone) ** 2) < allowed
        return bool(is_following[has_detail].sum() > _MOST_FOLLOWING * blocks)

    def _rests(self, times: NDArray, colours: NDArray, has_changed: NDArray) -> list[_Rest]:
        starts, rests = [0, *(np.flatnonzero(has_changed) + 1).tolist(), len(times)], []
        for first, end in pairwise(starts):
            if (seconds := times[end - 1] - times[first]) >= _SHORTEST_REST_SECONDS - ROUNDING_SECONDS:
                is_blank = bool(np.mean(self._blank[first:end]) > 0.5)
                rests.append(_Rest(first, end - 1, seconds, np.median(colours[first:end], axis=0), is_blank))
        return rests


def _in_blocks(values: NDArray) -> NDArray:
    return cv2.resize(values, _BLOCKS, interpolation=cv2.INTER_AREA)


def _is_water(colours: NDArray) -> NDArray:
    return colours[..., 0] < _RED_IN_WATER


def _weight(rest: _Rest) -> float:
    return rest.seconds * (_IN_WATER_WEIGHT if _is_water(rest.colour) else 1) * (_BLANK_WEIGHT if rest.is_blank else 1)


def _is_alike(colours: NDArray, seabed: NDArray) -> NDArray:
    """Say which colours may be the same station's. Across the line between water and land, they must be close."""
    reach = np.where(_is_water(colours) == _is_water(seabed), _SAME_WATER, _SUDDEN)
    return np.abs(colours - seabed).max(axis=-1) < reach


def _chained(main: _Rest, outward: list[_Rest], times: NDArray) -> list[_Rest]:
    """Return the rests on one side of the main one that are long, or longer than the pause that leads to them."""
    kept = [main]
    for rest in outward:
        pause = max(times[rest.first] - times[kept[-1].last], times[kept[-1].first] - times[rest.last])
        if rest.seconds >= min(pause, _LONG_SECONDS):
            kept.append(rest)
    return kept[1:]
