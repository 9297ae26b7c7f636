"""Training a mosaic model, from the user's files to the model's file."""

import hashlib
import json
import math
from dataclasses import asdict, replace
from typing import Any

import shapely

from ..core import defaults
from ..core.counting import Job
from ..core.errors import ColonyCountError, MosaicError
from ..core.events import Caution, Progress, Report
from ..core.geo.grid import TILE
from ..core.imagery.mosaic import SAME_SIZE, pictures_in
from ..core.inference.gpu import network_of
from ..core.models.file import Card, Model
from ..core.models.networks import DensityNetwork, Paper
from ..core.models.taxa import TERMS, Taxa, parse_taxa
from .calibration import calibrate
from .data.crops import Crops
from .data.ground import Ground, pieces_of
from .data.scenes import Scene, load_empty
from .export import export
from .imagenet import VGG19, load_imagenet
from .labels.formats.layers import checks_in
from .labels.labelled import NOMINAL_PIXEL_M, Labelled, class_names, stretch
from .labels.uncorrected import UNCORRECTED, are_uncorrected
from .lesson import Lesson, open_enlarged, read_labels, regrid, too_few
from .metrics import Errors
from .recipes import choose_recipe
from .runner import Runner
from .scale import own_pixel_m
from .start import Start, best_start, inherit_weights, inherited_classes, named_parent, start_from
from .task import MosaicTask, score, score_classes

_FEWEST_ANIMALS = 10
_COLOUR_SAMPLES = 20


def train(lesson: Lesson, runner: Runner, report: Report) -> Model:
    """Train a model and write it. An unfinished run of the same lesson is resumed."""
    with runner.open() as hidden:
        named = named_parent(lesson.start, lesson.network)
        report(Progress("Reading the labelled ground", 0))
        labelled, unscaled = read_labels(lesson, report)
        if are_uncorrected(lesson.files.labels):
            report(Caution(f"{UNCORRECTED} The new model is not scored."))
            lesson = replace(lesson, train_on_val=True)
        start = _start(lesson, named, labelled, unscaled)
        parent, pixel_m, threshold = start.parent, start.scale.pixel_m, start.peak_threshold
        # Empty squares alone teach the general model much.
        fewest = 1 if parent and start.network == "general" else _FEWEST_ANIMALS
        if (animals := sum(len(one.points) for one in labelled)) < fewest:
            raise too_few(animals, fewest, lesson)
        classes = [] if lesson.files.class_field == "none" else inherited_classes(class_names(labelled), parent)
        card = _card(lesson, start, labelled, classes, unscaled)
        network = _starting_network(lesson, start, classes)

        ground = Ground([regrid(one, pixel_m, lesson) for one in labelled], holds_out=not lesson.train_on_val)
        if not ground.has_areas:
            report(_without_areas(parent))
            if parent:
                ground.add_background(network)
        scenes, held_out = ground.scenes(classes), ground.held_out(classes, bool(threshold))
        animals = sum(len(scene.points) for scene in scenes)
        if animals < fewest:
            raise too_few(animals, fewest, lesson)
        empty = [load_empty(open_enlarged(path, pixel_m, pixel_m, None)) for path in pictures_in(lesson.empty)]
        before = parent and _score_before(parent, start.length_m, ground, lesson)
        if parent and before:
            report(Progress(f"{parent.card.name} has a held-out MAE of {before.mae:.1f}", 0, before.mae))

        recipe = choose_recipe(network.name, start.scale.sigma, len(classes), len(scenes), animals, bool(parent))
        task = MosaicTask(Crops(scenes, empty, recipe, len(classes), runner.seed).batch, held_out, recipe, threshold)
        tiles = math.ceil(ground.taught_pixels / TILE**2)
        examples = math.ceil(ground.taught_pixels / recipe.crop**2) if network.name == "general" else tiles
        identity = _identity([network.name, parent and parent.sha256, runner.seed, classes], scenes + empty)
        run = runner.run(network, recipe, task, identity, report, examples)

        taught = ground.for_calibration() if card.backbone.is_calibrated else []
        factor = calibrate(run.best, taught) if taught else None
        after = score(run.best, held_out, threshold) if taught and held_out else run.errors
        errors = {"held-out areas": after} if after else {}
        by_class = score_classes(run.best, held_out, classes, threshold)
        errors |= {f"held-out areas, {name}": own for name, own in by_class.items()}
        measured = {
            "animals": animals,
            "tiles": tiles,
            "recipe": asdict(recipe),
            "calibrated_by": factor,
            "before": before and asdict(before),
        }
        card = replace(
            card,
            name=runner.out.stem,
            training=runner.history(run, parent) | card.training | measured,
            credit=runner.credit_after(parent),
            limits=runner.limits,
            errors={where: asdict(own) for where, own in errors.items()},
        )
        return runner.save(export(run.best, card), hidden, report)


def _card(lesson: Lesson, start: Start, labelled: list[Labelled], classes: list[str], unscaled: bool) -> Card:
    """Return what is known of the model before it is trained."""
    names = classes if len(classes) > 1 else [lesson.animal or next(iter(classes), defaults.CLASS_NAME)]
    pixel_m, own_m = start.scale.pixel_m, own_pixel_m(labelled)
    training: dict[str, Any] = {
        "images": len(labelled),
        "checks": _checks_learned(lesson, start.parent),
        "empty_pictures": len(lesson.empty),
        "animal_length_m": None if unscaled else start.length_m,
        "trained_on_val": lesson.train_on_val,
    }
    if len(kinds := {one.mosaic.is_grey for one in labelled[:_COLOUR_SAMPLES]}) == 1:
        training["grey"] = kinds.pop()
    return Card(
        name="",
        network=start.network,
        pixel_size_m=pixel_m,
        known_pixel_m=own_m if own_m > pixel_m * (1 + SAME_SIZE) else 0,
        peak_threshold=start.peak_threshold,
        classes=names,
        taxa=_taxa(lesson, start.parent, names),
        shrink=pixel_m / NOMINAL_PIXEL_M if unscaled else None,
        training=training,
    )


def _without_areas(parent: Model | None) -> Caution:
    also = ", with other ground where the starting model sees no animal" if parent else ""
    return Caution(
        f"No labelled areas were given, so only the ground among the points is learned from{also}. The model cannot "
        "learn which look-alikes to ignore. Give --labelled-areas, or --whole-images if every animal has a label."
    )


def _start(lesson: Lesson, named: Model | None, labelled: list[Labelled], unscaled: bool) -> Start:
    if lesson.animal_length and unscaled:
        raise MosaicError(
            "An animal's length says nothing in photographs whose pixel size is unknown. "
            "Give --pixel-size too, or leave the length out: it is measured."
        )
    if named or lesson.start == "none" or lesson.network == "paper":
        network = named.card.network if named else lesson.network or defaults.NETWORK
        return start_from(named, network, labelled, lesson.animal_length, lesson.working_pixel_size)
    return best_start(lesson.network, labelled, lesson.animal_length, lesson.working_pixel_size, unscaled)


def _checks_learned(lesson: Lesson, parent: Model | None) -> list[str]:
    """Return the draws whose plots this model or its parent learned from, and which so cannot check it."""
    inherited = parent.card.training.get("checks", []) if parent else []
    return sorted({*inherited, *checks_in(lesson.files.labels)})


def _taxa(lesson: Lesson, parent: Model | None, classes: list[str]) -> Taxa:
    """Return what the lesson says of each class, over what the starting model says if it has the same classes."""
    given = parse_taxa({term: getattr(lesson, term) for term in TERMS}, classes)
    kept = parent.card.taxa if parent and set(parent.card.classes) == set(classes) else {}
    return {name: terms for name in classes if (terms := kept.get(name, {}) | given.get(name, {}))}


def _starting_network(lesson: Lesson, start: Start, classes: list[str]) -> DensityNetwork:
    network = DensityNetwork(start.network, len(classes))
    if start.parent:
        inherit_weights(network, start.parent, classes)
    elif isinstance(network.backbone, Paper) and (lesson.imagenet or lesson.start is None):
        load_imagenet(network.backbone.features, lesson.imagenet or VGG19, "features.")
    return network


def _score_before(parent: Model, length_m: float | None, ground: Ground, lesson: Lesson) -> Errors | None:
    """Score the starting model on the same ground, at its own pixel size. Return None if it cannot count there."""
    job = Job(parent, animal_length=length_m, pixel_size=lesson.pixel_size or NOMINAL_PIXEL_M, crs=lesson.crs)
    pieces = []
    for one, own in zip(ground.labelled, ground.divisions, strict=True):
        if len(own.held_out):
            try:
                mosaic = job.open(one.mosaic.path)
            except ColonyCountError:
                return None
            factor = stretch(one.mosaic, mosaic)
            polygons = shapely.transform(own.held_out, lambda xy, factor=factor: xy * factor)
            pieces += pieces_of(one.on(mosaic), polygons, counts_peaks=bool(parent.card.peak_threshold))
    return score(network_of(parent), pieces, parent.card.peak_threshold) if pieces else None


def _identity(settings: list, scenes: list[Scene]) -> str:
    """Hash what must be the same for a checkpoint to be resumed. The time allowed may differ."""
    digest = hashlib.sha256(json.dumps(settings).encode())
    for scene in scenes:
        digest.update(scene.points.tobytes())
        for tile in scene.tiles.values():
            digest.update(tile[::16, ::16].tobytes())
    return digest.hexdigest()
