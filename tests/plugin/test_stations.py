"""Counting camera stations, and confirming their MaxN."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from pytest import approx
from qgis.core import QgsProcessingUtils, QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QFileDialog

from colonycount.plugin.common import Setting
from colonycount.plugin.gui.video_dialog import likely_parameters
from colonycount.training.video.confirmed import read_confirmed
from support.clips import deck, swim, write_video
from support.confirming import confirmed
from support.desktop import play
from support.fieldwork import call, rows
from support.files import on_map, read_table, write_vector
from support.hands import RIGHT, Hands


def test_stations_get_their_figures_and_show_their_pictures(desktop, plugin, process, tmp_path):
    (tmp_path / "clips").mkdir()
    write_video(tmp_path / "clips" / "José.mp4", swim([4] * 10)[0])
    videos = ["clips\\José.mp4 ", "gone.mp4", "", "clips/José.mp4"]
    fields = {"video": videos, "MAX_N": ["007"] * 4, "start": np.array(["2026-12-01"] * 4, "datetime64[D]")}
    stations = write_vector(tmp_path / "s.gpkg", shapely.points(range(4), 0), geometry_type="Point", **fields)
    outputs = process("video", STATIONS=str(stations), FIELD="video", OUTPUT_FOLDER=str(tmp_path / "out"))
    table = read_table(outputs["OUTPUT"], "stations")
    assert outputs["FAILED"] == 2 and table["MAX_N_input"].tolist() == ["007"] * 4
    assert table["frames"][0] == 10 and table["max_n"][0] == table["max_n"][3] and "does not exist" in table["error"][1]
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in (tmp_path / "out").rglob("*.*"))
    cameras = QgsVectorLayer(str(stations), "cameras")
    first = {"STATIONS": cameras.id(), "FIELD": "video", "RATE": 2, "OUTPUT_FOLDER": str(tmp_path / "video results")}
    assert likely_parameters([None, cameras]) == first

    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(outputs["OUTPUT"], "stations"))
    assert likely_parameters([layer, cameras]) == first | {"OUTPUT_FOLDER": str(tmp_path / "out")}
    again = process("video", STATIONS=layer, FIELD="video", VIDEOS=str(tmp_path), OUTPUT_FOLDER=str(tmp_path / "out"))
    recounted = read_table(again["OUTPUT"], "stations")
    assert again["OUTPUT"].endswith("_2.gpkg") and list(recounted) == list(table)
    assert recounted["best_path"][0] == "José_best"
    assert not QgsProject.instance().layerTreeRoot().findLayer(layer).isVisible()

    desktop.canvas.setLayers([layer])
    assert layer.renderer().type() == "RuleRenderer"
    layer.selectByIds([1])
    view = plugin.station_view
    assert desktop.window.tabifiedDockWidgets(plugin.panel()) == [view]
    assert (
        view.title.text() == f"MaxN {table['max_n'][0]:.1f}"
        and view.frame.pixmap().width() == view.curve.pixmap().width() > 0
    )
    layer.selectByIds([2])
    assert view.title.text() == "No count" and view.frame.isHidden()
    desktop.canvas.setLayers([])


def test_a_confirmed_maxn_is_in_every_table_and_outlives_a_recount(desktop, plugin, process, tmp_path, monkeypatch):
    write_video(tmp_path / "reef.mp4", swim([3] * 40)[0])
    stations = write_vector(
        tmp_path / "s.gpkg",
        shapely.points(range(3), 0),
        geometry_type="Point",
        video=["reef.mp4"] * 3,
        start=["0:01", "soon", ""],
        left=[np.nan, np.nan, 0.8],
    )
    parameters = {"STATIONS": str(stations), "FIELD": "video", "END_FIELD": "left", "BEST": 2}
    outputs = process("video", **parameters)
    table = read_table(outputs["OUTPUT"], "stations")
    assert table["counted"].tolist() == ["0:01.0 to 0:03.9", None, "0:00.0 to 0:00.8"] and "soon" in table["error"][1]
    assert Path(outputs["OUTPUT"]).is_relative_to(QgsProcessingUtils.tempFolder())

    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(outputs["OUTPUT"], "stations"))
    desktop.canvas.setLayers([layer])
    layer.selectByIds([1])
    Setting.OBSERVER.set("Ana")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    plugin.station_view.confirm_button.click()
    page, hands, out = plugin.panel().page, Hands(desktop.canvas, ""), tmp_path / "video results"

    def figures(name="stations.gpkg", summary="video_summary.csv"):
        """Return the first station's status, MaxN and species, which every table must agree on."""
        table, row = read_table(out / name, "stations"), rows(out / summary)[0]
        species = [one for one in rows(out / name.replace(".gpkg", "_species.csv")) if one["start"] == "0:01"]
        assert (row["status"], float(row["max_n"])) == (table["status"][0], approx(table["max_n"][0], abs=1e-5))
        signs = {"True": "≥", "False": ""}
        listed = "; ".join(
            f"{one['species']}: {signs[one['is_minimum']]}{one['max_n']}" for one in species if one["species"]
        )
        assert row["species"].lstrip("'") == listed.replace("'", "") == (table["species"][0] or "")
        return row["status"], table["max_n"][0], listed

    def mark(*places):
        for dot in page.marks.inside:
            hands.click((dot.point.x(), dot.point.y()), RIGHT)
        for place in places:
            hands.click(place)

    model = table["max_n"][0]
    assert len(page.marks.inside) == round(model) and figures() == ("unchecked", model, "")
    mark((20, -20), (60, -20), (100, -20))
    page.classes.entry.setText("bream, =wrasse")
    page.classes.entry.returnPressed.emit()
    hands.press("Return")
    assert "no species" in page.problem.text() and page.place == (0, 0)
    hands.press("2")
    hands.click((20, -20))
    hands.press("1", "A", "Return")
    assert page.problem.text() == ""
    assert figures() == ("partly confirmed", 3, "bream: ≥2; '=wrasse: ≥1")
    hands.press("U")
    assert page.place == (0, 0) and figures() == ("unchecked", model, "")
    hands.press("Return", "2")
    Setting.OBSERVER.set("Ben")
    mark((30, -50), (90, -50))
    hands.press("Return")
    assert figures() == ("confirmed", 3, "'=wrasse: ≥2; bream: ≥2") and page.station["fid"] == 3
    hands.press("E")
    assert plugin.panel().page is None and plugin.station_view.title.text() == "MaxN 0, confirmed"
    assert desktop.canvas.layers() == [layer]
    wrasse, bream, failed, empty = rows(out / "stations_species.csv")
    assert (wrasse["observer"], bream["observer"], bream["max_n_frame"]) == (
        "Ben",
        "Ana",
        str(int(table["max_n_frame"][0])),
    )
    assert (failed["max_n"], empty["max_n"], empty["status"], empty["is_minimum"]) == ("", "0", "confirmed", "True")

    labels = read_confirmed(out / "confirmed_frames.gpkg")
    first = labels[out / "reef_best" / f"{bream['max_n_frame']}.jpg"][0]
    assert first == approx(np.array([(20, 20), (60, 20), (100, 20)]), abs=1) and len(labels) == 3

    # Another rate offers other frames, or the same ones.
    shutil.move(tmp_path / "reef.mp4", tmp_path / "REEF 1.mp4")
    renamed = write_vector(
        tmp_path / "t.gpkg", [shapely.Point(0, 0)], geometry_type="Point", video=["REEF 1.mp4"], start=["0:01"]
    )
    process("video", STATIONS=str(renamed), FIELD="video", RATE=1, OUTPUT_FOLDER=str(out))
    assert figures("stations_2.gpkg", "video_summary_2.csv")[1:] == (3, "'=wrasse: ≥2; bream: ≥2")
    layer.selectByIds([1])
    plugin.station_view.confirm_button.click()
    hands.press("X")
    plugin.panel().page.buttons["stop"].click()
    assert figures()[1:] == figures("stations_2.gpkg", "video_summary_2.csv")[1:] == (2, "'=wrasse: ≥2")
    desktop.canvas.setLayers([])


def test_confirmed_frames_teach(tmp_path):
    result = call("video", "train", "--labels", confirmed(tmp_path), "--steps", 1, "--out", tmp_path / "m").result
    assert (result["card"]["training"]["animals"], result["after"]["true"]) == (12, 4)
    assert all(type(result["card"]["training"][files]) is int for files in ("clips", "held_out_clips"))
    assert not any(name.encode() in (tmp_path / "m").read_bytes() for name in ("reef_best", tmp_path.name))


@pytest.mark.slow
def test_from_a_stations_layer_to_a_confirmed_maxn_by_species(tmp_path):
    frames, points = swim([1] * 12 + [5] * 12 + [3] * 16, (320, 192), seed=3)
    (tmp_path / "north").mkdir()
    write_video(tmp_path / "north" / "GH010042.MP4", [*deck(10, 6, (320, 192)), *frames[:15]])
    write_video(tmp_path / "north" / "GH020042.MP4", frames[15:])
    write_video(tmp_path / "south.mp4", frames[:3])
    places = on_map(shapely.points([(0, 0), (900, 400)]))
    stations = write_vector(tmp_path / "cameras.gpkg", places, geometry_type="Point", video=["north", "south.mp4"])
    fish = {"north": [[]] * 10 + [xy.tolist() for xy in points]}
    engine = os.environ.get("COLONYCOUNT_PYTHON", sys.executable)
    facts = play("stations", tmp_path, engine, stations=stations, fish=fish, bream=2, screen=(1366, 768))
    assert "Counted from 0:01.0 to 0:04.9" in facts["before"] and facts["title"] == "MaxN 5, confirmed"
    assert "luderick: ≥3\nbream: ≥2\nconfirmed" in facts["labels"]
    luderick, bream, south = rows(tmp_path / "stations_species.csv")
    assert [(row["species"], row["max_n"], row["observer"], row["status"]) for row in (luderick, bream, south)] == [
        ("luderick", "3", "observer 1", "confirmed"),
        ("bream", "2", "observer 1", "confirmed"),
        ("", "", "", "unchecked"),
    ]
    assert 22 <= int(luderick["max_n_frame"]) < 34
