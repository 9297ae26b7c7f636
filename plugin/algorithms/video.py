"""`colonycount:video` and `colonycount:videotrain`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputFile,
    QgsProcessingOutputNumber,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt, QTime

from ...core.results.schema import without_folders
from ..common import tr
from ..engine.interpreters import Support
from ..engine.launcher import Outcome
from ..station_tables import species_table, update_tables
from ..stations import FIELDS, hide_superseded, own_fields, save_stations
from .base import Algorithm, Parameters, load_with_style
from .command import Command
from .train import verdict


class CountInVideo(Algorithm):
    """Counts the clip of each camera station."""

    def name(self) -> str:
        """Return the id."""
        return "video"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Count in video")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Counts the fish in each camera station's video, and returns the stations with MaxN (of all species "
            "together), its time, MeanCount and the first arrival. Select a station to see its curve, and to confirm "
            "its MaxN by species.\n"
            "A station names a file or a folder, and a camera's chapters are joined. Its start and end are times in "
            "the recording, such as 2:30 and 62:30. With neither, the time on the seabed is found.\n"
            "Counting into the same folder again keeps what was confirmed, and skips what has not changed.\n"
            "A station whose video cannot be read keeps its row, with no count and with the reason."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        folder, number = QgsProcessingParameterFile.Behavior.Folder, QgsProcessingParameterNumber.Type.Double
        self.addParameter(
            QgsProcessingParameterFeatureSource(
                "STATIONS", tr("Camera stations"), [QgsProcessing.SourceType.TypeVectorPoint]
            )
        )
        self.addParameter(QgsProcessingParameterField("FIELD", tr("Field that names each video"), None, "STATIONS"))
        for name, label in (
            ("START_FIELD", tr("Field of the time when it reached the seabed (start if empty)")),
            ("END_FIELD", tr("Field of the time when it left (end if empty)")),
        ):
            self.addParameter(QgsProcessingParameterField(name, label, None, "STATIONS", optional=True))
        self.addParameter(
            QgsProcessingParameterFile(
                "VIDEOS", tr("Folder of videos (that of the stations if empty)"), folder, optional=True
            )
        )
        self.addParameter(QgsProcessingParameterFile("MODEL", tr("Model file (fish if empty)"), optional=True))
        self.addParameter(
            QgsProcessingParameterNumber(
                "RATE", tr("Frames to count a second (all if empty)"), number, optional=True, minValue=0
            )
        )
        self.add_advanced(
            QgsProcessingParameterNumber(
                "FPS", tr("Frame rate of folders of frames"), number, optional=True, minValue=0
            )
        )
        best = tr("Fullest frames to keep for confirming MaxN (5 if empty)")
        whole = QgsProcessingParameterNumber.Type.Integer
        self.add_advanced(QgsProcessingParameterNumber("BEST", best, whole, optional=True, minValue=1, maxValue=100))
        self.add_advanced(QgsProcessingParameterBoolean("JOIN", tr("Join all the videos in a station's folder"), False))
        self.addParameter(QgsProcessingParameterBoolean("OVERLAY", tr("Write videos with the density drawn on"), False))
        self.add_results_folder()
        self.addOutput(QgsProcessingOutputVectorLayer("OUTPUT", tr("Counted stations")))
        self.addOutput(QgsProcessingOutputFile("SUMMARY", tr("Summary table")))
        self.addOutput(QgsProcessingOutputFile("SPECIES", tr("Table of confirmed MaxN by species")))
        self.addOutput(QgsProcessingOutputNumber("FAILED", tr("Stations without a count")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback, Support.VIDEO)
        source, field = self.inputs.features.get("STATIONS"), command.value("String", "FIELD")
        if source is None or source.fields.lookupField(field) < 0:
            raise QgsProcessingException(tr("Choose the stations, and the field that names their videos."))
        folder = command.path("File", "VIDEOS") if command.value("File", "VIDEOS") else source.folder
        times = [
            _time_field(source.fields, command.value("String", f"{name.upper()}_FIELD"), name)
            for name in ("start", "end")
        ]
        lines = {
            index: [str((folder / name.replace("\\", "/")).resolve()), *(_text(station, one) for one in times)]
            for index, station in enumerate(source.rows)
            if (name := _text(station, field).strip('"'))
        }
        if not lines:
            raise QgsProcessingException(tr("The field {} names no video. Choose another.").format(field))
        out = command.path("String", "OUTPUT_FOLDER")
        command.add_table("--deployments", source.name, [["video", "start", "end"], *lines.values()])
        command.add_model()
        command.add("--rate", command.value("Double", "RATE"))
        command.add("--fps", command.value("Double", "FPS"))
        command.add_number("--best", "Int", "BEST")
        command.add("--join", command.value("Boolean", "JOIN"))
        command.add("--overlay", command.value("Boolean", "OVERLAY"))
        command.add("--out", out)
        outcome = command.run("video", "count")
        found = {index: _figures(row, outcome) for row, index in enumerate(lines)}
        rows = [found.get(index, {"error": tr("This station names no video.")}) for index in range(len(source.rows))]
        own = own_fields(source.fields)
        fields = _with_figures(own)
        counted = [_counted(station, own, row, fields) for station, row in zip(source.rows, rows)]
        path = save_stations(out, fields, source.crs, source.kind, counted, context.transformContext())
        try:
            update_tables(path)
        except OSError as error:
            feedback.reportError(str(error), False)
        self._path = path
        load_with_style(context, str(path), f"{tr('Counted stations')} {path.stem.partition('_')[2]}".strip())
        files = {"OUTPUT_FOLDER": out, "OUTPUT": path, "SUMMARY": outcome.summary_path, "SPECIES": species_table(path)}
        return {name: str(file) for name, file in files.items()} | {"FAILED": sum("error" in row for row in rows)}

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> Parameters:
        """Keep an earlier count's labels from lying over this one's."""
        if context.project() is not None:
            hide_superseded(context.project(), self._path)
        return {}


class TrainOnVideo(Algorithm):
    """Teaches a video model from confirmed frames."""

    def name(self) -> str:
        """Return the id."""
        return "videotrain"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Teach a video model")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Teaches a video model from the frames in which MaxN was confirmed. They are in confirmed_frames.gpkg, in "
            "the folder of results. Some are held out, and the old and the new model are compared on those.\n"
            "Give the new model to Count in video. Frames that were confirmed stay so."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.addParameter(QgsProcessingParameterFile("LABELS", tr("Confirmed frames"), extension="gpkg"))
        self.addParameter(QgsProcessingParameterFile("MODEL", tr("Model to start from (fish if empty)"), optional=True))
        minutes, kinds = tr("Minutes, at most (5 if empty)"), QgsProcessingParameterNumber.Type
        self.addParameter(QgsProcessingParameterNumber("MINUTES", minutes, kinds.Double, optional=True, minValue=0.1))
        self.add_advanced(QgsProcessingParameterNumber("STEPS", tr("Steps"), kinds.Integer, optional=True, minValue=1))
        self.add_lasting(
            QgsProcessingParameterFileDestination("OUTPUT", tr("New model"), tr("Models (*.ccmodel)")),
            "my_video_model.ccmodel",
        )
        self.addOutput(QgsProcessingOutputBoolean("IS_WORSE", tr("The new model is worse")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback, Support.TRAINING)
        command.add("--labels", command.path("File", "LABELS"))
        command.add_model("--from")
        command.add("--animal", "fish")
        command.add_number("--minutes", "Double", "MINUTES")
        command.add_number("--steps", "Int", "STEPS")
        command.add("--out", command.path("FileOutput", "OUTPUT"))
        (result,) = command.run("video", "train").results
        feedback.pushInfo(verdict(result))
        return {"OUTPUT": result["model_path"], "IS_WORSE": result["is_worse"]}


def _time_field(fields: QgsFields, chosen: str, usual: str) -> str:
    """Return the field that was chosen, or else one of the usual name."""
    if chosen and fields.lookupField(chosen) < 0:
        raise QgsProcessingException(tr("The stations have no field {}. Choose another.").format(chosen))
    index = fields.lookupField(usual)
    # A field of dates says when the camera was set, which is no time in its recording.
    is_usual = index >= 0 and fields.at(index).type() not in (QMetaType.Type.QDate, QMetaType.Type.QDateTime)
    return chosen or (usual if is_usual else "")


def _text(station: QgsFeature, field: str) -> str:
    value = station.attribute(station.fields().lookupField(field)) if field else None
    if value is None or value == NULL:
        return ""
    if isinstance(value, (QTime, QDate, QDateTime)):
        return str(value.toString(Qt.DateFormat.ISODateWithMs))
    return str(value).strip()


def _figures(row: int, outcome: Outcome) -> dict[str, Any]:
    for result in outcome.results:
        if row in result["rows"]:
            values = result | {"summary_path": outcome.summary_path}
            # Names alone, so that the folder of results can be moved.
            return values | {key: Path(value).name for key, value in values.items() if key.endswith("_path")}
    return {"error": without_folders(outcome.failed_rows[row])}


def _with_figures(own: list[QgsField]) -> QgsFields:
    """Return the user's fields and ours. One of theirs that has a name of ours gets the suffix `_input`."""
    fields, taken = QgsFields(), {*FIELDS, "fid", "geom"}
    for field in map(QgsField, own):
        while field.name().lower() in taken:
            field.setName(field.name() + "_input")
        taken.add(field.name().lower())
        fields.append(field)
    kinds = "&".join(f"field={name}:{kind}" for name, kind in FIELDS.items())
    fields.extend(QgsVectorLayer(f"None?{kinds}", "", "memory").fields())
    return fields


def _counted(station: QgsFeature, own: list[QgsField], row: dict[str, Any], fields: QgsFields) -> QgsFeature:
    feature = QgsFeature(fields)
    feature.setGeometry(station.geometry())
    feature.setAttributes([*(station[field.name()] for field in own), *map(row.get, FIELDS)])
    return feature
