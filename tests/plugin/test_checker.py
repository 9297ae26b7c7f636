"""Counting plots by hand in the panel, and the check's algorithms."""

from dataclasses import replace

import pytest
import shapely
from pytest import approx
from qgis.core import QgsProcessingException, QgsProject, QgsRasterLayer, QgsRectangle
from qgis.PyQt.QtCore import Qt

from colonycount.core.simulate import CRS
from colonycount.plugin.common import Setting
from colonycount.plugin.counts import open_results
from colonycount.plugin.edits import observer
from colonycount.plugin.gui.layers import find_mosaic, shown_result
from colonycount.plugin.gui.zone_table import name_of
from support.fieldwork import call, flight, sql
from support.files import box, on_map, read_table, write_vector
from support.hands import RIGHT, Hands


@pytest.fixture
def path(mosaic, process, tmp_path):
    zones = write_vector(tmp_path / "z.gpkg", [box(0, 0, 450, 700), box(450, 0, 904, 700)], geometry_type="Polygon")
    counts = process("count", INPUT=str(mosaic), ZONES=str(zones))["OUTPUT_COUNTS"]
    return process("checkdraw", COUNTS=counts, UNIT=1, PLOTS=20, SEED=0)["OUTPUT_COUNTS"]


@pytest.fixture
def panel(path, mosaic, desktop, plugin):
    desktop.canvas.setDestinationCrs(desktop.open(QgsRasterLayer(str(mosaic), "colony")).crs())
    panel = plugin.panel()
    panel.open_count(path)
    panel.checks.check_button.click()
    return panel


@pytest.fixture
def hands(desktop):
    return Hands(desktop.canvas, CRS)


def test_clicks_undo_and_keys_are_saved_at_once(panel, path, desktop, qtbot, hands):
    def saved():
        plots = read_table(path, "plots")
        return (
            len(read_table(path, "clicks")["plot"]),
            str(plots["hand_count"][:2].astype(float)),
            bool(plots["cannot_see"][1]),
        )

    centre = read_table(path, "plots")["geometry"][0].centroid
    for step in (0, 0.6, 1.2, 50):
        hands.click((centre.x + step, centre.y))
    hands.press("Space", "Space")
    assert saved() == (3, "[nan nan]", False)
    hands.double_click((centre.x + 0.61, centre.y), RIGHT)
    assert saved()[0] == 2
    qtbot.keyClick(desktop.canvas, Qt.Key.Key_U)
    assert saved()[0] == 3
    hands.press("U", "Return", "Return")
    assert saved() == (2, "[2. 0.]", False)
    hands.press("U", "X")
    assert saved() == (2, "[ 2. nan]", True) and panel.page.title.text() == "Plot 3 of 20"
    for key in (Qt.Key.Key_B, Qt.Key.Key_B):
        qtbot.keyClick(desktop.canvas, key)
    hands.click((centre.x, centre.y + 0.8))
    assert saved() == (3, "[ 3. nan]", True)


def test_a_typed_count_stays_until_it_is_knowingly_replaced(path, mosaic, desktop, plugin, qtbot, hands):
    sql(path, "UPDATE plots SET hand_count = iif(plot = 1, 37, 'NA') WHERE plot < 3")
    desktop.canvas.setDestinationCrs(desktop.open(QgsRasterLayer(str(mosaic), "colony")).crs())
    panel = plugin.panel()
    panel.open_count(path)
    panel.checks.check_button.click()
    assert panel.page.title.text() == "Plot 2 of 20"
    qtbot.keyClick(desktop.canvas, Qt.Key.Key_B)
    centre = read_table(path, "plots")["geometry"][0].centroid

    def after(*keys):
        for key in keys:
            qtbot.keyClick(desktop.canvas, key)
        return sql(path, "SELECT hand_count, cannot_see FROM plots WHERE plot = 1")[0]

    hands.click((centre.x, centre.y))
    assert after() == after(Qt.Key.Key_U) == (37, 0) and "37 stays" in panel.page.tally.text()
    assert after(Qt.Key.Key_X) == (37, 1) and after(Qt.Key.Key_B, Qt.Key.Key_X) == (37, 0)
    hands.click((centre.x, centre.y))
    assert after(Qt.Key.Key_R) == (1, 0)


def test_a_group_a_ground_count_and_pairs_enter_the_estimate(panel, path, desktop, qtbot, hands):
    def wait():
        qtbot.waitUntil(lambda: not panel.job.busy, timeout=60_000)
        assert panel.problem.isHidden(), panel.problem.text()
        return read_table(path, "estimates")

    for _ in range(20):
        qtbot.keyClick(desktop.canvas, Qt.Key.Key_Return)
    assert wait()["estimate"][0] == 0 and panel.results.total.text() == "0 nests"

    panel.checks.counting_wanted.emit(True)
    group = box(10, 10, 60, 60)
    desktop.canvas.setExtent(QgsRectangle(*box(0, 0, 100, 100).bounds))
    hands.drag(*group.exterior.coords[:4])
    for step in (0, 1):
        hands.click((group.centroid.x + step, group.centroid.y))
    qtbot.keyClick(desktop.canvas, Qt.Key.Key_Return)
    assert wait()["estimate"][0] == approx(2)

    panel.checks.ask_zone_count()
    panel.checks.dialog.zone.setCurrentIndex(1)
    panel.checks.dialog.count.setValue(700)
    panel.checks.dialog.ok.click()
    assert wait()["estimate"][[0, 2]] == approx([702, 700])

    panel.checks.ask_pairs()
    panel.checks.dialog.factor.setValue(0.5)
    assert not panel.checks.dialog.ok.isEnabled()
    panel.checks.dialog.source.setText("our ground counts")
    panel.checks.dialog.ok.click()
    assert wait()["pairs"][0] == approx(351) and "351 breeding pairs" in panel.results.trust.text()

    panel.checks.ask_withdraw()
    assert panel.checks.dialog.entry.currentText() == "Zone 2: 700"
    panel.checks.dialog.ok.click()
    assert wait()["estimate"][0] == approx(2)

    panel.checks.ask_unit()
    panel.checks.dialog.unit.setCurrentText("pups")
    panel.checks.dialog.ok.click()
    assert wait()["unit"][0] == "pups" and panel.results.total.text() == "2 pups"


def test_from_a_wanted_precision_through_the_sweep_to_a_second_observer(
    mosaic, simulated, process, desktop, plugin, qtbot, hands, tmp_path
):
    def wait():
        qtbot.waitUntil(lambda: not panel.job.busy, timeout=60_000)
        assert panel.problem.isHidden(), panel.problem.text()

    path = process("count", INPUT=str(mosaic))["OUTPUT_COUNTS"]
    desktop.canvas.setDestinationCrs(desktop.open(QgsRasterLayer(str(mosaic), "colony")).crs())
    panel = plugin.panel()
    panel.open_count(path)
    panel.checks.check_button.click()
    dialog = panel.checks.dialog
    dialog.unit.setCurrentText("nests")
    wait()
    assert dialog.effort.text().startswith("100 plots and 4 views of bare ground: about")
    dialog.ok.click()
    wait()
    assert panel.page.title.text() == "Bare ground 1 of 4"
    circle = shapely.maximum_inscribed_circle(read_table(path, "plots")["geometry"][0])
    hands.press("O")
    hands.drag(*shapely.get_point(circle, 0).buffer(circle.length, quad_segs=2).exterior.coords)
    hands.press("T")
    assert sql(path, "SELECT hand_count, too_many FROM complete_counts") == [(None, 1)]
    assert panel.page.title.text() == "Bare ground 1 of 4"
    panel.page.press("stop")
    sql(path, "UPDATE plots SET hand_count = 0 WHERE plot <= 72")
    panel.checks.counting_wanted.emit(False)
    for is_learning in (False, True, True):
        hands.press("Return")
        assert panel.checks.learning.busy == is_learning and not panel.job.busy
    assert panel.page.title.text() == "Plot 72 of 100"
    panel.page.press("stop")
    panel.checks.stop_learning()
    sql(path, "UPDATE plots SET hand_count = NULL")
    points = str(write_vector(tmp_path / "points.gpkg", on_map(shapely.points(simulated.birds))))
    panel.checks.ask_clicks(points)
    panel.checks.dialog.up_to.setValue(1000)
    assert panel.checks.dialog.parameters()["UP_TO"] == 104
    panel.checks.dialog.ok.click()
    wait()
    assert panel.checks.check_button.text() == "Go on to ±5%…" and "first plots" in panel.checks.notes.text()
    assert panel.checks.learning.busy and panel.checks.check_button.isEnabled()
    Setting.NO_LEARNING.set("yes")
    panel.checks.stop_learning()

    panel.checks.ask_second()
    panel.checks.dialog.plots.setValue(1)
    panel.checks.dialog.ok.click()
    wait()
    hands.press("Return")
    assert panel.page.title.text() == "Second count 1 of 1" and not panel.page.marks.shown
    assert "own name" in panel.page.problem.text()
    Setting.OBSERVER.set("the second")
    hands.press("Return")
    wait()
    Setting.OBSERVER.set("")
    assert observer() == ""
    assert "and the second 0" in panel.checks.notes.text() and not panel.checks.learning.busy


def test_the_toolbox_says_when_too_little_is_checked_and_keeps_hand_counts(path, process):
    process("checkenter", COUNTS=path, ZONE=1, COUNT=0)
    outputs = process("checkestimate", COUNTS=path)
    assert (outputs["STATUS"], outputs["ESTIMATE"]) == ("not enough checked", None)
    sql(path, "UPDATE plots SET hand_count = 3 WHERE plot = 1")
    with pytest.raises(QgsProcessingException, match="already has hand counts"):
        process("checkdraw", COUNTS=path)
    process("checkwithdraw", COUNTS=path, ZONE=1)
    assert len(read_table(path, "complete_counts")["zone"]) == 0


def test_a_mosaic_that_has_moved_is_known_by_its_content_and_not_by_its_name(simulated, desktop, plugin, tmp_path):
    own, other = (
        flight(tmp_path / year / "ortho.tif", simulated.rgb[:, top : top + 64, :64])
        for year, top in (("2025", 0), ("2026", 64))
    )
    path = call("count", own, "--out", tmp_path / "out").result["counts_path"]
    renamed = own.rename(tmp_path / "cape.tif")
    counts = open_results(path)
    first = desktop.open(QgsRasterLayer(str(other), "ortho"))
    assert find_mosaic(counts) is None
    own.write_bytes(other.read_bytes())
    assert find_mosaic(open_results(path)) is None
    layer = desktop.open(QgsRasterLayer(str(renamed), "cape"))
    assert find_mosaic(open_results(path)) is layer
    assert find_mosaic(counts) is layer

    # As 0.1.0 stored it on Windows.
    counts.record = replace(counts.record, input=r"D:\flights\ortho.tif", input_sample="")
    assert find_mosaic(counts) is first
    layer.setName("ortho")
    assert find_mosaic(counts) is None


def test_a_count_that_is_opened_in_an_empty_project_is_in_view(simulated, desktop, plugin, qtbot, tmp_path):
    mosaic = flight(tmp_path / "a.tif", simulated.rgb[:, :64, :64])
    plugin.panel().open_count(call("count", mosaic, "--out", tmp_path).result["counts_path"])
    # QGIS's own window does this.
    (layer,) = QgsProject.instance().mapLayersByName("a")
    desktop.canvas.setDestinationCrs(layer.crs())
    desktop.canvas.setLayers([layer])
    desktop.canvas.setExtent(QgsRectangle(0, -63, 500_000, 3_000_000))
    qtbot.waitUntil(lambda: desktop.canvas.extent().height() < 20, timeout=1000)
    assert desktop.canvas.extent().contains(layer.extent())
    desktop.canvas.setLayers([])


def test_a_season_from_a_folder_to_its_report(simulated, desktop, plugin, process, qtbot, tmp_path):
    for name in ("Cape_2025-12-01.tif", "Cape_2026-12-01.tif"):
        (tmp_path / "flights").mkdir(exist_ok=True)
        layer = desktop.open(QgsRasterLayer(str(simulated.save(tmp_path / "flights" / name)), name))
    desktop.canvas.setDestinationCrs(layer.crs())
    table = process("draft", INPUT=str(tmp_path / "flights"), OUTPUT=str(tmp_path / "table.csv"))["OUTPUT"]
    season = process("survey", TABLE=table)["SEASON"]
    panel = plugin.panel()
    panel.open_count(process("checkdraw", COUNTS=season, PLOTS=30, SEED=0)["OUTPUT_COUNTS"])
    assert [name_of(row) for row in panel.results.zones.rows] == ["Cape 2025-12-01", "Cape 2026-12-01"]
    assert "deletes these results" in panel.results.warnings.text() and str(shown_result()) == season
    (dots,) = QgsProject.instance().mapLayersByName("Animals of Cape_2026-12-01_Cape_2026-12-01")
    assert dots.featureCount() > 1000
    panel.checks.check_button.click()
    shown = set()
    for _ in range(30):
        shown |= {layer.name() for layer in desktop.canvas.layers()}
        qtbot.keyClick(desktop.canvas, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: not panel.job.busy, timeout=60_000)
    assert panel.page is None and shown == {"Cape_2025-12-01.tif", "Cape_2026-12-01.tif"}
    assert "2026, 1 site: 0 adults" in panel.results.trust.text()
    (on_the_map,) = QgsProject.instance().mapLayersByName("Surveys")
    assert [feature["status"] for feature in on_the_map.getFeatures()] == ["checked"] * 2
    (change,) = process("compare", SEASON=season)["MAPS"]
    assert QgsRasterLayer(change).renderer().type() == "singlebandpseudocolor"
    assert process("report", COUNTS=season)["OUTPUT"].endswith(".html")
