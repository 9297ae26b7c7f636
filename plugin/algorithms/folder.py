"""`colonycount:countfolder`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputNumber,
)

from ..common import tr
from .base import Algorithm, Parameters
from .command import Command


class CountFolder(Algorithm):
    """Counts every mosaic in a folder into one table."""

    def name(self) -> str:
        """Return the id."""
        return "countfolder"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Count a folder of mosaics")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Counts every mosaic in a folder, and writes one table, summary.csv, with a row for each mosaic and zone. "
            "A file that cannot be counted is listed there with the reason, and the others go on.\n"
            "Run again into the same output folder, it counts only the mosaics whose file, model or zones have "
            "changed. Where mosaics overlap, use Count a survey, which counts shared ground once."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.add_folder_parameters()
        self.add_polygons("ZONES", tr("Zones"))
        self.add_polygons("EXCLUDE", tr("Ground to exclude"))
        self.add_model_parameters()
        self.add_results_folder()
        self.addOutput(QgsProcessingOutputFile("SUMMARY", tr("Summary table")))
        self.addOutput(QgsProcessingOutputNumber("COUNTED", tr("Mosaics counted now")))
        self.addOutput(QgsProcessingOutputNumber("REUSED", tr("Mosaics unchanged since they were counted")))
        self.addOutput(QgsProcessingOutputNumber("FAILED", tr("Files that could not be counted")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        out = command.path("String", "OUTPUT_FOLDER")
        add_mosaics(command)
        command.add_features("--zones", "ZONES")
        command.add_features("--exclude", "EXCLUDE")
        command.add_model()
        command.add_pixel_size()
        command.add("--out", out)
        command.add("--skip-finished")
        outcome = command.run("count")
        reused = sum(result["reused"] for result in outcome.results)
        return {
            "OUTPUT_FOLDER": str(out),
            "SUMMARY": outcome.summary_path,
            "COUNTED": len(outcome.results) - reused,
            "REUSED": reused,
            "FAILED": len(outcome.errors),
        }


def add_mosaics(command: Command, *options: str) -> None:
    """Pass on the mosaics that the parameters of `add_folder_parameters` name. `options` are those of `list`."""
    scope = "--subfolders" if command.value("Boolean", "SUBFOLDERS") else "--no-subfolders"
    listing = command.ask("list", str(command.path("File", "INPUT")), scope, *options)
    command.add_files([Path(result["input"]) for result in listing.results])
