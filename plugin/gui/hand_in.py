"""The buttons that hand a result in: a report, a map, a table and an archive."""

from __future__ import annotations

import csv
import html
from pathlib import Path
from typing import Any

from qgis import processing
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QPushButton, QWidget

from ...core.results.schema import archive_path, not_a_formula, report_path, short_names, without_folders
from ..common import NAME, free_name, tr
from ..counts import Counts, SeasonCounts, open_results
from .job import JobBar
from .printing.layout import make_layout
from .widgets import button, row

# The columns whose messages may name files.
_MESSAGES = ("warnings", "check_warnings", "error")


class HandIn(QWidget):
    """Acts on the count or season that the panel shows.

    Signals:
        failed: Something could not be written, with the reason.
    """

    failed = pyqtSignal(str)

    def __init__(self, iface: QgisInterface, job: JobBar) -> None:
        super().__init__()
        self._iface, self._job = iface, job
        self.report_button, self.map_button = button(tr("Report"), self._report), button(tr("Map"), self._map)
        self.report_button.setToolTip(tr("Write a report, and open it in the browser."))
        self.map_button.setToolTip(tr("Make a print layout, with a legend, a scale bar and the table of zones."))
        self.data_button, menu = QPushButton(tr("Data")), QMenu(self)
        self.table_action = menu.addAction(tr("Table (CSV)…"), self._table)
        menu.addAction(tr("Darwin Core Archive, for GBIF or OBIS…"), self._archive)
        menu.addAction(tr("Open the folder of results"), lambda: _open(str(self._counts.path.parent)))
        self.data_button.setMenu(menu)
        layout = row(self.report_button, self.map_button, self.data_button)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        self.setLayout(layout)

    def set_count(self, counts: Counts | SeasonCounts) -> None:
        """Act on this result from now on."""
        self._counts = counts

    def _report(self) -> None:
        parameters = {"COUNTS": str(self._counts.path), "OUTPUT": str(report_path(self._counts.path))}

        def show(outputs: dict[str, Any], warnings: list[str]) -> None:
            for warning in warnings:
                self._iface.messageBar().pushWarning(NAME, html.escape(warning, quote=False))
            _open(outputs["OUTPUT"])

        self._job.start("report", parameters, show)

    def _map(self) -> None:
        try:
            layout = make_layout(open_results(self._counts.path))
        except ValueError as error:
            self.failed.emit(str(error))
            return
        self._iface.openLayoutDesigner(layout)

    def _table(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, tr("Export table"), "counts.csv", tr("Tables (*.csv)"))
        if path:
            try:
                copy_without_folders(self._counts.path.parent / self._counts.record.summary_path, Path(path))
            except (OSError, ValueError, csv.Error) as error:
                self.failed.emit(tr("The table was not exported: {}").format(error))

    def _archive(self) -> None:
        out = free_name(archive_path(self._counts.path))
        processing.execAlgorithmDialog("colonycount:export", {"COUNTS": str(self._counts.path), "OUTPUT": str(out)})


def copy_without_folders(table: Path, out: Path) -> None:
    """Copy a table of results, with each of the user's paths cut down to the file's name.

    Raises:
        ValueError: A spreadsheet has saved it in its own way, so that the paths cannot be found.
    """
    with table.open(newline="", encoding="utf-8-sig") as file:
        header, *lines = csv.reader(file)
    if "abundance" not in header:
        raise ValueError(tr("{} has been changed in another program. Count again to renew it.").format(table.name))
    mosaics = short_names(cell for line in lines for column, cell in zip(header, line) if column == "mosaic")
    for line in lines:
        for index, (column, cell) in enumerate(zip(header, line)):
            if column == "mosaic":
                line[index] = not_a_formula(mosaics.get(cell, cell))
            elif column in _MESSAGES:
                line[index] = not_a_formula(without_folders(cell))
    with out.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([header, *lines])


def _open(path: str) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))
