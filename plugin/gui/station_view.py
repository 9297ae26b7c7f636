"""The dock that shows a selected camera station's curve and MaxN frame."""

from pathlib import Path
from typing import Any

from qgis.core import NULL, QgsVectorLayer
from qgis.gui import QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QImage, QPixmap
from qgis.PyQt.QtWidgets import QLabel, QVBoxLayout, QWidget

from ..common import tr
from .widgets import heading, number, plain_label

_PICTURE_WIDTH = 440


class StationView(QgsDockWidget):
    """One station at a time."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(tr("Camera station"), parent)
        self.setObjectName("colonycount_station")
        self.title, self.details, self.frame, self.curve = heading(), plain_label(), QLabel(), QLabel()
        content, scroll = QWidget(), QgsScrollArea()
        layout = QVBoxLayout(content)
        for widget in (self.title, self.details, self.frame, self.curve):
            layout.addWidget(widget)
        layout.addStretch()
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setMinimumWidth(_PICTURE_WIDTH + 40)
        self.setWidget(scroll)

    def show_selected(self, layer: QgsVectorLayer) -> None:
        """Show the first of a layer's selected stations."""
        feature = layer.getFeature(min(layer.selectedFeatureIds()))
        station: dict[str, Any] = {
            name: None if feature[name] == NULL else feature[name] for name in layer.fields().names()
        }
        if station["max_n"] is None:
            self.title.setText(tr("No count"))
            self.details.setText(station["error"] or "")
        else:
            self.title.setText(tr("MaxN {}").format(number(station["max_n"], 1)))
            details = tr("All species together. MeanCount {} over {} frames.")
            arrival = station["first_arrival_s"]
            details += "" if arrival is None else " " + tr("First arrival at {} s.").format(number(arrival, 1))
            self.details.setText(details.format(number(station["mean_count"], 1), number(station["frames"])))
        folder = Path(layer.source().partition("|")[0]).parent
        for label, name in ((self.frame, station["max_n_path"]), (self.curve, station["curve_path"])):
            picture = QImage(str(folder / Path(name or "").name))
            label.setVisible(not picture.isNull())
            if not picture.isNull():
                label.setPixmap(
                    QPixmap.fromImage(picture.scaledToWidth(_PICTURE_WIDTH, Qt.TransformationMode.SmoothTransformation))
                )
        self.setUserVisible(True)
