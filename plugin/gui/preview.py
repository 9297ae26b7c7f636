"""A count on the map while it runs.

It is painted over the canvas, and is no layer. So it cannot be saved, printed, exported or left behind.
"""

from __future__ import annotations

import base64
import zlib
from array import array
from contextlib import suppress
from functools import cached_property
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsCsException, QgsPointXY, QgsProject
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QPointF, QRect, QRectF, Qt, QTimer
from qgis.PyQt.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QPen, QPolygonF, QRegion, QTransform, qRgba

from ..common import tr
from ..set_aside import bring_back, set_aside
from .layers import results_over
from .marking.tool import MarkTool

# No result has this colour.
_LIME = (170, 255, 0)
_COLOUR = QColor(*_LIME)
_RAMP = [qRgba(*_LIME, round(0.8 * level)) for level in range(256)]
_VEIL = QColor(0, 0, 0, 90)
_REDRAW_MS = 300
# More dots than this on one screen hide the ground, and are slow to paint.
_MOST_DOTS = 15_000
_DOT_PIXELS, _BANNER_MARGIN = 5, 6


class _Sketch:
    """What was found in one block. `box` is in pixels of the engine's grid."""

    def __init__(self, event: dict[str, Any]) -> None:
        self.box, self._event = QRectF(*event["window"]), event
        self._xy = array("f", _unpacked(event["dots"]) if "dots" in event else b"")

    def dots_in(self, part: QRectF) -> float:
        """Estimate how many of its dots lie in a part of the grid."""
        seen = self.box.intersected(part)
        return len(self._xy) / 2 * seen.width() * seen.height() / (self.box.width() * self.box.height())

    @cached_property
    def dots(self) -> QPolygonF:
        return QPolygonF([QPointF(x, y) for x, y in zip(self._xy[::2], self._xy[1::2])])

    @cached_property
    def density(self) -> QImage:
        width, height = (side // self._event["cell"] for side in self._event["window"][2:])
        levels = _unpacked(self._event["levels"])
        # An image only borrows its bytes, until it is copied.
        image = QImage(levels, width, height, width, QImage.Format.Format_Indexed8).copy()
        image.setColorTable(_RAMP)
        return image


class Preview(QgsMapCanvasItem):
    """The animals that have been found so far, with the rest of the mosaic hatched. It shows no number of animals."""

    def __init__(self, canvas: QgsMapCanvas, crs: QgsCoordinateReferenceSystem, grid: dict[str, Any]) -> None:
        """`grid` is the first of a run's events, and `crs` is its mosaic's."""
        super().__init__(canvas)
        self._canvas, self._crs = canvas, crs
        a, b, c, d, e, f = grid["transform"]
        self._to_mosaic = QTransform(a, d, b, e, c, f)
        self._whole = QRect(0, 0, *grid["size"])
        self._waiting = QRegion(self._whole)
        self._done_pixels = 0
        self.sketches: list[_Sketch] = []
        self._hidden_results: list[Any] = []
        # A count that is over at once shows nothing.
        self.hide()
        self._timer = QTimer(singleShot=True, interval=_REDRAW_MS, timeout=self._redraw)
        self._timer.start()

    def add(self, event: dict[str, Any]) -> None:
        """Take in one block."""
        done = QRect(*event["done"]).intersected(self._whole)
        self._waiting -= QRegion(done)
        self._done_pixels += done.width() * done.height()
        if "window" in event:
            self.sketches.append(_Sketch(event))
        if not self._timer.isActive():
            self._timer.start()

    def close(self) -> None:
        """Leave the map as it was."""
        self._timer.stop()
        for group in self._hidden_results:
            if not sip.isdeleted(group):
                bring_back(group)
        sip.delete(self)

    def banner(self) -> str:
        """Return the words over the map."""
        if self._waiting.isEmpty():
            return tr("Preview, not a result. Adding up…")
        percent = 100 * self._done_pixels // (self._whole.width() * self._whole.height())
        return tr("Preview, not a result: {}% counted. If it misses your animals, cancel.").format(percent)

    def _redraw(self) -> None:
        # The model's dots would sway a person who is counting by hand.
        is_wanted = not isinstance(self._canvas.mapTool(), MarkTool)
        if is_wanted and not self.isVisible():
            # An earlier count's dots would pass for this model's.
            centre = QgsPointXY(self._to_mosaic.map(QRectF(self._whole).center()))
            for group in results_over(centre, self._crs):
                set_aside(group)
                self._hidden_results.append(group)
        self.setVisible(is_wanted)
        self.update()

    def boundingRect(self) -> QRectF:
        """Return the whole canvas."""
        return QRectF(self._canvas.sceneRect())

    def updatePosition(self) -> None:
        """Follow the map."""
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, option: object = None, widget: object = None) -> None:
        """Draw the part that is in view, and the banner."""
        with suppress(QgsCsException):
            whole = QRectF(self._whole)
            seen = self.to_screen(whole).inverted()[0].mapRect(self.boundingRect()).intersected(whole)
            if not seen.isEmpty():
                self._paint_ground(painter, seen)
        text, margin = self.banner(), _BANNER_MARGIN
        box = QRectF(0, 0, self.boundingRect().width(), painter.fontMetrics().height() + 2 * margin)
        box.moveBottom(self.boundingRect().bottom())
        painter.fillRect(box, _COLOUR)
        painter.setPen(QColor("black"))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def to_screen(self, part: QRectF) -> QTransform:
        """Return the way from the grid to the screen. It is exact at a part's corners, also in another CRS."""
        to_map = QgsCoordinateTransform(self._crs, self._canvas.mapSettings().destinationCrs(), QgsProject.instance())
        corners = [part.topLeft(), part.topRight(), part.bottomRight(), part.bottomLeft()]
        on_map = [to_map.transform(QgsPointXY(self._to_mosaic.map(corner))) for corner in corners]
        transform = QTransform()
        QTransform.quadToQuad(
            QPolygonF(corners), QPolygonF([self.toCanvasCoordinates(one) for one in on_map]), transform
        )
        return transform

    def _paint_ground(self, painter: QPainter, seen: QRectF) -> None:
        to_screen, waiting = self.to_screen(seen), QPainterPath()
        waiting.addRegion(self._waiting.intersected(seen.toAlignedRect()))
        for brush in (QBrush(_VEIL), QBrush(QColor("white"), Qt.BrushStyle.BDiagPattern)):
            painter.fillPath(to_screen.map(waiting), brush)
        sketches = [sketch for sketch in self.sketches if sketch.box.intersects(seen)]
        if 0 < sum(sketch.dots_in(seen) for sketch in sketches) <= _MOST_DOTS:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            dots = [to_screen.map(sketch.dots) for sketch in sketches]
            for pen in (QPen(QColor("black"), _DOT_PIXELS), QPen(_COLOUR, _DOT_PIXELS - 2)):
                painter.setPen(pen)
                for some in dots:
                    painter.drawPoints(some)
            return
        painter.save()
        painter.setTransform(to_screen, True)
        for sketch in sketches:
            painter.drawImage(sketch.box, sketch.density)
        painter.restore()


def _unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
