"""A check that grows: rounds, a wanted precision, the sweep, classes, a second observer and merged copies."""

import shutil
import zlib
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from colonycount.benchmarks.check_arrays import Ground, first_round, go_on, go_on_in_zone
from colonycount.core.check.effort import pace
from colonycount.core.check.estimator import Interval, change_between
from colonycount.core.check.forecast import CountedRound, Outlook, forecast_pct
from colonycount.core.check.rounds import by_own_model, plot_weights, precisions
from colonycount.core.check.sampling import SamplingFrame, cells_on
from colonycount.core.io.geopackage import add_missing_layers
from colonycount.core.results.hand_work import CountedPolygon, HandWork
from colonycount.core.results.schema import Draw, read_class_estimates
from colonycount.core.results.store import CountFile
from colonycount.core.results.store.hand_layers import layers_for
from support.fieldwork import add_clicks, agrees, call, flight, rows, sql, survey, thinned
from support.files import box, on_map, read_table, write_vector

FAR_M, FAR = 1200, np.array([10_000, 0])


def plain_rounds(plots, sizes):
    """Return rounds that each draw with equal probabilities from the plots that are left."""
    rounds = []
    for size in sizes:
        draw = Draw(str(len(rounds)), "", "", 0, 0, 0, [size / plots] * size, plots, size / plots)
        rounds.append(replace(draw, after=[earlier.id for earlier in rounds]))
        plots -= size
    return rounds


@given(sizes=st.lists(st.integers(1, 50), min_size=1, max_size=4), spare=st.integers(1, 300))
def test_plain_rounds_weigh_each_plot_as_one_draw_would(sizes, spare):
    rounds = plain_rounds(sum(sizes) + spare, sizes)
    shares = precisions(rounds, sizes) / precisions(rounds, sizes).sum()
    for index, size in enumerate(sizes):
        weights = plot_weights(rounds, index, size, np.tile(shares, (size, 1))).by_round.sum(axis=1)
        assert weights == approx(1 + spare / sum(sizes))


def plain_outlook(taught_error=None):
    """Return the outlook after 100 of 500 like plots, each of which the model missed by 2 and a taught one by less."""
    (draw,), sums, ones = plain_rounds(500, [100]), np.tile([[4.0, 0, 64], [8, 0, 64]], (50, 1)), np.ones(400)
    signs = np.tile([1, 1, -1, -1], 25)[:, None] * [1, 0, 0]
    by_next = sums + (2 if taught_error is None else taught_error) * signs
    frame = SamplingFrame(np.zeros((400, 4)), 6 * ones, 0 * ones, 64 * ones, 6 * ones)
    earlier = CountedRound(draw, sums[:, 0], np.full(100, 0.2), sums + 2 * signs, by_next)
    return Outlook([earlier], frame, taught_error is not None)


@given(goal=st.floats(1, 9), lean=st.floats(0, 300), taught_error=st.sampled_from([None, 1]))
def test_the_round_that_is_sized_for_a_goal_is_forecast_to_reach_it(goal, lean, taught_error):
    outlook, found = plain_outlook(taught_error), Interval(1000, 900, 1100 + lean)
    plots = outlook.plots_to_reach(found, goal)
    assert (
        forecast_pct(found, outlook.variance_left(plots))
        <= goal
        < forecast_pct(found, outlook.variance_left(plots - 1))
    )


def test_the_forecast_is_that_of_one_larger_draw_and_measures_what_a_lesson_gained():
    assert plain_outlook().variance_left(100) == approx((1 / 200 - 1 / 500) / (1 / 100 - 1 / 500))
    # A taught round has the weight 10/13, and with no error it leaves only the first one's part.
    assert plain_outlook(0).variance_left(100) == approx((3 / 13) ** 2, abs=1e-3)
    assert plain_outlook(2).variance_left(100) > plain_outlook().variance_left(100)


def test_a_plot_is_compared_with_its_own_rounds_model_and_the_total_stays_the_same():
    says, by_model = np.array([[[4.0], [9.0]], [[2.0], [7.0]]]), np.array([[2, 0.75], [0, 3]])
    predictors, gain = by_own_model(says, by_model, np.eye(2))
    assert predictors.tolist() == [[4, 0], [0, 7]]
    assert by_model.sum(axis=1) @ predictors - gain == approx([2 * 4, 0.75 * 9 + 3 * 7])


def test_a_change_in_per_cent_has_the_limits_of_a_ratio():
    exact, rough = Interval(1000, 1000, 1000), Interval(800, 700, 1000)
    assert vars(change_between(exact, rough)[1]) == approx({"estimate": -20, "low": -30, "high": 0})
    assert vars(change_between(rough, exact)[1]) == approx({"estimate": 25, "low": 0, "high": 300 / 7})
    assert change_between(Interval(3, 0, 9), exact)[1] is None


def test_the_pace_is_the_persons_own_and_leaves_out_breaks():
    times = [f"2027-01-05T10:{minute:02}:00+00:00" for minute in (*range(11), 50)]
    plots = {time: CountedPolygon(None, 16, attributes={"entered": time}) for time in (*times, "yesterday")}
    assert pace([HandWork(plots=plots)]) == 3


@pytest.fixture(scope="module")
def counted(mosaic, count, tmp_path_factory):
    zones = write_vector(tmp_path_factory.mktemp("zones") / "z.gpkg", [box(0, 0, 453, 700), box(453, 0, 904, 700)])
    file = CountFile(count(mosaic, zones).counts_path)
    # Made once here, and not by each test's first draw.
    add_missing_layers(file.path, layers_for(HandWork(frames={"any": None})), file.grid.crs)
    return file.path


@pytest.fixture
def path(counted, tmp_path, monkeypatch):
    # Drawing the chart takes much of each estimate's time, and other files test it.
    monkeypatch.setattr("colonycount.core.updating.check_chart", lambda _: None)
    return shutil.copytree(counted.parent, tmp_path / "count") / counted.name


@pytest.fixture(scope="module")
def birds(simulated):
    return thinned(simulated.birds)


def points(path, birds, **fields):
    file = path.with_name(f"{zlib.crc32(birds.tobytes() + repr(fields).encode())}.gpkg")
    return file if file.exists() else write_vector(file, on_map(shapely.points(birds)), **fields)


def draw(path, *options):
    return call("check", "draw", path, "--unit", "nests", "--seed", 1, "--no-learn", *options)


def enter(path, birds, *options):
    return call("check", "enter", path, "--clicks", points(path, birds), *options)


def estimate(path):
    return call("check", "estimate", path).result


def half_width(found):
    return 50 * (found["high"] - found["low"]) / found["estimate"]


def test_rounds_add_new_ground_until_the_count_is_complete(path, birds):
    draw(path, "--plots", 25)
    assert enter(path, birds).result["plots"] == 25
    first = estimate(path)
    assert draw(path, "--add", 60).result["plots"] == 60
    assert estimate(path)["estimate"] == approx(first["estimate"])
    enter(path, birds)
    second = estimate(path)
    assert second["plots"] == 85 and agrees(second, len(birds))
    assert half_width(second) < half_width(first)
    assert sum(zone["estimate"] for zone in second["zones"]) == approx(second["estimate"])
    draw(path, "--add", 5000)
    enter(path, birds)
    assert itemgetter("status", "estimate")(estimate(path)) == ("complete count", len(birds))
    assert len(read_table(path, "clicks")["plot"]) == len(birds)
    assert "No plots are open" in enter(path, birds).errors


def test_a_precision_is_forecast_reached_and_then_left_alone(path, birds):
    assert draw(path, "--precision", "±3%").result["half_width_pct"] is None
    sql(path, "UPDATE plots SET hand_count = 0 WHERE plot = 1")
    assert "still to be counted" in draw(path, "--precision", 3).errors
    enter(path, birds)
    advice = estimate(path)["advice"]
    planned = draw(path, "--precision", 3).result
    assert not advice["is_finished"] and f"about {planned['plots']} more plots" in advice["text"]
    enter(path, birds)
    found = estimate(path)
    assert half_width(found) == approx(planned["half_width_pct"], rel=0.25) and found["advice"]["is_finished"]
    assert agrees(found, len(birds)) and draw(path, "--precision", 3).result["plots"] == 0


def test_a_zones_precision_spends_the_plots_there(path, birds):
    assert "has no zone 9" in draw(path, "--precision", 5, "--zone", 9).errors
    draw(path, "--plots", 40)
    enter(path, birds)
    draw(path, "--precision", 5, "--zone", 1)
    assert shapely.contains(box(-1, -1, 513, 701), read_table(path, "plots")["geometry"][40:]).all()
    enter(path, birds)
    found = estimate(path)
    west, east = found["zones"]
    assert half_width(west) < 6.25 < half_width(east)
    assert west["estimate"] + east["estimate"] == approx(found["estimate"])
    # Whatever was drawn, the rounds add up to the truth once they hold nearly all of the zone.
    draw(path, "--precision", 0.5, "--zone", 1)
    enter(path, birds)
    assert estimate(path)["zones"][0]["estimate"] == approx(np.sum(birds[:, 0] < 453), rel=0.01)


@pytest.fixture(scope="module")
def ground(counted, birds):
    """The count's cells with a person's count of each, on which a check can be repeated quickly."""
    with CountFile(counted).open_raster() as raster:
        ((_, cells),) = cells_on(raster, None)
    by_person = np.histogram2d(*birds.T[::-1] // 8, np.arange(len(cells[0]) + 1))[0]
    ground = Ground.of(np.stack([*cells, by_person]), has_sweep=False)
    return replace(ground, blocks=ground.blocks[:, :24, :32])


def assert_covered(found, truth):
    # Intervals that cover 95% of the time fall below 90% of 200 once in a thousand.
    assert len(found) == 200 and np.mean([one.low < truth < one.high for one in found]) >= 0.9
    assert np.mean([one.estimate for one in found]) == approx(truth, rel=0.01)


def test_added_rounds_cover_the_truth_as_often_as_they_should(ground, birds):
    rng, added, asked = np.random.default_rng(0), [], []
    for _ in range(200):
        (series,) = first_round(ground, rng, 25)
        series.count(series.frame(), 60)
        added.append(series.estimate())
        asked.append(go_on(ground, [series], 3).found)
    assert_covered(added, len(birds))
    assert_covered(asked, len(birds))


def test_a_zone_that_is_asked_for_a_precision_is_covered_as_often_as_it_should_be(ground, birds):
    rng, truth = np.random.default_rng(0), np.sum(birds[:, 0] < 56 * 8)
    found = [go_on_in_zone(*first_round(ground, rng, 40), 5, west_of=56).found for _ in range(200)]
    assert np.mean([one.low < truth < one.high for one in found]) >= 0.93
    assert np.mean([one.estimate for one in found]) == approx(truth, rel=0.01)


def test_the_sweep_finds_a_group_that_the_model_cannot_see(path, birds):
    views = draw(path).result["views"]
    view = max(read_table(path, "plots")["geometry"][:views], key=shapely.area)
    circle = shapely.maximum_inscribed_circle(view)
    outline = shapely.get_point(circle, 0).buffer(circle.length * 0.9)
    everywhere = np.random.default_rng(0).uniform(0, 904, (60_000, 2))
    group = everywhere[shapely.contains(outline, on_map(shapely.points(everywhere)))][:270]
    truth, outlined = np.concatenate([birds, group]), shutil.copy(path, path.with_name("outlined.gpkg"))
    enter(path, truth)
    found = estimate(path)
    assert len(group) > 0.15 * len(birds) and agrees(found, len(truth)) and half_width(found) < 7
    number = shapely.area(read_table(path, "plots")["geometry"][:views]).argmax() + 1
    sql(path, "UPDATE plots SET cannot_see = 1 WHERE plot = ?", int(number))
    unseen = estimate(path)
    assert unseen["estimate"] < found["low"] and unseen["high"] > len(truth)

    # Someone else finds it too large to click, and only draws a loop around it.
    enter(outlined, birds)
    call("check", "enter", outlined, "--groups", write_vector(path.with_name("g.gpkg"), [outline], hand_count=[0]))
    sql(outlined, "UPDATE complete_counts SET hand_count = NULL")
    answer = call("check", "estimate", outlined)
    assert answer.result["status"] == "not enough checked" and "draw again to put plots in it" in answer.warnings
    draw(outlined)
    enter(outlined, truth)
    found = estimate(outlined)
    assert agrees(found, len(truth)) and found["low"] > len(birds)


def test_a_sweep_that_is_passed_over_gives_no_figure_and_one_that_is_added_later_keeps_it(path, birds):
    later = shutil.copy(path, path.with_name("later.gpkg"))
    draw(path)
    enter(path, birds)
    sql(path, "UPDATE plots SET hand_count = NULL WHERE kind = 'sweep'")
    answer = call("check", "estimate", path)
    assert answer.result["estimate"] is None and "views of bare ground" in answer.warnings
    draw(later, "--plots", 40)
    enter(later, birds)
    before, added = estimate(later), draw(later, "--sweep").result
    assert added["plots"] == 0 < added["views"] and estimate(later)["estimate"] == approx(before["estimate"])
    enter(later, birds)
    assert estimate(later)["estimate"] == approx(before["estimate"], rel=0.01)


def test_each_class_that_has_enough_gets_its_own_figure(path, birds):
    classes = np.where(np.arange(len(birds)) % 3, "Adult", "chick").astype(object)
    classes[::200] = "skua"
    draw(path, "--plots", 60)
    call("check", "enter", path, "--clicks", points(path, birds, **{"class": classes.tolist()}))
    found = estimate(path)
    by_class = read_class_estimates(found["class_estimates"])
    assert (
        list(by_class) == ["adult", "chick"]
        and by_class["chick"][1] < np.sum(classes == "chick") < by_class["chick"][2]
    )
    assert by_class["adult"][0] + by_class["chick"][0] == approx(found["estimate"], rel=0.02)
    assert "adult" in found["zones"][0]["class_estimates"]
    sql(path, "UPDATE clicks SET class = NULL WHERE fid = 1")
    assert estimate(path)["class_estimates"] is None


def test_a_second_observer_changes_no_estimate_and_shows_what_both_missed(path, simulated):
    rng = np.random.default_rng(0)
    first, second = (simulated.birds[rng.random(len(simulated.birds)) < 0.8] for _ in range(2))
    draw(path, "--plots", 60)
    enter(path, first, "--observer", "first")
    before = estimate(path)
    assert "No plots are open" in enter(path, second, "--observer", "First").errors
    assert enter(path, second + rng.normal(0, 0.3, second.shape), "--observer", "second").result["is_second"]
    found = estimate(path)
    agreement = found["agreement"]
    assert found["estimate"] == before["estimate"] and agreement["second_observer"] == "second"
    assert agreement["agreement_pct"] == approx(100 * 0.64 / 0.96, abs=7)
    assert agreement["first_found_pct"] == approx(80, abs=5)
    assert agreement["missed_by_both"] == approx(0.04 * agreement["first"] / 0.8, rel=0.5)


def test_copies_are_merged_with_their_rounds_and_a_plot_that_both_counted_is_a_second_count(path, birds, tmp_path):
    copy = shutil.copytree(path.parent, tmp_path / "other laptop") / path.name
    # The same seed gives the same plots, which are one sample and not two.
    for own in (path, copy):
        draw(own, "--plots", 30)
    enter(path, birds, "--observer", "first")
    sql(path, "UPDATE plots SET hand_count = NULL WHERE plot > 10")
    enter(copy, birds, "--observer", "second")
    draw(copy, "--add", 20)
    enter(copy, birds, "--observer", "second")
    theirs = copy.read_bytes()
    assert [call("check", "merge", path, copy).result["changed"] for _ in range(2)] == [True, False]
    found = estimate(path)
    assert copy.read_bytes() == theirs and found["estimate"] == approx(estimate(copy)["estimate"])
    assert (found["plots"], found["agreement"]["plots"], found["agreement"]["agreement_pct"]) == (50, 10, 100)
    assert "the file itself" in call("check", "merge", path, path).errors


def test_classes_that_were_corrected_in_a_copy_are_merged(path, birds, tmp_path):
    draw(path, "--plots", 20)
    enter(path, birds)
    copy = shutil.copytree(path.parent, tmp_path / "other laptop") / path.name
    sql(copy, "ALTER TABLE clicks ADD COLUMN class TEXT")
    sql(copy, "UPDATE clicks SET class = 'chick'")
    assert call("check", "merge", path, copy).result["changed"]
    assert set(read_table(path, "clicks")["class"]) == {"chick"}


def test_copies_that_each_drew_their_own_plots_make_one_sample(path, birds):
    copy = shutil.copy(path, path.with_name("copy.gpkg"))
    for seed, own in enumerate((path, copy)):
        draw(own, "--plots", 120, "--seed", seed)
        enter(own, birds)
    alone = estimate(path)
    call("check", "merge", path, copy)
    found = estimate(path)
    # Between them they clicked more birds than there are.
    assert len(read_table(path, "clicks")["plot"]) > len(birds)
    assert found["plots"] == 240 and agrees(found, len(birds)) and half_width(found) < half_width(alone)
    draw(path, "--add", 5000)
    enter(path, birds, "--up-to", 5000)
    assert itemgetter("status", "estimate")(estimate(path)) == ("complete count", len(birds))


def test_points_finish_only_the_plots_that_somebody_came_to(path, birds):
    draw(path, "--plots", 40)
    plots = read_table(path, "plots")["geometry"]
    assert "passed over would count as empty" in enter(path, birds[birds[:, 0] < 453]).errors
    is_in = shapely.intersects(plots[:25, None], on_map(shapely.points(birds)))
    begun, last = birds[is_in.any(axis=0)], np.flatnonzero(is_in.any(axis=1))[-1] + 1
    entered = enter(path, np.concatenate([begun, begun])).result
    assert (entered["plots"], entered["left"], entered["clicks"]) == (last, 40 - last, len(begun))
    assert "an earlier round's file" in enter(path, begun).errors
    answer, full = enter(path, begun, "--up-to", 28), np.flatnonzero(read_table(path, "plots")["abundance"] >= 3) + 1
    named = [number for number in full.tolist() if last < number <= 28]
    assert answer.result["plots"] == 28 - last and answer.result["doubtful"] == {path.name: named}
    assert f"expects animals there: {named[0]}" in answer.warnings
    assert "None of the points" in enter(path, birds + FAR).errors
    add_clicks(path, [plots[28].point_on_surface()], plot=29)
    assert "has clicks already" in enter(path, begun, "--up-to", 40).errors
    assert len(CountFile(path).hand_work().open_plots) == 12


def test_a_taught_model_guides_the_next_round_and_is_never_checked_by_its_own_lesson(path, birds, monkeypatch):
    monkeypatch.setattr("colonycount.training.rounds.STEPS", 2)
    draw(path, "--plots", 30)
    enter(path, birds, "--up-to", 25)
    (learned,) = call("check", "learn", path).result["guide_paths"]
    enter(path, birds)
    assert not draw(path, "--add", 40, "--learn").warnings and len(list(path.parent.glob("*_taught*"))) == 1
    enter(path, birds)
    count, guided = CountFile(path), estimate(path)
    first, second = count.record.draws
    guide = count.guide_of(second)
    assert str(guide) == learned and count.guide_of(replace(first, guide=second.guide)) is None
    guide.unlink()
    unguided = estimate(path)
    assert guided["estimate"] != unguided["estimate"] and guided["abundance"] == unguided["abundance"]
    assert all(agrees(found, len(birds)) and found["plots"] == 70 for found in (guided, unguided))


def test_a_season_gives_each_survey_enough_and_its_change_in_per_cent(simulated, birds, tmp_path):
    flight(tmp_path / "large.tif", simulated.rgb)
    flight(tmp_path / "small.tif", simulated.rgb, 0, 256, east=FAR_M)
    for name in ("large", "small"):
        shutil.copy(tmp_path / f"{name}.tif", tmp_path / f"{name}2.tif")
    lines = [
        f"{site}{copy}.tif,{site},{year}-12-01" for site in ("large", "small") for copy, year in (("", 2025), (2, 2026))
    ]
    season = survey(tmp_path, lines).results[0]["season_path"]
    draw(season, "--plots", 100)
    then, now = (np.concatenate([own, own + FAR]) for own in (simulated.birds, birds))
    assert "--date" in call("check", "enter", season, "--clicks", points(tmp_path / "then", then)).errors
    for year, own in ((2025, then), (2026, now)):
        call("check", "enter", season, "--clicks", points(tmp_path / "own", own), "--date", year)
    surveys = rows(tmp_path / "out" / "season.csv")
    assert all(row["estimate"] and int(row["plots"]) >= 12 for row in surveys)
    call("compare", season)
    large, small, region = rows(tmp_path / "out" / "change.csv")
    assert (
        region["site"] == "All sites" and agrees(region, -30, ("low_pct", "high_pct")) and float(region["high_pct"]) < 0
    )
    assert float(region["checked_change"]) == approx(
        float(large["checked_change"]) + float(small["checked_change"]), abs=1
    )
    (planned,) = draw(season, "--precision", 5, "--each-survey", "--preview").result["efforts"]
    assert planned["plots"] > 0 and planned["half_width_pct"] < 5.5
