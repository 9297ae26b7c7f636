"""Sub-colonies: an outline around each group of animals, found from the density."""

import numpy as np
import shapely

from .density import DensityRaster
from .grid import CELL, grow, outlines
from .sums import sum_under
from .vectors import Field, Layer
from .zones import areas_on_grid, figures, layer_on_grid

# In animals a cell, so it scales with a model's pixel size. Two animals within nine cells just reach it.
OCCUPIED = 0.15
FEWEST_ANIMALS = 5


def find_subcolonies(raster: DensityRaster) -> Layer:
    """Return the `subcolonies` layer, largest first. They never overlap, and the other animals are scattered."""
    grid = raster.grid
    whole: list[shapely.Polygon] = []
    cut: list[shapely.Polygon] = []
    for chunk in raster.chunks():
        cells = raster.read(grow(chunk, 1))
        rows = cells.abundance[:-2] + cells.abundance[1:-1] + cells.abundance[2:]
        occupied = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] >= 9 * OCCUPIED) & (cells.surveyed_m2[1:-1, 1:-1] > 0)
        corner = np.array([chunk.col_off, chunk.row_off]) * CELL
        far = corner + np.array([chunk.width, chunk.height]) * CELL
        for patch in outlines(occupied, int(corner[0]), int(corner[1]), CELL):
            # Only patches that reach the chunk's border can continue in the next one.
            (cut if np.any(np.equal(patch.bounds, (*corner, *far))) else whole).append(patch)
    joined = shapely.get_parts(shapely.intersection(shapely.union_all(cut), grid.outline))
    patches = np.concatenate([whole, joined[shapely.area(joined) > 0]])
    fields = figures(sum_under(raster, patches), areas_on_grid(grid, patches))
    abundance = fields["abundance"].values
    order = np.lexsort((*shapely.bounds(patches).T[:2], -abundance))
    order = order[abundance[order] >= FEWEST_ANIMALS]
    kept = {name: Field(field.values[order], field.missing[order]) for name, field in fields.items()}
    return layer_on_grid(
        "subcolonies", grid, patches[order], {"subcolony": Field.of(np.arange(1, len(order) + 1))} | kept
    )
