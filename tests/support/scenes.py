"""Runs inside QGIS desktop and uses it with the mouse. A scene yields whenever it waits for QGIS."""

import faulthandler
import json
import os
import runpy
import sys
import time
import traceback

import pyplugin_installer
import qgis.utils
from qgis.core import (
    QgsApplication,
    QgsGeometry,
    QgsLayoutExporter,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsReferencedRectangle,
)
from qgis.PyQt.QtCore import QEventLoop, QPoint, QSize, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDockWidget, QLineEdit, QToolButton
from qgis.utils import iface

with open(os.environ["SCENE"]) as file:
    JOB = json.load(file)
facts = {}
# QGIS runs this file on its own, outside the package.
_hands = runpy.run_path(os.path.join(JOB["support"], "hands.py"))
Hands, RIGHT = _hands["Hands"], _hands["RIGHT"]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        yield


def clocks(since=(0, 0)):
    """Return the seconds on the wall, and those of the CPU in QGIS and its finished children."""
    times = os.times()
    return time.perf_counter() - since[0], time.process_time() + times.children_user + times.children_system - since[1]


def pause(seconds):
    end = time.monotonic() + seconds
    yield from until(lambda: time.monotonic() > end)


def shot(name, widget=None):
    # With no window manager, nothing keeps the window on the screen when a panel is added.
    iface.mainWindow().resize(*JOB["screen"])
    yield from pause(0.6 if JOB.get("pictures") else 0.1)
    yield from until(lambda: not iface.mapCanvas().isDrawing())
    if JOB.get("pictures"):
        (widget or iface.mainWindow()).grab().save(os.path.join(JOB["folder"], f"{name}.png"))


def click(widget, place=None, button=Qt.MouseButton.LeftButton):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, button, pos=place or widget.rect().center())


def click_map(x, y, button=Qt.MouseButton.LeftButton):
    pixel = iface.mapCanvas().getCoordinateTransform().transform(QgsPointXY(x, y))
    click(iface.mapCanvas().viewport(), QPoint(round(pixel.x()), round(pixel.y())), button)


def click_toolbar():
    action = iface.mainWindow().findChild(QAction, "colonycount_count")
    click(iface.pluginToolBar().widgetForAction(action))
    return qgis.utils.plugins["colonycount"].panel()


def panel_and_hands():
    panel = qgis.utils.plugins["colonycount"].panel()
    QApplication.processEvents()
    iface.mainWindow().resize(*JOB["screen"])
    return panel, Hands(iface.mapCanvas(), panel.form.mosaic.currentLayer().crs())


def open_window():
    window = iface.mainWindow()
    yield from pause(1)
    window.showNormal()
    window.setGeometry(0, 0, *JOB["screen"])
    for dock in window.findChildren(QDockWidget):
        dock.setVisible(dock.objectName() == "Layers")
    if "colonycount" not in qgis.utils.plugins:
        pyplugin_installer.instance().installFromZipFile(JOB["zip"])
    yield from until(lambda: "colonycount" in qgis.utils.plugins, 20)
    sys.modules["colonycount.plugin.common"].Setting.OUTPUT_FOLDER.set(os.path.join(JOB["folder"], "results"))
    sys.modules["colonycount.plugin.common"].Setting.OBSERVER.set("observer 1")


def open_colony():
    yield from open_window()
    iface.addRasterLayer(JOB["mosaic"], os.path.basename(JOB["mosaic"])[:-4])
    yield from pause(0.3)
    if "zones" in JOB:
        iface.addVectorLayer(JOB["zones"], "", "ogr").renderer().symbol().setOpacity(0.15)
    iface.messageBar().clearWidgets()
    yield from pause(0.3)


def finished(panel):
    yield from until(lambda: panel.results.isVisible() or panel.problem.isVisible())
    assert not panel.problem.isVisible(), panel.problem.text()


def first_count():
    yield from open_colony()
    panel = click_toolbar()
    facts["offer"] = panel.setup.explanation.text()
    yield from shot("setup", panel.setup)
    click(panel.setup.options.findChild(QToolButton, "collapseButton"))
    panel.setup.kit.setFilePath(JOB["kit"])
    yield
    click(panel.setup.install_button)
    yield from pause(5)
    yield from shot("installing")
    yield from until(lambda: not panel.setup.job.busy)
    assert not panel.setup.isVisible(), panel.setup.message.text()
    yield from finished(panel)
    panel.form.folder.setFilePath("results")
    iface.mapCanvas().zoomToFullExtent()
    yield from shot("result")
    group = QgsProject.instance().layerTreeRoot().children()[0]
    layers = {node.name(): node.layer() for node in group.findLayers()}
    facts["layers"] = list(layers)
    facts["tiles_total"] = sum(feature["abundance"] or 0 for feature in layers["Tiles"].getFeatures())
    facts["message"] = iface.messageBar().currentItem().text()
    before = iface.mapCanvas().scale()
    table = panel.results.table
    click(table.viewport(), table.visualRect(table.model().index(1, 0)).center())
    facts["zoomed"] = iface.mapCanvas().scale() != before
    yield from shot("zoomed")
    facts["engine_in_qgis"] = [name for name in ("rasterio", "pyogrio", "colonycount.core.geo") if name in sys.modules]


def draw_and_toolbox():
    yield from open_colony()
    panel = qgis.utils.plugins["colonycount"].panel()
    yield from pause(0.5)
    click(next(button for button in panel.findChildren(QToolButton) if button.toolTip() == "Draw zones"))
    for corner in JOB["corners"]:
        click_map(*corner)
    click_map(*JOB["corners"][0], Qt.MouseButton.RightButton)
    yield from pause(0.3)
    facts["zones"] = panel.form.zones.currentLayer().source()
    click(panel.count_button)
    yield from finished(panel)
    facts["drawn"] = [zone.abundance for zone in panel.results.table.model().rows]
    yield from shot("drawn")

    from qgis import processing

    outputs = {"OUTPUT_DENSITY": "colony_density.tif", "OUTPUT_COUNTS": "colony_counts.gpkg"}
    parameters = {name: os.path.join(JOB["folder"], "results", file) for name, file in outputs.items()}
    known = set(QgsProject.instance().mapLayers())
    processing.runAndLoadResults("colonycount:count", parameters | {"INPUT": JOB["mosaic"]})
    added = [layer for key, layer in QgsProject.instance().mapLayers().items() if key not in known]
    facts["toolbox"] = {os.path.basename(layer.source()).partition("|")[0]: layer.renderer().type() for layer in added}
    dialog = processing.createAlgorithmDialog("colonycount:count", {"INPUT": JOB["mosaic"], "MODEL": "seals"})
    dialog.show()
    yield from pause(0.3)
    facts["model"] = dialog.createProcessingParameters().get("MODEL")
    yield from shot("toolbox", dialog)
    dialog.close()
    facts["dialogs"] = []
    for algorithm in QgsApplication.processingRegistry().providerById("colonycount").algorithms():
        from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

        dialog = BatchAlgorithmDialog(algorithm.create(), iface.mainWindow())
        dialog.show()
        yield
        dialog.close()
        facts["dialogs"].append(algorithm.name())

    qgis.utils.reloadPlugin("colonycount")
    yield from pause(0.3)
    yield from finished(click_toolbar())
    facts["buttons"] = len(iface.mainWindow().findChildren(QAction, "colonycount_count"))


def press(key):
    QTest.keyClick(iface.mapCanvas(), key)


def count_plots(panel, plots):
    """Play the person, who knows where the birds are."""
    birds = [QgsGeometry.fromPointXY(QgsPointXY(*bird)) for bird in JOB["birds"]]
    for _ in range(plots):
        checker = panel.page
        number = int(checker.title.text().split()[1])
        (plot,) = checker.counts.rows("plots", f"plot = {number}", shapes=True)
        for bird in birds:
            if plot["geom"].boundingBox().contains(bird.asPoint()):
                click_map(bird.asPoint().x(), bird.asPoint().y())
        if "plot" not in facts and int(checker.tally.text().split()[-1]) > 7:
            facts["plot"] = [layer.name() for layer in iface.mapCanvas().layers()]
            yield from shot("plot")
        press(Qt.Key.Key_Return)
        yield


def estimate_shown(panel):
    yield from until(lambda: not panel.job.busy)
    assert not panel.problem.isVisible(), panel.problem.text()
    facts["estimate"] = [panel.results.total.text(), panel.results.trust.text()]


def start_check(panel):
    click(panel.checks.check_button)
    dialog = panel.checks.dialog
    yield from until(lambda: "clicks" in dialog.effort.text())
    assert not dialog.ok.isEnabled()
    dialog.unit.setCurrentText("adults")
    yield from shot("draw", dialog)
    dialog.aim.setCurrentText("A number of plots")
    dialog.plots.setValue(30)
    dialog.sweep.setChecked(False)
    yield from until(dialog.ok.isEnabled)
    click(dialog.ok)
    yield from until(lambda: panel.page or panel.problem.isVisible())
    yield from pause(0.3)


def begin_check():
    yield from open_colony()
    panel = click_toolbar()
    yield from finished(panel)
    facts["unchecked"] = panel.results.trust.text()
    yield from start_check(panel)
    yield from count_plots(panel, 12)


def reopen():
    yield from open_colony()
    panel = qgis.utils.plugins["colonycount"].panel()
    panel.open_count(os.path.join(JOB["folder"], "results", os.path.basename(JOB["mosaic"])[:-4] + "_counts.gpkg"))
    yield from estimate_shown(panel)
    facts["button"] = panel.checks.check_button.text()
    return panel


def finish_check():
    panel = yield from reopen()
    click(panel.checks.check_button)
    yield from pause(0.3)
    yield from count_plots(panel, 18)
    yield from estimate_shown(panel)
    iface.mapCanvas().zoomToFullExtent()
    yield from shot("estimate")
    click(panel.checks.check_button)


def correct_frame(page, hands):
    """Play the person, who knows where the animals are: remove the false marks, and add those that are missing."""
    marks = {fid: mark.point for fid, mark in page.marks.shown.items()}
    missed, frame = [], page.marks.frame
    near = frame.boundingBox().buffered(JOB["reach"])
    for animal in (QgsPointXY(*animal) for animal in JOB["animals"] if near.contains(QgsPointXY(*animal))):
        fid = min(marks, key=lambda fid: marks[fid].sqrDist(animal), default=None)
        if fid is not None and marks[fid].distance(animal) <= JOB["reach"]:
            del marks[fid]
        elif frame.contains(animal):
            missed.append(animal)
    false = [point for fid, point in marks.items() if page.marks.shown[fid].is_inside]
    if false and not missed and len(false) == len(page.marks.inside):
        return "E"
    for point in false:
        hands.click(point, RIGHT)
    for point in missed:
        hands.click(point)
    return "Return"


def wait_for_square(page):
    yield from until(lambda: page.place is not None or page.problem.isVisible(), 300)
    assert not page.problem.isVisible(), page.problem.text()


def show_it_one(panel, hands):
    """Open Teach, zoom in on an animal, drag along it, and return the seconds until its dots show."""
    click(panel.steps.teach_button)
    page, (start, end) = panel.page, JOB["ends"]
    yield from pause(0.3)
    around = QgsRectangle(QgsPointXY(*start), QgsPointXY(*end)).buffered(12 * JOB["reach"])
    iface.mapCanvas().setReferencedExtent(QgsReferencedRectangle(around, hands.crs))
    iface.mapCanvas().refresh()
    yield from shot("measure")
    began = clocks()
    hands.drag(start, end)
    if page.length.isVisible():
        yield from shot("length")
        QTest.keyClicks(page.length, str(JOB["length_cm"]))
        QTest.keyClick(page.length, Qt.Key.Key_Return)
    yield from wait_for_square(page)
    yield from until(lambda: not iface.mapCanvas().isDrawing())
    return clocks(began)


def teach():
    """Teach a model, count with it, correct the first screen of a zone, and save the project."""
    yield from open_colony()
    panel, hands = panel_and_hands()
    yield from pause(0.3)
    facts["first_dots"] = yield from show_it_one(panel, hands)
    page = panel.page
    page.lesson.training_options = JOB.get("training", {})
    QTest.keyClicks(page.animal, JOB["animal"])
    QTest.keyClick(page.animal, Qt.Key.Key_Return)
    yield from shot("first")
    facts["pictured_dots"] = 0
    for number in range(1, JOB["squares"] + 1):
        yield from wait_for_square(page)
        key = correct_frame(page, hands)
        # Many squares are empty, so the picture is of the fullest of the last few.
        if number > JOB["squares"] - 4 and key != "E" and len(page.marks.inside) > facts["pictured_dots"]:
            facts["pictured_dots"] = len(page.marks.inside)
            yield from shot("teach")
        hands.press(key)
        if number < JOB["squares"]:
            # A person takes longer over a square than the model does over its work.
            yield from until(lambda: not page.lesson.learning.busy and not page.lesson.looking.busy, 300)
    facts["progress"], facts["teaching"] = page.progress.text(), dict(hands.effort)
    click(page.count_button)
    yield from until(lambda: panel.page is None or page.lesson.has_failed, 300)
    assert panel.page is None, page.remarks.text()
    yield from finished(panel)
    facts["counted"] = panel.results.total.text()
    yield from shot("counted")
    yield from sweep(panel, hands, JOB.get("screens", 1))
    assert QgsProject.instance().write(os.path.join(JOB["folder"], "project.qgz"))


def sweep(panel, hands, screens):
    table = panel.results.table
    click(table.viewport(), table.visualRect(table.model().index(0, 0)).center())
    click(panel.steps.correct_button)
    yield from until(lambda: panel.page or panel.problem.isVisible())
    facts["resumed"] = panel.page.title.text()
    for number in range(screens):
        if panel.page is not None:
            yield
            key = correct_frame(panel.page, hands)
            if number == screens - 1:
                yield from shot("correct")
            hands.press(key)
    facts["effort"] = hands.effort


def finish_review():
    """Open the project again, finish the zone, and read its figure everywhere."""
    yield from open_window()
    assert iface.addProject(os.path.join(JOB["folder"], "project.qgz"))
    panel, hands = panel_and_hands()
    yield from finished(panel)
    yield from estimate_shown(panel)
    facts["halfway"] = panel.results.total.text()
    yield from sweep(panel, hands, screens=100)
    yield from estimate_shown(panel)
    facts["panel"] = panel.results.zones.data(panel.results.zones.index(0, 1))
    iface.mapCanvas().zoomToFullExtent()
    yield from shot("reviewed")
    facts["labels"] = [label.labelText for label in iface.mapCanvas().labelingResults().allLabels()]

    def save_as():
        dialog = QApplication.activeModalWidget()
        QTest.keyClicks(dialog.findChild(QLineEdit), os.path.join(JOB["folder"], "export.csv"))
        QTest.keyClick(dialog.findChild(QLineEdit), Qt.Key.Key_Return)

    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    QTimer.singleShot(500, save_as)
    facts["export_in_sight"] = not panel.hand_in.data_button.visibleRegion().isEmpty()
    panel.hand_in.table_action.trigger()


def hand_in():
    """Show each of some results, and print its map."""
    yield from open_colony()
    panel, _ = panel_and_hands()
    yield from shot("empty")
    for name, path in JOB["results"].items():
        panel.open_count(path)
        yield from estimate_shown(panel)
        iface.setActiveLayer(QgsProject.instance().layerTreeRoot().children()[0].findLayers()[-1].layer())
        iface.zoomToActiveLayer()
        yield from shot(name)
        click(panel.hand_in.map_button)
        (designer,) = iface.openLayoutDesigners()
        QgsLayoutExporter(designer.layout()).renderPageToImage(0, QSize(), 110).save(
            os.path.join(JOB["folder"], f"{name}_layout.png")
        )
        designer.close()
        yield from pause(0.3)


def marking_timings():
    yield from open_colony()
    panel, hands = panel_and_hands()
    yield from pause(0.3)
    panel.open_count(JOB["counts"])
    click(panel.steps.correct_button)
    yield from until(lambda: panel.page)
    canvas, drawn = iface.mapCanvas(), []
    canvas.mapCanvasRefreshed.connect(lambda: drawn.append(time.perf_counter()))
    facts.update(click=[], screen=[], dots=[])
    for _ in range(20):
        yield from pause(1)
        facts["dots"].append(len(panel.page.marks.shown))
        place = next((mark.point for mark in panel.page.marks.inside), panel.page.place)
        for button in (RIGHT, Qt.MouseButton.LeftButton):
            before, start = panel.page.tally.text(), clocks()
            hands.click(place, button)
            canvas.viewport().repaint()
            if panel.page.tally.text() != before:
                facts["click"].append(clocks(start))
        yield from pause(0.2)
        drawn.clear()
        start = clocks()
        hands.press("Return")
        while not drawn:
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        canvas.viewport().repaint()
        facts["screen"].append(clocks(start))
    panel.page.press("stop")
    yield from until(lambda: not panel.job.busy)
    facts["first_dots"] = yield from show_it_one(panel, hands)


def check_timings():
    yield from open_colony()
    panel, hands = panel_and_hands()
    yield from pause(0.3)
    panel.open_count(JOB["counts"])
    yield from until(lambda: panel.checks.check_button.isVisible() and panel.checks.check_button.isEnabled(), 30)
    click(panel.checks.check_button)
    dialog = panel.checks.dialog
    dialog.unit.setCurrentText("nests")
    yield from until(dialog.ok.isEnabled)
    yield from shot("precision", dialog)
    click(dialog.ok)
    yield from until(lambda: panel.page)
    yield from pause(1)
    yield from shot("sweep")
    canvas, drawn = iface.mapCanvas(), []
    canvas.mapCanvasRefreshed.connect(lambda: drawn.append(time.perf_counter()))
    facts["waits"] = []
    while panel.page.title.text() != "Plot 30 of 100":
        yield
        drawn.clear()
        start = clocks()
        hands.press("Return")
        while not drawn:
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        canvas.viewport().repaint()
        facts["waits"].append(clocks(start))
    panel.page.press("stop")


def stations():
    """Count the stations, and confirm the first ones. `fish` has their clips' fish in each frame, the bream first."""
    from qgis import processing

    yield from open_window()
    parameters = {"STATIONS": JOB["stations"], "FIELD": "video", "MODEL": JOB.get("model"), "BEST": 3}
    processing.runAndLoadResults("colonycount:video", parameters | {"OUTPUT_FOLDER": JOB["folder"]})
    (layer,), canvas = QgsProject.instance().mapLayers().values(), iface.mapCanvas()
    yield from pause(0.3)
    canvas.setExtent(layer.extent().scaled(1.5))
    layer.selectByIds([1])
    plugin = qgis.utils.plugins["colonycount"]
    yield from shot("unchecked")
    facts["before"] = plugin.station_view.details.text()
    click(plugin.station_view.confirm_button)
    page, hands = plugin.panel().page, Hands(canvas, "")
    yield from shot("first_frame")
    QTest.keyClicks(page.classes.entry, "luderick, bream")
    QTest.keyClick(page.classes.entry, Qt.Key.Key_Return)
    while plugin.panel().page is page and page.station["clip"] in JOB["fish"]:
        frame = page.frames.layer("frames").getFeature(page.link["frame_id"])["frame"]
        fish = [QgsPointXY(x, -y) for x, y in JOB["fish"][page.station["clip"]][frame]]
        for mark in page.marks.inside:
            hands.click((mark.point.x(), mark.point.y()), RIGHT)
        for index, point in enumerate(fish):
            hands.press("2" if index < JOB["bream"] else "1")
            hands.click((point.x(), point.y()))
        if page.place == (0, 1):
            yield from shot("confirm")
        hands.press("Return")
        yield
    if plugin.panel().page is page:
        click(page.buttons["stop"])
    layer.selectByIds([1])
    yield from shot("stations")
    facts["title"] = plugin.station_view.title.text()
    facts["labels"] = [label.labelText for label in canvas.labelingResults().allLabels()]


def timings():
    from qgis import processing

    yield from open_colony()
    # As at QGIS's start, no map is being drawn.
    yield from shot("before")
    qgis.utils.unloadPlugin("colonycount")
    start = time.perf_counter()
    assert qgis.utils.loadPlugin("colonycount") and qgis.utils.startPlugin("colonycount")
    facts["load"] = time.perf_counter() - start
    yield from pause(0.6)
    start = time.perf_counter()
    yield from finished(click_toolbar())
    facts["button"] = time.perf_counter() - start
    yield from shot("after")
    start = time.perf_counter()
    processing.run(
        "colonycount:count",
        {"INPUT": JOB["mosaic"]} | dict.fromkeys(("OUTPUT_DENSITY", "OUTPUT_COUNTS"), "TEMPORARY_OUTPUT"),
    )
    facts["toolbox"] = time.perf_counter() - start
    yield from start_check(qgis.utils.plugins["colonycount"].panel())
    drawn, facts["next_plot"] = [], []
    iface.mapCanvas().mapCanvasRefreshed.connect(lambda: drawn.append(time.perf_counter()))
    for _ in range(10):
        yield from pause(0.5)
        drawn.clear()
        start = time.perf_counter()
        press(Qt.Key.Key_Return)
        yield from until(lambda: drawn)
        facts["next_plot"].append(drawn[0] - start)


def panel_timings():
    """Time some of the panel's steps, each from its click until the map is drawn."""
    yield from open_colony()
    panel, _ = panel_and_hands()
    canvas, previews = iface.mapCanvas(), qgis.utils.plugins["colonycount"].previews

    def timed(name, act, is_done=lambda: not panel.job.busy):
        start = clocks()
        act()
        yield from until(is_done, 300)
        yield from pause(0.1)
        yield from until(lambda: not canvas.isDrawing())
        assert not panel.problem.isVisible(), panel.problem.text()
        facts[name] = clocks(start)
        yield from shot(name)

    def is_previewed():
        return not panel.job.busy or any(one.sketches and one.isVisible() for one in previews.shown.values())

    yield from shot("before")
    start = clocks()
    yield from timed("the first preview of a count", click_toolbar, is_previewed)
    yield from finished(panel)
    facts["the whole count"] = clocks(start)

    def has_effort():
        return "clicks" in panel.checks.dialog.effort.text()

    yield from timed("the effort of a check", panel.checks.check_button.click, has_effort)
    panel.checks.dialog.unit.setCurrentText("nests")
    yield from timed("its first view", panel.checks.dialog.ok.click, lambda: panel.page)
    panel.page.press("stop")
    yield from until(lambda: not panel.job.busy)
    for name, act in (
        ("a count's map", None),
        ("opening a season", lambda: panel.open_count(JOB["season"])),
        ("a season's map", None),
    ):
        yield from timed(name, act or panel.hand_in.map_button.click)
        for designer in iface.openLayoutDesigners():
            designer.close()


def end(failure=None):
    with open(os.path.join(JOB["folder"], "report.json"), "w") as file:
        json.dump(facts | ({"failure": failure} if failure else {}), file)
    if failure:
        os._exit(1)
    # Leaving as a user does shows up whatever would crash QGIS on its way out.
    for layer in QgsProject.instance().mapLayers().values():
        if layer.isEditable():
            layer.rollBack()
    faulthandler.dump_traceback_later(40, exit=True, file=sys.__stderr__)
    QTimer.singleShot(20_000, lambda: fail("QGIS did not close"))
    QgsProject.instance().clear()
    iface.actionExit().trigger()


def fail(reason):
    QApplication.primaryScreen().grabWindow(0).save(os.path.join(JOB["folder"], "failure.png"))
    end(reason)


def advance():
    try:
        next(scene)
    except StopIteration:
        end()
    except BaseException:
        fail(traceback.format_exc())
    else:
        QTimer.singleShot(20, advance)


# QGIS would show an error in a slot as a dialog, and wait for ever.
sys.excepthook = lambda *error: end("".join(traceback.format_exception(*error)))
scene = globals()[JOB["scene"]]()
QTimer.singleShot(500, advance)
