"""The live curve of a training run."""

from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget

from ..common import tr
from .widgets import number

_LINE = QColor("#8c3fc0")


class Curve(QWidget):
    """The held-out error against time, with the starting model's as a dashed line."""

    def __init__(self) -> None:
        super().__init__()
        self.scores: dict[float, float] = {}
        self.setMinimumHeight(170)
        self.setAccessibleName(tr("Error on held-out ground"))

    def add(self, fraction: float, error: float) -> None:
        """Add a score. That at fraction 0 is the starting model's."""
        self.scores[fraction] = error
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Draw the axes and the curve."""
        painter, ink, line = QPainter(self), self.palette().text().color(), self.fontMetrics().height()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        box = QRectF(self.rect()).adjusted(2.5 * line, 1.7 * line, -6, -6)
        top = max([*self.scores.values(), 0.1]) * 1.1

        def at(fraction: float, error: float) -> QPointF:
            return QPointF(box.left() + fraction * box.width(), box.bottom() - error / top * box.height())

        painter.setPen(ink)
        painter.drawText(QPointF(0, line), tr("Mean error on held-out ground"))
        painter.drawPolyline(QPolygonF([box.topLeft(), box.bottomLeft(), box.bottomRight()]))
        painter.drawText(QPointF(0, box.bottom()), "0")
        if 0 in self.scores:
            painter.drawText(at(1, self.scores[0]) + QPointF(-3.5 * line, -3), tr("before"))
            painter.drawText(QPointF(0, at(0, self.scores[0]).y() + line / 3), number(self.scores[0], 1))
            painter.setPen(QPen(ink, 1, Qt.PenStyle.DashLine))
            painter.drawLine(at(0, self.scores[0]), at(1, self.scores[0]))
        points = [at(*score) for score in sorted(self.scores.items())]
        painter.setPen(QPen(_LINE, 2))
        painter.setBrush(_LINE)
        painter.drawPolyline(QPolygonF(points))
        for point in points:
            painter.drawEllipse(point, 2, 2)
