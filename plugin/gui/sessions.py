"""The pages that take the panel's place while a person teaches, corrects or checks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from qgis.core import QgsApplication, QgsMapLayer, QgsProcessingContext, QgsProcessingFeedback, QgsRasterLayer
from qgis.gui import QgisInterface, QgsScrollArea
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFrame, QStackedWidget, QWidget

from ...core.results.schema import REVIEWED, Row
from ..common import is_correctable, tr
from ..counts import Counts, SeasonCounts, open_results
from ..label_set import LabelSet
from .form import Form
from .job import JobBar
from .layers import add_result, find_mosaic, is_mosaic_of, layers_of
from .marking.checker import Checker
from .marking.corrector import Corrector
from .marking.page import MarkingPage
from .marking.teacher import Teacher
from .widgets import show_text


class Sessions(QStackedWidget):
    """Shows the panel's own page, or one marking page over it.

    Attributes:
        page: What has taken the panel's place, if anything.

    Signals:
        failed: A page could not be opened, with the reason.
        training_wanted: Teaching needs the engine's larger set-up.
        taught: Teaching has ended, and with True the mosaic is to be counted.
        corrected: Correcting has ended and the figures are up to date, with these warnings.
        checked: The person has stopped counting plots.
        learning_wanted: Most of a round's plots are counted.
    """

    failed = pyqtSignal(str)
    training_wanted = pyqtSignal()
    taught = pyqtSignal(bool)
    corrected = pyqtSignal(list)
    checked = pyqtSignal()
    learning_wanted = pyqtSignal()

    def __init__(self, iface: QgisInterface, job: JobBar, home: QWidget) -> None:
        super().__init__()
        self._iface, self._job = iface, job
        self.page: MarkingPage | None = None
        self._marked_layer = ""
        self.addWidget(_scrolling(home))

    def teach(self, form: Form, shown: list[Counts]) -> None:
        """Go on teaching a model on the form's mosaic, or begin. A count of it that is shown lends its corrections."""
        mosaic = form.mosaic.currentLayer()
        corrected = next((one for one in shown if is_mosaic_of(one, mosaic)), None)
        try:
            labels = LabelSet.open_or_start(usual := form.output("labels.gpkg"), mosaic)
            teacher = Teacher(self._iface, labels, mosaic, form.take_mosaic(), corrected)
        except OSError as error:
            self.failed.emit(tr("Labels cannot be saved: {}").format(error))
            return
        if labels.path != usual and usual.exists():
            text = tr("{} has the labels of other imagery of this name, so this mosaic's are in {}.")
            show_text(teacher.remarks, text.format(usual.name, labels.path.name))
        teacher.ended.connect(partial(self._end_teaching, teacher, form))
        teacher.setup_wanted.connect(self.training_wanted)
        self.open_page(teacher, mosaic)

    def correct(self, shown: Counts | SeasonCounts, row: Row | None) -> None:
        """Sweep one zone or survey, or with no row everything."""
        parts = shown.parts_of(row) if isinstance(shown, SeasonCounts) else shown.parts
        fid = row.fid if row and isinstance(shown, Counts) else None
        if not parts:
            self.failed.emit(tr("The counts of that survey's flights were not found. Count the survey again."))
            return
        part = next((one for one in parts if one.figures()[0].check.status != REVIEWED), parts[0])
        if any(is_correctable(layer) and layer.isModified() for layer in layers_of(part).values()):
            self.failed.emit(tr("The dots have edits that are not saved. Save or discard them first."))
            return

        def begin(outputs: dict[str, Any], _: list[str]) -> None:
            (counts,) = open_results(part.path).parts
            if isinstance(shown, Counts):
                add_result(counts)
            make = partial(Corrector, self._iface, counts, fid=fid, surveyed=outputs.get("SURVEYED", []))
            if problem := self._mark(counts, make, lambda _: self._end_correcting(counts)):
                self._end_correcting(counts)
                self.failed.emit(problem)

        # The engine adds the layers, and what was corrected in other counts of this mosaic.
        self._job.start("review", {"COUNTS": str(part.path), "BEGIN": True}, begin)

    def check(self, path: str, outline_group: bool) -> None:
        """Count the plots of a count or a season, mosaic after mosaic."""
        self._iface.messageBar().clearWidgets()
        drawn = [part for part in open_results(path).parts if part.plots()]
        if not drawn:
            self.failed.emit(tr("None of the season's plots fell on this mosaic."))
            return
        counts = next((part for part in drawn if part.plots_left()), drawn[0])
        if not counts.layer("clicks").isValid():
            self.failed.emit(tr("The layer of clicks has been deleted. Choose More > Estimate now to put it back."))
            return

        def make(mosaic: QgsRasterLayer) -> Checker:
            checker = Checker(self._iface, counts, mosaic, outline_group)
            checker.mostly_done.connect(self.learning_wanted)
            return checker

        if problem := self._mark(counts, make, partial(self._end_checking, path)):
            self.failed.emit(problem)

    def close_page(self) -> None:
        """Show the panel's own page again. Every mark is saved already."""
        if self.page is not None:
            page, self.page = self.page, None
            page.shut_down()
            holder = self.currentWidget()
            self.removeWidget(holder)
            holder.deleteLater()

    def leave_project(self) -> None:
        """Close the page and stop the job, and leave the tables of a count that was being corrected true."""
        corrected = str(self.page.counts.path) if isinstance(self.page, Corrector) else ""
        self.close_page()
        self._job.shut_down()
        if corrected:
            # QGIS may be closing, and would not wait for a job. If this fails, the table keeps its warning.
            review = QgsApplication.processingRegistry().createAlgorithmById("colonycount:review")
            review.run({"COUNTS": corrected}, QgsProcessingContext(), QgsProcessingFeedback())

    def end_if_removed(self, layer_ids: list[str]) -> None:
        """End the page whose mosaic is about to be taken off the map."""
        if self.page is not None and self._marked_layer in layer_ids:
            self.page.ended.emit(False)

    def _mark(self, counts: Counts, make: Callable[[QgsRasterLayer], MarkingPage], end: Callable[[bool], None]) -> str:
        """Open a page that marks on a count's mosaic, or return why that cannot be done."""
        if (mosaic := find_mosaic(counts)) is None:
            text = tr(
                "The mosaic {} was not found as it was counted. If it has moved, open it in QGIS, and no other of its "
                "name. If other imagery was saved over it, put it back. If you only exported it again, count it again "
                "into the same folder, which keeps your hand work."
            )
            return text.format(PureWindowsPath(counts.record.input).name)
        try:
            page = make(mosaic)
        except OSError as error:
            return str(error)
        page.ended.connect(end)
        self.open_page(page, mosaic)
        return ""

    def open_page(self, page: MarkingPage, layer: QgsMapLayer) -> None:
        """Show a page, which ends if `layer` is taken off the map."""
        self._iface.messageBar().clearWidgets()
        self.page, self._marked_layer = page, layer.id()
        self.setCurrentIndex(self.addWidget(_scrolling(page)))
        page.tool.take_map()

    def _end_teaching(self, teacher: Teacher, form: Form, count: bool) -> None:
        model, state = teacher.lesson.model, teacher.lesson.state
        self.close_page()
        if model:
            form.model.choose(model)
            form.model.list_models()
            form.length.box.setValue(state.length_cm or 0)
            form.pixel_size.setValue(state.pixel_cm or 0)
        self.taught.emit(count)

    def _end_correcting(self, counts: Counts) -> None:
        self.close_page()
        self._job.start("review", {"COUNTS": str(counts.path)}, lambda _, warnings: self.corrected.emit(warnings))

    def _end_checking(self, path: str, finished: bool) -> None:
        self.close_page()
        if finished and open_results(path).plots_left():
            self.check(path, False)
        else:
            self.checked.emit()


def _scrolling(content: QWidget) -> QgsScrollArea:
    scroll = QgsScrollArea()
    scroll.setWidget(content)
    scroll.setWidgetResizable(True)
    scroll.setVerticalOnly(True)
    scroll.setFrameShape(QFrame.Shape.NoFrame)
    return scroll
