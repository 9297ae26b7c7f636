"""The menu's steps that ask their questions in Processing's own dialogs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis import processing
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices

from ..common import Setting
from .form import Form

Outputs = dict[str, Any]


def draft_table() -> None:
    """Ask for a folder of flights, and open their table in the spreadsheet, where it is to be corrected."""

    def open_table(outputs: Outputs) -> None:
        Setting.SURVEY_TABLE.set(outputs["OUTPUT"])
        QDesktopServices.openUrl(QUrl.fromLocalFile(outputs["OUTPUT"]))

    _run("draft", {}, open_table)


def count_survey(form: Form, show: Callable[[str], None]) -> None:
    """Ask for a survey table, beginning from the form's choices, and have its season shown."""
    table, project = Setting.SURVEY_TABLE.get(), QgsProject.instance()
    parameters = {
        "TABLE": table if Path(table).is_file() else None,
        "ZONES": form.zones.currentLayer(),
        "EXCLUDE": form.exclude.currentLayer(),
        "MODEL": form.model.current(),
        "ANIMAL_LENGTH": form.length.box.value() or None,
        "OUTPUT_FOLDER": str(form.results_folder()),
    }
    known = set(project.mapLayers())

    def show_season(outputs: Outputs) -> None:
        # Processing has loaded the outlines alone, and they would stand in the way of the whole result.
        added = {key: layer for key, layer in project.mapLayers().items() if key not in known}
        project.removeMapLayers([key for key, layer in added.items() if layer.source().startswith(outputs["SEASON"])])
        show(outputs["SEASON"])
        known.update(project.mapLayers())

    _run("survey", {name: value for name, value in parameters.items() if value is not None}, show_season)


def train(form: Form) -> None:
    """Ask for images and labels, and choose the model that they give."""

    def choose(outputs: Outputs) -> None:
        form.model.list_models()
        if not outputs["IS_WORSE"]:
            form.model.choose(outputs["OUTPUT"])

    _run("train", {}, choose)


def _run(algorithm: str, parameters: dict[str, Any], done: Callable[[Outputs], None]) -> None:
    """Show an algorithm's dialog, and call `done` as soon as a run succeeds, without waiting for it to be closed."""
    dialog = processing.createAlgorithmDialog(f"colonycount:{algorithm}", parameters)
    dialog.algorithmFinished.connect(lambda succeeded, outputs: done(outputs) if succeeded else None)
    dialog.exec()
