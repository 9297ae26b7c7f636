"""Hand work belongs to the imagery. It outlives recounts, other models, moves and added flights."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from pyproj import CRS
from pytest import approx
from rasterio.enums import Resampling

from colonycount.core import counting
from colonycount.core.imagery import identity
from colonycount.core.io import transaction
from colonycount.core.results.schema import report_path
from colonycount.core.results.store import CountFile
from colonycount.core.simulate import simulate
from support.fieldwork import (
    FACTOR,
    OTHER_MODEL,
    add_clicks,
    call,
    check_all,
    flight,
    locked,
    rows,
    sql,
    survey,
    thinned,
)
from support.files import box, fill_in, on_map, read_table, write_vector

LINES = ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-01"]


@pytest.fixture(scope="module")
def birds(simulated):
    return thinned(simulated.birds)


@pytest.fixture(scope="module")
def checked_season(simulated, birds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("season")
    flight(folder / "a.tif", simulated.rgb, 0, 603)
    flight(folder / "b.tif", simulated.rgb, 301, 904)
    season = survey(folder, LINES).result["season_path"]
    check_all(season, birds, "--unit", "nests")
    call("check", "enter", season, "--groups", write_vector(folder / "g.gpkg", [box(5, 5, 30, 30)], hand_count=[100]))
    return folder, call("check", "estimate", season, *FACTOR).result


@pytest.fixture
def work(checked_season, tmp_path):
    """A copy of a checked season, with new times on its files."""
    return shutil.copytree(checked_season[0], tmp_path / "moved", copy_function=shutil.copy)


def total(folder):
    return rows(folder / "out" / "season_totals.csv")[0]


def assert_still_checked(folder, before, rel=1e-4):
    now = total(folder)
    assert (now["status"], now["plots"], now["unit"]) == ("checked", "100", "nests")
    assert [float(now[key]) for key in ("estimate", "pairs")] == approx([before["estimate"], before["pairs"]], rel=rel)


def test_a_copied_folder_is_not_counted_again_and_keeps_its_check(work, checked_season):
    files = sorted(os.listdir(work / "out" / "mosaics"))
    assert survey(work, LINES).status == 0
    assert sorted(os.listdir(work / "out" / "mosaics")) == files
    assert_still_checked(work, checked_season[1])


def test_renamed_mosaics_and_a_mended_site_and_date_keep_the_check(work, checked_season):
    for name in "ab":
        (work / f"{name}.tif").rename(work / f"ortho {name}.tif")
    survey(work, ["ortho b.tif,Cape Royds,2026-12-02", "ortho a.tif,Cape Royds,2026-12-02"])
    assert_still_checked(work, checked_season[1], rel=0.01)


def test_an_upgrade_keeps_the_check(work, checked_season, monkeypatch):
    monkeypatch.setattr(counting, "__version__", "9.9")
    assert CountFile(Path(survey(work, LINES).result["counts_paths"][0])).record.version == "9.9"
    assert_still_checked(work, checked_season[1])


def test_another_model_keeps_the_check(work, checked_season):
    survey(work, LINES, "--model", OTHER_MODEL)
    assert_still_checked(work, checked_season[1], rel=0.03)


def test_overviews_that_are_added_to_a_mosaic_keep_the_check(work, checked_season):
    with rasterio.open(work / "a.tif", "r+") as dataset:
        dataset.build_overviews([2], Resampling.average)
    survey(work, LINES)
    assert_still_checked(work, checked_season[1])


def test_overviews_a_new_name_and_another_model_at_once_keep_the_check(work, checked_season):
    for name in "ab":
        with rasterio.open((work / f"{name}.tif").rename(work / f"{name}2.tif"), "r+") as dataset:
            dataset.build_overviews([2], Resampling.average)
    answer = survey(work, [line.replace(".tif", "2.tif") for line in LINES], "--model", OTHER_MODEL)
    assert_still_checked(work, checked_season[1], rel=0.03)
    assert "other pictures" not in answer.warnings


def test_deleted_rasters_keep_the_check(work, checked_season):
    for raster in work.glob("out/mosaics/*_density.tif"):
        raster.unlink()
    survey(work, LINES)
    assert_still_checked(work, checked_season[1], rel=0.01)


def test_a_flight_that_covers_the_checked_ones_takes_none_of_their_ground(work, checked_season, simulated):
    flight(work / "all.tif", simulated.rgb)
    survey(work, ["all.tif,Cape,2026-12-01", *LINES])
    assert_still_checked(work, checked_season[1], rel=0.01)


def test_an_added_flight_gets_plots_only_on_its_new_ground(simulated, birds, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "b.tif", simulated.rgb, 301, 904)
    season = survey(tmp_path, LINES[:1]).result["season_path"]
    check_all(season, birds, "--unit", "nests", "--plots", 40)
    survey(tmp_path, LINES)
    assert (total(tmp_path)["status"], total(tmp_path)["plots"]) == ("not enough checked", "40")
    (new,) = check_all(season, birds, "--unit", "nests", "--plots", 20)
    assert shapely.area(shapely.intersection(read_table(new, "plots")["geometry"], box(0, 0, 600, 700))).sum() == 0
    found = call("check", "estimate", season).result
    assert (found["plots"], found["estimate"]) == (60, approx(len(birds), rel=0.08))


def test_a_locked_count_stops_the_run_and_changes_nothing(work, checked_season, monkeypatch):
    monkeypatch.setattr(transaction, "_PATIENCE_SECONDS", 0.1)
    path = next(work.glob("out/mosaics/*share_counts.gpkg"))
    with locked(path):
        answers = [survey(work, LINES), call("check", "estimate", work / "out" / "season.gpkg")]
    assert all(one.status == 1 and f"{path} is locked" in one.errors for one in answers)
    assert_still_checked(work, checked_season[1])


def test_a_mosaic_that_is_away_for_one_run_gets_its_check_back(work, checked_season):
    (work / "b.tif").rename(work / "away")
    survey(work, LINES)
    assert total(work)["missing_sites"] == "Cape"
    (work / "away").rename(work / "b.tif")
    survey(work, LINES)
    assert_still_checked(work, checked_season[1], rel=0.01)


@pytest.mark.parametrize("model", ["penguins", OTHER_MODEL])
def test_other_pictures_under_the_same_name_do_not_inherit_the_check(work, model):
    other = simulate(904, 700, seed=4).rgb
    flight(work / "a.tif", other, 0, 603)
    flight(work / "b.tif", other, 301, 904)
    survey(work, LINES, "--model", model)
    (row,) = rows(work / "out" / "season.csv")
    assert row["status"] == "unchecked" and "of other pictures" in row["warnings"]


def test_the_plain_names_are_current_and_earlier_tables_are_in_the_history(work, simulated):
    out = work / "out"
    shutil.rmtree(out / "history")
    call("report", out / "season.gpkg")
    # The exports of other results in the folder are not the season's to put away.
    others = [report_path(out / name) for name in ("a_counts.gpkg", "season_counts.gpkg", "last year.gpkg")]
    for path in others:
        path.write_text("another's")
    flight(work / "c.tif", simulated.rgb, east=1200)
    sql(out / "season.gpkg", "CREATE TABLE my_notes (note TEXT)")
    with closing(sqlite3.connect(out / "season.gpkg")) as open_in_qgis:
        open_in_qgis.execute("PRAGMA journal_mode = WAL")
        for _ in range(2):
            survey(work, [*LINES, "c.tif,Far,2026-12-01"])
        assert open_in_qgis.execute("SELECT site FROM surveys").fetchall() == [("Cape",), ("Far",)]
        assert open_in_qgis.execute("SELECT * FROM my_notes").fetchall() == []
    assert [row["site_id"] for row in rows(out / "season_mapppd.csv")] == ["Cape", "Far"]
    (earlier,) = (out / "history").iterdir()
    assert len(rows(earlier / "season.csv")) == 1 and (earlier / "report.html").exists()
    assert not [*out.glob("*_2.*"), *out.glob("report.html")] and all(path.exists() for path in others)


def test_zones_that_are_replaced_go_to_the_history(work):
    survey(work, LINES, "--zones", write_vector(work / "z.gpkg", [box(0, 0, 450, 700)], name=["drawn by hand"]))
    survey(work, LINES)
    (kept,) = work.glob("out/history/*/input_zones.gpkg")
    assert read_table(kept, "input_zones")["zone_name"].tolist() == ["drawn by hand"]
    assert not (work / "out" / "season_zones.csv").exists()


def test_a_survey_table_is_never_replaced_by_results(work):
    shutil.copy(work / "table.csv", work / "season.csv")
    assert "would replace" in call("survey", work / "season.csv", "--out", work).errors


def test_a_second_year_gets_its_own_plots(work, checked_season):
    second = simulate(904, 700, seed=4)
    flight(work / "c.tif", second.rgb)
    survey(work, [*LINES, "c.tif,Cape,2027-12-01"])
    (new,) = check_all(work / "out" / "season.gpkg", second.birds, "--unit", "nests")
    totals = call("check", "estimate", work / "out" / "season.gpkg").results
    assert "2027" in new and totals[1]["estimate"] == approx(len(second.birds), rel=0.05)
    assert_still_checked(work, checked_season[1])


@pytest.fixture
def recount(mosaic, tmp_path):
    """Count the colony into one folder, and return the new GeoPackage."""
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 453, 700), box(453, 0, 904, 700)])
    return lambda *options: call("count", mosaic, "--zones", zones, "--out", tmp_path, *options).result["counts_path"]


def test_a_recount_has_the_plots_clicks_entries_and_factor(recount, birds, tmp_path):
    first = recount()
    check_all(first, birds, "--unit", "nests")
    add_clicks(first, shapely.centroid(read_table(first, "plots")["geometry"][[6, 6]]), plot=7)
    sql(first, "ALTER TABLE plots ADD COLUMN observer TEXT DEFAULT 'A'")
    call("check", "enter", first, "--zone", 2, "--count", 412)
    before = call("check", "estimate", first, *FACTOR).result
    second = recount()
    row = rows(tmp_path / "summary_2.csv")[0]
    assert (row["status"], float(row["mosaic_estimate"])) == ("checked", approx(before["estimate"]))
    assert read_table(second, "clicks")["plot"].tolist() == [7, 7] and set(read_table(second, "plots")["observer"]) == {
        "A"
    }
    assert call("check", "estimate", second).result["pairs"] == approx(before["pairs"])


def test_work_goes_on_in_the_old_file_and_nothing_stale_comes_back(recount, birds):
    first = recount()
    call("check", "draw", first, "--unit", "nests", "--seed", 1)
    call("check", "enter", first, "--zone", 1, "--count", 1000)
    call("check", "enter", first, "--zone", 2, "--count", 412)
    second = recount("--model", OTHER_MODEL)
    fill_in(first, birds)
    call("check", "withdraw", second, "--zone", 1)
    sql(second, "UPDATE plots SET hand_count = 77 WHERE plot = 1")
    sql(first, "UPDATE plots SET hand_count = 88 WHERE plot = 2")
    for path in (second, recount()):
        zones = call("check", "estimate", path).result["zones"]
        assert [zone["status"] for zone in zones] == ["checked", "complete count"]
        assert read_table(path, "plots")["hand_count"][:2].tolist() == [77, 88]
    sql(first, "DELETE FROM complete_counts")
    assert call("check", "estimate", second).result["zones"][1]["status"] == "checked"


@pytest.mark.parametrize("name", ["colony_counts - Copy.gpkg", "checked by a colleague.gpkg"])
def test_a_recount_takes_the_work_that_was_done_in_a_copy(recount, birds, name, tmp_path):
    first = recount()
    call("check", "draw", first, "--unit", "nests", "--seed", 1)
    fill_in(shutil.copy(first, tmp_path / name), birds)
    second = recount()
    assert [call("check", "estimate", second).result["plots"] for _ in range(2)] == [100, 100]


def test_a_report_beside_the_tables_brings_them_up_to_date(work):
    sql(next(work.glob("out/mosaics/*share_counts.gpkg")), "UPDATE plots SET hand_count = NULL")
    call("report", work / "out" / "season.gpkg")
    assert total(work)["status"] == "not enough checked"


def test_a_plot_that_is_changed_in_both_files_is_named(recount, birds):
    first = recount()
    check_all(first, birds, "--unit", "nests")
    second = recount()
    for path, count in ((first, 77), (second, 88)):
        sql(path, "UPDATE plots SET hand_count = ? WHERE plot = 1", count)
    assert "changed both in" in call("check", "estimate", second).warnings
    assert read_table(second, "plots")["hand_count"][0] == 88


def test_a_recount_can_be_checked_for_something_else(recount, birds):
    first = recount()
    check_all(first, birds, "--unit", "adults")
    assert "hand counts" in call("check", "draw", first, "--unit", "chicks").errors
    second = recount()
    check_all(second, birds[::2], "--unit", "chicks")
    assert [
        (one["unit"], one["estimate"]) for one in (call("check", "estimate", path).result for path in (first, second))
    ] == [
        ("adults", approx(len(birds), rel=0.08)),
        ("chicks", approx(len(birds) / 2, rel=0.12)),
    ]


@pytest.mark.parametrize("clicked", [False, True])
def test_ground_that_a_recount_excludes_leaves_the_plots_too(recount, birds, clicked, tmp_path):
    first = recount()
    check_all(first, birds, "--unit", "nests", "--plots", 5000)
    points, plots = on_map(shapely.points(birds)), read_table(first, "plots")
    for number, shape in zip(plots["plot"], plots["geometry"], strict=True) if clicked else ():
        if shape.intersects(box(301, 0, 555, 700).boundary):
            add_clicks(first, points[shapely.contains(shape, points)], plot=number)
    second = recount("--exclude", write_vector(tmp_path / "x.gpkg", [box(301, 0, 555, 700)]))
    left = np.sum((birds[:, 0] < 301) | (birds[:, 0] > 555))
    assert call("check", "estimate", second).result["estimate"] == approx(left, abs=0 if clicked else 25)


def test_ground_that_a_recount_adds_needs_its_own_plots(recount, birds, tmp_path):
    first = recount("--within", write_vector(tmp_path / "w.gpkg", [box(0, 0, 453, 700)]))
    check_all(first, birds, "--unit", "nests", "--plots", 30)
    second = recount()
    answer = call("check", "estimate", second)
    assert [row["status"] for row in (answer.result, *answer.result["zones"])] == [
        "not enough checked",
        "checked",
        "not enough checked",
    ]
    assert "Draw again" in answer.warnings
    check_all(second, birds, "--plots", 30)
    assert read_table(second, "plots")["plot"].tolist() == list(range(1, 61))
    assert call("check", "estimate", second).result["estimate"] == approx(len(birds), rel=0.08)


@pytest.mark.slow
def test_plots_that_taught_a_model_do_not_check_it(recount, mosaic, birds, tmp_path):
    first = recount()
    check_all(first, birds, "--unit", "nests")
    points, plots = on_map(shapely.points(birds)), read_table(first, "plots")
    for number, shape in zip(range(1, 21), plots["geometry"], strict=False):
        add_clicks(first, points[shapely.contains(shape, points)], plot=number)
    assert call("train", mosaic, "--labels", first, "--steps", 2, "--out", tmp_path / "m.ccmodel").status == 0
    second = recount("--model", tmp_path / "m.ccmodel")
    answer = call("check", "estimate", second)
    assert answer.result["status"] == "not enough checked" and "learned from earlier plots" in answer.warnings
    check_all(second, birds, seed=2)
    found = call("check", "estimate", second).result
    assert found["estimate"] == approx(len(birds), rel=0.05) and found["plots"] < 100


def test_new_zones_on_an_old_raster_have_its_check(recount, birds, tmp_path):
    first = recount()
    check_all(first, birds, "--unit", "nests")
    before = call("check", "estimate", first).result
    zones = write_vector(tmp_path / "all.gpkg", [box(0, 0, 904, 700)])
    call("zones", tmp_path / "colony_density.tif", "--zones", zones, "--out", tmp_path / "elsewhere")
    assert float(rows(tmp_path / "elsewhere" / "summary.csv")[0]["estimate"]) == approx(before["estimate"])


def test_a_changed_prj_is_counted_again_and_the_plots_stay_on_their_animals(simulated, birds, tmp_path):
    Image.fromarray(simulated.rgb.transpose(1, 2, 0)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("0.12\n0\n0\n-0.12\n500000.06\n2999999.94\n")

    def count_in(code):
        (tmp_path / "a.prj").write_text(CRS(code).to_wkt("WKT1_ESRI"))
        return call("count", tmp_path / "a.png", "--out", tmp_path, "--skip-finished").result

    first = count_in(32721)["counts_path"]
    check_all(first, birds, "--unit", "nests")
    assert count_in(32721)["reused"]
    second = count_in(32720)
    assert not second["reused"] and CRS(CountFile(Path(second["counts_path"])).crs).to_epsg() == 32720
    estimates = [call("check", "estimate", path).result["estimate"] for path in (first, second["counts_path"])]
    assert estimates[0] == approx(estimates[1])


def test_a_large_file_is_known_by_pieces_and_by_its_time(mosaic, tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "_WHOLE_UP_TO_BYTES", 100_000)
    copy = shutil.copy2(mosaic, tmp_path / "copy.tif")
    assert identity.identify(copy) == identity.identify(mosaic)
    os.utime(copy, (0, 0))
    assert identity.identify(copy) == (identity.identify(mosaic).content, [0])
    assert identity.identify(simulate(904, 700, seed=4).save(copy)).content != identity.identify(mosaic).content
