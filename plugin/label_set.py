"""The GeoPackage in which a mosaic's labels are made: `points` with a class, and `areas` that are complete or not."""

import os
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsCoordinateTransform, QgsGeometry, QgsProject, QgsRasterLayer, QgsVectorLayer

from .common import tr
from .geopackage import GeoPackage, as_polygons, write_features

_LAYERS = {
    "points": (Qgis.WkbType.Point, "field=class:string"),
    "areas": (Qgis.WkbType.MultiPolygon, "field=complete:boolean&field=split:string"),
}


class LabelSet(GeoPackage):
    """One `_labels.gpkg`."""

    @classmethod
    def open_or_start(cls, path: Path, mosaic: QgsRasterLayer) -> "LabelSet":
        """Return a mosaic's labels at `path`, which is made if it is not there.

        Raises:
            OSError: It cannot be written, or is another kind of file.
        """
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{path.name}")
            partial.unlink(missing_ok=True)
            for name, (kind, fields) in _LAYERS.items():
                columns = QgsVectorLayer(f"None?{fields}", "", "memory").fields()
                write_features(partial, name, columns, kind, mosaic.crs(), [], QgsProject.instance().transformContext())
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
        return labels

    def areas(self) -> list[dict[str, Any]]:
        """Return the areas, in the order in which they were added."""
        return self.rows("areas", shapes=True)

    def points_in(self, area: QgsGeometry) -> list[dict[str, Any]]:
        """Return the points inside an area."""
        return [
            row for row in self.rows("points", shapes=True, near=area.boundingBox()) if area.intersects(row["geom"])
        ]

    def classes(self) -> list[str]:
        """Return the classes in use, in the order in which they first were."""
        return list(dict.fromkeys(row["class"] for row in self.rows("points") if row["class"]))

    def add_areas(self, shapes: list[QgsGeometry]) -> list[int]:
        """Save what is new ground of some shapes as areas that are not complete, and return their ids."""
        taken = QgsGeometry.unaryUnion([area["geom"] for area in self.areas()])
        fresh = [as_polygons(shape if taken.isEmpty() else shape.difference(taken)) for shape in shapes]
        return self.add_all("areas", [{"geom": shape, "complete": False} for shape in fresh if shape.area() > 0])
