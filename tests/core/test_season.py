"""A season: the table, joining flights, checking across them, change, and the report."""

import numpy as np
import pytest
import rasterio
import shapely
from pytest import approx

from support import files
from support.fieldwork import agrees, call, flight, rows
from support.fieldwork import run_here as run
from support.files import box, fill_in, warped, write_raster, write_vector
from support.handed_in import Report


def survey(folder, lines, *options, header="mosaic,site,date"):
    (folder / "table.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    return run("survey", folder / "table.csv", "--out", folder / "out", *options)


@pytest.mark.parametrize(("east", "north"), [(0, 0), (3, 0), (-3, 0), (2.1, -2.1)])
def test_two_flights_that_overlap_by_a_third_give_the_whole_colony(rgb, plain, tmp_path, east, north):
    flight(tmp_path / "a" / "odm_orthophoto.tif", rgb, 0, 603)
    flight(tmp_path / "b" / "odm_orthophoto.tif", rgb, 301, 904, east, north)
    status, events = survey(tmp_path, ["a/odm_orthophoto.tif,Cape,2026-12-01", "b/odm_orthophoto.tif,cape,2026-12-01"])
    (result,) = events["result"]
    assert (status, result["site"], result["date"], result["is_minimum"]) == (0, "Cape", "2026-12-01", plain.is_minimum)
    assert result["abundance"] == approx(plain.abundance, rel=0.01)
    assert float(rows(tmp_path / "out" / "season.csv")[0]["surveyed_m2"]) == approx(plain.surveyed_m2, rel=0.005)


def test_three_flights_in_two_projections_one_inside_another(rgb, plain, tmp_path):
    flight(tmp_path / "a.tif", rgb, 0, 500)
    flight(tmp_path / "b.tif", rgb, 100, 400)
    pixels, transform = warped(rgb, "EPSG:3031")
    write_raster(tmp_path / "c.tif", pixels, crs="EPSG:3031", transform=transform)
    (result,) = survey(tmp_path, [f"{name}.tif,Cape,2026-12-01" for name in "abc"])[1]["result"]
    assert result["abundance"] == approx(plain.abundance, rel=0.03)


def test_the_seam_goes_around_a_group(simulated, tmp_path):
    rgb = np.full((3, 400, 904), 70, np.uint8)
    rgb[:, 150:250, 402:502] = simulated.rgb[:, 300:400, 480:580]
    flight(tmp_path / "a.tif", rgb, 0, 603)
    flight(tmp_path / "b.tif", rgb, 301, 904)
    (result,) = survey(tmp_path, ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-01"])[1]["result"]
    shares = sorted(np.nansum(files.read_table(path, "tiles")["abundance"]) for path in result["counts_paths"])
    assert shares[0] < 0.5 and shares[1] > 80


def test_a_plain_count_warns_of_overlap_but_not_of_neighbours(simulated, tmp_path):
    paths = [
        flight(tmp_path / f"{left}.tif", simulated.rgb, left, right)
        for left, right in ((0, 400), (400, 904), (700, 904))
    ]
    (warning,) = (
        event["message"]
        for event in run("count", *paths, "--out", tmp_path)[1]["warning"]
        if "overlaps" in event["message"]
    )
    assert "700.tif overlaps" in warning and "400.tif by 2,0" in warning


def test_repeats_are_not_added_bad_files_are_named_and_nothing_is_redone(simulated, mosaic, count, tmp_path):
    for name, east in (("a", 0), ("b", 0), ("c", 1000)):
        flight(tmp_path / f"{name}.tif", simulated.rgb, east=east)
    lines = [
        "a.tif,=1+1,2026-12-01,Adélie",
        "b.tif,=1+1,2027-01-10,Adélie",
        "c.tif,Far,2026-12-05,Adélie",
        "gone.tif,Far,2026-12-05,",
    ]
    zones = write_vector(
        tmp_path / "z.gpkg", [box(0, 0, 450, 700), box(450, 0, 1358, 700)], name=["w", "e"], species=["gentoo", ""]
    )
    status, events = survey(tmp_path, lines, "--zones", zones, header="mosaic,site,date,species")
    whole = count(mosaic, zones)
    west, east = files.read_table(whole.counts_path, "zones")["abundance"]
    assert status == 1 and "Row 5" in events["error"][0]["message"]
    assert [(one["abundance"], one["is_minimum"]) for one in events["result"]] == [
        (approx(whole.abundance), flag) for flag in (False, False, True)
    ]
    season = rows(tmp_path / "out" / "season.csv")
    assert [(row["site"], row["species"], float(row["abundance"]), row["coverage_pct"]) for row in season[:2]] == [
        ("'=1+1", "Adélie", approx(east, rel=1e-4), "50.0"),
        ("'=1+1", "gentoo", approx(west, rel=1e-4), "100.0"),
    ]
    totals = [
        (row["season"], row["sites"], float(row["abundance"])) for row in rows(tmp_path / "out" / "season_totals.csv")
    ]
    assert totals == [("2026", "2", approx(east + whole.abundance, rel=1e-4)), ("2026", "1", approx(west, rel=1e-4))]
    exported = rows(tmp_path / "out" / "season_mapppd.csv")
    assert [(row["doy"], row["season"], row["type"], row["accuracy"]) for row in exported[::2]] == [
        ("335", "2026", "", ""),
        ("10", "2026", "", ""),
    ]
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "mosaics").iterdir()}
    survey(tmp_path, lines, header="mosaic,site,date,species")
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "mosaics").iterdir()} == before


def test_one_sample_checks_a_whole_season(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "b.tif", simulated.rgb, 301, 904)
    flight(tmp_path / "c.tif", simulated.rgb, east=1200)
    lines = ['a.tif,Cape,2026-12-01,"0,8",0.05,ours', "b.tif,Cape,2026-12-01", "c.tif,Far,2026-12-02"]
    header = "mosaic,site,date,pairs_factor,pairs_factor_se,pairs_source"
    season = survey(tmp_path, lines, header=header)[1]["result"][0]["season_path"]
    birds = simulated.birds[np.random.default_rng(0).random(len(simulated.birds)) < 0.7]
    for path in run("check", "draw", season, "--unit", "adults", "--seed", 1)[1]["result"][0]["counts_paths"]:
        fill_in(path, np.concatenate([birds, birds + (10_000, 0)]))
    (total,) = run("check", "estimate", season)[1]["result"]
    assert (total["plots"], total["unit"]) == (100, "adults") and total["high"] < total["abundance"]
    assert total["estimate"] == approx(2 * len(birds), rel=0.1)
    sites = files.read_table(season, "surveys")
    assert sites["estimate"].sum() == approx(total["estimate"]) and sites["pairs"][0] == approx(
        0.8 * sites["estimate"][0]
    )
    exported = rows(tmp_path / "out" / "season_mapppd.csv")[0]
    assert (exported["type"], int(exported["count"])) == ("adults", round(sites["estimate"][0]))
    assert exported["accuracy"] in ("2", "3", "4")
    survey(tmp_path, lines, header=header)
    assert float(rows(tmp_path / "out" / "season_totals.csv")[0]["estimate"]) == approx(total["estimate"])


def test_a_shifted_copy_shows_no_change(rgb, plain, tmp_path):
    flight(tmp_path / "a.tif", rgb)
    flight(tmp_path / "b.tif", rgb[:, 3:], 5, 800, east=2.4, north=1.8 - 0.36)
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 450, 700), box(450, 0, 904, 700)])
    season = survey(tmp_path, ["a.tif,Cape,2025-12-01", "b.tif,Cape,2026-12-03"], "--zones", zones)[1]["result"][0][
        "season_path"
    ]
    status, events = run("compare", season)
    (change,) = events["result"]
    assert (status, events["warning"], change["shift_m"]) == (0, [], approx(3, abs=0.2))
    # A shift moves each group's count by chance, so the per cent grows as the root of how few the birds are.
    for row in (change, *change["zones"]):
        assert abs(row["change_pct"]) < 1.5 * (change["before"] / row["before"]) ** 0.5
    assert (
        change["before"] + change["left_out_before"] == approx(plain.abundance, rel=1e-4)
        and change["left_out_before"] > 5
    )
    assert np.nanmax(np.abs(files.read_band(change["map_path"]))) < 8


def test_a_lost_group_shows_where_it_was_and_in_the_report(simulated, tmp_path):
    painted, gone = simulated.rgb.copy(), shapely.box(640, 470, 860, 660)
    painted[:, 470:660, 640:860] = np.reshape((112, 98, 84), (3, 1, 1))
    lost = shapely.contains_xy(gone, simulated.birds)
    flight(tmp_path / "a.tif", simulated.rgb)
    flight(tmp_path / "b.tif", painted, east=3)
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 600, 700), box(600, 0, 904, 700)], name=["<script>", "=1+1"])
    results = survey(tmp_path, ["a.tif,<b>Cape,2025-12-01", "b.tif,<b>Cape,2027-01-05"], "--zones", zones)[1]["result"]
    for result, birds in zip(results, (simulated.birds, simulated.birds[~lost] + (25, 0)), strict=True):
        call("check", "draw", *result["counts_paths"], "--unit", "adults", "--seed", 1)
        fill_in(*result["counts_paths"], birds)
    season = results[0]["season_path"]
    _, events = run("compare", season)
    (change,) = events["result"]
    assert "35 days apart" in events["warning"][0]["message"]
    assert [zone["change"] for zone in change["zones"]] == [approx(0, abs=10), approx(-lost.sum(), rel=0.15)]
    assert agrees(change, -lost.sum())
    with rasterio.open(change["map_path"]) as dataset:
        squares = dataset.read([1])[0]
    assert np.nansum(squares[5:, 7:]) == approx(change["change"], abs=10)
    assert [row["zone_name"] for row in rows(tmp_path / "out" / "change.csv")] == ["", "<script>", "'=1+1"]

    page = Report(call("report", season).result["report_path"])
    assert not {"script", "b"} & set(page.tags) and page.tags.count("img") == 4
    (told,) = (row["Per cent"].replace("−", "-") for row in page.rows if "Per cent" in row)
    assert told == "{checked_change_pct:+.0f}% ({low_pct:+.0f}% to {high_pct:+.0f}%)".format(**change)
    assert {"<script>", "=1+1", "<b>Cape", "Methods", "Provenance", "Hand check"} <= set(page.text)
    assert "Hand check" in Report(call("report", *results[0]["counts_paths"]).result["report_path"]).text


def test_different_units_are_not_compared(simulated, tmp_path):
    for name in "ab":
        flight(tmp_path / f"{name}.tif", simulated.rgb)
    results = survey(tmp_path, ["a.tif,Cape,2025-12-01", "b.tif,Cape,2026-12-01"])[1]["result"]
    for result, unit in zip(results, ("adults", "nests"), strict=True):
        call("check", "draw", *result["counts_paths"], "--unit", unit)
    answer = call("compare", results[0]["season_path"])
    assert (answer.status, answer.results) == (1, []) and "adults and nests" in answer.errors


def test_each_species_has_its_own_change(simulated, tmp_path):
    before = simulated.rgb[:, 300:556, 400:656]
    after = before.copy()
    after[:, :, 160:] = np.reshape((112, 98, 84), (3, 1, 1))
    lines = []
    for site, east in (("Cape", 0), ("Far", 1200)):
        for year, rgb in ((2025, before), (2026, after)):
            lines.append(f"{flight(tmp_path / f'{site}{year}.tif', rgb, east=east).name},{site},{year}-12-01,gentoo")
    zones = write_vector(
        tmp_path / "z.gpkg", [box(128, 0, 256, 256), box(10128, 0, 10256, 256)], species=["chinstrap", "Chinstrap"]
    )
    (table := tmp_path / "t.csv").write_text("\n".join(["mosaic,site,date,species", *lines]))
    answer = call("compare", call("survey", table, "--zones", zones, "--out", tmp_path).results[0]["season_path"])
    for result in answer.results:
        assert f"_{result['species']}_" in result["map_path"]
        assert len(result["zones"]) == (result["species"] == "chinstrap")
    changes = {(row["site"], row["species"]): row for row in rows(tmp_path / "change.csv") if not row["zone"]}
    totals = {(row["species"], row["season"]): float(row["abundance"]) for row in rows(tmp_path / "season_totals.csv")}
    for species in ("gentoo", "chinstrap"):
        expected = [totals[species, "2025"], totals[species, "2026"]]
        for site, sites in (("Cape", 2), ("All sites", 1)):
            assert [sites * float(changes[site, species][when]) for when in ("before", "after")] == approx(
                expected, rel=0.05
            )
        mapped = np.nansum(files.read_band(tmp_path / f"change_Cape_{species}_2025-12-01_2026-12-01.tif"))
        assert mapped == approx(float(changes["Cape", species]["change"]), abs=0.1)
    assert float(changes["All sites", "chinstrap"]["change_pct"]) < -30
    assert {species for _, species in changes} == {"gentoo", "chinstrap"} and len(answer.results) == 4
    assert float(changes["All sites", "gentoo"]["change_pct"]) == approx(0, abs=3)
