"""The density raster: writing it block by block, and reading it back.

Besides its bands it records, for each partly surveyed cell, which pixels were surveyed. That lets a
boundary share such a cell by surveyed area, from the raster alone.
"""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import MosaicError
from ..geo.grid import CELL, TILE_CELLS, Grid, outlines
from ..imagery.mosaic import gdal_settings, open_dataset, reading
from ..imagery.samples import is_stored
from ..inference.blocks import Block
from ..io.atomic import final_place
from .schema import Provenance, for_storing, for_use, from_fields

BANDS = ("abundance", "per_m2", "surveyed_m2", "presence")
_DOMAIN = "COLONYCOUNT"
_WHOLE = np.uint64(2**64 - 1)
_PARTIAL = np.dtype([("cell", "<i8"), ("pixels", "<u8")])
_COG_BLOCK = 256
CHUNK_CELLS = 8 * TILE_CELLS
# Rasters of up to fifty tiles, in 240 MB at most.
_MOST_HELD, _MOST_HELD_VALUES = 128, 50 * len(BANDS) * TILE_CELLS**2


def are_peaks(abundance: NDArray) -> bool:
    """Say whether cells hold whole animals, as those of a model that finds each one's centre do."""
    return bool((abundance == np.rint(abundance)).all())


class DensityWriter:
    """Gathers blocks in an uncompressed GeoTIFF, so that memory stays flat."""

    def __init__(self, path: Path, grid: Grid, class_fields: Sequence[str]) -> None:
        self._grid = grid
        self.abundance, self.densest_per_m2 = 0.0, 0.0
        self.is_peaks = True
        self._partial = [np.empty(0, _PARTIAL)]
        rows, columns = grid.cell_shape
        self._dataset = rasterio.open(
            path,
            "w",
            driver="GTiff",
            width=columns,
            height=rows,
            count=len(BANDS) + len(class_fields),
            dtype="float32",
            nodata=np.nan,
            crs=grid.crs,
            transform=grid.transform @ Affine.scale(CELL),
            tiled=True,
            blockxsize=2 * TILE_CELLS,
            blockysize=2 * TILE_CELLS,
            sparse_ok=True,
            bigtiff="if_safer",
        )
        self._dataset.descriptions = (*BANDS, *class_fields)
        self._dataset.units = ("animals", "animals/m2", "m2", "", *["animals"] * len(class_fields))
        # The scale of a projection changes slowly, so one measure a tile is enough.
        down, across = (np.indices(grid.tile_shape) + 0.5) * TILE_CELLS * CELL
        self._pixel_m2 = grid.pixel_areas(np.minimum(across, grid.width), np.minimum(down, grid.height))

    def write(self, block: Block) -> None:
        """Add one block."""
        height, width = self._grid.cell_shape
        top, left = block.window.row_off // CELL, block.window.col_off // CELL
        bits = block.surveyed[: height - top, : width - left]
        rows, columns = np.ogrid[top : top + bits.shape[0], left : left + bits.shape[1]]
        surveyed_m2 = np.bitwise_count(bits) * self._pixel_m2[rows // TILE_CELLS, columns // TILE_CELLS]
        surveyed_m2[bits == 0] = np.nan
        abundance = np.where(bits > 0, block.abundance[: height - top, : width - left], np.nan)
        # Rounding makes empty ground compress to nothing.
        presence = np.where(bits > 0, np.round(block.presence[: height - top, : width - left] * 512) / 512, np.nan)
        classes = abundance * block.shares[:, : height - top, : width - left]
        bands = np.stack([abundance, abundance / surveyed_m2, surveyed_m2, presence, *classes], dtype=np.float32)
        self._dataset.write(bands, window=Window(left, top, bits.shape[1], bits.shape[0]))
        self.abundance += float(np.nansum(abundance, dtype=float))
        densest = float(np.quantile(block.abundance, 0.999)) / (CELL**2 * self._grid.pixel_m2)
        self.densest_per_m2 = max(self.densest_per_m2, densest)
        self.is_peaks = self.is_peaks and are_peaks(block.abundance)
        partial = (bits > 0) & (bits < _WHOLE)
        self._partial.append(np.rec.fromarrays([(rows * width + columns)[partial], bits[partial]], dtype=_PARTIAL))

    def close(self) -> None:
        """Close the file."""
        self._dataset.close()

    def finish(self, provenance: Provenance) -> None:
        """Record how the raster was made, and close it."""
        partial = np.concatenate(self._partial)
        partial = partial[np.argsort(partial["cell"])]
        grid, provenance = self._grid, for_storing(provenance, final_place(Path(self._dataset.name)))
        self._dataset.update_tags(
            **{key: value if isinstance(value, str) else json.dumps(value) for key, value in vars(provenance).items()}
        )
        self._dataset.update_tags(
            ns=_DOMAIN,
            grid=json.dumps([grid.width, grid.height, grid.pixel_m2]),
            provenance=json.dumps(vars(provenance)),
            partial_cells="z" + base64.b64encode(zlib.compress(partial.tobytes(), 1)).decode(),
        )
        self.close()


def copy_as_cog(source: Path, path: Path) -> None:
    """Compress a finished density raster into a cloud-optimised GeoTIFF."""
    with gdal_settings():
        _add_overviews(source)
        rasterio.shutil.copy(
            source,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            blocksize=_COG_BLOCK,
            sparse_ok=True,
            bigtiff="if_safer",
            copy_src_mdd="yes",
        )


def _add_overviews(path: Path) -> None:
    """Write each overview beside the level before it, where GDAL looks. GDAL would average the empty ground too."""
    halved = path.with_name(f"{path.name}.ovr")
    with open_dataset(path) as fine:
        if max(fine.shape) <= _COG_BLOCK:
            return
        size = {"height": -(-fine.height // 2), "width": -(-fine.width // 2)}
        with rasterio.open(halved, "w", **fine.profile | size, sparse_ok=True, bigtiff="if_safer") as coarse:
            for chunk in _stored_chunks(fine):
                part = Window(*(-(-value // 2) for value in chunk.flatten()))
                means = fine.read(window=chunk, out_shape=(part.height, part.width), resampling=Resampling.average)
                coarse.write(means, window=part)
    _add_overviews(halved)


def _stored_chunks(dataset: DatasetReader) -> Iterator[Window]:
    for top, left in product(range(0, dataset.height, CHUNK_CELLS), range(0, dataset.width, CHUNK_CELLS)):
        window = Window(left, top, CHUNK_CELLS, CHUNK_CELLS).crop(*dataset.shape)
        if is_stored(dataset, window):
            yield window


@dataclass(frozen=True)
class Cells:
    """A window of cells, each array `(rows, columns)` and 0 where not surveyed. `classes` has one for each class."""

    abundance: NDArray
    surveyed_m2: NDArray
    presence: NDArray
    classes: NDArray


class DensityRaster:
    """An open density raster.

    Attributes:
        grid: The model's grid that it was counted on.
        provenance: How it was made.
        class_fields: The names of the bands that hold each class's abundance; none with only one class.
    """

    def __init__(self, dataset: DatasetReader) -> None:
        tags = dataset.tags(ns=_DOMAIN)
        if dataset.descriptions[: len(BANDS)] != BANDS or "grid" not in tags:
            raise MosaicError(
                f"{dataset.name} is not a density raster as Colony Count wrote it. Choose a _density.tif file."
            )
        width, height, pixel_m2 = json.loads(tags["grid"])
        crs = dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None
        self.grid = Grid(width, height, dataset.transform @ Affine.scale(1 / CELL), crs, pixel_m2)
        if self.grid.cell_shape != dataset.shape:
            raise MosaicError(
                f"{dataset.name} has been cut or resampled since it was counted. Use the original raster."
            )
        stored = from_fields(Provenance, json.loads(tags["provenance"]))
        self.provenance = for_use(stored, final_place(Path(dataset.name)))
        self._partial = np.frombuffer(zlib.decompress(base64.b64decode(tags["partial_cells"][1:])), _PARTIAL)
        self._partial_ids = np.ascontiguousarray(self._partial["cell"])
        self.class_fields: tuple[str, ...] = dataset.descriptions[len(BANDS) :]
        self._dataset = dataset
        self._bands = [1, *range(3, dataset.count + 1)]

    def chunks(self) -> Iterator[Window]:
        """Yield windows of cells, made of whole tiles, that cover everything surveyed."""
        return _stored_chunks(self._dataset)

    def _stored(self, window: Window) -> NDArray[np.float32]:
        return self._dataset.read(self._bands, window=window)

    def read(self, window: Window) -> Cells:
        """Read a window of cells, which may overhang the raster."""
        inside = window.intersection(Window(0, 0, *self.grid.cell_shape[::-1]))
        values = np.zeros((len(self._bands), window.height, window.width))
        top, left = inside.row_off - window.row_off, inside.col_off - window.col_off
        values[:, top : top + inside.height, left : left + inside.width] = self._stored(inside)
        values[np.isnan(values)] = 0
        return Cells(values[0], values[1], values[2], values[3:])

    def partial_cells(self, window: Window) -> tuple[NDArray, NDArray, NDArray[np.uint8]]:
        """Return the rows and columns, within a window, of partly surveyed cells, and their `(n, 8, 8)` masks."""
        width = self.grid.cell_shape[1]
        first, last = np.searchsorted(
            self._partial_ids, np.array([window.row_off, window.row_off + window.height]) * width
        )
        rows, columns = np.divmod(self._partial_ids[first:last], width)
        keep = (columns >= window.col_off) & (columns < window.col_off + window.width)
        masks = np.unpackbits(self._partial["pixels"][first:last][keep].view(np.uint8)).reshape(-1, CELL, CELL)
        return rows[keep] - window.row_off, columns[keep] - window.col_off, masks

    def surveyed_pixels(self, window: Window) -> NDArray[np.uint8]:
        """Return 1 for each surveyed pixel in a window of cells."""
        cells = self.read(window).surveyed_m2 > 0
        pixels = np.broadcast_to(cells[:, :, None, None], (*cells.shape, CELL, CELL)).astype(np.uint8)
        rows, columns, masks = self.partial_cells(window)
        pixels[rows, columns] = masks
        return pixels.transpose(0, 2, 1, 3).reshape(window.height * CELL, -1)

    def footprint(self, least_share: float) -> shapely.Geometry:
        """Return the cells of which more than some share is surveyed, as polygons in pixel coordinates."""
        pieces = []
        for chunk in self.chunks():
            left, top = chunk.col_off * CELL, chunk.row_off * CELL
            # The last cells overhang the mosaic, and only their part within it can be surveyed.
            widths = np.minimum(self.grid.width - left - CELL * np.arange(chunk.width), CELL)
            heights = np.minimum(self.grid.height - top - CELL * np.arange(chunk.height), CELL)
            least_m2 = least_share * np.outer(heights, widths) * self.grid.pixel_m2
            pieces.append(outlines(self.read(chunk).surveyed_m2 > least_m2, left, top, CELL))
        return shapely.union_all(np.concatenate(pieces)).intersection(self.grid.outline).buffer(0)

    def surveyed_ground(self, window: Window) -> shapely.Geometry:
        """Return the surveyed part of a window of cells, in pixel coordinates, without its pinholes."""
        parts = outlines(self.surveyed_pixels(window), window.col_off * CELL, window.row_off * CELL, 1)
        return shapely.union_all(
            [
                shapely.Polygon(
                    part.exterior, [ring for ring in part.interiors if shapely.Polygon(ring).area > CELL**2]
                )
                for part in parts
            ]
        )


class _HeldRaster(DensityRaster):
    """A density raster that has been read whole, and needs its file no more."""

    def __init__(self, dataset: DatasetReader) -> None:
        super().__init__(dataset)
        self._chunks, self._values = list(super().chunks()), dataset.read(self._bands)

    def chunks(self) -> Iterator[Window]:
        return iter(self._chunks)

    def _stored(self, window: Window) -> NDArray[np.float32]:
        return self._values[(slice(None), *window.toslices())]


@contextmanager
def open_density(path: Path) -> Iterator[DensityRaster]:
    """Open a density raster that `count` wrote. A season goes back to each many times, so small ones stay in memory."""
    status = path.stat() if path.is_file() else None
    if status and (held := _held(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))):
        yield held
    else:
        with reading(path) as dataset:
            yield DensityRaster(dataset)


@lru_cache(maxsize=_MOST_HELD)
def _held(path: Path, version: tuple[int, ...]) -> DensityRaster | None:
    with reading(path) as dataset:
        return _HeldRaster(dataset) if dataset.count * dataset.height * dataset.width <= _MOST_HELD_VALUES else None


@contextmanager
def read_back(path: Path) -> Iterator[DensityRaster]:
    """Open a raster that has just been written. If that fails it is the disk's fault, not the user's."""
    with gdal_settings(), open_dataset(path) as dataset:
        if not dataset.tags(ns=_DOMAIN):
            raise OSError("the density raster was not written whole")
        yield DensityRaster(dataset)
