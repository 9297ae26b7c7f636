"""The dock panel: from the form, through set-up if it is needed, to the results."""

from __future__ import annotations

import html
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsMapLayer, QgsProject, QgsReferencedRectangle
from qgis.gui import QgisInterface, QgsCollapsibleGroupBoxBasic, QgsDockWidget
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from ..common import NAME, is_temporary, path_of, tr
from ..counts import Counts, SeasonCounts, open_results
from ..engine.interpreters import Support, built_environment, find_engine
from ..engine.process import EngineError
from .check_controls import CheckControls
from .flight import add_flight
from .form import Form
from .hand_in import HandIn
from .job import JobBar
from .layers import add_result, reload_result, shown_result, take_crs_of_imagery
from .marking.page import MarkingPage
from .missing_tags import ask_for_tag, explain_positions
from .printing.layout import update_layouts
from .printing.map_layers import drop_unused_layers
from .results import Results
from .sessions import Sessions
from .setup_dialog import SetupDialog
from .steps import Steps
from .widgets import button, plain_label, show_text, tool_button

_TALL_WINDOW, _TITLE_WIDTH = 900, 210
_PROBLEM = "QLabel { border: 2px solid #d65253; padding: 2px }"


class Panel(QgsDockWidget):
    """The whole job in one place."""

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(NAME, iface.mainWindow())
        self.setObjectName("colonycount_dock")
        self._iface = iface
        self._after_setup: Callable[[], None] | None = None
        self._counts_path = ""
        self.form, self.job, self.problem = Form(iface), JobBar(), plain_label()
        self.checks, self.hand_in, self.results = CheckControls(self.job), HandIn(iface, self.job), Results(iface)
        self.setup = SetupDialog(self)
        self.count_button = button(tr("Count colony"), self.count)
        open_button = tool_button("/mActionFileOpen.svg", tr("Open an earlier count"), self._browse)
        setup_button = tool_button("/mActionOptions.svg", tr("Set-up and diagnostics"), self.offer_setup)
        self.steps = Steps([self.count_button, open_button, setup_button], self.checks, self.hand_in)
        self._gpu_button = button(tr("Add GPU support…"), lambda: self.offer_setup(Support.GPU))
        self.form_box = QgsCollapsibleGroupBoxBasic(tr("What to count"))
        # To scroll, it would run the event loop in the middle of our own steps.
        self.form_box.setScrollOnExpand(False)
        QVBoxLayout(self.form_box).addWidget(self.form)
        layout = QVBoxLayout(home := QWidget())
        # Progress and problems come first, where an open form cannot push them off a small screen.
        for widget in (self.job, self.problem, self.form_box, self.steps, self._gpu_button, self.results):
            layout.addWidget(widget, 100 if widget is self.results else 0)
        layout.addStretch(1)
        self._gpu_button.hide()
        self.problem.setStyleSheet(_PROBLEM)
        self.problem.hide()
        self.sessions = Sessions(iface, self.job, home)
        self.setWidget(self.sessions)
        self._connect()
        # The toolbar's button makes the panel too, and its count goes first.
        QTimer.singleShot(0, self._follow_project)

    def _connect(self) -> None:
        self.job.busy_changed.connect(self.steps.set_busy)
        self.job.busy_changed.connect(lambda busy: busy and self.problem.hide())
        for source in (self.job, self.sessions, self.hand_in):
            source.failed.connect(self._show_problem)
        for signal in (self.form_box.collapsedStateChanged, self.form.mosaic.layerChanged, self.form.model.changed):
            signal.connect(self._name_form)
        self.job.cancelled.connect(self._show_again)
        self.form.flight_wanted.connect(self.choose_flight)
        self.setup.ready.connect(self._resume)
        self.steps.teach_button.clicked.connect(lambda: self.teach())
        self.steps.correct_button.clicked.connect(lambda: self.correct())
        self.checks.counting_wanted.connect(lambda outline_group: self.sessions.check(self._counts_path, outline_group))
        self.checks.estimated.connect(self._show)
        self.sessions.training_wanted.connect(lambda: self.offer_setup(Support.TRAINING))
        self.sessions.taught.connect(self._end_teaching)
        self.sessions.corrected.connect(self._show)
        self.sessions.checked.connect(self._refresh)
        self.sessions.learning_wanted.connect(self.checks.learn)
        project = QgsProject.instance()
        self._project_signals = [
            (project.aboutToBeCleared, self._forget_project),
            (project.readProject, self._follow_project),
            (project.layersWillBeRemoved["QStringList"], self.sessions.end_if_removed),
            (project.layoutManager().layoutRemoved, self._layout_removed),
        ]
        for signal, slot in self._project_signals:
            signal.connect(slot)

    @property
    def page(self) -> MarkingPage | None:
        """What has taken the panel's place, if anything."""
        return self.sessions.page

    def count(self) -> None:
        """Count what the form says, after set-up if there is no engine yet."""
        if not self._is_ready() or not self._has_engine(self.count):
            return
        # An earlier total must not pass for this run's if it fails.
        self._hide_result()
        self.job.start("count", self.form.take_parameters(), self._counted)

    def choose_flight(self) -> None:
        """Ask for a folder of photographs, and count it."""
        if folder := QFileDialog.getExistingDirectory(self, tr("Choose the folder of one flight's photographs")):
            self.count_flight(folder)

    def count_flight(self, folder: str, tags: dict[str, float] | None = None) -> None:
        """Stitch a flight, and count its picture. If the model will not do, the picture is there to teach on.

        `tags` are what the user has said of the photographs.
        """
        given = tags or {}

        def explain(reason: str) -> None:
            if not ask_for_tag(self, self.job.error_code, given, partial(self.count_flight, folder)):
                self._show_problem(explain_positions(self.job.error_code) or reason)

        def count(outputs: dict[str, Any], _: list[str]) -> None:
            if (picture := add_flight(self.form.results_folder(), Path(outputs["PICTURE"]))) is not None:
                self.form.mosaic.setLayer(picture)
                # The view was of something else.
                self.form.area.setCurrentIndex(0)
                self.count()
                self._iface.mapCanvas().setReferencedExtent(_extent(picture))

        if not self.job.busy and self.page is None and self._has_engine(partial(self.count_flight, folder, tags)):
            self._hide_result()
            parameters = {"INPUT": folder, "OUTPUT_FOLDER": str(self.form.results_folder()), **given}
            self.job.start("stitch", parameters, count, failed=explain)

    def teach(self) -> None:
        """Go on teaching a model on the mosaic, or begin."""
        if self._is_ready() and self._has_engine(self.teach):
            shown = open_results(self._counts_path).parts if Path(self._counts_path).is_file() else []
            self.sessions.teach(self.form, shown)

    def correct(self) -> None:
        """Sweep the zone or survey that is selected in the table, or else everything."""
        if not self.job.busy and self.page is None:
            self.sessions.correct(open_results(self._counts_path), self.results.chosen())

    def follow_edits(self, path: str) -> None:
        """Bring a count's figures up to date with edits that were made with QGIS's own tools, and show them."""
        sources = map(path_of, QgsProject.instance().mapLayers().values())
        # The project or the plugin may have been closed while this waited.
        if not self._project_signals or Path(path) not in sources:
            return
        if self.job.busy or self.page is not None:
            QTimer.singleShot(500, partial(self.follow_edits, path))
            return
        self.open_count(path)
        if not any(part.reviewed() for part in open_results(path).parts):
            text = tr("Dots are the count only on reviewed ground. Click Correct dots to sign yours off.")
            self._tell(text, Qgis.MessageLevel.Info)

    def open_count(self, path: str) -> None:
        """Show an earlier count, to look at it or to go on checking it."""
        if self.job.busy or self.page is not None:
            return
        try:
            counts = open_results(path)
        except ValueError as error:
            self._show_problem(str(error))
            return
        self._counts_path = path
        was_empty = not QgsProject.instance().count()
        add_result(counts)
        self._refresh()
        if was_empty:
            # QGIS is about to take the uppermost layer's CRS. A season's is in degrees, which squashes the animals.
            QTimer.singleShot(0, self._look_at_imagery)

    def offer_setup(self, support: int = Support.COUNTING) -> None:
        """Open the set-up window."""
        self._after_setup = self._after_setup if self.setup.job.busy else None
        self.setup.offer(Support(support))

    def shut_down(self) -> None:
        """Stop the jobs, and let go of QGIS."""
        while self._project_signals:
            signal, slot = self._project_signals.pop()
            signal.disconnect(slot)
        self._counts_path = ""
        self.sessions.close_page()
        self.job.shut_down()
        self.checks.stop_learning()
        self.setup.job.shut_down()
        self.setup.close()
        self.form.shut_down()

    def _is_ready(self) -> bool:
        if self.job.busy or self.page is not None:
            return False
        if self.form.mosaic.currentLayer() is None:
            self._show_problem(tr("There is no mosaic to count. Drag one into QGIS first."))
            return False
        return True

    def _look_at_imagery(self) -> None:
        take_crs_of_imagery()
        # QGIS may have zoomed before it had a CRS, to an extent that mixes degrees with metres.
        if self._project_signals and self.page is None:
            self._iface.mapCanvas().zoomToFullExtent()

    def _name_form(self) -> None:
        """Keep in sight what the button would count, while the form is folded away."""
        choice = tr("{} on {}").format(Path(self.form.model.current()).stem, self.form.mosaic.currentText())
        short = self.fontMetrics().elidedText(choice, Qt.TextElideMode.ElideMiddle, _TITLE_WIDTH)
        is_named = self.form_box.isCollapsed() and self.form.mosaic.currentLayer() is not None
        self.form_box.setTitle(short.replace("&", "&&") if is_named else tr("What to count"))

    def _has_engine(self, again: Callable[[], None]) -> bool:
        """Say whether there is an engine. If not, offer set-up, after which the step is tried again."""
        try:
            engine, problem = find_engine(), ""
        except EngineError as error:
            engine, problem = None, str(error)
        if engine is None:
            self._after_setup = again
            self.setup.offer(Support.COUNTING, problem)
        return engine is not None

    def _end_teaching(self, count: bool) -> None:
        if count:
            self.form.points.setChecked(True)
            self.count()
            self._iface.mapCanvas().setReferencedExtent(_extent(self.form.mosaic.currentLayer()))

    def _resume(self) -> None:
        self._gpu_button.hide()
        again, self._after_setup = self._after_setup, None
        if again is not None:
            again()
        else:
            gpu = _gpu_name()
            self._tell(
                tr("The engine is ready, with the {}.").format(gpu) if gpu else tr("The engine is ready."),
                Qgis.MessageLevel.Success,
            )

    def _counted(self, outputs: dict[str, Any], warnings: list[str]) -> None:
        self._counts_path = outputs["OUTPUT_COUNTS"]
        add_result(self._show(warnings))
        self._gpu_button.setVisible(outputs["DEVICE"] == "cpu" and bool(shutil.which("nvidia-smi")) and not _gpu_name())
        self._tell(self.results.total.text(), Qgis.MessageLevel.Success)

    def _show(self, warnings: list[str]) -> Counts | SeasonCounts:
        counts = open_results(self._counts_path)
        reload_result(counts)
        update_layouts(counts)
        self.checks.set_count(counts)
        self.hand_in.set_count(counts)
        self.steps.follow(counts)
        # On a small screen the form would push the results out of sight.
        self.form_box.setCollapsed(self.form_box.isCollapsed() or self._iface.mainWindow().height() < _TALL_WINDOW)
        if is_temporary(counts.path):
            warnings = [
                tr("QGIS deletes these results when it closes. Count into a folder before you check."),
                *warnings,
            ]
        if isinstance(counts, SeasonCounts):
            self.results.show_season(counts, warnings)
        else:
            device = tr("CPU") if counts.record.device == "cpu" else _gpu_name() or tr("GPU")
            self.results.show_count(counts, device, warnings)
        return counts

    def _browse(self) -> None:
        path, _ = QFileDialog.getOpenFileName(
            self, tr("Open an earlier count"), self.form.folder.filePath(), tr("Counts (*.gpkg)")
        )
        if path:
            self.open_count(path)

    def _hide_result(self) -> None:
        self.results.hide()
        self.steps.follow(None)

    def _show_again(self) -> None:
        """Bring back the earlier count that a cancelled one had hidden, if it is still on the map."""
        if self.results.isHidden() and self.page is None and shown_result() == Path(self._counts_path):
            self._show([])

    def _layout_removed(self) -> None:
        # Not at once: a project that is being cleared removes its layouts and its layers itself.
        QTimer.singleShot(0, drop_unused_layers)

    def _forget_project(self) -> None:
        """Leave nothing of one project in the next."""
        self.sessions.leave_project()
        self.checks.stop_learning()
        self.job.busy_changed.emit(False)
        self._counts_path = ""
        self._hide_result()
        self.problem.hide()
        self.form_box.setCollapsed(False)

    def _follow_project(self) -> None:
        if self._project_signals and (path := shown_result()) and not self._counts_path:
            self.open_count(str(path))

    def _refresh(self) -> None:
        """Show the count, and bring its estimate up to date."""
        counts = self._show([])
        # An interval seen before the last plot tempts the person to stop when it looks narrow.
        is_drawn = any(part.record.draws for part in counts.parts)
        is_reviewed = any(part.reviewed() for part in counts.parts)
        if counts.record.estimated or is_reviewed or (is_drawn and not counts.plots_left()):
            self.checks.estimate()

    def _show_problem(self, reason: str) -> None:
        show_text(self.problem, reason)
        self.form_box.setCollapsed(self.form_box.isCollapsed() and self.results.isVisible())
        self._tell(reason, Qgis.MessageLevel.Critical)

    def _tell(self, text: str, level: Qgis.MessageLevel) -> None:
        self._iface.messageBar().pushMessage(NAME, html.escape(text, quote=False), level, 15)


def _gpu_name() -> str | None:
    built = built_environment()
    return built[1]["gpu"] if built else None


def _extent(layer: QgsMapLayer) -> QgsReferencedRectangle:
    return QgsReferencedRectangle(layer.extent(), layer.crs())
