"""Wiring the plugin into QGIS, and taking it out again."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING

from qgis.core import QgsApplication, QgsMapLayer, QgsProject
from qgis.PyQt.QtCore import QCoreApplication, QLocale, Qt, QTranslator

from .common import NAME, ROOT, icon, is_correctable, path_of, tr
from .engine import process
from .engine.launcher import notices
from .geopackage import GeoPackage
from .previews import Previews
from .provider import Provider
from .stations import is_stations

if TYPE_CHECKING:
    from qgis.gui import QgisInterface
    from qgis.PyQt.QtWidgets import QAction, QDockWidget

    from .gui.panel import Panel
    from .gui.station_view import StationView


class ColonyCountPlugin:
    """The plugin. Its panel is built on first use, so that QGIS starts no slower."""

    def __init__(self, iface: "QgisInterface") -> None:
        self._iface = iface
        self._provider: Provider | None = None
        self._panel: Panel | None = None
        self.station_view: StationView | None = None
        self.previews: Previews | None = None
        self._actions: list[QAction] = []
        self._translator = QTranslator()
        if self._translator.load(
            QLocale(QgsApplication.locale()), "colonycount", "_", str(ROOT / "resources" / "i18n")
        ):
            QCoreApplication.installTranslator(self._translator)

    def initProcessing(self) -> None:
        """Add the provider. `qgis_process` calls only this."""
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        """Add the toolbar button and the Raster menu."""
        from qgis.PyQt.QtWidgets import QAction

        self.initProcessing()
        entries: dict[str, tuple[str, Callable[[], None]]] = {
            "count": (tr("Count colony"), lambda: self.panel().count()),
            "panel": (tr("Show the panel"), lambda: self.panel().setFocus()),
            "flight": (tr("Count a folder of photographs…"), lambda: self.panel().choose_flight()),
            "draft": (tr("Draft a survey table…"), lambda: _dialogs().draft_table()),
            "survey": (
                tr("Count a survey…"),
                lambda: _dialogs().count_survey(self.panel().form, self.panel().open_count),
            ),
            "teach": (tr("Teach it your animals"), lambda: self.panel().teach()),
            "train": (tr("Train a model on labels…"), lambda: _dialogs().train(self.panel().form)),
            "video": (tr("Count in video…"), self._count_in_video),
            "setup": (tr("Set up the engine…"), lambda: self.panel().offer_setup()),
        }
        for name, (text, slot) in entries.items():
            action = QAction(text, self._iface.mainWindow())
            action.setObjectName(f"colonycount_{name}")
            action.triggered.connect(slot)
            self._iface.addPluginToRasterMenu(NAME, action)
            self._actions.append(action)
        self._actions[0].setIcon(icon())
        self._iface.addToolBarIcon(self._actions[0])
        self.previews = Previews(self._iface.mapCanvas())
        notices.engine_missing.connect(self._offer_setup)
        self._iface.mapCanvas().selectionChanged.connect(self._show_station)
        QgsProject.instance().layersAdded.connect(self._watch_edits)
        self._watch_edits(list(QgsProject.instance().mapLayers().values()))

    def panel(self) -> "Panel":
        """Show the panel and return it."""
        if self._panel is None:
            from .gui.panel import Panel

            self._panel = Panel(self._iface)
            self._add_dock(self._panel, self.station_view)
        self._panel.setUserVisible(True)
        return self._panel

    def unload(self) -> None:
        """End every child process, and remove all that was added."""
        process.stop_all()
        if self.previews is not None:
            self.previews.shut_down()
            self.previews = None
        if self._panel is not None:
            self._panel.shut_down()
            self._iface.removeDockWidget(self._panel)
            self._panel.deleteLater()
            self._panel = None
        if self.station_view is not None:
            self._iface.removeDockWidget(self.station_view)
            self.station_view.deleteLater()
            self.station_view = None
        GeoPackage.close_all()
        if self._actions:
            self._iface.mapCanvas().selectionChanged.disconnect(self._show_station)
            notices.engine_missing.disconnect(self._offer_setup)
            QgsProject.instance().layersAdded.disconnect(self._watch_edits)
        while self._actions:
            action = self._actions.pop()
            self._iface.removePluginRasterMenu(NAME, action)
            self._iface.removeToolBarIcon(action)
            action.setParent(None)
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider("colonycount")
            self._provider = None
        QCoreApplication.removeTranslator(self._translator)

    def _add_dock(self, dock: "QDockWidget", other: "QDockWidget | None") -> None:
        self._iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
        if other is not None and not other.isFloating():
            # One above the other, they leave a small screen no room for a station's pictures.
            self._iface.mainWindow().tabifyDockWidget(other, dock)

    def _offer_setup(self, support: int) -> None:
        self.panel().offer_setup(support)

    def _watch_edits(self, layers: list[QgsMapLayer]) -> None:
        for layer in filter(is_correctable, layers):
            layer.afterCommitChanges.connect(partial(self._edited, str(path_of(layer))))

    def _edited(self, path: str) -> None:
        """Have the figures follow QGIS's own tools, also where the panel has not been opened."""
        from .counts import open_results

        try:
            open_results(path)
        except ValueError:
            # The user's own file may have a layer of that name.
            return
        if self._actions:
            self.panel().follow_edits(path)

    def _show_station(self, layer: QgsMapLayer) -> None:
        if not (is_stations(layer) and layer.selectedFeatureCount()):
            return
        if self.station_view is None:
            from .gui.station_view import StationView

            self.station_view = StationView(self._iface, self.panel)
            self._add_dock(self.station_view, self._panel)
        self.station_view.show_selected(layer)

    def _count_in_video(self) -> None:
        from .gui.video_dialog import count_in_video

        count_in_video(self._iface)


def _dialogs() -> ModuleType:
    from .gui import toolbox_dialogs

    return toolbox_dialogs
