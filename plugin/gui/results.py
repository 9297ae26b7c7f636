"""The panel's results: the total, how far it can be trusted, and a table of zones."""

from __future__ import annotations

from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QModelIndex, Qt
from qgis.PyQt.QtGui import QImage, QPixmap
from qgis.PyQt.QtWidgets import QAbstractItemView, QHeaderView, QLabel, QTableView, QVBoxLayout, QWidget

from ...core.results.schema import (
    CHECKED,
    CLASS_PREFIX,
    COMPLETE,
    IS_A_MINIMUM,
    PARTLY_REVIEWED,
    REVIEWED,
    CountRecord,
    Estimate,
    Row,
    TotalRow,
    best_figure,
    roughly,
    without_folders,
)
from ..common import tr
from ..counts import Counts, SeasonCounts
from ..wording import in_qgis_words
from .figures import EDGE_MARK, edge_note, headline, in_full
from .widgets import heading, number, plain_label, show_text
from .zone_table import ZoneTable

_PLOT_WIDTH = 260
# Measuring the text of more rows than this would be slow.
_MOST_ROWS_TO_FIT = 300
# The table has the earlier ones.
_SEASONS_SHOWN = 2


class Results(QWidget):
    """One count or season, read from its GeoPackage."""

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self._iface = iface
        self._counts: Counts | SeasonCounts
        self.total, self.trust, self.details, self.warnings = heading(), plain_label(), plain_label(), plain_label()
        self.plot, self.table = QLabel(), QTableView()
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.verticalHeader().hide()
        self.table.setSortingEnabled(True)
        self.table.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().lineSpacing() + 4)
        self.table.setMinimumHeight(140)
        self.table.clicked.connect(self._zoom)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.total, self.trust, self.warnings, self.table, self.details, self.plot):
            layout.addWidget(widget, int(widget is self.table))
        layout.addStretch()
        self.hide()

    def show_count(self, counts: Counts, device: str, warnings: list[str]) -> None:
        """Show a count by its best figure."""
        self._counts, record = counts, counts.record
        self._layer = "zones" if record.zones else "subcolonies"
        mosaic, zones = counts.figures()
        check = mosaic.check
        self.total.setText(headline(best_figure(mosaic, counts.model_unit)))
        trust = [_describe_unchecked(record) if check.estimate is None else _describe_check(check)]
        if record.photographs.get("is_unsafe"):
            trust.append("⚠ " + tr("Relief or movement along the seams makes this count unsafe. See below."))
        if any(row.is_minimum for row in (mosaic, *zones)):
            trust.append(f"{EDGE_MARK} {edge_note()}")
        self.trust.setText("\n".join(trust))
        details = tr("The model counted {} on {} ha, using the {}.").format(
            number(record.abundance), number(record.surveyed_m2 / 10_000, 2), device
        )
        if record.outside_zones is None:
            rest = tr("{} are scattered outside the sub-colonies.").format(number(record.scattered))
        else:
            rest = tr("{} are outside the zones.").format(number(record.outside_zones))
        classes = ", ".join(f"{name}: {number(abundance)}" for name, abundance in record.classes.items())
        self.details.setText("\n".join(filter(None, [f"{details} {rest}", classes, record.photographs.get("summary")])))
        table = ZoneTable(zones, tr("Zone") if record.zones else tr("Sub-colony"))
        self._show_table(table, check.estimate is not None, [*warnings, *record.check_warnings, *record.warnings])

    def chosen(self) -> Row | None:
        """Return the table's selected row, if there is one."""
        selected = self.table.selectionModel().selectedRows()
        return self.zones.rows[selected[0].row()] if selected else None

    def show_season(self, counts: SeasonCounts, warnings: list[str]) -> None:
        """Show a season's latest totals, and its surveys."""
        self._counts, self._layer = counts, "surveys"
        totals, rows = counts.figures()
        totals = [row for row in totals if row.species or best_figure(row).count] or totals
        seasons = sorted({row.season or 0 for row in totals}, reverse=True)[:_SEASONS_SHOWN]
        shown = [row for season in seasons for row in totals if row.season == season]
        latest = [row for row in shown if row.season == seasons[0]]
        figures = [
            (row.species if len(latest) > 1 else None, headline(best_figure(row, counts.model_unit))) for row in latest
        ]
        self.total.setText("\n".join(": ".join(filter(None, figure)) for figure in figures))
        lines = [_describe_total(row, counts.model_unit) for row in shown]
        if any(row.is_minimum for row in (*shown, *rows)):
            lines.append(f"{EDGE_MARK} " + tr("Some ground is missing, so there may be more."))
        self.trust.setText("\n".join(lines))
        notes = [f"{row.season}: {row.warnings}" for row in totals if row.warnings]
        general = tr("Totals take each piece of ground from its latest flight in a season.")
        self.details.setText("\n".join(dict.fromkeys([general, *notes])))
        checked = any(row.check.estimate is not None for row in rows)
        self._show_table(ZoneTable(rows, tr("Survey")), checked, [*warnings, *counts.record.failures])

    def _show_table(self, zones: ZoneTable, checked: bool, warnings: list[str]) -> None:
        # The file keeps a run's warnings too, in the shell's words and without their folders.
        shown = dict.fromkeys(in_qgis_words(without_folders(one)) for one in warnings if IS_A_MINIMUM not in one)
        show_text(self.warnings, "\n".join(f"⚠ {one}" for one in shown))
        plot_name = self._counts.record.plot_name
        self.plot.setVisible(checked and bool(plot_name))
        if checked and plot_name:
            # Loading by name would show Qt's cached copy of an earlier plot.
            picture = QPixmap.fromImage(QImage(str(self._counts.path.with_name(plot_name))))
            self.plot.setPixmap(picture.scaledToWidth(_PLOT_WIDTH, Qt.TransformationMode.SmoothTransformation))
        self.zones = zones
        self.table.setModel(self.zones)
        self.table.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        # Figures get the room that they need, and names the rest, in which they wrap.
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        # Centred, a title that is too long for its column would lose its start.
        self.table.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        is_few = len(zones.rows) <= _MOST_ROWS_TO_FIT
        self.table.verticalHeader().setSectionResizeMode(
            QHeaderView.ResizeMode.ResizeToContents if is_few else QHeaderView.ResizeMode.Fixed
        )
        self.table.setVisible(bool(zones.rows))
        self.show()

    def _zoom(self, index: QModelIndex) -> None:
        layer, ids = self._counts.layer(self._layer), [self.zones.rows[index.row()].fid]
        self._iface.mapCanvas().zoomToFeatureIds(layer, ids)
        self._iface.mapCanvas().flashFeatureIds(layer, ids)


def _describe_unchecked(record: CountRecord) -> str:
    errors = record.model_errors.get("unseen colonies", {}).get("colony_errors_pct")
    if not errors:
        return tr("This model's error on colonies that it has not seen is unknown.")
    return tr("On {} colonies left out of training, totals were {:+.0f}% to {:+.0f}% off.").format(
        len(errors), min(errors), max(errors)
    )


def _describe_check(check: Estimate) -> str:
    low, high = _numbers(check.low, check.high)
    if check.status == CHECKED:
        text = tr("95% interval {} to {}, from {} plots counted by hand.").format(low, high, check.plots)
    elif check.status == REVIEWED:
        text = tr("Reviewed: the dots are the count.")
    elif check.status == PARTLY_REVIEWED:
        text = tr("The dots are the count on {}% of the ground.").format(min(int(check.reviewed_pct or 0), 99))
    elif check.status == COMPLETE:
        text = tr("Counted completely by hand.")
    else:
        text = tr("Counted by hand in outlines that overlap, so between {} and {}.").format(low, high)
    if check.class_estimates:
        text += " " + tr("By class: {}.").format(check.class_estimates)
    if check.reviewed_classes:
        text += " " + tr("Reviewed: {}.").format(check.reviewed_classes)
    if check.pairs is not None:
        pairs = _numbers(check.pairs, check.pairs_low, check.pairs_high)
        text += " " + tr("{} breeding pairs ({} to {}).").format(*pairs)
    return text


def _describe_total(total: TotalRow, by_model: str) -> str:
    sites = tr("1 site") if total.sites == 1 else tr("{} sites").format(total.sites)
    figure = in_full(best_figure(total, by_model)) + (f" {EDGE_MARK}" if total.is_minimum else "")
    classes = [
        f"{name.removeprefix(CLASS_PREFIX)}: {number(roughly(own))}" for name, own in total.classes.items() if own
    ]
    if total.check.class_estimates:
        figure += ". " + tr("By class: {}.").format(total.check.class_estimates)
    elif classes:
        figure += ". " + tr("By the model, {}.").format(", ".join(classes))
    return f"{total.season} {total.species or ''}".strip() + f", {sites}: {figure}"


def _numbers(*values: float | None) -> list[str]:
    return [number(value or 0) for value in values]
