"""One pass over a deployment, which counts its frames and finds the times to keep."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..errors import VideoError
from ..events import Progress, Report
from .clips import Frame, Size, read_frames, sampled
from .deployments import Deployment
from .figures import Sample, Tally
from .overlay import OverlayWriter
from .seabed import Span, Watch
from .stream import VideoCounter
from .times import clock

# An end this far past the last frame is only rounded.
_LATE_SECONDS = 1
# An hour from 9:15 to 10:15 by the clock, read as minutes and seconds, is a sixtieth of its recording.
_SLIVER = 0.04


class Reading:
    """Counts frames while it watches the camera.

    Attributes:
        size: That of its frames.
        cautions: Sentences that follow the recording's name.
    """

    def __init__(self, deployment: Deployment, report: Report) -> None:
        self._recording, self._report = deployment.recording, report
        self._name = deployment.recording.name
        self._is_given = (deployment.start_s, deployment.end_s) != (None, None)
        self._window = Span(deployment.start_s or 0, deployment.end_s or math.inf)
        self._watch, self._samples = Watch(), list[Sample]()
        self._last_s: float | None = None
        self._fraction = 0.0
        self.size: Size = (0, 0)
        self.cautions: list[str] = []

    def count(self, counter: VideoCounter, rate: float | None, fps: float | None, overlay: Path | None) -> None:
        """Count the frames between the times given, or all of them."""
        with ExitStack() as stack:
            frames = stack.enter_context(closing(read_frames(self._recording, fps)))
            writer = stack.enter_context(closing(OverlayWriter(overlay))) if overlay else None
            chosen = sampled(self._watch.watching(self._in_window(frames)), rate, self._window.start_s)
            for counted in stack.enter_context(closing(counter.count(chosen))):
                self._samples.append(Sample.of(counted))
                self.size = counted.frame.size
                if writer:
                    writer.add(counted)
        if "fish" in counter.model.card.classes and self._watch.is_dry():
            self.cautions.append("never looks as if it were under water. Is it the right file?")
        if not self._samples:
            raise VideoError(
                f"{self._recording.path} has no frame from {clock(self._window.start_s)} to the end given, or its own "
                f"at {clock(self._last_s or 0)}. Give times in the recording, as minutes:seconds."
            )

    def on_seabed(self) -> tuple[Tally, dict[str, Any]]:
        """Return the counts of the time on the seabed, and the columns that say which time that is."""
        if self._last_s is None:
            self.cautions.append("is a folder of frames, so its times are unknown. Give its frame rate with --fps.")
            return Tally([self._samples]), dict.fromkeys(("start_s", "end_s", "counted")) | {"times_from": "whole"}
        read, found = Span(self._window.start_s, min(self._window.end_s, self._last_s)), self._watch.on_seabed()
        spans = [Span(max(one.start_s, read.start_s), min(one.end_s, read.end_s)) for one in found or [read]]
        # At a low rate, a short rest may hold no counted frame.
        spans = [span for span in spans if self._within(span)] or [read]
        if self._is_given:
            self._check_given(spans, read)
            spans = [read]
        elif found is None:
            self.cautions.append(
                "is counted whole, because its camera hardly ever rests. If it does, give a start and an end."
            )
        tally, counted = Tally([self._within(span) for span in spans], spans[0].start_s), _in_words(spans)
        if spans != [read]:
            self.cautions.append(
                f"is counted from {counted}, of {clock(read.end_s)}. In the rest, the camera seems to be moving or out "
                f"of the water{self._higher_than(tally)}. If that is wrong, give a start and an end."
            )
        origin = "given" if self._is_given else "whole" if spans == [read] else "found"
        return tally, {"start_s": spans[0].start_s, "end_s": spans[-1].end_s, "counted": counted, "times_from": origin}

    def _in_window(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if frame.time_s is None and self._is_given:
                raise VideoError("A folder of frames has no times, so it has no start or end. Give --fps too.")
            self._last_s = time_s = frame.time_s
            self._fraction = frame.fraction
            fraction = max(frame.fraction, min((time_s or 0) / self._window.end_s, 1))
            self._report(Progress(f"Counting {self._name}", fraction * 0.99))
            if time_s is None or self._window.holds(time_s):
                yield frame
            elif time_s > self._window.end_s:
                return

    def _within(self, span: Span) -> list[Sample]:
        return [sample for sample in self._samples if span.holds(sample.place)]

    def _check_given(self, found: list[Span], read: Span) -> None:
        if read.end_s + _LATE_SECONDS < self._window.end_s < math.inf:
            self.cautions.append(f"ends at {clock(read.end_s)}, before the end that was given. Is a chapter missing?")
        if (read.end_s - read.start_s) * self._fraction < _SLIVER * read.end_s:
            self.cautions.append(
                f"is counted only from {_in_words([read])}, of about {read.end_s / self._fraction / 60:.0f} minutes. "
                "A start and an end are minutes and seconds in the recording, not times of day."
            )
        if found[0].start_s - read.start_s > _LATE_SECONDS or read.end_s - found[-1].end_s > _LATE_SECONDS:
            self.cautions.append(
                f"is counted from {_in_words([read])}, but its camera seems to rest only from {_in_words(found)}."
            )

    def _higher_than(self, tally: Tally) -> str:
        ((sample, count),) = Tally([self._samples]).best(1)
        is_higher = round(count) > round(max(tally.smoothed))
        return f", and the count reaches {count:.1f} at {clock(sample.place)}" if is_higher else ""


def _in_words(spans: Sequence[Span]) -> str:
    return " and ".join(f"{clock(span.start_s)} to {clock(span.end_s)}" for span in spans)
