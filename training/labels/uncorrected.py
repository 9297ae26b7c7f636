"""Telling suggestions that nobody has corrected. A model that is scored on its own points looks perfect.

Each suggested point is marked `offered`, and each area says how many it was offered, as in the plugin's labels.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ...core.errors import VectorError
from ...core.geo.vectors import Field, Layer, read_features

UNCORRECTED = (
    "No suggested point was added or removed, so these labels only repeat the model that suggested them, and a score "
    "on them would mean nothing."
)


def as_offered(areas: Layer, points: Layer) -> tuple[Layer, Layer]:
    """Return suggestions with the fields that will show whether they were corrected."""
    offered = Field.of(_points_in(areas, points.geometries))
    marks = Field.of(np.ones(len(points.geometries), bool))
    return replace(areas, fields=areas.fields | {"offered": offered}), replace(
        points, fields=points.fields | {"offered": marks}
    )


def are_uncorrected(sources: Sequence[str | Path]) -> bool:
    """Say whether some files of labels hold nothing but points as they were suggested."""
    return bool(sources) and all(_is_uncorrected(str(source).partition("|")[0]) for source in sources)


def _is_uncorrected(file: str) -> bool:
    if not file.lower().endswith(".gpkg"):
        return False
    try:
        areas, points = read_features(file, "areas"), read_features(file, "points")
    except VectorError:
        return False
    if "offered" not in areas.fields or "offered" not in points.fields or not all(points.fields["offered"].as_list()):
        return False
    return bool(_points_in(areas, points.geometries).tolist() == areas.fields["offered"].as_list())


def _points_in(areas: Layer, points: NDArray) -> NDArray:
    owners = shapely.STRtree(points).query(areas.geometries, "intersects")[0]
    return np.bincount(owners, minlength=len(areas.geometries))
