"""A folder of photographs is counted as one picture, with each piece of ground once."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import colonycount
from colonycount.core.errors import MosaicError
from colonycount.core.events import ignore
from colonycount.core.flights import stitch_folder
from colonycount.core.imagery.folders import imagery_in, mosaics_in, photographs_in
from colonycount.core.imagery.photographs.cameras import Cameras
from colonycount.core.imagery.photographs.selection import select
from colonycount.core.imagery.photographs.stitched import layers_path, read_stitched
from colonycount.core.imagery.photographs.supplied import Supplied
from colonycount.core.imagery.photographs.tags import read_photograph
from colonycount.core.results.store import CountFile
from colonycount.core.season.manifest import draft_table
from colonycount.core.season.manifest import read_table as read_survey
from colonycount.core.simulate import PIXEL_M
from support.fieldwork import call
from support.fieldwork import run_here as run
from support.files import on_map, read_table, write_vector
from support.flights import EXACT, Errors, Shot, fly, focal_px, plan, tags
from support.handed_in import Report

FRAME = (360, 270)
SMALL = Shot(400, 300, focal_px((64, 48)), (64, 48))


def shots_over(simulated, overlap, **options):
    return plan(simulated.rgb.shape[1:], overlap, FRAME, **options)


def save(path, shot=SMALL, pixels=None, **tagging):
    path.parent.mkdir(parents=True, exist_ok=True)
    seed = list(path.name.encode())
    pixels = np.random.default_rng(seed).integers(1, 255, (*shot.size[::-1], 3), np.uint8) if pixels is None else pixels
    Image.fromarray(pixels).save(path, quality=95, **tags(shot, **tagging))
    return path


def stitch(folder, **supplied):
    return stitch_folder(folder, folder.parent / "stitched", Supplied(**supplied), ignore)


def layer(picture, name="photographs"):
    return read_table(layers_path(picture), name)


def worst_misplacement_m(picture, shots):
    """Compare the distances between the footprints' middles with the true ones, which no common shift changes."""
    found = shapely.get_coordinates(shapely.centroid(layer(picture)["geometry"]))
    true = shapely.get_coordinates([on_map(shot.footprint()).centroid for shot in shots])
    apart = [np.linalg.norm(xy[:, None] - xy, axis=-1) for xy in (found, true)]
    return np.abs(apart[0] * apart[1].sum() / apart[0].sum() - apart[1]).max()


@pytest.fixture(scope="module")
def flight(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("card") / "Cabo José 1.12"
    return folder, fly(folder, simulated.rgb, shots_over(simulated, 0.4, finer=1.5), Errors(gps_m=1.5))


@pytest.fixture(scope="module")
def counted(flight):
    status, events = run("count", flight[0], "--out", flight[0].parent / "results")
    assert status == 0, events["error"]
    return events["result"][0]


def test_a_flight_counts_as_the_same_ground_does_in_one_mosaic(flight, counted, mosaic, count, tmp_path):
    seen = write_vector(tmp_path / "seen.gpkg", [on_map(shapely.union_all([one.footprint() for one in flight[1]]))])
    whole = count(mosaic, within=seen)
    assert whole.abundance > 1000
    assert counted["abundance"] == pytest.approx(whole.abundance, rel=0.03)
    assert counted["counts_path"].endswith("Cabo José 1.12_counts.gpkg")
    said = counted["photographs"]
    assert (said["used"], said["tags_only_m2"], said["is_unsafe"]) == (9, 0, False)
    assert said["high_misfit_m"] < 0.15 and 0 < said["along_seams"] < 0.2 * counted["abundance"]


def test_the_report_says_that_it_was_stitched_and_marks_a_total_whose_animals_reach_the_edge(flight, counted):
    text = Report(call("report", counted["counts_path"]).result["report_path"]).text
    assert counted["is_minimum"] and any(piece.startswith("About") and piece.endswith("penguins †") for piece in text)
    assert "stitched into one picture" in "".join(text)


def test_the_shares_divide_the_surveyed_ground(flight, counted):
    picture = CountFile(flight[0].parent / "results" / "Cabo José 1.12_counts.gpkg").record.input
    shares = layer(flight[0].parent / "results" / picture, "shares")["geometry"]
    assert shapely.area(shares).sum() == pytest.approx(shapely.union_all(shares).area)
    assert shapely.area(shares).sum() == pytest.approx(counted["surveyed_m2"], rel=0.005)
    assert worst_misplacement_m(flight[0].parent / "results" / picture, flight[1]) < 0.6


def test_hand_work_survives_a_recount_from_a_copy_and_is_not_lost_silently(flight, counted, tmp_path):
    out, copy = shutil.copytree(flight[0].parent / "results", tmp_path / "out"), tmp_path / flight[0].name
    shutil.copytree(flight[0], copy)
    assert run("check", "draw", out / "Cabo José 1.12_counts.gpkg", "--plots", 20)[0] == 0
    again = colonycount.count(copy, out=out)
    assert len(list(out.glob("*_stitched.tif"))) == 1
    assert len(read_table(again.counts_path, "plots")["plot"]) == 20
    save(copy / "snapshot.JPG", GimbalPitchDegree="-10")
    assert len(read_table(colonycount.count(copy, out=out).counts_path, "plots")["plot"]) == 20
    assert (out / "Cabo José 1.12_2_stitched.tif.ovr").is_file()
    (copy / "DJI_0000.JPG").unlink()
    changed = colonycount.count(copy.rename(tmp_path / "flight_1"), out=out)
    assert any("are kept there, and are not used here" in warning for warning in changed.warnings)
    assert len(read_table(again.counts_path, "plots")["plot"]) == 20


def test_a_survey_row_may_name_a_folder_and_leave_out_the_date(flight, counted, tmp_path):
    (tmp_path / "survey.csv").write_text(f"mosaic,site\n{flight[0]},Cape\n", encoding="utf-8")
    status, events = run("survey", tmp_path / "survey.csv", "--out", tmp_path)
    assert status == 0, events["error"]
    assert events["result"][0]["date"] == "2026-12-01"
    assert events["result"][0]["abundance"] == pytest.approx(counted["abundance"])


def test_a_typed_date_comes_before_the_photographs(tmp_path):
    for name in "ab":
        save(tmp_path / name / "1.jpg")
    picture = stitch(tmp_path / "a")
    (tmp_path / "survey.csv").write_text(f"mosaic,site,date\na,A,\nb,B,2025-01-02\n{picture},C,\nnone,D,\n")
    flights, (bad,) = read_survey(tmp_path / "survey.csv")
    assert [one.date for one in flights] == ["2026-12-01", "2025-01-02", "2026-12-01"] and "no date" in bad.message


def test_folders_of_mosaics_and_of_photographs_are_told_apart(mosaic, tmp_path):
    for name in (
        "card/DCIM/100MEDIA/1.JPG",
        "card/DCIM/101MEDIA/1.JPG",
        "season/North/1.jpg",
        "season/odm/images/1.jpg",
    ):
        save(tmp_path / name)
    ortho = shutil.copy(mosaic, tmp_path / "season" / "odm" / "ortho.tif")
    assert imagery_in(tmp_path / "card") == [tmp_path / "card"]
    assert imagery_in(tmp_path / "season") == [ortho]
    found = mosaics_in([tmp_path / "season"], flights=True)
    assert found == [ortho, tmp_path / "season" / "North"]
    (north,), _ = read_survey(draft_table(found, tmp_path / "survey.csv"))
    assert (north.site, north.date) == ("North", "2026-12-01")


def test_a_folder_of_both_mosaics_and_photographs_loses_neither_silently(mosaic, tmp_path):
    save(tmp_path / "raw" / "1.jpg")
    (tmp_path / "raw" / "cut.tif").write_bytes(b"II*\0junk")
    assert imagery_in(tmp_path) == [tmp_path]
    events, ortho = [], shutil.copy(mosaic, tmp_path / "ortho.tif")
    assert imagery_in(tmp_path, events.append) == [ortho] and "not its photographs" in events[0].message
    save(tmp_path / "snapshot.jpg")
    with pytest.raises(MosaicError, match=r"both mosaics.*ortho\.tif.*snapshot\.jpg"):
        imagery_in(tmp_path)


def test_a_card_is_drafted_as_one_flight_with_the_day_of_its_survey(tmp_path):
    for card in ("Cape 1.12", "Cape 1.13"):
        save(tmp_path / card / "DCIM" / "100MEDIA" / "0.JPG", second=-500_000, GimbalPitchDegree="-10")
        for name in ("100MEDIA/1.JPG", "101MEDIA/2.JPG"):
            save(tmp_path / card / "DCIM" / name)
    flights, _ = read_survey(draft_table(mosaics_in([tmp_path], flights=True), tmp_path / "survey.csv"))
    assert [(one.site, one.date) for one in flights] == [("Cape 1.12", "2026-12-01"), ("Cape 1.13", "2026-12-01")]


def test_photographs_given_one_by_one_get_no_counts_to_add_up_unless_asked(flight, tmp_path):
    files = [*photographs_in(flight[0])[:2], save(tmp_path / "far.jpg", replace(SMALL, x=9000))]

    def summary(out, *options):
        status, events = run("count", *files, "--pixel-size", "8cm", "--out", out, *options)
        assert all(f'"{flight[0]}"' in error["message"] for error in events["error"])
        with (out / "summary.csv").open(encoding="utf-8-sig") as file:
            return status, list(csv.DictReader(file))

    status, (far, *refused) = summary(tmp_path / "default")
    assert status == 1 and far["abundance"] and len(refused) == 2
    assert all(not row["abundance"] and f'"{flight[0].name}"' in row["error"] for row in refused)
    status, rows = summary(tmp_path / "asked", "--separately")
    assert status == 0 and ["animals twice" in row["warnings"] for row in rows] == [True, True, False]


def test_a_survey_row_and_python_supply_tags_and_a_crs_for_mosaics_moves_no_flight(tmp_path):
    save(tmp_path / "a" / "1.jpg", without=["RelativeAltitude"])
    (tmp_path / "survey.csv").write_text("mosaic;site;Photo height;photo_heading\na;A;5,5 m;90\nb;B;60;\n")
    status, events = run("survey", tmp_path / "survey.csv", "--out", tmp_path)
    assert status == 1 and "needs a unit" in events["error"][0]["message"]
    in_season = CountFile(Path(events["result"][0]["counts_paths"][0]))
    result = colonycount.count(tmp_path / "a", out=tmp_path / "python", height="5.5m", heading=90, crs="EPSG:32633")
    assert result.photographs["source"] == in_season.record.photographs["source"]
    assert layer(Path(result.input))["height_m"] == pytest.approx([5.5])
    assert CountFile(Path(result.counts_path)).grid.crs == in_season.grid.crs


def test_what_the_tags_leave_open_is_said(tmp_path):
    zeros = {"GimbalYawDegree": "+0.00", "GimbalPitchDegree": "+0.00", "FlightYawDegree": "+30.0"}
    save(tmp_path / "mini" / "1.jpg", **zeros)
    save(tmp_path / "mini" / "2.jpg", replace(SMALL, x=900), second=4 * 3600, **zeros)
    picture = stitch(tmp_path / "mini")
    assert layer(picture)["geometry"][0].hausdorff_distance(on_map(replace(SMALL, yaw=30).footprint())) < 0.02
    said = " ".join(read_stitched(picture).warnings)
    assert "taken to look straight down" in said and "two surveys" in said


def test_a_folder_where_a_mosaic_is_needed_gets_the_remedy(flight):
    assert "colonycount stitch" in run("info", flight[0])[1]["error"][0]["message"]


def test_wrong_headings_heights_and_orientation_tags_are_overcome(simulated, tmp_path):
    shots = shots_over(simulated, 0.4)
    scene = np.ascontiguousarray(simulated.rgb.transpose(1, 2, 0))
    for number, shot in enumerate(shots):
        # The middle line's heading is wrong by half a turn, and the flight took off from high above the colony.
        claimed, turned = replace(shot, yaw=0, height=shot.height * 0.7), number % 4
        pixels = np.rot90(shot.take(scene), turned)
        save(tmp_path / "flight" / f"{number}.jpg", claimed, pixels, second=number, orientation=(1, 6, 3, 8)[turned])
    picture = stitch(tmp_path / "flight")
    assert worst_misplacement_m(picture, shots) < 0.3
    assert layer(picture)["height_m"] == pytest.approx(shots[0].height * PIXEL_M, rel=0.08)
    with rasterio.open(picture) as dataset:
        assert dataset.overviews(1) == [4]
        assert read_stitched(picture).unlike_share < 0.02


def test_over_water_the_tags_place_the_photographs_and_it_is_said(simulated, tmp_path):
    def waves(scene, rng):
        return rng.integers(60, 120, (70, 91, 1), np.uint8).repeat(10, 0).repeat(10, 1).repeat(3, 2)

    shots = fly(tmp_path / "sea", simulated.rgb, shots_over(simulated, 0.2), EXACT, change=waves)
    stitched = read_stitched(picture := stitch(tmp_path / "sea"))
    assert stitched.tags_only_m2 == stitched.area_m2 and "100% of the ground" in " ".join(stitched.warnings)
    true = [on_map(shot.footprint()) for shot in shots]
    assert shapely.hausdorff_distance(layer(picture)["geometry"], true).max() < 0.1
    assert stitched.area_m2 == pytest.approx(shapely.union_all(true).area, rel=0.005)


def test_photographs_that_only_seem_to_overlap_lose_no_ground(simulated, tmp_path):
    scene = np.ascontiguousarray(simulated.rgb.transpose(1, 2, 0))
    shots = [Shot(x, 350, focal_px(FRAME), FRAME) for x in (180, 300, 670)]
    for number, (shot, error) in enumerate(zip(shots, (0, 0, -60), strict=True)):
        save(tmp_path / "flight" / f"{number}.jpg", replace(shot, x=shot.x + error), shot.take(scene), second=number)
    footprints = layer(stitch(tmp_path / "flight"))["geometry"]
    assert footprints[1].intersection(footprints[2]).area < 0.02 * footprints[2].area


def test_a_seam_goes_around_a_group_that_has_moved(tmp_path):
    shots = [Shot(x, 135, focal_px(FRAME), FRAME) for x in (180, 300)]
    ground = np.random.default_rng(0).integers(70, 90, (54, 96, 1), np.uint8).repeat(5, 0).repeat(5, 1).repeat(3, 2)
    for number, shot in enumerate(shots):
        scene = ground.copy()
        # The straight seam is at 240, and the four step over it: each photograph has them on its own side.
        for y in range(110, 150, 10):
            scene[y : y + 4, 232 + 12 * number : 236 + 12 * number] = 250
        save(tmp_path / "flight" / f"{number}.jpg", shot, shot.take(scene), second=number)
    with rasterio.open(stitch(tmp_path / "flight")) as dataset:
        assert (dataset.read([1])[0] > 170).sum() == pytest.approx(4 * 16, rel=0.25)


def test_black_ground_is_surveyed(tmp_path):
    save(tmp_path / "night" / "1.jpg", pixels=np.zeros((48, 64), np.uint8))
    with rasterio.open(stitch(tmp_path / "night")) as dataset:
        assert np.count_nonzero(dataset.read_masks([1])) == 48 * 64


def test_relief_makes_the_count_unsafe(simulated, count, tmp_path):
    def hills(xy):
        return 25 * np.sin(xy[:, 0] / 50) * np.sin(xy[:, 1] / 50)

    fly(tmp_path / "hills", simulated.rgb, shots_over(simulated, 0.4), EXACT, relief=hills)
    result = count(tmp_path / "hills")
    assert result.photographs["is_unsafe"]
    assert any("unsafe" in warning and "photogrammetry" in warning for warning in result.warnings)


def test_frames_that_are_no_part_of_the_survey_are_left_out_and_listed(tmp_path):
    folder = tmp_path / "card"
    for number in range(5):
        shot = replace(SMALL, x=50 * number)
        save(folder / f"{number}_W.JPG", shot, second=number, ImageSource="WideCamera")
        save(folder / f"{number}_T.JPG", shot, second=number, ImageSource="InfraredCamera")
    wide = {"second": 9, "ImageSource": "WideCamera"}
    save(folder / "oblique.JPG", GimbalPitchDegree="-45", **wide)
    save(folder / "climbing.JPG", RelativeAltitude="+2.5", **wide)
    save(folder / "lost.JPG", without=["GPSLatitude"], **wide)
    shutil.copy(folder / "2_W.JPG", folder / "2_W - Copy.JPG")
    (folder / "cut.JPG").write_bytes(save(tmp_path / "whole.JPG", **wide).read_bytes()[:-1500])
    (folder / "empty.JPG").touch()
    (folder / "._0_W.JPG").touch()
    (folder / "gone.JPG").symlink_to(tmp_path / "nothing")
    table = layer(picture := stitch(folder))
    assert {name: why for name, why in zip(table["photograph"], table["left_out"], strict=True) if why} == {
        "oblique.JPG": "oblique",
        "climbing.JPG": "take-off or landing",
        "lost.JPG": "no GPSLatitude and GPSLongitude",
        "2_W - Copy.JPG": "duplicate",
        "cut.JPG": "damaged",
        "empty.JPG": "damaged",
        "gone.JPG": "damaged",
    } | {f"{number}_T.JPG": "another camera" for number in range(5)}
    assert "another camera (5)" in read_stitched(picture).warnings[0]
    thermal = select(folder, photographs_in(folder), Supplied(camera="Thermal")).used
    assert [one.path.name for one in thermal] == [f"{number}_T.JPG" for number in range(5)]


@pytest.mark.parametrize(
    ("tag", "option", "supplied"),
    [
        ("RelativeAltitude", "--height", {"height": SMALL.height * PIXEL_M}),
        ("FocalLengthIn35mmFilm", "--focal-length", {"focal_length": 0.024}),
        ("GPSLatitude", "--positions", {}),
    ],
)
def test_a_missing_tag_is_named_with_the_option_that_supplies_it(tag, option, supplied, tmp_path):
    longitude, latitude = read_photograph(save(tmp_path / "whole.jpg")).position
    save(tmp_path / "flight" / "one.jpg", without=[tag])
    with pytest.raises(MosaicError, match=f"{tag}.*{option}"):
        stitch(tmp_path / "flight")
    (table := tmp_path / "gps.csv").write_text(f"Photograph;Latitude;Longitude\nONE.JPG;{latitude};{longitude}")
    (footprint,) = layer(stitch(tmp_path / "flight", **supplied or {"positions": table}))["geometry"]
    assert footprint.hausdorff_distance(on_map(SMALL.footprint())) < 0.02


def test_a_missing_heading_is_named_where_no_neighbour_gives_it(tmp_path):
    save(tmp_path / "flight" / "one.jpg", without=["GimbalYawDegree"])
    assert "--heading" in " ".join(read_stitched(stitch(tmp_path / "flight")).warnings)
    picture = stitch(tmp_path / "flight", heading=30)
    assert not read_stitched(picture).warnings
    assert layer(picture)["geometry"][0].hausdorff_distance(on_map(replace(SMALL, yaw=30).footprint())) < 0.02


@pytest.mark.parametrize(
    ("other", "message"),
    [({"second": 86_400}, "more than one flight"), ({"shot": replace(SMALL, y=2e6)}, "km apart")],
)
def test_two_flights_in_one_folder_are_refused(other, message, tmp_path):
    save(tmp_path / "card" / "1.jpg")
    save(tmp_path / "card" / "2.jpg", **other)
    with pytest.raises(MosaicError, match=message):
        stitch(tmp_path / "card")
    assert not list(tmp_path.glob("stitched/*"))


@given(st.lists(st.floats(-0.15, 0.15), min_size=7, max_size=7), st.floats(-180, 180), st.floats(-80, 89))
def test_a_pixel_and_its_ground_lead_to_each_other(tmp_path_factory, change, yaw, latitude):
    one = read_photograph(save(tmp_path_factory.getbasetemp() / "one.jpg"))
    cameras = Cameras.from_tags([replace(one, yaw=yaw, position=(yaw, latitude))]).moved(change[:6], change[6] / 2)
    pixels = np.random.default_rng(0).random((20, 2)) * one.size
    assert cameras.to_pixels(0, cameras.to_ground(0, pixels)) == pytest.approx(pixels, abs=0.01)


def test_the_tags_of_real_drones_are_read(data):
    beach = read_photograph(data / "flights" / "beach" / "DJI_0018.JPG")
    assert (beach.size, beach.height_m, beach.yaw, beach.pitch) == ((2000, 1125), 39.8, 45, -89.9)
    # A 3.61 mm lens on a sensor 6.17 mm wide.
    assert beach.focal_px == pytest.approx(3.61 / 6.17 * 2000, rel=0.02)
    folder = data / "flights" / "thermal-sheep"
    sheep = select(folder, photographs_in(folder), Supplied())
    assert (len(sheep.used), set(sheep.left_out.values())) == (155, {"oblique"})
    assert "thermal" in sheep.used[0].camera and sheep.used[0].position_error_m < 1
