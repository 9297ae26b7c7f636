"""What is handed on names no folder, and a count still finds its mosaic."""

import os
import shutil
import socket
import zipfile
from pathlib import Path

import pytest

from colonycount.core.errors import MosaicError
from colonycount.core.results.schema import hide, reveal
from colonycount.core.results.store import CountFile
from colonycount.training.rounds import learn_guide
from support.fieldwork import call, flight
from support.files import box, write_vector

SECRET = "ana-perez"


def leaks(folder):
    """Return the files that hold the secret, or the name of any folder above the test's own."""
    words, found = [SECRET.encode(), b"pytest-"], []
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        found += [(path.name, word) for word in words if word in content]
    return found


@pytest.fixture
def data(simulated, tmp_path):
    (folder := tmp_path / "project" / SECRET).mkdir(parents=True)
    flight(folder / "a.tif", simulated.rgb[:, 300:428, 400:528])
    return folder


def test_no_result_names_a_folder(data, tmp_path):
    out, zones = tmp_path / "out", write_vector(data / "z.gpkg", [box(0, 0, 64, 128)])
    (table := data / "t.csv").write_text("mosaic,site,date\na.tif,Cape,2026-12-01\ngone.tif,Far,2026-12-01\n")
    exclude = write_vector(data / "x.gpkg", [box(0, 0, 8, 8)])
    season = call("survey", table, "--zones", zones, "--exclude", exclude, "--out", out).results[0]["season_path"]
    told = ["--licence", "CC0", "--creator", "Ana", "--scientific-name", "Pygoscelis papua"]
    assert call("export", season, *told).status == 0
    # These counts have their raster and their relative in the other folder.
    density = call("count", data / "a.tif", "--out", data).result["density_path"]
    rezoned = CountFile(Path(call("zones", density, "--zones", zones, "--out", out).result["counts_path"]))
    assert leaks(out) == []
    assert (rezoned.record.input, str(rezoned.density_path)) == (str(data / "a.tif"), density) and rezoned.relatives()


def test_no_table_holds_the_password_or_key_of_an_address(data, tmp_path):
    out = tmp_path / "out"
    # Addresses are refused. This port is the test's own, in case one were ever opened.
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"http://me:{SECRET}@127.0.0.1:{own.getsockname()[1]}/b.tif?key={SECRET}"
        (table := data / "t.csv").write_text(f"mosaic,site,date\na.tif,Cape,2026-12-01\n{address},Far,2026-12-01\n")
        assert call("survey", table, "--out", out).status == 1
        assert call("count", data / "a.tif", address, f"/vsicurl/{address}", "--out", out).status == 1
    assert leaks(out) == []


def test_a_count_finds_its_mosaic_after_a_move_and_never_takes_another(data, tmp_path):
    def mosaic_of(folder):
        return Path(CountFile(folder / "a_counts.gpkg").record.input)

    call("count", data / "a.tif", "--out", data.with_name("out"))
    assert mosaic_of(shutil.copytree(data.with_name("out"), tmp_path / "alone")) == data / "a.tif"
    moved = data.parent.rename(tmp_path / "moved")
    assert mosaic_of(moved / "out") == moved / SECRET / "a.tif"

    # A change to the record while the mosaic is away does not lose the way to it.
    CountFile(tmp_path / "alone" / "a_counts.gpkg").update(unit="nests")
    other = moved / SECRET / "a.tif"
    other.write_bytes(other.read_bytes()[::-1])
    assert mosaic_of(moved / "out").name == "a.tif" and not mosaic_of(moved / "out").exists()
    assert "lack the imagery of a.tif, which" in call("report", moved / "out" / "a_counts.gpkg").warnings
    with pytest.raises(MosaicError, match=r"^a\.tif is no longer"):
        learn_guide(CountFile(moved / "out" / "a_counts.gpkg"), print)
    moved.rename(data.parent)
    assert mosaic_of(tmp_path / "alone") == data / "a.tif"


def test_a_hidden_path_leads_to_one_of_many_folders_that_hold_its_name(tmp_path):
    paths = [tmp_path / f"site {number}" / "odm" / "ortho.tif" for number in range(60)]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    hidden = [hide(str(path), tmp_path / "a.gpkg") for path in paths]
    assert [reveal(link, tmp_path / "a.gpkg") for link in hidden] == list(map(str, paths))
    assert "site" not in "".join(hidden) and hide(hidden[0], tmp_path / "a.gpkg") == hidden[0]


@pytest.mark.parametrize("path", [r"C:\Users\ana\a.tif", "/home/ana/a.tif", "../../ana/a.tif"])
def test_a_path_of_another_computer_is_hidden_too(path, tmp_path):
    hidden = hide(path, tmp_path / "a.gpkg")
    assert "ana" not in hidden and hidden.endswith("/a.tif") and reveal(hidden, tmp_path / "a.gpkg") == hidden


def test_a_folder_that_cannot_be_listed_is_still_passed(tmp_path, monkeypatch):
    (path := tmp_path / "home" / "ana" / "flights" / "a.tif").parent.mkdir(parents=True)
    path.touch()
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: [] if folder == tmp_path / "home" else listdir(folder))
    hidden = hide(str(path), tmp_path / "a.gpkg")
    assert "flights" not in hidden and reveal(hidden, tmp_path / "a.gpkg") == str(path)
