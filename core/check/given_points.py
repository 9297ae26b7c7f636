"""The animals that a user has marked in a layer of their own, for a check or a review."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geo.grid import Grid
from ..geo.vectors import Layer

# What people call the field that holds an animal's class, in the order in which they are tried.
CLASS_FIELDS = ("class", "label", "labels", "class_name", "category", "label_name", "labelname")


@dataclass(frozen=True)
class GivenPoints:
    """One point for each animal.

    Attributes:
        places: In a grid's pixels.
        classes: Each one's class, or None.
        repeats: How many were passed over for being just where another of their class is.
    """

    places: NDArray
    classes: list[str | None]
    repeats: int


def points_on(grid: Grid, layer: Layer) -> GivenPoints:
    """Return a layer's animals. A box or an outline stands for its centre."""
    if not len(layer.geometries):
        return GivenPoints(np.empty(0, object), [], 0)
    shapes = layer.on_grid(grid)
    centres = np.where(shapely.get_dimensions(shapes) == 0, shapes, shapely.centroid(shapes))
    places, features = shapely.get_parts(centres, return_index=True)
    column = next(filter(None, map(layer.field, CLASS_FIELDS)), None)
    names = list(map(_text, column.as_list())) if column else [None] * len(shapes)
    # A layer that was pasted in twice would double the total.
    kept = list({(place.wkb, names[features[index]]): index for index, place in enumerate(places)}.values())
    return GivenPoints(places[kept], [names[index] for index in features[kept]], len(places) - len(kept))


def repeats_caution(repeats: int) -> str:
    """Tell the user that some points were passed over."""
    return f"{repeats:,} points are exactly where another is, and each place counts once."


def _text(value: object) -> str | None:
    return None if value is None else str(value).strip() or None
