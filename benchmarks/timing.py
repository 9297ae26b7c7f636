"""What the speed benchmarks share: the clock for each interface, the paper's network, and the ground."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
import torch
from rasterio.windows import Window
from usage import usage_of

from colonycount.core.geo.grid import TILE
from colonycount.core.geo.vectors import read_layer
from colonycount.core.models.networks import DensityNetwork
from colonycount.core.simulate import CRS, TRANSFORM, simulate

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import DATA
from support.files import command

SIDE = 23
_PROFILE = {"count": 3, "dtype": "uint8", "crs": CRS, "transform": TRANSFORM, "tiled": True, "bigtiff": "yes"}
_PROFILE |= {"compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}


def timed(*arguments: object, repeats: int = 1) -> tuple[float, float]:
    """Return the median seconds and megabytes of a whole command."""
    seconds, _, megabytes = np.median([usage_of(*command(*arguments)) for _ in range(repeats)], axis=0)
    return seconds, megabytes


def in_toolbox(algorithm: str, **parameters: object) -> float:
    """Return the seconds of an algorithm in a QGIS that is already running."""
    script = Path(__file__).with_name("toolbox.py")
    return float(subprocess.check_output([sys.executable, script, algorithm, json.dumps(parameters, default=str)]))


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def paper_seconds() -> float:
    """Return the time of the paper's bare forward pass on one tile, in float32 on all cores."""
    network, tile = DensityNetwork("paper").eval(), torch.rand(1, 4, TILE, TILE)

    @torch.inference_mode()
    def forward() -> None:
        cells = network.backbone(tile)[1]
        network.segmentation(cells), network.density(cells)

    return seconds_of(forward, 7)


def real_tiles(is_wanted: Callable[[dict], bool]) -> list[np.ndarray]:
    """Return the penguins' tiles whose `colony`, `split` and `count` are wanted, if the data is here."""
    labels, tiles = DATA / "penguins" / "labels.gpkg", []
    if labels.exists():
        squares = read_layer(labels, "polygons")
        for square, row in zip(squares.geometries, squares.rows(), strict=True):
            if is_wanted(row):
                with rasterio.open(labels.with_name(f"{row['colony']}.tif")) as dataset:
                    tiles.append(dataset.read([1, 2, 3], window=dataset.window(*square.bounds).round()))
    return tiles


@cache
def colony() -> np.ndarray:
    """Return 106 megapixels in which every tile is crowded: real ones if the data is here."""
    tiles = real_tiles(lambda row: row["colony"] == "07e_0014" and row["count"] > 300)
    tiles = tiles or [simulate(TILE, TILE, seed).rgb for seed in range(20)]
    chosen = np.random.default_rng(0).integers(len(tiles), size=(SIDE, SIDE))
    return np.block([[tiles[index] for index in row] for row in chosen])


@cache
def bare_tiles() -> list[np.ndarray]:
    """Return the `val` tiles that have no labelled bird and no black wedge, or else simulated ground."""
    tiles = real_tiles(lambda row: row["split"] == "val" and not row["count"])
    tiles = [tile for tile in tiles if tile.any(axis=0).mean() > 0.99]
    return tiles or [np.tile(simulate(TILE, TILE).rgb[:, :32], (1, TILE // 32, 1))]


def write_patches(
    path: Path, patch: Callable[[int, int], np.ndarray], rows: int, columns: int, **changes: object
) -> Path:
    """Write a mosaic too large to hold, as tiled DEFLATE by default, from the square patch at each row and column."""
    side = patch(0, 0).shape[1]
    with rasterio.open(path, "w", width=columns * side, height=rows * side, **_PROFILE | changes) as dataset:
        for row in range(rows):
            strip = np.concatenate([patch(row, column) for column in range(columns)], axis=2)
            dataset.write(strip, window=Window(0, row * side, columns * side, side))
    return path


def write_copies(path: Path, width: int, height: int, corners: list[tuple[int, int]]) -> Path:
    """Write a tiled DEFLATE mosaic that holds the colony at each corner, and nothing elsewhere."""
    with rasterio.open(path, "w", width=width, height=height, sparse_ok=True, **_PROFILE) as dataset:
        for corner in corners:
            dataset.write(colony(), window=Window(*corner, *colony().shape[1:]))
    return path
