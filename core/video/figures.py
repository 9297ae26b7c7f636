"""What marine ecologists report of a clip: MaxN, MeanCount and the first arrival."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .clips import ROUNDING_SECONDS
from .colours import COLOURS
from .stream import FrameCount

# The highest of many noisy counts is too high, so each is replaced by the median of those around it.
_REACH_SECONDS = 0.5
_REACH_UNTIMED, _MOST_REACH = 1, 15
_PRESENT = 0.5
# The best frames are at least this share of an even spacing apart: four minutes, for five frames of an hour.
_APART_SHARE, _LEAST_APART = 1 / 3, 1
# A frame is added for a colour if it has this many more of it than any frame before: nearly one animal.
_LEAST_GAIN = 0.7


class Sample(NamedTuple):
    """What is kept of each counted frame: no pixels, but enough to find them again."""

    number: int
    time_s: float | None
    abundance: float
    source: tuple[Path, int | None] = (Path(), None)
    checksum: int = 0
    by_colour: NDArray = np.zeros(COLOURS)

    @classmethod
    def of(cls, counted: FrameCount) -> "Sample":
        """Return the sample of a frame."""
        frame, abundance = counted.frame, float(counted.density.sum(dtype=float))
        return cls(frame.number, frame.time_s, abundance, frame.source, counted.checksum, counted.by_colour)

    @property
    def place(self) -> float:
        """Its time, or its number if it has none."""
        return self.number if self.time_s is None else self.time_s


@dataclass(frozen=True)
class Figures:
    """A clip's figures. Times are None where the frames have none.

    Attributes:
        frames: How many frames were counted.
        duration_s: From the start to the last of them.
        max_n: The highest smoothed count, of all species together.
        max_n_frame: The frame in which it was reached.
        max_n_time_s: That frame's time in the recording.
        mean_count: The mean count over time.
        first_arrival_frame: The first frame whose smoothed count is at least a half, or None.
        first_arrival_s: From the start to that frame.
    """

    frames: int
    duration_s: float | None
    max_n: float
    max_n_frame: int
    max_n_time_s: float | None
    mean_count: float
    first_arrival_frame: int | None
    first_arrival_s: float | None


class Tally:
    """The counts of a deployment.

    Attributes:
        samples: Its frames, in order.
        smoothed: The median count around each.
    """

    def __init__(self, stretches: Sequence[Sequence[Sample]], start_s: float = 0) -> None:
        """Take one or more unbroken stretches, and the time from which arrivals run."""
        self._stretches, self._start_s = stretches, start_s
        self.samples = [sample for stretch in stretches for sample in stretch]
        self._surroundings = [_around(stretch, index) for stretch in stretches for index in range(len(stretch))]
        self.smoothed = [statistics.median(one.abundance for one in around) for around in self._surroundings]

    def figures(self) -> Figures:
        """Return the figures."""
        arrival = next((one for one, count in zip(self.samples, self.smoothed, strict=True) if count >= _PRESENT), None)
        ((fullest, max_n),) = self.best(1)
        # At a variable frame rate, a frame counts for as long as it is shown.
        gaps = [np.diff([one.time_s or 0 for one in stretch]) for stretch in self._stretches]
        usual = np.median(known) if (known := np.concatenate(gaps)).any() else None
        weights = None if usual is None else np.concatenate([np.append(own, usual) for own in gaps])
        return Figures(
            len(self.samples),
            self._since_start(self.samples[-1]),
            max_n,
            fullest.number,
            fullest.time_s,
            float(np.average([one.abundance for one in self.samples], weights=weights)),
            arrival and arrival.number,
            arrival and self._since_start(arrival),
        )

    def best(self, most: int) -> list[tuple[Sample, float]]:
        """Return the frame of MaxN, and then the fullest that are far from those before, with their smoothed counts."""
        places, smoothed = np.array([one.place for one in self.samples]), np.array(self.smoothed)
        apart = max(_APART_SHARE * np.ptp(places) / most, _LEAST_APART)
        # Of the frames that share the highest median, the one to look at is the one whose own count is that number.
        left = np.lexsort((np.abs([one.abundance for one in self.samples] - smoothed), -smoothed))
        chosen: list[tuple[Sample, float]] = []
        while len(left) and len(chosen) < most:
            chosen.append((self.samples[left[0]], self.smoothed[left[0]]))
            left = left[np.abs(places[left] - places[left[0]]) > apart]
        return chosen

    def to_confirm(self, most: int) -> list[tuple[Sample, float]]:
        """Return the `best` frames, and at most as many again in which animals of one colour are at their most.

        The fullest frames may all be of one school, and hold few of a species that comes at another time.
        """
        chosen = self.best(most)
        own = np.array([one.by_colour for one in self.samples])
        around = np.array([np.median([one.by_colour for one in around], axis=0) for around in self._surroundings])
        # Both the frame and those around it must show them, so a flicker gets no frame.
        counts = np.minimum(own, around)
        numbers = {sample.number for sample, _ in chosen}
        shown = own[[one.number in numbers for one in self.samples]].max(axis=0)
        for _ in range(most):
            gains = (counts - shown).max(axis=1)
            if gains[index := gains.argmax()] < _LEAST_GAIN:
                break
            chosen.append((self.samples[index], self.smoothed[index]))
            shown = np.maximum(shown, own[index])
        return chosen

    def _since_start(self, sample: Sample) -> float | None:
        return None if sample.time_s is None else max(round(sample.time_s - self._start_s, 6), 0)


def _around(stretch: Sequence[Sample], index: int) -> list[Sample]:
    middle = stretch[index]
    frames = _REACH_UNTIMED if middle.time_s is None else _MOST_REACH
    around, reach = stretch[max(index - frames, 0) : index + frames + 1], _REACH_SECONDS + ROUNDING_SECONDS
    return [one for one in around if abs((one.time_s or 0) - (middle.time_s or 0)) <= reach]
