"""The controls that every marking page has: the class of the next mark, and who is marking."""

from __future__ import annotations

from collections.abc import Callable

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QComboBox, QHBoxLayout, QLabel, QLineEdit, QWidget

from ...common import Setting, tr
from ...edits import observer
from ..widgets import row
from .drawing import symbol

_NO_CLASS = -1


class ClassBox(QWidget):
    """The classes, each with its key and symbol, and a field that adds more.

    Signals:
        chosen: The person has finished here, and the keyboard may go back to the map.
    """

    chosen = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.box, self.entry = QComboBox(), QLineEdit()
        self.box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.box.setMinimumContentsLength(8)
        self.box.setToolTip(tr("Keys 1 to 9 choose a class. A click on a mark gives it the chosen class."))
        self.box.hide()
        self.entry.setPlaceholderText(tr("Add classes: adult, chick"))
        self.entry.returnPressed.connect(self._add_typed)
        self.box.activated.connect(self.chosen)
        self.setLayout(row(self.box, self.entry))
        self.layout().setContentsMargins(0, 0, 0, 0)

    def current(self) -> str | None:
        """Return the chosen class, if there are any."""
        return self.box.currentData()

    def choose(self, index: int) -> None:
        """Choose a class by its place in the list, if there is one there."""
        if index < self.box.count():
            self.box.setCurrentIndex(index)

    def symbol_of(self, name: str | None) -> int:
        """Return the number of a class's symbol, and list the class if it is new."""
        if name is None:
            return _NO_CLASS if self.box.count() else 0
        index = self.box.findData(name, flags=Qt.MatchFlag.MatchFixedString)
        if index < 0:
            index = self.box.count()
            self.box.addItem(QIcon(symbol(index)), f"{index + 1}  {name}", name)
            self.box.show()
        return int(index)

    def _add_typed(self) -> None:
        names = filter(None, map(str.strip, self.entry.text().split(",")))
        if places := [self.symbol_of(name) for name in names]:
            self.choose(places[0])
        self.entry.clear()
        self.chosen.emit()


def observer_row(done: Callable[[], None]) -> QHBoxLayout:
    """Return the field for the name that is saved with each mark."""
    name = QLineEdit(observer())
    name.setPlaceholderText(tr("Your name, for reports"))
    name.textEdited.connect(lambda text: Setting.OBSERVER.set(text.strip()))
    name.returnPressed.connect(done)
    return row(QLabel(tr("Marked by")), name)
