"""`train` and `evaluate`, through the real command line."""

import subprocess

import numpy as np
import pytest
import shapely
from PIL import Image
from pytest import approx

from colonycount.core.model import load_model
from support.files import box, command, on_map, run, write_raster, write_vector

pytestmark = pytest.mark.slow


@pytest.fixture
def labels(simulated, tmp_path):
    path = write_vector(tmp_path / "labels.gpkg", on_map(shapely.points(simulated.birds)), layer="birds")
    return write_vector(path, [box(0, 0, 904, 448), box(0, 448, 448, 700)], layer="areas", split=["Train", "val"])


def test_a_new_model_learns_and_counts(mosaic, labels, count, simulated, tmp_path):
    out = tmp_path / "my model"
    out.write_text("an earlier model")
    status, events = run("train", mosaic, "--labels", labels, "--from", "none", "--steps", 80, "--out", out)
    assert status == 0 and events["result"][0]["card"]["training"]["animals"] == (simulated.birds[:, 1] < 448).sum()
    assert count(mosaic, model=out).abundance == approx(len(simulated.birds), rel=0.3)
    assert (tmp_path / "my model_2").read_text() == "an earlier model"


def test_an_interrupted_run_resumes_to_the_same_model(mosaic, labels, tmp_path):
    arguments = ("train", mosaic, "--labels", labels, "--steps", 30, "--out")
    with subprocess.Popen(command(*arguments, tmp_path / "a", "--json"), stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "Step" in line)
        process.terminate()
    assert not (tmp_path / "a").exists()
    assert "Resuming from step" in run(*arguments, tmp_path / "a")[1]["warning"][0]["message"]
    run(*arguments, tmp_path / "b")
    resumed, straight = (load_model(tmp_path / name).weights for name in "ab")
    assert all(np.allclose(resumed[name], straight[name], atol=1e-5) for name in straight)
    assert not list(tmp_path.glob("*checkpoint*"))


def test_minutes_end_a_run_before_its_steps(mosaic, labels, tmp_path):
    _, events = run("train", mosaic, "--labels", labels, "--minutes", 0.05, "--steps", 10_000, "--out", tmp_path / "m")
    assert 1 <= events["result"][0]["card"]["training"]["steps"] < 1000


def test_the_paper_network_trains_and_counts_through_the_same_commands(simulated, labels, tmp_path):
    small = write_raster(tmp_path / "small.tif", simulated.rgb[:, :400, :400])
    arguments = ("--network", "paper", "--from", "none", "--steps", 2, "--out", tmp_path / "m")
    card = run("train", small, "--labels", labels, *arguments)[1]["result"][0]["card"]
    assert (card["network"], card["training"]["steps"], card["training"]["recipe"]["learning_rate"]) == (
        "paper",
        2,
        1e-5,
    )
    status, events = run("count", small, "--model", tmp_path / "m", "--out", tmp_path)
    assert (status, events["result"][0]["model"]) == (0, "m")


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda xy: xy[:, ::-1], "swapped"), (lambda xy: xy + 5000, "None of the points")]
)
def test_labels_that_miss_the_image_are_explained(mosaic, simulated, tmp_path, change, cause):
    labels = write_vector(tmp_path / "l.gpkg", shapely.transform(on_map(shapely.points(simulated.birds)), change))
    status, events = run("evaluate", mosaic, "--labels", labels, "--out", tmp_path)
    assert status == 1 and cause in events["error"][0]["message"]


def test_the_shipped_model_meets_its_card_on_val(data, tmp_path):
    labels = data / "penguins" / "labels.gpkg"
    images = sorted(data.glob("penguins/*.tif"))
    (result,) = run("evaluate", *images, "--labels", labels, "--labelled-areas", labels, "--out", tmp_path)[1]["result"]
    assert (result["areas"], result["true"], result["levels"]["0"]["areas"]) == (133, 21_698, 35)
    assert result["mae"] <= 26
    card = load_model().card
    assert card.training["animals"] == 84_818
    assert result["mae"] == approx(card.errors["held-out tiles"]["mae"], abs=1)
    assert Image.open(result["plot_path"]).size == (700, 700)
