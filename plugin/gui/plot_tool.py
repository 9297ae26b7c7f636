"""The map tool with which a person clicks the animals of a plot."""

from itertools import pairwise

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent, QKeySequence

# Blue and orange differ for every kind of colour vision, and solid and dashed differ without it.
_IN, _OUT, _MARK = QColor("#38b6ff"), QColor("#ff8c1a"), QColor("#ffe600")
_KEYS = {
    Qt.Key.Key_Return: "next",
    Qt.Key.Key_Enter: "next",
    Qt.Key.Key_Space: "next",
    Qt.Key.Key_N: "next",
    Qt.Key.Key_Backspace: "undo",
    Qt.Key.Key_U: "undo",
    Qt.Key.Key_X: "cannot_see",
    Qt.Key.Key_B: "back",
}


class PlotTool(QgsMapTool):
    """Shows a plot and its marks, and reports clicks and keys.

    Signals:
        clicked: A place in the layer's CRS, one screen pixel in its units, and whether it was the left button.
        pressed: `next`, `undo`, `cannot_see` or `back`.
    """

    clicked = pyqtSignal(QgsPointXY, float, bool)
    pressed = pyqtSignal(str)

    def __init__(self, canvas: QgsMapCanvas, layer: QgsVectorLayer) -> None:
        super().__init__(canvas)
        self._layer = layer
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._inner, self._outer = (QgsRubberBand(canvas, Qgis.GeometryType.Line) for _ in range(2))
        self._marks = QgsRubberBand(canvas, Qgis.GeometryType.Point)
        for band, colour in ((self._inner, _IN), (self._outer, _OUT), (self._marks, _MARK)):
            band.setStrokeColor(colour)
            band.setWidth(2)
        self._outer.setLineStyle(Qt.PenStyle.DashLine)
        self._marks.setFillColor(QColor(0, 0, 0, 0))
        self._marks.setIcon(QgsRubberBand.IconType.ICON_CIRCLE)
        self._marks.setIconSize(11)

    def show_plot(self, shape: QgsGeometry) -> None:
        """Outline a plot: its top and left edges are in, and the others are out."""
        clockwise = shape.forceRHR()
        polygons = clockwise.asMultiPolygon() if clockwise.isMultipart() else [clockwise.asPolygon()]
        edges = [list(edge) for polygon in polygons for ring in polygon for edge in pairwise(ring)]
        for band, inner in ((self._inner, True), (self._outer, False)):
            chosen = [[start, end] for start, end in edges if (end.x() - start.x() + end.y() - start.y() > 0) == inner]
            band.setToGeometry(QgsGeometry.fromMultiPolylineXY(chosen), self._layer)

    def show_marks(self, points: list[QgsPointXY]) -> None:
        """Ring each animal that has been clicked."""
        self._marks.setToGeometry(QgsGeometry.fromMultiPointXY(points) if points else QgsGeometry(), self._layer)

    def show_sketch(self, corners: list[QgsPointXY]) -> None:
        """Show an outline that is being drawn."""
        self._outer.reset(Qgis.GeometryType.Line)
        self._inner.setToGeometry(
            QgsGeometry.fromPolylineXY(corners + corners[:1]) if corners else QgsGeometry(), self._layer
        )
        self.show_marks(corners)

    def remove(self) -> None:
        """Take the tool and its drawings off the map."""
        self.canvas().unsetMapTool(self)
        for band in (self._inner, self._outer, self._marks):
            self.canvas().scene().removeItem(band)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        """Report a click."""
        if event.button() in (Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton):
            here = event.mapPoint()
            beside = QgsPointXY(here.x(), here.y() + self.canvas().mapUnitsPerPixel())
            here, beside = (self.toLayerCoordinates(self._layer, point) for point in (here, beside))
            self.clicked.emit(here, here.distance(beside), event.button() == Qt.MouseButton.LeftButton)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Report a key. One that is held down counts once, or it would pass plot after plot as empty."""
        action = "undo" if event.matches(QKeySequence.StandardKey.Undo) else _KEYS.get(event.key())
        if action:
            # To the canvas, an ignored event is one that the tool has used.
            event.ignore()
            if not event.isAutoRepeat():
                self.pressed.emit(action)
