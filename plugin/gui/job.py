"""A widget that runs one algorithm at a time in the background, with progress, time left and cancel."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProject,
    QgsTask,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QProgressBar, QPushButton, QWidget

from ..common import tr
from ..engine.feedback import PanelFeedback
from .widgets import plain_label

# The workers' first blocks end together, which looks like a great speed.
_SECONDS_TO_JUDGE = 3


class JobBar(QWidget):
    """Visible only while its job runs.

    Signals:
        busy_changed: A job began or ended.
        failed: A job failed, with the reason. Cancelling is not failing.
        cancelled: A job was cancelled, and has ended.
        scored: Training has scored itself: the fraction done, and the held-out error.
    """

    busy_changed = pyqtSignal(bool)
    failed = pyqtSignal(str)
    cancelled = pyqtSignal()
    scored = pyqtSignal(float, float)

    def __init__(self) -> None:
        super().__init__()
        self._task: QgsProcessingAlgRunnerTask | None = None
        self._first_progress: tuple[float, float] | None = None
        self._label, self._bar = plain_label(), QProgressBar()
        self.cancel_button = QPushButton(tr("Cancel"))
        self.cancel_button.clicked.connect(self.cancel)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._bar, 0, 0)
        layout.addWidget(self.cancel_button, 0, 1)
        layout.addWidget(self._label, 1, 0, 1, 2)
        self.hide()

    @property
    def busy(self) -> bool:
        """Whether a job is running."""
        return self._task is not None

    @property
    def error_code(self) -> str:
        """The engine's code for why the last job failed, if it gave one."""
        return self._feedback.code

    def start(
        self,
        algorithm: str,
        parameters: dict[str, Any],
        done: Callable[[dict[str, Any], list[str]], object],
        timed: bool = True,
        failed: Callable[[str], None] | None = None,
    ) -> None:
        """Run `colonycount:<algorithm>`, and call `done` with its outputs and warnings if it succeeds.

        Args:
            algorithm: Its name.
            parameters: Its parameters.
            done: Called on the main thread.
            timed: Whether its progress is even enough to tell the time left.
            failed: Called with the reason if it fails, in place of the signal.
        """
        # The task borrows the context and the feedback, so they must outlive it.
        self._context, self._feedback, self._done = QgsProcessingContext(), PanelFeedback(), done
        self._context.setProject(QgsProject.instance())
        self._timed, self._first_progress = timed, None
        self._failed = failed or self.failed.emit
        self._feedback.progressChanged.connect(self._show_progress)
        self._feedback.text_changed.connect(self._label.setText)
        self._feedback.scored.connect(self.scored)
        self._bar.setValue(0)
        self._label.setText(tr("Starting…"))
        definition = QgsApplication.processingRegistry().algorithmById(f"colonycount:{algorithm}")
        # QGIS's own notice of a finished task would cover the top of the map while a person marks.
        flags = QgsTask.Flag.CanCancel | QgsTask.Flag.Silent
        self._task = QgsProcessingAlgRunnerTask(definition, parameters, self._context, self._feedback, flags)
        self._task.executed.connect(self._finish)
        self.show()
        self.busy_changed.emit(True)
        QgsApplication.taskManager().addTask(self._task)

    def cancel(self) -> None:
        """Ask the job to stop."""
        if self._task is not None:
            self._label.setText(tr("Cancelling…"))
            self._task.cancel()

    def shut_down(self) -> None:
        """Stop the job, wait for it, and report nothing."""
        task, self._task = self._task, None
        if task is not None and not sip.isdeleted(task):
            task.executed.disconnect(self._finish)
            task.cancel()
            task.waitForFinished()
            self._let_go()

    def _let_go(self) -> None:
        """Hide, and close the files that the job opened. One that Python frees after QGIS has shut down crashes it."""
        self.hide()
        self._context.temporaryLayerStore().removeAllMapLayers()

    def _show_progress(self, percent: float) -> None:
        self._bar.setValue(int(percent))
        if not self._timed or self._feedback.isCanceled():
            return
        # Timing starts at the first report, which leaves the engine's start-up out of the rate.
        began, at = self._first_progress = self._first_progress or (time.monotonic(), percent)
        elapsed = time.monotonic() - began
        if elapsed < _SECONDS_TO_JUDGE:
            self._label.setText(tr("Working…"))
        elif percent > at:
            seconds = elapsed * (100 - percent) / (percent - at)
            left = tr("About {} min left") if seconds > 90 else tr("About {} s left")
            self._label.setText(left.format(round(seconds / 60) if seconds > 90 else int(seconds) + 1))

    def _finish(self, succeeded: bool, outputs: dict[str, Any]) -> None:
        self._task = None
        self._let_go()
        self.busy_changed.emit(False)
        if succeeded:
            self._done(outputs, self._feedback.warnings)
        elif self._feedback.isCanceled():
            self.cancelled.emit()
        else:
            self._failed("\n".join(self._feedback.errors))
