"""Counting one clip, from its file to its published results."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from ... import __version__
from .. import defaults
from ..errors import VideoError
from ..events import Caution, Progress, Report
from ..export.charts import count_curve
from ..io.atomic import now, publish, staging
from ..io.csv_writer import write_csv
from ..results.schema import short_names, without_folders
from .best_frames import count_again, write_best_frames
from .clips import Frame, Size, read_frames, sampled
from .deployments import Deployment
from .figures import Figures, Sample, Tally
from .overlay import OverlayWriter, draw
from .recordings import check_chapters
from .seabed import Span, Watch
from .stream import VideoCounter
from .times import clock

_FILES = {
    "frames_path": "frames.csv",
    "curve_path": "curve.png",
    "max_n_path": "maxn.jpg",
    "overlay_path": "density.mp4",
    "best_path": "best",
}
# A confirmed MaxN replaces these, so the model's own are kept beside them.
_OF_PEAK = ("max_n", "max_n_frame", "max_n_time_s")
_COLUMNS = (
    "clip", "input", *(field.name for field in fields(Figures)), "error", "rate", "fps", "model", "model_sha256",
    "device", "version", "date", *_FILES, "start_s", "end_s", "counted", "times_from", "chapters", "recording",
    "status", "species", "observer", *(f"model_{name}" for name in _OF_PEAK),
)  # fmt: skip
# An end this far past the last frame is only rounded.
_LATE_SECONDS = 1


@dataclass(frozen=True)
class VideoJob:
    """How to count; the same for every clip of a batch.

    Attributes:
        counter: The model.
        rate: Frames to count in each second, or None for all.
        fps: The frame rate of folders of frames.
        overlay: Whether to write a video with the density drawn over it.
        best: How many frames to keep for a person to confirm.
    """

    counter: VideoCounter
    rate: float | None = None
    fps: float | None = None
    overlay: bool = False
    best: int = defaults.BEST_FRAMES


def count_clip(deployment: Deployment, job: VideoJob, out: Path, report: Report) -> dict[str, Any]:
    """Count a clip, publish its files, and return its row of the summary. Names that are taken get a number."""
    recording, model = deployment.recording, job.counter.model
    if deployment.problem:
        raise VideoError(deployment.problem)
    check_chapters(recording, report)
    files = {key: file for key, file in _FILES.items() if job.overlay or key != "overlay_path"}
    with staging(out) as hidden:
        reading = _Reading(deployment, job, report)
        reading.count(hidden / "density.mp4")
        tally, times = reading.on_seabed()
        figures, (best, counts) = tally.figures(), zip(*tally.best(job.best), strict=True)
        frames = count_again(best, reading.size, recording, job.counter, job.fps)
        write_best_frames(hidden / "best", frames, counts)
        draw(frames[0], figures.max_n).save(hidden / "maxn.jpg", quality=90)
        _write_counts(hidden, tally, figures)
        wanted = [out.absolute() / f"{recording.name}_{file}" for file in files.values()]
        published = publish([hidden / file for file in files.values()], wanted)
    source = {
        "clip": recording.name,
        "input": str(recording.path.absolute()),
        "chapters": "; ".join(file.name for file in recording.chapters),
        "recording": recording.identity(),
    }
    provenance = {"model": model.card.name, "model_sha256": model.sha256, "version": __version__, "date": now()}
    options = {"rate": job.rate, "fps": job.fps, "device": job.counter.device}
    status = {"status": "unchecked"} | {f"model_{name}": getattr(figures, name) for name in _OF_PEAK}
    return source | asdict(figures) | times | status | options | provenance | dict(zip(files, published, strict=True))


class _Reading:
    """One pass over a deployment, which counts its frames and watches the camera.

    Attributes:
        size: That of its frames.
    """

    def __init__(self, deployment: Deployment, job: VideoJob, report: Report) -> None:
        self._recording, self._job, self._report = deployment.recording, job, report
        self._name, self._is_given = deployment.recording.name, (deployment.start_s, deployment.end_s) != (None, None)
        self._window = Span(deployment.start_s or 0, deployment.end_s or math.inf)
        self._watch, self._samples = Watch(), list[Sample]()
        self._last_s: float | None = None
        self.size: Size = (0, 0)

    def count(self, overlay: Path) -> None:
        """Count the frames between the times given, or all of them."""
        job = self._job
        with ExitStack() as stack:
            frames = stack.enter_context(closing(read_frames(self._recording, job.fps)))
            writer = stack.enter_context(closing(OverlayWriter(overlay))) if job.overlay else None
            chosen = sampled(self._watch.watching(self._in_window(frames)), job.rate, self._window.start_s)
            for counted in stack.enter_context(closing(job.counter.count(chosen))):
                self._samples.append(Sample.of(counted))
                self.size = counted.frame.size
                if writer:
                    writer.add(counted)
        if not self._samples:
            raise VideoError(
                f"{self._recording.path} has no frame from {clock(self._window.start_s)} to the end given, or its own "
                f"at {clock(self._last_s or 0)}. Give times in the recording, as minutes:seconds."
            )

    def on_seabed(self) -> tuple[Tally, dict[str, Any]]:
        """Return the counts of the time on the seabed, and the columns that say which time that is."""
        if self._last_s is None:
            self._caution("is a folder of frames, so its times are unknown. Give its frame rate with --fps.")
            return Tally([self._samples]), dict.fromkeys(("start_s", "end_s", "counted")) | {"times_from": "whole"}
        read, found = Span(self._window.start_s, min(self._window.end_s, self._last_s)), self._watch.on_seabed()
        spans = [Span(max(one.start_s, read.start_s), min(one.end_s, read.end_s)) for one in found or [read]]
        # At a low rate, a short rest may hold no counted frame.
        spans = [span for span in spans if self._within(span)] or [read]
        if self._is_given:
            self._check_given(spans, read)
            spans = [read]
        elif found is None:
            self._caution(
                "is counted whole, because its camera hardly ever rests. If it does, give a start and an end."
            )
        tally, counted = Tally([self._within(span) for span in spans], spans[0].start_s), _in_words(spans)
        if spans != [read]:
            self._caution(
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
            self._caution(f"ends at {clock(read.end_s)}, before the end that was given. Is a chapter missing?")
        if found[0].start_s - read.start_s > _LATE_SECONDS or read.end_s - found[-1].end_s > _LATE_SECONDS:
            self._caution(
                f"is counted from {_in_words([read])}, but its camera seems to rest only from {_in_words(found)}."
            )

    def _higher_than(self, tally: Tally) -> str:
        ((sample, count),) = Tally([self._samples]).best(1)
        is_higher = round(count) > round(max(tally.smoothed))
        return f", and the count reaches {count:.1f} at {clock(sample.place)}" if is_higher else ""

    def _caution(self, text: str) -> None:
        self._report(Caution(f"{self._name} {text}"))


def _in_words(spans: Sequence[Span]) -> str:
    return " and ".join(f"{clock(span.start_s)} to {clock(span.end_s)}" for span in spans)


def _write_counts(folder: Path, tally: Tally, figures: Figures) -> None:
    """Write the table of frames, and its curve."""
    rows = (
        {"frame": sample.number, "time_s": sample.time_s, "abundance": sample.abundance, "smoothed": smoothed}
        for sample, smoothed in zip(tally.samples, tally.smoothed, strict=True)
    )
    write_csv(folder / "frames.csv", ["frame", "time_s", "abundance", "smoothed"], rows)
    places, counts = [one.place for one in tally.samples], [one.abundance for one in tally.samples]
    title = f"The model's MaxN {figures.max_n:.1f}, MeanCount {figures.mean_count:.1f}"
    x_title = "Frame" if figures.duration_s is None else "Seconds"
    count_curve(places, counts, tally.smoothed, x_title, title).save(folder / "curve.png")


def write_video_summary(out: Path, rows: Sequence[dict[str, Any]]) -> Path:
    """Write the table of a batch. A clip that failed has a row with its `error` and no count."""
    named = [row | {key: row[key].name for key in _FILES if key in row} for row in rows]
    # The table is passed on, so it does not say where files are kept.
    inputs = short_names(row["input"] for row in rows)
    for row in named:
        row.update(input=inputs[row["input"]], error=without_folders(row.get("error") or ""))
    with staging(out) as hidden:
        write_csv(hidden / "table.csv", _COLUMNS, named)
        return publish([hidden / "table.csv"], [out.absolute() / "video_summary.csv"])[0]
