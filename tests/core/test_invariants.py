"""Each cell has one owner, and mass is conserved."""

import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from colonycount.core.geo.grid import TILE, Grid, outlines
from colonycount.core.geo.vectors import polygons_of
from colonycount.core.inference.cpu import OnnxRuntime
from colonycount.core.inference.schedule import block_shape
from colonycount.core.models.backbones import BACKBONES
from colonycount.core.models.file import load_model
from colonycount.core.models.networks import DensityNetwork
from colonycount.core.models.quantized_layers import Unit
from colonycount.core.results.density import open_density
from colonycount.core.results.edge_sums import Edges
from colonycount.core.results.zonal_sums import sum_under, sum_whole_cells
from colonycount.core.simulate import simulate
from support.files import on_map, read_band, read_table, resized, with_alpha, write_raster, write_vector

RGBA = ("red", "green", "blue", "alpha")
SIDES = st.integers(200, 1400)


@pytest.fixture(scope="module")
def wide():
    # Cut from a larger scene, so that birds stand on every edge.
    return simulate(1700, 1700, seed=5).rgb[:, 150:1550, 150:1550]


def holed(rgb, seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(rgb.shape[1:])
    surveyed = rows + columns * rng.uniform(0.3, 3) > rng.uniform(0, 300)
    for row, column in rng.uniform(0, 1, (4, 2)) * rgb.shape[1:]:
        surveyed &= np.hypot(rows - row, columns - column) > rng.uniform(1, 40)
    return with_alpha(rgb, surveyed)


@given(width=SIDES, height=SIDES, block_tiles=st.integers(1, 3), seed=st.integers(0, 99), tiled=st.booleans())
def test_any_block_size_equals_one_pass(wide, count, tmp_path_factory, width, height, block_tiles, seed, tiled):
    pixels = holed(wide[:, :height, :width], seed)
    path = write_raster(tmp_path_factory.mktemp("blocks") / "m.tif", pixels, colorinterp=RGBA, tiled=tiled)
    cells = read_band(count(path, block_tiles=block_tiles).density_path)
    whole = np.pad(pixels * (pixels[3] > 0), ((0, 0), (256, 256 + -height % 16), (256, 256 + -width % 16)))
    one_pass = OnnxRuntime(load_model(), False).predict(whole).cells[0, 32:, 32:][: len(cells), : cells.shape[1]]
    assert np.nansum(np.abs(cells - one_pass)) <= 1e-5 * np.nansum(cells) + 1e-6


@pytest.mark.parametrize("finer", [0.83, 1.37])
def test_block_size_changes_nothing_in_a_resampled_mosaic(wide, write, count, finer):
    pixels, transform = resized(wide, finer, finer)
    path = write(holed(pixels, 1), transform=transform, colorinterp=RGBA)
    small, large = (count(path, block_tiles=tiles, points=True) for tiles in (1, 4))
    assert read_band(small.density_path) == approx(read_band(large.density_path), abs=1e-5, nan_ok=True)
    points = [
        shapely.get_coordinates(read_table(result.counts_path, "animals")["geometry"]) for result in (small, large)
    ]
    assert len(points[0]) == round(small.abundance)
    assert points[0] == approx(points[1], abs=1e-3)


@given(width=SIDES, height=SIDES, seed=st.integers(0, 99), finer=st.sampled_from([1, 1.21]), parts=st.integers(2, 60))
def test_raster_tiles_and_any_partition_agree(wide, count, tmp_path_factory, width, height, seed, finer, parts):
    folder = tmp_path_factory.mktemp("mass")
    pixels, transform = resized(wide[:, :height, :width], finer, finer)
    extent = shapely.box(0, 0, width, height)
    seeds = shapely.multipoints(np.random.default_rng(seed).uniform(0, 1, (parts, 2)) * (width, height))
    partition = on_map(
        shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=extent)), extent)
    )
    path = write_raster(folder / "m.tif", holed(pixels, seed), transform=transform, colorinterp=RGBA)
    result = count(path, write_vector(folder / "z.gpkg", partition))
    tables = [read_table(result.counts_path, layer) for layer in ("tiles", "zones")]
    for band, field in ((1, "abundance"), (3, "surveyed_m2")):
        total = np.nansum(read_band(result.density_path, band))
        assert [getattr(result, field), *(np.nansum(table[field]) for table in tables)] == approx(
            [total] * 3, rel=1e-5, abs=1e-5
        )
    assert result.inside_zones == approx(result.abundance, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("name", BACKBONES)
def test_the_halo_is_as_wide_as_the_network_sees(name):
    # With positive weights and averages for maxima, every pixel that can matter has a gradient.
    network = DensityNetwork(name).eval().requires_grad_(False)
    for module in network.modules():
        if isinstance(module, Unit):
            module.filters = partial(
                lambda weight: (weight * 0.8, torch.ones(len(weight))[:, None, None, None]), module.convolution.weight
            )
        if isinstance(module, torch.nn.Conv2d):
            module.weight.fill_(1 / module.weight[0].numel())
            if module.bias is not None:
                module.bias.zero_()
    if name == "paper":
        for index, layer in enumerate(network.backbone.features):
            if isinstance(layer, torch.nn.MaxPool2d):
                network.backbone.features[index] = torch.nn.AvgPool2d(2)
    margin = 224
    pixels = torch.full((1, 4, 16, 2 * margin + 16), 255.0 if name == "paper" else 20.0, requires_grad=True)
    cells = network.backbone(pixels)[1]
    # Density sees the segmentation through a threshold, which has no gradient; a product has the same reach.
    density = network.density(cells * network.segmentation(cells))
    (
        density[..., margin // 8 : margin // 8 + 2].sum()
        + network.from_levels(pixels).centres[..., margin // 2 - 1 : margin // 2 + 9].sum()
    ).backward()
    seen = pixels.grad.abs().sum(dim=(0, 1, 2)).nonzero()
    reach = max(margin - seen.min(), seen.max() - margin - 15)
    assert BACKBONES[name].halo - 32 < reach <= BACKBONES[name].halo


@given(seed=st.integers(0, 999), step=st.sampled_from([8, 13]))
def test_rings_that_run_along_any_edge_are_summed_exactly(seed, step):
    rng = np.random.default_rng(seed)
    flags, values = rng.random((14, 14)) < 0.75, rng.random((2, 8, 8))
    patches = outlines(flags, 0, 0, step)
    sums = Edges.of(patches).sums(np.arange(len(patches)), values, np.array([3, 3]) * step, step)
    assert sums.sum() == approx((values * flags[3:11, 3:11]).sum())


@given(seed=st.integers(0, 999), step=st.sampled_from([1, 8]))
def test_each_cell_is_shared_by_the_area_that_a_polygon_covers(seed, step):
    rng = np.random.default_rng(seed)
    values, corner = rng.random((2, 6, 9)), np.array([40, -16])
    places = rng.uniform(-3, 12, (6, 12, 2))
    # Some have corners and edges exactly on the cells' own.
    places[:3] = places[:3].round()
    tangles = shapely.make_valid(shapely.polygons(places * step + corner))
    rests = shapely.difference(shapely.envelope(tangles), polygons_of(tangles))
    polygons = np.array([*tangles, None, *shapely.reverse(rests), shapely.Point(corner)])
    top, left = np.indices((6, 9)).reshape(2, -1) * step + corner[::-1, None]
    cells = shapely.box(left, top, left + step, top + step)
    covered = np.nan_to_num(shapely.area(shapely.intersection(polygons[:, None], cells))) / step**2
    chosen = rng.permutation(len(polygons))
    assert Edges.of(polygons).sums(chosen, values, corner, step) == approx(
        covered[chosen] @ values.reshape(2, -1).T, abs=1e-7
    )


@pytest.fixture(scope="module")
def scattered(wide, count, tmp_path_factory):
    """The density of two holed colonies, one across a corner of four chunks, with a chunk of nothing beside them."""
    pixels = np.zeros((4, 4603, 8301), np.uint8)
    pixels[:, 2900:4300, 2900:4300], pixels[:, -1400:, -1400:] = holed(wide, 1), holed(wide, 2)
    return count(write_raster(tmp_path_factory.mktemp("scattered") / "m.tif", pixels, colorinterp=RGBA)).density_path


@given(seed=st.integers(0, 999), step=st.sampled_from([152, 448]), share=st.floats(0.3, 0.9))
def test_whole_cells_add_up_as_any_polygon_does(scattered, seed, step, share):
    with open_density(scattered) as raster:
        flags = np.random.default_rng(seed).random((4603 // step + 1, 8301 // step + 1)) < share
        patches = shapely.transform(outlines(flags, 0, 0, step), lambda xy: np.minimum(xy, (8301, 4603)))
        quick, exact = (add(raster, patches) for add in (sum_whole_cells, sum_under))
    assert exact.abundance.sum() > 100 and np.array_equal(quick.abundance == 0, exact.abundance == 0)
    for name in ("abundance", "surveyed_m2", "at_edge", "presence"):
        assert getattr(quick, name) == approx(getattr(exact, name), abs=1e-6)


def test_each_overview_is_the_mean_of_the_surveyed_cells_under_it(scattered):
    with rasterio.open(scattered) as dataset:
        assert dataset.overviews(2) == [2, 4, 8]
        finer = dataset.read([2])[0]
    for level in range(3):
        with rasterio.open(scattered, overview_level=level) as dataset:
            coarser = dataset.read([2])[0]
        # The last chunk has an odd number of cells at some levels, so its squares are not these.
        squares = np.ma.masked_invalid(finer[:, : 896 >> level]).reshape(-1, 2, 448 >> level, 2)
        assert np.allclose(coarser[:, : 448 >> level], squares.mean(axis=(1, 3)).filled(np.nan), equal_nan=True)
        assert np.nanmean(coarser[:, -20:]) == approx(np.nanmean(finer[:, -40:]), rel=0.1)
        finer = coarser


@pytest.mark.parametrize(
    ("down", "across", "striped", "expected"),
    [
        (1, 1, False, (1, 1)),
        (2, 2, False, (2, 2)),
        (7, 7, False, (4, 7)),
        (24, 24, False, (6, 6)),
        (50, 112, True, (1, 8)),
    ],
)
def test_blocks_are_as_large_as_memory_allows_and_leave_no_worker_idle(down, across, striped, expected):
    mosaic = SimpleNamespace(grid=Grid(across * TILE, down * TILE, None, None, 1), striped=striped)
    assert block_shape(mosaic, 96, 6, 2) == expected


def test_workers_that_each_decode_a_striped_file_get_long_low_blocks():
    mosaic = SimpleNamespace(grid=Grid(24 * TILE, 24 * TILE, None, None, 1), striped=True)
    assert block_shape(mosaic, 96, 6, 2, shares_strips=False) == (1, 24)


def test_gdal_logs_nothing_once_threads_are_outlining():
    # A message that is logged under GDAL's lock on its drivers can hang a count.
    script = (
        "import logging, numpy; from colonycount.core.geo.grid import outlines; "
        "logging.basicConfig(level='INFO'); outlines(numpy.ones((2, 2), bool), 0, 0, 1); print('outlined')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("outlined\n", "")
