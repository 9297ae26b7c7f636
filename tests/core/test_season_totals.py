"""Totals are made from ground: each piece counts once, and a figure says what it lacks and whether it is checked."""

import numpy as np
import pytest
import shapely
from pytest import approx

from colonycount.cli.console import Console
from colonycount.cli.main import commands
from colonycount.core.check.evidence import Evidence
from colonycount.core.check.plots import save_rounds
from colonycount.core.check.targets import find_targets
from colonycount.core.checking import Check
from colonycount.core.planning import Planner
from colonycount.core.results.schema import DEFAULT_PLOT_LIMIT
from colonycount.core.season.season import surveys_of
from colonycount.core.simulate import simulate
from support.fieldwork import FACTOR, call, check_all, flight, rows, survey, thinned
from support.files import box, fill_in, read_table, write_raster, write_vector

# A site that lies this many metres east has its birds this many pixels east.
FAR_M, FAR = 1200, np.array([10_000, 0])


@pytest.fixture(scope="module")
def whole(mosaic, count):
    return count(mosaic)


def table(folder, name):
    return rows(folder / "out" / f"season{name}.csv")


def adds_up(folder):
    """Every flown square metre, and every animal on it, is in one total or is left out."""
    for column in ("surveyed_m2", "abundance"):
        flown, totals, sites, left_out = (
            sum(float(row[column] or 0) for row in table(folder, name))
            for name in ("", "_totals", "_sites", "_left_out")
        )
        assert totals + left_out == approx(flown, rel=1e-3) and sites == approx(totals)


def test_only_the_sites_whose_plots_are_counted_are_checked(simulated, tmp_path):
    for name, east in (("a", 0), ("b", FAR_M)):
        flight(tmp_path / f"{name}.tif", simulated.rgb, east=east)
    season = survey(tmp_path, ["a.tif,A,2026-12-01", "b.tif,B,2026-12-01"]).results[0]["season_path"]
    birds = thinned(simulated.birds)
    first, second = call("check", "draw", season, "--unit", "nests", "--seed", 1).result["counts_paths"]
    fill_in(first, birds)
    total = call("check", "estimate", season).result
    a, b = table(tmp_path, "")
    assert (total["status"], total["estimate"], b["status"]) == ("not enough checked", None, "not enough checked")
    assert a["status"] == "checked" and float(a["estimate"]) == approx(len(birds), rel=0.1)
    (region,), parts = table(tmp_path, "_totals"), float(a["estimate"]) + float(b["abundance"])
    assert "Not yet checked: B, 2026-12-01" in region["warnings"] and total["rough_count"] == approx(parts, abs=0.1)
    assert (int(region["best_count"]), region["best_status"]) == (round(parts, -2), "unchecked")
    assert [row["count"] for row in table(tmp_path, "_mapppd")] == [str(round(float(a["estimate"]))), ""]
    fill_in(second, birds + FAR)
    total = call("check", "estimate", season).result
    assert (total["status"], total["estimate"]) == ("checked", approx(2 * len(birds), rel=0.08))


@pytest.mark.parametrize("colour", [0, 255])
def test_the_collars_of_two_flights_take_no_ground(simulated, whole, colour, tmp_path):
    for name, collar in (("a", np.s_[:, :, 603:]), ("b", np.s_[:, :, :301]), ("c", np.s_[:, :, 603:])):
        pixels = simulated.rgb.copy()
        pixels[collar] = colour
        write_raster(tmp_path / f"{name}.tif", pixels)
    first, _ = survey(tmp_path, ["a.tif,Cape,2025-12-01", "b.tif,Cape,2025-12-01", "c.tif,Cape,2026-12-01"]).results
    assert first["abundance"] == approx(whole.abundance, rel=0.01)
    assert abs(call("compare", first["season_path"]).result["change_pct"]) < 1.5


def test_a_site_that_is_flown_over_two_days_is_added_up(simulated, whole, tmp_path):
    flight(tmp_path / "west.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "east.tif", simulated.rgb, 400, 904, east=2)
    season = survey(tmp_path, ["west.tif,Cape,2026-12-01", "east.tif,Cape,2026-12-02"]).results[0]["season_path"]
    (total,), (lost,) = table(tmp_path, "_totals"), table(tmp_path, "_left_out")
    assert (float(total["abundance"]), total["is_minimum"]) == (approx(whole.abundance, rel=0.01), "0")
    assert (lost["date"], float(lost["surveyed_m2"])) == ("2026-12-01", approx(203 * 700 * 0.12**2, rel=0.02))
    assert "Cape, 2026-12-02" in lost["reason"] and [row["covers_site"] for row in table(tmp_path, "")] == ["0", "0"]
    adds_up(tmp_path)

    birds = thinned(simulated.birds)
    west, east = call("check", "draw", season, "--unit", "nests", "--seed", 1).result["counts_paths"]
    fill_in(west, birds)
    fill_in(east, birds + (2 / 0.12, 0))
    total = call("check", "estimate", season).result
    (exported,) = table(tmp_path, "_mapppd")
    assert total["estimate"] == approx(len(birds), rel=0.08)
    assert (exported["date"], int(exported["count"])) == ("2026-12-02", round(total["estimate"]))


@pytest.mark.parametrize(
    ("second", "date"), [("pointe geologie", "2026-12-09"), ("Petrel Island", "2026-12-09"), ("Other", "2026-12-01")]
)
def test_the_same_ground_counts_once_under_any_name(simulated, whole, second, date, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    flight(tmp_path / "b.tif", simulated.rgb, east=3)
    survey(tmp_path, ["a.tif,Pointe Géologie,2026-12-01", f"b.tif,{second},{date}"])
    (total,) = table(tmp_path, "_totals")
    assert (total["sites"], float(total["abundance"])) == ("1", approx(whole.abundance, rel=1e-3))
    assert len({row["site_id"] for row in table(tmp_path, "_mapppd")}) == 1
    adds_up(tmp_path)


def test_the_bare_rim_of_an_earlier_flight_needs_no_check(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    flight(tmp_path / "b.tif", simulated.rgb, 24, 880)
    results = survey(tmp_path, ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-09"]).results
    check_all(*results[1]["counts_paths"], simulated.birds, "--unit", "nests")
    assert call("check", "estimate", results[0]["season_path"]).result["status"] == "checked"
    assert "rim" in table(tmp_path, "_left_out")[1]["reason"]
    adds_up(tmp_path)


def test_a_table_may_say_which_season_a_flight_is_of(simulated, whole, tmp_path):
    flight(tmp_path / "west.tif", simulated.rgb, 0, 452)
    flight(tmp_path / "east.tif", simulated.rgb, 452, 904)
    lines = ["west.tif,Cape,2026-06-30,2026/27", "east.tif,Cape,2026-07-01,"]
    survey(tmp_path, lines, header="mosaic,site,date,season")
    (total,) = table(tmp_path, "_totals")
    assert (total["season"], float(total["abundance"])) == ("2026", approx(whole.abundance, rel=0.01))


def test_two_spellings_of_a_species_are_one(simulated, whole, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    halves = [box(0, 0, 450, 700), box(450, 0, 904, 700)]
    survey(
        tmp_path,
        ["a.tif,Cape,2026-12-01"],
        "--zones",
        write_vector(tmp_path / "z.gpkg", halves, species=["Gentoo", "gentoo "]),
    )
    (total,) = table(tmp_path, "_totals")
    assert (total["species"], float(total["abundance"])) == ("Gentoo", approx(whole.abundance, rel=1e-4))


@pytest.mark.parametrize("order", [1, -1])
def test_a_patch_of_one_species_within_another_keeps_its_ground(simulated, count, order, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    shapes, species = [box(0, 0, 904, 700), box(0, 0, 453, 700)][::order], ["Adélie", "Gentoo"][::order]
    survey(tmp_path, ["a.tif,Cape,2026-12-01"], "--zones", write_vector(tmp_path / "z.gpkg", shapes, species=species))
    apart = write_vector(tmp_path / "apart.gpkg", [box(453, 0, 904, 700), box(0, 0, 453, 700)])
    alone = read_table(count(tmp_path / "a.tif", zones=apart).counts_path, "zones")["abundance"]
    totals = [float(row["abundance"]) for row in table(tmp_path, "_totals")]
    assert totals == approx(alone, rel=1e-4) and min(totals) > 500
    assert "different species overlap" in table(tmp_path, "")[0]["warnings"]


def test_a_total_that_loses_ground_to_another_species_is_marked(simulated, tmp_path):
    for name, east in (("a", 0), ("b", 0), ("c", FAR_M)):
        flight(tmp_path / f"{name}.tif", simulated.rgb, east=east)
    lines = ["a.tif,Cape,2026-11-20,Adélie", "b.tif,Cape,2026-12-01,Gentoo", "c.tif,Far,2026-12-01,Adélie"]
    survey(tmp_path, lines, header="mosaic,site,date,species")
    adelie, gentoo = table(tmp_path, "_totals")
    assert (adelie["is_minimum"], gentoo["is_minimum"]) == ("1", "0") and "Cape, 2026-11-20" in adelie["warnings"]


def test_a_total_says_when_two_days_could_not_be_matched(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    flight(tmp_path / "b.tif", simulated.rgb, east=25)
    survey(tmp_path, ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-02"])
    assert "could not be matched" in table(tmp_path, "_totals")[0]["warnings"]


def test_a_site_that_is_counted_completely_over_two_days_is_complete(simulated, tmp_path):
    flight(tmp_path / "west.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "east.tif", simulated.rgb, 301, 904)
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 453, 700), box(453, 0, 904, 700)])
    lines = ["west.tif,Cape,2026-12-01", "east.tif,Cape,2026-12-02"]
    season = survey(tmp_path, lines, "--zones", zones).results[0]["season_path"]
    for zone, count in ((1, 847), (2, 1291)):
        call(
            "check", "enter", season, "--zone", zone, "--count", count, "--date", f"2026-12-0{zone}", "--unit", "nests"
        )
    total = call("check", "estimate", season).result
    assert (total["status"], total["estimate"]) == ("complete count", 2138)


def test_a_complete_count_gives_way_to_a_later_flight_over_all_of_it(simulated, tmp_path):
    for name in "ab":
        flight(tmp_path / f"{name}.tif", simulated.rgb)
    zones = write_vector(tmp_path / "z.gpkg", [box(-900, -900, 1800, 1600)])
    lines = ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-09"]
    season = survey(tmp_path, lines, "--zones", zones).results[0]["season_path"]
    call("check", "enter", season, "--zone", 1, "--count", 5000, "--date", "2026-12-01", "--unit", "nests")
    check_all(season, simulated.birds, "--unit", "nests", "--date", "2026-12-09")
    assert call("check", "estimate", season).result["estimate"] == approx(len(simulated.birds), rel=0.05)


def test_the_tables_unit_cannot_rename_hand_counts_or_lend_them_its_factor(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    header = "mosaic,site,date,unit,pairs_factor,pairs_factor_se,pairs_source"
    season = survey(tmp_path, ["a.tif,Cape,2026-12-01,Adults,0.6,0.1,ours"], header=header).result["season_path"]
    check_all(season, simulated.birds)
    answer = call("check", "estimate", season, *FACTOR)
    assert answer.result["pairs_factor"] == 0.6 and "keeps its own factor" in answer.warnings
    survey(tmp_path, ["a.tif,Cape,2026-12-01,chicks,0.9,0.1,ours"], header=header)
    (row,) = table(tmp_path, "")
    assert (row["unit"], row["pairs_factor"]) == ("adults", "0.8") and "The table says chicks" in row["warnings"]


def test_two_flights_of_one_survey_keep_their_own_species(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb, 0, 452)
    flight(tmp_path / "b.tif", simulated.rgb, 452, 904)
    survey(
        tmp_path, ["a.tif,Cape,2026-12-01,Adélie", "b.tif,Cape,2026-12-01,Gentoo"], header="mosaic,site,date,species"
    )
    west = np.sum(simulated.birds[:, 0] < 452)
    assert [(row["species"], float(row["abundance"])) for row in table(tmp_path, "_totals")] == [
        ("Adélie", approx(west, rel=0.05)),
        ("Gentoo", approx(len(simulated.birds) - west, rel=0.05)),
    ]


def test_animals_that_two_flights_give_different_species_are_refused_until_zones_say_which(simulated, whole, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "b.tif", simulated.rgb, 301, 904)
    lines, header = ["a.tif,Cape,2026-12-01,Adélie", "b.tif,Cape,2026-12-01,Gentoo"], "mosaic,site,date,species"
    halves = [box(0, 0, 453, 700), box(453, 0, 904, 700)]
    partly = write_vector(tmp_path / "partly.gpkg", halves, species=["", "Gentoo"])
    for options in ((), ("--zones", partly)):
        answer = survey(tmp_path, lines, *options, header=header)
        assert answer.status == 1 and "a.tif (Adélie) and b.tif (Gentoo) overlap" in answer.errors
        assert not list((tmp_path / "out").glob("season*"))
    zones = write_vector(tmp_path / "z.gpkg", halves, species=["Adélie", "Gentoo"])
    survey(tmp_path, lines, "--zones", zones, header=header)
    west = np.mean(simulated.birds[:, 0] < 453)
    totals = [float(row["abundance"]) for row in table(tmp_path, "_totals")]
    assert sum(totals) == approx(whole.abundance, rel=0.01) and totals[0] / sum(totals) == approx(west, abs=0.01)


@pytest.mark.parametrize("line", ["gone.tif,Lost,2026-12-01", "b.tif,Lost,soon"])
def test_a_site_that_could_not_be_counted_is_named_in_the_total(simulated, line, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    assert survey(tmp_path, ["a.tif,Cape,2026-12-01", line]).status == 1
    (total,), (site,), (lost,) = (table(tmp_path, name) for name in ("_totals", "_sites", "_left_out"))
    assert (total["is_minimum"], total["missing_sites"], site["is_minimum"]) == ("1", "Lost", "0")
    assert (lost["site"], lost["abundance"]) == ("Lost", "") and "Row 3" in lost["reason"]


def test_a_failure_marks_only_its_own_season_and_keeps_its_site_out_of_mapppd(simulated, tmp_path):
    for name in "ab":
        flight(tmp_path / f"{name}.tif", simulated.rgb)
    survey(tmp_path, ["a.tif,Cape,2025-12-01", "b.tif,Cape,2026-12-01", "gone.tif,Cape,2026-12-02"])
    assert [row["is_minimum"] for row in table(tmp_path, "_totals")] == ["0", "1"]
    assert [row["season"] for row in table(tmp_path, "_mapppd")] == ["2025"]


def test_excluded_ground_is_listed(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    survey(tmp_path, ["a.tif,Cape,2026-12-01"], "--exclude", write_vector(tmp_path / "x.gpkg", [box(-50, 0, 100, 100)]))
    (lost,) = table(tmp_path, "_left_out")
    assert "144 m²" in lost["reason"]
    on_foot = write_vector(tmp_path / "g.gpkg", [box(0, 0, 100, 100)], hand_count=[7])
    call("check", "enter", tmp_path / "out" / "season.gpkg", "--groups", on_foot)
    assert table(tmp_path, "_left_out") == []


def test_a_mosaic_with_no_place_is_not_told_to_use_a_pixel_size(simulated, tmp_path):
    write_raster(tmp_path / "a.tif", simulated.rgb, crs=None, transform=None)
    errors = survey(tmp_path, ["a.tif,Cape,2026-12-01"]).errors
    assert "Georeference it" in errors and "--pixel-size" not in errors


@pytest.mark.parametrize("entered_in", ["first", "both", "season"])
def test_a_group_across_a_seam_counts_once(simulated, entered_in, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "b.tif", simulated.rgb, 301, 904)
    season = survey(tmp_path, ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-01"]).result["season_path"]
    paths = check_all(season, simulated.birds, "--unit", "nests", "--plots", 100)
    inside = shapely.contains_xy(shapely.box(200, 150, 750, 450), simulated.birds).sum()
    group = write_vector(tmp_path / "g.gpkg", [box(200, 150, 750, 450)], hand_count=[inside])
    for path in {"first": paths[:1], "both": paths, "season": [season]}[entered_in]:
        assert call("check", "enter", path, "--groups", group).status == 0
    assert call("check", "estimate", season).result["estimate"] == approx(len(simulated.birds), rel=0.03)


@pytest.mark.parametrize("date", ["2026-12-01", "2026-12-02"])
def test_a_ground_count_that_reaches_another_days_flight_counts_once(simulated, date, tmp_path):
    flight(tmp_path / "west.tif", simulated.rgb, 0, 452)
    flight(tmp_path / "east.tif", simulated.rgb, 452, 904)
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 904, 700)])
    lines = ["west.tif,Cape,2026-12-01", "east.tif,Cape,2026-12-02"]
    season = survey(tmp_path, lines, "--zones", zones).results[0]["season_path"]
    check_all(season, simulated.birds, "--unit", "nests")
    entry = ("check", "enter", season, "--zone", 1, "--count", len(simulated.birds))
    assert "Choose one with --date" in call(*entry).errors
    assert call(*entry, "--date", date).status == 0
    total = call("check", "estimate", season).result
    assert (total["status"], total["estimate"]) == ("complete count", len(simulated.birds))


def test_a_pairs_factor_is_only_for_its_own_species(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb)
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 450, 700), box(450, 0, 904, 700)], species=["Gentoo", ""])

    def factors(answer):
        assert answer.status == 0, answer.errors
        return [
            {row["species"]: row["pairs_factor"] for row in table(tmp_path, name)} for name in ("", "_zones", "_totals")
        ]

    header = "mosaic,site,date,species,pairs_factor,pairs_factor_se,pairs_source"
    season = survey(tmp_path, ["a.tif,Cape,2026-12-01,Adélie,0.6,0.1,ours"], "--zones", zones, header=header).result[
        "season_path"
    ]
    check_all(season, simulated.birds, "--unit", "adults")
    assert factors(call("check", "estimate", season)) == [{"Adélie": "0.6", "Gentoo": ""}] * 3
    survey(tmp_path, ["a.tif,Cape,2026-12-01,Adélie"], "--zones", zones, header=header)
    assert factors(call("check", "estimate", season, *FACTOR)) == [{"Adélie": "0.8", "Gentoo": ""}] * 3
    other = ("--pairs-factor", 0.5, *FACTOR[2:], "--species", "gentoo")
    assert factors(call("check", "estimate", season, *other)) == [{"Adélie": "0.8", "Gentoo": "0.5"}] * 3
    assert "There is Adélie and Gentoo" in call("check", "estimate", season, *FACTOR, "--species", "King").errors


def test_a_factor_for_nests_is_not_applied_to_chicks(simulated, tmp_path):
    for name in "ab":
        flight(tmp_path / f"{name}.tif", simulated.rgb)
    answer = survey(tmp_path, ["a.tif,Cape,2025-12-01", "b.tif,Cape,2027-02-01"])
    # These two are one picture, as they are when a year's mosaic has been saved over another's.
    assert "Cape, 2027-02-01: b.tif is a copy of a.tif of 2025-12-01" in answer.warnings
    assert ["is a copy" in row["warnings"] for row in table(tmp_path, "")] == [False, True]
    season = answer.results[0]["season_path"]
    check_all(season, simulated.birds, "--unit", "nests", "--date", 2025)
    call("check", "estimate", season, *FACTOR)
    check_all(season, simulated.birds, "--unit", "chicks")
    assert [total["pairs_factor"] for total in call("check", "estimate", season).results] == [0.8, None]
    assert "--unit" in call("check", "estimate", season, *FACTOR).errors


def test_mapppd_has_no_count_that_is_not_checked(simulated, tmp_path, capsys):
    flight(tmp_path / "a.tif", simulated.rgb)
    flight(tmp_path / "b.tif", simulate(904, 700, seed=4).rgb)
    first, _ = survey(tmp_path, ["a.tif,Cape,2025-12-01", "b.tif,Cape,2026-12-01"]).results
    check_all(*first["counts_paths"], simulated.birds, "--unit", "Nests")
    # Estimating one of a season's mosaics brings the season's tables up to date too.
    estimate = call("check", "estimate", *first["counts_paths"]).result["estimate"]
    assert [[row[name] for name in ("type", "presence", "count")] for row in table(tmp_path, "_mapppd")] == [
        ["nests", "1", str(round(estimate))],
        ["", "", ""],
    ]
    # Counting again says which surveys have kept their check.
    again = ["survey", str(tmp_path / "table.csv"), "--out", str(tmp_path / "out")]
    commands.main(again, standalone_mode=False, obj=Console(as_json=False))
    shown = capsys.readouterr()
    checked, figure, unchecked = shown.out.splitlines()
    assert "unchecked" not in checked and f"{estimate:,.0f} nests (95%" in figure and "unchecked" in unchecked
    assert "is a copy" not in shown.err


def test_classes_reach_every_table_and_the_report(simulated, two_classes, tmp_path):
    for name in "ab":
        flight(tmp_path / f"{name}.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "c.tif", simulated.rgb, 301, 904)
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 450, 700)])
    names = ("--scientific-name", "adelie=Pygoscelis adeliae", "--scientific-name", "gentoo=Pygoscelis papua")
    lines = ["a.tif,Cape,2025-12-01", "b.tif,Cape,2026-12-01", "c.tif,Cape,2026-12-02"]
    answer = survey(tmp_path, lines, "--zones", zones, "--model", two_classes, *names)
    season = answer.results[0]["season_path"]
    survey(tmp_path, lines, "--zones", zones, "--model", two_classes)
    for name in ("", "_zones", "_sites", "_totals", "_left_out"):
        parts = np.array(
            [
                [row[key] for key in ("abundance_adelie", "abundance_gentoo", "abundance")]
                for row in table(tmp_path, name)
            ],
            float,
        )
        assert parts.min() > 0 and parts[:, :2].sum(axis=1) == approx(parts[:, 2], rel=1e-4)
    assert read_table(season, "totals")["abundance_gentoo"] == approx(
        [float(row["abundance_gentoo"]) for row in table(tmp_path, "_totals")]
    )
    latin = ["Pygoscelis adeliae", "Pygoscelis papua"]
    assert [row["scientific_name"] for row in table(tmp_path, "_classes")] == latin
    assert [row["species_id"] for row in table(tmp_path, "_mapppd")] == latin * 2
    change = call("compare", season).results[0]
    assert change["before_adelie"] + change["before_gentoo"] == approx(change["before"], rel=1e-4)
    assert [path.rpartition("_Pygoscelis-")[2][:5] for path in change["map_paths"]] == ["adeli", "papua"]
    assert change["species"] == "Pygoscelis adeliae + Pygoscelis papua"
    with open(call("report", season).result["report_path"], encoding="utf-8") as page:
        assert "gentoo (Pygoscelis papua)" in page.read()


def test_each_part_of_a_site_is_compared_with_its_own_earlier_flight(simulated, whole, tmp_path):
    flight(tmp_path / "west.tif", simulated.rgb, 0, 452)
    flight(tmp_path / "east.tif", simulated.rgb, 452, 904)
    flight(tmp_path / "all.tif", simulated.rgb)
    lines = ["west.tif,Cape,2025-12-01", "east.tif,Cape,2025-12-02", "all.tif,Cape,2026-12-01"]
    answer = call("compare", survey(tmp_path, lines).results[0]["season_path"])
    assert (answer.status, [change["date_before"] for change in answer.results]) == (0, ["2025-12-01", "2025-12-02"])
    assert sum(change["after"] for change in answer.results) == approx(whole.abundance, rel=0.01)


@pytest.mark.slow
def test_a_seasons_interval_covers_the_truth_in_most_draws(simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb, 0, 603)
    flight(tmp_path / "b.tif", simulated.rgb, 301, 904)
    flight(tmp_path / "c.tif", simulated.rgb, east=FAR_M)
    survey(tmp_path, ["a.tif,Cape,2026-12-01", "b.tif,Cape,2026-12-01", "c.tif,Far,2026-12-02"])
    birds = np.concatenate([thinned(simulated.birds), thinned(simulated.birds) + FAR])
    # The tables are the same function of the counts in every draw, so they are not written.
    planner = Planner(Check(tmp_path / "out" / "season.gpkg"), DEFAULT_PLOT_LIMIT)
    targets = find_targets(planner.check.counts, "nests", is_season=True, replace=False)
    rounds = planner.of_size(planner.first(targets, sweep=False), 60).rounds
    blank, totals = {count.path: count.path.read_bytes() for count in planner.check.counts}, []
    surveys = surveys_of(planner.check.file)
    for seed in range(60):
        save_rounds(rounds, DEFAULT_PLOT_LIMIT, seed, "nests")
        for path in blank:
            fill_in(path, birds)
        evidence = Evidence(surveys)
        tallies = [checked.tally(np.array([checked.everything]))[0] for checked in evidence.surveys.values()]
        totals.append(vars(evidence.estimate(tallies)))
        if not seed:
            assert call("check", "estimate", planner.check.file.path).result["high"] == approx(totals[0]["high"])
        for path, content in blank.items():
            path.write_bytes(content)
    # An interval that covers 95% of the time misses more than 7 of 60 once in a hundred runs.
    assert sum(total["low"] <= len(birds) <= total["high"] for total in totals) >= 53
    assert np.mean([total["estimate"] for total in totals]) == approx(len(birds), rel=0.015)
    assert np.median([total["high"] - total["low"] for total in totals]) < 0.25 * len(birds)
