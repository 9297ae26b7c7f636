"""Training a model, from the user's files to the model's file."""

import hashlib
import json
import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..core.errors import ModelError, OutputError, VectorError
from ..core.events import Caution, Progress, Report
from ..core.gpu import network_of, torch_device
from ..core.grid import TILE
from ..core.model import DEFAULT_MODEL, Card, Model, load_model
from ..core.mosaic import open_mosaic
from ..core.networks import DensityNetwork
from ..core.outputs import publish, staging
from ..core.runtimes import Device, find_gpu
from .crops import Crops
from .export import export
from .imagenet import VGG19, load_imagenet
from .labels import Labelled, place_labels
from .loop import Budget, Run, score
from .recipes import RECIPES, Recipe
from .scenes import Scene, load_scene, split_ground

DEFAULT_MINUTES = 10
MODEL_PIXEL_M = 0.12
MAX_TILES = 10_000
_FEWEST_ANIMALS = 10
_PICTURES = (".tif", ".tiff", ".jpg", ".jpeg", ".png")


@dataclass(frozen=True)
class Lesson:
    """What to learn from, and how. The fields are the options of `colonycount train`."""

    images: Sequence[Path]
    labels: str
    labelled_areas: str | None = None
    empty: Sequence[Path] = ()
    start: str | None = None
    network: str | None = None
    imagenet: str | None = None
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    pixel_size: float | None = None
    device: Device = "auto"
    train_on_val: bool = False
    animal: str | None = None
    credit: str = ""


def train(lesson: Lesson, out: Path, report: Report, began: float) -> Model:
    """Train a model and write it to `out`. An unfinished run of the same lesson is resumed.

    Args:
        lesson: The data and settings.
        out: The model's file. A file already there is kept under a numbered name.
        report: Receives progress and cautions.
        began: When the command started, on the monotonic clock; the minutes count from then.
    """
    if out.is_dir():
        raise OutputError(f"{out} is a folder. Give --out the name of the model's file.")
    with staging(out.parent) as hidden:
        torch.manual_seed(lesson.seed)
        device = torch_device(find_gpu() or "cpu" if lesson.device == "auto" else lesson.device)
        network, parent = _starting_network(lesson)
        recipe, pixel_m = RECIPES[network.name], parent.card.pixel_size_m if parent else MODEL_PIXEL_M
        report(Progress("Reading the labelled ground", 0))
        labelled = place_labels(
            [open_mosaic(path, pixel_m, lesson.pixel_size) for path in lesson.images],
            lesson.labels,
            lesson.labelled_areas,
        )
        scenes, held_out = _load_scenes(labelled, lesson, report)
        empty = [
            load_scene(open_mosaic(path, pixel_m, pixel_m), np.empty((0, 2)), None) for path in _pictures(lesson.empty)
        ]

        checkpoint = out.with_name(f"{out.name}.checkpoint")
        run = Run(network, recipe, device, checkpoint, _identity(lesson, network.name, parent, scenes + empty))
        if run.step:
            report(Caution(f"Resuming from step {run.step} of {checkpoint}."))
        budget = _budget(lesson, recipe, scenes, run, held_out, began)
        run.train(Crops(scenes, empty, recipe, lesson.seed), held_out, budget, report)

        card = Card(
            name=out.stem,
            network=network.name,
            pixel_size_m=pixel_m,
            halo=network.backbone.halo,
            classes=[lesson.animal or "animal"],
            training=_history(lesson, recipe, parent, scenes, run),
            credit=" ".join(filter(None, (lesson.credit, parent.card.credit if parent else ""))),
            errors={"held-out tiles": asdict(run.errors)} if run.errors else {},
        )
        (hidden / "model").write_bytes(export(run.kept, card).to_bytes())
        if out.exists():
            report(Caution(f"The earlier {out.name} is kept as {publish([out], [out])[0].name}."))
        os.replace(hidden / "model", out)
        checkpoint.unlink(missing_ok=True)
    return load_model(out.absolute())


def _starting_network(lesson: Lesson) -> tuple[DensityNetwork, Model | None]:
    start = lesson.start or (None if lesson.network == "paper" else DEFAULT_MODEL)
    if start not in (None, "none"):
        parent = load_model(str(start))
        if lesson.network not in (None, parent.card.network):
            raise ModelError(
                f"{start} is a {parent.card.network} network, not {lesson.network}. Use --from none to start afresh."
            )
        return network_of(parent), parent
    network = DensityNetwork(lesson.network or "compact")
    if network.name == "paper" and (lesson.imagenet or start is None):
        load_imagenet(network, lesson.imagenet or VGG19)
    return network, None


def _pictures(paths: Sequence[Path]) -> list[Path]:
    return [
        picture
        for path in paths
        for picture in (
            sorted(file for file in path.rglob("*") if file.suffix.lower() in _PICTURES) if path.is_dir() else [path]
        )
    ]


def _load_scenes(labelled: list[Labelled], lesson: Lesson, report: Report) -> tuple[list[Scene], list[Scene]]:
    if labelled[0].areas is None:
        report(Caution("No labelled areas were given, so only the ground among the points is learned from."))
    hold_out = not any(len(one.areas_of("val")) for one in labelled)
    grounds = [split_ground(one, hold_out) for one in labelled]
    if lesson.train_on_val:
        grounds = [(taught.union(scored), scored - scored) for taught, scored in grounds]
    if sum(ground.area for pair in grounds for ground in pair) > MAX_TILES * TILE**2:
        raise VectorError(f"The labelled ground is more than the limit of {MAX_TILES:,} tiles. Train on a part of it.")
    scenes, held_out = (
        [
            scene
            for one, pair in zip(labelled, grounds, strict=True)
            if (scene := load_scene(one.mosaic, one.points, pair[side])).tiles
        ]
        for side in (0, 1)
    )
    animals = sum(len(scene.points) for scene in scenes)
    if animals < _FEWEST_ANIMALS:
        raise VectorError(
            f"Only {animals} points of {lesson.labels} lie on ground to train on, of the {_FEWEST_ANIMALS} needed. "
            "Check the labelled areas and their split, or label more animals."
        )
    return scenes, held_out


def _budget(
    lesson: Lesson, recipe: Recipe, scenes: list[Scene], run: Run, held_out: list[Scene], began: float
) -> Budget:
    steps = lesson.steps
    if recipe.epochs and not steps:
        steps = recipe.epochs * math.ceil(sum(len(scene.tiles) for scene in scenes) / recipe.batch)
    minutes = lesson.minutes or (None if steps else DEFAULT_MINUTES)
    if not minutes:
        return Budget(steps, None)
    # The last scoring and the export come out of the same minutes; one tile shows what they will take.
    tiles = [Scene({key: tile}, scene.points) for scene in held_out or scenes[:1] for key, tile in scene.tiles.items()]
    # The first pass also sets the kernels up, so the second is timed.
    score(run.kept, tiles[:1])
    start = time.monotonic()
    score(run.kept, tiles[:1])
    tile_seconds = time.monotonic() - start
    check_seconds = tile_seconds * len(tiles) if held_out else 0
    return Budget(
        steps, began + minutes * 60 * (1 - run.fraction) - check_seconds - 2 - 3 * tile_seconds, check_seconds
    )


def _identity(lesson: Lesson, network: str, parent: Model | None, scenes: list[Scene]) -> str:
    """Hash what must be the same for a checkpoint to be resumed. The time allowed may differ."""
    digest = hashlib.sha256(json.dumps([network, parent and parent.sha256, lesson.seed]).encode())
    for scene in scenes:
        digest.update(scene.points.tobytes())
        for tile in scene.tiles.values():
            digest.update(tile[::16, ::16].tobytes())
    return digest.hexdigest()


def _history(lesson: Lesson, recipe: Recipe, parent: Model | None, scenes: list[Scene], run: Run) -> dict[str, Any]:
    return {
        "version": __version__,
        "images": [path.name for path in lesson.images],
        "empty_pictures": [path.name for path in lesson.empty],
        "animals": sum(len(scene.points) for scene in scenes),
        "tiles": sum(len(scene.tiles) for scene in scenes),
        "trained_on_val": lesson.train_on_val,
        "started_from": parent and {"name": parent.card.name, "sha256": parent.sha256},
        "steps": run.step,
        "seed": lesson.seed,
        "recipe": asdict(recipe),
    }
