"""The hand check: its design, its estimator, and its files."""

import csv
import secrets
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from colonycount.core.check.estimates import on_its_own
from colonycount.core.check.estimator import Interval, Sample
from colonycount.core.check.evidence import Evidence
from colonycount.core.check.sampling import cut_plots, draw, probabilities
from colonycount.core.geo.grid import outlines
from colonycount.core.results import subcolonies
from colonycount.core.results.density import CHUNK_CELLS
from colonycount.core.results.schema import DEFAULT_PLOT_LIMIT, DEFAULT_PLOTS
from colonycount.core.results.store import CountFile
from support.fieldwork import FACTOR, add_clicks, agrees, call, check_all, flight, near, rows, sql
from support.files import box, fill_in, on_map, read_table, run, write_raster, write_vector


def patchy(seed, side=256):
    """Return a model's cells, and birds of which it misses the scattered ones and sees too many of the rest."""
    rng = np.random.default_rng(seed)
    crowded = np.kron(rng.random((side // 8, side // 8)) < 0.12, np.ones((8, 8)))
    birds = rng.poisson(0.7 * crowded + 0.02)
    model = crowded * (0.6 * birds + 0.4) * rng.lognormal(0, 0.3, birds.shape)
    return np.stack([model, crowded, np.ones_like(model)]), birds


def birds_in(frame, birds):
    return np.array(
        [birds[top : top + height, left : left + width].sum() for left, top, width, height in frame.windows]
    )


@given(
    seed=st.integers(0, 999), limit=st.integers(5, 100), largest=st.sampled_from([8, 16, 32]), plots=st.integers(1, 300)
)
def test_plots_hold_every_cell_once_and_each_can_be_drawn(seed, limit, largest, plots):
    cells, birds = patchy(seed, 96)
    frame = cut_plots(cells, limit, largest)
    assert (frame.cells.sum(), birds_in(frame, birds).sum()) == (96 * 96, birds.sum())
    chances = probabilities(frame, plots)
    drawn = draw(frame, chances, np.random.default_rng(seed))
    assert 0 < chances.min() <= chances.max() <= 1
    assert len(set(drawn)) == len(drawn) == min(plots, len(chances)) == approx(chances.sum())


def test_each_plot_is_drawn_as_often_as_its_probability_says():
    frame, rng = cut_plots(patchy(0, 128)[0], 40), np.random.default_rng(0)
    chances = probabilities(frame, 30)
    often = np.bincount(np.concatenate([draw(frame, chances, rng) for _ in range(4000)])) / 4000
    assert often == approx(chances, abs=0.03)


@pytest.mark.parametrize(("seed", "is_sorted"), [(0, True), (1, False)])
def test_a_biased_model_gives_an_unbiased_total_and_an_interval_that_covers(seed, is_sorted):
    cells, birds = patchy(seed)
    frame, rng = cut_plots(cells, DEFAULT_PLOT_LIMIT), np.random.default_rng(seed)
    counted, predictors = birds_in(frame, birds), np.column_stack([frame.abundance, frame.presence])
    chances, found = probabilities(frame, DEFAULT_PLOTS), []
    order = frame if is_sorted else replace(frame, expected=0 * frame.expected)
    for drawn in (draw(order, chances, rng) for _ in range(1000)):
        weights = 1 / chances[drawn]
        sample = Sample(counted[drawn], predictors[drawn], weights, weights * (weights - 1))
        found.append(sample.estimate(counted[drawn], predictors[drawn], predictors.sum(axis=0), chances.min()))
    assert np.mean([one.estimate for one in found]) == approx(birds.sum(), rel=0.01)
    cover = np.mean([one.low <= birds.sum() <= one.high for one in found])
    # Sorting these evenly scattered birds makes a draw steadier than its interval says, so nearly all cover.
    assert 0.92 <= cover <= (1 if is_sorted else 0.995)
    assert np.median([one.high - one.low for one in found]) < 0.22 * birds.sum()


def test_a_factors_error_adds_in_quadrature():
    assert Interval(1000, 940, 1000).times(0.5, 40 / 1960) == Interval(500, approx(450), approx(540))


@pytest.fixture(scope="module")
def with_zones(mosaic, count, tmp_path_factory):
    zones = [box(0, 0, 453, 700), box(453, 0, 904, 700), box(0, 0, 20, 20), None]
    return count(mosaic, write_vector(tmp_path_factory.mktemp("zones") / "z.gpkg", zones)).counts_path


@pytest.fixture
def path(with_zones, tmp_path):
    return shutil.copytree(with_zones.parent, tmp_path / "count") / with_zones.name


def test_from_the_shell_to_the_summary(mosaic, simulated, tmp_path):
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 453, 700), box(453, 0, 904, 700), box(0, 680, 20, 700)])
    path = run("count", mosaic, "--zones", zones, "--out", tmp_path)[1]["result"][0]["counts_path"]
    assert run("check", "draw", path, "--unit", "adults", "--seed", 1)[1]["result"][0]["plots"] == 100
    assert np.isnan(read_table(path, "plots")["hand_count"]).all()
    # The person sees only seven in ten of what the model counts.
    birds = simulated.birds[np.random.default_rng(0).random(len(simulated.birds)) < 0.7]
    fill_in(path, birds)
    pairs = ("--pairs-factor", 0.8, "--pairs-factor-se", 0.05, "--pairs-source", "=our nests")
    status, events = run("check", "estimate", path, *pairs)
    (total,) = events["result"]
    assert status == 0 and agrees(total, len(birds)) and total["high"] < total["abundance"]
    west, east, corner = total["zones"]
    assert west["estimate"] + east["estimate"] == approx(total["estimate"], rel=1e-4)
    assert agrees(west, (birds[:, 0] < 453).sum())
    # The sweep has looked at all of it.
    assert (corner["status"], corner["estimate"]) == ("complete count", 0)
    assert total["pairs"] == approx(0.8 * total["estimate"]) and total["pairs_high"] > 0.8 * total["high"]
    assert run("check", "estimate", path)[1]["result"] == [total]
    with (tmp_path / "summary.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert (row["unit"], row["pairs_source"], float(row["estimate"])) == (
        "adults",
        "'=our nests",
        approx(west["estimate"]),
    )
    assert float(row["mosaic_high"]) == approx(read_table(path, "estimates")["high"][0])

    run("count", mosaic, "--out", tmp_path)
    assert not np.isnan(read_table(path, "plots")["hand_count"]).any()


def draw_on(path, *options, seed=1):
    return call("check", "draw", path, "--unit", "adults", "--seed", seed, *options)


def estimate(path, *options):
    return call("check", "estimate", path, *options).result


def enter(path, shape, count):
    groups = write_vector(path.with_name(f"{secrets.token_hex(4)}.gpkg"), [shape], hand_count=[count])
    assert call("check", "enter", path, "--groups", groups).status == 0


def figures_of(found):
    return [found[key] for key in ("status", "estimate", "low", "high")]


def test_a_second_draw_never_uses_a_number_again_and_loses_no_plot(path, simulated):
    draws = []
    for seed in (1, 2, 1):
        draw_on(path, "--plots", 30, seed=seed)
        plots = read_table(path, "plots")
        draws.append(shapely.to_wkb(plots["geometry"]).tolist())
    assert draws[0] == draws[2] != draws[1] and plots["plot"].tolist() == list(range(61, 91))
    # The first plots come back from the field, counted.
    earlier, birds = read_table(path, "replaced_plots"), on_map(shapely.points(simulated.birds))
    for number, shape in zip(range(1, 31), earlier["geometry"], strict=False):
        sql(path, "UPDATE replaced_plots SET hand_count = ? WHERE plot = ?", int(shape.contains(birds).sum()), number)
    assert estimate(path)["estimate"] == approx(len(birds), rel=0.05)
    fill_in(path, simulated.birds, 1)
    assert "already has hand counts" in draw_on(path).errors


def test_too_few_plots_give_no_interval_and_unfinished_ones_a_wider_one(path, simulated):
    draw_on(path, "--plots", 60)
    widths = []
    for plots in (0, 1, 19, 25, 60):
        fill_in(path, simulated.birds, plots)
        total = estimate(path)
        widths.append(total["high"] and total["high"] - total["low"])
        assert total["status"] == ("not enough checked" if plots < 20 else "checked")
    assert widths[:3] == [None] * 3 and widths[3] > widths[4] > 0
    assert (total["zones"][2]["status"], total["zones"][2]["low"]) == ("not enough checked", None)


def test_a_choice_of_easy_plots_is_no_sample(path, simulated):
    check_all(path, simulated.birds, "--plots", 60)
    sql(path, "UPDATE plots SET hand_count = NULL WHERE plot IN (SELECT plot FROM plots ORDER BY -hand_count LIMIT 35)")
    answer = call("check", "estimate", path)
    assert answer.result["status"] == "not enough checked" and "in the order of their numbers" in answer.warnings


def test_plots_that_are_all_empty_do_not_give_zero_plus_or_minus_zero(path):
    check_all(path, np.zeros((1, 2)) - 9, "--plots", 30)
    total = estimate(path)
    assert total["estimate"] == 0 < total["high"]


def test_counting_every_plot_gives_the_true_total_and_zones_that_cut_plots_an_interval(path, simulated):
    check_all(path, simulated.birds, "--plots", 5000)
    total = estimate(path)
    west = total["zones"][0]
    assert figures_of(total) == ["complete count", *[len(simulated.birds)] * 3]
    assert west["status"] == "checked" and agrees(west, np.sum(simulated.birds[:, 0] < 453))


def test_the_interval_allows_for_the_fullest_plots_being_left_out(mosaic, simulated, count):
    # In the crowded middle of the colony, the person finds twice what the model does.
    middle = np.abs(simulated.birds - np.median(simulated.birds, axis=0)).max(axis=1) < 90
    birds = np.concatenate([simulated.birds, simulated.birds[middle]])
    original = count(mosaic).counts_path
    covered = dict.fromkeys(["cannot_see = 1", "hand_count = NULL", "geom = NULL"], 0)
    for seed in range(20):
        counted = shutil.copy(original, original.with_name("counted.gpkg"))
        check_all(counted, birds, "--plots", 60, seed=seed)
        for how in covered:
            path = shutil.copy(counted, original.with_name("with gaps.gpkg"))
            sql(path, f"UPDATE plots SET {how} WHERE plot IN (SELECT plot FROM plots ORDER BY -hand_count LIMIT 6)")
            evidence = Evidence([on_its_own(CountFile(path))])
            (checked,) = evidence.surveys.values()
            total = evidence.estimate(checked.tally(np.array([checked.everything])))
            covered[how] += total.low <= len(birds) <= total.high
            if not seed:
                assert estimate(path) and "wider" in rows(original.with_name("summary.csv"))[0]["check_warnings"]
    assert min(covered.values()) >= 19


@pytest.mark.parametrize("text", ["", "NA", " n/a"])
def test_a_cell_that_says_not_counted_is_not_zero(path, simulated, text):
    check_all(path, simulated.birds, "--plots", 60)
    sql(path, "UPDATE plots SET hand_count = NULL WHERE plot > 30")
    empty = estimate(path)
    sql(path, "UPDATE plots SET hand_count = ? WHERE plot > 30", text)
    assert estimate(path) == empty and empty["plots"] == 30


def test_rows_that_are_pasted_back_beside_the_empty_ones_count_once(path, simulated):
    check_all(path, simulated.birds)
    before, fields = estimate(path), "geom, plot, hand_count, probability"
    sql(path, f"INSERT INTO plots ({fields}) SELECT {fields} FROM plots")
    sql(path, "UPDATE plots SET hand_count = NULL WHERE fid <= 60")
    assert estimate(path) == before
    sql(path, "UPDATE plots SET hand_count = 999 WHERE fid = 1")
    assert "Plot 1 of" in call("check", "estimate", path).errors


def test_plots_that_another_program_saved_again_in_degrees_give_the_same(path, simulated):
    check_all(path, simulated.birds)
    before = estimate(path)
    copy = path.with_name("copy.gpkg")
    subprocess.run(["ogr2ogr", "-t_srs", "EPSG:4326", copy, path, "plots"], check=True)
    subprocess.run(["ogr2ogr", "-update", "-overwrite", "-lco", "GEOMETRY_NAME=shape", path, copy], check=True)
    assert figures_of(estimate(path)) == near(figures_of(before), rel=1e-5)


def test_a_deleted_layer_of_clicks_is_put_back(path, simulated):
    check_all(path, simulated.birds)
    subprocess.run(["ogrinfo", "-q", path, "-sql", "DROP TABLE clicks"], check=True)
    assert estimate(path)["status"] == "checked" and len(read_table(path, "clicks")["plot"]) == 0


def test_complete_counts_replace_the_estimate_and_the_latest_of_a_zone_is_used(path, simulated):
    check_all(path, simulated.birds)
    before = estimate(path)
    enter(path, box(5, 5, 30, 30), 500)
    assert estimate(path)["estimate"] == approx(before["estimate"] + 500, abs=1)
    for count in (9, 1000):
        call("check", "enter", path, "--zone", 1, "--count", count)
    after = estimate(path)
    assert figures_of(after["zones"][0]) == ["complete count", 1000, 1000, 1000]
    assert after["estimate"] == approx(1000 + after["zones"][1]["estimate"])


def test_a_vast_zone_that_holds_half_the_mosaic_does_not_complete_it(path, simulated):
    check_all(path, simulated.birds)
    enter(path, box(-20_000, -12_000, 453, 12_000), np.sum(simulated.birds[:, 0] < 453))
    total = estimate(path)
    assert (total["status"], total["estimate"]) == ("checked", approx(len(simulated.birds), rel=0.03))


@pytest.mark.parametrize("order", [1, -1])
def test_a_count_within_another_keeps_its_figure(path, order):
    for shape, count in [(box(0, 0, 453, 700), 412), (box(0, 0, 904, 700), 2000)][::order]:
        enter(path, shape, count)
    total = estimate(path)
    assert [figures_of(row)[:2] for row in (total, *total["zones"][:2])] == [
        ["complete count", count] for count in (2000, 412, 1588)
    ]


def test_a_zone_that_is_part_of_a_complete_count_is_not_called_complete(path, simulated):
    enter(path, box(0, 0, 904, 700), len(simulated.birds))
    west, east, *_ = estimate(path)["zones"]
    assert west["status"] == "part of a complete count" and west["low"] < west["estimate"] < west["high"]
    assert west["estimate"] + east["estimate"] == approx(len(simulated.birds))
    add_clicks(path, on_map(shapely.points(simulated.birds)), complete_count=1)
    assert figures_of(estimate(path)["zones"][0])[:2] == ["complete count", np.sum(simulated.birds[:, 0] < 453)]


def test_of_counts_that_cannot_both_be_true_the_later_is_used(path):
    enter(path, box(0, 0, 453, 700), 2500)
    enter(path, box(0, 0, 904, 700), 2000)
    answer = call("check", "estimate", path)
    assert answer.result["estimate"] == 2000 and "of 2,500 cannot be true" in answer.warnings


def test_overlapping_counts_share_their_ground_and_can_be_taken_back(path, simulated):
    check_all(path, simulated.birds)
    before, x = estimate(path), simulated.birds[:, 0]
    call("check", "enter", path, "--zone", 1, "--count", np.sum(x < 453))
    enter(path, box(400, 0, 904, 700), np.sum(x > 400))
    total = estimate(path)
    assert agrees(total, len(x)) and total["estimate"] == approx(len(x), rel=0.01)
    assert figures_of(total["zones"][0])[:2] == ["complete count", np.sum(x < 453)]
    for entry in (("--zone", 1), ("--entry", 2)):
        assert call("check", "withdraw", path, *entry).result["withdrawn"] == 1
    # The table follows at once.
    assert float(rows(path.with_name("summary.csv"))[0]["mosaic_estimate"]) == approx(before["estimate"])
    assert "no such entry" in call("check", "withdraw", path, "--zone", 1).errors


def test_a_group_that_is_not_on_the_mosaic_is_refused(path, tmp_path):
    groups = write_vector(tmp_path / "g.gpkg", [box(5, 5, 30, 30), box(9000, 0, 9100, 100)], hand_count=[1, 500])
    assert "Polygon 2" in call("check", "enter", path, "--groups", groups).errors


def test_the_summary_follows_zones_that_are_saved_again_in_another_order(path):
    call("check", "enter", path, "--zone", 1, "--count", 412)
    west = estimate(path) and rows(path.with_name("summary.csv"))[0]
    sql(path, "CREATE TABLE swapped AS SELECT * FROM zones WHERE fid < 3")
    sql(
        path,
        "UPDATE zones SET (geom, abundance) = (SELECT geom, abundance FROM swapped WHERE fid = 3 - zones.fid) "
        "WHERE fid < 3",
    )
    estimate(path)
    moved = rows(path.with_name("summary.csv"))[1]
    assert (moved["abundance"], moved["estimate"]) == (west["abundance"], "412.0")


def test_probabilities_that_another_program_rounded_change_nothing(path, simulated):
    check_all(path, simulated.birds)
    before = estimate(path)
    sql(path, "UPDATE plots SET probability = round(probability, 3)")
    assert estimate(path) == before


def test_zones_are_known_by_their_fid(path):
    sql(path, "DELETE FROM zones WHERE fid = 1")
    call("check", "enter", path, "--zone", 2, "--count", 412)
    assert [(zone["zone"], zone["estimate"]) for zone in estimate(path)["zones"]] == [(2, 412), (3, None), (4, None)]
    assert read_table(path, "complete_counts")["geometry"][0].area == approx(box(453, 0, 904, 700).area)
    assert "has no zone 1" in call("check", "enter", path, "--zone", 1, "--count", 5).errors


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"hand_count": -1}, "hand_count -1"),
        ({"hand_count": "about 5"}, "hand_count 'about 5'"),
        ({"cannot_see": "perhaps"}, "cannot_see 'perhaps'"),
        ({"probability": 0.123}, "not drawn for this count"),
    ],
)
def test_bad_plots_are_named(path, simulated, values, cause):
    draw_on(path)
    fill_in(path, simulated.birds, 1, **values)
    assert cause in call("check", "estimate", path).errors


@pytest.mark.parametrize("step", ["draw", "enter", "estimate"])
def test_the_unit_is_the_users_own_word_and_can_be_stated_later(path, simulated, step):
    check_all(path, simulated.birds)
    assert "--unit" in call("check", "estimate", path, *FACTOR).errors
    assert call("check", step, path, "--unit", " Caribou  calves").status == 0
    total = estimate(path, *FACTOR)
    assert (total["unit"], total["pairs"]) == ("caribou calves", approx(0.8 * total["estimate"]))
    assert "are of caribou calves" in call("check", "estimate", path, "--unit", "nests").errors


@pytest.mark.parametrize("option", ["--pairs-factor", "--pairs-factor-se"])
@pytest.mark.parametrize("value", ["nan", "inf", "-1"])
def test_a_factor_must_be_a_number(path, option, value):
    assert call("check", "estimate", path, *FACTOR, option, value).status == 2


def test_a_mosaics_factor_is_only_for_the_zones_of_its_species(mosaic, simulated, count, tmp_path):
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 453, 700), box(453, 0, 904, 700)], species=["Adélie", "King"])
    path = count(mosaic, zones).counts_path
    check_all(path, simulated.birds, "--unit", "adults")
    assert "--species" in call("check", "estimate", path, *FACTOR).errors
    total = estimate(path, *FACTOR, "--species", "adelie")
    assert [row["pairs_factor"] for row in (total, *total["zones"])] == [None, 0.8, None]


def test_the_summary_has_numbers_in_its_pairs_cells_and_warns_of_overlap(mosaic, simulated, tmp_path):
    other = flight(tmp_path / "other.tif", simulated.rgb, 300)
    arguments = ("count", mosaic, other, "--out", tmp_path, "--skip-finished")
    path = call(*arguments).results[0]["counts_path"]
    draw_on(path)
    call("check", "estimate", path, *FACTOR)
    draw_on(path)
    call(*arguments)
    assert [(row["pairs"], "overlaps" in row["warnings"]) for row in rows(tmp_path / "summary_2.csv")] == [
        ("", True)
    ] * 2


def test_plots_leave_out_excluded_ground(mosaic, count, tmp_path):
    hole = box(301, 203, 555, 411)
    result = count(mosaic, exclude=write_vector(tmp_path / "hole.gpkg", [hole]))
    draw_on(result.counts_path, "--plots", 5000)
    plots = read_table(result.counts_path, "plots")
    assert shapely.area(shapely.intersection(plots["geometry"], hole)).sum() == approx(0, abs=1e-4)
    assert (plots["area_m2"].sum(), plots["abundance"].sum()) == approx(
        (result.surveyed_m2, result.abundance), rel=1e-5
    )


@given(seed=st.integers(0, 999), share=st.floats(0.3, 0.8))
def test_pieces_in_four_chunks_join_into_the_patches_of_the_whole(seed, share):
    flags, start = np.random.default_rng(seed).random((24, 24)) < share, (CHUNK_CELLS - 12) * 8
    quarters = [
        outlines(flags[top : top + 12, left : left + 12], start + 8 * left, start + 8 * top, 8)
        for top in (0, 12)
        for left in (0, 12)
    ]
    joined, whole = subcolonies._join(np.concatenate(quarters)), outlines(flags, start, start, 8)
    assert sorted(shapely.area(joined)) == sorted(shapely.area(whole))


def test_subcolonies_and_the_scattered_rest_add_up(simulated, count, tmp_path):
    # The middle of the colony lies on the seam between two chunks of the raster.
    alone = count(write_raster(tmp_path / "a.tif", simulated.rgb))
    result = count(write_raster(tmp_path / "b.tif", np.pad(simulated.rgb, ((0, 0), (0, 0), (3136, 0)))))
    groups = read_table(result.counts_path, "subcolonies")
    assert groups["abundance"] == approx(read_table(alone.counts_path, "subcolonies")["abundance"], rel=1e-4)
    assert groups["abundance"].sum() + result.scattered == approx(result.abundance)
    assert 0 < result.scattered < 0.05 * result.abundance and 2 <= len(groups["abundance"]) <= 15
    assert shapely.is_valid(groups["geometry"]).all()
    assert shapely.union_all(groups["geometry"]).area == approx(shapely.area(groups["geometry"]).sum())
    birds = shapely.get_coordinates(on_map(shapely.points(simulated.birds + (3136, 0))))
    assert shapely.contains_xy(shapely.union_all(groups["geometry"]), birds).mean() > 0.97
