"""Points and labelled areas, placed on each mosaic's grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ..core.errors import VectorError
from ..core.grid import Grid
from ..core.mosaic import Mosaic
from ..core.vectors import Layer, layers_of, read_layer

_SPLITS = {"": "train", "training": "train", "valid": "val", "validation": "val"}


@dataclass(frozen=True)
class Labelled:
    """One mosaic's labels, in its grid's pixel coordinates.

    Attributes:
        mosaic: The imagery.
        points: `(n, 2)` x and y of the animals.
        areas: Polygons in which every animal has a point, or None if the user drew none.
        splits: Each area's `split`: `train`, `val`, or any other word, which sets it aside.
    """

    mosaic: Mosaic
    points: NDArray
    areas: NDArray | None
    splits: NDArray

    def areas_of(self, split: str) -> NDArray:
        """Return the areas of one split."""
        return np.empty(0, object) if self.areas is None else self.areas[self.splits == split]


def place_labels(mosaics: list[Mosaic], labels: str | Path, labelled_areas: str | Path | None) -> list[Labelled]:
    """Share a point layer and its labelled areas out among the mosaics that they lie on."""
    points = read_layer(labels, "points")
    areas = read_layer(labelled_areas, "polygons") if labelled_areas else _areas_beside(labels)
    if sum(mosaic.grid.crs is None for mosaic in mosaics) > 1:
        raise VectorError(
            f"Several images have no georeferencing, so the points of {labels} would fall on all of them alike. "
            "Georeference the images, or give one at a time."
        )
    placed = [_place(mosaic, points, areas) for mosaic in mosaics]
    if not any(len(labelled.points) for labelled in placed):
        swapped = Layer(points.source, shapely.transform(points.geometries, lambda xy: xy[:, ::-1]), points.crs, {})
        if any(len(_points_on(swapped, mosaic.grid)) for mosaic in mosaics):
            raise VectorError(f"The points of {labels} miss the imagery because x and y are swapped. Swap them back.")
        # Ground with no animals can be scored, so long as the areas show that the labels belong here.
        if areas is None:
            raise VectorError(f"None of the points of {labels} lies on the imagery. Check that its CRS is right.")
    if areas is not None and not any(len(labelled.splits) for labelled in placed):
        raise VectorError(f"None of the areas of {areas.source} lies on the imagery. Check that its CRS is right.")
    return placed


def count_points(points: NDArray, areas: NDArray) -> NDArray:
    """Count the points in each area. One on a shared edge belongs to the area below or to the right."""
    nudged = shapely.points(points + 1e-3)
    return np.bincount(shapely.STRtree(nudged).query(areas, "contains")[0], minlength=len(areas))


def _areas_beside(labels: str | Path) -> Layer | None:
    """Return the polygons that the labels' own file marks with a `split`, so that `val` is never trained on."""
    file = str(labels).partition("|")[0]
    names = layers_of(file, "polygons")
    if len(names) != 1 or not layers_of(file, "points"):
        return None
    areas = read_layer(f"{file}|layername={names[0]}", "polygons")
    return areas if areas.field("split") else None


def _points_on(layer: Layer, grid: Grid) -> NDArray:
    points = shapely.get_coordinates(layer.on_grid(grid))
    return points[((points >= 0) & (points < (grid.width, grid.height))).all(axis=1)]


def _place(mosaic: Mosaic, points: Layer, areas: Layer | None) -> Labelled:
    grid = mosaic.grid
    if areas is None:
        return Labelled(mosaic, _points_on(points, grid), None, np.empty(0, str))
    polygons = areas.on_grid(grid)
    here = shapely.area(shapely.intersection(polygons, grid.outline)) > 1
    field = areas.field("split")
    words = [str(word or "").strip().lower() for word in (field.as_list() if field else [""] * len(polygons))]
    splits = np.array([_SPLITS.get(word, word) for word in words])
    return Labelled(mosaic, _points_on(points, grid), polygons[here], splits[here])
