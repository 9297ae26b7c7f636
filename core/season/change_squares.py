"""Where animals were gained and lost between two surveys, in squares of a map."""

import math

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from ..geo.vectors import polygons_of
from ..results.placed import sum_over
from .align import LARGEST_SHIFT_M
from .season import Season
from .shifted import Shifted

_FINEST_SQUARE_M = 10
_MOST_SQUARES = 300


def change_squares(
    before: Shifted,
    after: Shifted,
    shared: shapely.Geometry,
    grounds: dict[str | None, shapely.Geometry],
    season: Season,
) -> tuple[dict[str | None, NDArray], Affine]:
    """Return the `squares` and the `transform` of a `Change`. Squares are too large for a shift to show."""
    left, bottom, right, top = shared.bounds
    side = max(
        _FINEST_SQUARE_M,
        math.ceil(2 * (math.hypot(*after.shift) if after.shift else LARGEST_SHIFT_M)),
        math.ceil(max(right - left, top - bottom) / _MOST_SQUARES),
    )
    x, y = np.meshgrid(np.arange(left, right, side), np.arange(top, bottom, -side))
    squares = shapely.box(x, y - side, x + side, y)
    transform = Affine(side, 0, left, 0, -side, top)
    if len(grounds) > 1:
        own = {name: shared.intersection(ground).buffer(0) for name, ground in grounds.items()}
        return {name or "other": _gained(before, after, squares, own[name])["abundance"] for name in own}, transform
    gained = _gained(before, after, squares, shared)
    by_species: dict[str | None, NDArray] = {}
    for one in (one for one in season.classes if one.field in gained and season.class_fields):
        name = one.scientific_name or "other"
        by_species[name] = gained[one.field] + by_species.get(name, 0)
    return (by_species if len(by_species.keys() - {"other"}) > 1 else {None: gained["abundance"]}), transform


def _gained(before: Shifted, after: Shifted, squares: NDArray, ground: shapely.Geometry) -> dict[str, NDArray]:
    """Return what each square has gained on its part of some ground, by the name of each column of animals."""
    parts = squares.flatten()
    shapely.prepare(ground)
    cut = ~shapely.contains(ground, parts)
    parts[cut] = polygons_of(shapely.intersection(parts[cut], ground))
    old, new = sum_over(before.parts, parts), sum_over(after.parts, parts)
    gained = {"abundance": new.abundance - old.abundance}
    gained |= {column: new.classes[column] - old.classes[column] for column in old.classes}
    return {
        column: np.where(shapely.is_missing(parts), np.nan, values).reshape(squares.shape).astype(np.float32)
        for column, values in gained.items()
    }
