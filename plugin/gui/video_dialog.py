"""Opening Count in video with what the map already shows."""

from __future__ import annotations

import os
import re
from typing import Any

from qgis import processing
from qgis.core import Qgis, QgsFeatureRequest, QgsMapLayer, QgsVectorLayer
from qgis.gui import QgisInterface

from ..common import is_temporary, path_of
from ..stations import is_stations

RESULTS = "video results"
# Enough for MaxN, where every frame would take many times as long.
_RATE = 2
_VIDEO_FILE = re.compile(r"\.(mp4|mov|m4v|mkv|avi|wmv|mts|m2ts|mpe?g)\W*$", re.IGNORECASE)
_VIDEO_FIELD = re.compile("video|clip|file|folder|path", re.IGNORECASE)
_ROWS_LOOKED_AT = 20


def count_in_video(iface: QgisInterface) -> None:
    """Show the dialog."""
    layers = iface.layerTreeView().layerTreeModel().rootGroup().layerOrder()
    processing.execAlgorithmDialog("colonycount:video", likely_parameters([iface.activeLayer(), *layers]))


def likely_parameters(layers: list[QgsMapLayer | None]) -> dict[str, Any]:
    """Return the first of some layers that names videos, and the folder that has the counts and confirmed frames."""
    parameters: dict[str, Any] = {"RATE": _RATE}
    points = [
        one for one in layers if isinstance(one, QgsVectorLayer) and one.geometryType() == Qgis.GeometryType.Point
    ]
    folders = [path_of(one).parent for one in points if is_stations(one) and not is_temporary(path_of(one))]
    for layer in points:
        if not is_stations(layer) and (field := _video_field(layer)):
            parameters |= {"STATIONS": layer.id(), "FIELD": field}
            folders += [path_of(layer).with_name(RESULTS)] if os.path.isfile(path_of(layer)) else []
            break
    return parameters | ({"OUTPUT_FOLDER": str(folders[0])} if folders else {})


def _video_field(layer: QgsVectorLayer) -> str | None:
    rows = list(layer.getFeatures(QgsFeatureRequest().setLimit(_ROWS_LOOKED_AT)))
    names = layer.fields().names()
    by_content = (name for name in names if any(_VIDEO_FILE.search(str(row[name])) for row in rows))
    return next(by_content, None) or next(filter(_VIDEO_FIELD.search, names), None)
