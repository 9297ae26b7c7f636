"""The GeoPackage in which a mosaic's labels are made.

It has `points` with a class, `areas` that are complete or not, and the state of the `lesson`.
"""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsCoordinateTransform, QgsGeometry, QgsProject, QgsRasterLayer

from ..core.results.schema import from_fields, hide, reveal
from .common import tr
from .edits import STAMP_FIELDS
from .geopackage import GeoPackage, add_layer, as_polygons

_LAYERS = {
    "points": (Qgis.WkbType.Point, f"field=class:string&field=offered:boolean&{STAMP_FIELDS}"),
    "areas": (
        Qgis.WkbType.MultiPolygon,
        "field=complete:boolean&field=split:string&field=round:integer&field=offered:integer&field=animals:integer"
        f"&field=corrections:integer&{STAMP_FIELDS}",
    ),
    "lesson": (Qgis.WkbType.NoGeometry, "field=state:string"),
}


@dataclass(frozen=True)
class LessonState:
    """How far the teaching has come.

    Attributes:
        start: The model that offered the first dots; empty until the person has begun.
        taught: The file of the best model so far, beside the labels; empty before the first round.
        rounds: How many rounds have given a model.
        learned: How many complete areas and reviewed polygons the last round had.
        length_cm: The animal's length, if it was measured.
        pixel_cm: The pixel size of an image that has no CRS.
        animal: What the person calls the animals.
    """

    start: str = ""
    taught: str = ""
    rounds: int = 0
    learned: int = 0
    length_cm: float | None = None
    pixel_cm: float | None = None
    animal: str = ""


class LabelSet(GeoPackage):
    """One `_labels.gpkg`."""

    @classmethod
    def open_or_start(cls, path: Path, mosaic: QgsRasterLayer) -> LabelSet:
        """Return a mosaic's labels at `path`, which is made if it is not there.

        Raises:
            OSError: It cannot be written, or is another kind of file.
        """
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{path.name}")
            partial.unlink(missing_ok=True)
            for name, (kind, fields) in _LAYERS.items():
                add_layer(partial, name, kind, fields, mosaic.crs())
            os.replace(partial, path)
        labels = cls(path)
        if (
            "class" not in labels.layer("points").fields().names()
            or "complete" not in labels.layer("areas").fields().names()
        ):
            raise OSError(tr("{} is not a file of labels. Move it, or save in another folder.").format(path))
        areas = labels.layer("areas")
        extent = QgsCoordinateTransform(areas.crs(), mosaic.crs(), QgsProject.instance()).transformBoundingBox(
            areas.extent()
        )
        # Photogrammetry gives every site's mosaic the same name.
        if labels.areas() and not extent.intersects(mosaic.extent()):
            raise OSError(
                tr("{} holds the labels of another mosaic of this name. Save in another folder.").format(path)
            )
        # The labels of 0.1.0 lack the lesson and some fields.
        if not labels.layer("lesson").isValid():
            labels.close()
            add_layer(path, "lesson", *_LAYERS["lesson"], mosaic.crs())
        for name, (_, fields) in _LAYERS.items():
            labels.add_fields(name, fields)
        return labels

    def state(self) -> LessonState:
        """Return how far the teaching has come."""
        rows = self.rows("lesson")
        state = from_fields(LessonState, json.loads(rows[-1]["state"])) if rows else LessonState()
        return replace(state, start=reveal(state.start, self.path))

    def save_state(self, state: LessonState) -> None:
        """Save how far the teaching has come."""
        stored = replace(state, start=hide(state.start, self.path))
        self.add_all("lesson", [{"state": json.dumps(asdict(stored))}])

    def areas(self) -> list[dict[str, Any]]:
        """Return the areas, in the order in which they were added."""
        return self.rows("areas", shapes=True)

    def classes(self) -> list[str]:
        """Return the classes in use, in the order in which they first were."""
        return list(dict.fromkeys(row["class"] for row in self.rows("points") if row["class"]))

    def add_square(self, shape: QgsGeometry, dots: list[dict[str, Any]], round_number: int) -> int | None:
        """Save what is new ground of a shape as an area with a model's dots, and return its id if there is any."""
        for area in self.rows("areas", shapes=True, near=shape.boundingBox()):
            shape = shape.difference(area["geom"])
        if shape.area() <= 0:
            return None
        own = [dot | {"offered": True} for dot in dots if shape.intersects(dot["geom"])]
        cells = {"geom": as_polygons(shape), "complete": False, "round": round_number, "offered": len(own)}
        (area,) = self.add_all("areas", [cells])
        self.add_all("points", own)
        return int(area.id())
