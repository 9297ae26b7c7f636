"""Measure how often floats without tags are rightly taken for linear or gamma-encoded, and what that does to a count.

Part of `make accuracy`.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import DATA, real_tiles

from colonycount.core.geo.grid import TILE
from colonycount.core.imagery.mosaic import open_mosaic
from colonycount.core.imagery.radiometry import GAMMA, Curve
from colonycount.core.inference.cpu import OnnxRuntime
from colonycount.core.models.file import load_model
from colonycount.core.simulate import TRANSFORM
from colonycount.tools.pretraining.real_sets import read_empty
from support.files import exposed, with_alpha, write_raster

FEWEST_BIRDS = 40
OTHER_SCENES = ("negatives/ground/*", "negatives/sea-ice/*", "flights/beach/*.JPG", "elephants/*.jpg")


def other_tiles() -> Iterator[np.ndarray]:
    """Yield the middle of each picture of fields, building sites, ice, beach and savanna."""
    for pattern in OTHER_SCENES:
        for picture in read_empty(DATA, pattern):
            top, left = (max(side - TILE, 0) // 2 for side in picture.image.size[::-1])
            yield np.array(picture.image).transpose(2, 0, 1)[:3, top : top + TILE, left : left + TILE]


def curve_of(values: np.ndarray, folder: Path) -> Curve:
    """Return how a file of these values is read."""
    return open_mosaic(write_raster(folder / "tile.tif", values), TRANSFORM.a).bands.tone


def show_changes(name: str, changes: np.ndarray) -> None:
    """Print the median size and the range of some tiles' changes."""
    print(f"    {name}: a median of {np.median(np.abs(changes)):.1%} ({changes.min():+.0%} to {changes.max():+.0%})")


def main(folder: Path) -> None:
    """Print the figures for each encoding."""
    runtime = OnnxRuntime(load_model(), False)
    penguins = real_tiles(lambda row: row["split"] == "val" and row["count"] >= FEWEST_BIRDS)

    def count(rgb: np.ndarray) -> float:
        return runtime.predict(with_alpha(rgb, np.ones(rgb.shape[1:]))).cells[0].sum()

    for is_linear in (True, False):
        print("Linear" if is_linear else "Gamma-encoded")
        gamma = GAMMA if is_linear else 1
        for name, tiles in (("penguins", penguins), ("other scenes", other_tiles())):
            curves = [curve_of(exposed(tile, 1, gamma), folder) for tile in tiles]
            wrong = [curve for curve in curves if curve.is_linear != is_linear]
            unwarned = sum(not curve.is_doubtful for curve in wrong)
            print(f"  {name}: {len(wrong)} of {len(curves)} are mistaken, {unwarned} of them with no warning")
        print("  Change in the count of a tile of penguins")
        for name, taken in (("read rightly", is_linear), ("mistaken", not is_linear)):
            ratios = [count(Curve(1, taken).levels(exposed(tile, 1, gamma))) / count(tile) for tile in penguins]
            show_changes(name, np.subtract(ratios, 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
