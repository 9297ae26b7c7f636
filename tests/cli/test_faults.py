"""Nothing is lost, and nothing partial passes for whole. `COLONYCOUNT_KILLS=200` kills more often."""

import contextlib
import csv
import json
import os
import resource
import shutil
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pytest import approx

from colonycount import ColonyCountError
from colonycount.core.inference.cpu import OnnxRuntime
from colonycount.core.models.file import _checksum, load_model
from colonycount.core.results.store import CountFile
from colonycount.core.season.manifest import read_table as read_survey_table
from support.fieldwork import call, flight, rows, sql, survey
from support.files import box, fill_in, on_map, read_band, read_table, run, write_raster, write_vector
from support.flights import fly, plan
from support.handed_in import Archive
from support.kills import KILLS, kills
from support.users import as_an_ordinary_user


def visible(folder):
    return [path for path in folder.iterdir() if not path.name.startswith(".")]


@pytest.fixture
def checked(mosaic, simulated, count, tmp_path):
    """A count with zones whose plots have all been counted by hand."""
    path = count(mosaic, write_vector(tmp_path / "z.gpkg", [box(0, 0, 100, 700), box(100, 0, 904, 700)])).counts_path
    run("check", "draw", path, "--seed", 1, "--unit", "nests")
    fill_in(path, simulated.birds)
    return path


@pytest.mark.slow
def test_a_count_killed_at_any_moment_leaves_only_whole_files(mosaic, count, tmp_path):
    expected, seen = count(mosaic).abundance, set()
    for _ in kills(lambda: ["count", mosaic, "--points", "--out", tmp_path], KILLS * 9 // 20):
        for path in set(visible(tmp_path)) - seen:
            seen.add(path)
            if path.suffix == ".tif":
                assert np.nansum(read_band(path)) == approx(expected)
            elif path.suffix == ".gpkg":
                assert np.nansum(read_band(CountFile(path).result.density_path)) == approx(expected)
                assert len(read_table(path, "animals")["score"]) == round(expected)
            elif path.suffix == ".csv":
                (row,) = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
                assert float(row["abundance"]) == approx(expected)
            else:
                assert path.name.endswith("-journal") or path.read_text().strip().endswith("</qgis>")


@pytest.mark.slow
def test_a_check_killed_at_any_moment_loses_no_hand_count(checked, mosaic, count):
    hand_counts, fresh = read_table(checked, "plots")["hand_count"].tolist(), count(mosaic).counts_path
    for _ in kills(lambda: ["check", "draw", fresh, "--unit", "nests"], KILLS * 2 // 20):
        assert run("check", "draw", fresh, "--unit", "nests", "--plots", 20)[0] == 0
        assert len(read_table(fresh, "plots")["plot"]) == 20
    for arguments in (["enter", checked, "--zone", 1, "--count", 7], ["estimate", checked]):
        for _ in kills(lambda arguments=arguments: ["check", *arguments], KILLS * 4 // 20):
            assert_is_sound(checked)
            (estimated,) = sql(checked, "SELECT value FROM colonycount_run WHERE key = 'estimated'")
            assert read_table(checked, "plots")["hand_count"].tolist() == hand_counts
            assert estimated == ("null",) or len(read_table(checked, "estimates")["zone"]) == 3
    assert run("check", "estimate", checked)[0] == 0
    assert read_table(checked, "estimates")["estimate"][1] == 7


def assert_is_sound(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_review_killed_at_any_moment_keeps_the_old_dots_or_the_new(mosaic, simulated, count, tmp_path):
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 450, 700), box(450, 0, 904, 700)])
    original, birds = count(mosaic, zones, points=True).counts_path, simulated.birds[::2]
    dots, path = write_vector(tmp_path / "d.gpkg", on_map(shapely.points(birds))), tmp_path / "copy" / original.name
    west = call("review", original, "--zone", 1, "--dots", dots).results[0]["zones"][0]["estimate"]
    before = len(read_table(original, "animals")["score"])

    def on_a_fresh_copy():
        shutil.rmtree(path.parent, ignore_errors=True)
        shutil.copytree(original.parent, path.parent)
        return ["review", path, "--zone", 2, "--dots", dots]

    for _ in kills(on_a_fresh_copy, KILLS * 4 // 20):
        assert_is_sound(path)
        assert len(rows(path.with_name("summary.csv"))) == 2
        whole = call("review", path).results[0]
        assert whole["zones"][0]["estimate"] == west
        state = whole["status"], len(read_table(path, "animals")["score"])
        assert state in (("partly reviewed", before), ("reviewed", len(birds)))


def test_placing_photographs_killed_at_any_moment_leaves_only_whole_files(simulated, tmp_path):
    card, out = tmp_path / "card", tmp_path / "out"
    fly(card, simulated.rgb, plan((400, 560), 0.4, (360, 270)))
    photographs = {path: path.read_bytes() for path in card.iterdir()}
    expected = call("count", card, "--out", tmp_path / "whole").result

    def into_an_empty_folder():
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        return ["count", card, "--out", out]

    for _ in kills(into_an_empty_folder, KILLS * 3 // 20):
        for path in visible(out):
            whole = tmp_path / "whole" / path.name
            if path.suffix in (".tif", ".ovr"):
                assert np.array_equal(read_band(path), read_band(whole), equal_nan=True)
            elif path.suffix == ".gpkg":
                assert_is_sound(path)
                layer = "photographs" if "stitched" in path.name else "tiles"
                assert len(read_table(path, layer)["geometry"]) == len(read_table(whole, layer)["geometry"])
        assert call("count", card, "--out", out).result["abundance"] == approx(expected["abundance"])
    assert {path: path.read_bytes() for path in card.iterdir()} == photographs


@pytest.mark.parametrize("command", ["report", "compare", "export"])
def test_an_export_killed_at_any_moment_leaves_only_whole_files(simulated, tmp_path, command):
    for year in (2025, 2026):
        flight(tmp_path / f"{year}.tif", simulated.rgb[:, 200:500], 300, 700)
    survey(tmp_path, [f"{year}.tif,Cape,{year}-12-01" for year in (2025, 2026)])
    original, folder = tmp_path / "out", tmp_path / "copy"
    stored = {path.relative_to(original): path.read_bytes() for path in original.rglob("*.*")}
    told = ["--licence", "CC0", "--creator", "Ana", "--scientific-name", "Pygoscelis papua"]

    def on_a_fresh_copy():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)
        return [command, folder / "season.gpkg", *(told if command == "export" else [])]

    for _ in kills(on_a_fresh_copy, max(KILLS * 2 // 20, 1)):
        assert_is_sound(folder / "season.gpkg")
        assert len(read_table(folder / "season.gpkg", "surveys")["site"]) == 2
        assert all((folder / name).read_bytes() == held for name, held in stored.items() if name.name != "season.gpkg")
        for path in visible(folder):
            if path.suffix == ".zip":
                assert len(Archive(path).events) == 2
            elif path.suffix in (".png", ".tif"):
                Image.open(path).load()
            elif path.suffix in (".html", ".qml"):
                assert path.read_text(encoding="utf-8").strip().endswith(("</html>", "</qgis>"))
            elif path.name == "change.csv":
                assert len(rows(path)) == 1


@pytest.fixture
def lesson(simulated, tmp_path):
    labels = write_vector(tmp_path / "labels.gpkg", on_map(shapely.points(simulated.birds)))
    return ["train", write_raster(tmp_path / "small.tif", simulated.rgb[:, 200:400, 200:500]), "--labels", labels]


@pytest.mark.slow
def test_training_killed_at_any_moment_keeps_the_labels_and_goes_on(lesson, tmp_path):
    labels, out = lesson[-1].read_bytes(), tmp_path / "models" / "m.ccmodel"
    for _ in kills(lambda: [*lesson, "--steps", 12, "--out", out], max(KILLS // 20, 1)):
        assert all(load_model(path).card.training["steps"] == 12 for path in out.parent.glob("*.ccmodel"))
    assert run(*lesson, "--steps", 12, "--out", out)[0] == 0
    assert lesson[-1].read_bytes() == labels and {path.suffix for path in visible(out.parent)} == {".ccmodel"}


def full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


@pytest.mark.slow
def test_a_full_disk_keeps_the_earlier_model_and_the_hand_counts(lesson, checked, tmp_path):
    out, hand_counts = tmp_path / "m.ccmodel", read_table(checked, "plots")["hand_count"].tolist()
    out.write_text("an earlier model")
    for arguments in ([*lesson, "--steps", 1, "--out", out], ["check", "estimate", checked]):
        status, events = run(*arguments, preexec_fn=full_disk)
        assert status == 1 and "cannot be written" in events["error"][0]["message"]
    assert out.read_text() == "an earlier model" and not list(tmp_path.glob(".*"))
    assert (
        run("check", "estimate", checked)[0] == 0 and read_table(checked, "plots")["hand_count"].tolist() == hand_counts
    )


@pytest.mark.slow
def test_a_read_only_folder_is_named(mosaic, lesson, checked):
    folder = checked.parent
    before = sorted(folder.iterdir())
    folder.chmod(0o555)
    for arguments in (
        ["count", mosaic, "--out", folder],
        [*lesson, "--out", folder / "m"],
        ["check", "estimate", checked],
    ):
        status, events = run(*arguments, preexec_fn=as_an_ordinary_user)
        assert status == 1 and f"cannot be written in {folder}" in events["error"][0]["message"]
    assert sorted(folder.iterdir()) == before


@pytest.mark.slow
def test_a_count_that_another_program_is_writing_is_left_whole(checked):
    with contextlib.closing(sqlite3.connect(checked)) as other:
        other.execute("BEGIN IMMEDIATE")
        status, events = run("check", "estimate", checked)
        assert status == 1 and f"{checked} is locked by another program" in events["error"][0]["message"]
    assert run("check", "estimate", checked)[0] == 0


@pytest.mark.slow
def test_runs_into_one_folder_keep_apart(mosaic, simulated, lesson, tmp_path):
    (tmp_path / "half").mkdir()
    mosaics = [mosaic, write_raster(tmp_path / "half" / mosaic.name, simulated.rgb[:, :350])] * 2
    with ThreadPoolExecutor(4) as pool:
        results = [
            events["result"][0] for _, events in pool.map(lambda path: run("count", path, "--out", tmp_path), mosaics)
        ]
        trained = list(pool.map(lambda _: run(*lesson, "--steps", 40, "--out", tmp_path / "m"), range(2)))
    assert len({result["counts_path"] for result in results}) == len(list(tmp_path.glob("summary*.csv"))) == 4
    for result in results:
        assert np.nansum(read_band(CountFile(tmp_path / result["counts_path"]).result.density_path)) == approx(
            result["abundance"]
        )
    assert all(status == 0 or "Another run" in events["error"][0]["message"] for status, events in trained)
    assert load_model(tmp_path / "m").card.training["steps"] == 40


@pytest.mark.parametrize(
    "name", ["model.ccmodel", "labels.csv", "labels.json", "labels.xml", "labels.xlsx", "table.csv"]
)
def test_input_past_a_limit_is_refused_in_little_memory(mosaic, tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("xl/worksheets/sheet1.xml", bytes(210 * 2**20))
    else:
        path.touch()
        os.truncate(path, 8 * 2**30)
    arguments = {"model": ["count", mosaic, "--model"], "labels": ["import-labels"], "table": ["survey"]}[path.stem]
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))}
    status, events = run(*arguments, path, "--out", tmp_path / "out", **capped)
    assert status == 1 and " MB" in events["error"][0]["message"]


ODD_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 10**9) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
)


@settings(max_examples=60)
@given(choice=st.data(), value=ODD_VALUES, harm_graph=st.booleans())
def test_a_strangers_model_with_a_valid_checksum_runs_or_is_refused(tmp_path, choice, value, harm_graph):
    model = load_model("animals")
    card = vars(model.card).copy()
    tensors = {f"graphs/{name}": np.frombuffer(graph, np.uint8).copy() for name, graph in model.graphs.items()}
    if harm_graph:
        graph = tensors["graphs/points"]
        graph[choice.draw(st.integers(0, min(20_000, len(graph) - 1)))] ^= choice.draw(st.integers(1, 255))
    else:
        card[choice.draw(st.sampled_from(list(card)))] = value
    text = json.dumps(card)
    safetensors.numpy.save_file(tensors, tmp_path / "m", {"card": text, "checksum": _checksum(text, tensors)})
    try:
        cells = OnnxRuntime(load_model(tmp_path / "m"), False).predict(np.ones((4, 32, 32), np.uint8)).cells
    except ColonyCountError as refusal:
        assert "model" in str(refusal)
    else:
        assert np.isfinite(cells).all()


@settings(max_examples=200)
@given(cells=st.lists(st.text(',;"\n\0 0123-/.:aé', max_size=12), min_size=3, max_size=4))
def test_any_survey_table_is_read_or_refused(tmp_path, cells):
    (tmp_path / "t.csv").write_text("mosaic,site,date\n" + ",".join(cells), encoding="utf-8")
    try:
        flights, bad = read_survey_table(tmp_path / "t.csv")
    except ColonyCountError as refusal:
        assert "t.csv" in str(refusal)
    else:
        assert flights or bad


@pytest.mark.parametrize("name", ["a[1] %20 ~#", "north!west", "west;north"])
def test_no_character_in_a_name_leads_to_another_file(mosaic, count, tmp_path, name):
    zones = write_vector(tmp_path / "zones.gpkg", [box(0, 0, 300, 700)])
    expected = count(mosaic, zones).inside_zones
    zones.rename(tmp_path / f"{name}.gpkg")
    for decoy in ("west.gpkg", "west"):
        write_vector(tmp_path / "decoy.gpkg", [box(0, 0, 904, 700)]).rename(tmp_path / decoy)
    shutil.copy(mosaic, tmp_path / f"{name}.tif")
    status, events = run("count", f"{name}.tif", "--zones", f"{name}.gpkg", "--out", name, cwd=tmp_path)
    assert status == 0 and events["result"][0]["inside_zones"] == approx(expected)
    assert (tmp_path / name / f"{name}_counts.gpkg").exists()


def test_a_folder_of_results_can_be_moved(checked, tmp_path):
    moved = shutil.move(checked.parent, tmp_path / "José María")
    assert run("check", "estimate", moved / checked.name)[1]["result"][0]["status"] == "checked"
