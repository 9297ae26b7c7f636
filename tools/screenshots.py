"""Take the manual's screenshots in QGIS desktop, on a simulated colony: `make screenshots`."""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from colonycount.core.simulate import simulate

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import ROOT, desktop
from support.clips import swim, write_labels, write_video
from support.fieldwork import call, check_all
from support.files import box, on_map, run, write_vector
from support.flock import PLACE, write_flock

play = partial(desktop.play, pictures=True)


def _stations(folder: Path) -> dict[str, object]:
    """Return five simulated camera stations, and a model that has learned their fish."""
    counts = [np.round(most * np.sin(np.linspace(0, 2.6, 120)) ** 2).astype(int) for most in (7, 2, 4, 1, 9)]
    clips = {f"reef{seed + 1}": swim(own, (480, 288), seed) for seed, own in enumerate(counts)}
    videos = [write_video(folder / f"{name}.mp4", frames) for name, (frames, _) in clips.items()]
    labels = write_labels(folder / "fish.csv", **{name: points for name, (_, points) in clips.items()})
    run("video", "train", *videos[1:], "--labels", labels, "--steps", 150, "--out", folder / "fish.ccmodel")
    places = on_map(shapely.points([(0, 0), (900, 200), (400, 700), (1200, 900), (-300, 1000)]))
    stations = write_vector(
        folder / "cameras.gpkg", places, geometry_type="Point", video=[path.name for path in videos]
    )
    fish = {name: [xy.tolist() for xy in points] for name, (_, points) in list(clips.items())[:3]}
    return {"stations": stations, "model": folder / "fish.ccmodel", "fish": fish, "bream": 2}


def _teach_and_correct(folder: Path) -> None:
    geese, ends = write_flock(mosaic := folder / "simulated_geese.tif", 2400, 1600)
    zone = on_map(shapely.Polygon([(200, 150), (2000, 100), (2250, 900), (1200, 1300), (150, 1000)]), PLACE)
    zones = write_vector(folder / "meadow.gpkg", [zone], geometry_type="Polygon", name=["Meadow"])
    scene = {"mosaic": mosaic, "zones": zones, "animals": geese, "ends": ends, "reach": 0.3, "screen": (1366, 768)}
    facts = play("teach", folder, sys.executable, animal="geese", squares=13, screens=5, **scene)
    if facts["pictured_dots"] < 2:
        raise SystemExit("None of the last squares has animals to show. Play more of them.")


def _print_map(folder: Path, mosaic: Path, zones: Path, birds: np.ndarray) -> None:
    counts = call("count", mosaic, "--zones", zones, "--out", folder / "checked").result["counts_path"]
    check_all(counts, birds, "--unit", "nests")
    play("hand_in", folder, sys.executable, mosaic=mosaic, results={"checked": counts})
    (folder / "checked_layout.png").rename(folder / "layout.png")


def _pictures_in_the_manual() -> set[str]:
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    return {name for page in pages for name in re.findall(r"images/(\w+)\.png", page.read_text(encoding="utf-8"))}


def main(out: Path) -> None:
    """Play a first count, a hand check, a printed map, a lesson and a video count, and keep some of their pictures."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        colony = simulate(1344, 1120, seed=2)
        mosaic = colony.save(folder / "simulated_colony.tif")
        shapes = [box(40, 40, 660, 540), box(680, 40, 1300, 540), box(40, 560, 1300, 1080)]
        zones = write_vector(folder / "zones.gpkg", shapes, geometry_type="Polygon", name=["West", "East", "South"])
        play(
            "first_count",
            folder,
            mosaic=mosaic,
            zones=zones,
            kit=desktop.download_wheels(folder / "kit"),
            screen=(1366, 768),
        )
        birds = shapely.get_coordinates(on_map(shapely.points(colony.birds))).tolist()
        play("begin_check", folder, mosaic=mosaic, birds=birds)
        _print_map(folder, mosaic, zones, colony.birds)
        _teach_and_correct(folder)
        play("stations", folder, sys.executable, **_stations(folder))
        for name in _pictures_in_the_manual():
            picture = Image.open(folder / f"{name}.png").convert("RGB")
            picture.quantize(method=Image.Quantize.FASTOCTREE).save(out / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
