"""Take the manual's screenshots in QGIS desktop, on a simulated colony: `make screenshots`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from colonycount.core.simulate import simulate

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.clips import swim, write_labels, write_video
from support.desktop import download_wheels, play
from support.files import box, on_map, run, write_vector


def _stations(folder: Path) -> dict[str, Path]:
    """Return five simulated camera stations, and a model that has learned their fish."""
    counts = [np.round(most * np.sin(np.linspace(0, 2.6, 120)) ** 2).astype(int) for most in (7, 2, 4, 1, 9)]
    clips = [swim(own, (480, 288), seed) for seed, own in enumerate(counts)]
    videos = [write_video(folder / f"{number}.mp4", frames) for number, (frames, _) in enumerate(clips)]
    labels = write_labels(folder / "fish.csv", **{str(number): points for number, (_, points) in enumerate(clips)})
    run("video", "train", *videos[1:], "--labels", labels, "--steps", 150, "--out", folder / "fish.ccmodel")
    places = on_map(shapely.points([(0, 0), (900, 200), (400, 700), (1200, 900), (-300, 1000)]))
    stations = write_vector(
        folder / "cameras.gpkg", places, geometry_type="Point", video=[path.name for path in videos]
    )
    return {"stations": stations, "model": folder / "fish.ccmodel"}


def main(out: Path) -> None:
    """Play a first count, a hand check, a lesson and a video count, and keep some of their pictures."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        colony = simulate(1344, 1120, seed=2)
        mosaic = colony.save(folder / "simulated_colony.tif")
        shapes = [box(40, 40, 660, 540), box(680, 40, 1300, 540), box(40, 560, 1300, 1080)]
        zones = write_vector(folder / "zones.gpkg", shapes, geometry_type="Polygon", name=["West", "East", "South"])
        play("first_count", folder, mosaic=mosaic, zones=zones, kit=download_wheels(folder / "kit"))
        birds = shapely.get_coordinates(on_map(shapely.points(colony.birds))).tolist()
        play("begin_check", folder, mosaic=mosaic, birds=birds)
        x, y = colony.birds[len(colony.birds) // 3]
        area = box(x - 70, y - 60, x + 70, y + 60)
        inside = [bird for bird in birds if area.buffer(-0.2).contains(shapely.Point(bird))]
        corners = shapely.get_coordinates(area)[:4].tolist()
        play("teach", folder, sys.executable, mosaic=mosaic, corners=corners, birds=inside, minutes=0.7)
        play("stations", folder, sys.executable, mosaic=mosaic, **_stations(folder))
        for name in ("setup", "result", "plot", "label", "train", "stations"):
            picture = Image.open(folder / f"{name}.png").convert("RGB")
            # The panel's last line names a temporary folder.
            picture = picture.crop((picture.width - 315, 95, picture.width, 562)) if name == "train" else picture
            picture.quantize(method=Image.Quantize.FASTOCTREE).save(out / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
