"""Asking for what a flight's photographs do not say. The engine names options for that, and the panel has none."""

from __future__ import annotations

from collections.abc import Callable

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QInputDialog, QWidget

from ..common import NAME, tr


def ask_for_tag(parent: QWidget, code: str, given: dict[str, float], retry: Callable[[dict[str, float]], None]) -> bool:
    """Ask for a number that stitching lacked, if that is why it failed, and say whether anything was asked.

    Args:
        parent: The dialog's.
        code: The engine's code for the error.
        given: The parameters of `colonycount:stitch` that were asked for before.
        retry: Called with those and the answer.
    """
    questions = {
        "HEIGHT": tr("The photographs do not give a height that can be used.\nHeight above the ground, in metres:"),
        "FOCAL_LENGTH": tr(
            "The photographs do not give their focal length.\nFocal length as on a 35 mm camera, in mm:"
        ),
    }
    lacking = [name for name in questions if code == f"no_{name.lower()}" and name not in given]
    if not lacking:
        return False
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(NAME)
    dialog.setLabelText(questions[lacking[0]])
    # It starts at 0, which only asks again: any likelier number would be accepted unread, and set a wrong scale.
    dialog.setDoubleRange(0, 10_000)
    dialog.setDoubleDecimals(1)
    dialog.setInputMode(QInputDialog.InputMode.DoubleInput)
    dialog.doubleValueSelected.connect(lambda value: retry(given | {lacking[0]: value} if value else given))
    dialog.open()
    return True


def explain_positions(code: str) -> str:
    """Return what can be done in the panel if a flight has no positions, or else an empty string."""
    if code != "no_positions":
        return ""
    return tr(
        "These photographs have no GPS positions, so they cannot be joined. To count one, or to teach on it, drag it "
        "into QGIS. If you have a table of their positions, use Stitch a flight's photographs in the toolbox."
    )
