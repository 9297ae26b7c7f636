"""Counts laid side by side on one plane, whatever their CRSs, and sums over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from ..errors import MosaicError
from ..geo import geodesy
from ..geo.vectors import Layer, polygons_of
from .schema import without_folders
from .store import CountFile
from .zonal_sums import Sums, sum_under

_SUMS = ("abundance", "surveyed_m2", "at_edge", "presence")


@dataclass(frozen=True, eq=False)
class PlacedCount:
    """A count on a plane.

    Attributes:
        count: Its file.
        plane: An equal-area CRS near it, in metres. With None, the plane is the pixels of its own grid.
        shift: Metres east and north that correct its georeferencing.
    """

    count: CountFile
    plane: str | None = None
    shift: tuple[float, float] = (0, 0)

    @classmethod
    def on_earth(cls, count: CountFile, plane: str | None = None) -> "PlacedCount":
        """Place a count on a plane, or on one that is centred on it."""
        grid = count.grid
        if grid.crs is None:
            raise MosaicError(
                f"{without_folders(count.record.input)} is not georeferenced, so it cannot be joined or compared with "
                "others. Georeference it."
            )
        centre = grid.transform @ (grid.width / 2, grid.height / 2)
        return cls(count, plane or geodesy.equal_area_crs(grid.crs, *centre))

    def moved(self, shift: Sequence[float]) -> "PlacedCount":
        """Return the count shifted further."""
        return replace(self, shift=(self.shift[0] + shift[0], self.shift[1] + shift[1]))

    def to_plane(self, shapes: NDArray) -> NDArray:
        """Move geometries from the grid's pixels to the plane."""
        if self.plane is None:
            return shapes
        grid = self.count.grid
        on_plane = geodesy.reproject(grid.to_map(shapes), str(grid.crs), self.plane)
        return shapely.transform(on_plane, lambda xy: xy + self.shift)

    def to_grid(self, shapes: NDArray) -> NDArray:
        """Move polygons from the plane to the grid's pixels."""
        if self.plane is None:
            return polygons_of(shapes)
        unshifted = shapely.transform(polygons_of(shapes), lambda xy: xy - self.shift)
        return Layer("", unshifted, self.plane, {}).on_grid(self.count.grid)

    @cached_property
    def extent(self) -> shapely.Polygon:
        """Its whole rectangle on the plane."""
        return self.to_plane(np.array([self.count.grid.outline]))[0]

    @cached_property
    def footprint(self) -> shapely.Geometry:
        """Its surveyed ground on the plane, to the nearest cell."""
        return self.to_plane(np.array([self.count.footprint]))[0].buffer(0)


def footprint_of(parts: Sequence[PlacedCount]) -> shapely.Geometry:
    """Return the ground that some counts cover together, without the cracks along their seams."""
    joined = shapely.union_all([part.footprint for part in parts])
    return joined if len(parts) == 1 else joined.buffer(1, join_style="mitre").buffer(-1, join_style="mitre")


def sum_over(parts: Sequence[PlacedCount], shapes: NDArray) -> Sums:
    """Sum counts that do not overlap under polygons on their plane."""
    totals = {name: np.zeros(len(shapes)) for name in _SUMS}
    for part in parts:
        near = shapely.intersects(shapely.envelope(shapes), part.extent)
        with part.count.open_raster() as raster:
            sums = sum_under(raster, part.to_grid(shapes[near]))
        for name, values in ({name: getattr(sums, name) for name in _SUMS} | sums.classes).items():
            totals.setdefault(name, np.zeros(len(shapes)))[near] += values
    abundance, surveyed_m2, at_edge, presence = map(totals.pop, _SUMS)
    return Sums(abundance, surveyed_m2, at_edge, presence, totals)
