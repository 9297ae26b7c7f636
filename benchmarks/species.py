"""Score the general model on five species, each left out of its training in turn: untaught, and as a user teaches it.

Each set's pictures are laid out as two mosaics, one to teach on and one to score on, and every step is a real command.
The published labels stand in for the person. Part of `make accuracy`, which first trains the five models; name
some sets to run only those.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from matching import matches

from colonycount.tools.pretraining.real_sets import Picture, read_set
from colonycount.training.labels.suggestions import SIDE
from colonycount.training.scale import ANIMAL_PIXELS

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import DATA, ROOT
from support.files import read_table, run, write_raster, write_vector

RELEASED_FIGURES = Path(__file__).with_name("species-0.1.0.json")
LENGTHS_M = {"harbor-seals": 1.4, "elephant-seals": 1.5, "birds": 0.45, "elephants": 3.3, "thermal-sheep": 1.1}
STAGES = ("untaught", "50 clicks", "three rounds")
CLICKS, SQUARES, ROUNDS = 50, 20, 3
# In animal lengths: how near a point must be to its label, and the unsurveyed gap between pictures.
MATCH, GAP = 0.6, 3
LONGEST_PIXELS = 28
# What 0.1.0 gets done in 30 s on two cores. A number of steps keeps the figures apart from the machine's load.
RELEASED_STEPS = 200
# Refusals that a person would shrug off: too few animals to learn from, and a small set that is all labelled.
# 0.1.0 has no codes, so its errors are known by these words.
NOTHING_TO_DO = {"too_few_animals": "needed", "no_free_square": "no free square"}


@dataclass(frozen=True)
class Sheet:
    """Pictures side by side in one mosaic, with their animals' map coordinates."""

    path: Path
    animals: np.ndarray


def lay_out(pictures: list[Picture], length_m: float, path: Path) -> Sheet:
    """Write the pictures in rows, at one scale."""
    length = min(max(picture.length for picture in pictures), LONGEST_PIXELS)
    pictures = sorted((one.scaled(length / one.length) for one in pictures), key=lambda one: -one.image.height)
    gap = int(GAP * length)
    sizes = np.array([picture.image.size for picture in pictures]) + gap
    width, corners = max(int(np.sqrt(sizes.prod(axis=1).sum())), sizes[:, 0].max()), []
    x = y = bottom = 0
    for across, down in sizes.tolist():
        if x + across > width:
            x, y = 0, bottom
        corners.append((x, y))
        x, bottom = x + across, max(bottom, y + down)
    pixels = np.zeros((4, bottom, width), np.uint8)
    for picture, (x, y) in zip(pictures, corners, strict=True):
        pixels[:, y : y + picture.image.height, x : x + picture.image.width] = np.stack(
            picture.image.convert("RGBA").split()
        )
    transform = Affine(length_m / length, 0, 500_000, 0, -length_m / length, 3_000_000)
    animals = np.concatenate([picture.points + corner for picture, corner in zip(pictures, corners, strict=True)])
    write_raster(path, pixels, transform=transform, photometric="RGB", alpha="YES")
    return Sheet(path, np.column_stack(transform @ tuple(animals.T)))


class Trial:
    """One person's work on one species."""

    def __init__(self, name: str, folder: Path, released: Path | None) -> None:
        self.folder, self.length_m, self.released = folder, LENGTHS_M[name], released
        pictures = read_set(DATA, name)
        self.pool, self.scored = (
            lay_out([one for one in pictures if one.is_scored == part], self.length_m, folder / f"{name}_{part}.tif")
            for part in (False, True)
        )
        self.start = "penguins" if released else ROOT / "runs" / f"without-{name}.ccmodel"

    def command(self, *arguments: object) -> dict | None:
        """Run a command of today's code or the released one, and return its result if it has one."""
        environment = os.environ | ({"PYTHONPATH": str(self.released)} if self.released else {})
        events = run(*arguments, env=environment, cwd=self.folder)[1]
        if not events["result"]:
            error = events["error"][0]
            said_so = self.released and any(words in error["message"] for words in NOTHING_TO_DO.values())
            if not (said_so or error.get("code") in NOTHING_TO_DO):
                raise SystemExit(events["error"])
        return next(iter(events["result"]), None)

    def using(self, model: object) -> list:
        """Return the options that count with a model."""
        needs_length = model == self.start and not self.released
        return ["--model", model, *(["--animal-length", f"{self.length_m}m"] if needs_length else [])]

    def score(self, model: object) -> dict[str, float]:
        """Count the mosaic that nobody labelled, and return F1 and the total's error."""
        result = self.command("count", self.scored.path, *self.using(model), "--points", "--out", self.folder)
        found, true = _points(result["counts_path"], "animals"), self.scored.animals
        f1 = 2 * matches(found, true, MATCH * self.length_m) / (len(found) + len(true))
        return {"f1": f1, "error_pct": 100 * (result["abundance"] / len(true) - 1)}

    def suggest(self, model: object, number: int, done: list) -> tuple[list, np.ndarray]:
        """Return new squares, and the model's points in them."""
        if self.released:
            return self.squares_by_chance(number, done), np.empty((0, 2))
        avoid = ["--avoid", write_vector(self.new_file("done"), done)] if done else []
        out = ["--number", number, *avoid, "--out", self.new_file("squares")]
        if not (result := self.command("suggest", self.pool.path, *self.using(model), *out)):
            return [], np.empty((0, 2))
        path = result["areas_path"]
        return list(read_table(path, "areas")["geometry"]), _points(path, "points")

    def squares_by_chance(self, number: int, done: list) -> list:
        """Stand in for 0.1.0's suggestions, which do not fit in a seal's picture: most are on animals, some not."""
        rng, animals, squares = np.random.default_rng(len(done)), self.pool.animals, list(done)
        half = SIDE / ANIMAL_PIXELS * self.length_m / 2
        for _ in range(10 * number):
            near_animal = rng.choice(animals) + rng.uniform(-half / 2, half / 2, 2)
            middle = near_animal if rng.random() < 0.75 else rng.uniform(animals.min(axis=0), animals.max(axis=0))
            square = shapely.box(*middle - half, *middle + half)
            if not shapely.intersects(square, squares).any():
                squares.append(square)
        return squares[len(done) :][:number]

    def labels(self, squares: list) -> np.ndarray:
        """Return the animals in some squares."""
        return self.pool.animals[shapely.contains_xy(shapely.union_all(squares), self.pool.animals)]

    def teach(self, squares: list, seed: int) -> object:
        """Train with default settings. With too few animals to learn from, the starting model stays."""
        labels = write_vector(self.new_file("labels"), shapely.points(self.pool.animals))
        options = ["--labels", labels, "--labelled-areas", write_vector(self.new_file("areas"), squares)]
        options += ["--from", self.start, "--seed", seed, *(["--steps", RELEASED_STEPS] if self.released else [])]
        result = self.command("train", self.pool.path, *options, "--out", self.new_file("taught", ".ccmodel"))
        return result["model_path"] if result else self.start

    def new_file(self, stem: str, suffix: str = ".gpkg") -> Path:
        """Return a name that is not in use."""
        return self.folder / f"{stem}_{len(list(self.folder.iterdir()))}{suffix}"

    def stages(self, seed: int) -> Iterator[dict[str, float]]:
        """Yield the scores after 50 clicks, and after three rounds. The seed also decides which squares come first."""
        offered = self.suggest(self.start, 200, [])[0]
        offered = [offered[index] for index in np.random.default_rng(seed).permutation(len(offered))]
        enough = np.searchsorted(np.cumsum([len(self.labels([square])) for square in offered]), CLICKS) + 1
        yield self.score(self.teach(offered[:enough], seed))
        model, done, corrections = self.start, [], 0
        for _ in range(ROUNDS):
            squares, found = self.suggest(model, SQUARES, done)
            if not squares:
                break
            true = self.labels(squares)
            corrections += len(found) + len(true) - 2 * matches(found, true, MATCH * self.length_m)
            done += squares
            model = self.teach(done, seed)
        yield self.score(model) | {"corrections": corrections}


def _points(path: str, layer: str) -> np.ndarray:
    return shapely.get_coordinates(read_table(path, layer)["geometry"])


def measure(name: str, seeds: int, released: Path | None) -> dict[str, list[dict]]:
    """Return each stage's scores, one for each seed."""
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(name, Path(scratch), released)
        taught = zip(*(trial.stages(seed) for seed in range(seeds)), strict=True)
        return dict(zip(STAGES, [[trial.score(trial.start)], *map(list, taught)], strict=True))


def describe(scores: list[dict]) -> str:
    """Write the mean F1 and error of some seeds, with the errors' range."""
    errors = [score["error_pct"] for score in scores]
    spread = f" ({min(errors):+.0f} to {max(errors):+.0f})" if len(scores) > 1 else ""
    corrections = np.mean([score.get("corrections", 0) for score in scores])
    work = f", {corrections:.0f} corrections" if corrections else ""
    return f"F1 {np.mean([score['f1'] for score in scores]):.2f}, total {np.mean(errors):+.0f}%{spread}{work}"


def main() -> None:
    """Print every set's figures beside 0.1.0's, or measure those anew."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(LENGTHS_M))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--released", type=Path, help="A folder that holds a checkout of 0.1.0 called colonycount.")
    parser.add_argument("--save", type=Path, help="A JSON file for the scores.")
    options = parser.parse_args()
    before = json.loads(RELEASED_FIGURES.read_text()) if RELEASED_FIGURES.exists() else {}
    figures = {}
    for name in options.sets:
        figures[name] = measure(name, options.seeds, options.released)
        print(name)
        for stage, scores in figures[name].items():
            earlier = f"; 0.1.0: {describe(before[name][stage])}" if name in before else ""
            print(f"  {stage}: {describe(scores)}{earlier}", flush=True)
        if options.save:
            options.save.write_text(json.dumps(figures, indent=1) + "\n")
    for stage in STAGES:
        print(f"Mean F1, {stage}: {np.mean([score['f1'] for own in figures.values() for score in own[stage]]):.2f}")


if __name__ == "__main__":
    main()
