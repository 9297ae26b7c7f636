"""The sections of `speed.py` that hold the product to its bars. Each prints a ratio from one run beside its bar."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import rasterio
import torch
from affine import Affine
from dla import PointNetwork
from rasterio.windows import Window
from timing import SIDE, bare_tiles, colony, paper_seconds, seconds_of, timed, write_patches

from colonycount.core.geo.grid import TILE
from colonycount.core.models.file import load_model
from colonycount.core.simulate import TRANSFORM
from colonycount.core.workers import cores
from support.files import resized, write_raster

# A gigapixel is so many patches a side, each so many tiles a side.
PATCHES, PATCH_TILES = 18, 4
FINE_PATCHES = 17
JPEG = {"compress": "jpeg", "photometric": "ycbcr"}


@cache
def plain(folder: Path) -> tuple[Path, float, float]:
    """Return the colony as tiled DEFLATE, and the seconds and megabytes of counting it."""
    path = write_raster(folder / "plain.tif", colony(), compress="deflate", num_threads="all_cpus")
    return path, *timed("count", path, "--out", folder, repeats=3)


def beside_plain(folder: Path, *arguments: object, pairs: int = 1) -> tuple[float, float]:
    """Return a count's time over a plain one's, and its megabytes. They take turns, as a machine's speed drifts."""
    runs = []
    for _ in range(pairs):
        baseline = timed("count", plain(folder)[0], "--out", folder)[0]
        seconds, megabytes = timed("count", *arguments, "--out", folder)
        runs.append((seconds / baseline, megabytes))
    return tuple(np.median(runs, axis=0))


def decoding_seconds(path: Path) -> float:
    """Return the time in which all the cores decode a tiled file, with no start-up."""

    def decode(top: int) -> None:
        with rasterio.open(path) as dataset:
            for left in range(0, dataset.width, 4096):
                dataset.read(window=Window(left, top, 4096, 512).crop(*dataset.shape))

    with rasterio.open(path) as dataset, ThreadPoolExecutor(cores()) as pool:
        return seconds_of(lambda: list(pool.map(decode, range(0, dataset.height, 512))))


def _colony_patch(row: int, column: int) -> np.ndarray:
    top, left = np.random.default_rng([row, column]).integers(SIDE - PATCH_TILES + 1, size=2) * TILE
    return colony()[:, top : top + PATCH_TILES * TILE, left : left + PATCH_TILES * TILE]


def _survey_patch(bare: list[np.ndarray], row: int, column: int) -> np.ndarray:
    """Return colony for 16 of the patches. Each other mirrors one bare tile, so that it has no false edges."""
    if 7 <= row < 11 and 7 <= column < 11:
        return _colony_patch(row, column)
    tile = bare[np.random.default_rng([row, column]).integers(len(bare))]
    return np.pad(tile, [(0, 0), *[(0, (PATCH_TILES - 1) * TILE)] * 2], "symmetric")


def _show_against_paper(name: str, tiles: int, seconds: float, megabytes: float, bar: int) -> None:
    # A shared machine's speed drifts, so the paper's network is timed again beside each command.
    paper = paper_seconds()
    print(
        f"{name}: {paper * tiles / seconds:.0f} times the paper's network ({paper * 1000:.0f} ms a tile; bar {bar}), "
        f"{seconds:.1f} s, {seconds / tiles * 1000:.1f} ms a tile, {megabytes:.0f} MB"
    )


def full_colony(folder: Path) -> None:
    """Compare the whole command with the paper's network, where every tile is crowded."""
    path, seconds, megabytes = plain(folder)
    _show_against_paper("Full colony, 0.1 gigapixel", SIDE**2, seconds, megabytes, 120)
    print(f"  Decoding alone is {decoding_seconds(path) / seconds:.2f} of that")
    giga = write_patches(folder / "giga.tif", _colony_patch, PATCHES, PATCHES)
    _show_against_paper(
        "Full colony, 1 gigapixel", (PATCHES * PATCH_TILES) ** 2, *timed("count", giga, "--out", folder), 120
    )


def survey(folder: Path) -> None:
    """Count a gigapixel that is 95% bare: the rock, snow and floes of the empty `val` tiles."""
    giga = write_patches(folder / "giga.tif", partial(_survey_patch, bare_tiles()), PATCHES, PATCHES)
    tiles = (PATCHES * PATCH_TILES) ** 2
    _show_against_paper("95% bare rock and snow, 1 gigapixel", tiles, *timed("count", giga, "--out", folder), 220)


def points(folder: Path) -> None:
    """Compare `--points` with a plain count, on the crowded colony where it costs most."""
    ratio, megabytes = beside_plain(folder, plain(folder)[0], "--points", pairs=5)
    print(f"--points: {ratio:.2f} times a plain count (bar 1.2), {megabytes:.0f} MB")


def fine(folder: Path) -> None:
    """Compare counting 0.9 gigapixel at 2 cm, without overviews, with decoding it. The ground is enlarged colony."""
    side, times = PATCH_TILES * TILE, 6
    # Enlarged ground is smoother than any photograph, and so would be quicker to decode.
    grain = np.random.default_rng(0).integers(5, size=(side, side), dtype=np.uint8)

    def patch(row: int, column: int) -> np.ndarray:
        top, left = row * side // times, column * side // times
        ground = colony()[:, top : top + side // times, left : left + side // times]
        return np.stack(
            [cv2.add(cv2.resize(band, (side, side), interpolation=cv2.INTER_CUBIC), grain) for band in ground]
        )

    for name, profile in (("JPEG", JPEG), ("DEFLATE", {})):
        path = write_patches(
            folder / "giga.tif",
            patch,
            FINE_PATCHES,
            FINE_PATCHES,
            transform=TRANSFORM @ Affine.scale(1 / times),
            **profile,
        )
        (seconds, megabytes), decoding = timed("count", path, "--out", folder), decoding_seconds(path)
        print(f"2 cm {name}: {seconds / decoding:.2f} times decoding ({decoding:.1f} s; bar 1.4), {megabytes:.0f} MB")


def any_animal(folder: Path) -> None:
    """Compare the whole command with a DLA-34 point network's bare forward pass."""
    network, tile = PointNetwork().eval(), torch.rand(1, 3, TILE, TILE)
    with torch.inference_mode():
        bare = seconds_of(lambda: network(tile), 7)
    using = "--animal-length", f"{load_model('animals').card.animal_pixels * TRANSFORM.a:.3f}m"
    seconds, megabytes = timed("count", plain(folder)[0], *using, "--out", folder)
    times = bare * SIDE**2 / seconds
    print(f"animals: {times:.0f} times DLA-34 ({bare * 1000:.0f} ms a tile; bar 15), {megabytes:.0f} MB")


def forms(folder: Path) -> None:
    """Compare other forms of the same ground with plain tiled DEFLATE, and their memory with its bar."""
    rgb = colony()
    packing = {"compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}

    def show(name: str, path: Path) -> None:
        ratio, megabytes = beside_plain(folder, path)
        print(f"{name}: {ratio:.2f} of plain's time, {megabytes:.0f} MB (bar 1,000)")

    show("Striped", write_raster(folder / "form.tif", rgb, tiled=False, **packing))
    show("JPEG", write_raster(folder / "form.tif", rgb, **JPEG))
    show("LZW", write_raster(folder / "form.tif", rgb, compress="lzw", num_threads="all_cpus"))
    show("PNG", write_raster(folder / "form.png", rgb, driver="PNG", zlevel=1))
    step = SIDE * TILE // 32
    parts = [
        write_raster(
            folder / f"{x}_{y}.tif",
            rgb[:, y : y + step, x : x + step],
            compress="deflate",
            transform=TRANSFORM @ Affine.translation(x, y),
        )
        for y, x in np.indices((32, 32)).reshape(2, -1).T * step
    ]
    subprocess.run(["gdalbuildvrt", "-q", folder / "form.vrt", *parts], check=True)
    show("VRT of 1,024 files", folder / "form.vrt")
    # Square in degrees, as programs write it: at 63°S that is 2.2 times as many columns.
    place = {"crs": "EPSG:4326", "transform": Affine(0.12 / 111_470, 0, -57, 0, -0.12 / 111_470, -63)}
    show("Degrees", write_raster(folder / "form.tif", resized(rgb, 2.2, 1)[0], **place, **packing))
    # The wider a striped file is, the more of it must be held.
    patch = partial(_survey_patch, bare_tiles())
    giga = write_patches(folder / "giga.tif", patch, PATCHES * 2 // 3, PATCHES * 3 // 2, tiled=False)
    show("Striped, at ten times the size and 95% bare", giga)


BARS = (full_colony, survey, points, fine, any_animal, forms)
