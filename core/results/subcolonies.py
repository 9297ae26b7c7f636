"""Sub-colonies: an outline around each group of animals, found from the density."""

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import CELL, grow, outlines
from ..geo.vectors import Field, Layer
from ..workers import meanwhile
from .density import CHUNK_CELLS, DensityRaster, are_peaks
from .zonal_sums import sum_whole_cells
from .zones import areas_on_grid, figures, layer_on_grid, with_best

# In animals a cell, so that it scales with a model's pixel size: 0.13 a square metre at 12 cm.
OCCUPIED = 0.12
FEWEST_ANIMALS = 5
# Where each animal is counted whole in one cell, that would outline single ones. Smoothing it so many times, and taking
# about what a lone animal then gives, joins those that are within a few of their lengths.
_PASSES_OVER_PEAKS, _OCCUPIED_BY_PEAKS = 8, 0.025


def find_subcolonies(raster: DensityRaster) -> Layer:
    """Return the `subcolonies` layer, largest first. They never overlap, and the other animals are scattered."""
    grid = raster.grid
    pieces, cut = _pieces(raster)
    with meanwhile(lambda: _join(pieces[cut])) as joining:
        # Summing the pieces keeps the time linear, however far one group stretches.
        piece_sums, joined = sum_whole_cells(raster, pieces), joining.result()
    # The last cells overhang the mosaic.
    patches = shapely.transform(
        np.concatenate([joined, pieces[~cut]]), lambda xy: np.minimum(xy, (grid.width, grid.height))
    )
    owners = len(joined) + np.cumsum(~cut) - 1
    whole, piece = shapely.STRtree(shapely.point_on_surface(pieces[cut])).query(joined, "contains")
    owners[np.flatnonzero(cut)[piece]] = whole
    sums = piece_sums.each(lambda values: np.bincount(owners, values, len(patches)))
    order = np.lexsort((*shapely.bounds(patches).T[:2], -sums.abundance))
    order = order[sums.abundance[order] >= FEWEST_ANIMALS]
    fields = with_best(figures(sums.each(lambda values: values[order]), areas_on_grid(grid, patches[order])))
    return layer_on_grid(
        "subcolonies", grid, patches[order], {"subcolony": Field.of(np.arange(1, len(order) + 1))} | fields
    )


def _pieces(raster: DensityRaster) -> tuple[NDArray, NDArray[np.bool_]]:
    """Outline the occupied ground of each chunk, and say which outlines may go on in the next chunk."""
    pieces, cut = [np.empty(0, object)], [np.empty(0, bool)]
    for chunk in raster.chunks():
        occupied = _occupied(raster, chunk)
        left, top, width, height = (CELL * value for value in chunk.flatten())
        pieces.append(outlines(occupied, left, top, CELL))
        cut.append((shapely.bounds(pieces[-1]) == (left, top, left + width, top + height)).any(axis=1))
    return np.concatenate(pieces), np.concatenate(cut)


def _occupied(raster: DensityRaster, chunk: Window) -> NDArray[np.bool_]:
    margin = _PASSES_OVER_PEAKS
    cells = raster.read(grow(chunk, margin))
    passes, least = (margin, _OCCUPIED_BY_PEAKS) if are_peaks(cells.abundance) else (2, OCCUPIED)
    density = cells.abundance
    for _ in range(passes):
        density = _smooth(density)
    spare = margin - passes
    inner = np.s_[spare : spare + chunk.height, spare : spare + chunk.width]
    return (density[inner] >= least) & (cells.surveyed_m2[margin:-margin, margin:-margin] > 0)


def _join(pieces: NDArray) -> NDArray:
    """Merge the pieces that share an edge. A union takes many times its input's memory, so each group has its own."""
    if not len(pieces):
        return pieces
    pieces, groups = _cornered(pieces), np.arange(len(pieces))
    first, second = shapely.STRtree(pieces).query(pieces, "intersects")
    while (groups[first] != groups[second]).any():
        np.minimum.at(groups, first, groups[second])
        groups = groups[groups]
    order = np.argsort(groups, kind="stable")
    members = np.split(pieces[order], np.flatnonzero(np.diff(groups[order])) + 1)
    return shapely.get_parts([shapely.coverage_union_all(own) for own in members])


def _cornered(pieces: NDArray) -> NDArray:
    """Put a vertex at every cell corner along the chunks' sides. Pieces then match exactly, and join in linear time."""
    kind, xy, (rings, polygons) = shapely.to_ragged_array(pieces)
    steps = np.diff(xy, axis=0, append=xy[-1:])
    steps[rings[1:] - 1] = 0
    on_a_side = ((steps == 0) & (xy % (CHUNK_CELLS * CELL) == 0)).any(axis=1)
    copies = np.maximum(on_a_side * np.abs(steps).sum(axis=1) // CELL, 1).astype(int)
    starts = np.concatenate([[0], copies.cumsum()])
    along = np.arange(starts[-1]) - starts[:-1].repeat(copies)
    xy = xy.repeat(copies, axis=0) + np.sign(steps).repeat(copies, axis=0) * (CELL * along[:, None])
    return shapely.from_ragged_array(kind, xy, (starts[rings], polygons))


def _smooth(values: NDArray) -> NDArray:
    rows = values[:-2] + values[1:-1] + values[2:]
    return (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
