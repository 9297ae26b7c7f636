"""Teach with default settings, and score on ground that took no part: `make teaching`.

Name the cases to run only those: `make teaching TEACHING="harbor 07e_0014"`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import shapely
from accuracy import DATA, LEFT_OUT_MODEL

from colonycount.core.geo.vectors import read_layer
from support.files import run, write_vector

SEAL_PIXELS = {"harbor": "2cm", "elephant": "4cm"}
BIRDS = 1000
WITHOUT_SEALS = LEFT_OUT_MODEL.with_name("without-five-species.ccmodel")


def result(*arguments: object) -> dict:
    """Run a command and return its result."""
    events = run(*arguments)[1]
    if not events["result"]:
        raise SystemExit(events["error"])
    return events["result"][0]


def describe(errors: dict) -> str:
    """Put errors into a few words."""
    return "{predicted:,.0f} of {true:,.0f} ({total_error_pct:+.1f}%), MAE {mae:.2f}".format(**errors)


def seals(name: str, folder: Path, options: list[str]) -> None:
    """Train on a set of seals' `train` tiles, from a model that never saw them, and score on `test`."""
    data, model = DATA / "seals" / name, folder / f"{name}.ccmodel"
    common = ("--labels", data / "points.csv", "--pixel-size", SEAL_PIXELS[name])
    card = result("train", data / "train", *common, "--from", WITHOUT_SEALS, *options, "--out", model)["card"]
    scored = result("evaluate", data / "test", *common, "--model", model, "--out", folder)
    print(f"{name}, {card['training']['steps']} steps at {card['pixel_size_m']} m: {describe(scored)}")
    for kind, errors in scored["classes"].items():
        print(f"  {kind}: {describe(errors)}")


def colony(name: str, folder: Path, options: list[str]) -> None:
    """Label suggested squares of a left-out colony until they hold 1,000 birds, and score on the rest of it."""
    mosaic, labels, model = (
        DATA / "penguins" / f"{name}.tif",
        DATA / "penguins" / "labels.gpkg",
        folder / f"{name}.ccmodel",
    )
    birds, tiles = (read_layer(labels, kind) for kind in ("points", "polygons"))
    suggested = result("suggest", mosaic, "--model", LEFT_OUT_MODEL, "--number", 250, "--out", folder / "squares.gpkg")
    squares = read_layer(suggested["areas_path"], "polygons").geometries
    held = np.bincount(shapely.STRtree(birds.geometries).query(squares, "contains")[0], minlength=len(squares))
    squares = squares[: np.searchsorted(np.cumsum(held), BIRDS) + 1]
    rest = shapely.difference(tiles.geometries[tiles.fields["colony"].values == name], shapely.union_all(squares))
    taught, scored = (
        write_vector(folder / f"{name}_{key}.gpkg", shapes) for key, shapes in (("a", squares), ("b", rest))
    )
    common = (mosaic, "--labels", labels, "--labelled-areas")
    card = result("train", *common, taught, "--from", LEFT_OUT_MODEL, *options, "--out", model)["card"]
    before, after = (
        result("evaluate", *common, scored, "--model", own, "--out", folder) for own in (LEFT_OUT_MODEL, model)
    )
    print(f"{name}, {held[: len(squares)].sum()} birds in {len(squares)} squares, {card['training']['steps']} steps")
    print(f"  before: {describe(before)}\n  after: {describe(after)}")
    print(f"  calibration changed the total by a factor of {card['training']['calibrated_by']:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*SEAL_PIXELS, "07e_0014", "01c_012", "05c_0022", "04d_010"])
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the models.")
    chosen, passed_on = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        for case in chosen.cases:
            (seals if case in SEAL_PIXELS else colony)(case, chosen.keep or Path(scratch), passed_on)
