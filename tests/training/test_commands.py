"""`train` and `evaluate`, through the real command line."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image, ImageDraw
from pytest import approx

from colonycount.cli.console import Console
from colonycount.cli.main import commands
from colonycount.cli.train import _is_clearly_worse
from colonycount.core.models.file import load_model
from colonycount.training.recipes import RECIPES
from support.fieldwork import call
from support.files import box, command, on_map, read_table, run, write_raster, write_vector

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
    assert not any(name.encode() in out.read_bytes() for name in (mosaic.name, tmp_path.name))
    assert (tmp_path / "my model_2").read_text() == "an earlier model"


def test_an_interrupted_run_resumes_to_the_same_model(mosaic, labels, tmp_path):
    arguments = ("train", mosaic, "--labels", labels, "--steps", 16, "--out")
    with subprocess.Popen(command(*arguments, tmp_path / "a", "--json"), stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "Step" in line)
        process.terminate()
    assert not (tmp_path / "a").exists()
    shutil.copy(tmp_path / "a.checkpoint", tmp_path / "early.checkpoint")
    early = run(*arguments, tmp_path / "early", "--finish")[1]["result"][0]["card"]["training"]
    shutil.copy(tmp_path / "a.checkpoint", tmp_path / "other.checkpoint")
    other = run("train", mosaic, "--labels", labels, "--seed", 1, "--steps", 1, "--out", tmp_path / "other")[1]
    assert "other data or settings" in other["warning"][0]["message"] and other["result"]
    (tmp_path / "other_2.checkpoint").unlink()
    assert early["stopped_early"] and early["steps"] < 16
    assert "Resuming from step" in run(*arguments, tmp_path / "a")[1]["warning"][0]["message"]
    run(*arguments, tmp_path / "b")
    resumed, straight = (load_model(tmp_path / name).weights for name in "ab")
    assert all(np.allclose(resumed[name], straight[name], atol=1e-5) for name in straight)
    assert not list(tmp_path.glob("*checkpoint*"))


def test_a_worse_model_is_called_worse(mosaic, simulated, tmp_path):
    # Only the held-out half is labelled truly.
    birds = simulated.birds[(simulated.birds[:, 1] >= 448) | (np.arange(len(simulated.birds)) % 40 == 0)]
    path = write_vector(tmp_path / "labels.gpkg", on_map(shapely.points(birds)), layer="birds")
    write_vector(path, [box(0, 0, 904, 448), box(0, 448, 904, 700)], layer="areas", split=["train", "val"])
    _, events = run("train", mosaic, "--labels", path, "--steps", 15, "--out", tmp_path / "m")
    (result,) = events["result"]
    assert result["is_worse"] and "worse than penguins" in events["warning"][-1]["message"]
    assert result["before"]["true"] == result["after"]["true"] == (birds[:, 1] >= 448).sum()
    assert [event["fraction"] for event in events["progress"] if "held_out_mae" in event][-1] == 1


@pytest.fixture
def photographs(tmp_path):
    """Twelve pictures of dark cows and white pups, with no georeferencing, and their table."""
    rng, lines = np.random.default_rng(0), ["image,x,y,label"]
    (tmp_path / "photos").mkdir()
    for number in range(12):
        picture = Image.fromarray(rng.integers(120, 140, (300, 300, 3), np.uint8))
        for x, y in rng.permutation(np.mgrid[20:300:32, 20:300:32].reshape(2, -1).T)[:30] + rng.uniform(-4, 4, (30, 2)):
            kind, colour = ("Sea cow", (40, 30, 20)) if rng.random() < 0.7 else ("=pup", (240, 240, 240))
            ImageDraw.Draw(picture).circle((x, y), 8, colour)
            lines.append(f"{number}.jpg,{x},{y},{kind}")
        picture.save(tmp_path / "photos" / f"{number}.jpg")
    (tmp_path / "points.csv").write_text("\n".join(lines))
    return tmp_path / "photos", tmp_path / "points.csv"


def test_plain_photographs_teach_classes(photographs, mosaic, tmp_path):
    folder, table = photographs
    model, photo = tmp_path / "m.ccmodel", folder / "0.jpg"
    card = run("train", folder, "--labels", table, "--steps", 150, "--out", model)[1]["result"][0]["card"]
    assert card["classes"] == ["Sea cow", "=pup"]
    # The general network knows animals from 6 to 21 of its pixels across.
    assert 6 < 16 / card["shrink"] < 21
    classes = run("evaluate", folder, "--labels", table, "--model", model, "--out", tmp_path)[1]["result"][0]["classes"]
    assert [errors["predicted"] for errors in classes.values()] == approx(
        [errors["true"] for errors in classes.values()], rel=0.25
    )

    zones = write_vector(tmp_path / "z.gpkg", [shapely.box(0, -300, 140, 0), shapely.box(140, -300, 300, 0)], crs=None)
    options = ("--model", model, "--pixel-size", "5cm", "--zones", zones, "--points", "--out", tmp_path)
    (result,) = run("count", photo, *options)[1]["result"]
    assert sum(result["classes"].values()) == approx(result["abundance"]) and result["surveyed_m2"] == approx(225)
    with rasterio.open(result["density_path"]) as dataset:
        assert dataset.descriptions[4:] == ("abundance_sea_cow", "abundance_pup")
    for layer in ("zones", "tiles"):
        assert read_table(result["counts_path"], layer)["abundance_pup"].sum() == approx(
            result["classes"]["=pup"], rel=1e-4
        )
    assert set(read_table(result["counts_path"], "animals")["class"]) == {"Sea cow", "=pup"}
    assert "abundance_sea_cow" in (tmp_path / "summary.csv").read_text()
    assert "unknown scale" in run("count", mosaic, "--model", model, "--out", tmp_path)[1]["error"][0]["message"]


def test_classes_keep_their_taxa_while_fine_tuning_keeps_the_classes(photographs, tmp_path):
    folder, table = photographs

    def train(name, *options):
        return run("train", folder, "--labels", table, "--steps", 1, "--out", tmp_path / name, *options)[1]

    events = train("a", "--life-stage", "bull=adult")
    assert "'bull=adult'" in events["error"][0]["message"] and "Sea cow, =pup" in events["error"][0]["message"]
    assert not any("Step" in event["message"] for event in events["progress"])
    train("a", "--scientific-name", "sea cow=Mirounga leonina", "--life-stage", "=pup=pup")
    train("b", "--from", tmp_path / "a", "--life-stage", "Sea cow=adult")
    assert load_model(tmp_path / "b").card.taxa == {
        "Sea cow": {"scientific_name": "Mirounga leonina", "life_stage": "adult"},
        "=pup": {"life_stage": "pup"},
    }
    assert train("c", "--from", tmp_path / "b", "--class-field", "none")["result"][0]["card"]["taxa"] == {}


def test_too_few_labels_are_named(mosaic, simulated, tmp_path):
    labels = write_vector(tmp_path / "l.gpkg", on_map(shapely.points(simulated.birds[:4])))
    assert (
        "Only 4 points"
        in run("train", mosaic, "--labels", labels, "--from", "none", "--out", tmp_path / "m")[1]["error"][0]["message"]
    )


def test_minutes_end_a_run_before_its_steps(mosaic, labels, tmp_path):
    _, events = run("train", mosaic, "--labels", labels, "--minutes", 0.05, "--steps", 10_000, "--out", tmp_path / "m")
    assert 1 <= events["result"][0]["card"]["training"]["steps"] < 1000
    assert any("do not trust this model" in warning["message"] for warning in events["warning"])
    assert "cut short" in call("count", mosaic, "--model", tmp_path / "m", "--out", tmp_path).warnings


def test_the_paper_network_trains_and_counts_through_the_same_commands(simulated, labels, tmp_path, monkeypatch):
    # A whole batch takes a CPU a minute.
    monkeypatch.setitem(RECIPES, "paper", replace(RECIPES["paper"], batch=1))
    small = write_raster(tmp_path / "small.tif", simulated.rgb[:, 200:400, 200:500])
    arguments = ("--network", "paper", "--from", "none", "--steps", 2, "--out", tmp_path / "m")
    words = [str(word) for word in ("train", small, "--labels", labels, *arguments)]
    commands.main(words, standalone_mode=False, obj=Console(as_json=True))
    card = load_model(tmp_path / "m").card
    assert (card.network, card.training["steps"], card.training["recipe"]["learning_rate"]) == ("paper", 2, 1e-5)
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
    assert result["mae"] == approx(card.errors["held-out areas"]["mae"], abs=1)
    assert Image.open(result["plot_path"]).size == (700, 700)


@pytest.mark.parametrize(("before", "after", "is_worse"), [(0, 0.5, False), (0.5, 5, True), (30, 32, False)])
def test_a_few_held_out_animals_do_not_make_a_model_worse(before, after, is_worse):
    assert _is_clearly_worse({"mae": after, "areas": 4}, {"mae": before, "areas": 4}) == is_worse
