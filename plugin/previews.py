"""Keeping a preview on the map for as long as each count runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsReferencedRectangle
from qgis.PyQt.QtCore import QObject

from .algorithms.watching import watcher
from .set_aside import bring_back

if TYPE_CHECKING:
    from qgis.gui import QgsMapCanvas

    from .gui.preview import Preview


class Previews(QObject):
    """Lives on the main thread, to which Qt brings the counts' signals.

    Attributes:
        shown: The preview of each count that is running.
    """

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.shown: dict[object, Preview] = {}
        self._signals = [
            (canvas.extentsChanged, self._note_view),
            (canvas.destinationCrsChanged, self._note_view),
            (watcher.sketched, self._draw),
            (watcher.ended, self._remove),
            # A count from the toolbox outlives its project.
            (QgsProject.instance().aboutToBeCleared, self._remove_all),
            (QgsProject.instance().readProject, self._bring_results_back),
        ]
        for signal, slot in self._signals:
            signal.connect(slot)
        self._note_view()

    def shut_down(self) -> None:
        """Let go of the map."""
        while self._signals:
            signal, slot = self._signals.pop()
            signal.disconnect(slot)
        watcher.view = None
        self._remove_all()

    def _remove_all(self) -> None:
        for run in list(self.shown):
            self._remove(run)

    def _bring_results_back(self) -> None:
        for group in QgsProject.instance().layerTreeRoot().findGroups(True):
            bring_back(group)

    def _note_view(self) -> None:
        watcher.view = QgsReferencedRectangle(self._canvas.extent(), self._canvas.mapSettings().destinationCrs())

    def _draw(self, run: object, crs: QgsCoordinateReferenceSystem, event: dict[str, Any]) -> None:
        if run in self.shown:
            self.shown[run].add(event)
        # Signals that were on their way can still arrive after shutting down. Only a run's first has its grid.
        elif self._signals and "transform" in event:
            from .gui.preview import Preview

            self.shown[run] = Preview(self._canvas, crs, event)

    def _remove(self, run: object) -> None:
        if run in self.shown:
            self.shown.pop(run).close()
