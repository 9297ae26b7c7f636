"""Every ordinary form of the same colony gives the same count."""

import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyproj import CRS as Projection  # noqa: N811
from pytest import approx
from rasterio.windows import Window

from colonycount import ColonyCountError
from colonycount.core.imagery.bands import Bands
from colonycount.core.imagery.mosaic import open_mosaic
from colonycount.core.imagery.reader import Reader
from colonycount.core.simulate import CRS, TRANSFORM
from support.files import (
    FEET,
    box,
    exposed,
    on_map,
    read_band,
    read_table,
    resized,
    warped,
    with_alpha,
    write_raster,
    write_vector,
)

RGBA = ("red", "green", "blue", "alpha")
UTM_SCALE = 0.9996


def test_surveyed_area_is_in_ground_metres(plain):
    assert plain.surveyed_m2 == approx(904 * 700 * (0.12 / UTM_SCALE) ** 2, rel=1e-4)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3031", "EPSG:3857", FEET])
def test_other_projections(rgb, plain, write, count, crs):
    pixels, transform = warped(rgb, crs, finer=1.7 if crs == "EPSG:4326" else 1)
    result = count(write(pixels, crs=crs, transform=transform, colorinterp=RGBA))
    assert result.abundance == approx(plain.abundance, rel=0.03)
    assert result.surveyed_m2 == approx(plain.surveyed_m2, rel=0.005)


def turned(rgb):
    return rgb, TRANSFORM @ Affine.rotation(33)


def south_up(rgb):
    return rgb[:, ::-1], TRANSFORM @ Affine(1, 0, 0, 0, -1, rgb.shape[1])


def oblong(rgb):
    return resized(rgb, 2.3, 1)


@pytest.mark.parametrize("change", [turned, south_up, oblong])
def test_odd_geotransforms_keep_the_total(rgb, plain, write, count, change):
    pixels, transform = change(rgb)
    result = count(write(pixels, transform=transform))
    assert result.abundance == approx(plain.abundance, rel=0.03)
    assert result.surveyed_m2 == approx(plain.surveyed_m2, rel=1e-4)


@pytest.mark.parametrize("change", [turned, south_up, oblong])
def test_birds_near_each_corner_land_within_one_cell(simulated, write, count, change):
    # Four patches of dense colony, on a mosaic that is otherwise transparent.
    crowd = simulated.birds[
        np.argmax([(np.abs(simulated.birds - bird).max(axis=1) < 32).sum() for bird in simulated.birds])
    ]
    left, top = (crowd - 32).astype(int)
    corners = [(3, 5), (830, 5), (3, 630), (830, 630)]
    pixels = np.zeros((4, 700, 904), np.uint8)
    for x, y in corners:
        pixels[:, y : y + 64, x : x + 64] = with_alpha(
            simulated.rgb[:, top : top + 64, left : left + 64], np.ones((64, 64))
        )
    pixels, transform = change(pixels)
    result = count(write(pixels, transform=transform, colorinterp=RGBA), points=True)
    found = shapely.get_coordinates(read_table(result.counts_path, "animals")["geometry"])
    inside = simulated.birds[np.abs(simulated.birds - crowd).max(axis=1) < 24] - (left, top)
    with rasterio.open(result.density_path) as density:
        for corner in corners:
            placed = on_map(shapely.points(inside + corner), transform if change is turned else TRANSFORM)
            birds = shapely.get_coordinates(placed)
            assert all(values[0] > 0 for values in density.sample(birds))
            assert np.median(np.linalg.norm(birds[:, None] - found, axis=2).min(axis=1)) < 0.3


@pytest.mark.parametrize(("finer", "overviews"), [(2, ()), (4, ()), (8, ()), (6, (2, 4, 8))])
def test_finer_imagery_is_resampled(rgb, plain, write, count, finer, overviews):
    pixels, transform = resized(rgb, finer, finer)
    result = count(write(pixels, transform=transform, overviews=overviews))
    assert result.abundance == approx(plain.abundance, rel=0.03)
    assert result.surveyed_m2 == approx(plain.surveyed_m2, rel=1e-4)


@pytest.mark.parametrize("profile", [{"photometric": "ycbcr"}, {"photometric": "ycbcr", "tiled": False}, {}])
def test_fine_jpeg_is_decoded_small_and_reads_as_it_would_in_full(simulated, write, profile):
    pixels, transform = resized(simulated.rgb[:, 300:428, 300:492], 6, 6)
    # Its sides are not multiples of the decoder's squares, and a corner is masked.
    pixels = pixels[:, :-3, :-1]
    mask = np.add.outer(*map(np.arange, pixels.shape[1:])) > 300
    mosaic = open_mosaic(write(pixels, transform=transform, mask=mask, compress="jpeg", **profile), 0.12)
    assert (mosaic.box, mosaic.decoder_box) == (4, 4)
    with closing(Reader(mosaic)) as quick, closing(Reader(replace(mosaic, decoder_box=1))) as full:
        pixels, expected = (reader.read(Window(0, 0, 192, 128)).astype(int) for reader in (quick, full))
        assert np.array_equal(quick.read(Window(24, 40, 168, 88)), pixels[:, 40:, 24:])
    assert pixels[3].mean() == approx(expected[3].mean(), rel=0.002) and not pixels[:, :20, :20].any()
    assert np.abs(pixels - expected)[:3, 60:].mean(axis=(0, 2)).max() < 1


@pytest.mark.parametrize("harm", ["cut short", "overwritten"])
def test_damage_to_fine_jpeg_is_an_error(simulated, write, count, harm):
    pixels, transform = resized(simulated.rgb[:, :128, :192], 6, 6)
    path = write(pixels, transform=transform, compress="jpeg", photometric="ycbcr")
    content = path.read_bytes()
    sound = content[: len(content) * 3 // 4]
    path.write_bytes(sound if harm == "cut short" else sound.ljust(len(content), b"\0"))
    with pytest.raises(ColonyCountError, match="cannot be read.*cut short"):
        count(path)


@pytest.mark.parametrize("finer", [1, 6])
@pytest.mark.parametrize(
    "sector", [bytes(512), b"\xff" * 512, bytes(range(255, -1, -1)) * 2], ids=["0", "255", "other"]
)
def test_a_bad_sector_inside_a_jpeg_tile_is_an_error_not_fewer_animals(simulated, write, finer, sector):
    pixels, transform = resized(simulated.rgb[:, 300:428, 300:492], finer, finer)
    path = write(pixels, transform=transform, compress="jpeg", photometric="ycbcr")
    with rasterio.open(path) as dataset:
        offset = int(dataset.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", bidx=1))
    with path.open("r+b") as file:
        file.seek(offset + 600)
        file.write(sector)
    with closing(Reader(open_mosaic(path, 0.12))) as reader, pytest.raises(ColonyCountError, match="JPEG.*damaged"):
        reader.read(Window(0, 0, 192, 128))


def test_imagery_that_is_too_coarse_is_refused_with_both_sizes(rgb, write, count):
    with pytest.raises(ColonyCountError, match="30 cm pixels and the model is made for 12 cm"):
        count(write(rgb, transform=TRANSFORM @ Affine.scale(2.5)))


def test_somewhat_coarser_imagery_is_counted_with_a_warning(rgb, plain, write, count):
    pixels, transform = resized(rgb, 0.75, 0.75)
    result = count(write(pixels, transform=transform))
    assert "16 cm pixels and the model is made for 12 cm" in result.warnings[0]
    assert result.abundance == approx(plain.abundance, rel=0.1)


def collared(rgb, colour, dtype=np.uint8):
    """Return the colony inside a collar, on the same cells as before, and where it is surveyed."""
    padding = ((80, 61), (112, 45))
    surveyed = np.pad(np.ones(rgb.shape[1:], bool), padding)
    return np.where(surveyed, np.pad(rgb, ((0, 0), *padding)), colour).astype(dtype), surveyed


MASKS = {
    "alpha over black": lambda rgb: (with_alpha(*collared(rgb, 0)), {"colorinterp": RGBA}),
    "alpha over white": lambda rgb: (with_alpha(*collared(rgb, 255)), {"colorinterp": RGBA}),
    "alpha and nodata": lambda rgb: (with_alpha(*collared(rgb, 255)), {"colorinterp": RGBA, "nodata": 0}),
    "untagged alpha": lambda rgb: (with_alpha(*collared(rgb, 255)), {"photometric": "minisblack"}),
    "mask band": lambda rgb: (collared(rgb, 255)[0], {"mask": collared(rgb, 0)[1]}),
    "nodata 0": lambda rgb: (collared(rgb, 0)[0], {"nodata": 0}),
    "NaN": lambda rgb: (collared(rgb, np.nan, np.float32)[0], {}),
    "nodata -10000": lambda rgb: (collared(rgb, -10000.0, np.float32)[0], {"nodata": -10000}),
    "black with no mask": lambda rgb: (collared(rgb, 0)[0], {}),
    "nearly black": lambda rgb: (collared(rgb, 2)[0], {}),
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_collar_is_not_surveyed(rgb, plain, write, count, kind):
    pixels, profile = MASKS[kind](rgb)
    result = count(write(pixels, **profile))
    assert result.abundance == approx(plain.abundance, rel=1e-3)
    assert result.surveyed_m2 == approx(plain.surveyed_m2, rel=1e-4)
    assert np.isnan(read_band(result.density_path)[:10]).all()


def test_a_collar_that_shifts_the_cells_hardly_moves_the_total(rgb, plain, write, count):
    widths = [(83, 117), *np.random.default_rng(0).integers(1, 120, (7, 2))]
    results = [count(write(np.pad(rgb, ((0, 0), (top, 9), (left, 9))), nodata=0)) for top, left in widths]
    changes = np.abs([result.abundance / plain.abundance - 1 for result in results])
    assert changes.mean() < 0.01 and changes.max() < 0.015
    assert [result.surveyed_m2 for result in results] == approx([plain.surveyed_m2] * 8, rel=1e-4)


@pytest.mark.parametrize("finer", [1, 2.5])
def test_the_colour_under_a_mask_changes_nothing(rgb, write, count, finer):
    pixels, transform = resized(rgb, finer, finer)
    rows, columns = np.indices(pixels.shape[1:])
    surveyed = rows + columns > 500 * finer
    results = [
        count(write(with_alpha(np.where(surveyed, pixels, under), surveyed), transform=transform, colorinterp=RGBA))
        for under in (0, 255, pixels)
    ]
    assert len({result.abundance for result in results}) == 1


@pytest.mark.parametrize("nodata", [0, 255])
def test_nodata_in_one_band_is_surveyed(rgb, write, count, nodata):
    pixels = rgb.clip(1, 254)
    pixels[2, :300] = nodata
    declared, undeclared = count(write(pixels, nodata=nodata)), count(write(pixels))
    assert (declared.abundance, declared.surveyed_m2) == (undeclared.abundance, undeclared.surveyed_m2)


WHITE_COLLARS = {
    "white with no mask": lambda rgb: (collared(rgb, 255)[0], {}),
    "white in rows": lambda rgb: (collared(rgb, 255)[0], {"tiled": False}),
    "nearly white": lambda rgb: (collared(rgb, np.reshape((253, 255, 252), (3, 1, 1)))[0], {}),
    "white with nodata 0": lambda rgb: (collared(rgb, 255)[0], {"nodata": 0}),
    "white under opaque alpha": lambda rgb: (
        with_alpha(collared(rgb, 255)[0], np.ones((841, 1061))),
        {"colorinterp": RGBA},
    ),
    "white in 16 bits": lambda rgb: (collared(rgb * np.uint16(257), 65535, np.uint16)[0], {}),
    "65534 around 8 bits": lambda rgb: (collared(rgb.astype(np.uint16), 65534, np.uint16)[0], {}),
    "1 in floats": lambda rgb: (collared(rgb / 255, 1, np.float32)[0], {}),
    "255 around floats to 1": lambda rgb: (collared(rgb / 255, 255, np.float32)[0], {}),
    "white inside black": lambda rgb: (np.pad(collared(rgb, 255)[0], ((0, 0), (32, 20), (48, 20))), {}),
}


@pytest.mark.parametrize("kind", WHITE_COLLARS)
def test_a_white_collar_with_no_mask_is_not_surveyed(rgb, plain, write, count, kind):
    pixels, profile = WHITE_COLLARS[kind](rgb)
    result = count(write(pixels, **profile))
    assert result.abundance == approx(plain.abundance, rel=1e-3)
    # In the real picture a hundred pixels of burnt-out snow join the collar.
    assert result.surveyed_m2 == approx(plain.surveyed_m2, rel=2e-4)
    assert result.is_minimum == plain.is_minimum


def ragged(shape, angle=0.35):
    """Return a turned footprint with a wavy side."""
    rows, columns = np.indices(shape) - np.reshape(shape, (2, 1, 1)) / 2
    along, across = columns * np.cos(angle) + rows * np.sin(angle), rows * np.cos(angle) - columns * np.sin(angle)
    return (np.abs(along) < 0.38 * shape[1] + 15 * np.sin(across / 20)) & (np.abs(across) < 0.33 * shape[0])


def surveyed_pixels(path):
    with closing(Reader(open_mosaic(path, 0.12))) as reader:
        return reader.read(next(reader.mosaic.grid.blocks(99, 99)))[3] > 0


JPEG = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 75}


@pytest.mark.parametrize("colour", [0, 255])
@pytest.mark.parametrize(("finer", "profile"), [(1, {}), (1, JPEG), (2.5, {}), (2.5, JPEG)])
def test_a_ragged_collar_with_no_mask_is_as_good_as_masked(rgb, write, count, colour, finer, profile):
    pixels, transform = resized(rgb, finer, finer)
    flown = ragged(pixels.shape[1:])
    masked = count(write(pixels, transform=transform, mask=flown, **profile))
    result = count(write(np.where(flown, pixels, np.uint8(colour)), transform=transform, **profile))
    assert result.abundance == approx(masked.abundance, rel=0.01)
    assert result.surveyed_m2 == approx(masked.surveyed_m2, rel=0.005)
    assert result.warnings and all("is a minimum" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "collar", [np.s_[:, 700:], np.s_[-3:], np.s_[300:420, :500]], ids=["one side", "thinner than a cell", "a bay"]
)
def test_a_white_collar_need_not_go_all_around(simulated, write, collar):
    pixels, flown = simulated.rgb.copy(), np.ones((700, 904), bool)
    flown[collar] = False
    pixels[:, ~flown] = 255
    assert np.array_equal(surveyed_pixels(write(pixels))[:700, :904], flown)


@pytest.mark.parametrize("tiled", [True, False])
def test_a_collar_is_followed_around_bends_and_burnt_out_snow_inside_is_surveyed(simulated, write, tiled):
    pixels, flown = np.tile(simulated.rgb, (1, 4, 3))[:, :, :2704], np.ones((2800, 2704), bool)
    flown[:2000, 500:600] = flown[1900:2000, 500:2200] = flown[700:2000, 2100:2200] = False
    pixels[:, ~flown] = 255
    pixels[:, 600:1700, 800:1900] = 255
    assert np.array_equal(surveyed_pixels(write(pixels, tiled=tiled)), flown)


def burnt_out(rgb, row, column):
    """Return the picture with a drift of snow that brightens to pure white around a place."""
    rows, columns = np.indices(rgb.shape[1:])
    snow = ((150 - np.hypot(rows - row, columns - column)) / 40).clip(0, 1)
    return (rgb * (1 - snow) + 258 * snow).clip(0, 255).astype(np.uint8)


def test_snow_that_fades_to_white_at_the_edge_is_surveyed(simulated, write):
    assert surveyed_pixels(write(burnt_out(simulated.rgb, 350, 0)))[:700, :904].all()


@pytest.mark.parametrize("kind", ["black with no mask", "alpha over white"])
def test_burnt_out_snow_beside_a_collar_that_is_black_or_masked_is_surveyed(simulated, write, kind):
    pixels, profile = MASKS[kind](burnt_out(simulated.rgb, 0, 0))
    assert surveyed_pixels(write(pixels, **profile)).sum() == 700 * 904


def test_an_animal_on_snow_that_joins_a_white_collar_is_surveyed_with_the_ground_around_it(simulated, write):
    pixels, _ = collared(simulated.rgb, 255)
    pixels[:, :, :400] = 255
    pixels[:, 302:307, 250:254] = 25
    surveyed = surveyed_pixels(write(pixels))
    assert surveyed[286:323, 234:270].all()
    assert surveyed[:, :400].sum() < 60**2


def test_deep_shadow_inside_a_collar_is_surveyed(simulated, write):
    pixels, flown = collared(simulated.rgb, 0)
    pixels[:, 300:500, 300:500] = 3
    assert surveyed_pixels(write(pixels)).sum() == flown.sum()


@given(seed=st.integers(0, 999), colour=st.sampled_from([0, 3, 255]), lossy=st.booleans(), side=st.integers(4, 30))
def test_a_collar_is_the_same_in_every_window(simulated, tmp_path_factory, seed, colour, lossy, side):
    rng = np.random.default_rng(seed)
    pixels = burnt_out(simulated.rgb, *rng.uniform(0, 700, 2))[:, rng.integers(16) :, rng.integers(16) :]
    pixels[:, ~ragged(pixels.shape[1:], rng.uniform(0, np.pi))] = colour
    path = write_raster(tmp_path_factory.mktemp("collar") / "m.tif", pixels, **(JPEG if lossy else {}))
    whole, side = surveyed_pixels(path), side * 8
    assert 0.3 < whole.mean() < 0.55
    for top, left in rng.integers(0, 56, (8, 2)) * 8:
        # A new reader has not yet looked for the collar, and does so only if this window calls for it.
        with closing(Reader(open_mosaic(path, 0.12))) as reader:
            part = reader.read(Window(int(left), int(top), side, side))
        assert np.all(whole[top : top + side, left : left + side] == (part is not None and part[3] > 0))


@settings(max_examples=60)
@given(seed=st.integers(0, 9999), side=st.integers(3, 40), tiled=st.booleans())
def test_any_patchwork_of_black_and_white_loses_none_of_its_imagery(tmp_path_factory, seed, side, tiled):
    rng = np.random.default_rng(seed)
    patches = rng.choice(np.uint8([0, 2, 120, 255]), rng.integers(1, 20, 2), p=rng.dirichlet([1] * 4))
    grey = patches.repeat(side, axis=0).repeat(side, axis=1)
    path = write_raster(tmp_path_factory.mktemp("patchwork") / "m.tif", np.stack([grey] * 3), tiled=tiled)
    assume((grey == 120).any())
    assert surveyed_pixels(path)[: len(grey), : grey.shape[1]][grey == 120].all()


@pytest.mark.parametrize("tiled", [True, False])
def test_block_size_changes_nothing_inside_a_white_collar(simulated, write, count, tiled):
    pixels = np.tile(simulated.rgb, (1, 2, 2))
    path = write(np.where(ragged(pixels.shape[1:]), pixels, np.uint8(255)), tiled=tiled, **JPEG)
    small, large = (count(path, block_tiles=tiles) for tiles in (1, 5))
    assert read_band(small.density_path) == approx(read_band(large.density_path), abs=1e-5, nan_ok=True)
    assert small.surveyed_m2 == approx(large.surveyed_m2, rel=1e-9)


def infrared(rgb):
    return np.concatenate([rgb, (rgb[:1].astype(int) - 40).clip(0).astype(np.uint8)])


LAYOUTS = {
    "near-infrared": lambda rgb: (infrared(rgb), {"colorinterp": (*RGBA[:3], "undefined")}, 0.005),
    "near-infrared tagged alpha": lambda rgb: (infrared(rgb), {"colorinterp": RGBA}, 0.005),
    "blue first": lambda rgb: (rgb[::-1], {"colorinterp": RGBA[2::-1]}, 0.005),
    "no colour tags": lambda rgb: (rgb, {"photometric": "minisblack"}, 0.005),
    "16-bit": lambda rgb: (rgb * np.uint16(257), {}, 0.02),
    "12 bits used": lambda rgb: (rgb * np.uint16(16), {}, 0.02),
    "8 bits in 16": lambda rgb: (rgb.astype(np.uint16), {"tiled": False}, 0.02),
    "float 0-1": lambda rgb: (rgb / np.float32(255), {}, 0.02),
    "float 0-255": lambda rgb: (rgb.astype(np.float32), {}, 0.02),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_band_layouts_and_value_ranges(rgb, plain, write, count, layout):
    pixels, profile, tolerance = LAYOUTS[layout](rgb)
    result = count(write(pixels, **profile))
    assert result.abundance == approx(plain.abundance, rel=tolerance)
    assert result.surveyed_m2 == approx(plain.surveyed_m2, rel=1e-6)


@pytest.mark.parametrize(
    ("suffix", "profile", "tolerance"),
    [
        (".tif", {"tiled": False}, 1e-6),
        (".tif", {"compress": "lzw", "interleave": "band"}, 1e-6),
        (".tif", {"bigtiff": "yes"}, 1e-6),
        (".tif", {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}, 0.03),
        (".jp2", {"driver": "JP2OpenJPEG", "quality": 100, "reversible": "yes"}, 1e-6),
        (".png", {"driver": "PNG", "worldfile": "yes"}, 1e-6),
        (".jpg", {"driver": "JPEG", "worldfile": "yes", "quality": 90}, 0.03),
    ],
)
def test_file_formats(rgb, plain, write, count, suffix, profile, tolerance):
    assert count(write(rgb, suffix, **profile)).abundance == approx(plain.abundance, rel=tolerance)


def test_a_world_file_needs_a_crs_from_somewhere(rgb, plain, write, count):
    path = write(rgb, ".png", driver="PNG", worldfile="yes")
    path.with_suffix(".png.aux.xml").unlink()
    with pytest.raises(ColonyCountError, match="no CRS.*--crs"):
        count(path)
    assert count(path, crs=CRS).abundance == approx(plain.abundance)
    path.with_suffix(".prj").write_text(Projection(CRS).to_wkt("WKT1_ESRI"))
    assert count(path).abundance == approx(plain.abundance)


@pytest.fixture
def vrt(rgb, write, tmp_path):
    parts = [
        write(rgb[:, top : top + 150, left : left + 170], transform=TRANSFORM @ Affine.translation(left, top))
        for top in range(0, 700, 150)
        for left in range(0, 904, 170)
    ]
    subprocess.run(["gdalbuildvrt", "-q", tmp_path / "all.vrt", *parts], check=True)
    return tmp_path / "all.vrt"


def test_a_vrt_of_many_tiles(vrt, plain, count):
    assert count(vrt).abundance == approx(plain.abundance)


@pytest.mark.parametrize("harm", ["missing", "cut short"])
def test_a_vrt_with_a_bad_source_names_it(vrt, count, harm):
    source = vrt.with_name("14.tif")
    source.unlink() if harm == "missing" else source.write_bytes(source.read_bytes()[:9000])
    with pytest.raises(ColonyCountError, match=r"14\.tif" if harm == "missing" else r"rows \d+ to \d+"):
        count(vrt)


@pytest.mark.parametrize(
    ("suffix", "profile"),
    [
        (".tif", {"compress": "deflate"}),
        (".tif", {"tiled": False}),
        (".tif", {"compress": "jpeg"}),
        (".png", {"driver": "PNG"}),
        (".jpg", {"driver": "JPEG"}),
        (".jp2", {"driver": "JP2OpenJPEG"}),
    ],
)
def test_a_truncated_file_is_an_error_never_a_zero(rgb, write, count, suffix, profile):
    path = write(rgb, suffix, **profile)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(ColonyCountError, match=f"{path.name} cannot be read.*cut short"):
        count(path)


def test_an_image_without_georeferencing(rgb, plain, write, count, tmp_path):
    path = write(resized(rgb, 2, 2)[0], ".png", driver="PNG", crs=None, transform=None)
    with pytest.raises(ColonyCountError, match="no georeferencing.*--pixel-size"):
        count(path)
    zones = write_vector(tmp_path / "zones.gpkg", [shapely.box(0, -1400, 1808, 0)], crs=None)
    result = count(path, zones, pixel_size="6cm")
    assert result.abundance == approx(plain.abundance, rel=0.03)
    assert result.inside_zones == approx(result.abundance)
    assert read_table(result.counts_path, "zones")["area_m2"] == approx(1808 * 1400 * 0.06**2)
    with rasterio.open(result.density_path) as density:
        assert (density.crs, density.transform) == (None, Affine.scale(16, -16))


def test_a_mosaic_with_nothing_surveyed_is_refused(rgb, write, count):
    with pytest.raises(ColonyCountError, match="no surveyed ground"):
        count(write(with_alpha(rgb, np.zeros(rgb.shape[1:])), colorinterp=RGBA))


@pytest.mark.parametrize(("width", "height"), [(449, 448), (301, 203), (5, 3), (897, 451)])
def test_every_edge_is_counted(rgb, write, count, width, height):
    part = rgb[:, :height, :width]
    surveyed = np.zeros((700, 904), bool)
    surveyed[:height, :width] = True
    cut, masked = count(write(part)), count(write(with_alpha(rgb, surveyed), colorinterp=RGBA))
    assert cut.surveyed_m2 == approx(width * height * (0.12 / UTM_SCALE) ** 2, rel=1e-4)
    assert cut.abundance == approx(masked.abundance, rel=1e-4, abs=1e-4)


def test_a_huge_sparse_mosaic_is_read_only_where_it_is_imaged(rgb, plain, count, tmp_path, monkeypatch):
    profile = {"width": 60_000, "height": 60_000, "count": 3, "dtype": "uint8", "crs": CRS, "transform": TRANSFORM}
    with rasterio.open(tmp_path / "huge.tif", "w", tiled=True, sparse_ok=True, **profile) as dataset:
        dataset.write(rgb, window=rasterio.windows.Window(32_000, 48_000, 904, 700))
    decoded = []
    read = Bands.read
    monkeypatch.setattr(Bands, "read", lambda *call: decoded.append(call[2]) or read(*call))
    assert count(tmp_path / "huge.tif").abundance == approx(plain.abundance, rel=1e-4)
    assert sum(window.width * window.height for window in decoded) < 0.01 * 60_000**2


def test_a_mosaic_past_the_limit_is_refused(count, tmp_path):
    profile = {"width": 600_000, "height": 512, "count": 3, "dtype": "uint8", "crs": CRS, "transform": TRANSFORM}
    rasterio.open(tmp_path / "long.tif", "w", tiled=True, sparse_ok=True, **profile).close()
    with pytest.raises(ColonyCountError, match="72 km across, and the limit is 60 km"):
        count(tmp_path / "long.tif")


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("OSBS_029.tif", None),
        ("australia.tif", None),
        ("colorado_mask.tif", None),
        ("colorado_nodata.tif", None),
        ("jpeg_ycbcr_unmasked_border.tif", None),
        ("pix4d_alpha_nodata.tif", "35.3 cm pixels"),
        ("cogeo.tif", "4.\\.. cm pixels"),
        ("alpha.tif", "3.. m pixels"),
        ("RGBA.uint16.tif", "1.4 m pixels"),
    ],
)
def test_files_from_other_software(data, count, name, refusal):
    if refusal:
        with pytest.raises(ColonyCountError, match=f"{refusal}.*too coarse"):
            count(data / "mosaics" / name)
    else:
        result = count(data / "mosaics" / name)
        assert result.abundance / result.surveyed_m2 < 0.0005


@pytest.mark.parametrize("colour", [(62, 66, 60), (218, 230, 232)], ids=["rock", "snow"])
def test_faint_density_does_not_add_up_on_bare_ground(write, count, colour):
    rng = np.random.default_rng(0)
    light = 1 + 0.04 * rng.standard_normal((1792, 1792)) * rng.random((56, 56)).repeat(32, 0).repeat(32, 1)
    assert count(write((np.reshape(colour, (3, 1, 1)) * light).clip(1, 255).astype(np.uint8))).abundance < 1


def test_excluded_ground_is_not_surveyed(rgb, plain, write, count, tmp_path):
    surveyed = np.ones(rgb.shape[1:], bool)
    surveyed[203:411, 301:555] = False
    hole = write_vector(tmp_path / "hole.gpkg", [box(301, 203, 555, 411)])
    excluded = count(write(rgb), hole, exclude=hole)
    masked = count(write(with_alpha(rgb, surveyed), colorinterp=RGBA))
    assert (excluded.abundance, excluded.surveyed_m2) == (masked.abundance, masked.surveyed_m2)
    assert excluded.abundance < plain.abundance
    assert np.isnan(read_table(excluded.counts_path, "zones")["abundance"][0])
    assert count(write(rgb), within=hole).surveyed_m2 + excluded.surveyed_m2 == approx(plain.surveyed_m2)


@given(
    crs=st.sampled_from([CRS, "EPSG:4326", "EPSG:3031", "EPSG:3857", FEET]),
    finer=st.floats(1.5, 3),
    angle=st.floats(0, 360),
    layout=st.sampled_from(["plain", "blue first", "16-bit", "float", "float"]),
    white=st.floats(0.03, 1),
    gamma=st.sampled_from([1, 1.8, 2.2, 2.4]),
    glint=st.integers(0, 300),
    mask=st.sampled_from(["alpha", "mask band", "nodata"]),
    tiled=st.booleans(),
)
def test_any_mixture_keeps_the_total(
    rgb, plain, count, tmp_path_factory, crs, finer, angle, layout, white, gamma, glint, mask, tiled
):
    pixels, transform = warped(rgb, crs, finer)
    if crs != "EPSG:4326":
        transform @= Affine.rotation(angle)
    surveyed = pixels[3] > 0
    if layout in ("16-bit", "float"):
        pixels, profile = exposed(pixels[:3], white * 65535 if layout == "16-bit" else white, gamma, glint), {}
        pixels = pixels.clip(1, 65535).round().astype(np.uint16) if layout == "16-bit" else pixels
    else:
        pixels, profile, _ = LAYOUTS[layout](pixels[:3]) if layout != "plain" else (pixels[:3], {}, 0)
    profile |= {"crs": crs, "transform": transform, "tiled": tiled}
    if mask == "alpha":
        pixels = with_alpha(pixels, surveyed)
        profile["colorinterp"] = (*profile.get("colorinterp", RGBA[:3]), "alpha")
    else:
        profile |= {"mask": surveyed} if mask == "mask band" else {"nodata": 0}
    result = count(write_raster(tmp_path_factory.mktemp("mixture") / "mosaic.tif", pixels * surveyed, **profile))
    assert result.abundance == approx(plain.abundance, rel=0.05 if layout in ("16-bit", "float") else 0.03)
    assert result.surveyed_m2 == approx(plain.surveyed_m2, rel=0.005)
