"""Labelling a mosaic: one area after another, with a click on each animal."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsProcessingUtils, QgsProject, QgsReferencedRectangle
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import QComboBox, QInputDialog, QVBoxLayout, QWidget

from ..common import tr
from ..geopackage import GeoPackage
from ..label_set import LabelSet
from .job import JobBar
from .plot_tool import MARK_COLOURS, PlotTool, clicked_mark
from .widgets import action_grid, heading, number, plain_label, row, show_text, tool_button

_KEYS = {Qt.Key.Key_D: "draw", Qt.Key.Key_P: "prefill", Qt.Key.Key_S: "skip"}
_KEYS |= {getattr(Qt.Key, f"Key_{digit}"): f"class {digit}" for digit in range(1, 10)}
_SUGGESTED = 12
Step = Callable[[], object]


class Labeller(QWidget):
    """Takes the panel's place. Each click is saved as it is made, and only complete areas are ever learned from.

    Signals:
        ended: With True if the person wants to train now.
    """

    ended = pyqtSignal(bool)

    def __init__(self, iface: QgisInterface, labels: LabelSet, counting: dict[str, Any]) -> None:
        """`counting` has the INPUT, MODEL and PIXEL_SIZE with which areas are suggested and pre-filled."""
        super().__init__()
        self.labels, self._counting = labels, counting
        self._areas, self._points = labels.areas(), list[dict[str, Any]]()
        self._index = next((index for index, area in enumerate(self._areas) if not area["complete"]), 0)
        self._undoing: list[Step] = []
        self._sketch: list[QgsPointXY] | None = None
        self._build()
        self.tool = PlotTool(iface.mapCanvas(), labels.layer("areas"), _KEYS)
        self.tool.clicked.connect(lambda *click: self._saving(partial(self._click, *click)))
        self.tool.pressed.connect(self.press)
        self.press("show")

    def _build(self) -> None:
        self.title, self.tally, self._rule, self.problem = heading(), plain_label(), plain_label(), plain_label()
        self.classes, self.job = QComboBox(), JobBar()
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.classes.setPlaceholderText(tr("One kind of animal"))
        for name in self.labels.classes():
            self.add_class(name)
        actions = {
            "draw": tr("Draw an area (D)"),
            "suggest": tr("Suggest areas"),
            "prefill": tr("Pre-fill (P)"),
            "undo": tr("Undo (U)"),
            "back": tr("Back (B)"),
            "next": tr("Complete (Enter)"),
            "skip": tr("Skip (S)"),
            "reopen": tr("Not complete"),
            "stop": tr("Stop for now"),
            "train": tr("Train a model…"),
        }
        layout = QVBoxLayout(self)
        for widget in (self.title, self.tally, self._rule):
            layout.addWidget(widget)
        layout.addLayout(row(self.classes, tool_button("/symbologyAdd.svg", tr("Add a class"), self._ask_class)))
        grid, self.buttons = action_grid(actions, self.press)
        layout.addLayout(grid)
        for widget in (self.job, self.problem):
            layout.addWidget(widget)
        layout.addStretch()
        self.job.failed.connect(partial(show_text, self.problem))

    def shut_down(self) -> None:
        """Give the map back."""
        self.job.shut_down()
        self.tool.remove()
        self.labels.close()

    def add_class(self, name: str) -> int:
        """List a class, if it is new, and return its place."""
        if self.classes.findData(name) < 0:
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(MARK_COLOURS[self.classes.count() % len(MARK_COLOURS)]))
            self.classes.addItem(QIcon(swatch), f"{self.classes.count() + 1}  {name}", name)
            self.classes.setCurrentIndex(max(self.classes.currentIndex(), 0))
        return int(self.classes.findData(name))

    def press(self, action: str) -> None:
        """Do what a key or button asks."""
        self.tool.take_map()
        if action.startswith("class "):
            if int(action[-1]) <= self.classes.count():
                self.classes.setCurrentIndex(int(action[-1]) - 1)
            return
        if self._sketch is not None and action in ("next", "undo"):
            action = {"next": "close_sketch", "undo": "undo_corner"}[action]
        elif not self._areas and action in ("next", "prefill", "back", "skip", "reopen"):
            action = "show"
        # While the model works on an area, the person stays on it.
        if not self.job.busy or action == "stop":
            self._saving(getattr(self, f"_{action}"))

    def _saving(self, step: Step) -> None:
        show_text(self.problem, "")
        try:
            step()
        except OSError as error:
            show_text(self.problem, str(error))

    def _ask_class(self) -> None:
        name, accepted = QInputDialog.getText(self, tr("Add a class"), tr("Its name, such as adult or chick"))
        if accepted and name.strip():
            self.classes.setCurrentIndex(self.add_class(name.strip()))
        self.tool.take_map()

    @property
    def _area(self) -> dict[str, Any]:
        return self._areas[self._index]

    def _show(self) -> None:
        self._sketch, self._undoing = None, []
        if not self._areas:
            self.title.setText(tr("Label animals"))
            self._rule.setText(tr("Have some areas suggested, or draw your own. Spread them over the whole mosaic."))
            self.tool.show_sketch([])
            return
        self._rule.setText(
            tr(
                "Click every animal whose middle is inside the outline; right-click a mark to remove it. Keys 1 to 9 "
                "choose the class. An area with no animals is worth completing too."
            )
        )
        self.tool.show_line(self._area["geom"].convertToType(Qgis.GeometryType.Line, True))
        self.tool.zoom_to(self._area["geom"], QgsProject.instance().mapLayer(self._counting["INPUT"]))
        self._show_points()

    def _show_points(self) -> None:
        self._points = self.labels.points_in(self._area["geom"])
        kinds = [self.add_class(point["class"]) if point["class"] else -1 for point in self._points]
        kinds = kinds if self.classes.count() else []
        self.tool.show_marks([point["geom"].asPoint() for point in self._points], kinds)
        self.title.setText(
            tr("Area {} of {}").format(self._index + 1, len(self._areas)) + " ✓" * bool(self._area["complete"])
        )
        complete, total = (
            sum(bool(area["complete"]) for area in self._areas),
            self.labels.layer("points").dataProvider().featureCount(),
        )
        self.tally.setText(
            tr("{} here, {} in all. Complete areas: {}").format(len(self._points), number(total), complete)
        )

    def _click(self, point: QgsPointXY, pixel: float, left: bool) -> None:
        place = QgsGeometry.fromPointXY(point)
        if self._sketch is not None:
            self._sketch += [point] * left
            self.tool.show_sketch(self._sketch) if left else self._close_sketch()
        elif self._areas and left and self._area["geom"].intersects(place):
            self._add([{"geom": place, "class": self.classes.currentData()}])
        elif self._areas and not left and (mark := clicked_mark(self._points, place, pixel)):
            self.labels.delete("points", mark["fid"])
            self._undoing.append(partial(self.labels.add_all, "points", [mark]))
            self._show_points()

    def _add(self, points: list[dict[str, Any]]) -> None:
        self.labels.add_all("points", points)
        self._undoing.append(partial(self._remove_at, [point["geom"] for point in points]))
        self._show_points()

    def _remove_at(self, places: list[QgsGeometry]) -> None:
        # By place, since a point that was removed and put back has a new id.
        ids = {point["geom"].asWkt(): point["fid"] for point in self._points}
        self.labels.delete("points", *(ids[place.asWkt()] for place in places if place.asWkt() in ids))

    def _undo(self) -> None:
        if self._undoing:
            self._undoing.pop()()
            self._show_points()

    def _mark_complete(self, complete: bool) -> None:
        self.labels.change("areas", self._area["fid"], complete=complete)
        self._area["complete"] = complete
        self._show_points()

    def _next(self) -> None:
        self._mark_complete(True)
        later = [*range(self._index + 1, len(self._areas)), *range(self._index)]
        if (index := next((index for index in later if not self._areas[index]["complete"]), None)) is None:
            self._rule.setText(
                tr("Every area is complete. Train a model, or add areas: about 1,000 animals is a good aim.")
            )
        else:
            self._index = index
            self._show()

    def _reopen(self) -> None:
        self._mark_complete(False)

    def _skip(self, step: int = 1) -> None:
        self._index = (self._index + step) % len(self._areas)
        self._show()

    def _back(self) -> None:
        self._skip(-1)

    def _stop(self) -> None:
        self.ended.emit(False)

    def _train(self) -> None:
        self.ended.emit(True)

    def _draw(self) -> None:
        self._sketch = []
        self.tool.show_sketch([])
        self.title.setText(tr("Draw an area"))
        self._rule.setText(tr("Click its corners, and right-click to finish."))

    def _undo_corner(self) -> None:
        self._sketch = (self._sketch or [])[:-1]
        self.tool.show_sketch(self._sketch)

    def _close_sketch(self) -> None:
        self._add_areas([QgsGeometry.fromPolygonXY([self._sketch or []]).makeValid()])

    def _add_areas(self, shapes: list[QgsGeometry]) -> None:
        if self.labels.add_areas(shapes):
            self._index, self._areas = len(self._areas), self.labels.areas()
        self._show()

    def _suggest(self) -> None:
        parameters = {"NUMBER": _SUGGESTED, "AVOID": self.labels.uri("areas") if self._areas else None}
        self._ask_model(
            "suggest", parameters, "OUTPUT", "areas", lambda rows: self._add_areas([row["geom"] for row in rows])
        )

    def _prefill(self) -> None:
        if self._points:
            show_text(self.problem, tr("This area has marks already, and the model's would double them."))
            return
        shape = self._area["geom"]
        # The model needs to see the ground around the area too.
        extent = QgsReferencedRectangle(shape.boundingBox().scaled(1.5), self.labels.layer("areas").crs())

        def fill(rows: list[dict[str, Any]]) -> None:
            kind = self.classes.currentData()
            # The model's marks are not labels until the person has been over them.
            self._mark_complete(False)
            self._add(
                [
                    {"geom": row["geom"], "class": row.get("class", kind)}
                    for row in rows
                    if shape.intersects(row["geom"])
                ]
            )

        parameters = {"EXTENT": extent, "POINTS": True, "OUTPUT_DENSITY": "TEMPORARY_OUTPUT"}
        self._ask_model("count", parameters, "OUTPUT_COUNTS", "animals", fill)

    def _ask_model(
        self,
        algorithm: str,
        parameters: dict[str, Any],
        output: str,
        layer: str,
        use: Callable[[list[dict[str, Any]]], None],
    ) -> None:
        def done(outputs: dict[str, Any], _: list[str]) -> None:
            answer = GeoPackage(outputs[output])
            self._saving(partial(use, answer.rows(layer, shapes=True)))
            answer.close()

        scratch = Path(tempfile.mkdtemp(dir=QgsProcessingUtils.tempFolder())) / "answer.gpkg"
        self.job.start(algorithm, self._counting | parameters | {output: str(scratch)}, done)
