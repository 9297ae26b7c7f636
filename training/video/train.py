"""Training a video model, from the user's clips to the model's file."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from ...core import defaults
from ...core.errors import ModelError, TableError
from ...core.events import Caution, Progress, Report
from ...core.inference.gpu import with_weights
from ...core.models.file import Card, Model, load_model
from ...core.video.clips import Size
from ...core.video.front_ends import MobileNet
from ...core.video.network import SIZES, Encoder, PairCounter, VimocNet
from ...core.video.optical_flow import optical_flow
from ..export import graph_of, on_cpu, weights_of
from ..imagenet import load_imagenet
from ..runner import Runner
from ..scale import nearest_gaps
from .confirmed import read_confirmed
from .depth import depth_teacher
from .footage import Footage, FrameLabels, check_labels, hold_out, load_empty, load_footage, read_frame_labels, size_of
from .task import RECIPES, VideoTask

MAX_FRAME_BYTES = 6 * 2**30
_PAPER_PIXELS = 640 * 360
# In the network's pixels, between neighbours.
_SPACING = 12
_FEWEST_ANIMALS = 10


@dataclass(frozen=True)
class VideoLesson:
    """What to learn from, and from which start. The fields are options of `colonycount video train`."""

    clips: Sequence[Path]
    labels: Path
    val: Sequence[Path] = ()
    start: str | None = None
    network: str | None = None
    imagenet: str | None = None
    flow: str | None = None
    raft_weights: Path | None = None
    depth: str | None = None
    animal: str = defaults.CLASS_NAME
    empty: Sequence[Path] = ()


def train_video(lesson: VideoLesson, runner: Runner, report: Report) -> Model:
    """Train a model and write it. An unfinished run of the same lesson is resumed."""
    with runner.open() as hidden:
        network, parent = _starting_network(lesson)
        if isinstance(network.front, MobileNet) and lesson.start != "none":
            network.front.settle()
        report(Progress("Reading the labelled frames", 0))
        val = {path.resolve() for path in lesson.val}
        clips, labels = _labelled(lesson)
        sizes = list(map(size_of, clips))
        for clip, own, size in zip(clips, labels, sizes, strict=True):
            check_labels(clip, own, size)
        frame_pixels, sigma = _scale(network.name, labels, sizes)
        if 3 * frame_pixels * sum(map(len, labels)) > MAX_FRAME_BYTES:
            raise TableError(
                f"The labelled frames need more than the limit of {MAX_FRAME_BYTES // 2**30} GB. Use fewer."
            )
        footage = [load_footage(clip, own, frame_pixels) for clip, own in zip(clips, labels, strict=True)]
        scored = [one for one, clip in zip(footage, clips, strict=True) if clip.resolve() in val]
        footage, depth = _with_depth(
            [one for one, clip in zip(footage, clips, strict=True) if clip.resolve() not in val], lesson, report
        )
        taught, held_out = (footage, scored) if scored else hold_out(footage)
        frames, animals = sum(len(one.frames) for one in taught), sum(len(xy) for one in taught for xy in one.points)
        if animals < _FEWEST_ANIMALS:
            raise TableError(
                f"Only {animals} points of {lesson.labels} are left to train on, of the {_FEWEST_ANIMALS} needed."
            )

        recipe = replace(RECIPES[network.name], sigma=sigma)
        usual = "dis" if network.name == "paper" else defaults.OPTICAL_FLOW
        flow = lesson.flow or (parent.card.flow if parent else usual)
        empty = [picture for path in lesson.empty for picture in load_empty(path, frame_pixels)]
        find_flow = optical_flow(flow, lesson.raft_weights)
        task = VideoTask(taught, held_out, recipe, find_flow, flow == "still", runner.seed, empty)
        # At another size or with another flow, the starting network is not the model that the user has.
        comparable = parent and held_out and (parent.card.frame_pixels, parent.card.flow) == (frame_pixels, flow)
        before = task.score(network) if comparable else None
        if before:
            report(Progress(f"The starting model has a held-out MAE of {before.mae:.1f}", 0, before.mae))
        settings = [network.name, parent and parent.sha256, runner.seed, flow, depth, frame_pixels, len(empty)]
        identity = hashlib.sha256(
            json.dumps(settings).encode() + b"".join(xy.tobytes() for one in taught for xy in one.points)
        )
        run = runner.run(network, recipe, task, identity.hexdigest(), report, frames)

        training = runner.history(run, parent) | {
            "clips": len({one.clip for one in taught}),
            "held_out_clips": len({one.clip for one in held_out}),
            "frames": frames,
            "empty_pictures": len(empty),
            "animals": animals,
            "depth_targets": depth,
            "recipe": asdict(recipe),
            "before": before and asdict(before),
        }
        card = Card(
            name=runner.out.stem,
            network=network.name,
            classes=[lesson.animal],
            kind="video",
            frame_pixels=frame_pixels,
            flow=flow,
            training=training,
            credit=runner.credit_after(parent),
            limits=runner.limits,
            errors={"held-out frames": asdict(run.errors)} if run.errors else {},
        )
        return runner.save(export_video(run.best, card), hidden, report)


def export_video(network: VimocNet, card: Card) -> Model:
    """Return the model that holds this network's weights and graphs."""
    copy, rgb = on_cpu(network), torch.zeros(1, 3, 56, 64, dtype=torch.uint8)
    features = torch.zeros(1, SIZES[network.name].width, 7, 8)
    pair = {"first": features, "second": features + 1, "optical_flow": torch.zeros(1, 2, 56, 64)}
    graphs = {
        "encoder": graph_of(Encoder(copy), {"rgb": rgb}, ["features"]),
        "pair": graph_of(PairCounter(copy, card.flow == "still"), pair, ["density"]),
    }
    return Model(card, weights_of(network), graphs)


def _labelled(lesson: VideoLesson) -> tuple[list[Path], list[FrameLabels]]:
    """Return each clip once, and its labels. With no clips, they are the pictures of confirmed frames."""
    if not (lesson.clips or lesson.val):
        confirmed = read_confirmed(lesson.labels)
        return list(confirmed), list(confirmed.values())
    clips = list({path.resolve(): path for path in (*lesson.clips, *lesson.val)}.values())
    return clips, read_frame_labels(lesson.labels, clips)


def _starting_network(lesson: VideoLesson) -> tuple[VimocNet, Model | None]:
    is_new = lesson.network not in (None, defaults.VIDEO_NETWORKS[0]) or lesson.imagenet
    start = lesson.start or ("imagenet" if is_new else defaults.VIDEO_MODEL)
    if start in ("none", "imagenet"):
        network = VimocNet(lesson.network or defaults.VIDEO_NETWORKS[0])
        if start == "imagenet":
            load_imagenet(network.front, lesson.imagenet or SIZES[network.name].imagenet)
        return network, None
    parent = load_model(start, "video")
    if lesson.network not in (None, parent.card.network):
        raise ModelError(f"{start} is a {parent.card.network} network, not {lesson.network}. Use --from imagenet.")
    return with_weights(lambda: VimocNet(parent.card.network), parent), parent


def _scale(network: str, labels: list[FrameLabels], sizes: list[Size]) -> tuple[int, float]:
    """Return the area of the network's frames and the kernel's width, from how close the animals are."""
    if network == "paper":
        return _PAPER_PIXELS, RECIPES["paper"].sigma
    gaps = [
        nearest_gaps(points) / math.sqrt(size[0] * size[1])
        for own, size in zip(labels, sizes, strict=True)
        for points in list(own.values())[:: len(own) // 200 + 1]
    ]
    spacing = float(np.quantile(joined, 0.25)) if len(joined := np.concatenate(gaps)) else 1
    pixels = min(np.clip((_SPACING / spacing) ** 2, _PAPER_PIXELS / 4, _PAPER_PIXELS), max(w * h for w, h in sizes))
    pixels = max(int(pixels), 64**2)
    return pixels, round(float(np.clip(spacing * math.sqrt(pixels) / 2.5, 4, 8)), 1)


def _with_depth(footage: list[Footage], lesson: VideoLesson, report: Report) -> tuple[list[Footage], str]:
    """Return the footage with its depth targets, and what the card should say of them."""
    if lesson.depth is None:
        return footage, "none: trained without the depth loss"
    try:
        teacher = depth_teacher(lesson.depth)
    except ModelError as error:
        report(Caution(f"{error} Training goes on without the depth loss."))
        return footage, "none: the teacher could not be loaded, so it was trained without the depth loss"
    taught = []
    for one in footage:
        report(Progress(f"Finding the depth of {one.clip}", 0))
        taught.append(replace(one, depths=teacher(one)))
    return taught, Path(lesson.depth).name
