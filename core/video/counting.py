"""Counting one clip, from its file to its published results."""

from collections.abc import Sequence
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
from .deployments import Deployment
from .earlier import Counted, find_counted, key_of
from .figures import Figures, Tally
from .overlay import draw
from .reading import Reading
from .recordings import check_chapters
from .stream import VideoCounter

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


@dataclass(frozen=True)
class VideoJob:
    """How to count; the same for every clip of a batch.

    Attributes:
        counter: The model.
        rate: Frames to count in each second, or None for all.
        fps: The frame rate of folders of frames.
        overlay: Whether to write a video with the density drawn over it.
        best: How many of the fullest frames to keep for a person to confirm.
        resume: Whether a count that the folder of results already has is used again.
    """

    counter: VideoCounter
    rate: float | None = None
    fps: float | None = None
    overlay: bool = False
    best: int = defaults.BEST_FRAMES
    resume: bool = False


def count_clip(deployment: Deployment, job: VideoJob, out: Path, report: Report) -> dict[str, Any]:
    """Count a clip, publish its files, and return its row of the summary. Names that are taken get a number."""
    recording = deployment.recording
    if deployment.problem:
        raise VideoError(deployment.problem)
    check_chapters(recording, report)
    key = key_of(deployment, job.counter.model.sha256, __version__, job.rate, job.fps, job.overlay, job.best)
    if counted := find_counted(out, key) if job.resume else None:
        report(Progress(f"{recording.name} was counted before, with the same times, model and options", 1))
    else:
        counted = _count(deployment, job, key, out, report)
    for caution in counted.cautions:
        report(Caution(f"{recording.name} {caution}"))
    source = {
        "clip": recording.name,
        "input": str(recording.path.absolute()),
        "chapters": "; ".join(file.name for file in recording.chapters),
        "recording": recording.identity(),
    }
    return source | counted.row | {column: out.absolute() / name for column, name in counted.files.items()}


def _count(deployment: Deployment, job: VideoJob, key: str, out: Path, report: Report) -> Counted:
    recording, model = deployment.recording, job.counter.model
    files = {column: file for column, file in _FILES.items() if job.overlay or column != "overlay_path"}
    with staging(out) as hidden:
        reading = Reading(deployment, report)
        reading.count(job.counter, job.rate, job.fps, hidden / "density.mp4" if job.overlay else None)
        tally, times = reading.on_seabed()
        figures = tally.figures()
        best, counts = zip(*tally.to_confirm(job.best), strict=True)
        frames = count_again(best, reading.size, recording, job.counter, job.fps)
        write_best_frames(hidden / "best", frames, counts)
        draw(frames[0], figures.max_n).save(hidden / "maxn.jpg", quality=90)
        _write_counts(hidden, tally, figures)
        status = {"status": "unchecked"} | {f"model_{name}": getattr(figures, name) for name in _OF_PEAK}
        options = {"rate": job.rate, "fps": job.fps, "device": job.counter.device}
        provenance = {"model": model.card.name, "model_sha256": model.sha256, "version": __version__, "date": now()}
        counted = Counted(key, asdict(figures) | times | status | options | provenance, {}, reading.cautions)

        def record(names: list[Path]) -> None:
            counted.files.update(zip(files, (name.name for name in names), strict=True))
            counted.write(hidden / "best")

        wanted = [out.absolute() / f"{recording.name}_{file}" for file in files.values()]
        publish([hidden / file for file in files.values()], wanted, record)
    return counted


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
