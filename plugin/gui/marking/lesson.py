"""The engine's side of teaching: squares with the model's dots, and rounds of training, both in the background."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsGeometry, QgsProcessingUtils, QgsRasterLayer, QgsRectangle, QgsReferencedRectangle
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...common import free_name, tr
from ...counts import Counts
from ...engine.interpreters import Support, find_engine
from ...engine.process import EngineError
from ...geopackage import GeoPackage
from ...label_set import LabelSet
from ...models import GENERAL_MODEL, forget, shipped_models
from ..job import JobBar
from ..widgets import number

Square = tuple[QgsGeometry, list[dict[str, Any]], int]
SQUARES_IN_ROUND = 8
_SUGGESTED, _FEWEST_WAITING = 20, 3
# The model needs to see the ground around a square too.
_SURROUNDINGS = 1.5
# Fewer squares or animals than these say too little of a model.
_SQUARES_TO_JUDGE, _ANIMALS_TO_JUDGE = 3, 10
_FEWEST_TO_LEARN = 5
# A round has helped if its dots need less than this share of the corrections that the last one's did.
_HELPED = 0.85


class Lesson(QObject):
    """One mosaic's teaching.

    Attributes:
        state: How far it has come.
        waiting: Squares that have not been shown, each with its dots and the round of the model that made them.
        looking: The job that finds them.
        learning: The job that trains.
        has_failed: Whether the last round failed, or was cancelled.
        training_options: Further parameters of `colonycount:train`.

    Signals:
        offered: There are new squares.
        round_ended: With what is to be said of it, if anything.
    """

    offered = pyqtSignal()
    round_ended = pyqtSignal(str)

    def __init__(self, labels: LabelSet, mosaic: QgsRasterLayer, corrected: Counts | None) -> None:
        """`corrected` is a count of the mosaic, whose reviewed ground teaches too."""
        super().__init__()
        self._labels, self._mosaic, self._corrected = labels, mosaic.id(), corrected
        self.state = labels.state()
        self.waiting: list[Square] = []
        self.looking, self.learning = JobBar(), JobBar()
        self.training_options: dict[str, Any] = {}
        # The search for squares needs no bar, and one with no parent would be a window.
        self._out_of_sight = QWidget()
        self.looking.setParent(self._out_of_sight)
        self.has_failed = False
        self.learning.failed.connect(self._fail)
        self.learning.cancelled.connect(self._fail)

    @property
    def model(self) -> str:
        """The best model so far."""
        taught = self._labels.path.with_name(self.state.taught or self._labels.path.name)
        return str(taught) if self.state.taught and taught.is_file() else self.state.start

    @property
    def reviewed(self) -> int:
        """How many reviewed polygons it learns from."""
        return len(self._corrected.reviewed()) if self._corrected else 0

    @property
    def unlearned(self) -> int:
        """How many complete squares and reviewed polygons no round has had."""
        return sum(bool(area["complete"]) for area in self._labels.rows("areas")) + self.reviewed - self.state.learned

    @property
    def has_enough(self) -> bool:
        """Whether there are enough animals to learn from."""
        complete = [area for area in self._labels.rows("areas") if area["complete"]]
        is_unknown = any(area["animals"] is None for area in complete)
        return bool(self.reviewed) or is_unknown or sum(area["animals"] for area in complete) >= _FEWEST_TO_LEARN

    @property
    def can_learn(self) -> bool:
        """Whether the engine is set up for training."""
        try:
            return find_engine(Support.TRAINING) is not None
        except EngineError:
            return False

    def update(self, **changes: Any) -> None:
        """Change the state, and save it."""
        state = replace(self.state, **changes)
        self._labels.save_state(state)
        self.state = state

    def shut_down(self) -> None:
        """Stop the jobs."""
        self.looking.shut_down()
        self.learning.shut_down()

    def look_at(self, box: QgsRectangle) -> None:
        """Have the model put its dots on a square of the person's own, which is then the next to be offered."""
        self.looking.shut_down()
        extent = QgsReferencedRectangle(box.scaled(_SURROUNDINGS), self._labels.layer("areas").crs())
        parameters = {"EXTENT": extent, "POINTS": True, "OUTPUT_DENSITY": "TEMPORARY_OUTPUT"}

        def take(answer: GeoPackage, round_number: int) -> None:
            self.waiting.insert(0, (QgsGeometry.fromRect(box), _dots(answer, "animals"), round_number))

        self._ask("count", parameters, "OUTPUT_COUNTS", take)

    def refill(self) -> None:
        """Have more squares suggested if few are left, or if a newer model could choose them."""
        is_stale = any(round_number < self.state.rounds for _, _, round_number in self.waiting)
        if self.looking.busy or (len(self.waiting) >= _FEWEST_WAITING and not is_stale):
            return

        def take(answer: GeoPackage, round_number: int) -> None:
            dots = _dots(answer, "points")
            self.waiting = [(area["geom"], dots, round_number) for area in answer.rows("areas", shapes=True)]

        avoid = self._labels.uri("areas") if self._labels.rows("areas") else None
        self._ask("suggest", {"NUMBER": _SUGGESTED, "AVOID": avoid}, "OUTPUT", take)

    def learn(self) -> None:
        """Train on all the labels so far."""
        has_areas = any(area["complete"] for area in self._labels.rows("areas"))
        files = [self._labels.path] * has_areas + ([self._corrected.path] if self._corrected and self.reviewed else [])
        stem = self._labels.path.stem.removesuffix("_labels")
        output = free_name(self._labels.path.with_name(f"{stem}_taught_{self.state.rounds + 1}.ccmodel"))
        parameters = self._scale() | dict(zip(("LABEL_FILE", "CHECKED"), map(str, files)))
        parameters |= {"INPUTS": [self._mosaic], "ANIMAL": self.state.animal, "OUTPUT": str(output)}
        parameters["MODEL"] = None if self.state.start == GENERAL_MODEL else self.state.start
        learned, self.has_failed = self.state.learned + self.unlearned, False

        self.learning.start("train", parameters | self.training_options, partial(self._take_model, learned))

    def progress(self) -> str:
        """Say how many corrections each model's dots have needed, on squares that it had not seen."""
        squares: dict[int, list[dict[str, Any]]] = {}
        for area in self._labels.rows("areas", "complete AND corrections IS NOT NULL AND round IS NOT NULL"):
            squares.setdefault(area["round"], []).append(area)
        lines, rates = [], []
        for round_number, own in sorted(squares.items()):
            corrections, animals = (sum(area[name] for area in own) for name in ("corrections", "animals"))
            name = tr("After round {}").format(round_number) if round_number else tr("Untaught")
            lines.append(tr("{}: {} animals, {} corrected").format(name, number(animals), number(corrections)))
            if len(own) >= _SQUARES_TO_JUDGE and (animals >= _ANIMALS_TO_JUDGE or len(own) >= SQUARES_IN_ROUND):
                rates.append((round_number, corrections / max(animals, 1)))
        if self.state.rounds and (len(rates) < 2 or rates[-1][0] < self.state.rounds):
            lines.append(tr("Do a few more squares to see whether round {} helped.").format(self.state.rounds))
        elif self.state.rounds and rates[-1][1] < _HELPED * rates[-2][1] and rates[-1][1]:
            lines.append(tr("The last round helped. Go on."))
        elif self.state.rounds and not rates[-1][1]:
            lines.append(tr("You changed none of its dots. If they were all right, count the mosaic."))
        elif self.state.rounds:
            lines.append(tr("The last round did not help. Count the mosaic, and correct or check that."))
        return "\n".join(lines[-4:])

    def _take_model(self, learned: int, outputs: dict[str, Any], warnings: list[str]) -> None:
        """Go on with a round's model, unless it is clearly worse than its start."""
        earlier, start = self.model, outputs["STARTED_FROM"]
        is_refused = outputs["IS_WORSE"]
        changes = {"taught": Path(outputs["OUTPUT"]).name, "rounds": self.state.rounds + 1}
        if is_refused:
            # The engine may have found a shipped model that suits these animals better than the general one.
            changes = {"start": start} if earlier == GENERAL_MODEL and start in shipped_models() else {}
        try:
            self.update(learned=learned, **changes)
        except OSError as error:
            self._fail(str(error))
            return
        forget(outputs["OUTPUT"] if is_refused else earlier if earlier != self.state.start else "")
        if is_refused:
            # The engine's warnings are about a model that is not used.
            text = tr("That round made the model worse, so it goes on with {}. Do more squares.")
            warnings = [text.format(Path(self.model).stem)]
        self.round_ended.emit("\n".join(warnings))

    def _fail(self, reason: str = "") -> None:
        self.has_failed = True
        self.round_ended.emit(reason)

    def _scale(self) -> dict[str, Any]:
        return {"ANIMAL_LENGTH": self.state.length_cm, "PIXEL_SIZE": self.state.pixel_cm}

    def _ask(
        self, algorithm: str, parameters: dict[str, Any], output: str, take: Callable[[GeoPackage, int], None]
    ) -> None:
        round_number = self.state.rounds

        def done(outputs: dict[str, Any], _: list[str]) -> None:
            answer = GeoPackage(outputs[output])
            take(answer, round_number)
            answer.close()
            self.offered.emit()

        scratch = Path(tempfile.mkdtemp(dir=QgsProcessingUtils.tempFolder())) / "answer.gpkg"
        counting = self._scale() | {"INPUT": self._mosaic, "MODEL": self.model, output: str(scratch)}
        self.looking.start(algorithm, counting | parameters, done, timed=False)


def _dots(answer: GeoPackage, layer: str) -> list[dict[str, Any]]:
    return [{"geom": row["geom"], "class": row.get("class")} for row in answer.rows(layer, shapes=True)]
