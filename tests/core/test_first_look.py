"""The first look skips bare ground, and changes nothing on the rest."""

from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from rasterio.windows import Window
from scipy.ndimage import binary_dilation

from colonycount.core.check.sweep import find_sweep
from colonycount.core.inference.blocks import count_block
from colonycount.core.inference.cpu import OnnxRuntime
from colonycount.core.inference.gpu import TorchRuntime, network_of
from colonycount.core.inference.prediction import Prediction
from colonycount.core.inference.skipping import cover, kept_patches
from colonycount.core.models.backbones import BACKBONES
from colonycount.core.models.file import load_model
from colonycount.core.models.first_look import FirstLook, take_shared_layers
from colonycount.core.models.networks import DensityNetwork
from colonycount.core.results.density import open_density
from colonycount.training.export import export
from support.files import read_band, resized, with_alpha


def whole(rgb):
    return with_alpha(rgb, np.ones(rgb.shape[1:]))


@pytest.fixture(scope="module")
def snowfield(simulated):
    """Two small groups of birds, far apart on snow."""
    rgb = np.random.default_rng(0).integers(218, 222, (3, 448, 1344), np.uint8)
    x, y = simulated.birds[len(simulated.birds) // 2].astype(int)
    # At the size at which `animals` sees them.
    birds = resized(simulated.rgb[:, y - 20 : y + 20, x - 20 : x + 20], 2.5, 2.5)[0]
    rgb[:, 20:120, 20:120] = rgb[:, 320:420, 1190:1290] = birds
    return rgb


def test_kept_ground_is_counted_as_without_a_look_and_the_rest_is_never_run(snowfield, monkeypatch):
    model, run = load_model("animals"), []
    thorough = OnnxRuntime(model.skipping_nothing(), True).predict(whole(snowfield))
    runtime = OnnxRuntime(model, True)
    graph = runtime._graph
    monkeypatch.setattr(runtime, "_graph", lambda features: run.append(features[..., 0].size * 16) or graph(features))
    looking = runtime.predict(whole(snowfield))
    kept = looking.kept
    assert len(run) > 1 and sum(run) < 0.6 * snowfield[0].size
    assert looking.cells[:, kept] == approx(thorough.cells[:, kept], abs=1e-6)
    assert not looking.cells[:, ~kept].any()
    # Peaks are compared with centres just beyond the kept ground.
    near = binary_dilation(kept.repeat(4, axis=0).repeat(4, axis=1), np.ones((5, 5)))
    assert np.abs(looking.centres - thorough.centres)[:, near].max() < 1e-4
    assert looking.cells[0].sum() == approx(thorough.cells[0].sum(), rel=0.002) and thorough.cells[0].sum() > 20


def test_the_gpu_code_skips_the_same_ground(snowfield):
    model, pixels = load_model("animals"), whole(snowfield[:, :128, :448])
    cpu, gpu = OnnxRuntime(model, True).predict(pixels), TorchRuntime(model, True, "cpu").predict(pixels)
    assert gpu.kept.mean() == 0.5 and np.array_equal(gpu.kept, cpu.kept) and not gpu.cells[:, ~gpu.kept].any()
    assert gpu.cells[0].sum() == approx(cpu.cells[0].sum(), rel=0.02)


def test_skipped_ground_is_surveyed_and_swept_whatever_the_block_size(snowfield, write, count):
    # The look doubts the edge of a mosaic, so this one is tall enough to have an inside.
    path, using = write(np.tile(snowfield, (1, 2, 1))), {"model": "animals", "animal_length": "1.68m"}
    small, large = (count(path, block_tiles=tiles, **using).density_path for tiles in (1, 3))
    assert read_band(small, 4) == approx(read_band(large, 4), abs=1 / 512)
    assert (read_band(small, 3) > 0).all() and not read_band(small, 4)[28:84, 56:112].any()
    with open_density(small) as raster:
        assert find_sweep(raster, raster.grid.outline).ground.covers(shapely.box(448, 224, 896, 672))


def test_one_likely_patch_keeps_its_whole_square_and_the_halo_keeps_nothing():
    chances = np.zeros((24, 44))
    chances[0, 0] = chances[7, 21] = 0.5
    assert np.argwhere(kept_patches(chances, 0.5, 32))[[0, -1]].tolist() == [[2, 16], [15, 29]]


def test_no_peak_is_counted_on_skipped_ground():
    kept, centres = np.zeros((60, 32), bool), np.full((1, 240, 128), -9, np.float32)
    kept[:30], centres[0, 119:124:4, 50] = True, 9
    answer = Prediction(np.zeros((2, 60, 32), np.float32), centres, kept)
    runtime = SimpleNamespace(peak_threshold=0.5, predict=lambda *_: answer)
    block = count_block(np.full((4, 480, 256), 255, np.uint8), Window(0, 0, 224, 448), 16, runtime)
    assert block.candidates.xy.round().tolist() == [[85, 223]] and block.abundance.sum() == 1


@pytest.mark.parametrize(
    "change",
    [lambda rgb: rgb // 4, lambda rgb: rgb[::-1], lambda rgb: rgb[:, ::2, ::2], lambda rgb: 255 - rgb],
    ids=["very dark", "other colours", "smaller birds", "inverted"],
)
def test_it_loses_no_birds_in_imagery_unlike_its_own(data, change):
    with rasterio.open(data / "penguins" / "07e_0014.tif") as dataset:
        pixels = whole(change(resized(dataset.read([1, 2, 3], window=Window(3328, 576, 256, 192)), 2.5, 2.5)[0]))
    model = load_model("animals")
    looking, thorough = (OnnxRuntime(one, False).predict(pixels).cells[0] for one in (model, model.skipping_nothing()))
    assert looking.sum() == approx(thorough.sum(), rel=0.002, abs=0.05) and thorough.sum() > 1


def test_a_model_that_is_exported_with_new_weights_has_no_look():
    parent = load_model("animals")
    taught = export(network_of(parent), parent.card)
    assert parent.card.first_look and taught.card.first_look is None and not taught.look_weights


def test_the_look_of_a_patch_beside_a_block_sees_no_further_than_the_halo():
    torch.manual_seed(0)
    shared, look = take_shared_layers(DensityNetwork("compact")).eval(), FirstLook().eval()
    levels = (255 * torch.rand(8, 4, 32, 320)).round().requires_grad_()
    # Its maximum is over the patches on either side.
    look.layers(shared(levels))[..., 8:13].sum().backward()
    seen = levels.grad.abs().sum(dim=(0, 1, 2)).nonzero()
    assert 64 < max(160 - seen.min(), seen.max() - 175) <= min(one.halo for one in BACKBONES.values())


@given(seed=st.integers(0, 999), share=st.sampled_from([0, 0.001, 0.01, 0.3, 1]), width=st.integers(1, 120))
def test_a_cover_holds_each_kept_patch_once_and_costs_no_more_than_the_block(seed, share, width):
    kept, times = np.random.default_rng(seed).random((90, width)) < share, np.zeros((90, width))
    rectangles = cover(kept, 6)
    for rectangle in rectangles:
        times[rectangle] += 1
    assert (times[kept] == 1).all()
    assert sum(np.prod(np.add(times[rectangle].shape, 12)) for rectangle in rectangles) <= 102 * (width + 12)
