"""What users stored with 0.1.0 opens whole. The files are made here, by that release's own code."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import shapely
from pytest import approx

from colonycount.core.simulate import simulate
from support.fieldwork import FACTOR, OTHER_MODEL, add_clicks, call, flight, near, rows, sql, survey, thinned
from support.files import box, fill_in, on_map, read_table, run, write_vector
from support.kills import KILLS, kills

FIGURES = ("abundance", "status", "unit", "plots", "estimate", "low", "high", "pairs", "pairs_low", "pairs_high")
LINES = ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-01", "c.tif,Far,2026-12-02"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def same_model(released):
    """The options that count with 0.1.0's own `penguins`."""
    folder = released["PYTHONPATH"].split(os.pathsep)[0]
    return "--model", os.path.join(folder, "colonycount", "resources", "models", "penguins.ccmodel")


@pytest.fixture(scope="module")
def old(released):
    def old(*arguments):
        status, events = run(*arguments, env=released)
        assert status == 0, events["error"]
        return events["result"]

    return old


def figures(row):
    return [row.get(key) for key in FIGURES]


def as_numbers(path):
    return [[float(cell) if cell and cell[0].isdigit() else cell for cell in figures(row)] for row in rows(path)]


@pytest.fixture(scope="module")
def old_count(old, simulated, tmp_path_factory):
    """A count with plots, clicks, an unseen plot, complete counts and a pairs factor."""
    folder, birds = tmp_path_factory.mktemp("count"), thinned(simulated.birds)
    zones = write_vector(folder / "z.gpkg", [box(0, 0, 453, 700), box(453, 0, 904, 560), box(453, 560, 904, 700)])
    path = old("count", simulated.save(folder / "a.tif"), "--zones", zones, "--out", folder)[0]["counts_path"]
    assert sql(path, "SELECT value FROM colonycount_run WHERE key = 'format_version'") == [("1",)]
    old("check", "draw", path, "--unit", "nests", "--seed", 1)
    fill_in(path, birds)
    points, plots = on_map(shapely.points(birds)), read_table(path, "plots")
    for number, shape in zip(range(1, 31), plots["geometry"], strict=False):
        add_clicks(path, points[shapely.contains(shape, points)], plot=number)
    old("check", "enter", path, "--zone", 3, "--count", 41)
    old("check", "enter", path, "--groups", write_vector(folder / "g.gpkg", [box(5, 5, 30, 30)], hand_count=[12]))
    return folder, old("check", "estimate", path, *FACTOR)[0]


def test_a_checked_count_gives_the_same_figures(old_count, tmp_path):
    folder, before = shutil.copytree(old_count[0], tmp_path / "moved"), old_count[1]
    path = folder / "a_counts.gpkg"
    digest = hashlib.sha256(path.read_bytes()).digest()
    assert call("report", path).status == 0 and hashlib.sha256(path.read_bytes()).digest() == digest
    summary, clicks = as_numbers(folder / "summary.csv"), len(read_table(path, "clicks")["plot"])
    for _ in range(2):
        after = call("check", "estimate", path).result
        for new, earlier in zip((after, *after["zones"]), (before, *before["zones"]), strict=True):
            assert figures(new) == near(figures(earlier), rel=1e-5)
    assert as_numbers(folder / "summary.csv") == [near(row, rel=1e-5) for row in summary]
    assert len(read_table(path, "clicks")["plot"]) == clicks > 100


@pytest.mark.parametrize(("model", "rel"), [(None, 1e-4), (OTHER_MODEL, 0.05)])
def test_a_recount_takes_over_its_hand_work(old_count, same_model, model, rel, tmp_path):
    model = model or same_model[1]
    folder = shutil.copytree(old_count[0], tmp_path / "moved", copy_function=shutil.copy)
    path = call("count", folder / "a.tif", "--zones", folder / "z.gpkg", "--model", model, "--out", folder).result[
        "counts_path"
    ]
    assert figures(call("check", "estimate", path).result)[1:] == near(figures(old_count[1])[1:], rel=rel)


def test_the_upgrade_of_a_count_is_safe_to_kill(old_count, tmp_path):
    path = tmp_path / "copy" / "a_counts.gpkg"

    def on_a_fresh_copy():
        shutil.rmtree(path.parent, ignore_errors=True)
        shutil.copytree(old_count[0], path.parent)
        return ["check", "estimate", path, *FACTOR]

    for _ in kills(on_a_fresh_copy, max(KILLS * 2 // 20, 8)):
        assert figures(call("check", "estimate", path).result) == near(figures(old_count[1]), rel=1e-5)


def test_its_clicks_still_teach(old_count, old, same_model, tmp_path):
    arguments = ("evaluate", old_count[0] / "a.tif", "--labels", old_count[0] / "a_counts.gpkg", "--out", tmp_path)
    assert call(*arguments, *same_model).result["mae"] == approx(old(*arguments)[0]["mae"])


@pytest.fixture(scope="module")
def old_season(old, simulated, tmp_path_factory):
    """A checked season to which a site was added, so that its newest state is `season_2.gpkg`."""
    folder, birds = tmp_path_factory.mktemp("season"), thinned(simulated.birds)
    flight(folder / "a.tif", simulated.rgb, 0, 603)
    flight(folder / "b.tif", simulated.rgb, 301, 904)
    flight(folder / "c.tif", simulated.rgb, east=1200)
    zones = write_vector(folder / "z.gpkg", [box(0, 0, 453, 700), box(453, 0, 904, 700)])
    for lines in (LINES[:2], LINES):
        (folder / "table.csv").write_text("\n".join(["mosaic,site,date", *lines]))
        season = old("survey", folder / "table.csv", "--zones", zones, "--out", folder / "out")[0]["season_path"]
    for path in old("check", "draw", season, "--unit", "nests", "--seed", 1, "--plots", 100)[0]["counts_paths"]:
        fill_in(path, np.concatenate([birds, birds + (10_000, 0)]))
    old("check", "estimate", season, *FACTOR)
    return folder, [as_numbers(folder / "out" / f"season{name}_3.csv") for name in ("", "_zones", "_totals")]


def assert_same_tables(folder, stem, before, rel):
    for name, earlier in zip(("", "_zones", "_totals"), before, strict=True):
        # Totals had no pairs.
        columns = 7 if name == "_totals" else None
        now = as_numbers(folder / "out" / f"{stem}{name}.csv")
        assert [row[:columns] for row in now] == [near(row[:columns], rel=rel) for row in earlier]


def test_a_checked_season_gives_the_same_figures(old_season, tmp_path):
    folder = shutil.copytree(old_season[0], tmp_path / "moved")
    assert call("check", "estimate", folder / "out" / "season_2.gpkg").status == 0
    assert_same_tables(folder, "season_2", old_season[1], rel=1e-4)
    assert "season_2.gpkg is newer" in call("report", folder / "out" / "season.gpkg").warnings


def test_surveying_again_makes_the_plain_names_current_and_keeps_the_check(old_season, same_model, tmp_path):
    folder = shutil.copytree(old_season[0], tmp_path / "moved", copy_function=shutil.copy)
    assert survey(folder, LINES, "--zones", folder / "z.gpkg", *same_model).status == 0
    # The flights are counted and joined anew, which may move a seam.
    assert_same_tables(folder, "season", old_season[1], rel=0.01)
    assert not list(folder.glob("out/season*_[23].csv")) and list(folder.glob("out/history/*/season_3.csv"))


def test_the_upgrade_of_a_season_is_safe_to_kill(old_season, same_model, tmp_path):
    folder = tmp_path / "copy"

    def on_a_fresh_copy():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(old_season[0], folder)
        return ["survey", folder / "table.csv", "--zones", folder / "z.gpkg", *same_model, "--out", folder / "out"]

    for _ in kills(on_a_fresh_copy, max(KILLS // 20, 6)):
        assert survey(folder, LINES, "--zones", folder / "z.gpkg", *same_model).status == 0
        assert_same_tables(folder, "season", old_season[1], rel=0.01)


def test_a_copied_season_keeps_its_check_when_its_mosaics_and_sites_are_renamed(old_season, same_model, tmp_path):
    folder = shutil.copytree(old_season[0], tmp_path / "moved", copy_function=shutil.copy)
    for name in "abc":
        (folder / f"{name}.tif").rename(folder / f"new {name}.tif")
    survey(
        folder, [f"new {line}".replace("Far", "Further") for line in LINES], "--zones", folder / "z.gpkg", *same_model
    )
    assert_same_tables(folder, "season", old_season[1], rel=0.01)


def test_a_copied_season_keeps_its_check_under_another_model(old_season, tmp_path):
    folder = shutil.copytree(old_season[0], tmp_path / "moved", copy_function=shutil.copy)
    survey(folder, LINES, "--model", OTHER_MODEL)
    (total,), (before,) = as_numbers(folder / "out" / "season_totals.csv"), old_season[1][2]
    assert total[1:5] == near(before[1:5], rel=0.03)


def test_a_label_file_and_a_model_give_the_same_figures(old, released, tmp_path):
    colony = simulate(448, 448, seed=2)
    mosaic, labels, model = colony.save(tmp_path / "a.tif"), tmp_path / "a_labels.gpkg", tmp_path / "m.ccmodel"
    points = shapely.to_wkt(on_map(shapely.points(colony.birds))).tolist()
    script = """
import json, os, sys
from pathlib import Path
from qgis.core import QgsApplication, QgsGeometry, QgsRasterLayer
from colonycount.plugin.label_set import LabelSet
application = QgsApplication([], False)
application.initQgis()
mosaic = QgsRasterLayer(sys.argv[1])
labels = LabelSet.open_or_start(Path(sys.argv[2]), mosaic)
labels.add("areas", QgsGeometry.collectGeometry([QgsGeometry.fromRect(mosaic.extent())]), complete=True)
points = enumerate(json.load(sys.stdin))
labels.add_all("points", [{"geom": QgsGeometry.fromWkt(text), "class": "ab"[index % 2]} for index, text in points])
labels.close()
os._exit(0)
"""
    subprocess.run(
        [sys.executable, "-c", script, mosaic, labels], input=json.dumps(points), text=True, env=released, check=True
    )
    old("train", mosaic, "--labels", labels, "--steps", 2, "--out", model)
    arguments = ("evaluate", mosaic, "--labels", labels, "--model", model, "--out", tmp_path)
    (before,), after = old(*arguments), call(*arguments).result
    assert (after["mae"], after["classes"].keys()) == (approx(before["mae"]), {"a", "b"})
    arguments = ("count", mosaic, "--model", model, "--out", tmp_path)
    assert call(*arguments).result["classes"] == approx(old(*arguments)[0]["classes"])
