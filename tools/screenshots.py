"""Take the manual's screenshots in QGIS desktop, on a simulated colony: `make screenshots`."""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from colonycount.core.simulate import simulate

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.desktop import download_wheels, play
from support.files import box, write_vector


def main(out: Path) -> None:
    """Play the first count, and keep two of its pictures."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        mosaic = simulate(1344, 1120, seed=2).save(folder / "simulated_colony.tif")
        shapes = [box(40, 40, 660, 540), box(680, 40, 1300, 540), box(40, 560, 1300, 1080)]
        zones = write_vector(folder / "zones.gpkg", shapes, geometry_type="Polygon", name=["West", "East", "South"])
        play("first_count", folder, mosaic=mosaic, zones=zones, kit=download_wheels(folder / "kit"))
        for name in ("setup", "result"):
            picture = Image.open(folder / f"{name}.png").convert("RGB")
            picture.quantize(method=Image.Quantize.FASTOCTREE).save(out / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
