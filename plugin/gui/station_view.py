"""The dock that shows a selected camera station's curve and MaxN frame, and leads to confirming it."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from qgis import processing
from qgis.core import NULL, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface, QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtCore import QPointF, Qt
from qgis.PyQt.QtGui import QImage, QPainter, QPixmap
from qgis.PyQt.QtWidgets import QFileDialog, QLabel, QVBoxLayout, QWidget

from ..common import free_name, is_temporary, path_of, tr
from ..confirmed_frames import CONFIRMED, FILE_NAME, PARTLY_CONFIRMED, ConfirmedFrames, Row
from ..station_tables import update_folder
from ..stations import is_stations, name_of
from .marking.confirmer import Confirmer
from .marking.drawing import symbol
from .video_dialog import RESULTS
from .widgets import button, heading, number, plain_label, row, show_text

if TYPE_CHECKING:
    from .panel import Panel

_PICTURE_WIDTH = 440


class StationView(QgsDockWidget):
    """One station at a time."""

    def __init__(self, iface: QgisInterface, panel: Callable[[], Panel]) -> None:
        """`panel` shows the panel, whose place every marking page takes."""
        super().__init__(tr("Camera station"), iface.mainWindow())
        self.setObjectName("colonycount_station")
        self._iface, self._panel = iface, panel
        self._layer_id, self._fid = "", 0
        self.title, self.details, self.frame, self.curve = heading(), plain_label(), QLabel(), QLabel()
        self.problem = plain_label()
        self.problem.setStyleSheet("color: #c62828; font-weight: bold")
        self.confirm_button = button(tr("Confirm MaxN"), self.confirm)
        self.teach_button = button(tr("Teach from confirmed frames…"), self._teach)
        content, scroll = QWidget(), QgsScrollArea()
        layout = QVBoxLayout(content)
        for widget in (self.title, self.problem, self.details):
            layout.addWidget(widget)
        layout.addLayout(row(self.confirm_button, self.teach_button))
        for widget in (self.frame, self.curve):
            layout.addWidget(widget)
        layout.addStretch()
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setMinimumWidth(_PICTURE_WIDTH + 40)
        self.setWidget(scroll)

    def show_selected(self, layer: QgsVectorLayer) -> None:
        """Show the first of a layer's selected stations."""
        self._layer_id, self._fid = layer.id(), min(layer.selectedFeatureIds())
        feature, folder = layer.getFeature(self._fid), path_of(layer).parent
        station = {name: None if feature[name] == NULL else feature[name] for name in layer.fields().names()}
        title, details = _in_words(station)
        self.setWindowTitle(tr("Camera station {}").format(name_of(station)).strip())
        self.title.setText(title)
        self.details.setText(details)
        self.problem.hide()
        self.confirm_button.setVisible(station["max_n"] is not None)
        self.teach_button.setVisible((folder / FILE_NAME).is_file())
        try:
            frame = _confirmed_frame(folder, station)
        except OSError as error:
            frame = None
            show_text(self.problem, str(error))
        frame = frame or _scaled(QImage(str(folder / Path(station["max_n_path"] or "").name)))
        curve = _scaled(QImage(str(folder / Path(station["curve_path"] or "").name)))
        for label, picture in ((self.frame, frame), (self.curve, curve)):
            label.setVisible(not picture.isNull())
            label.setPixmap(picture)
        self.setUserVisible(True)

    def confirm(self) -> None:
        """Step through the best frames of this station, and then of the others."""
        if (layer := QgsProject.instance().mapLayer(self._layer_id)) is None:
            show_text(self.problem, tr("Its layer is no longer on the map. Select a station."))
            return
        docks = self._iface.mainWindow().findChildren(QgsDockWidget, "colonycount_dock")
        had_panel = any(dock.isVisible() for dock in docks)
        try:
            if not self._is_kept(layer):
                return
            if (panel := self._panel()).page is not None:
                raise OSError(tr("Stop marking in the panel first."))
            page = Confirmer(self._iface, path_of(layer), self._fid)
        except OSError as error:
            show_text(self.problem, str(error))
            return
        page.ended.connect(lambda: self._end(panel, page, had_panel))
        self.hide()
        panel.sessions.open_page(page, layer)

    def _is_kept(self, layer: QgsVectorLayer) -> bool:
        """Move results out of Processing's temporary folder, where hand work would go when QGIS closes."""
        path = path_of(layer)
        if not is_temporary(path):
            return True
        if parent := QFileDialog.getExistingDirectory(
            self, tr("These results are temporary. Choose where to keep them")
        ):
            folder = shutil.copytree(path.parent, free_name(Path(parent, RESULTS)))
            layer.setDataSource(str(folder / path.name), layer.name(), "ogr")
        return bool(parent)

    def _end(self, panel: Panel, page: Confirmer, had_panel: bool) -> None:
        fid = page.station["fid"]
        panel.sessions.close_page()
        panel.setVisible(had_panel)
        if (layer := QgsProject.instance().mapLayer(self._layer_id)) is None:
            return
        problem = ""
        try:
            update_folder(path_of(layer))
        except OSError as error:
            problem = str(error)
        for shown in filter(is_stations, QgsProject.instance().mapLayers().values()):
            shown.reload()
            shown.triggerRepaint()
        layer.selectByIds([fid])
        self.show_selected(layer)
        if problem:
            show_text(self.problem, problem)

    def _teach(self) -> None:
        if (layer := QgsProject.instance().mapLayer(self._layer_id)) is not None:
            folder = path_of(layer).parent
            model = free_name(folder / "fish_taught.ccmodel")
            processing.execAlgorithmDialog(
                "colonycount:videotrain", {"LABELS": str(folder / FILE_NAME), "OUTPUT": str(model)}
            )


def _in_words(station: Row) -> tuple[str, str]:
    """Return a station's headline and its details. Those of 0.1.0 have fewer fields."""
    if station["max_n"] is None:
        return tr("No count"), station["error"] or ""
    headlines = {CONFIRMED: tr("MaxN {}, confirmed"), PARTLY_CONFIRMED: tr("MaxN {}, partly confirmed")}
    if headline := headlines.get(station.get("status", "")):
        title = headline.format(number(station["max_n"]))
        lines = [station["species"] or tr("No fish"), tr("Frames that nobody confirmed may hold more.")]
        if station["observer"]:
            lines.append(tr("Marked by {}.").format(station["observer"]))
    else:
        title, lines = tr("MaxN {}").format(number(station["max_n"], 1)), [tr("Unchecked, of all species together.")]
    model = tr("The model's MeanCount is {} over {} frames.").format(
        number(station["mean_count"], 1), number(station["frames"])
    )
    arrival = station["first_arrival_s"]
    lines.append(model if arrival is None else f"{model} {tr('First arrival after {} s.').format(number(arrival, 1))}")
    if station.get("counted"):
        lines.append(tr("Counted from {}.").format(station["counted"]))
    return title, "\n".join(lines)


def _scaled(picture: QImage) -> QPixmap:
    if picture.isNull():
        return QPixmap()
    return QPixmap.fromImage(picture.scaledToWidth(_PICTURE_WIDTH, Qt.TransformationMode.SmoothTransformation))


def _confirmed_frame(folder: Path, station: Row) -> QPixmap | None:
    """Return the frame of a station's confirmed MaxN with its dots, if it has one."""
    with closing(ConfirmedFrames(folder)) as frames:
        confirmation = frames.confirmation(station)
        if (peak := confirmation.together) is None or (picture := QImage(str(frames.picture(peak.frame)))).isNull():
            return None
        dots, names = frames.fish_in(peak.frame), list(confirmation.species)
    painter = QPainter(scaled := _scaled(picture))
    for dot in dots:
        mark, point = symbol(names.index(dot["class"]) if dot["class"] in names else -1), dot["geom"].vertexAt(0)
        place = QPointF(point.x(), -point.y()) * _PICTURE_WIDTH / picture.width()
        painter.drawPixmap(place - QPointF(mark.width(), mark.height()) / 2, mark)
    painter.end()
    return scaled
