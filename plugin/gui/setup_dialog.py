"""The set-up window: what will be installed, one button to do it, and options for hard cases."""

import sys
from typing import Any

from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QApplication, QComboBox, QDialog, QFormLayout, QLayout, QVBoxLayout, QWidget

from ..algorithms.base import support_names
from ..common import Setting, tr
from ..engine.diagnostics import diagnose
from ..engine.installer import download_megabytes
from ..engine.interpreters import Support, engine_folder, find_engine
from ..engine.process import EngineError
from .job import JobBar
from .widgets import button, folder_chooser, number, plain_label, row, show_text


class SetupDialog(QDialog):
    """Not modal: the map stays usable, and closing the window leaves set-up running."""

    ready = pyqtSignal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Set up Colony Count"))
        self.explanation, self.message, self.job = plain_label(), plain_label(), JobBar()
        self.explanation.setFixedWidth(500)
        self.support = QComboBox()
        self.support.addItems(support_names())
        self.kit = folder_chooser(Setting.KIT_FOLDER.get(), tr("None: download the packages"))
        self.folder = folder_chooser(Setting.ENGINE_FOLDER.get(), tr("The QGIS profile"))
        self.python = QgsFileWidget()
        self.python.setFilePath(Setting.PYTHON.get())
        self.python.lineEdit().setPlaceholderText(tr("QGIS's own Python {}.{}").format(*sys.version_info[:2]))
        self.install_button = button(tr("Set up"), self._install)
        self.install_button.setDefault(True)

        self.options = QgsCollapsibleGroupBoxBasic(tr("Offline or restricted computer"))
        self.options.setScrollOnExpand(False)
        form = QFormLayout(self.options)
        form.addRow(tr("Offline kit"), self.kit)
        form.addRow(tr("Install in"), self.folder)
        form.addRow(tr("Python"), self.python)
        form.addRow("", button(tr("Make offline kit…"), _make_kit))
        self.options.setCollapsed(not any(widget.filePath() for widget in (self.kit, self.folder, self.python)))
        layout = QVBoxLayout(self)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        for widget in (self.explanation, self.support, self.options, self.job, self.message):
            layout.addWidget(widget)
        layout.addLayout(
            row(
                button(tr("Copy diagnostics"), self._copy_diagnostics),
                button(tr("Close"), self.reject),
                self.install_button,
            )
        )

        self.support.currentIndexChanged.connect(self._explain)
        self.kit.fileChanged.connect(self._explain)
        self.job.failed.connect(lambda reason: show_text(self.message, reason))
        for widget in (self.install_button, self.support, self.options):
            self.job.busy_changed.connect(widget.setDisabled)

    def offer(self, support: Support, problem: str = "") -> None:
        """Show the window, preset to a level of support."""
        if not self.job.busy:
            self.support.setCurrentIndex(int(support))
            show_text(self.message, problem)
        self._explain()
        self.show()
        self.raise_()

    def _explain(self) -> None:
        support = Support(self.support.currentIndex())
        packages = ", ".join(requirement.partition(">")[0] for requirement in support.requirements)
        size = tr("Set-up downloads about {} MB, once").format(number(download_megabytes(support)))
        self.explanation.setText(
            tr(
                "Colony Count does its counting in a Python environment of its own, so QGIS is not changed and no "
                "administrator rights are needed.\n\n{}: {}."
            ).format(tr("Set-up installs from the offline kit") if self.kit.filePath() else size, packages)
        )

    def _install(self) -> None:
        named_anew = self.python.filePath() not in ("", Setting.PYTHON.get())
        for setting, widget in (
            (Setting.KIT_FOLDER, self.kit),
            (Setting.ENGINE_FOLDER, self.folder),
            (Setting.PYTHON, self.python),
        ):
            setting.set(widget.filePath())
        support = Support(self.support.currentIndex())
        try:
            engine = find_engine(support) if named_anew else None
        except EngineError as error:
            show_text(self.message, str(error))
            return
        if engine and engine.path == self.python.filePath():
            # The interpreter that the user named has all that is needed.
            self._installed({}, [])
            return
        show_text(self.message, tr("Installing in {}").format(engine_folder()))
        self.job.start(
            "setup", {"SUPPORT": int(support), "KIT": self.kit.filePath() or None}, self._installed, timed=False
        )

    def _installed(self, outputs: dict[str, Any], warnings: list[str]) -> None:
        self.accept()
        self.ready.emit()

    def _copy_diagnostics(self) -> None:
        QApplication.clipboard().setText(diagnose())
        show_text(self.message, tr("The report is on the clipboard."))


def _make_kit() -> None:
    from qgis import processing

    processing.execAlgorithmDialog("colonycount:offlinekit")
