"""The GeoPackage in which a mosaic's labels are made.

It has `points` with a class, `areas` that are complete or not, and the state of the `lesson`.
"""

from __future__ import annotations

import json
import os
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsCoordinateTransform, QgsGeometry, QgsProject, QgsRasterLayer

from ..core.results.schema import from_fields, hide, reveal, sample_of
from .common import path_of, tr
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
        imagery: A sample of the mosaic that the labels are on; empty in a file of 0.1.0.
    """

    start: str = ""
    taught: str = ""
    rounds: int = 0
    learned: int = 0
    length_cm: float | None = None
    pixel_cm: float | None = None
    animal: str = ""
    imagery: str = ""


class LabelSet(GeoPackage):
    """One `_labels.gpkg`."""

    @classmethod
    def open_or_start(cls, path: Path, mosaic: QgsRasterLayer) -> LabelSet:
        """Return a mosaic's labels from the folder of `path`, or start them there.

        They are known by their imagery, because photogrammetry gives the mosaics of every site and year one name.

        Raises:
            OSError: The file cannot be written, or is of another kind.
        """
        imagery = sample_of(path_of(mosaic))
        path = _file_of(mosaic, imagery, path)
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
        # The labels of 0.1.0 lack the lesson and some fields.
        if not labels.layer("lesson").isValid():
            labels.close()
            add_layer(path, "lesson", *_LAYERS["lesson"], mosaic.crs())
        for name, (_, fields) in _LAYERS.items():
            labels.add_fields(name, fields)
        if (state := labels.state()).imagery != imagery:
            labels.save_state(replace(state, imagery=imagery))
        return labels

    def lies_on(self, mosaic: QgsRasterLayer) -> bool:
        """Say whether any of its areas may be on a mosaic."""
        areas = self.layer("areas")
        to_mosaic = QgsCoordinateTransform(areas.crs(), mosaic.crs(), QgsProject.instance())
        return bool(to_mosaic.transformBoundingBox(areas.extent()).intersects(mosaic.extent()))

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


def _file_of(mosaic: QgsRasterLayer, imagery: str, usual: Path) -> Path:
    """Return the file that has labels on this imagery, under any name; else the first name that no other's have."""
    taken = set()
    for path in sorted(usual.parent.glob("*_labels.gpkg"), key=lambda path: (path != usual, path)):
        with closing(LabelSet(path)) as labels:
            if path.name.startswith(".") or not labels.areas():
                continue
            own = labels.state().imagery
            # Labels of 0.1.0 have only their name and their place to go by.
            if own == imagery if own and imagery else path == usual and labels.lies_on(mosaic):
                return path
            taken.add(path)
    stem = usual.stem.removesuffix("_labels")
    numbered = (usual.with_stem(f"{stem}_{number}_labels") for number in count(2))
    return next(path for path in chain([usual], numbered) if path not in taken)
