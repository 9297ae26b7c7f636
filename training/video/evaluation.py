"""Scoring a video model on labelled frames, through the same code that counts."""

from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np

from ...core import defaults
from ...core.events import Progress, Report, part_of
from ...core.video.clips import fitted, read_frames
from ...core.video.optical_flow import Rgb, optical_flow
from ...core.video.recordings import clip_name
from ...core.video.stream import VideoCounter
from ..metrics import Errors, measure
from .footage import check_labels, read_frame_labels

_FLOW_PIXELS = 320 * 180


def evaluate_video(clips: Sequence[Path], labels: Path, counter: VideoCounter, report: Report) -> list[dict[str, Any]]:
    """Count every frame, and return a row for each labelled one: `clip`, `frame`, `true`, `predicted`, `speed`."""
    rows = []
    for index, (clip, own) in enumerate(zip(clips, read_frame_labels(labels, clips), strict=True)):
        found, travelled, report_clip = [], list[float](), part_of(report, index, len(clips))
        latest: list[Rgb] = []
        with closing(read_frames(clip)) as frames, closing(counter.count(frames)) as counts:
            for frame, density, *_ in counts:
                if min(own) <= frame.number <= max(own):
                    latest = [*latest[-1:], frame.rgb(fitted(frame.size, _FLOW_PIXELS))]
                    travelled += starmap(_speed, pairwise(latest))
                if frame.number in own:
                    found.append(
                        {"frame": frame.number, "true": len(own[frame.number]), "predicted": float(density.sum())}
                    )
                report_clip(Progress(f"Counting {clip_name(clip)}", frame.fraction))
        check_labels(clip, own, frame.size, frame.number + 1)
        rows += [{"clip": clip_name(clip), **row, "speed": sum(travelled) / max(len(own) - 1, 1)} for row in found]
    return rows


def _speed(first: Rgb, second: Rgb) -> float:
    """Return the mean optical flow, in pixels of a frame that is 640 wide. The model may read none of its own."""
    return float(np.hypot(*optical_flow("dis")(first, second)).mean()) * 640 / first.shape[1]


def by_speed(rows: Sequence[dict[str, Any]], fast_from: float = defaults.FAST_FROM) -> dict[str, Errors]:
    """Return the errors of all frames, and of those in slow and in fast clips where there are any."""
    groups = {
        "all": rows,
        "slow": [row for row in rows if row["speed"] < fast_from],
        "fast": [row for row in rows if row["speed"] >= fast_from],
    }
    return {
        name: measure(*([row[key] for row in own] for key in ("predicted", "true")))
        for name, own in groups.items()
        if own
    }
