"""Time whole commands on a GPU beside the same machine's CPU, and compare their totals: `gpu.py [cuda|mps]`."""

import sys
import tempfile
from pathlib import Path

import shapely
from timing import SIDE, colony, timed, write_copies

from colonycount.core.geo.grid import TILE
from colonycount.core.inference.gpu import prove
from colonycount.core.models.file import load_model
from colonycount.core.simulate import TRANSFORM, simulate
from colonycount.core.workers import cores
from support.files import on_map, read_band, write_vector


def counting(folder: Path, gpu: str) -> None:
    """Count a small and a large colony with each network."""
    length = f"{load_model('animals').card.animal_pixels * TRANSFORM.a:.3f}m"
    side = colony().shape[1]
    for copies in (1, 10):
        mosaic = write_copies(folder / "colony.tif", side, copies * side, [(0, row * side) for row in range(copies)])
        for model, options in (("penguins", ()), ("animals", ("--animal-length", length))):
            seconds, totals = [], []
            for device in ("cpu", gpu):
                seconds.append(timed("count", mosaic, *options, "--device", device, "--out", folder)[0])
                totals.append(read_band(folder / "colony_density.tif").clip(0).sum())
            print(
                f"{model}, {copies * SIDE**2:,} tiles: CPU {seconds[0]:.1f} s, GPU {seconds[1]:.1f} s, "
                f"{seconds[0] / seconds[1]:.2f} times as fast; its total differs by {totals[1] / totals[0] - 1:+.2%}",
                flush=True,
            )


def training(folder: Path, gpu: str) -> None:
    """Time a step of fine-tuning."""
    scene = simulate(3 * TILE, 2 * TILE)
    labels = write_vector(folder / "lesson.gpkg", on_map(shapely.points(scene.birds)), geometry_type="Point")
    lesson = "train", scene.save(folder / "lesson.tif"), "--labels", labels, "--whole-images"
    for device in ("cpu", gpu):
        options = "--device", device, "--out", folder / f"{device}.ccmodel"
        one, many = (timed(*lesson, *options, "--steps", steps)[0] for steps in (1, 201))
        print(f"A training step on {device}: {(many - one) * 5:.0f} ms, after {one:.1f} s", flush=True)


if __name__ == "__main__":
    chosen = sys.argv[1] if len(sys.argv) > 1 else "cuda"
    print(f"{prove(chosen)}, beside {cores()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        counting(Path(scratch), chosen)
        training(Path(scratch), chosen)
