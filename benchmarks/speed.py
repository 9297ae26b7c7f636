"""Time the product as users call it, beside the paper's networks in the same run: `make bench`.

Name sections to run only those: `make bench BENCH="forms qgis"`. `python benchmarks/speed.py bars` runs just
the sections of `bars.py`, which take about ten minutes on two quiet cores, and 4 GB of temporary files.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import deployment
import numpy as np
import shapely
import torch
from affine import Affine
from bars import BARS, beside_plain, plain
from distributed import LocalCluster
from species import SQUARES, Trial
from timing import DATA, SIDE, colony, in_toolbox, seconds_of, timed, write_copies

import colonycount
from colonycount.core.geo.grid import TILE
from colonycount.core.simulate import TRANSFORM, simulate
from colonycount.core.video.network import VimocNet
from colonycount.core.workers import cores
from support.clips import swim, write_video
from support.desktop import play
from support.fieldwork import sql
from support.files import box, on_map, write_raster, write_vector


def interfaces(folder: Path) -> None:
    """Time small and large jobs from the shell, the toolbox and Python."""
    path, side, rng = plain(folder)[0], SIDE * TILE, np.random.default_rng(0)
    corners, turn = rng.uniform(0, side, (2, 50_000)), np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    radius = side * (0.4 + 0.05 * np.sin(300 * turn))
    wiggly = shapely.Polygon(side / 2 + (radius * np.array([np.cos(turn), np.sin(turn)])).T)
    many, one = (
        write_vector(folder / f"{name}.gpkg", on_map(shapes), geometry_type="Polygon")
        for name, shapes in (("many", shapely.box(*corners, *corners + 30)), ("one", np.array([wiggly])))
    )
    giga = write_copies(folder / "giga.tif", 5 * side, 2 * side, (np.indices((5, 2)).reshape(2, -1).T * side).tolist())
    jobs = {
        "One tile": (write_raster(folder / "tile.tif", colony()[:, :TILE, :TILE], compress="deflate"), None, False),
        "0.1 gigapixel": (path, None, False),
        "  with 50,000 zones": (path, many, False),
        "  with one zone of 100,000 vertices": (path, one, False),
        "  with points": (path, None, True),
        "1 gigapixel": (giga, None, False),
    }
    for name, (mosaic, zones, points) in jobs.items():
        shell = timed("count", mosaic, *["--zones", zones] * bool(zones), *["--points"] * points, "--out", folder)
        toolbox = in_toolbox("count", INPUT=mosaic, ZONES=zones, POINTS=points)
        python = seconds_of(lambda job=(mosaic, zones), points=points: colonycount.count(*job, folder, points=points))
        _show_three(name, shell, toolbox, python)
    giga.unlink()
    (small := folder / "small").mkdir()
    paths = [
        write_raster(
            small / f"{number}.tif",
            colony()[:, top : top + 2 * TILE, left : left + 2 * TILE],
            compress="deflate",
            transform=Affine.translation(200 * number, 0) @ TRANSFORM,
        )
        for number, (top, left) in enumerate(rng.integers(SIDE - 1, size=(200, 2)) * TILE)
    ]
    python = seconds_of(lambda: [colonycount.count(path, out=folder / "python") for path in paths])
    shell = timed("count", *paths, "--out", folder / "shell")
    _show_three("200 mosaics of 4 tiles", shell, in_toolbox("countfolder", INPUT=small), python)


def _show_three(name: str, shell: tuple[float, float], toolbox: float, python: float) -> None:
    print(f"{name}: shell {shell[0]:.2f} s in {shell[1]:.0f} MB, toolbox {toolbox:.2f} s, Python {python:.2f} s")


def sparse(folder: Path) -> None:
    """Count 60,000 pixels square of which one part is imaged."""
    path = write_copies(folder / "form.tif", 60_000, 60_000, [(20_000, 30_000)])
    ratio, megabytes = beside_plain(folder, path)
    print(f"Sparse 60,000 × 60,000: {ratio:.2f} of the imaged part's time, {megabytes:.0f} MB")


def cluster(folder: Path) -> None:
    """Compare a local cluster of one process a core with a plain run."""
    path = plain(folder)[0]
    baseline = timed("count", path, "--out", folder, repeats=3)[0]
    # Dask leaves its workers' thread and memory settings in the environment, where they would slow every later command.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=cores(), threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
    ):
        seconds = timed("count", path, "--scheduler", workers.scheduler_address, "--out", folder, repeats=3)[0]
    print(f"Through a local cluster: {seconds / baseline:.2f} of a plain run's time")


def training(folder: Path) -> None:
    """Time a step of fine-tuning, and how well `--minutes` is kept."""
    scene = simulate(1344, 896)
    mosaic = scene.save(folder / "lesson.tif")
    labels = write_vector(folder / "lesson.gpkg", on_map(shapely.points(scene.birds)), geometry_type="Point")
    lesson = ("train", mosaic, "--labels", labels, "--whole-images", "--out", folder / "m.ccmodel")
    one, many = (timed(*lesson, "--steps", steps)[0] for steps in (1, 201))
    toolbox = in_toolbox("train", INPUTS=[mosaic], LABEL_FILE=labels, WHOLE_IMAGES=True, MINUTES=0.25)
    print(f"A training step: {(many - one) * 5:.0f} ms, after {one:.1f} s; 15 s in the toolbox took {toolbox:.1f} s")


def teaching(folder: Path) -> None:
    """Time a round of teaching `animals` real birds, with default settings."""
    if not DATA.exists():
        print("A round of teaching: not measured, for want of the real data")
        return
    trial = Trial("birds", folder, released=None)
    trial.start = "animals"
    squares = trial.suggest(trial.start, SQUARES, [])[0]
    seconds = seconds_of(lambda: trial.teach(squares, seed=0), 3)
    print(f"Teaching {len(squares)} squares with {len(trial.labels(squares))} birds: {seconds:.0f} s")


def video(folder: Path) -> None:
    """Compare `video count` with the paper size's bare network, and with decoding alone."""
    network, frame, flow = VimocNet("paper").eval(), torch.rand(1, 3, 360, 640) * 255, torch.zeros(1, 2, 360, 640)
    with torch.inference_mode():
        before = network.encode(frame)
        paper = seconds_of(lambda: network(before, network.encode(frame), flow), 3)
    clip = write_video(folder / "clip.mp4", swim([8] * 50, (640, 360))[0] * 20)
    seconds, megabytes = timed("video", "count", clip, "--out", folder)
    stations = write_vector(folder / "stations.gpkg", [shapely.Point(0, 0)], geometry_type="Point", video=[clip.name])
    toolbox = in_toolbox("video", STATIONS=stations, FIELD="video")
    print(
        f"Video, 640 × 360: {1000 / seconds:.0f} frames a second, {paper * 1000 / seconds:.0f} times the paper size's "
        f"{1 / paper:.2f}, {megabytes:.0f} MB; the toolbox {1000 / toolbox:.0f} a second"
    )
    deployment.main(folder)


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


def check(folder: Path) -> None:
    """Compare an estimate of 2,500 zones from 600 plots with the count itself."""
    side = 10 * TILE
    mosaic = write_raster(folder / "check.tif", colony()[:, :side, :side], compress="deflate")
    corners = np.indices((50, 50)).reshape(2, -1).T * side / 50
    zones = write_vector(folder / "check.gpkg", [box(*corner, *corner + side / 50) for corner in corners])
    counting, counts = timed("count", mosaic, "--zones", zones, "--out", folder)[0], folder / "check_counts.gpkg"
    timed("check", "draw", counts, "--unit", "nests", "--plots", 600, "--seed", 1)
    sql(counts, "UPDATE plots SET hand_count = round(abundance)")
    estimating = timed("check", "estimate", counts, repeats=3)[0]
    print(f"2,500 zones and 600 plots: {estimating:.1f} s, {estimating / counting:.2f} of the count's time")


def qgis(folder: Path) -> None:
    """Time the plugin's loading, the button and the toolbox in QGIS desktop."""
    small = write_raster(folder / "small.tif", colony()[:, : 2 * TILE, : 2 * TILE], compress="deflate")
    for path, seconds in ((small, timed("count", small, "--out", folder, repeats=3)[0]), plain(folder)[:2]):
        (place := folder / f"qgis_{path.stem}").mkdir()
        facts = play("timings", place, sys.executable, mosaic=path)
        print(
            f"{path.name}: the command {seconds:.2f} s; the button {facts['button'] - seconds:+.2f} s, "
            f"the toolbox {facts['toolbox'] - seconds:+.2f} s; loading the plugin {facts['load'] * 1000:.0f} ms; "
            f"the next plot, drawn, at most {max(facts['next_plot']):.2f} s"
        )


if __name__ == "__main__":
    os.environ["PROJ_NETWORK"] = "OFF"
    others = (interfaces, sparse, cluster, training, teaching, video, season, check, qgis)
    sections = {section.__name__: [section] for section in (*BARS, *others)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or sections:
            for section in BARS if name == "bars" else sections[name]:
                section(Path(scratch))
                sys.stdout.flush()
