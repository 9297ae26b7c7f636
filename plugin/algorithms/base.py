"""What the algorithms share: naming, common parameters, and loading their outputs."""

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputFile,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
)
from qgis.PyQt.QtGui import QIcon

from ..common import free_name, icon, results_folder, tr
from ..engine.launcher import Outcome
from ..models import shipped_models
from .command import Command
from .inputs import AlgorithmWithInputs

Parameters = dict[str, Any]
# The engine's answers, in the order of each parameter's choices. The first leaves it to the file.
_DRAWN_ON = ("", "turned", "stored")
_BOX_ORIGINS = ("", "corner", "centre")


class _ModelParameter(QgsProcessingParameterFile):
    """A file, or the name of a shipped model, which QGIS's dialogs would refuse as a file that is not there."""

    def clone(self) -> "_ModelParameter":
        return _ModelParameter(self.name(), self.description(), optional=True)

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        is_shipped = isinstance(value, str) and value in shipped_models()
        return is_shipped or bool(super().checkValueIsAcceptable(value, context))


class Algorithm(AlgorithmWithInputs):
    """An algorithm that runs the engine."""

    def createInstance(self) -> "Algorithm":
        """Return a fresh copy, as Processing needs for each run."""
        return type(self)()

    def icon(self) -> QIcon:
        """Return the plugin's icon."""
        return icon()

    def add_advanced(self, parameter: QgsProcessingParameterDefinition) -> None:
        """Add a parameter that most users leave alone."""
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.addParameter(parameter)

    def add_lasting(self, destination: QgsProcessingParameterDefinition, name: str = "") -> None:
        """Add an output whose dialog proposes the folder of results, or a free name in it.

        Processing would propose a temporary one, which QGIS deletes as it closes, with any hand work in it.
        """
        folder = results_folder()
        destination.setGuiDefaultValueOverride(str(free_name(folder / name) if name else folder))
        self.addParameter(destination)

    def add_results_folder(self) -> None:
        """Add OUTPUT_FOLDER."""
        self.add_lasting(QgsProcessingParameterFolderDestination("OUTPUT_FOLDER", tr("Results")))

    def add_polygons(self, name: str, label: str, optional: bool = True) -> None:
        """Add a source of polygons, or of closed paths."""
        kinds = [QgsProcessing.SourceType.TypeVectorPolygon, QgsProcessing.SourceType.TypeVectorLine]
        self.addParameter(QgsProcessingParameterFeatureSource(name, label, kinds, optional=optional))

    def add_model(self, label: str = "") -> None:
        """Add MODEL and ANIMAL_LENGTH."""
        label = label or tr("Model: animals, seals or a file (penguins if empty)")
        self.addParameter(_ModelParameter("MODEL", label, optional=True))
        length_label = tr("Animal length in cm, for the model animals")
        self.addParameter(
            QgsProcessingParameterNumber(
                "ANIMAL_LENGTH", length_label, QgsProcessingParameterNumber.Type.Double, optional=True, minValue=0
            )
        )

    def add_model_parameters(self, label: str = "") -> None:
        """Add MODEL, ANIMAL_LENGTH and PIXEL_SIZE."""
        self.add_model(label)
        pixel_label = tr("Pixel size in cm, for images without georeferencing")
        self.add_advanced(
            QgsProcessingParameterNumber(
                "PIXEL_SIZE", pixel_label, QgsProcessingParameterNumber.Type.Double, optional=True, minValue=0
            )
        )

    def add_support(self) -> None:
        """Add SUPPORT, whose choices are the levels of `Support`."""
        self.addParameter(QgsProcessingParameterEnum("SUPPORT", tr("What to install"), support_names(), defaultValue=0))

    def add_folder_parameters(self) -> None:
        """Add INPUT and SUBFOLDERS."""
        self.addParameter(
            QgsProcessingParameterFile("INPUT", tr("Folder of mosaics"), QgsProcessingParameterFile.Behavior.Folder)
        )
        self.addParameter(QgsProcessingParameterBoolean("SUBFOLDERS", tr("Look in its subfolders too"), True))

    def add_label_parameters(self) -> None:
        """Add the images, and LABELS, LABEL_FILE, AREAS, WHOLE_IMAGES, CLASS_FIELD and the answers."""
        self.add_image_parameters()
        self.addParameter(
            QgsProcessingParameterFeatureSource(
                "LABELS", tr("A point on each animal"), [QgsProcessing.SourceType.TypeVectorAnyGeometry], optional=True
            )
        )
        self.addParameter(
            QgsProcessingParameterFile("LABEL_FILE", tr("Or a file of labels, in any format"), optional=True)
        )
        self.add_polygons("AREAS", tr("Areas in which every animal is labelled"))
        self.addParameter(QgsProcessingParameterBoolean("WHOLE_IMAGES", tr("Each image is labelled all over"), False))
        self.add_class_field()
        self.add_answer_parameters()

    def add_answer_parameters(self) -> None:
        """Add DRAWN_ON and BOX_ORIGIN, for what a file of labels cannot show."""
        unsaid = tr("As the file shows")
        ways = [unsaid, tr("Turned, as a photo viewer shows them"), tr("Stored, as QGIS shows them")]
        self.add_advanced(
            QgsProcessingParameterEnum("DRAWN_ON", tr("Drawn on photographs that were"), ways, defaultValue=0)
        )
        origins = [unsaid, tr("Corner"), tr("Centre")]
        self.add_advanced(QgsProcessingParameterEnum("BOX_ORIGIN", tr("Box origin"), origins, defaultValue=0))

    def add_image_parameters(self) -> None:
        """Add INPUTS and PHOTOS."""
        self.addParameter(
            QgsProcessingParameterMultipleLayers(
                "INPUTS", tr("Mosaics"), QgsProcessing.SourceType.TypeRaster, optional=True
            )
        )
        self.addParameter(
            QgsProcessingParameterFile(
                "PHOTOS", tr("Or a folder of photographs"), QgsProcessingParameterFile.Behavior.Folder, optional=True
            )
        )

    def add_class_field(self) -> None:
        """Add CLASS_FIELD."""
        label = tr("Field of classes, or none (class, label or category if empty)")
        self.add_advanced(QgsProcessingParameterString("CLASS_FIELD", label, optional=True))

    def add_count_outputs(self) -> None:
        """Add OUTPUT_COUNTS and the figures that come with it."""
        self.add_lasting(
            QgsProcessingParameterVectorDestination(
                "OUTPUT_COUNTS", tr("Counts"), QgsProcessing.SourceType.TypeVectorPolygon
            ),
            "mosaic_counts.gpkg",
        )
        self.addOutput(QgsProcessingOutputNumber("ABUNDANCE", tr("Animals in the whole mosaic")))
        self.addOutput(QgsProcessingOutputNumber("INSIDE_ZONES", tr("Animals inside the zones")))
        self.addOutput(QgsProcessingOutputNumber("SURVEYED_M2", tr("Surveyed area (m²)")))
        self.addOutput(QgsProcessingOutputBoolean("IS_MINIMUM", tr("Animals reach the edge")))
        self.addOutput(QgsProcessingOutputString("DEVICE", tr("Device")))
        self.addOutput(QgsProcessingOutputFile("SUMMARY", tr("Summary table")))


def support_names() -> list[str]:
    """Name the levels of `Support`."""
    return [
        tr("Counting"),
        tr("Counting and video"),
        tr("Everything, with training"),
        tr("Everything, with GPU support"),
    ]


def add_images(command: Command) -> bool:
    """Pass on the parameters of `add_image_parameters`, and say whether there were any."""
    layers, folder = command.add_rasters("INPUTS"), command.value("File", "PHOTOS")
    command.add_files([Path(folder)] if folder else [])
    return bool(layers or folder)


def add_answers(command: Command) -> None:
    """Pass on the parameters of `add_answer_parameters`."""
    command.add("--drawn-on", _DRAWN_ON[command.value("Enum", "DRAWN_ON")])
    command.add("--box-origin", _BOX_ORIGINS[command.value("Enum", "BOX_ORIGIN")])


def add_labels(command: Command) -> None:
    """Pass on the parameters of `add_label_parameters`."""
    file, layers = command.value("File", "LABEL_FILE"), command.inputs.rasters["INPUTS"]
    if not add_images(command) or not (file or "LABELS" in command.inputs.features):
        raise QgsProcessingException(tr("Choose both the images and their labels."))
    if len(layers) == 1:
        command.add_crs(layers[0])
    command.add_features("--labels", "LABELS")
    command.add("--labels", file and Path(file).absolute())
    command.add("--whole-images", command.value("Boolean", "WHOLE_IMAGES"))
    command.add("--class-field", command.value("String", "CLASS_FIELD"))
    add_answers(command)
    command.add_features("--labelled-areas", "AREAS")
    command.add_pixel_size()


def add_counts_file(command: Command) -> None:
    """Pass on OUTPUT_COUNTS. The summary table goes beside it."""
    counts = command.path("OutputLayer", "OUTPUT_COUNTS")
    if counts.suffix.lower() != ".gpkg":
        raise QgsProcessingException(
            tr("The counts have several layers, so {} must be a .gpkg file.").format(counts.name)
        )
    command.add("--counts-file", counts)
    command.add("--out", counts.parent)


def count_outputs(outcome: Outcome, context: QgsProcessingContext, group: str) -> Parameters:
    """Return a count's outputs."""
    result = outcome.results[0]
    outputs = {
        name: result[name.lower()] for name in ("ABUNDANCE", "INSIDE_ZONES", "SURVEYED_M2", "IS_MINIMUM", "DEVICE")
    }
    outputs |= {
        "OUTPUT_DENSITY": result["density_path"],
        "OUTPUT_COUNTS": result["counts_path"],
        "SUMMARY": outcome.summary_path,
    }
    return load_written(outputs, context, group)


def load_written(outputs: Parameters, context: QgsProcessingContext, group: str = "") -> Parameters:
    """Have Processing load the files that were really written, with their styles, and return the outputs."""
    # A name that was taken got a number, and the file of the name that was asked for is an earlier result.
    for path, details in context.layersToLoadOnCompletion().items():
        if details.outputName in outputs and not details.groupName:
            details = QgsProcessingContext.LayerDetails(details)
            details.groupName = group
            details.layerSortKey = int(details.outputName == "OUTPUT_COUNTS")
            details.setPostProcessor(_Styler.new())
            others = {
                key: QgsProcessingContext.LayerDetails(value)
                for key, value in context.layersToLoadOnCompletion().items()
                if key != path
            }
            context.setLayersToLoadOnCompletion(others | {outputs[details.outputName]: details})
    return outputs


def load_with_style(context: QgsProcessingContext, source: str, name: str) -> None:
    """Have Processing put a file that is no declared output on the map."""
    details = QgsProcessingContext.LayerDetails(name, context.project())
    details.forceName = True
    details.setPostProcessor(_Styler.new())
    context.addLayerToLoadOnCompletion(source, details)


class _Styler(QgsProcessingLayerPostProcessorInterface):
    """Processing loads layers without the styles that are stored with them."""

    _alive: list["_Styler"] = []

    @classmethod
    def new(cls) -> "_Styler":
        # Processing holds only the C++ half; the Python half must be kept here until it has run.
        cls._alive.append(cls())
        return cls._alive[-1]

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()
