"""The link between a count, which runs on any thread, and the map on which it is watched."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsReferencedRectangle,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

Send = Callable[[dict[str, Any]], None]


class _Watcher(QObject):
    """The map's end of the link.

    Attributes:
        view: A copy of the map's extent, which any thread may read. None where there is no map.

    Signals:
        sketched: A key for the run, the CRS of its mosaic, and one of the engine's `preview` events.
        ended: The run with that key is over, in whatever way.
    """

    sketched = pyqtSignal(object, object, object)
    ended = pyqtSignal(object)
    view: QgsReferencedRectangle | None = None


watcher = _Watcher()


def preview_arguments(crs: QgsCoordinateReferenceSystem, context: QgsCoordinateTransformContext) -> list[str]:
    """Return what makes the engine begin with the view and sketch its blocks, or nothing if nobody could see them."""
    if (view := watcher.view) is not None and view.isFinite():
        with suppress(QgsCsException):
            box = QgsCoordinateTransform(view.crs(), crs, context).transformBoundingBox(view)
            return ["--preview", *map(str, (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()))]
    return []


@contextmanager
def watched(crs: QgsCoordinateReferenceSystem) -> Iterator[Send]:
    """Yield what passes one run's sketches to the map, and have them taken off it afterwards."""
    run = object()
    try:
        yield partial(watcher.sketched.emit, run, crs)
    finally:
        watcher.ended.emit(run)
