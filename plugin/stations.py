"""The layer of counted camera stations."""

import secrets
import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsMapLayer,
    QgsProcessingException,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt import sip

from .common import ROOT, free_name, path_of, tr
from .geopackage import GeoPackage, write_features

# Stations that 0.1.0 counted have only these.
_FIRST_FIELDS = {
    "max_n": "double", "max_n_time_s": "double", "max_n_frame": "integer", "mean_count": "double",
    "first_arrival_s": "double", "frames": "integer", "duration_s": "double", "model": "string", "error": "string(0)",
    "frames_path": "string", "curve_path": "string", "max_n_path": "string",
}  # fmt: skip
FIELDS = {"max_n": "double", "status": "string", "species": "string(0)", "observer": "string(0)"} | _FIRST_FIELDS | {
    "start_s": "double", "end_s": "double", "counted": "string(0)", "times_from": "string", "model_max_n": "double",
    "model_max_n_frame": "integer", "model_max_n_time_s": "double", "clip": "string", "chapters": "string(0)",
    "recording": "string", "best_path": "string", "summary_path": "string",
}  # fmt: skip
_NAME_FIELDS = ("station", "opcode", "deployment", "sample", "name", "site", "id")


def is_stations(layer: QgsMapLayer) -> bool:
    """Say whether a layer holds counted stations."""
    return isinstance(layer, QgsVectorLayer) and set(_FIRST_FIELDS) <= set(layer.fields().names())


def name_of(station: Mapping[str, Any]) -> str:
    """Return what a station's own fields call it, if they do, and then its clip."""
    values = {field.lower(): value for field, value in station.items() if value not in (None, "")}
    own = next((str(values[field]) for field in _NAME_FIELDS if field in values), "")
    return ", ".join(filter(None, dict.fromkeys((own, values.get("clip")))))


def own_fields(fields: QgsFields) -> list[QgsField]:
    """Return the user's fields. Stations that are counted again leave their earlier figures behind."""
    is_counted = set(_FIRST_FIELDS) <= set(fields.names())
    return [field for field in fields if not (is_counted and field.name() in (*FIELDS, "fid"))]


def hide_superseded(project: QgsProject, path: Path) -> None:
    """Untick the stations on the map that are from the folder of a new count, and have no recording that it lacks."""
    with closing(GeoPackage(path)) as package:
        recordings = {station["recording"] for station in package.rows("stations")}
    for node in project.layerTreeRoot().findLayers():
        layer = node.layer()
        if is_stations(layer) and path_of(layer).parent == path.parent and "recording" in layer.fields().names():
            earlier = {station["recording"] for station in layer.getFeatures() if station["recording"]}
            if earlier <= recordings:
                node.setItemVisibilityChecked(False)


def save_stations(
    folder: Path,
    fields: QgsFields,
    crs: QgsCoordinateReferenceSystem,
    kind: Qgis.WkbType,
    stations: list[QgsFeature],
    context: QgsCoordinateTransformContext,
) -> Path:
    """Write `stations.gpkg` with its style, whole, and under a number if that name is taken."""
    # Not `tempfile`: on Windows it retries a refusal for hours, and makes files that only their owner can read.
    hidden = folder / f".colonycount-{secrets.token_hex(4)}"
    try:
        hidden.mkdir()
        made = hidden / "stations.gpkg"
        write_features(made, "stations", fields, kind, crs, stations, context)
        layer = QgsVectorLayer(str(made), "stations", "ogr")
        layer.loadNamedStyle(str(ROOT / "resources" / "styles" / "stations.qml"))
        # QGIS 3.44 renamed this method.
        (getattr(layer, "saveStyleToDatabaseV2", None) or layer.saveStyleToDatabase)("stations", "", True, "")
        sip.delete(layer)
        return made.rename(free_name(folder / made.name))
    except OSError as error:
        raise QgsProcessingException(tr("The stations cannot be written in {} ({}).").format(folder, error)) from error
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
