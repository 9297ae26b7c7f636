"""`colonycount:train`."""

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
)

from ..common import tr
from ..engine.interpreters import Support
from .base import Algorithm, Parameters, add_labels
from .command import Command


class TrainModel(Algorithm):
    """Fine-tunes a model on labelled points."""

    def name(self) -> str:
        """Return the id."""
        return "train"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Train a model")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Teaches a model from a point on each animal, inside areas in which every animal is labelled. Areas "
            "whose split field says val are held out and scored; without any, every sixth tile is.\n"
            "A run that is cancelled goes on from its checkpoint when it is started again with the same output."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.add_label_parameters()
        self.add_model_parameters(tr("Model to start from (penguins if empty)"))
        self.addParameter(
            QgsProcessingParameterNumber(
                "MINUTES", tr("Minutes"), QgsProcessingParameterNumber.Type.Double, 10, minValue=0.1
            )
        )
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", tr("New model"), tr("Models (*.ccmodel)")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback, Support.TRAINING)
        add_labels(command)
        command.add_model("--from")
        command.add("--minutes", command.value("Double", "MINUTES"))
        command.add("--out", command.path("FileOutput", "OUTPUT"))
        result = command.run("train").results[0]
        for errors in result["card"]["errors"].values():
            feedback.pushInfo(tr("On {areas} held-out tiles: MAE {mae:.1f}, RMSE {rmse:.1f}").format(**errors))
        return {"OUTPUT": result["model_path"]}
