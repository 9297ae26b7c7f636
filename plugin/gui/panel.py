"""The dock panel: from the form, through set-up if it is needed, to the results."""

import html
import shutil
from typing import Any

from qgis.core import Qgis
from qgis.gui import QgisInterface, QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtWidgets import QFrame, QVBoxLayout, QWidget

from ..common import NAME, icon, tr
from ..engine.interpreters import Support, built_environment, find_engine
from ..engine.process import EngineError
from .form import Form
from .job import JobBar
from .layers import add_result
from .results import Results
from .setup_dialog import SetupDialog
from .widgets import button, plain_label, row, show_text, tool_button


class Panel(QgsDockWidget):
    """The whole job in one place."""

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(NAME, iface.mainWindow())
        self.setObjectName("colonycount_dock")
        self._iface = iface
        self._count_after_setup = False
        self.form, self.job, self.results, self.problem = Form(iface), JobBar(), Results(iface), plain_label()
        self.setup = SetupDialog(self)
        self.count_button = button(tr("Count colony"), self.count)
        self.count_button.setIcon(icon())
        self._gpu_button = button(tr("Add GPU support…"), lambda: self.offer_setup(Support.GPU))
        self._gpu_button.hide()
        self.problem.hide()

        content = QWidget()
        layout = QVBoxLayout(content)
        layout.addWidget(self.form)
        layout.addLayout(
            row(self.count_button, tool_button("/mActionOptions.svg", tr("Set-up and diagnostics"), self.offer_setup))
        )
        for widget in (self.job, self.problem, self._gpu_button):
            layout.addWidget(widget)
        layout.addWidget(self.results, 100)
        layout.addStretch(1)
        scroll = QgsScrollArea()
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setVerticalOnly(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        self.setWidget(scroll)

        self.job.busy_changed.connect(self.count_button.setDisabled)
        self.job.failed.connect(self._show_problem)
        self.setup.ready.connect(self._resume)

    def count(self) -> None:
        """Count what the form says, after set-up if there is no engine yet."""
        if self.job.busy:
            return
        self.problem.hide()
        if self.form.mosaic.currentLayer() is None:
            self._show_problem(tr("There is no mosaic to count. Drag one into QGIS first."))
            return
        try:
            engine, problem = find_engine(), ""
        except EngineError as error:
            engine, problem = None, str(error)
        if engine is None:
            self._count_after_setup = True
            self.setup.offer(Support.COUNTING, problem)
            return
        # An earlier total must not pass for this run's if it fails.
        self.results.hide()
        self.job.start("count", self.form.take_parameters(), self._show_count)

    def offer_setup(self, support: int = Support.COUNTING) -> None:
        """Open the set-up window."""
        self._count_after_setup &= self.setup.job.busy
        self.setup.offer(Support(support))

    def shut_down(self) -> None:
        """Stop the jobs, and let go of QGIS."""
        self.job.shut_down()
        self.setup.job.shut_down()
        self.setup.close()
        self.form.shut_down()

    def _resume(self) -> None:
        self._gpu_button.hide()
        if self._count_after_setup:
            self._count_after_setup = False
            self.count()
        else:
            gpu = _gpu_name()
            self._tell(
                tr("The engine is ready, with the {}.").format(gpu) if gpu else tr("The engine is ready."),
                Qgis.MessageLevel.Success,
            )

    def _show_count(self, outputs: dict[str, Any], warnings: list[str]) -> None:
        layers = add_result(outputs["OUTPUT_DENSITY"], outputs["OUTPUT_COUNTS"])
        device = tr("CPU") if outputs["DEVICE"] == "cpu" else _gpu_name() or tr("GPU")
        self.results.show_count(outputs, warnings, layers["zones"].id() if "zones" in layers else "", device)
        self._gpu_button.setVisible(outputs["DEVICE"] == "cpu" and bool(shutil.which("nvidia-smi")) and not _gpu_name())
        self._tell(self.results.total.text(), Qgis.MessageLevel.Success)

    def _show_problem(self, reason: str) -> None:
        show_text(self.problem, reason)
        self._tell(reason, Qgis.MessageLevel.Critical)

    def _tell(self, text: str, level: Qgis.MessageLevel) -> None:
        self._iface.messageBar().pushMessage(NAME, html.escape(text, quote=False), level, 15)


def _gpu_name() -> str | None:
    built = built_environment()
    return built[1]["gpu"] if built else None
