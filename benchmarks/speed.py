"""Time the product as users call it, beside the paper's network in the same run: `make bench`.

Name sections to run only those: `make bench BENCH="forms qgis"`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
import shapely
import torch
from affine import Affine

import colonycount
from colonycount.core.grid import TILE
from colonycount.core.networks import DensityNetwork
from colonycount.core.runtimes import cores
from colonycount.core.simulate import CRS, TRANSFORM, simulate
from colonycount.core.vectors import read_layer

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import DATA
from support.desktop import play
from support.files import command, on_map, resized, write_raster, write_vector

SIDE = 23
# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(*arguments: object, repeats: int = 1) -> tuple[float, float]:
    """Return the median seconds and megabytes of a whole command."""
    lines = [subprocess.check_output([sys.executable, "-c", MEASURE, *command(*arguments)]) for _ in range(repeats)]
    seconds, peak = np.median([[float(word) for word in line.split()] for line in lines], axis=0)
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


@cache
def paper_seconds() -> float:
    """Return the time of the paper's bare forward pass on one tile, in float32 on all cores."""
    network, tile, times = DensityNetwork("paper").eval(), torch.rand(1, 4, TILE, TILE), []
    with torch.inference_mode():
        for _ in range(8):
            start = time.perf_counter()
            cells = network.backbone(tile)[1]
            network.segmentation(cells), network.density(cells)
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


@cache
def colony() -> np.ndarray:
    """Return 106 megapixels in which every tile is crowded: real ones if the data is here."""
    path, tiles = DATA / "penguins" / "07e_0014.tif", []
    if path.exists():
        squares = read_layer(DATA / "penguins" / "labels.gpkg", "polygons")
        crowded = (squares.fields["colony"].values == path.stem) & (squares.fields["count"].values > 300)
        with rasterio.open(path) as dataset:
            for square in squares.geometries[crowded]:
                tiles.append(dataset.read([1, 2, 3], window=dataset.window(*square.bounds).round()))
    tiles = tiles or [simulate(TILE, TILE, seed).rgb for seed in range(20)]
    chosen = np.random.default_rng(0).integers(len(tiles), size=(SIDE, SIDE))
    return np.block([[tiles[index] for index in row] for row in chosen])


@cache
def plain(folder: Path) -> tuple[Path, float, float]:
    """Return the colony as tiled DEFLATE, and the seconds and megabytes of counting it."""
    path = write_raster(folder / "plain.tif", colony(), compress="deflate")
    return path, *timed("count", path, "--out", folder, repeats=3)


def headline(folder: Path) -> None:
    """Compare the whole command with the paper's network."""
    path, seconds, megabytes = plain(folder)
    print(f"Paper's network: {paper_seconds() * 1000:.0f} ms a tile on {cores()} cores")
    print(
        f"count, {SIDE**2} tiles: {seconds:.2f} s, {seconds / SIDE**2 * 1000:.1f} ms a tile, "
        f"{paper_seconds() * SIDE**2 / seconds:.0f} times faster, {megabytes:.0f} MB"
    )
    start = time.perf_counter()
    colonycount.count(path, out=folder)
    print(f"From Python: {(time.perf_counter() - start) / seconds:.2f} of the command's time")
    tile = write_raster(folder / "tile.tif", colony()[:, :TILE, :TILE], compress="deflate")
    print(f"One tile: {timed('count', tile, '--out', folder, repeats=3)[0]:.2f} s")


def forms(folder: Path) -> None:
    """Compare other forms of the same ground, and other options, with plain tiled DEFLATE."""
    path, baseline, _ = plain(folder)
    rgb, half = colony(), colony()[:, : 8 * TILE, : 8 * TILE]

    def show(name: str, *arguments: object, tiles: int = SIDE**2) -> None:
        seconds, megabytes = timed("count", *arguments, "--out", folder)
        print(f"{name}: {seconds / tiles / (baseline / SIDE**2):.2f} of plain's time a tile, {megabytes:.0f} MB")

    show("Striped", write_raster(folder / "form.tif", rgb, compress="deflate", tiled=False))
    show("JPEG", write_raster(folder / "form.tif", rgb, compress="jpeg", photometric="ycbcr"))
    show("LZW", write_raster(folder / "form.tif", rgb, compress="lzw"))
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
    degrees = Affine(0.12 / 111_470, 0, -57, 0, -0.12 / 111_470, -63)
    show(
        "Degrees",
        write_raster(
            folder / "form.tif", resized(rgb, 2.2, 1)[0], compress="deflate", crs="EPSG:4326", transform=degrees
        ),
    )
    show("With --points", path, "--points")
    corners = np.random.default_rng(0).uniform(0, SIDE * TILE, (2, 50_000))
    show(
        "With 50,000 zones",
        path,
        "--zones",
        write_vector(folder / "zones.gpkg", on_map(shapely.box(*corners, *corners + 30))),
    )
    fine, transform = resized(half, 4, 4)
    same = timed("count", write_raster(folder / "form.tif", half, compress="deflate"), "--out", folder)[0]
    for overviews in ((), (2, 4)):
        write_raster(
            folder / "form.tif", fine, compress="jpeg", photometric="ycbcr", transform=transform, overviews=overviews
        )
        seconds, megabytes = timed("count", folder / "form.tif", "--out", folder)
        print(f"3 cm JPEG, overviews {overviews}: {seconds / same:.2f} of the same ground at 12 cm, {megabytes:.0f} MB")


def sparse(folder: Path) -> None:
    """Count 60,000 pixels square, of which one part is imaged."""
    profile = {"width": 60_000, "height": 60_000, "count": 3, "dtype": "uint8", "crs": CRS, "transform": TRANSFORM}
    with rasterio.open(
        folder / "sparse.tif", "w", tiled=True, sparse_ok=True, compress="deflate", **profile
    ) as dataset:
        dataset.write(colony(), window=rasterio.windows.Window(20_000, 30_000, *colony().shape[1:]))
    seconds, megabytes = timed("count", folder / "sparse.tif", "--out", folder)
    print(
        f"Sparse 60,000 × 60,000: {seconds / plain(folder)[1]:.2f} of the imaged part's time alone, {megabytes:.0f} MB"
    )


def season(folder: Path) -> None:
    """Compare a survey of forty mosaics with their pixels in one."""
    side, lines = 7 * TILE, ["mosaic,site,date"]
    parts = [
        colony()[:, top : top + side, left : left + side]
        for top, left in np.random.default_rng(0).integers(16, size=(40, 2)) * TILE
    ]
    for number, part in enumerate(parts):
        write_raster(
            folder / f"site{number}.tif",
            part,
            compress="deflate",
            transform=Affine.translation(1000 * number, 0) @ TRANSFORM,
        )
        lines.append(f"site{number}.tif,Site {number},2026-12-01")
    (folder / "table.csv").write_text("\n".join(lines))
    one = write_raster(
        folder / "form.tif", np.block([parts[start : start + 8] for start in range(0, 40, 8)]), compress="deflate"
    )
    whole = timed("count", one, "--out", folder)[0]
    (first, megabytes), (again, _) = (
        timed("survey", folder / "table.csv", "--out", folder / "season") for _ in range(2)
    )
    print(f"40 mosaics of 49 tiles: {first / whole:.2f} of their time in one, {megabytes:.0f} MB; again, {again:.1f} s")


def qgis(folder: Path) -> None:
    """Time the plugin's loading, the button and the toolbox in QGIS desktop."""
    small = write_raster(folder / "small.tif", colony()[:, : 2 * TILE, : 2 * TILE], compress="deflate")
    for path, seconds in ((small, timed("count", small, "--out", folder, repeats=3)[0]), plain(folder)[:2]):
        (place := folder / path.stem).mkdir()
        facts = play("timings", place, sys.executable, mosaic=path)
        print(
            f"{path.name}: the command {seconds:.2f} s; the button {facts['button'] - seconds:+.2f} s, "
            f"the toolbox {facts['toolbox'] - seconds:+.2f} s; loading the plugin {facts['load'] * 1000:.0f} ms; "
            f"the next plot, drawn, at most {max(facts['next_plot']):.2f} s"
        )


if __name__ == "__main__":
    os.environ["PROJ_NETWORK"] = "OFF"
    sections = {section.__name__: section for section in (headline, forms, sparse, season, qgis)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or sections:
            sections[name](Path(scratch))
