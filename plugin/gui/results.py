"""The panel's results: the total, its warnings, and a table of zones."""

import csv
import shutil
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QAbstractItemView, QFileDialog, QHeaderView, QTableView, QVBoxLayout, QWidget

from ..common import tr
from .widgets import button, number, plain_label, row, show_text

_COLUMNS = (("zone_name", 0), ("abundance", 0), ("per_m2", 2), ("coverage_pct", 0))


class ZoneTable(QAbstractTableModel):
    """The rows of `summary.csv`."""

    def __init__(self, rows: list[dict[str, str]]) -> None:
        super().__init__()
        self.rows = rows

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        """Return the number of zones."""
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        """Return the number of columns."""
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """Return a column's title."""
        if orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole:
            return (tr("Zone"), tr("Animals"), tr("Per m²"), tr("Seen %"))[section]
        return None

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """Return a cell's text or alignment."""
        zone, (key, decimals) = self.rows[index.row()], _COLUMNS[index.column()]
        if role == Qt.ItemDataRole.TextAlignmentRole and index.column():
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if key == "zone_name":
            return zone[key] or zone["zone"]
        at_least = "≥ " if key == "abundance" and zone["is_minimum"] == "1" else ""
        return at_least + number(float(zone[key]), decimals) if zone[key] else "–"

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Sort by a column, numbers as numbers; -1 gives the file's order."""
        key = "zone" if column < 0 else _COLUMNS[column][0]
        self.beginResetModel()
        self.rows.sort(
            key=lambda zone: (
                (zone[key].lower(), int(zone["zone"])) if key == "zone_name" else (float(zone[key] or -1),)
            ),
            reverse=order == Qt.SortOrder.DescendingOrder,
        )
        self.endResetModel()


class Results(QWidget):
    """The latest count."""

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self._iface = iface
        self._summary, self._zones_id = Path(), ""
        self.total, self.details, self.warnings = plain_label(), plain_label(), plain_label()
        font = self.total.font()
        font.setPointSizeF(font.pointSizeF() * 1.7)
        font.setBold(True)
        self.total.setFont(font)
        self.table = QTableView()
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.verticalHeader().hide()
        self.table.setSortingEnabled(True)
        self.table.setMinimumHeight(130)
        self.table.clicked.connect(self._zoom)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.total, self.details, self.warnings):
            layout.addWidget(widget)
        layout.addWidget(self.table, 1)
        layout.addLayout(row(button(tr("Export table…"), self._export), button(tr("Open folder"), self._open_folder)))
        layout.addStretch()
        self.hide()

    def show_count(self, outputs: dict[str, Any], warnings: list[str], zones_id: str, device: str) -> None:
        """Show the outputs of `colonycount:count`."""
        self._summary, self._zones_id = Path(outputs["SUMMARY"]), zones_id
        total = tr("At least {} animals") if outputs["IS_MINIMUM"] else tr("{} animals")
        self.total.setText(total.format(number(outputs["ABUNDANCE"])))
        details = [
            tr("On {} ha of surveyed ground, counted on the {}.").format(
                number(outputs["SURVEYED_M2"] / 10_000, 2), device
            )
        ]
        if zones_id:
            inside = outputs["INSIDE_ZONES"]
            details.append(
                tr("{} inside the zones, {} outside.").format(
                    number(inside), number(max(outputs["ABUNDANCE"] - inside, 0))
                )
            )
        self.details.setText(" ".join(details))
        show_text(self.warnings, "\n".join(f"⚠ {warning}" for warning in warnings))
        with self._summary.open(encoding="utf-8-sig", newline="") as file:
            self._model = ZoneTable([zone for zone in csv.DictReader(file) if zone["zone"]])
        self.table.setModel(self._model)
        self.table.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.setVisible(bool(zones_id))
        self.show()

    def _zoom(self, index: QModelIndex) -> None:
        layer = QgsProject.instance().mapLayer(self._zones_id)
        if layer is not None:
            # A zone's number is its feature id in the GeoPackage.
            ids = [int(self._model.rows[index.row()]["zone"])]
            self._iface.mapCanvas().zoomToFeatureIds(layer, ids)
            self._iface.mapCanvas().flashFeatureIds(layer, ids)

    def _export(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, tr("Export table"), "counts.csv", tr("Tables (*.csv)"))
        if path:
            try:
                shutil.copyfile(self._summary, path)
            except OSError as error:
                show_text(self.warnings, tr("The table was not exported: {}").format(error))

    def _open_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._summary.parent)))
