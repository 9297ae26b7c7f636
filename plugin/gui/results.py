"""The panel's results: the total, how far it can be trusted, and a table of zones."""

import shutil
from typing import Any

from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QModelIndex, Qt, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices, QImage, QPixmap
from qgis.PyQt.QtWidgets import QAbstractItemView, QFileDialog, QHeaderView, QLabel, QTableView, QVBoxLayout, QWidget

from ..common import tr
from ..counts import Counts
from .widgets import button, heading, number, plain_label, row, show_text
from .zone_table import ZoneTable

_PLOT_WIDTH = 300


class Results(QWidget):
    """One count, read from its GeoPackage."""

    report_wanted = pyqtSignal()

    def __init__(self, iface: QgisInterface, check_controls: QWidget) -> None:
        super().__init__()
        self._iface = iface
        self.total, self.trust, self.details, self.warnings = heading(), plain_label(), plain_label(), plain_label()
        self.plot, self.table = QLabel(), QTableView()
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.verticalHeader().hide()
        self.table.setSortingEnabled(True)
        self.table.setMinimumHeight(130)
        self.table.clicked.connect(self._zoom)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.total, self.trust, check_controls, self.details, self.warnings):
            layout.addWidget(widget)
        layout.addWidget(self.table, 1)
        layout.addWidget(self.plot)
        layout.addLayout(
            row(
                button(tr("Export…"), self._export),
                button(tr("Report"), self.report_wanted.emit),
                button(tr("Open folder"), self._open_folder),
            )
        )
        layout.addStretch()
        self.hide()

    def show_count(self, counts: Counts, device: str, warnings: list[str]) -> None:
        """Show a count, with its estimate if it has one."""
        self._counts, record = counts, counts.record
        estimates = {row["zone"]: row for row in counts.rows("estimates")} if record.get("estimated") else {}
        checked = estimates.get(None, {}).get("estimate") is not None
        figure, unit = (
            (estimates[None]["estimate"], estimates[None]["unit"]) if checked else (record["abundance"], tr("animals"))
        )
        self.total.setText((tr("At least {} {}") if record["is_minimum"] else "{} {}").format(number(figure), unit))
        self.trust.setText(_describe_check(estimates[None]) if checked else _describe_unchecked(record))
        details = tr("The model counted {} on {} ha, using the {}.").format(
            number(record["abundance"]), number(record["surveyed_m2"] / 10_000, 2), device
        )
        if record["zones"]:
            rest = tr("{} are outside the zones.").format(number(record["outside_zones"]))
        else:
            rest = tr("{} are scattered outside the sub-colonies.").format(number(record["scattered"]))
        classes = ", ".join(f"{name}: {number(abundance)}" for name, abundance in record["classes"].items())
        self.details.setText(f"{details} {rest}\n{classes}".strip())
        self._layer = "zones" if record["zones"] else "subcolonies"
        rows = counts.named_rows(self._layer)
        any_checked = bool(record["zones"]) and any(row["estimate"] is not None for row in estimates.values())
        for zone in rows if any_checked else ():
            # A zone's number is its feature id.
            zone |= {key: estimates[zone["fid"]][key] for key in ("status", "estimate", "low", "high")}
        title = tr("Zone") if record["zones"] else tr("Sub-colony")
        self._show_table(ZoneTable(rows, title, any_checked), checked, [*warnings, *record["warnings"]])

    def show_season(self, counts: Counts, warnings: list[str]) -> None:
        """Show a season's surveys, and its regional totals."""
        self._counts, self._layer, rows = counts, "surveys", counts.rows("surveys")
        for survey in rows:
            survey["name"] = " ".join(filter(None, (survey["site"], survey["date"], survey["species"])))
        surveys = len(counts.record["surveys"])
        self.total.setText(tr("1 survey") if surveys == 1 else tr("{} surveys").format(surveys))
        self.trust.setText("\n".join(map(_describe_total, counts.rows("totals"))))
        self.details.setText(tr("Totals take the latest survey of each site in a season."))
        checked = any(survey["plots"] for survey in rows)
        self._show_table(ZoneTable(rows, tr("Survey"), checked), checked, [*warnings, *counts.record["failures"]])

    def _show_table(self, zones: ZoneTable, checked: bool, warnings: list[str]) -> None:
        show_text(self.warnings, "\n".join(f"⚠ {warning}" for warning in dict.fromkeys(warnings)))
        self.plot.setVisible(checked and bool(self._counts.record.get("plot_name")))
        if not self.plot.isHidden():
            # Loading by name would show Qt's cached copy of an earlier plot.
            picture = QPixmap.fromImage(QImage(str(self._counts.file("plot_name"))))
            self.plot.setPixmap(picture.scaledToWidth(_PLOT_WIDTH, Qt.TransformationMode.SmoothTransformation))
        self.zones = zones
        self.table.setModel(self.zones)
        self.table.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.setVisible(bool(zones.rows))
        self.show()

    def _zoom(self, index: QModelIndex) -> None:
        layer, ids = self._counts.layer(self._layer), [self.zones.rows[index.row()]["fid"]]
        self._iface.mapCanvas().zoomToFeatureIds(layer, ids)
        self._iface.mapCanvas().flashFeatureIds(layer, ids)

    def _export(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, tr("Export table"), "counts.csv", tr("Tables (*.csv)"))
        if path:
            try:
                shutil.copyfile(self._counts.file("summary_path"), path)
            except OSError as error:
                show_text(self.warnings, tr("The table was not exported: {}").format(error))

    def _open_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._counts.path.parent)))


def _describe_unchecked(record: dict[str, Any]) -> str:
    errors = record["model_errors"].get("unseen colonies", {}).get("colony_errors_pct")
    if not errors:
        return tr("Unchecked. This model's error on colonies that it has not seen is unknown.")
    return tr("Unchecked. On {} colonies left out of training, totals were {:+.0f}% to {:+.0f}% off.").format(
        len(errors), min(errors), max(errors)
    )


def _describe_check(total: dict[str, Any]) -> str:
    text = tr("Counted completely by hand.")
    if total["status"] == "checked":
        text = tr("95% interval {} to {}, from {} plots counted by hand.").format(
            number(total["low"]), number(total["high"]), total["plots"]
        )
    if total["pairs"] is not None:
        pairs = (number(total[key]) for key in ("pairs", "pairs_low", "pairs_high"))
        text += " " + tr("{} breeding pairs ({} to {}).").format(*pairs)
    return text


def _describe_total(total: dict[str, Any]) -> str:
    sites = tr("1 site") if total["sites"] == 1 else tr("{} sites").format(total["sites"])
    text = f"{total['season']} {total['species'] or ''}".strip() + f", {sites}: "
    if total["estimate"] is None:
        return text + tr("{} by the model, unchecked.").format(number(total["abundance"]))
    return text + "{} {} ({} – {}).".format(
        number(total["estimate"]), total["unit"], number(total["low"]), number(total["high"])
    )
