"""Targets, losses and crops."""

import math
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytest import approx

from colonycount.core.imagery.mosaic import Shrink, open_mosaic
from colonycount.core.inference.gpu import network_of
from colonycount.core.models.file import load_model
from colonycount.core.models.networks import DensityNetwork, Maps
from colonycount.training.calibration import calibrate
from colonycount.training.data import crops
from colonycount.training.data.augment import add_shade
from colonycount.training.data.holdout import divide, shown_ground
from colonycount.training.data.scenes import Scene, load_pieces, load_scene
from colonycount.training.data.targets import density_target
from colonycount.training.imagenet import load_imagenet
from colonycount.training.labels.labelled import Labelled, count_points
from colonycount.training.labels.uncorrected import are_uncorrected
from colonycount.training.loop import Run, starvation
from colonycount.training.losses import (
    Batch,
    class_count_loss,
    count_loss,
    segmentation_loss,
    structural_loss,
    total_loss,
)
from colonycount.training.metrics import by_level, measure
from colonycount.training.pace import Budget, Pace
from colonycount.training.recipes import RECIPES, choose_recipe
from colonycount.training.scale import choose_scale
from colonycount.training.task import score
from colonycount.training.threads import Threads
from support.fieldwork import call, sql
from support.files import resized

WHOLE = torch.ones(16, 16)


def labels_on(path, points, areas=None, splits=(), working=0.12):
    return Labelled(
        open_mosaic(path, working),
        points,
        np.full(len(points), "", object),
        np.zeros(len(points)),
        areas,
        np.array(splits),
    )


@given(seed=st.integers(0, 999), columns=st.integers(1, 16))
def test_a_target_keeps_every_animal_whole_at_any_edge(seed, columns):
    points = np.random.default_rng(seed).uniform(0, 1, (30, 2)) * (columns * 8, 128)
    target = density_target(points, WHOLE * (torch.arange(16) < columns), 4)
    assert float(target.sum()) == approx(30, rel=1e-4)
    assert not target[..., columns:].any()


def test_a_target_is_a_gaussian_summed_into_cells():
    target = density_target(np.array([[68.0, 36.0]]), WHOLE, 4)
    assert float(target[0, 4, 8]) == approx(math.erf(1 / math.sqrt(2)) ** 2, rel=1e-4)


def test_losses_are_zero_only_for_the_right_answer():
    target = density_target(np.random.default_rng(0).uniform(20, 60, (9, 2)), WHOLE, 4)[None]
    for loss in (structural_loss, count_loss):
        assert float(loss(target, target)) == approx(0, abs=1e-5)
        assert float(loss(target * 0.5, target)) > 0.01
    # The structural loss leaves the background to the segmentation.
    assert float(structural_loss(target + (target <= 0.001), target)) == approx(0, abs=1e-5)


def test_the_background_weighs_half_in_the_segmentation():
    undecided, ones = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
    assert float(segmentation_loss(undecided, ones, ones)) == approx(math.log(2))
    assert float(segmentation_loss(undecided, 0 * ones, ones)) == approx(math.log(2) / 2)


@pytest.mark.parametrize(("logit", "gain"), [(1, 1.0), (-1, 0.1)])
def test_the_segmentation_masks_the_features_and_gates_the_output(logit, gain):
    network, pixels = DensityNetwork("compact").eval().requires_grad_(False), torch.rand(1, 4, 32, 32) * 255
    network.segmentation[-1].weight.zero_()
    network.segmentation[-1].bias.fill_(logit)
    maps = network(pixels)
    assert torch.allclose(
        maps.density,
        torch.nn.functional.softplus(
            network.density(network.backbone.enter(network.backbone(network.backbone.levels(pixels))[1] * gain))
        ),
    )
    assert torch.equal(maps.gated, maps.density * (logit > 0))


def test_imagenet_weights_load_under_torchvisions_names(tmp_path):
    numbers = (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34)
    widths = (3, 64, 64, 128, 128, *[256] * 4, *[512] * 8)
    weights = {"head.fc.bias": torch.zeros(1000)}
    for number, inputs, outputs in zip(numbers, widths, widths[1:], strict=False):
        weights[f"features.{number}.weight"] = torch.full((outputs, inputs, 3, 3), number, dtype=torch.float16)
        weights[f"features.{number}.bias"] = torch.zeros(outputs)
    safetensors.torch.save_file(weights, tmp_path / "vgg19.safetensors")
    network = DensityNetwork("paper")
    load_imagenet(network.backbone.features, str(tmp_path / "vgg19.safetensors"), "features.")
    assert network.backbone.features[34].weight.unique().tolist() == [34]


@given(seed=st.integers(0, 999), scale=st.floats(0.7, 1.4), angle=st.sampled_from([0, 0.3, -0.7]))
def test_points_stay_on_their_animals_in_any_crop(seed, scale, angle):
    points = np.array([[440.5, 100.5, 0], [470.5, 130.5, 1]])
    pixels = np.full((448, 896, 4), (20, 20, 20, 255), np.uint8)
    for x, y, _ in points.astype(int):
        pixels[y - 1 : y + 2, x - 1 : x + 2] = 255
    scene = Scene({(0, 0): pixels[:, :448], (0, 1): pixels[:, 448:]}, points, {(0, 1): pixels[:, 448:, 3]})
    crop, unlabelled, moved = crops.mirror(
        crops._cut(scene, np.array([450, 110]), 160, scale, angle), np.random.default_rng(seed), True
    )
    assert [unlabelled[int(y), int(x)] for x, y, _ in moved] == [False, True]
    assert [crop[int(y), int(x), 0] > 150 for x, y, _ in moved] == [True, True]
    assert moved[:, 2].tolist() == [0, 1]


@pytest.fixture
def corner(mosaic, simulated):
    """A scene whose top left corner is taught, beside ground that is held out and above some that is unlabelled."""
    areas = shapely.box([0, 300], [0, 0], [500, 904], [400, 700])
    labelled = labels_on(mosaic, simulated.birds, areas, ["train", "val"])
    (division,) = divide([labelled])
    points = np.pad(labelled.points, ((0, 0), (0, 1)))
    return load_scene(labelled.mosaic, points, division.taught, shown_ground(labelled, division))


def test_training_sees_its_areas_surroundings_but_no_held_out_pixel(corner, simulated):
    pixels, unlabelled = corner.square(0, 0, 904)
    seen = pixels.any(axis=2)
    assert seen[:464, :300].all() and seen.sum() == 464 * 300
    assert unlabelled[400:464, :300].all() and np.count_nonzero(unlabelled) == 64 * 300
    assert len(corner.points) == (simulated.birds < (300, 400)).all(axis=1).sum()


def test_unlabelled_ground_is_never_taught_as_empty(corner):
    batch = crops.Crops([corner], [], RECIPES["compact"], 1, 0).batch(0)
    density, presence, centres = (
        torch.rand_like(like, requires_grad=True) for like in (batch.density, batch.density, batch.centres)
    )
    total_loss(Maps(density, presence, centres, None), batch, RECIPES["compact"]).backward()
    shown = (batch.labelled == 0) & (batch.pixels[:, 3:, ::8, ::8] > 0)
    assert batch.density.sum() > 100 and shown.sum() > 100 and density.grad[batch.labelled > 0].all()
    assert not (density.grad[shown].any() or presence.grad[shown].any() or centres.grad[batch.known == 0].any())


def test_each_classs_count_is_taught_and_a_point_with_no_class_teaches_only_the_total():
    classes = torch.zeros(1, 2, 10, 10)
    classes[0, 0, 2, 2] = classes[0, 1, 2, 7] = 1
    density = classes.sum(dim=1, keepdim=True)
    density[0, 0, 7, 7] = 1
    batch, logits = Batch(None, None, density, None, None, classes), 30 * classes
    assert class_count_loss(density, logits, batch) == approx(0, abs=1e-6)
    assert class_count_loss(density, -logits, batch) > 0.01
    assert class_count_loss(density * classes.sum(dim=1), logits, batch) > 0.01


def test_shade_darkens_a_part_of_a_crop_and_keeps_its_animals_in_sight():
    pixels = np.full((128, 128, 3), 200, np.uint8)
    pixels[::4, ::4] = 40
    shaded = np.array([add_shade(Image.fromarray(pixels), np.random.default_rng(seed)) for seed in range(20)], float)
    ground, animals = shaded[:, ::4, 1::4], shaded[:, ::4, ::4]
    assert (shaded <= pixels).all() and 0.3 < (ground < 180).mean() < 0.7 and (animals < 0.6 * ground).all()


@pytest.mark.parametrize("alone", [False, True])
def test_calibration_makes_the_taught_total_right(mosaic, simulated, alone):
    network, birds = network_of(load_model()), np.pad(simulated.birds, ((0, 0), (0, 1)))
    fewer = birds[np.arange(len(birds)) % 10 > 0]
    pieces = load_pieces(open_mosaic(mosaic, 0.12), fewer, shapely.box([203, 403], 205, [403, 603], 500), alone)
    before = score(network, pieces)
    assert before.total_error_pct > 5 and calibrate(network, pieces) == approx(before.true / before.predicted, abs=1e-3)
    assert score(network, pieces).total_error_pct == approx(0, abs=0.1)


@given(seed=st.integers(0, 999), animals=st.integers(12, 3000), drawn=st.booleans())
def test_some_animals_are_held_out_on_ground_of_their_own(mosaic, simulated, seed, animals, drawn):
    rng = np.random.default_rng(seed)
    points = simulated.birds[np.argsort(np.hypot(*(simulated.birds - rng.choice(simulated.birds)).T))[:animals]]
    areas = np.array([shapely.multipoints(points).envelope.buffer(5)]) if drawn else None
    (division,) = divide([labels_on(mosaic, points, areas, ["train"] * drawn)])
    held = count_points(points, division.held_out).sum()
    assert 0 < held <= 0.5 * len(points)
    assert held + count_points(points, np.array([division.taught]))[0] == len(points)
    assert shapely.area(shapely.intersection(division.held_out, division.taught)).sum() < 1e-6


@pytest.mark.parametrize(("areas", "kept"), [(3, 3), (100, 1)])
def test_an_earlier_model_is_kept_only_if_enough_ground_says_so(tmp_path, areas, kept):
    run = Run(DensityNetwork("compact"), RECIPES["compact"], torch.device("cpu"), tmp_path / "checkpoint", "")
    for error in (5, 1, 3):
        errors = measure(np.full(areas, 50 + error), np.full(areas, 50))
        run.validate(SimpleNamespace(held_out_size=areas, score=lambda _, errors=errors: errors))
    assert run.errors.mae == kept


def test_each_class_has_a_target_and_an_animal_without_one_is_only_in_the_total():
    target = density_target(np.array([[20.0, 20, 1], [60, 60, 0], [90, 30, 1], [40, 90, -1]]), WHOLE, 4, classes=2)
    assert target.sum(dim=(1, 2)).tolist() == approx([4, 1, 2], rel=1e-4)


@pytest.mark.parametrize(
    ("finer", "every", "least", "most"), [(1, 1, 0.12, 0.12), (4, 1, 0.05, 0.1), (4, 150, 0.05, 0.15)]
)
def test_the_working_size_follows_the_animals_however_far_apart(simulated, write, finer, every, least, most):
    pixels, transform = resized(simulated.rgb, finer, finer)
    labelled = labels_on(write(pixels, transform=transform), simulated.birds[::every] * finer, working=Shrink(1))
    assert least <= choose_scale([labelled], 0.12).pixel_m <= most


def test_the_stain_under_a_group_is_not_taken_for_an_animal(write):
    rows, columns = np.indices((400, 400))
    stain = np.where(np.hypot(rows - 200, columns - 200) < 45, 30, 230).astype(np.uint8)
    birds = np.indices((6, 6)).reshape(2, -1).T * 8.0 + 180
    assert choose_scale([labels_on(write(np.stack([stain] * 3)), birds, working=Shrink(1))], 0.12).pixel_m == 0.12


def test_a_point_on_a_shared_edge_is_counted_once():
    areas = shapely.box([0, 10], [0, 0], [10, 20], [10, 10])
    assert count_points(np.array([[10.0, 5], [0, 0], [3, 3]]), areas).tolist() == [2, 1]


def test_errors_are_tabulated_by_level():
    predicted, true = [2, 96, 104, 1001], [0, 100, 101, 1001]
    errors = measure(predicted, true)
    assert (errors.mae, errors.rmse, errors.total_error_pct) == approx((9 / 4, math.sqrt(29 / 4), 100 / 1202))
    assert {name: level.mae for name, level in by_level(predicted, true).items()} == {
        "0": 2,
        "1-100": 4,
        "101-500": 3,
        "over 1000": 0,
    }


def test_only_a_recipe_that_disturbs_its_crops_claims_drawn_shade():
    compact, paper = (choose_recipe(name, 4, 1, 5, 100, is_fine_tuning=True) for name in ("compact", "paper"))
    assert (compact.shade_share, paper.shade_share) == (0.3, 0)


@pytest.mark.parametrize(
    ("on_four", "on_one", "least", "most"),
    [((0.05, 0.12), (0.1, 0.1), 0, 0), ((0.5, 0.15), (0.1, 0.1), 0.9, 1), ((0.2, 0.15), (0.4, 0.1), 0.01, 0.1)],
    ids=["idle", "crowded", "crowded, and one thread is no better"],
)
def test_steps_are_taken_on_one_thread_only_while_that_is_quicker(on_four, on_one, least, most):
    threads, chosen = Threads(4), []
    for _ in range(1000):
        chosen.append(threads.number)
        threads.add_step(*(on_one if threads.number == 1 else on_four))
    assert least <= chosen.count(1) / 1000 <= most
    for _ in range(400):
        threads.add_step(0.05, 0.12)
    assert threads.number == 4


def test_a_deadline_waits_for_the_least_steps():
    pace = Pace(Budget(steps=1000, deadline=time.monotonic() - 1, least_steps=200), 0, 0)
    assert [pace.advance(step) for step in (50, 199, 200)] == [0.25, 0.995, 1]


def test_suggestions_are_uncorrected_until_a_point_is_added_or_removed(mosaic, tmp_path):
    path = call("suggest", mosaic, "--number", 3, "--out", tmp_path / "offered.gpkg").result["areas_path"]
    added = shutil.copy(path, tmp_path / "added.gpkg")
    sql(added, "UPDATE points SET offered = NULL WHERE fid = 1")
    assert are_uncorrected([path]) and not are_uncorrected([added]) and not are_uncorrected([path, added])
    taught = call("train", mosaic, "--labels", path, "--from", "penguins", "--steps", 1, "--out", tmp_path / "m")
    assert "only repeat the model" in taught.warnings and not taught.result["card"]["errors"]
    sql(path, "DELETE FROM points WHERE fid = 1")
    assert not are_uncorrected([path])


def test_only_a_long_run_with_less_than_a_core_is_called_starved():
    assert "35% of one core" in starvation(180, 63)
    assert starvation(180, 170) is starvation(20, 5) is None
