"""A folder of photographs in the panel and the toolbox."""

import pytest
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QFileDialog, QInputDialog

from support.files import box, write_vector
from support.flights import EXACT, fly, plan


def test_the_panel_counts_a_folder_and_shows_its_picture_and_footprints(
    plugin, simulated, qtbot, tmp_path, monkeypatch
):
    fly(tmp_path / "card", simulated.rgb, shots := plan((500, 700), 0.4, (360, 270)), without=["RelativeAltitude"])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "card"))
    panel = plugin.panel()
    panel.form.flight_button.click()
    qtbot.waitUntil(lambda: not panel.job.busy, timeout=120_000)
    question = panel.findChild(QInputDialog)
    assert "Height above the ground" in question.labelText()
    question.setDoubleValue(shots[0].height * 0.12)
    question.accept()
    qtbot.waitUntil(lambda: not panel.job.busy, timeout=120_000)
    assert not panel.problem.text() and "Stitched from 4 of 4 photographs" in panel.results.details.text()
    result, flight = QgsProject.instance().layerTreeRoot().children()
    footprints, _, picture = (node.layer() for node in flight.findLayers())
    assert result.name().startswith("Count of card") and footprints.featureCount() == 4
    assert panel.form.mosaic.currentLayer() is picture
    assert footprints in panel.form.zones.exceptedLayerList()
    assert footprints.renderer().symbol().symbolLayer(0).layerType() == "SimpleLine"


def test_the_toolbox_counts_strips_with_a_height_that_is_supplied(process, simulated, tmp_path):
    shots = plan((700, 904), 0.3, (130, 200), side_overlap=-1)
    fly(tmp_path / "strips", simulated.rgb, shots, EXACT, without=["RelativeAltitude"])
    counted = process("countflight", INPUT=str(tmp_path / "strips"), HEIGHT=float(shots[0].height * 0.12))
    area = QgsVectorLayer(str(write_vector(tmp_path / "area.gpkg", [box(0, 0, 1000, 700)])), "area")
    total = process("transects", COUNTS=counted["OUTPUT_COUNTS"], AREA=area)
    assert total["STATUS"] == "unchecked" and total["LOW"] < total["ESTIMATE"] < total["HIGH"]
    assert total["ESTIMATE"] == pytest.approx(counted["ABUNDANCE"] * 1000 * 700 / (3 * 130 * 620), rel=0.03)


def test_the_toolbox_drafts_a_row_for_a_card(process, simulated, tmp_path):
    fly(tmp_path / "season" / "Cape" / "DCIM" / "100MEDIA", simulated.rgb, plan((48, 64), 0, (64, 48)))
    process("draft", INPUT=str(tmp_path / "season"), OUTPUT=str(tmp_path / "survey.csv"))
    assert "season/Cape,Cape,2026-12-01" in (tmp_path / "survey.csv").read_text(encoding="utf-8")
