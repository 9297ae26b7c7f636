import gc
import os
import sys

import psutil
import pytest
from qgis.core import (
    QgsApplication,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsSettings,
)
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QObject, QThreadPool, pyqtSignal
from qgis.PyQt.QtWidgets import QMainWindow

import colonycount
from colonycount.plugin.common import Setting
from colonycount.plugin.engine.interpreters import probe
from support.desktop import bare_environment


class Desktop(QObject):
    """The part of QGIS's window that the plugin touches, made of real widgets. pytest-qgis's lacks menus and docks."""

    currentLayerChanged = pyqtSignal(object)

    def __init__(self, canvas):
        super().__init__()
        self.window, self.canvas, self.active = QMainWindow(), canvas, None
        self.bar, self.toolbar, self.menu = (
            QgsMessageBar(),
            self.window.addToolBar(""),
            self.window.menuBar().addMenu("Raster"),
        )
        self.mainWindow, self.mapCanvas = lambda: self.window, lambda: self.canvas
        self.messageBar, self.activeLayer = lambda: self.bar, lambda: self.active
        self.addToolBarIcon, self.removeToolBarIcon = self.toolbar.addAction, self.toolbar.removeAction
        self.addPluginToRasterMenu = lambda _, action: self.menu.addAction(action)
        self.removePluginRasterMenu = lambda _, action: self.menu.removeAction(action)
        self.addDockWidget, self.removeDockWidget = self.window.addDockWidget, self.window.removeDockWidget
        self.designed = []
        self.openLayoutDesigner = self.designed.append
        self.window.show()

    def open(self, layer):
        assert layer.isValid()
        self.active = QgsProject.instance().addMapLayer(layer)
        self.currentLayerChanged.emit(layer)
        return layer


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.errors = []

    def reportError(self, error, fatalError=False):
        self.errors.append(error)


@pytest.fixture
def desktop(qgis_canvas):
    qgis_canvas.window().resize(800, 600)
    qgis_canvas.resize(800, 600)
    qgis_canvas.window().show()
    return Desktop(qgis_canvas)


@pytest.fixture
def plugin(desktop, qtbot, tmp_path, monkeypatch):
    monkeypatch.setenv("COLONYCOUNT_PYTHON", os.environ.get("COLONYCOUNT_PYTHON", sys.executable))
    QgsSettings().remove("colonycount")
    Setting.OUTPUT_FOLDER.set(str(tmp_path / "results"))
    Setting.ENGINE_FOLDER.set(str(tmp_path / "engine of José"))
    probe.cache_clear()
    plugin = colonycount.classFactory(desktop)
    plugin.initGui()
    yield plugin
    plugin.unload()
    QgsProject.instance().clear()
    # A map that is still being drawn may need the event loop, which pytest-qgis does not run while it waits at the end.
    desktop.canvas.stopRendering()
    qtbot.waitUntil(lambda: not QThreadPool.globalInstance().activeThreadCount(), timeout=20_000)
    assert not psutil.Process().children()


@pytest.fixture
def bare(plugin, tmp_path, monkeypatch):
    """A QGIS whose own Python has none of the packages."""
    monkeypatch.delenv("COLONYCOUNT_PYTHON")
    monkeypatch.setenv("PYTHONPATH", bare_environment(tmp_path)["PYTHONPATH"])


def pytest_sessionfinish():
    # Layers that tests left in reference cycles must go while QGIS is still up.
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()


@pytest.fixture
def process(plugin, tmp_path):
    """Run an algorithm as Processing does."""

    def process(name, feedback=None, **parameters):
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"colonycount:{name}")
        context, feedback = QgsProcessingContext(), feedback or Log()
        context.setProject(QgsProject.instance())
        # QGIS keeps a failed algorithm's traceback for good, so only the project can free these layers in time.
        QgsProject.instance().addMapLayers([value for value in parameters.values() if isinstance(value, QgsMapLayer)])
        defaults = {parameter.name(): "TEMPORARY_OUTPUT" for parameter in algorithm.destinationParameterDefinitions()}
        outputs, succeeded = algorithm.run(defaults | parameters, context, feedback)
        if not succeeded:
            raise QgsProcessingException("\n".join(getattr(feedback, "errors", [])))
        return outputs

    return process
