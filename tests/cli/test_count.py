"""The command, run as users run it."""

import csv
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from pytest import approx

from colonycount.cli.windows_arguments import expand
from colonycount.core.models.file import load_model
from colonycount.core.results.store import CountFile
from support.files import box, command, read_band, read_table, run, write_raster, write_vector


def summary(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def zones(tmp_path):
    return write_vector(tmp_path / "zones.gpkg", [box(0, 0, 450, 700), box(450, 0, 700, 700)], name=["west", "east"])


def test_count_writes_the_documented_files(mosaic, simulated, zones, tmp_path):
    out = tmp_path / "José María"
    status, events = run("count", mosaic, "--zones", zones, "--out", out)
    (result,) = events["result"]
    assert status == 0 and events["progress"]
    assert sorted(os.listdir(out)) == ["colony_counts.gpkg", "colony_density.qml", "colony_density.tif", "summary.csv"]
    assert result["abundance"] == approx(len(simulated.birds), rel=0.1)
    with rasterio.open(result["density_path"]) as density:
        assert density.descriptions == ("abundance", "per_m2", "surveyed_m2", "presence")
        assert density.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert density.read([2])[0] == approx(density.read([1])[0] / density.read([3])[0])
        assert (
            density.tags()["model_sha256"]
            == CountFile(out / "colony_counts.gpkg").record.model_sha256
            == load_model().sha256
        )
    assert len(read_table(result["counts_path"], "tiles")["abundance"]) == 3 * 2
    rows = summary(out / "summary.csv")
    assert [row["zone_name"] for row in rows] == ["west", "east"]
    assert sum(float(row["abundance"]) for row in rows) + float(rows[0]["outside_zones"]) == approx(result["abundance"])

    moved = out.rename(tmp_path / "moved")
    assert CountFile(moved / "colony_counts.gpkg").result.density_path == moved / "colony_density.tif"


def test_gdals_own_validators_pass_the_files(mosaic, zones, count):
    result = count(mosaic, zones, points=True)
    run("check", "draw", result.counts_path, "--unit", "nests")
    for validator, path in (("gpkg", result.counts_path), ("cloud_optimized_geotiff", result.density_path)):
        subprocess.run(["python", "-m", f"osgeo_utils.samples.validate_{validator}", path], check=True)


def test_a_batch_goes_on_past_a_bad_file_and_replaces_nothing(mosaic, simulated, tmp_path):
    paths = [tmp_path / name / "odm_orthophoto.tif" for name in "abc"]
    for path in paths:
        path.parent.mkdir()
    shutil.copy(mosaic, paths[0])
    paths[1].write_text("not an image")
    write_raster(paths[2], simulated.rgb[:, :400])
    status, events = run("count", *paths, paths[0], "--out", tmp_path / "out")
    assert status == 1 and [event["input"] for event in events["error"]] == [str(paths[1])]
    results = sorted(events["result"], key=lambda result: result["input"])
    assert [os.path.basename(result["density_path"]) for result in results] == [
        "odm_orthophoto_density.tif",
        "odm_orthophoto_2_density.tif",
    ]
    assert [np.nansum(read_band(result["density_path"])) for result in results] == approx(
        [result["abundance"] for result in results]
    )
    assert [bool(row["error"]) for row in summary(tmp_path / "out" / "summary.csv")] == [False, False, True]


def test_windows_arguments_reach_the_home_folder_and_lose_a_stray_quote(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    typed = ["--out=~/results", "~/a.tif", "~copy.tif", 'C:\\my results"', '--credit=the "A" team']
    assert expand(typed) == [f"--out={tmp_path}/results", f"{tmp_path}/a.tif", "~copy.tif", "C:\\my results", typed[-1]]


def test_finished_mosaics_are_redone_only_when_something_changed(mosaic, zones, tmp_path):
    copy = shutil.copy(mosaic, tmp_path)

    def reused():
        return run("count", copy, "--zones", zones, "--out", tmp_path / "out", "--skip-finished")[1]["result"][0][
            "reused"
        ]

    assert [reused(), reused()] == [False, True]
    write_vector(zones, [box(0, 0, 10, 10)])
    assert not reused()
    os.utime(copy, (1, 1))
    assert not reused()


@pytest.mark.parametrize("fault", ["missing", "not an image", "no georeferencing", "one band", "points", "model"])
def test_bad_input_gets_one_message_and_leaves_nothing(mosaic, simulated, tmp_path, fault):
    text = tmp_path / "text.tif"
    text.write_text("hello")
    Image.fromarray(simulated.rgb.transpose(1, 2, 0)).save(tmp_path / "photo.jpg")
    *arguments, culprit = {
        "missing": [tmp_path / "gone.tif"],
        "not an image": [text],
        "no georeferencing": [tmp_path / "photo.jpg"],
        "one band": [write_raster(tmp_path / "dem.tif", simulated.rgb[:1])],
        "points": [mosaic, "--zones", write_vector(tmp_path / "p.gpkg", [shapely.Point(0, 0)])],
        "model": [mosaic, "--model", text],
    }[fault]
    done = subprocess.run(
        command("count", *arguments, culprit, "--out", tmp_path / "out"), capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(f"Error: .*{culprit.name}.*\n", done.stderr)
    assert not list(tmp_path.glob("out/*"))


def test_wrong_usage_is_status_2(mosaic):
    status, events = run("count", mosaic, "--pixel-size", "2")
    assert status == 2 and "unit" in events["error"][0]["message"]


@pytest.mark.parametrize("limit", [20_000, 160_000, 230_000, 380_000])
def test_a_disk_that_fills_leaves_nothing(mosaic, tmp_path, limit):
    status, events = run(
        "count",
        mosaic,
        "--points",
        "--out",
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert status == 1 and "cannot be written" in events["error"][0]["message"]
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_shows_no_partial_file(large_mosaic, mosaic, tmp_path, how):
    with subprocess.Popen(
        command("count", large_mosaic, "--out", tmp_path, "--json"), stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(how)
    assert process.returncode != 0
    assert all(path.name.startswith(".") and how == signal.SIGKILL for path in tmp_path.iterdir())
    for path in tmp_path.iterdir():
        os.utime(path, (time.time() - 60,) * 2)
    run("count", mosaic, "--out", tmp_path)
    assert not list(tmp_path.glob(".*"))


def test_info_describes_a_mosaic(data):
    status, events = run("info", data / "mosaics" / "australia.tif")
    (info,) = events["result"]
    assert (status, info["width"], info["mask"], info["resampled"]) == (0, 751, "nodata 0", True)
    assert info["pixel_size_m"] == approx([0.018, 0.018], rel=1e-3)
    status, events = run("info", data / "mosaics" / "pix4d_alpha_nodata.tif")
    assert status == 1 and "too coarse" in events["error"][0]["message"]


def test_the_demo_says_that_its_colony_is_simulated(tmp_path):
    status, events = run("demo", "--out", tmp_path)
    drawn = int(re.search(r"simulated colony of ([\d,]+)", events["progress"][0]["message"])[1].replace(",", ""))
    assert status == 0 and events["result"][0]["abundance"] == approx(drawn, rel=0.1)
    assert Image.open(events["progress"][-1]["picture_path"]).width == 1400
