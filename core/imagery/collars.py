"""The collar of a mosaic that has no mask: the white or black that fills the rectangle around what was flown.

Burnt-out snow is as white as a collar, so colour alone cannot tell them apart. A collar is found by a flood fill of
blank cells from the raster's edge, which never reaches the snow inside a colony. Snow that joins a white collar is
taken for collar: blank ground that passed for surveyed would hide the animals that another flight saw there.

Polygons here are in units of cells.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from rasterio.windows import Window

from ..geo.grid import CELL, TILE_CELLS, Grid, inside, outline
from ..workers import in_order, workers
from .blank import BLACK, COLOURS, WHITE, Chunk, Flags, Patches, Pixels, examine, in_cells, levels_from, repeat_edge
from .mosaic import Mosaic, gdal_settings

# The first cell of a run along one axis, and the one after its last.
Span = tuple[int, int]
# Pixels of context that `Collar.mask` needs around a window.
CONTEXT = 2 * CELL
# A smaller patch of blank on the raster's edge is no sign of a collar.
_LEAST_CELLS = 10
# Uneven cells per cell of outline, from which a patch fades as snow does. Real burnt-out snow has about 0.2.
_FADING = 0.1
# Ringing shows in many of the cells along a collar, and ground that happens to be nearly blank in few.
_NOISE_QUANTILE = 0.9
# Imagery of fewer cells than this, with blank all around it, may be animals on burnt-out snow.
_ISLAND_CELLS = 36
# The cells kept around such an island. The network needs to see the ground on which an animal stands.
_SHORE_CELLS = 4
# The chunks on the raster's edge are only so deep, since most hold no blank and lead nowhere.
_RIM_CELLS = 4
_STRIP_PIXELS = 4_000_000
# A file that is stored in rows is first tried at one row of cells in so many.
_TRIAL_STEP = 12


@dataclass(frozen=True)
class Fill:
    """A collar of one colour.

    Attributes:
        colour: `BLACK` or `WHITE`.
        cells: The polygons of the cells that it fills.
        noise: The levels by which its pixels miss that colour beside the imagery.
    """

    colour: int
    cells: shapely.Geometry
    noise: int


@dataclass(frozen=True)
class Collar:
    """What lies outside the flown ground. Most mosaics have no fill."""

    fills: tuple[Fill, ...] = ()

    def covers(self, window: Window) -> bool:
        """Say whether a window of pixels is all collar."""
        return any(fill.cells.covers(outline(in_cells(window))) for fill in self.fills)

    def mask(self, pixels: Pixels, window: Window, grid: Grid) -> None:
        """Zero the collar in a window's pixels. Within `CONTEXT` of the window's sides it may be incomplete."""
        hidden = []
        for fill in self.fills:
            cells = inside(fill.cells, in_cells(window), all_touched=False)
            if cells.any():
                similar = repeat_edge(levels_from(fill.colour, pixels) <= fill.noise, window, grid)
                hidden.append(_grow_to_imagery(cells, similar))
        for flags in hidden:
            pixels *= ~flags


def find_collar(mosaic: Mosaic, read: Callable[[Window], Pixels | None]) -> Collar:
    """Follow the blank cells inward from the raster's edge, reading no further than they go.

    Args:
        mosaic: The mosaic.
        read: Gives a window of its grid as the file has it, or None if that is all black or masked.
    """

    def look(rows: Span, columns: Span) -> Chunk:
        (top, bottom), (left, right) = rows, columns
        window = Window(left * CELL, top * CELL, (right - left) * CELL, (bottom - top) * CELL)
        with gdal_settings():
            return examine(read(window), window, mosaic)

    found: dict[int, list[Patches]] = {colour: [] for colour in COLOURS}
    with closing((_scan_rows if mosaic.striped else _flood)(mosaic.grid, look)) as chunks:
        for chunk in chunks:
            if chunk.has_masked_edge:
                # The file says where its collar is, and knows better than its colours do.
                return Collar()
            for colour, patches in chunk.patches.items():
                found[colour].append(patches)
    raster = shapely.box(0, 0, *mosaic.grid.cell_shape[::-1])
    blank = {colour: _union([part.polygons for part in found[colour]]) for colour in COLOURS}
    cells = {colour: _from_edge(blank[colour], found[colour], raster) for colour in COLOURS}
    cells[WHITE] = cells[WHITE].union(_lining(blank[WHITE], cells[BLACK], raster))
    fills = [Fill(colour, _with_shores(part), _noise(found[colour])) for colour, part in cells.items() if part]
    # Pure black is masked wherever it fills a cell, and needs no more.
    return Collar(tuple(fill for fill in fills if fill.colour == WHITE or fill.noise))


def _flood(grid: Grid, look: Callable[[Span, Span], Chunk]) -> Generator[Chunk, None, None]:
    """Yield the chunks on the raster's edge, and then each one that blank cells lead into."""
    # Small chunks spare a small mosaic's interior, and large ones cross a wide collar in fewer steps.
    side = TILE_CELLS * int(np.clip(max(grid.tile_shape) // 16, 1, 4))
    rows, columns = (_spans(cells, step=side, rim=_RIM_CELLS) for cells in grid.cell_shape)
    unseen = set(product(range(len(rows)), range(len(columns))))
    front = {(row, column) for row, column in unseen if row in (0, len(rows) - 1) or column in (0, len(columns) - 1)}
    while front:
        unseen -= front
        places, front = sorted(front), set()
        chunks = in_order(lambda place: look(rows[place[0]], columns[place[1]]), places, workers(), team="collars")
        with closing(chunks):
            for (row, column), chunk in zip(places, chunks, strict=True):
                yield chunk
                front |= {(row + down, column + across) for down, across in chunk.exits} & unseen


def _scan_rows(grid: Grid, look: Callable[[Span, Span], Chunk]) -> Generator[Chunk, None, None]:
    """Yield all of a file that is stored in rows, from top to bottom, unless a trial finds no blank on its edge."""
    rows, columns = grid.cell_shape
    across, trial = (-1, columns + 1), _spans(rows, 1)
    if any(look(span, across).has_blank_edge for span in [*trial[::_TRIAL_STEP], trial[-1]]):
        for span in _spans(rows, max(_STRIP_PIXELS // (columns * CELL**2), 2)):
            yield look(span, across)


def _spans(cells: int, step: int, rim: int = 0) -> list[Span]:
    """Cut an axis into runs of cells, and a `rim` from each end. The first and last take in the raster's ring."""
    cuts = sorted(cut for cut in {rim, *range(step, cells - rim, step), cells - rim} if 0 < cut < cells)
    return list(zip([-1, *cuts], [*cuts, cells + 1], strict=True))


def _union(polygons: list[np.ndarray]) -> shapely.Geometry:
    return shapely.union_all([polygon for part in polygons for polygon in part])


def _from_edge(blank: shapely.Geometry, found: list[Patches], raster: shapely.Geometry) -> shapely.Geometry:
    """Return the patches of blank that reach the raster's edge and are not snow or shadow."""
    patches = shapely.get_parts(blank)
    patches = patches[~shapely.covered_by(patches, raster)]
    large = patches[shapely.area(patches) >= _LEAST_CELLS]
    corners = shapely.points(shapely.get_coordinates(raster))
    # Where a flight does not fill its rectangle, it nearly always leaves a corner.
    if shapely.contains(shapely.MultiPolygon(list(large)), corners).any():
        return shapely.MultiPolygon(list(patches))
    # Otherwise: a collar is of one colour right up to the imagery, whereas snow and shadow fade into it.
    uneven = shapely.intersection(large, _union([part.uneven for part in found]))
    fading = shapely.area(uneven) / shapely.length(large)
    return shapely.MultiPolygon(list(large[fading < _FADING]))


def _lining(white: shapely.Geometry, black: shapely.Geometry, raster: shapely.Geometry) -> shapely.Geometry:
    """Return the white patches that line most of a black collar. Reprojection puts black around a white collar."""
    rim, patches = black.boundary.intersection(raster), shapely.get_parts(white)
    # The cells between the two collars hold both colours, and so are not blank.
    gap = 2
    lining = shapely.MultiPolygon(list(patches[shapely.dwithin(patches, rim, gap)]))
    if lining and rim.intersection(lining.buffer(gap, join_style="mitre")).length > rim.length / 2:
        return lining
    return shapely.MultiPolygon()


def _with_shores(collar: shapely.Geometry) -> shapely.Geometry:
    """Return a collar without the cells around its small islands."""
    islands = [shapely.Polygon(ring) for part in shapely.get_parts(collar) for ring in part.interiors]
    small = [island for island in islands if island.area < _ISLAND_CELLS]
    return collar.difference(shapely.union_all(shapely.buffer(small, _SHORE_CELLS, join_style="mitre")))


def _noise(found: list[Patches]) -> int:
    levels = np.concatenate([part.noise for part in found])
    return int(np.quantile(levels, _NOISE_QUANTILE)) if levels.size else 0


def _grow_to_imagery(cells: Flags, similar: Flags) -> Flags:
    """Return the pixels of some cells, and the similar pixels joined to them: a geodesic dilation, then a closing."""
    filled = np.packbits(cells.repeat(CELL, axis=1), axis=1).repeat(CELL, axis=0)
    passable = np.packbits(similar, axis=1) | filled
    # The closing looks two pixels further.
    for _ in range(CONTEXT - 2):
        filled = _dilate_bits(filled) & passable
    # It takes in the specks that stronger ringing leaves.
    closed = ~_dilate_bits(~_dilate_bits(filled))
    return np.unpackbits(closed, axis=1).view(bool)


def _dilate_bits(bits: Pixels) -> Pixels:
    """Spread set pixels to their eight neighbours. Each byte is eight pixels of a row, the leftmost highest."""
    padded = np.pad(bits, 1)
    tall = padded[:-2] | padded[1:-1] | padded[2:]
    left, own, right = tall[:, :-2], tall[:, 1:-1], tall[:, 2:]
    return own | own << 1 | own >> 1 | left << 7 | right >> 7
