"""Score a model in the ways that predict real use: `make accuracy`.

Every count goes through the product's own code. Intervals are 95% bootstrap intervals over tiles.
"""

import argparse
import csv
import io
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from matching import matches
from PIL import Image, ImageFilter

import colonycount
from colonycount.core.counting import Job
from colonycount.core.events import ignore
from colonycount.core.geo.grid import CELL, TILE
from colonycount.core.inference.cpu import OnnxRuntime
from colonycount.core.models.file import SHIPPED, load_model
from colonycount.core.simulate import TRANSFORM
from colonycount.tools.pretraining.real_sets import read_set
from colonycount.training.data.augment import rock_level
from colonycount.training.data.scenes import load_scene
from colonycount.training.evaluation import Scored, chosen_areas, evaluate
from colonycount.training.labels.labelled import LabelFiles, Labelled, place_labels
from colonycount.training.metrics import by_level, interval, measure
from colonycount.training.scale import nearest_gaps

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import DATA
from support.files import read_table, write_raster

LEFT_OUT_MODEL = Path(__file__).with_name("left-out") / "without-four-colonies.ccmodel"
MATCH_PIXELS, LONE_PIXELS = 4, 32
# Estimated from the birds' length.
DRONE_PIXEL_M = 0.035
# Far enough apart that a tile which is turned or enlarged stays out of the next one's view.
SLOT = 2 * TILE


def _gain(red: float, green: float, blue: float) -> Callable[[Image.Image], Image.Image]:
    levels = (np.arange(256) * np.array([[red], [green], [blue], [1]])).round().clip(0, 255)
    return lambda tile: tile.point(levels.astype(int).ravel().tolist())


def _darken(tile: Image.Image, birds: np.ndarray) -> Image.Image:
    """Expose a tile so little that the rock among its birds is at level 4."""
    gain = 4 / max(rock_level(tile, birds), 4)
    return _gain(gain, gain, gain)(tile)


def _jpeg(tile: Image.Image) -> Image.Image:
    tile.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=75)
    return Image.merge("RGBA", [*Image.open(file).split(), tile.getchannel("A")])


def _scale(factor: float) -> Callable[[Image.Image], Image.Image]:
    return lambda tile: tile.resize((round(TILE * factor),) * 2, Image.Resampling.LANCZOS)


DISTURBANCES = {
    "Exposure × 0.7": _gain(0.7, 0.7, 0.7),
    "Exposure × 1.4": _gain(1.4, 1.4, 1.4),
    "Warm cast (red +10%, blue -10%)": _gain(1.1, 1, 0.9),
    "Cool cast (red -10%, blue +10%)": _gain(0.9, 1, 1.1),
    "Blur (σ 0.7 px)": lambda tile: tile.filter(ImageFilter.GaussianBlur(0.7)),
    "Sharpening (σ 1 px, 100%)": lambda tile: tile.filter(ImageFilter.UnsharpMask(1, 100, 0)),
    "JPEG (quality 75)": _jpeg,
    "Mirrored": lambda tile: tile.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "Turned 90°": lambda tile: tile.rotate(90),
    "Turned 30°": lambda tile: tile.rotate(30, Image.Resampling.BICUBIC, expand=True),
    "Pixels 25% larger than stated": _scale(1 / 1.25),
    "Pixels 25% smaller than stated": _scale(1 / 0.75),
}


def labelled_colonies(job: Job, only: list[str] | None = None) -> list[Labelled]:
    """Return the penguin colonies, or only some, with their labels."""
    paths = [path for path in sorted(DATA.glob("penguins/*.tif")) if not only or path.stem in only]
    return place_labels([job.open(path) for path in paths], LabelFiles([DATA / "penguins" / "labels.gpkg"]))


def score(job: Job, colonies: list[Labelled], split: str) -> Scored:
    """Count the colonies and compare one split's tiles."""
    return evaluate(colonies, chosen_areas(colonies, split, ignore), job, ignore)


def with_interval(statistic: Callable[[np.ndarray], float], size: int, style: str = ".1f") -> str:
    """Write a statistic of tiles with its interval."""
    low, high = interval(statistic, size)
    return f"{statistic(np.arange(size)):{style}} ({low:{style}} to {high:{style}})"


def show_errors(name: str, predicted: np.ndarray, true: np.ndarray) -> None:
    """Print MAE, RMSE and the error of the total."""
    mae, rmse, total = (
        with_interval(lambda rows, key=key: getattr(measure(predicted[rows], true[rows]), key) or 0, len(true))
        for key in ("mae", "rmse", "total_error_pct")
    )
    print(f"  {name}: {len(true)} tiles, {true.sum():,} birds; MAE {mae}, RMSE {rmse}, total {total} %")


def held_out_tiles(job: Job) -> Scored:
    """Print the paper's table for `val`, and how much of the error even the training tiles keep."""
    print("Tiles of the colonies that the model was trained on")
    colonies = labelled_colonies(job)
    val, train = score(job, colonies, "val"), score(job, colonies, "train")
    show_errors("val", val.predicted, val.true)
    print("  MAE by level:", {name: round(level.mae, 1) for name, level in by_level(val.predicted, val.true).items()})
    errors = np.sort(np.abs(val.predicted - val.true))
    worst = errors[-7:].sum() / errors.sum()
    print(f"  The worst 7 tiles make {worst:.0%} of the error; the median error is {np.median(errors):.1f}")
    show_errors("train", train.predicted, train.true)
    return val


def unseen_colonies(model: Path) -> dict[str, dict]:
    """Print the totals of the colonies that the left-out model never saw, and return them for a card."""
    print("Colonies left out of training whole")
    job = Job(load_model(model))
    scored = score(job, labelled_colonies(job, job.model.card.training["without"]), "all")
    names, colony = np.unique(scored.image, return_inverse=True)
    for index, name in enumerate(names):
        show_errors(name, scored.predicted[colony == index], scored.true[colony == index])
    error = scored.predicted - scored.true

    def weighted(rows: np.ndarray) -> float:
        return 100 * np.abs(np.bincount(colony[rows], error[rows])).sum() / scored.true[rows].sum()

    print(f"  Error of the totals, weighted by size: {with_interval(weighted, len(error))} %")
    totals = 100 * np.bincount(colony, error) / np.bincount(colony, scored.true)
    figures = {"total_error_pct": weighted(np.arange(len(error))), "colony_errors_pct": totals.round(1).tolist()}
    return asdict(measure(scored.predicted, scored.true)) | figures


def disturbances_and_points(model: str, folder: Path) -> None:
    """Print how the total of the `val` tiles moves under each disturbance, and how well points are placed."""
    tiles, birds = [], []
    for colony in labelled_colonies(Job(load_model(model))):
        val = shapely.union_all(colony.areas_of("val"))
        scene = load_scene(colony.mosaic, np.pad(colony.points, ((0, 0), (0, 1))), val, val)
        tiles += [Image.fromarray(pixels) for pixels in scene.tiles.values()]
        birds += [scene.points_in(column * TILE, row * TILE, TILE)[:, :2] for row, column in scene.tiles]
    corners = np.column_stack(np.divmod(np.arange(len(tiles)), 12))[:, ::-1] * SLOT

    def count(changed: Iterable[Image.Image], points: bool = False) -> tuple[np.ndarray, Path]:
        sheet = Image.new("RGBA", (12 * SLOT, 12 * SLOT))
        for tile, corner in zip(changed, corners.tolist(), strict=True):
            sheet.paste(tile, corner)
        pixels = np.stack(sheet.split())
        pixels[3] = (pixels[3] > 127) * 255
        result = colonycount.count(
            write_raster(folder / "sheet.tif", pixels), out=folder, model=model, points=points, block_tiles=2
        )
        counts = np.nan_to_num(read_table(result.counts_path, "tiles")["abundance"])
        return counts.reshape(12, 2, 12, 2).sum(axis=(1, 3)).ravel()[: len(tiles)], result.counts_path

    print("Change in the total of the val tiles")
    before, path = count(tiles, points=True)
    changes = {name: map(change, tiles) for name, change in DISTURBANCES.items()}
    for name, changed in ({"Darkened until rock is at level 4": map(_darken, tiles, birds)} | changes).items():
        after = count(changed)[0]
        moved = with_interval(
            lambda rows, after=after: 100 * (after[rows].sum() / before[rows].sum() - 1), len(tiles), "+.1f"
        )
        print(f"  {name}: {moved} %")

    to_pixels: Affine = ~TRANSFORM
    found = np.column_stack(to_pixels @ tuple(shapely.get_coordinates(read_table(path, "animals")["geometry"]).T))
    placed = [found[((found >= corner) & (found < corner + SLOT)).all(axis=1)] - corner for corner in corners]
    hits = np.array([matches(*pair, MATCH_PIXELS) for pair in zip(placed, birds, strict=True)])
    sizes = np.array([len(one) + len(other) for one, other in zip(placed, birds, strict=True)])
    f1 = with_interval(lambda rows: 2 * hits[rows].sum() / sizes[rows].sum(), len(tiles), ".3f")
    print(f"Points within {MATCH_PIXELS} px on val: F1 {f1}")


def lone_birds(model: str) -> None:
    """Print how much is counted in a small square around each `val` bird that has no neighbour."""
    job, counted, side = Job(load_model(model)), [], 5 * LONE_PIXELS
    runtime, middle = OnnxRuntime(job.model, False), np.s_[2 * LONE_PIXELS // CELL : 3 * LONE_PIXELS // CELL]
    for colony in labelled_colonies(job):
        val = shapely.union_all(colony.areas_of("val"))
        scene = load_scene(colony.mosaic, np.empty((0, 3)), val, val)
        is_lone = (nearest_gaps(colony.points) > LONE_PIXELS) & shapely.contains_xy(val, colony.points)
        for left, top in colony.points[is_lone].astype(int) - side // 2:
            pixels = np.ascontiguousarray(scene.square(left, top, side)[0].transpose(2, 0, 1))
            counted.append(runtime.predict(pixels).cells[0, middle, middle].sum())
    print(f"Lone birds of val: {sum(counted):.0f} of {len(counted)} are counted")


def drone_imagery(model: str, folder: Path) -> None:
    """Print the total of a drone's picture of chinstraps, and how many of the birds that stand apart are found."""
    path = DATA / "birds" / "chinstraps.jpg"
    with (path.parent / "points.csv").open(encoding="utf-8") as file:
        birds = np.array([(row["x"], row["y"]) for row in csv.DictReader(file) if row["image"] == path.name], float)
    result = colonycount.count(path, out=folder, model=model, pixel_size=f"{DRONE_PIXEL_M}m", points=True)
    found = shapely.get_coordinates(read_table(result.counts_path, "animals")["geometry"]) * (1, -1)
    apart = birds[np.argsort(-nearest_gaps(birds))[:10]]
    hits = matches(found, apart, MATCH_PIXELS * 0.12 / DRONE_PIXEL_M)
    print(f"Drone imagery: {result.abundance:.0f} of {len(birds)} chinstraps, and {hits} of the 10 loneliest")


def empty_ground(model: str, val: Scored, folder: Path) -> None:
    """Print false birds on empty tiles and on other landscapes."""
    print("False birds")
    empty, hectares = val.predicted[val.true == 0], (TILE * 0.12) ** 2 / 10_000
    mean = with_interval(lambda rows: empty[rows].mean(), len(empty))
    print(f"  Empty val tiles: {mean} a tile, {empty.mean() / hectares:.1f} a hectare")
    birds, area = [], []
    savanna = [one.image for one in read_set(DATA, "elephants") if one.is_scored]
    for number, image in enumerate(savanna):
        image.save(folder / f"savanna_{number}.tif")
    for path in [*sorted(DATA.glob("mosaics/*.tif")), *sorted(folder.glob("savanna_?.tif"))]:
        try:
            result = colonycount.count(path, out=folder, model=model, pixel_size="15cm")
        except colonycount.ColonyCountError:
            continue
        print(f"  {path.name}: {result.abundance:.1f} on {result.surveyed_m2 / 10_000:.2f} ha")
        tiles = read_table(result.counts_path, "tiles")
        birds += np.nan_to_num(tiles["abundance"]).tolist()
        area += (tiles["surveyed_m2"] / 10_000).tolist()
    rate = with_interval(lambda rows: np.take(birds, rows).sum() / np.take(area, rows).sum(), len(birds))
    print(f"  All of them: {rate} a hectare")


def main() -> None:
    """Run every part, and with --write-card put the headline figures on the shipped model's card."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="penguins")
    parser.add_argument("--left-out", type=Path, default=LEFT_OUT_MODEL)
    parser.add_argument("--write-card", action="store_true")
    options = parser.parse_args()
    model = load_model(options.model)
    val, unseen = held_out_tiles(Job(model)), unseen_colonies(options.left_out)
    lone_birds(options.model)
    with tempfile.TemporaryDirectory() as scratch:
        disturbances_and_points(options.model, Path(scratch))
        drone_imagery(options.model, Path(scratch))
        empty_ground(options.model, val, Path(scratch))
    if options.write_card:
        errors = {"held-out areas": asdict(measure(val.predicted, val.true)), "unseen colonies": unseen}
        path = SHIPPED / f"{options.model}.ccmodel"
        path.write_bytes(replace(model, card=replace(model.card, errors=errors)).to_bytes())


if __name__ == "__main__":
    main()
