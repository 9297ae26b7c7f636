"""`colonycount:train`."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ..common import tr
from ..engine.interpreters import Support
from ..models import remember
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
            "Teaches a model from a point or box on each animal, inside areas in which every animal is labelled. Areas "
            "whose split field says val are held out; without any, a seventh of the ground is. The old and the new "
            "model are compared there.\n"
            "A run that is cancelled goes on when it is started again with the same output, or gives its best model "
            "so far with 'Finish a cancelled run'."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.add_label_parameters()
        self.add_advanced(
            QgsProcessingParameterFile(
                "CHECKED", tr("A count whose plots and reviewed ground are labels too"), extension="gpkg", optional=True
            )
        )
        self.add_model_parameters(tr("Model to start from (the one that suits the labels if empty)"))
        minutes, kinds = tr("Minutes, at most (as the labels need if empty)"), QgsProcessingParameterNumber.Type
        self.addParameter(QgsProcessingParameterNumber("MINUTES", minutes, kinds.Double, optional=True, minValue=0.1))
        self.add_advanced(QgsProcessingParameterNumber("STEPS", tr("Steps"), kinds.Integer, optional=True, minValue=1))
        for name, label in (
            ("ANIMAL", tr("What the model counts, such as terns")),
            ("SCIENTIFIC_NAME", tr("Scientific name, or class=name; class=name")),
            ("LIFE_STAGE", tr("Life stage, or class=stage; class=stage")),
        ):
            self.add_advanced(QgsProcessingParameterString(name, label, optional=True))
        self.add_advanced(QgsProcessingParameterBoolean("FINISH", tr("Finish a cancelled run"), False))
        self.add_lasting(
            QgsProcessingParameterFileDestination("OUTPUT", tr("New model"), tr("Models (*.ccmodel)")),
            "my_model.ccmodel",
        )
        self.addOutput(QgsProcessingOutputString("VERDICT", tr("Before and after")))
        self.addOutput(QgsProcessingOutputBoolean("IS_WORSE", tr("The new model is worse")))
        self.addOutput(QgsProcessingOutputString("STARTED_FROM", tr("The model that it started from")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback, Support.TRAINING)
        add_labels(command)
        command.add("--labels", command.value("File", "CHECKED") and command.path("File", "CHECKED"))
        command.add_model("--from")
        command.add_number("--minutes", "Double", "MINUTES")
        command.add_number("--steps", "Int", "STEPS")
        command.add("--animal", command.value("String", "ANIMAL"))
        for option, name in (("--scientific-name", "SCIENTIFIC_NAME"), ("--life-stage", "LIFE_STAGE")):
            for text in command.value("String", name).split(";"):
                command.add(option, text.strip())
        command.add("--finish", command.value("Boolean", "FINISH"))
        command.add("--out", command.path("FileOutput", "OUTPUT"))
        result = command.run("train").results[0]
        remember(result["model_path"])
        feedback.pushInfo(verdict(result))
        return {
            "OUTPUT": result["model_path"],
            "VERDICT": verdict(result),
            "IS_WORSE": result["is_worse"],
            "STARTED_FROM": (result["card"]["training"].get("started_from") or {}).get("name", ""),
        }


def verdict(result: dict[str, Any]) -> str:
    """Say how the old and the new model do on what was held out."""
    if not result["after"]:
        return tr("There was too little ground to hold any out, so the model is not scored.")
    lines = [tr("Held-out areas: {areas}, with {true:,.0f} animals.").format(**result["after"])]
    for title, errors in ((tr("Before"), result["before"]), (tr("After"), result["after"])):
        if errors:
            lines.append(tr("{}: {predicted:,.0f} counted, {mae:.1f} off in each.").format(title, **errors))
    return "\n".join(lines)
