"""The manual's examples run, and its links lead somewhere."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image

from colonycount.core.simulate import TRANSFORM
from support import ROOT
from support.clips import swim, write_labels, write_video
from support.fieldwork import run_here
from support.files import box, fill_in, on_map, run, write_raster, write_vector
from support.flights import EXACT, fly, plan

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    return [words[1:] for words in lines if words[:1] == ["colonycount"]]


@pytest.fixture(scope="module")
def examples(mosaic, simulated, tmp_path_factory):
    """A folder with every file that the examples name."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copy(mosaic, folder)
    write_vector(folder / "zones.gpkg", [box(0, 0, 450, 700), box(450, 0, 904, 700)])
    write_vector(folder / "areas.gpkg", [box(200, 200, 600, 500)])
    write_vector(folder / "birds.gpkg", on_map(shapely.points(simulated.birds)))
    for year in (2025, 2026):
        (flight := folder / "flights" / f"Cape {year}-12-01").mkdir(parents=True)
        write_raster(flight / "ortho.tif", simulated.rgb, transform=Affine.translation(year % 2, 0) @ TRANSFORM)
    (folder / "photos").mkdir()
    Image.fromarray(simulated.rgb.transpose(1, 2, 0)).save(folder / "photos" / "1.jpg")
    (folder / "dots.csv").write_text("\n".join(["image,x,y", *(f"1.jpg,{x},{y}" for x, y in simulated.birds)]))
    fly(folder / "card", simulated.rgb, plan((500, 700), 0.4, (360, 270)))
    fly(folder / "strips", simulated.rgb, plan((700, 904), 0.3, (130, 200), side_overlap=-1), EXACT)
    write_vector(folder / "study_area.gpkg", [box(0, 50, 904, 650)])
    frames, points = swim([3] * 12)
    write_video(folder / "reef.mp4", frames)
    write_labels(folder / "fish.csv", reef=points)
    run("count", "colony.tif", "--zones", "zones.gpkg", cwd=folder)
    return folder


def follow(page, folder, birds, answer):
    """Run a page's commands, count any plots that they draw, and return the results of each."""
    results = []
    for words in commands(page):
        status, events = answer(*words, *(["--steps", 2] if "train" in words else []))
        assert status == 0, (words, events["error"])
        results.append(events["result"])
        if words[:2] == ["check", "draw"] and "--preview" not in words:
            for counts in folder.glob("results/mosaics/*_counts.gpkg" if "season" in words[2] else words[2]):
                fill_in(counts, birds)
    return results


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, examples, simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(examples, tmp_path / "work"))
    follow(page, folder, simulated.birds, run_here)


def contents(folder):
    """Return the name of each file in a folder, and of each layer, field, column and band in them."""
    found = set()
    for path in folder.rglob("*.*"):
        # The changelog tells users that a season's tables are no longer numbered.
        name = re.sub(r"^(results/season\D*)_\d+", r"\1", path.relative_to(folder).as_posix())
        found.add((name,))
        if path.suffix == ".csv":
            found |= {(name, column) for column in next(csv.reader(path.read_text("utf-8-sig").splitlines()))}
        elif path.suffix == ".gpkg":
            layers = set(pyogrio.list_layers(path)[:, 0])
            # The manual names a record only in files of results. Those of labels had an empty one.
            for layer in layers if "counts" in name or "season" in name else layers - {"colonycount_run"}:
                found |= {(name, layer, field) for field in pyogrio.read_info(path, layer)["fields"]}
        elif path.suffix == ".tif":
            with rasterio.open(path) as dataset:
                found |= {(name, *band) for band in enumerate(dataset.descriptions)}
    return found


@pytest.mark.parametrize("name", ["README", "check", "labels", "season", "training", "video"])
def test_the_released_manuals_commands_give_all_that_they_gave(name, released, examples, simulated, tmp_path):
    (page,) = Path(released["PYTHONPATH"].split(os.pathsep)[0]).rglob(f"{name}.md")
    given = []
    for version, options in (("old", {"env": released}), ("new", {})):
        made_by_us = shutil.ignore_patterns("colony_*", "summary.csv")
        folder = shutil.copytree(examples, tmp_path / version, ignore=made_by_us)
        answer = partial(run, cwd=folder, **options)
        answer("count", "colony.tif", "--zones", "zones.gpkg")
        results = follow(page, folder, simulated.birds, answer)
        keys = {(number, key) for number, events in enumerate(results) for event in events for key in event}
        given.append(contents(folder) | keys)
    assert given[0] - given[1] == set()


def test_the_released_references_other_commands_give_all_that_they_gave(released, examples, tmp_path):
    (page,) = Path(released["PYTHONPATH"].split(os.pathsep)[0]).rglob("reference.md")
    lines = ["count colony.tif", "info colony.tif", "zones colony_density.tif --zones zones.gpkg", "demo", "doctor"]
    given = []
    for version, env in (("old", released), ("new", None)):
        (folder := tmp_path / version).mkdir()
        for name in ("colony.tif", "zones.gpkg"):
            shutil.copy(examples / name, folder)
        answers = {line: run(*line.split(), cwd=folder, env=env) for line in lines}
        assert [status for status, _ in answers.values()] == [0] * len(lines)
        subprocess.run([sys.executable, "-c", *blocks(page, "python")], cwd=folder, env=env, check=True)
        keys = {(line, key) for line, (_, events) in answers.items() for event in events["result"] for key in event}
        given.append(contents(folder) | keys)
    assert given[0] - given[1] == set()


def test_every_released_option_is_still_taken(released, tmp_path):
    script = """
import click
from colonycount.cli.main import commands
def show(name, command):
    print(*(f"{name}:{option}" for parameter in command.params for option in parameter.opts if option[0] == "-"))
    for own in command.list_commands(None) if isinstance(command, click.Group) else ():
        show(f"{name}/{own}", command.get_command(None, own))
show("", commands)
"""
    old, new = (
        set(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True).split())
        for env in (released, None)
    )
    assert len(old) > 100 and old - new == set()


def test_every_picture_is_shown():
    # `make screenshots` remakes those that are.
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [path.name for path in (ROOT / "docs" / "images").iterdir() if f"images/{path.name}" not in text] == []


def test_the_python_runs(examples):
    scripts = [block for page in PAGES for block in blocks(page, "python")]
    assert scripts and all(
        subprocess.run([sys.executable, "-c", script], cwd=examples).returncode == 0 for script in scripts
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
