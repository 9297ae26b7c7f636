"""`colonycount:evaluate`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputNumber,
)

from ..common import tr
from .base import Algorithm, Parameters, add_labels
from .command import Command


class EvaluateModel(Algorithm):
    """Scores a model against labelled points."""

    def name(self) -> str:
        """Return the id."""
        return "evaluate"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Evaluate a model")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Compares a model's counts with labelled points in each labelled area. Gives the mean absolute error "
            "(MAE), the root mean square error (RMSE) and the error of the total, with a table and a plot.\n"
            "If the areas have a field named split, only those marked val are scored. Score only ground that the "
            "model was not trained on."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.add_label_parameters()
        self.add_model_parameters()
        self.add_results_folder()
        self.addOutput(QgsProcessingOutputNumber("MAE", tr("Mean absolute error")))
        self.addOutput(QgsProcessingOutputNumber("RMSE", tr("Root mean square error")))
        self.addOutput(QgsProcessingOutputNumber("TOTAL_ERROR_PCT", tr("Error of the total (%)")))
        self.addOutput(QgsProcessingOutputFile("TABLE_PATH", tr("Table")))
        self.addOutput(QgsProcessingOutputFile("PLOT_PATH", tr("Plot")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        add_labels(command)
        command.add_model()
        out = command.path("String", "OUTPUT_FOLDER")
        command.add("--out", out)
        result = command.run("evaluate").results[0]
        for level, errors in result["levels"].items():
            feedback.pushInfo(
                tr("{} animals: MAE {mae:.1f} and RMSE {rmse:.1f} in {areas} areas").format(level, **errors)
            )
        names = ("MAE", "RMSE", "TOTAL_ERROR_PCT", "TABLE_PATH", "PLOT_PATH")
        return {"OUTPUT_FOLDER": str(out)} | {name: result[name.lower()] for name in names}
