"""The button and the panel, in real QGIS."""

import math
import os
import shutil

import psutil
import pytest
from pytest import approx
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF, Qt

from colonycount.plugin.algorithms.watching import watched, watcher
from colonycount.plugin.common import Setting
from colonycount.plugin.engine import process
from colonycount.plugin.gui.model_chooser import describe
from colonycount.plugin.gui.preview import Preview
from colonycount.plugin.models import read_card
from support.fieldwork import call
from support.files import box, write_raster, write_vector


def press(desktop, plugin, qtbot):
    (action,) = desktop.toolbar.actions()
    assert action.text() == "Count colony" and action in desktop.menu.actions()
    qtbot.mouseClick(desktop.toolbar.widgetForAction(action), Qt.MouseButton.LeftButton)
    return plugin.panel()


def wait(panel, qtbot):
    qtbot.waitUntil(lambda: not panel.job.busy, timeout=120_000)


def results():
    return {node.name(): node.layer() for node in QgsProject.instance().layerTreeRoot().children()[0].findLayers()}


def previews(desktop):
    return [item for item in desktop.canvas.scene().items() if isinstance(item, Preview)]


def engine_at_work(qtbot, tmp_path):
    qtbot.waitUntil(lambda: any(tmp_path.glob("results/.*/density.scratch")), timeout=60_000)
    (child,) = psutil.Process().children()
    return child


def test_the_button_gives_the_commands_total_on_a_real_colony(data, desktop, plugin, qtbot, tmp_path):
    path, zones = data / "penguins" / "07e_0014.tif", f"{data / 'penguins' / 'labels.gpkg'}|layername=tiles"
    # QGIS writes statistics beside a raster that it shows.
    desktop.open(QgsRasterLayer(str(shutil.copy(path, tmp_path)), "colony"))
    desktop.open(QgsVectorLayer(f"{zones}|subset=colony = '07e_0014'", "zones"))
    wait(press(desktop, plugin, qtbot), qtbot)
    expected = call("count", path, "--zones", zones, "--out", tmp_path / "shell").result["abundance"]
    layers = results()
    assert list(layers) == ["Animals", "Zones", "Sub-colonies", "Tiles", "Density"]
    assert layers["Zones"].featureCount() == 80
    assert sum(zone["abundance"] for zone in layers["Zones"].getFeatures()) == approx(expected, rel=1e-5)
    assert layers["Density"].dataProvider().bandStatistics(1).sum == approx(expected, rel=1e-5)
    assert f"{expected:.0f}" in plugin.panel().results.details.text().replace(",", "")
    assert desktop.bar.currentItem().text().replace(",", "") == f"About {round(expected, -3):.0f} penguins unchecked"
    assert (layers["Density"].renderer().type(), layers["Density"].renderer().usesBands()) == (
        "singlebandpseudocolor",
        [2],
    )
    assert layers["Zones"].labelsEnabled() and len(layers["Zones"].renderer().legendSymbolItems()) == 6
    assert layers["Zones"].fields().field("per_m2").alias() == "Animals per m²"


def test_a_view_and_a_selection_apply_to_one_run_only(mosaic, desktop, plugin, qtbot, tmp_path):
    layer = desktop.open(QgsRasterLayer(str(mosaic), "colony"))
    path = write_vector(
        tmp_path / "z.gpkg",
        [box(0, 0, 300, 700), box(300, 0, 600, 700), box(600, 0, 904, 700)],
        geometry_type="Polygon",
        name=list("bca"),
    )
    desktop.open(QgsVectorLayer(str(path), "zones")).selectByIds([3, 1])
    desktop.canvas.setDestinationCrs(layer.crs())
    desktop.canvas.setExtent(QgsRectangle(*box(100, 100, 300, 300).bounds))
    panel = plugin.panel()
    assert panel.form.pixel_note.text() == "12.0 cm pixels; the model reads 12.0 cm."
    panel.form.selected_only.setChecked(True)
    panel.form.area.setCurrentIndex(1)
    wait(press(desktop, plugin, qtbot), qtbot)
    rows = panel.results.table.model().rows
    assert [(row.zone_name, bool(row.abundance)) for row in rows] == [("b", True), ("a", False)]
    assert rows[0].coverage_pct < 90

    wait(press(desktop, plugin, qtbot), qtbot)
    panel.results.table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    rows = panel.results.table.model().rows
    assert [row.coverage_pct for row in rows] == [100] * 3
    assert rows[0].abundance > rows[1].abundance > rows[2].abundance
    assert [group.isVisible() for group in QgsProject.instance().layerTreeRoot().findGroups()] == [True, False]
    assert panel.form.mosaic.currentLayer() is layer and Setting.MODEL.get() == "penguins"


def test_an_image_with_no_georeferencing_asks_for_its_scale_and_is_overlaid(
    simulated, desktop, plugin, qtbot, tmp_path
):
    path = write_raster(tmp_path / "photo.png", simulated.rgb[:, :696], driver="PNG", crs=None, transform=None)
    layer = desktop.open(QgsRasterLayer(str(path), "photo"))
    panel = press(desktop, plugin, qtbot)
    wait(panel, qtbot)
    assert "pixel size" in panel.problem.text() and not panel.form.pixel_size.isHidden()
    another_year = QgsProject.instance().addMapLayer(
        QgsRasterLayer(shutil.copy(str(path), str(tmp_path / "b.png"))), False
    )
    above = QgsProject.instance().layerTreeRoot().insertLayer(0, another_year)
    panel.form.pixel_size.setValue(12)
    wait(press(desktop, plugin, qtbot), qtbot)
    assert results()["Density"].extent() == layer.extent() and not above.isVisible()


@pytest.mark.parametrize("ending", ["cancel", "unload", "killed", "too slow to stop"])
def test_a_count_that_ends_early_leaves_nothing(large_mosaic, desktop, plugin, qtbot, tmp_path, monkeypatch, ending):
    desktop.open(QgsRasterLayer(str(large_mosaic), "large"))
    panel = press(desktop, plugin, qtbot)
    child = engine_at_work(qtbot, tmp_path)
    qtbot.waitUntil(lambda: any(item.sketches for item in previews(desktop)), timeout=60_000)
    if ending == "too slow to stop":
        monkeypatch.setattr(process, "_GRACE_SECONDS", 0.1)
        child.suspend()
    {"unload": plugin.unload, "killed": child.kill}.get(ending, panel.job.cancel_button.click)()
    if ending != "unload":
        wait(panel, qtbot)
        assert ("killed or crashed" in panel.problem.text()) == (ending == "killed")
        assert panel.count_button.isEnabled()
    assert not child.is_running()
    assert len(QgsProject.instance().mapLayers()) == 1 and not previews(desktop)
    assert os.listdir(tmp_path / "results") == []


def test_a_preview_lies_on_the_animals_in_any_crs_and_hides_the_earlier_count_until_it_ends(
    mosaic, desktop, plugin, qtbot, tmp_path
):
    layer = desktop.open(QgsRasterLayer(str(mosaic), "colony"))
    events = []
    watcher.sketched.connect(listen := lambda _, __, event: events.append(event))
    wait(panel := press(desktop, plugin, qtbot), qtbot)
    watcher.sketched.disconnect(listen)
    assert not previews(desktop)
    desktop.canvas.setDestinationCrs(polar := QgsCoordinateReferenceSystem("EPSG:3031"))
    desktop.canvas.setReferencedExtent(QgsReferencedRectangle(layer.extent(), layer.crs()))
    (group,) = QgsProject.instance().layerTreeRoot().findGroups()
    with watched(layer.crs()) as send:
        for event in events:
            send(event)
        (preview,) = previews(desktop)
        qtbot.waitUntil(preview.isVisible)
        assert not group.isVisible() and "not a result" in preview.banner()
        to_screen = preview.to_screen(QRectF(0, 0, 904, 700))
        dots = [(dot.x(), dot.y()) for sketch in preview.sketches for dot in to_screen.map(sketch.dots)]
        to_map = QgsCoordinateTransform(layer.crs(), polar, QgsProject.instance())
        animals = [to_map.transform(one.geometry().asPoint()) for one in results()["Animals"].getFeatures()]
        assert len(dots) == approx(len(animals), abs=3)
        for place in map(preview.toCanvasCoordinates, animals[::200]):
            assert min(math.dist(dot, (place.x(), place.y())) for dot in dots) < 0.1
        assert not desktop.canvas.grab().isNull()
        assert QgsProject.instance().write(saved := str(tmp_path / "in mid-count.qgs"))
    assert group.isVisible() and not previews(desktop)
    press(desktop, plugin, qtbot).job.cancel()
    wait(panel, qtbot)
    assert panel.results.isVisible() and panel.checks.check_button.isEnabled()
    with watched(layer.crs()) as send:
        send(events[0])
        assert previews(desktop) and QgsProject.instance().read(saved)
        send(events[1])
        assert not previews(desktop)
    (group,) = QgsProject.instance().layerTreeRoot().findGroups()
    assert group.isVisible() and panel.results.isVisible()


def test_unloading_removes_everything_and_loading_again_works(mosaic, desktop, plugin, qtbot):
    plugin.panel()
    plugin.unload()
    assert desktop.toolbar.actions() == desktop.menu.actions() == []
    assert QgsApplication.processingRegistry().providerById("colonycount") is None
    plugin.initGui()
    desktop.open(QgsRasterLayer(str(mosaic), "colony"))
    wait(press(desktop, plugin, qtbot), qtbot)
    assert list(results()) == ["Animals", "Sub-colonies", "Tiles", "Density"]


def test_the_button_with_no_mosaic_says_so(desktop, plugin, qtbot):
    assert "no mosaic" in press(desktop, plugin, qtbot).problem.text()


def test_the_card_is_read_without_the_engine():
    assert "penguins at 12.0 cm" in describe(read_card("penguins"))
    for images in (2, ["a.tif", "b.tif"]):
        assert "in 2 images" in describe(read_card("penguins") | {"training": {"images": images}})
    assert read_card(__file__) is None


def test_removing_the_excluded_layer_does_not_exclude_another(desktop, plugin):
    layers = [desktop.open(QgsVectorLayer("Polygon?crs=EPSG:32721", name, "memory")) for name in "abc"]
    form = plugin.panel().form
    assert form.exclude.currentText() == "Nothing"
    form.exclude.setLayer(layers[1])
    QgsProject.instance().removeMapLayer(layers[1])
    assert form.exclude.currentLayer() is None
