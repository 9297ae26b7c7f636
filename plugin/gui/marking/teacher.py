"""Teaching a model: drag along one animal, correct the squares that it offers, and count."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsGeometry, QgsPointXY, QgsRasterLayer, QgsRectangle
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QPointF, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QLineEdit

from ...common import tr
from ...counts import Counts
from ...edits import Step
from ...ground import metres_between, metres_per_unit, pixels_between
from ...label_set import LabelSet
from ...models import GENERAL_MODEL, needs_length
from ..widgets import button, centimetre_box, number, plain_label, show_text
from .lesson import SQUARES_IN_ROUND, Lesson
from .page import MarkingPage
from .tool import Gesture

_KEYS = {Qt.Key.Key_E: "empty", Qt.Key.Key_S: "skip", Qt.Key.Key_D: "own_square", Qt.Key.Key_L: "learn"}
_KEYS |= {Qt.Key.Key_M: "measure", Qt.Key.Key_Escape: "go_on"}
_MARGIN = 1.5
_LENGTHS_IN_SQUARE = 6
_FEWEST_PIXELS = 3


class Teacher(MarkingPage):
    """Only squares that are signed off are learned from. Its `place` is a square's `fid`, or None between squares.

    Signals:
        setup_wanted: The person wants to add training to the engine.
    """

    setup_wanted = pyqtSignal()

    def __init__(
        self,
        iface: QgisInterface,
        labels: LabelSet,
        mosaic: QgsRasterLayer,
        counting: dict[str, Any],
        corrected: Counts | None,
    ) -> None:
        """`counting` has the panel's MODEL and PIXEL_SIZE, and `corrected` is the count that it shows."""
        super().__init__(iface, labels, "points", mosaic, _KEYS)
        self.labels, self._mosaic, self._counting = labels, mosaic, counting
        self.lesson = Lesson(labels, mosaic, corrected)
        self._line: list[QgsPointXY] = []
        self._wants_count = False
        for name in labels.classes():
            self.classes.symbol_of(name)
        self._build()
        self.tool.drawn.connect(partial(self.saving, self._measured))
        self.lesson.offered.connect(partial(self.saving, self._take_offer))
        self.lesson.round_ended.connect(self._round_ended)
        self.lesson.looking.failed.connect(self._looking_failed)
        self.saving(self._go_on)

    def _build(self) -> None:
        self.progress, self.remarks, self.animal = plain_label(), plain_label(), QLineEdit(self.lesson.state.animal)
        self.animal.setPlaceholderText(tr("What they are, such as terns"))
        self.animal.textEdited.connect(lambda: self.saving(self._name))
        self.animal.returnPressed.connect(self.tool.take_map)
        self.length = centimetre_box(tr(" cm long"), tr("Its real length in cm, and Enter"))
        self.length.lineEdit().returnPressed.connect(partial(self.saving, self._begin))
        title = tr("Or go on from {}").format(Path(self._counting["MODEL"]).stem)
        self.own_model_button = button(title, partial(self.press, "use_own_model"))
        self.setup_button = button(tr("Add training to the engine…"), self.setup_wanted.emit)
        self.count_button = button(tr("Count the mosaic"), partial(self.press, "count"))
        actions = {
            "back": tr("Back (B)"),
            "next": tr("Done (Enter)"),
            "skip": tr("Skip (S)"),
            "empty": tr("Empty (E)"),
            "own_square": tr("Square here (D)"),
            "learn": tr("Learn now (L)"),
        }
        below = [self.progress, self.lesson.learning, self.remarks, self.setup_button, self.count_button, self.animal]
        self.lay_out([self.length, self.own_model_button], actions, below)
        for widget in (self.remarks, self.setup_button):
            widget.hide()

    def shut_down(self) -> None:
        """Stop the jobs, and give the map back."""
        self.lesson.shut_down()
        super().shut_down()

    def show_tally(self) -> None:
        """Say how many marks the square has."""
        complete = sum(bool(area["complete"]) for area in self.labels.rows("areas"))
        text = tr("{} here. Squares done: {}.").format(len(self.marks.inside), complete)
        show_text(self.tally, "" if self.place is None else text)

    def return_to(self, step: Step) -> None:
        """Show the square of a step."""
        if step.place != self.place:
            self._show(step.place)
        self.show_tally()

    def marks_changed(self, ground: QgsGeometry) -> None:
        """Keep the figures of a square that was signed off true."""
        if self.labels.layer("areas").getFeature(self.place)["complete"]:
            self._sign_off()

    def _show(self, fid: int | None, title: str = "", rule: str = "") -> None:
        """Show a square, or with None only some words."""
        self.place, self.tool.next_drag = fid, None
        frame = QgsGeometry() if fid is None else self.labels.layer("areas").getFeature(fid).geometry()
        self.title.setText(title or tr("Correct the dots"))
        self.rule.setText(rule or tr("One dot on each animal in the square: click to add, right-click to remove."))
        self.show_frame(frame, None if fid is None else frame.boundingBox().scaled(_MARGIN))
        for name in ("next", "skip", "empty"):
            self.buttons[name].setEnabled(fid is not None)
        for widget in (self.buttons["back"], self.buttons["own_square"], self.buttons["learn"], self.count_button):
            widget.setEnabled(bool(self.lesson.state.start))
        self.length.hide()
        self.own_model_button.hide()
        show_text(self.progress, self.lesson.progress())
        self.show_tally()

    def _measure(self) -> None:
        rule = tr("Zoom in on one animal, and drag along it from end to end. Hold Space to pan.")
        self._show(None, tr("Show it one"), rule)
        self.tool.next_drag = Gesture.LINE
        self.own_model_button.setVisible(not needs_length(self._counting["MODEL"]))

    def _measured(self, places: list[QPointF]) -> None:
        self._line = [self.view.from_screen(place) for place in places]
        if not self._mosaic.extent().contains(self._line[0]):
            show_text(self.problem, tr("That is not on {}.").format(self._mosaic.name()))
        elif pixels_between(self._mosaic, *self._line) < _FEWEST_PIXELS:
            show_text(self.problem, tr("That is under 3 of the mosaic's pixels long, which is too small to learn."))
        elif metres_per_unit(self._mosaic) or self._pixel_cm():
            self._begin()
        else:
            self.rule.setText(tr("This image has no CRS, so its scale is unknown. About how long is that animal?"))
            self.length.show()
            self.length.setFocus()
            self.length.selectAll()

    def _pixel_cm(self) -> float | None:
        return self._counting["PIXEL_SIZE"] or self.lesson.state.pixel_cm

    def _begin(self) -> None:
        """Start on a square around the animal that was measured."""
        start, end = self._line
        pixels, pixel_cm = pixels_between(self._mosaic, start, end), None
        if units := metres_per_unit(self._mosaic):
            length_cm = 100 * metres_between(self._mosaic.crs(), start, end)
        else:
            self.length.interpretText()
            if not (pixel_cm := self._pixel_cm() or self.length.value() / pixels):
                return
            length_cm = pixels * pixel_cm
            units = (pixel_cm / 100 / self._mosaic.rasterUnitsPerPixelX(),) * 2
        self.lesson.update(start=GENERAL_MODEL, length_cm=length_cm, pixel_cm=pixel_cm)
        self.lesson.waiting.clear()
        middle = QgsPointXY((start.x() + end.x()) / 2, (start.y() + end.y()) / 2)
        side = _LENGTHS_IN_SQUARE * length_cm / 100
        self._look_at(QgsRectangle.fromCenterAndSize(middle, side / units[0], side / units[1]))
        self.rule.setText(tr("It is looking for animals {} cm long. M measures again.").format(number(length_cm)))
        self.tool.take_map()

    def _use_own_model(self) -> None:
        self.lesson.update(start=self._counting["MODEL"], pixel_cm=self._pixel_cm())
        self._go_on()

    def _own_square(self) -> None:
        if self.lesson.state.start:
            self._look_at(self.view.extent.scaled(1 / _MARGIN))

    def _look_at(self, box: QgsRectangle) -> None:
        if not (box := box.intersect(self._mosaic.extent())).isEmpty():
            self._show(None, tr("Looking…"), tr("The model is putting its dots here."))
            self.lesson.look_at(box)

    def _take_offer(self) -> None:
        if self.place is None and self.tool.next_drag is None:
            self._offer_next()
        elif self.lesson.waiting and self.lesson.waiting[0][2] < self.lesson.state.rounds:
            self.lesson.refill()

    def _go_on(self) -> None:
        """Show the square that was left unfinished, or else a new one."""
        unfinished = [area["fid"] for area in self.labels.rows("areas") if not area["complete"]]
        if not self.lesson.state.start:
            self._measure()
        elif unfinished:
            self._show(unfinished[-1])
            self.lesson.refill()
        else:
            self._offer_next()

    def _offer_next(self) -> None:
        fid = None
        while fid is None and self.lesson.waiting:
            shape, dots, round_number = self.lesson.waiting.pop(0)
            classed = [dot | {"class": dot["class"] or self.classes.current()} for dot in dots]
            fid = self.labels.add_square(shape, classed, round_number)
        if fid is None:
            self._show(None, tr("Looking…"), tr("The model is choosing the squares that will teach it most."))
        else:
            self._show(fid)
        self.lesson.refill()

    def _looking_failed(self, reason: str) -> None:
        if self.place is None:
            self._show(None, tr("No square"), tr("Press D for a square of your own where the map is, or count."))
            show_text(self.problem, reason)

    def _sign_off(self) -> None:
        offered = self.labels.layer("areas").getFeature(self.place)["offered"] or 0
        marks = self.marks.inside
        kept = sum(bool(mark.feature["offered"]) for mark in marks)
        corrections = len(marks) - kept + max(offered - kept, 0)
        self.edits.change("areas", self.place, {"complete": True, "animals": len(marks), "corrections": corrections})

    def _next(self, is_empty: bool = False) -> None:
        if self.place is None:
            return
        with self.edits.step(self.place):
            if is_empty:
                self.clear_frame()
            self._sign_off()
        if self.lesson.unlearned >= SQUARES_IN_ROUND and self.lesson.has_enough:
            self._learn()
        self._skip()

    def _empty(self) -> None:
        self._next(is_empty=True)

    def _skip(self) -> None:
        if self.place is not None:
            later = [area["fid"] for area in self.labels.rows("areas") if area["fid"] > self.place]
            self._show(later[0]) if later else self._offer_next()

    def _back(self) -> None:
        ids = [area["fid"] for area in self.labels.rows("areas")]
        if earlier := [fid for fid in ids if self.place is None or fid < self.place]:
            self._show(earlier[-1])

    def _name(self) -> None:
        if (name := self.animal.text().strip()) != self.lesson.state.animal:
            self.lesson.update(animal=name)

    def _learn(self) -> None:
        if self.lesson.learning.busy or not self.lesson.state.start:
            return
        can_learn = self.lesson.can_learn
        self.setup_button.setVisible(not can_learn)
        if not can_learn:
            show_text(self.remarks, tr("Your squares are saved. To learn from them, the engine needs training added."))
        elif not self.lesson.has_enough:
            show_text(self.remarks, tr("It needs a few more animals in finished squares to learn from."))
        else:
            show_text(self.remarks, tr("Learning in the background. Go on with the next square."))
            self.lesson.learn()

    def _round_ended(self, remarks: str) -> None:
        show_text(self.remarks, remarks)
        show_text(self.progress, self.lesson.progress())
        # After a round that failed, a second click counts with the model that there is.
        self._wants_count &= not self.lesson.has_failed
        self.press("count") if self._wants_count else self.lesson.refill()

    def _count(self) -> None:
        """Count, after learning from any squares that are new."""
        self._wants_count = True
        self.lesson.looking.shut_down()
        if self.lesson.unlearned > 0 and not self.lesson.has_failed:
            self._learn()
        if self.lesson.learning.busy:
            show_text(self.remarks, tr("Learning from the last squares. The count starts after that."))
        else:
            self.ended.emit(True)
