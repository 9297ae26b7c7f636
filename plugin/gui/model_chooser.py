"""Choosing a model, and reading its card."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QMessageBox, QWidget

from ..common import Setting, tr
from ..models import DEFAULT_MODEL, mosaic_models, read_card, remember
from .widgets import number, row, tool_button


class ModelChooser(QWidget):
    """The shipped models, and those that the user has trained or opened."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._box = QComboBox()
        self._box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.list_models()
        layout = row(
            self._box,
            tool_button("/mActionFileOpen.svg", tr("Open a model file"), self._browse),
            tool_button("/mActionPropertiesWidget.svg", tr("Show the model's card"), self.show_card),
        )
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        # A remembered file that has gone stays chosen: counting seals with the penguin model would be worse.
        self.choose(Setting.MODEL.get() or DEFAULT_MODEL)
        self._box.currentIndexChanged.connect(self.changed)

    def list_models(self) -> None:
        """List the models that there are now, such as one that the toolbox has trained."""
        known = mosaic_models()
        for index in reversed(range(self._box.count())):
            if index != self._box.currentIndex() and self._box.itemData(index) not in known:
                self._box.removeItem(index)
        for model in known:
            if self._box.findData(model) < 0:
                self._box.addItem(Path(model).name, model)

    def current(self) -> str:
        """Return the model's name or file."""
        return str(self._box.currentData())

    def choose(self, model: str) -> None:
        """Select a model, adding it to the list if it is a new file."""
        if self._box.findData(model) < 0:
            self._box.addItem(Path(model).name, model)
        self._box.setCurrentIndex(self._box.findData(model))

    def pixel_size_m(self) -> float | None:
        """Return the pixel size that the model reads."""
        size = (read_card(self.current()) or {}).get("pixel_size_m")
        return size if isinstance(size, float) else None

    def show_card(self) -> None:
        """Show what the model counts, what it learned from, and its errors."""
        card = read_card(self.current())
        try:
            text = describe(card or {})
        except (KeyError, TypeError, ValueError, AttributeError):
            text = tr("{} is missing, or is not a Colony Count model.").format(self.current())
        box = QMessageBox(QMessageBox.Icon.NoIcon, tr("Model card"), text, QMessageBox.StandardButton.Close, self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

    def _browse(self) -> None:
        path, _ = QFileDialog.getOpenFileName(
            self, tr("Open a model file"), "", tr("Models (*.ccmodel);;All files (*)")
        )
        if path:
            remember(path)
            self.choose(path)


def describe(card: dict[str, Any]) -> str:
    """Put a card into words."""
    scale = tr("at {} cm a pixel").format(number(card["pixel_size_m"] * 100, 1))
    scale = scale if card["pixel_size_m"] else tr("of the length that you give")
    scale = tr("in photographs of the scale that it learned from") if card["shrink"] else scale
    # The shipped models and those of 0.1.0 list their images, where others only count them.
    images = card["training"].get("images", 0)
    lines = [
        tr("{}: counts {} {}.").format(card["name"], ", ".join(card["classes"]), scale),
        tr("Trained on {} labelled animals in {} images.").format(
            number(card["training"].get("animals", 0)), len(images) if isinstance(images, list) else images
        ),
    ]
    for ground, errors in card["errors"].items():
        line = tr("On {}: mean error {} animals an area").format(ground, number(errors["mae"], 1))
        if errors["total_error_pct"] is not None:
            line += tr("; total off by {}%").format(number(errors["total_error_pct"], 1))
        lines.append(line + ".")
    lines.append(tr("Errors are larger on colonies, light and cameras that a model has not seen."))
    return "\n\n".join(filter(None, [*lines, card["limits"], card["credit"]]))
