"""What the panel hears of a job, which is more than Processing's own feedback can carry."""

from __future__ import annotations

from qgis.core import QgsProcessingFeedback
from qgis.PyQt.QtCore import pyqtSignal


class PanelFeedback(QgsProcessingFeedback):
    """Keeps a job's messages for the panel to show.

    Attributes:
        errors: Its errors.
        warnings: Its warnings.
        code: The engine's code for its last error, if that has one.

    Signals:
        text_changed: What it is doing.
        scored: Training has scored itself: the fraction done, and the held-out error.
    """

    text_changed = pyqtSignal(str)
    scored = pyqtSignal(float, float)

    def __init__(self) -> None:
        super().__init__(False)
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.code = ""

    def setProgressText(self, text: str) -> None:
        """Pass the text on."""
        self.text_changed.emit(text)

    def pushWarning(self, warning: str) -> None:
        """Keep a warning."""
        self.warnings.append(warning)

    def reportError(self, error: str, fatalError: bool = False) -> None:  # noqa: N803
        """Keep an error."""
        self.errors.append(error)
