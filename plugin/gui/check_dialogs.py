"""The questions of a hand check: what to count and how much, a zone's complete count, and a pairs factor."""

import json
from typing import Any

from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from ..algorithms.check import describe_effort, unit_names
from ..common import tr
from .job import JobBar
from .widgets import plain_label

_PLOT_LIMITS = (25, 40, 70)


class _Question(QDialog):
    def __init__(self, parent: QWidget, title: str, explanation: str, rows: dict[str, QWidget]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self.explanation = plain_label(explanation)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.ok = buttons.button(QDialogButtonBox.StandardButton.Ok)
        layout = QFormLayout(self)
        layout.addRow(self.explanation)
        for label, widget in rows.items():
            layout.addRow(label, widget)
        layout.addRow(buttons)


class DrawDialog(_Question):
    """Asks for the unit and the number of plots, which are fixed before any is seen."""

    def __init__(self, parent: QWidget, job: JobBar, counts_path: str) -> None:
        self.unit, self.plot_size, self.effort = QComboBox(), QComboBox(), QComboBox()
        self.unit.addItems([tr("Choose…"), *unit_names()])
        self.plot_size.addItems([tr("Small"), tr("Medium"), tr("Large")])
        self.plot_size.setCurrentIndex(1)
        explanation = tr(
            "You click the animals in some small plots, and Colony Count corrects the model's total and gives a 95% "
            "interval. The clicks are what the model expects; where it misses animals there will be more."
        )
        rows = {tr("You will count"): self.unit, tr("Plot size"): self.plot_size, tr("Effort"): self.effort}
        super().__init__(parent, tr("Check the count"), explanation, rows)
        self._job, self._counts_path = job, counts_path
        self.unit.currentIndexChanged.connect(self._enable)
        self.plot_size.currentIndexChanged.connect(self._preview)
        job.failed.connect(self.reject)
        self._preview()

    def parameters(self) -> dict[str, Any]:
        """Return the parameters of `colonycount:checkdraw`."""
        return {
            "COUNTS": self._counts_path,
            "UNIT": max(self.unit.currentIndex() - 1, 0),
            # A mosaic with fewer plots than the least that may be asked for gets them all.
            "PLOTS": max(self.effort.currentData() or 60, 20),
            "PLOT_LIMIT": _PLOT_LIMITS[self.plot_size.currentIndex()],
        }

    def _preview(self) -> None:
        self.effort.clear()
        self._enable()
        self._job.start("checkdraw", self.parameters() | {"PREVIEW": True}, self._show_efforts)

    def _show_efforts(self, outputs: dict[str, Any], warnings: list[str]) -> None:
        if not sip.isdeleted(self):
            for effort in json.loads(outputs["EFFORTS"]):
                self.effort.addItem(describe_effort(effort), effort["plots"])
            self.effort.setCurrentIndex(min(1, self.effort.count() - 1))
            self._enable()

    def _enable(self) -> None:
        self.plot_size.setEnabled(self.effort.count() > 0)
        self.ok.setEnabled(self.unit.currentIndex() > 0 and self.effort.count() > 0)


class ZoneCountDialog(_Question):
    """Asks for a complete count of one zone."""

    def __init__(self, parent: QWidget, zones: list[dict[str, Any]], unit: str) -> None:
        self.zone, self.count = QComboBox(), QSpinBox()
        for zone in zones:
            self.zone.addItem(zone["name"], zone["fid"])
        self.count.setRange(0, 10**8)
        explanation = tr("A count of all the {} in a zone, by hand or on foot, replaces the estimate there.").format(
            unit
        )
        super().__init__(
            parent, tr("Enter a complete count"), explanation, {tr("Zone"): self.zone, tr("Count"): self.count}
        )

    def parameters(self) -> dict[str, Any]:
        """Return the parameters of `colonycount:checkenter`."""
        return {"ZONE": self.zone.currentData(), "COUNT": self.count.value()}


class PairsDialog(_Question):
    """Asks for a pairs factor, which is nothing without its error and source."""

    def __init__(self, parent: QWidget, earlier: dict[str, Any]) -> None:
        self.factor, self.error, self.source = (
            QDoubleSpinBox(),
            QDoubleSpinBox(),
            QLineEdit(earlier.get("pairs_source", "")),
        )
        for box, least, value in (
            (self.factor, 0.001, earlier.get("pairs_factor", 1)),
            (self.error, 0, earlier.get("pairs_factor_se", 0)),
        ):
            box.setDecimals(3)
            box.setRange(least, 100)
            box.setValue(value)
        rows = {
            tr("Pairs for each one counted"): self.factor,
            tr("Standard error"): self.error,
            tr("Source"): self.source,
        }
        super().__init__(
            parent, tr("Breeding pairs"), tr("The factor depends on the species and the date in the season."), rows
        )
        self.ok.setEnabled(bool(earlier))
        self.source.textChanged.connect(lambda text: self.ok.setEnabled(bool(text.strip())))

    def parameters(self) -> dict[str, Any]:
        """Return the parameters of `colonycount:checkestimate`."""
        return {
            "PAIRS_FACTOR": self.factor.value(),
            "PAIRS_FACTOR_SE": self.error.value(),
            "PAIRS_SOURCE": self.source.text(),
        }
