"""Exact sums of density cells under polygons. A cell that a boundary cuts is shared by surveyed area."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import CELL, beside, grow
from .density import DensityRaster
from .edge_sums import Edges

_EDGE_CELLS = 2
_PATCH_CELLS = 28


@dataclass(frozen=True)
class Sums:
    """One value a polygon.

    Attributes:
        abundance: Animals on its surveyed ground.
        surveyed_m2: The area of that ground.
        at_edge: Those of the animals that are within two cells of ground that was not surveyed.
        presence: Its cells' probabilities of lying near an animal, added up.
        classes: The abundance of each class, by the name of its field.
    """

    abundance: NDArray
    surveyed_m2: NDArray
    at_edge: NDArray
    presence: NDArray
    classes: dict[str, NDArray]

    def each(self, change: Callable[[NDArray], NDArray]) -> "Sums":
        """Apply one change, such as choosing or adding up rows, to every sum."""
        classes = {name: change(values) for name, values in self.classes.items()}
        return Sums(
            change(self.abundance), change(self.surveyed_m2), change(self.at_edge), change(self.presence), classes
        )


def sum_under(raster: DensityRaster, polygons: NDArray) -> Sums:
    """Sum under each polygon, given in the grid's pixel coordinates. None, or no overlap, gives zeros."""
    totals = np.zeros((len(polygons), 4 + len(raster.class_fields)))
    tree, edges = shapely.STRtree(polygons), Edges.of(polygons)
    for window, chosen in _windows_under(raster, tree):
        corner = np.array([window.col_off, window.row_off]) * CELL
        values = _read_with_edge(raster, window)
        rows, columns, masks = raster.partial_cells(window)
        partial_values = values[:, rows, columns]
        values[:, rows, columns] = 0
        totals[chosen] += edges.sums(chosen, values, corner, CELL)
        # Partly surveyed cells are spread over their surveyed pixels, a patch at a time.
        patches = rows // _PATCH_CELLS * window.width + columns // _PATCH_CELLS
        for patch in np.unique(patches):
            here = patches == patch
            corners = corner + np.column_stack([columns[here], rows[here]]) * CELL
            _add_partial(totals, tree, edges, corners, partial_values[:, here], masks[here], raster)
    return _named(totals, raster)


def sum_whole_cells(raster: DensityRaster, polygons: NDArray) -> Sums:
    """Do as `sum_under` for polygons whose edges run between cells or along the mosaic's edge, and so share no cell."""
    totals = np.zeros((len(polygons), 4 + len(raster.class_fields)))
    edges = Edges.of(polygons)
    # The last cells overhang the mosaic.
    edges = replace(edges, ends=np.ceil(edges.ends / CELL))
    for window, chosen in _windows_under(raster, shapely.STRtree(polygons)):
        corner = np.array([window.col_off, window.row_off])
        totals[chosen] += edges.sums(chosen, _read_with_edge(raster, window), corner, 1)
    return _named(totals, raster)


def _windows_under(raster: DensityRaster, tree: shapely.STRtree) -> Iterator[tuple[Window, NDArray]]:
    """Yield the part of each chunk that polygons may reach, with the indices of those polygons."""
    for chunk in raster.chunks() if len(tree) else ():
        if len(chosen := tree.query(_inside_of(chunk))):
            near, far = shapely.total_bounds(tree.geometries[chosen]).reshape(2, 2) / CELL
            (left, top), (right, bottom) = np.floor(near).astype(int).tolist(), (np.floor(far) + 1).astype(int).tolist()
            yield chunk.intersection(Window(left, top, right - left, bottom - top)), chosen


def _named(totals: NDArray, raster: DensityRaster) -> Sums:
    abundance, surveyed_m2, at_edge, presence, *classes = totals.T
    return Sums(abundance, surveyed_m2, at_edge, presence, dict(zip(raster.class_fields, classes, strict=True)))


def _inside_of(chunk: Window) -> shapely.Polygon:
    """Return a window of cells in pixel coordinates, shrunk to leave out what only touches it."""
    corners = np.array(chunk.toranges())[::-1].T * CELL
    return shapely.box(*corners[0] + 1e-6, *corners[1] - 1e-6)


def _read_with_edge(raster: DensityRaster, chunk: Window) -> NDArray:
    cells = raster.read(grow(chunk, _EDGE_CELLS))
    near_edge = beside(beside(cells.surveyed_m2 == 0))
    values = np.stack([cells.abundance, cells.surveyed_m2, cells.abundance * near_edge, cells.presence, *cells.classes])
    return values[:, _EDGE_CELLS:-_EDGE_CELLS, _EDGE_CELLS:-_EDGE_CELLS]


def _add_partial(
    totals: NDArray,
    tree: shapely.STRtree,
    edges: Edges,
    corners: NDArray,
    values: NDArray,
    masks: NDArray,
    raster: DensityRaster,
) -> None:
    start, end = corners.min(axis=0), corners.max(axis=0) + CELL
    box = shapely.box(*start, *np.minimum(end, (raster.grid.width, raster.grid.height)))
    chosen = tree.query(box)
    # A long outline would otherwise be walked again for every patch.
    shapely.prepare(tree.geometries[chosen])
    chosen = chosen[shapely.intersects(tree.geometries[chosen], box.buffer(-1e-4))]
    covering = shapely.covers(tree.geometries[chosen], box)
    totals[chosen[covering]] += values.sum(axis=1)
    if len(cut := chosen[~covering]):
        width, height = (end - start) // CELL
        spread = np.zeros((height, width, CELL, CELL, len(values)))
        columns, rows = ((corners - start) // CELL).T
        spread[rows, columns] = masks[..., None] * (values / masks.sum(axis=(1, 2))).T[:, None, None]
        pixels = spread.transpose(4, 0, 2, 1, 3).reshape(len(values), height * CELL, width * CELL)
        totals[cut] += edges.sums(cut, pixels, start, 1)
