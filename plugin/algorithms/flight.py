"""`colonycount:countflight`, `colonycount:stitch` and `colonycount:transects`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ..common import tr
from .base import Algorithm, Parameters, load_with_style
from .command import Command


class StitchFlight(Algorithm):
    """Makes one picture of a flight's photographs."""

    def name(self) -> str:
        """Return the id."""
        return "stitch"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Stitch a flight's photographs")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Makes one picture of a folder of geotagged photographs, in which each piece of ground comes from one "
            "photograph. It can be counted, checked and taught on like any mosaic. The ground must be nearly level.\n"
            "The advanced parameters supply tags that the photographs lack."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        folder, decimal = QgsProcessingParameterFile.Behavior.Folder, QgsProcessingParameterNumber.Type.Double
        self.addParameter(QgsProcessingParameterFile("INPUT", tr("Folder of one flight's photographs"), folder))
        self.add_own_parameters()
        for name, label in (
            ("HEIGHT", tr("Height above the ground in m (--height)")),
            ("FOCAL_LENGTH", tr("Focal length in mm, as on a 35 mm camera (--focal-length)")),
            ("HEADING", tr("Compass direction of the photographs' tops (--heading)")),
        ):
            self.add_advanced(QgsProcessingParameterNumber(name, label, decimal, optional=True, minValue=0))
        self.add_advanced(
            QgsProcessingParameterFile("POSITIONS", tr("Table of positions (--positions)"), optional=True)
        )
        self.add_advanced(
            QgsProcessingParameterString("CAMERA", tr("Camera, such as thermal (--camera)"), optional=True)
        )
        self.add_results_folder()
        self.addOutput(QgsProcessingOutputFile("PICTURE", tr("Stitched picture")))

    def add_own_parameters(self) -> None:
        """Add what an algorithm needs besides the flight."""

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        _add_flight(command)
        return _picture_outputs(Path(command.run("stitch").results[0]["picture_path"]), context)


class CountFlight(StitchFlight):
    """Stitches a flight and counts it."""

    def name(self) -> str:
        """Return the id."""
        return "countflight"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Count a flight's photographs")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Counts a folder of geotagged photographs as one result, with each piece of ground counted once. The "
            "ground must be nearly level. A warning says where relief or movement makes the count unsafe.\n"
            "The advanced parameters supply tags that the photographs lack."
        )

    def add_own_parameters(self) -> None:
        """Add the parameters and outputs of a count."""
        self.add_polygons("ZONES", tr("Zones"))
        self.add_polygons("EXCLUDE", tr("Ground to exclude"))
        self.add_model()
        self.addParameter(QgsProcessingParameterBoolean("POINTS", tr("Mark each animal"), False))
        self.addOutput(QgsProcessingOutputFile("OUTPUT_COUNTS", tr("Counts")))
        self.addOutput(QgsProcessingOutputNumber("ABUNDANCE", tr("Animals in the whole flight")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        _add_flight(command)
        command.add_features("--zones", "ZONES")
        command.add_features("--exclude", "EXCLUDE")
        command.add_model()
        command.add("--points", command.value("Boolean", "POINTS"))
        result = command.run("count").results[0]
        if not result["photographs"]:
            raise QgsProcessingException(tr("The folder holds mosaics, not a flight. Use Count a folder of mosaics."))
        feedback.pushInfo(result["photographs"]["summary"])
        outputs = _picture_outputs(Path(result["input"]), context)
        _load_above(context, result["density_path"], tr("Density"), 2)
        _load_above(context, result["counts_path"], tr("Counts"), 3)
        return outputs | {"OUTPUT_COUNTS": result["counts_path"], "ABUNDANCE": result["abundance"]}


class EstimateFromTransects(Algorithm):
    """Estimates a study area from strips across it."""

    def name(self) -> str:
        """Return the id."""
        return "transects"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Estimate an area from transects")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Gives the density and total of a study area of which only strips were flown, with a 95% interval from "
            "the variation between the strips. If the count has been checked, the figures are corrected by the check "
            "and allow for its error too.\nThe strips are the straight legs of the flight, unless you draw them."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.addParameter(QgsProcessingParameterFile("COUNTS", tr("Counts"), extension="gpkg"))
        self.add_polygons("AREA", tr("Study area"), optional=False)
        self.add_polygons("STRIPS", tr("A polygon around each strip"))
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", tr("Table"), tr("Tables (*.csv)")))
        self.addOutput(QgsProcessingOutputString("STATUS", tr("Whether the figures are checked")))
        for name, label in (("ESTIMATE", tr("Total")), ("LOW", tr("Lower limit")), ("HIGH", tr("Upper limit"))):
            self.addOutput(QgsProcessingOutputNumber(name, label))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        command.add_files([command.path("File", "COUNTS")])
        command.add_features("--area", "AREA")
        command.add_features("--strips", "STRIPS")
        command.add("--out", command.path("FileOutput", "OUTPUT"))
        (result,) = command.run("transects").results
        total = result["checked"] or result["by_model"]
        feedback.pushInfo(result["summary"])
        figures = {name.upper(): animals for name, animals in total.items()}
        return figures | {"STATUS": result["status"], "OUTPUT": result["table_path"]}


def _add_flight(command: Command) -> None:
    command.add_files([command.path("File", "INPUT")])
    command.add("--out", command.path("String", "OUTPUT_FOLDER"))
    for option, name, unit in (("--height", "HEIGHT", "m"), ("--focal-length", "FOCAL_LENGTH", "mm")):
        length = command.value("Double", name)
        command.add(option, length and f"{length:f}{unit}")
    command.add_number("--heading", "Double", "HEADING")
    command.add("--positions", command.value("File", "POSITIONS") and command.path("File", "POSITIONS"))
    command.add("--camera", command.value("String", "CAMERA"))


def _picture_outputs(picture: Path, context: QgsProcessingContext) -> Parameters:
    _load_above(context, str(picture), picture.stem, 0)
    _load_above(context, f"{picture.with_suffix('.gpkg')}|layername=photographs", tr("Photographs"), 1)
    return {"PICTURE": str(picture), "OUTPUT_FOLDER": str(picture.parent)}


def _load_above(context: QgsProcessingContext, source: str, name: str, rank: int) -> None:
    load_with_style(context, source, name)
    context.layerToLoadOnCompletionDetails(source).layerSortKey = rank
