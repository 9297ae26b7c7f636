"""Time every feature but a plain count from the shell, the toolbox, Python and the panel, beside its floor.

`python benchmarks/features.py [--cpu] [SECTION...]`. With `--cpu` the seconds are the processor's, for a busy machine.
A floor is starting Python with the feature's libraries, and the work in `floors.py`. "Python" is the command called in
a process that has started already. The inputs are real imagery that no other speed benchmark uses.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import floors
import numpy as np
import rasterio
import shapely
from affine import Affine
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback

from colonycount.core.geo.grid import TILE
from colonycount.core.geo.vectors import read_layer
from colonycount.core.simulate import TRANSFORM
from colonycount.plugin.engine.interpreters import Support, find_engine
from colonycount.plugin.provider import Provider

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import DATA
from support.desktop import play
from support.fieldwork import call, sql
from support.files import command, on_map, write_raster, write_vector

COLONY = "05c_0023"
SITES, ZONES_IN_SITE = 100, 10
ELEPHANT_CM, ELEPHANT_PLACE = 300, TRANSFORM @ Affine.scale(0.15 / 0.12)
TEACHING_STEPS = 60
CHARTS = ("matplotlib.figure",)
IS_CPU = "--cpu" in sys.argv


@dataclass(frozen=True)
class Feature:
    """One thing that a user does.

    Attributes:
        name: What to call it.
        words: Its command.
        algorithm: Its name in the toolbox.
        parameters: Its parameters there.
        libraries: Those that it needs beyond every command's.
        work: The rest of its floor.
    """

    name: str
    words: Sequence[object]
    algorithm: str
    parameters: dict[str, Any]
    libraries: tuple[str, ...] = ()
    work: Callable[[], None] = lambda: None


def seconds_of(work: Callable[[], object]) -> float:
    """Return the time of a call, with that of the processes that it starts."""
    clock = (lambda: sum(os.times()[:4])) if IS_CPU else time.perf_counter
    start = clock()
    work()
    return clock() - start


@cache
def start_seconds(*libraries: str) -> float:
    """Return the time that starting takes once the disk has been read."""
    return min(seconds_of(partial(floors.start, *libraries)) for _ in range(2))


def measure(feature: Feature, out: Path) -> None:
    """Run a feature each way, every time on the folder `out` as it was, and print a line."""

    def in_toolbox() -> None:
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"colonycount:{feature.algorithm}")
        parameters = {name: str(one) if isinstance(one, Path) else one for name, one in feature.parameters.items()}
        context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
        assert algorithm.run(parameters, context, feedback)[1], feedback.textLog()

    def in_python() -> None:
        answer = call(*feature.words)
        assert not answer.status, answer.errors

    in_shell = partial(subprocess.run, command(*feature.words), check=True, capture_output=True)
    out.mkdir(exist_ok=True)
    before, times = shutil.copytree(out, out.with_name("before")), []
    # The ways differ by a start, which is lost in a whole season's minutes.
    is_long = out.name == f"season{SITES}"
    for way in (in_shell,) if is_long else (in_shell, in_toolbox, in_python):
        shutil.rmtree(out)
        shutil.copytree(before, out)
        times.append(seconds_of(way))
    shutil.rmtree(before)
    floor = start_seconds(*feature.libraries) + seconds_of(feature.work)
    cells = [f"{seconds:7.2f} s {seconds / floor:5.2f}" for seconds in times]
    print(f"{feature.name:44}{floor:7.2f} s {' '.join(cells)}", flush=True)


@cache
def penguin_tiles() -> list[np.ndarray]:
    """Return the labelled tiles of one colony, crowded and bare alike."""
    squares = read_layer(DATA / "penguins" / "labels.gpkg", "polygons")
    with rasterio.open(DATA / "penguins" / f"{COLONY}.tif") as dataset:
        own = squares.geometries[squares.fields["colony"].values == COLONY]
        return [dataset.read([1, 2, 3], window=dataset.window(*square.bounds).round()) for square in own]


def colony(path: Path, side: int, seed: int = 0, place: Affine = TRANSFORM) -> Path:
    """Write a mosaic of so many tiles a side."""
    chosen = np.random.default_rng(seed).integers(len(penguin_tiles()), size=(side, side))
    pixels = np.block([[penguin_tiles()[index] for index in row] for row in chosen])
    return write_raster(path, pixels, compress="deflate", zlevel=1, transform=place)


def blobs(number: int, side: int, place: Affine = TRANSFORM) -> np.ndarray:
    """Return round zones that together cover about half of a mosaic of so many tiles a side."""
    centres = np.random.default_rng(number).uniform(0, side * TILE, (number, 2))
    return on_map(shapely.buffer(shapely.points(centres), side * TILE * 0.45 / number**0.5), place)


def write_zones(path: Path, shapes: np.ndarray) -> Path:
    """Write polygons with names."""
    return write_vector(path, shapes, geometry_type="Polygon", name=[f"Zone {index}" for index in range(len(shapes))])


@cache
def counted(folder: Path, side: int) -> Path:
    """Return a folder that holds the count of a colony, with dots."""
    call("count", colony(folder / f"colony{side}.tif", side), "--points", "--out", folder / f"counted{side}")
    return folder / f"counted{side}"


def zones(folder: Path) -> None:
    """Time new zones on an old count."""
    for side, number in ((2, 5), (16, 20), (16, 10_000)):
        out = shutil.copytree(counted(folder, side), folder / f"zones{number}")
        density, new = out / f"colony{side}_density.tif", out / "new.gpkg"
        shapes = write_zones(folder / f"zones{number}.gpkg", blobs(number, side))
        feature = Feature(
            f"zones: {number:,} on {side**2} tiles with dots",
            ("zones", density, "--zones", shapes, "--counts-file", new, "--out", out),
            "abundance",
            {"INPUT": density, "ZONES": shapes, "OUTPUT_COUNTS": new},
            work=partial(floors.densities, out),
        )
        measure(feature, out)


def hand_in(name: str, counts: Path, *more: str) -> None:
    """Time the report and the archive of a count or a season."""
    out, read = counts.parent, partial(floors.densities, counts.parent)
    report, archive = out / "report.html", out / "archive.zip"
    parameters = {"COUNTS": counts, "OUTPUT": report}
    measure(Feature(f"report: {name}", ("report", counts), "report", parameters, CHARTS, read), out)
    said = {"creator": "Ana", "scientific-name": "Pygoscelis papua"} | dict(zip(("site", "date"), more, strict=False))
    words = ("export", counts, "--format", "darwin-core", "--licence", "CC-BY", "--out", archive)
    options = [f"--{option}={value}" for option, value in said.items()]
    parameters = {option.upper().replace("-", "_"): value for option, value in said.items()}
    measure(
        Feature(f"export: {name}", (*words, *options), "export", parameters | {"COUNTS": counts, "OUTPUT": archive}),
        out,
    )


def checks(folder: Path) -> None:
    """Time each step of a check in two rounds, without learning, and then handing it in."""
    for side in (3, 16):
        out = shutil.copytree(counted(folder, side), folder / f"check{side}")
        counts, size = out / f"colony{side}_counts.gpkg", f"{side**2} tiles"
        step = partial(Feature, work=partial(floors.densities, out))
        draw = ("check", "draw", counts, "--unit", "adults", "--precision", 3, "--seed", 1, "--no-learn")
        drawing = {"COUNTS": counts, "OWN_UNIT": "adults", "PRECISION": 3, "SEED": 1, "LEARN": False}
        measure(step(f"check, first round: {size}", draw, "checkdraw", drawing), out)
        sql(counts, "UPDATE plots SET hand_count = round(abundance * (0.6 + fid % 7 / 8.0))")
        estimate = ("check", "estimate", counts), "checkestimate", {"COUNTS": counts}, CHARTS
        measure(step(f"check, estimate: {size}", *estimate), out)
        measure(
            step(f"check, effort of the next: {size}", (*draw, "--preview"), "checkdraw", drawing | {"PREVIEW": True}),
            out,
        )
        hand_in(size, counts, "Cape", "2026-12-01")
        measure(step(f"check, next round: {size}", draw, "checkdraw", drawing, CHARTS), out)


@cache
def season_table(folder: Path, sites: int) -> tuple[Path, Path]:
    """Return a survey table, in which every tenth site was flown the year before too, and its zones."""
    (own := folder / f"sites{sites}").mkdir()
    lines, shapes = ["mosaic,site,date"], []
    for site in range(sites):
        place = Affine.translation(1000 * site, 0) @ TRANSFORM
        shapes += list(blobs(ZONES_IN_SITE, 2, place))
        for year in (2026,) if site % 10 else (2025, 2026):
            lines.append(f"{colony(own / f'{site}_{year}.tif', 2, site, place).name},Site {site},{year}-12-01")
    (own / "table.csv").write_text("\n".join(lines))
    return own / "table.csv", write_zones(own / "zones.gpkg", np.array(shapes))


def seasons(folder: Path) -> None:
    """Time a season: counted, given zones, compared, checked and handed in."""
    for sites in (1, SITES):
        table, shapes = season_table(folder, sites)
        out, size = folder / f"season{sites}", f"{sites} sites"
        season, read = out / "season.gpkg", partial(floors.densities, out)
        words, parameters = ("survey", table, "--points", "--out", out), {"TABLE": table, "OUTPUT_FOLDER": out}
        network = partial(floors.network, table.parent.glob("*.tif"))
        measure(Feature(f"survey: {size}", words, "survey", parameters, ("onnxruntime",), network), out)
        zoned = (*words, "--zones", shapes), "survey", parameters | {"ZONES": shapes}
        measure(Feature(f"survey again, new zones: {size}", *zoned, work=read), out)
        measure(Feature(f"compare: {size}", ("compare", season), "compare", {"SEASON": season}, CHARTS, read), out)
        hand_in(size, season)
        draw = ("check", "draw", season, "--unit", "adults", "--plots", 150, "--seed", 1)
        drawing = {"COUNTS": season, "OWN_UNIT": "adults", "PLOTS": 150, "SEED": 1}
        measure(Feature(f"check, first round: {size}", draw, "checkdraw", drawing, work=read), out)


@cache
def savanna(folder: Path, side: int) -> tuple[Path, Path]:
    """Return a mosaic of so many crops of savanna a side, and its elephants."""
    files = sorted((DATA / "elephants").glob("*.jpg"))
    rows = np.genfromtxt(DATA / "elephants" / "points.csv", delimiter=",", names=True, dtype=None)
    crop, crops, points = 2 * TILE, [], []
    for index in range(side**2):
        with rasterio.open(file := files[index % len(files)]) as dataset:
            crops.append(dataset.read(window=((0, crop), (0, crop)), boundless=True))
        own = rows[(rows["image"] == file.name) & (rows["x"] < crop) & (rows["y"] < crop)]
        points += list(shapely.points(own["x"] + index % side * crop, own["y"] + index // side * crop))
    pixels = np.block([crops[start : start + side] for start in range(0, side**2, side)])
    mosaic = write_raster(folder / f"savanna{side}.tif", pixels, compress="deflate", zlevel=1, transform=ELEPHANT_PLACE)
    labels = on_map(np.array(points), ELEPHANT_PLACE)
    return mosaic, write_vector(folder / f"elephants{side}.gpkg", labels, geometry_type="Point")


def teaching(folder: Path) -> None:
    """Time the general model's count, its suggestions, and a short round of teaching it."""
    model = ("--model", "animals", "--animal-length", f"{ELEPHANT_CM}cm")
    for side in (1, 6):
        (mosaic, _), out = savanna(folder, side), folder / f"teaching{side}"
        counting = {"INPUT": mosaic, "MODEL": "animals", "ANIMAL_LENGTH": ELEPHANT_CM}
        floor = ("onnxruntime",), partial(floors.network, [mosaic], ELEPHANT_CM / 100)
        size = f"{(side * 2 * TILE) ** 2 / 1e6:.0f} megapixels"
        outputs = {"OUTPUT_DENSITY": out / "d.tif", "OUTPUT_COUNTS": out / "c.gpkg", "POINTS": True}
        words = ("count", mosaic, *model, "--points", "--out", out)
        measure(Feature(f"count with animals: {size}", words, "count", counting | outputs, *floor), out)
        words = ("suggest", mosaic, *model, "--out", out / "s.gpkg")
        measure(Feature(f"suggest: {size}", words, "suggest", counting | {"OUTPUT": out / "s.gpkg"}, *floor), out)
    (mosaic, labels), taught = savanna(folder, 3), out / "taught.ccmodel"
    words = ("train", mosaic, "--labels", labels, "--whole-images", "--from", "animals", *model[2:], "--out", taught)
    lesson = {"INPUTS": [str(mosaic)], "LABEL_FILE": labels, "WHOLE_IMAGES": True, "OUTPUT": taught}
    lesson |= {"MODEL": "animals", "ANIMAL_LENGTH": ELEPHANT_CM, "STEPS": TEACHING_STEPS}
    floor = ("torch", "onnxruntime"), partial(floors.teaching, TEACHING_STEPS)
    measure(
        Feature(f"teach: {TEACHING_STEPS} steps", (*words, "--steps", TEACHING_STEPS), "train", lesson, *floor), out
    )


def photographs(folder: Path) -> None:
    """Time the stitching of two real flights. `flights.py speed` has large ones."""
    for name in ("beach", "thermal-sheep"):
        flight, out = DATA / "flights" / name, folder / name
        files = [path for path in flight.iterdir() if path.suffix.lower() == ".jpg"]
        feature = Feature(
            f"stitch: {len(files)} photographs",
            ("stitch", flight, "--out", out),
            "stitch",
            {"INPUT": flight, "OUTPUT_FOLDER": out},
            ("cv2", "scipy.optimize"),
            partial(floors.decoding, files),
        )
        measure(feature, out)


def panel(folder: Path) -> None:
    """Time the panel in QGIS desktop, from each click until the map is drawn, beside the floor of a count."""
    if not (season := folder / f"season{SITES}" / "season.gpkg").exists():
        table, shapes = season_table(folder, SITES)
        call("survey", table, "--zones", shapes, "--points", "--out", season.parent)
    mosaic = Path(counted(folder, 16).with_name("colony16.tif"))
    floor = start_seconds("onnxruntime") + seconds_of(partial(floors.network, [mosaic]))
    (folder / "panel").mkdir()
    facts = play("panel_timings", folder / "panel", sys.executable, mosaic=mosaic, season=season, screen=(1366, 768))
    for name, clocks in facts.items():
        print(f"{'panel, ' + name:44}{floor:7.2f} s {clocks[IS_CPU]:7.2f} s {clocks[IS_CPU] / floor:5.2f}", flush=True)


def main(names: list[str]) -> None:
    """Run some sections, or all."""
    os.environ |= {"PROJ_NETWORK": "OFF", "QT_QPA_PLATFORM": "offscreen", "COLONYCOUNT_PYTHON": sys.executable}
    application, provider = QgsApplication([], False), Provider()
    application.initQgis()
    application.processingRegistry().addProvider(provider)
    find_engine(Support.TRAINING)
    sections = {section.__name__: section for section in (zones, checks, seasons, teaching, photographs, panel)}
    print(f"{'Seconds, and their ratios to the floor':44}{'floor':>9} {'shell':>15} {'toolbox':>15} {'Python':>15}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or sections:
            sections[name](Path(scratch))
    sys.stdout.flush()
    # QGIS would crash as Python frees its objects in no order.
    os._exit(0)


if __name__ == "__main__":
    main([word for word in sys.argv[1:] if word != "--cpu"])
