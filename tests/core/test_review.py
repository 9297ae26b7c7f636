"""On reviewed ground the dots are the count."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from colonycount.core.check.estimates import estimate_count
from colonycount.core.geo.vectors import Layer
from colonycount.core.io.geopackage import write_layer
from colonycount.core.io.transaction import transaction
from colonycount.core.results.store import CountFile
from colonycount.core.simulate import CRS
from colonycount.training.labels.formats import read_marks
from support.fieldwork import OTHER_MODEL, call, check_all, flight, rows, sql, survey, thinned
from support.files import box, on_map, read_band, read_table, write_vector

WEST, EAST = (0, 0, 450, 700), (450, 0, 904, 700)


@pytest.fixture(scope="module")
def birds(simulated):
    return thinned(simulated.birds)


@pytest.fixture(scope="module")
def counted(mosaic, birds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    write_vector(folder / "zones.gpkg", [box(*WEST), box(*EAST)], name=["west", "east"])
    kinds = ["chick" if index % 5 == 0 else "adult" for index in range(len(birds))]
    write_vector(folder / "dots.gpkg", on_map(shapely.points(birds)), Class=kinds)
    call("count", mosaic, "--zones", folder / "zones.gpkg", "--points", "--out", folder)
    return folder


@pytest.fixture
def folder(counted, tmp_path):
    return shutil.copytree(counted, tmp_path / "work")


@pytest.fixture
def path(folder):
    return folder / "colony_counts.gpkg"


def within(birds, corners):
    return int(shapely.contains_xy(shapely.box(*corners), birds).sum())


def draw_reviewed(path, *shapes, **cells):
    """Add polygons as QGIS's own tools do."""
    kinds = {name: type(value) for name, value in cells.items()}
    write_layer(path, Layer.of_rows("reviewed", [cells | {"geometry": shape} for shape in shapes], kinds, CRS))


def test_a_reviewed_zone_has_its_dots_in_every_table_and_the_rest_stays_the_models(path, folder, birds):
    answer = call("review", path, "--zone", 1, "--dots", folder / "dots.gpkg", "--observer", "=José", "--unit", "nests")
    west, zones = within(birds, WEST), read_table(path, "zones")
    assert f"{len(birds) - west:,} of the points lie outside" in answer.warnings
    first, second = rows(folder / "summary.csv")
    assert [first[name] for name in ("status", "unit", "mosaic_status")] == ["reviewed", "nests", "partly reviewed"]
    assert [float(first[name]) for name in ("estimate", "low", "high", "reviewed_pct")] == [west, west, west, 100]
    chicks = within(birds[::5], WEST)
    assert first["reviewed_classes"] == f"adult: {west - chicks}; chick: {chicks}"
    assert (second["status"], second["estimate"], second["mosaic_low"]) == ("not enough checked", "", "")
    assert float(second["mosaic_estimate"]) == approx(west + zones["abundance"][1], abs=0.01)
    assert zones["best_count"].tolist() == [west, float(f"{zones['abundance'][1]:.2g}")]
    assert zones["best_status"].tolist() == ["reviewed", "unchecked"]
    groups = read_table(path, "subcolonies")
    inside = shapely.contains(box(*WEST), groups["geometry"])
    assert inside.any() and set(groups["best_status"][inside]) == {"reviewed"}
    on_the_map = on_map(shapely.points(birds))
    assert groups["best_count"][inside].tolist() == [
        one.contains(on_the_map).sum() for one in groups["geometry"][inside]
    ]
    assert read_table(path, "reviewed")["observer"].tolist() == ["=José"]
    assert f"{west:,} (reviewed)" in Path(call("report", path).result["report_path"]).read_text(encoding="utf-8")

    taken_back = call("review", path, "--zone", 1, "--withdraw").results[0]
    assert taken_back["status"] == "unchecked" and set(read_table(path, "zones")["best_status"]) == {"unchecked"}
    assert "nothing was taken back" in call("review", path, "--zone", 1, "--withdraw").errors


def test_dots_that_were_pasted_in_twice_count_once_and_no_login_name_is_recorded(path, folder, birds):
    twice = write_vector(folder / "twice.gpkg", on_map(shapely.points([*birds, *birds])))
    answer = call("review", path, "--everywhere", "--dots", twice)
    assert answer.results[0]["estimate"] == len(birds) and f"{len(birds):,} points are exactly" in answer.warnings
    assert read_table(path, "reviewed")["observer"].tolist() == [None]


def test_edits_in_another_program_count_only_on_ground_that_is_signed_off(path):
    call("review", path)
    dots = len(read_table(path, "animals")["score"])
    sql(path, "DELETE FROM animals WHERE fid <= 300")
    draw_reviewed(path, box(0, 0, 904, 700), complete=False)
    assert call("review", path).results[0]["status"] == "unchecked"
    draw_reviewed(path, box(-5, -5, 500, 705), box(400, -5, 910, 705))
    write_layer(path, Layer.of_rows("animals", [{"geometry": on_map(shapely.Point(x, 9))} for x in (450, -3)], {}, CRS))
    answer = call("check", "estimate", path)
    result = answer.results[0]
    assert "not surveyed: 1." in answer.warnings
    assert (result["status"], result["estimate"]) == ("reviewed", dots - 300 + 1)
    assert sum(zone["estimate"] for zone in result["zones"]) == result["estimate"]
    ids = sql(path, "SELECT fid FROM animals")
    assert call("review", path, "--everywhere").results[0]["estimate"] == result["estimate"]
    assert sql(path, "SELECT fid FROM animals") == ids
    assert "needs no plots" in call("check", "draw", path).errors
    sql(path, "DROP TABLE animals")
    assert "has been deleted" in call("check", "estimate", path).errors


@settings(max_examples=6)
@given(st.lists(st.tuples(*[st.integers(0, 600)] * 2, *[st.integers(30, 400)] * 2), min_size=1, max_size=4))
def test_any_overlapping_polygons_count_each_dot_once(counted, tmp_path_factory, corners):
    path = shutil.copytree(counted, tmp_path_factory.mktemp("any") / "work") / "colony_counts.gpkg"
    shapes = [box(x + 0.3, y + 0.3, x + width + 0.3, y + height + 0.3) for x, y, width, height in corners]
    draw_reviewed(path, *shapes)
    found = estimate_count(CountFile(path))
    dots = shapely.intersects(shapely.union_all(shapes), read_table(path, "animals")["geometry"]).sum()
    assert sum(tally.dots.total() for tally in _whole(found)) == dots
    zones = [zone.abundance if zone.check.estimate is None else zone.check.estimate for zone in found.zones]
    assert sum(zones) == approx(found.mosaic.check.estimate, abs=0.6)


def _whole(found):
    (checked,) = found.evidence.surveys.values()
    return checked.tally(np.array([checked.everything]))


def test_the_rest_stays_the_checks(path, folder, birds):
    check_all(path, birds, "--unit", "nests")
    before = call("check", "estimate", path).results[0]
    after = call("review", path, "--zone", 1, "--dots", folder / "dots.gpkg").results[0]
    assert after["status"] == "checked" and after["high"] - after["low"] < before["high"] - before["low"]
    assert after["estimate"] == approx(within(birds, WEST) + before["zones"][1]["estimate"])
    # So little is left that it has no interval, and the check's figure for it is still better than the model's.
    x, y = birds[birds[:, 0] > 600][100]
    corners = (x - 25, y - 25, x + 25, y + 25)
    nearly_all = write_vector(folder / "most.gpkg", [box(*EAST) - box(*corners)])
    east = call("review", path, "--areas", nearly_all, "--dots", folder / "dots.gpkg").results[0]["zones"][1]
    assert (east["status"], east["low"]) == ("partly reviewed", None)
    assert east["estimate"] == approx(within(birds, EAST), abs=8)


def test_no_plot_is_drawn_on_reviewed_ground_which_needs_its_own_if_the_review_is_taken_back(path, folder):
    def count_plots(*options):
        before = CountFile(path).hand_work().next_plot - 1
        call("check", "draw", path, "--seed", 1, "--no-learn", *options)
        call("check", "enter", path, "--clicks", folder / "dots.gpkg")
        return shapely.union_all(read_table(path, "plots")["geometry"][before:])

    draw_reviewed(path, box(0, 0, 200, 700))
    assert count_plots("--plots", 30).intersection(box(0, 0, 200, 700)).area < 1e-3
    draw_reviewed(path, box(*WEST))
    assert count_plots("--add", 20).intersection(box(*WEST)).area < 1e-3
    found = estimate_count(CountFile(path))
    assert found.mosaic.check.status == "checked" and not found.evidence.cautions
    sql(path, "DELETE FROM reviewed WHERE fid = 2")
    after = estimate_count(CountFile(path))
    assert after.mosaic.check.status == "partly reviewed" and "Draw again" in after.evidence.cautions[0]
    assert after.zones[1].check == found.zones[1].check


def test_the_later_of_a_typed_count_and_a_review_stands(path, folder, birds):
    call("check", "enter", path, "--zone", 1, "--count", 5)
    assert call("check", "estimate", path).result["rough_count"] == approx(
        5 + read_table(path, "zones")["abundance"][1]
    )
    corner = write_vector(folder / "corner.gpkg", [box(0, 0, 450, 300)])
    answer = call("review", path, "--areas", corner, "--dots", folder / "dots.gpkg")
    assert answer.results[0]["zones"][0]["estimate"] == 5 and "in place of the reviewed dots" in answer.warnings
    answer = call("review", path, "--zone", 1, "--dots", folder / "dots.gpkg")
    assert answer.results[0]["zones"][0]["estimate"] == within(birds, WEST) and "reviewed later" in answer.warnings
    sql(path, "UPDATE reviewed SET entered = '2001-01-01T00:00:00+00:00'")
    assert call("review", path).results[0]["zones"][0]["status"] == "complete count"


def test_corrections_outlive_a_recount_flow_back_and_teach(path, folder, mosaic, birds):
    call("review", path, "--zone", 1, "--dots", folder / "dots.gpkg", "--observer", "Ana")
    # As when QGIS is killed before the first estimate.
    CountFile(path).update(estimated=None)
    options = ("--zones", folder / "zones.gpkg", "--out", folder, "--model", OTHER_MODEL, "--points")
    again = call("count", mosaic, *options).results[0]["counts_path"]
    west, dots = within(birds, WEST), read_table(again, "animals")
    assert read_table(again, "zones")["best_count"][0] == west == (dots["observer"] == "Ana").sum()
    assert shapely.intersects(box(*WEST), dots["geometry"]).sum() == west < len(dots["observer"])

    sql(again, "DELETE FROM animals WHERE fid IN (SELECT fid FROM animals WHERE observer = 'Ana' LIMIT 7)")
    answer = call("review", again)
    assert answer.results[0]["zones"][0]["estimate"] == west - 7 and not answer.warnings
    with transaction(path, write=True) as package:
        package.delete("animals", [package.read("animals")[-1]["fid"]])
    assert "changed both" in call("review", again).warnings

    marks = read_marks(again, None)
    assert len(marks.xy) == west - 7 and set(marks.classes) == {"adult", "chick"}
    assert shapely.union_all(marks.areas.geometries).area == approx(box(*WEST).area)


def test_a_season_counts_the_dots_of_overlapping_flights_once(simulated, birds, folder):
    flight(folder / "a.tif", simulated.rgb, 0, 603)
    flight(folder / "b.tif", simulated.rgb, 301, 904)
    first, second = survey(folder, ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-01"]).result["counts_paths"]
    assert "without dots" in call("review", first, "--everywhere").errors
    everything = ("--areas", write_vector(folder / "all.gpkg", [box(0, 0, 904, 700)]), "--dots", folder / "dots.gpkg")
    call("review", first, *everything, "--unit", "nests")
    (total,), (mapppd,) = (rows(folder / "out" / f"season_{name}.csv") for name in ("totals", "mapppd"))
    assert (total["status"], total["low"], mapppd["count"]) == ("partly reviewed", "", "")
    call("review", second, *everything, "--unit", "nests")
    (total,), (mapppd,) = (rows(folder / "out" / f"season_{name}.csv") for name in ("totals", "mapppd"))
    assert (total["status"], mapppd["count"]) == ("reviewed", str(len(birds)))


def test_ground_that_never_had_dots_does_not_pass_for_empty(mosaic, folder, tmp_path):
    west = write_vector(folder / "west.gpkg", [box(0, 0, 453, 700)])
    (part,) = call("count", mosaic, "--within", west, "--points", "--out", tmp_path).results
    assert call("review", part["counts_path"], "--everywhere").results[0]["status"] == "reviewed"
    (whole,) = call("count", mosaic, "--out", tmp_path).results
    found = call("review", path := whole["counts_path"]).results[0]
    rest = read_band(whole["density_path"])[:, 453 // 8 :]
    east = rest.sum() - rest[:, 0].sum() * (453 % 8) / 8
    assert (found["status"], found["estimate"]) == ("partly reviewed", approx(round(part["abundance"]) + east, abs=3))
    assert "without dots" in call("review", path, "--everywhere").errors
    draw_reviewed(Path(path), box(*EAST))
    assert "fewer than the model counted" in call("review", path).warnings


def test_later_zones_have_the_dots_and_the_corrections_of_ground_that_was_taken_back(path, folder, birds):
    call("review", path, "--zone", 1, "--dots", folder / "dots.gpkg")
    call("review", path, "--areas", write_vector(folder / "north.gpkg", [box(0, 0, 904, 300)]), "--withdraw")
    assert len(CountFile(path).hand_work().reviewed) == 2
    (later,) = call("zones", folder / "colony_density.tif", "--zones", folder / "zones.gpkg", "--out", folder).results
    west, east = call("review", later["counts_path"], "--everywhere").results[0]["zones"]
    assert west["estimate"] == within(birds, WEST)
    assert east["estimate"] == approx(read_table(path, "zones")["abundance"][1], abs=5)


def test_a_review_keeps_its_ground_when_a_flight_is_added(simulated, birds, folder):
    flight(folder / "a.tif", simulated.rgb, 0, 603)
    # The seam then leaves out one column of the pixels of a cell.
    flight(folder / "b.tif", simulated.rgb, 306, 904)
    lines = ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-01"]
    (first,) = survey(folder, lines[:1], "--points").result["counts_paths"]
    call("review", first, "--everywhere", "--dots", folder / "dots.gpkg")
    _, second = survey(folder, lines, "--points").result["counts_paths"]
    rest = call("review", second, "--everywhere").results[0]
    (total,) = rows(folder / "out" / "season_totals.csv")
    dots = read_table(second, "animals")["geometry"]
    assert rest["estimate"] == shapely.contains(box(603, 0, 904, 700), dots).sum() > 300
    assert (total["status"], float(total["estimate"])) == (
        "reviewed",
        within(birds, (0, 0, 603, 700)) + rest["estimate"],
    )


def test_ground_and_dots_that_do_not_fit_are_refused(path, folder):
    far = write_vector(folder / "far.gpkg", [box(5000, 0, 5100, 100)])
    assert "not on the imagery" in call("review", path, "--areas", far).errors
    assert "None of the points" in call("review", path, "--everywhere", "--dots", far).errors
    assert "no zone 3" in call("review", path, "--zone", 3).errors
    assert call("review", path, "--dots", folder / "dots.gpkg").status == 2
    assert not CountFile(path).has_hand_work()
