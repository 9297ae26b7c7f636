"""A study area's total from strips across it."""

import csv

import numpy as np
import pytest
import shapely

import colonycount
from colonycount.core.check.estimator import Interval
from colonycount.core.errors import VectorError
from colonycount.core.geo.vectors import read_layer
from colonycount.core.results.store import CountFile
from colonycount.core.strips import straight_legs
from colonycount.core.transects import estimate_area, jolly, with_check
from support.fieldwork import agrees
from support.files import box, fill_in, run, write_vector
from support.flights import EXACT, fly, herds_on_strips, plan


def test_jolly_s_total_and_error():
    animals, areas = np.tile([980.0, 2030, 3010, 1980], 100), np.tile([1.0, 2, 3, 2], 100)
    total = jolly(animals, areas, 8000)
    assert total.estimate == pytest.approx(8_000_000)
    # N = 4000, n = 400, and the departures are -20, 30, 10 and -20.
    error = (4000 * 3600 / 400 * 450 * 400 / 399) ** 0.5
    assert total.estimate - total.low == pytest.approx(1.966 * error, rel=0.01)
    assert total.high - total.estimate == pytest.approx(1.966 * error + 30 * 9, rel=0.01)
    assert jolly(animals, areas, 800) == Interval(800_000, 800_000, 800_000)


@pytest.mark.parametrize(("herds", "strips", "share"), [(40, 12, 0.1), (60, 6, 0.3), (300, 30, 0.1)])
def test_intervals_cover_clumped_herds(herds, strips, share):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        animals, areas, whole_area, truth = herds_on_strips(rng, herds, strips, share)
        total = jolly(animals, areas, whole_area) if animals.any() else Interval(0, 0, 0)
        covered.append(total.low <= truth <= total.high)
    assert np.mean(covered) >= 0.9


def test_the_check_s_error_joins_that_of_the_strips():
    joined = with_check(Interval(1000, 700, 1300), 100, Interval(200, 120, 280))
    assert joined == Interval(2000, 1000, 3000)


def test_a_track_s_turns_are_no_part_of_its_strips():
    up = [(0, y) for y in range(0, 500, 100)]
    track = np.array([*up, (100, 400), *[(200, y) for _, y in reversed(up)], *[(400, y) for _, y in up[:3]]], float)
    assert straight_legs(track + np.random.default_rng(0).normal(0, 3, track.shape), 40) == [
        [0, 1, 2, 3, 4],
        [6, 7, 8, 9, 10],
        [11, 12, 13],
    ]


def test_a_flight_s_legs_are_its_strips_and_its_check_corrects_the_total(simulated, tmp_path):
    fly(tmp_path / "flight", simulated.rgb, plan((700, 904), 0.3, (130, 200), side_overlap=-0.4), EXACT)
    counts = colonycount.count(tmp_path / "flight", out=tmp_path).counts_path
    area = write_vector(tmp_path / "area.gpkg", [box(0, 50, 904, 650)])
    found = estimate_area([CountFile(counts)], read_layer(area, "polygons"))
    assert found.surveyed_m2 == pytest.approx([130 * 600 * 0.12**2] * 5, rel=0.02)
    assert found.by_model.estimate == pytest.approx(sum(found.abundance) * 904 / 650, rel=0.02)
    assert (found.status, found.checked) == ("unchecked", None)

    # The person sees two birds for each one.
    assert run("check", "draw", counts, "--plots", 30)[0] == 0
    fill_in(counts, simulated.birds.repeat(2, axis=0))
    status, events = run("transects", counts, "--area", area)
    assert status == 0, events["error"]
    with (tmp_path / "transects.csv").open(encoding="utf-8-sig") as file:
        whole, *strips = csv.DictReader(file)
    truth = 2 * np.sum(np.abs(simulated.birds[:, 1] - 350) < 300)
    assert (whole["status"], len(strips)) == ("checked", 5)
    assert agrees(whole, truth)
    assert float(whole["estimate"]) == pytest.approx(2 * float(whole["model_total"]), rel=0.3)


def test_a_mosaic_s_pieces_or_drawn_polygons_are_strips(mosaic, count, tmp_path):
    strips = write_vector(tmp_path / "strips.gpkg", [box(x, 0, x + 80, 700) for x in range(80, 800, 200)])
    area = read_layer(write_vector(tmp_path / "area.gpkg", [box(0, 0, 904, 700)]), "polygons")
    pieces, whole = (CountFile(count(mosaic, **options).counts_path) for options in ({"within": strips}, {}))
    found, drawn = estimate_area([pieces], area), estimate_area([whole], area, read_layer(strips, "polygons"))
    assert sum(found.abundance) == pytest.approx(pieces.record.abundance)
    assert sorted(found.surveyed_m2) == pytest.approx(sorted(drawn.surveyed_m2), rel=0.001)
    assert found.area_m2 == pytest.approx(shapely.area(box(0, 0, 904, 700)), rel=0.001)
    with pytest.raises(VectorError, match="at least 3"):
        estimate_area([whole], area)
    with pytest.raises(VectorError, match="counted twice"):
        estimate_area([whole, pieces], area)
