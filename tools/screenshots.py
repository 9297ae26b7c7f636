"""Take the manual's screenshots in QGIS desktop, on a simulated colony: `make screenshots`."""

import sys
import tempfile
from pathlib import Path

import shapely
from PIL import Image

from colonycount.core.simulate import simulate

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.desktop import download_wheels, play
from support.files import box, on_map, write_vector


def main(out: Path) -> None:
    """Play a first count and a hand check, and keep some of their pictures."""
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
        for name in ("setup", "result", "plot"):
            picture = Image.open(folder / f"{name}.png").convert("RGB")
            picture.quantize(method=Image.Quantize.FASTOCTREE).save(out / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
