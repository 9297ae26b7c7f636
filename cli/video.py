"""`colonycount video`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core import defaults
from ..core.errors import ColonyCountError
from ..core.events import part_of
from . import options
from .console import Console
from .evaluate import error_table
from .train import show_model

if TYPE_CHECKING:
    from ..core.video.stream import VideoCounter

_clips = click.argument("clips", nargs=-1, required=True, type=options.FILE, metavar="CLIP...")
_optional_clips = click.argument("clips", nargs=-1, type=options.FILE, metavar="[CLIP...]")
_model = click.option(
    "--model", default=defaults.VIDEO_MODEL, metavar="NAME|FILE", show_default=True, help="The model to count with."
)
_labels = click.option(
    "--labels", required=True, type=options.FILE, metavar="CSV", help="Rows of clip, frame, x and y."
)
_raft = click.option(
    "--raft-weights", type=options.FILE, metavar="FILE", help="RAFT's weights, if they cannot be downloaded."
)


@click.group("video")
def command() -> None:
    """Count fish and other animals in video. A CLIP is a video file, or a folder of videos or of frames."""


def _counter(model: str, device: Any, raft_weights: Path | None) -> "VideoCounter":
    from ..core.inference.runtimes import require
    from ..core.models.file import load_model

    require("Video", "av")
    from ..core.video.stream import VideoCounter

    return VideoCounter(load_model(model, "video"), device, raft_weights)


@command.command()
@_optional_clips
@click.option(
    "--deployments", "table", type=options.FILE, metavar="TABLE", help="Rows of video, start and end, in place of CLIP."
)
@click.option("--start", default="", metavar="2:30", help="When the camera reached the seabed.")
@click.option("--end", default="", metavar="62:30", help="When it left.  [default, with neither: both are found]")
@click.option("--join", is_flag=True, help="The files are one recording, though their names do not show it.")
@_model
@options.out_folder
@click.option("--rate", type=options.POSITIVE, help="Frames to count in each second.  [default: all]")
@click.option("--fps", type=options.POSITIVE, help="The frame rate of folders of frames.")
@click.option("--overlay", is_flag=True, help="Also write a video with the density drawn over it.")
@click.option(
    "--best",
    type=click.IntRange(1, 100),
    default=defaults.BEST_FRAMES,
    show_default=True,
    help="How many of the fullest frames to keep for confirming MaxN.",
)
@options.device
@_raft
@options.as_json
@click.pass_obj
def count(console: Console, clips: tuple[Path, ...], table: Path | None, out: Path, **values: Any) -> int:
    """Count each deployment's time on the seabed, and report MaxN, MeanCount and the first arrival.

    A camera's chapters are joined. A folder may hold a whole card.
    """
    if bool(clips) == bool(table):
        raise click.UsageError("Give either clips or --deployments.")
    counter = _counter(*map(values.pop, ("model", "device", "raft_weights")))
    from ..core.video.counting import VideoJob, count_clip, write_video_summary
    from ..core.video.deployments import from_paths, from_table

    job, rows = options.gather(VideoJob, values, counter=counter, resume=bool(table)), list[dict[str, Any]]()
    deployments = from_table(table, **values, report=console) if table else from_paths(clips, **values, report=console)
    for index, deployment in enumerate(deployments):
        try:
            row = count_clip(deployment, job, out, part_of(console, index, len(deployments)))
        except ColonyCountError as error:
            row = {"input": str(deployment.recording.path.absolute()), "error": str(error)}
            console.error(str(error), code=error.code, input=row["input"], rows=deployment.rows)
        else:
            console.result(_describe(row), row | {"rows": deployment.rows})
        rows.append(row)
    if not all("error" in row for row in rows):
        summary = write_video_summary(out, rows)
        console.note(f"Table: {summary}", summary_path=summary)
    return int(any("error" in row for row in rows))


def _describe(row: dict[str, Any]) -> str:
    from ..core.video.times import clock

    frame, seconds = row["first_arrival_frame"], row["first_arrival_s"]
    arrival = "never" if frame is None else f"in frame {frame}" if seconds is None else f"after {seconds:.1f} s"
    peak = f"in frame {row['max_n_frame']}" if row["max_n_time_s"] is None else f"at {clock(row['max_n_time_s'])}"
    lines = [
        f"{row['clip']}: MaxN {row['max_n']:.1f} {peak}, unchecked; MeanCount {row['mean_count']:.1f} over "
        f"{row['frames']:,} frames, first arrival {arrival}",
        row["counted"] and f"Times:  {row['counted']}, of {row['chapters'] or row['clip']}",
        f"Counts: {row['frames_path']}",
        f"MaxN:   {row['max_n_path']}",
    ]
    return "\n  ".join(filter(None, lines))


@command.command()
@_clips
@_labels
@_model
@click.option(
    "--fast-from",
    type=options.POSITIVE,
    default=defaults.FAST_FROM,
    show_default=True,
    help="Mean optical flow, in pixels, of a fast clip.",
)
@options.out_folder
@options.device
@_raft
@options.as_json
@click.pass_obj
def evaluate(
    console: Console, clips: tuple[Path, ...], labels: Path, fast_from: float, out: Path, **model: Any
) -> None:
    """Score a model on labelled frames: all of them, and those of slow and of fast clips."""
    counter = _counter(**model)
    from ..core.io.atomic import publish, staging
    from ..core.io.csv_writer import write_csv
    from ..training.video.evaluation import by_speed, evaluate_video

    with staging(out) as hidden:
        rows = evaluate_video(clips, labels, counter, console)
        write_csv(hidden / "table.csv", list(rows[0]), rows)
        (table,) = publish([hidden / "table.csv"], [out.absolute() / "video_evaluation.csv"])
    groups = by_speed(rows, fast_from)
    speeds = {name: asdict(groups[name]) if name in groups else None for name in ("slow", "fast")}
    text = "\n".join([*error_table("Clips", "Frames", groups), f"Table: {table}"])
    console.result(text, asdict(groups["all"]) | speeds | {"table_path": table})


@command.command()
@_optional_clips
@click.option(
    "--labels",
    required=True,
    type=options.FILE,
    metavar="FILE",
    help="Rows of clip, frame, x and y; or with no CLIP, the confirmed_frames.gpkg of a folder of results.",
)
@click.option(
    "--empty",
    multiple=True,
    type=options.FILE,
    metavar="CLIP",
    help="Footage or pictures with no animals. May be repeated.",
)
@click.option("--val", multiple=True, type=options.FILE, metavar="CLIP", help="A clip to hold out. May be repeated.")
@click.option(
    "--from",
    "start",
    metavar="NAME|FILE|imagenet|none",
    help=f"[default: {defaults.VIDEO_MODEL}; for another network, imagenet]",
)
@click.option("--network", type=click.Choice(defaults.VIDEO_NETWORKS), help="[default: that of --from]")
@click.option("--imagenet", metavar="FILE|HUB-NAME", help="ImageNet weights for the front end.")
@click.option(
    "--flow",
    type=click.Choice(["dis", "raft", "none", "still"]),
    help="The optical flow. `none` reads two frames without it, and `still` only one.  "
    f"[default: that of --from; else {defaults.OPTICAL_FLOW}, or dis for paper]",
)
@_raft
@click.option(
    "--depth", metavar="DIR|HUB-NAME", help="Depth maps, in a folder for each clip, or a Depth Anything model."
)
@click.option("--animal", default=defaults.CLASS_NAME, help="What the model counts, for its card.")
@options.training
@options.as_json
@click.pass_obj
def train(console: Console, **values: Any) -> None:
    """Train a model on points in frames.

    A run that is stopped resumes when the command is repeated; with --finish, its best model is written instead.
    """
    began = time.monotonic()
    from ..core.inference.runtimes import require

    require("Training on video", "torch", "av")
    from ..training.runner import Runner
    from ..training.video.train import VideoLesson, train_video

    runner = options.gather(Runner, values, began=began)
    card = train_video(VideoLesson(**values), runner, console).card
    show_model(console, card, runner.out, f"in {card.training['frames']:,} frames")
