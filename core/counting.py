"""Counting one mosaic, from its file to its published results."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from .. import __version__
from .density import DensityWriter, copy_as_cog, read_back
from .errors import VectorError
from .events import Caution, Progress, Report
from .geopackage import read_record, write_record
from .grid import Grid
from .inference import count_blocks
from .model import Model
from .mosaic import Mosaic, gdal_settings, open_mosaic, reading
from .outputs import publish, staging
from .points import Candidates
from .reader import Limits, Reader
from .results import Result, link_to, read_result
from .runtimes import Device, choose_runtime
from .styles import density_style
from .tabulate import tabulate
from .vectors import Layer

_BLOCK_TILES = {"compact": 4, "paper": 1}
_NETWORK_SHARE = 0.95


@dataclass(frozen=True)
class Job:
    """How to count; the same for every mosaic of a batch.

    Attributes:
        model: The model.
        zones: Polygons that each get a count.
        exclude: Polygons whose ground is treated as not surveyed.
        within: Polygons outside which ground is treated as not surveyed.
        pixel_size: Metres a pixel, for images that are not tied to the Earth.
        crs: A CRS that replaces the mosaics' own.
        device: Where the network runs.
        block_tiles: Tiles along the side of a block. It changes speed and memory, never the result.
        points: Whether to give each animal a position.
    """

    model: Model
    zones: Layer | None = None
    exclude: Layer | None = None
    within: Layer | None = None
    _: KW_ONLY
    pixel_size: float | None = None
    crs: str | None = None
    device: Device = "auto"
    block_tiles: int | None = None
    points: bool = False

    def open(self, path: Path) -> Mosaic:
        """Check a mosaic against this job's model."""
        return open_mosaic(path, self.model.card.pixel_size_m, self.pixel_size, self.crs)

    def limits(self, grid: Grid) -> Limits:
        """Return the polygons that narrow the surveyed ground of this grid."""
        within, excluded = (
            shapely.union_all(layer.on_grid(grid)) if layer else None for layer in (self.within, self.exclude)
        )
        # Shrinking keeps an edge that lies between two pixels from touching both.
        return Limits(within, None if excluded is None else excluded.buffer(-0.01, join_style="mitre"))


@dataclass
class Inferred:
    """What the network's pass leaves besides the raster."""

    candidates: list[Candidates] = field(default_factory=list)
    densest_per_m2: float = 0
    abundance: float = 0


def default_paths(mosaic: Path, folder: Path) -> tuple[Path, Path]:
    """Return the usual names of a mosaic's density raster and GeoPackage."""
    return folder / f"{mosaic.stem}_density.tif", folder / f"{mosaic.stem}_counts.gpkg"


def count_mosaic(path: Path, job: Job, density_path: Path, counts_path: Path, report: Report) -> Result:
    """Count a mosaic and publish its files. Names that are taken get a number."""
    mosaic = job.open(path)
    if job.zones:
        # A fault in the zones should stop the run now, not after the network.
        job.zones.on_grid(mosaic.grid)
    with staging(density_path.parent) as raster_folder, staging(counts_path.parent) as table_folder:
        raster, style, table = (
            raster_folder / "density.tif",
            raster_folder / "density.qml",
            table_folder / "counts.gpkg",
        )
        scratch = raster_folder / "density.scratch"
        inferred = write_density(Reader(mosaic, job.limits(mosaic.grid)), job, scratch, report)
        report(Progress(f"Adding up {path.name}", _NETWORK_SHARE))
        with ThreadPoolExecutor(1) as pool, read_back(scratch) as density:
            compressing = pool.submit(_compress, scratch, raster, inferred.abundance)
            tabulate(density, job.zones, inferred.candidates if job.points else None, table)
            compressing.result()
        style.write_text(density_style(inferred.densest_per_m2), encoding="utf-8")
        # The GeoPackage appears last, so where there is one its raster is there too.
        *_, published = publish(
            [raster, style, table],
            [density_path, density_path.with_suffix(".qml"), counts_path],
            lambda names: write_record(table, {"density_path": link_to(names[0], names[2])}),
        )
    result = read_result(published)
    for caution in result.warnings:
        if caution not in mosaic.cautions:
            report(Caution(caution))
    report(Progress(f"Counted {path.name}", 1))
    return result


def write_density(reader: Reader, job: Job, path: Path, report: Report) -> Inferred:
    """Run the network over all that a reader gives, write the density raster, and close the reader."""
    mosaic, card = reader.mosaic, job.model.card
    cautions = list(mosaic.cautions)
    if job.exclude and not shapely.intersects(job.exclude.on_grid(mosaic.grid), mosaic.grid.outline).any():
        cautions.append(f"None of the polygons to exclude lies on {mosaic.path.name}, so nothing is excluded.")
    for caution in mosaic.cautions:
        report(Caution(caution))
    runtime = choose_runtime(job.model, job.device, int(np.prod(mosaic.grid.tile_shape)), job.points, report)
    blocks = count_blocks(reader, runtime, card.halo, job.block_tiles or _BLOCK_TILES.get(card.network, 1))
    inferred = Inferred()
    report(Progress(f"Counting {mosaic.path.name}", 0))
    with (
        gdal_settings(),
        closing(reader),
        closing(blocks),
        closing(DensityWriter(path, mosaic.grid)) as writer,
    ):
        for fraction, block in blocks:
            if block:
                writer.write(block)
                inferred.abundance += float(block.abundance.sum(dtype=float))
                inferred.candidates += [block.candidates] if block.candidates else []
                densest = np.quantile(block.abundance, 0.999) / (64 * mosaic.grid.pixel_m2)
                inferred.densest_per_m2 = max(inferred.densest_per_m2, float(densest))
            report(Progress(f"Counting {mosaic.path.name}", fraction * _NETWORK_SHARE))
        writer.finish(_provenance(mosaic, job) | {"device": runtime.device, "warnings": cautions})
    return inferred


def _compress(scratch: Path, raster: Path, abundance: float) -> None:
    """Make the COG and read it back: GDAL writes a file's last blocks as it closes it, and raises nothing then."""
    copy_as_cog(scratch, raster)
    with read_back(raster) as density:
        stored = sum(float(density.read(chunk).abundance.sum()) for chunk in density.chunks())
    if not np.isclose(stored, abundance, rtol=1e-5):
        raise OSError("the density raster was not written whole")


def find_finished(path: Path, job: Job, folder: Path) -> Result | None:
    """Return an earlier result in `folder` for this same file, model, zones and options."""
    wanted = _fingerprint(path, job)
    for counts_path in folder.glob("*_counts.gpkg"):
        if counts_path.name.startswith(path.stem):
            with suppress(VectorError):
                if (
                    read_record(counts_path)["fingerprint"] == wanted
                    and (result := read_result(counts_path)).density_path.exists()
                ):
                    return result
    return None


def _provenance(mosaic: Mosaic, job: Job) -> dict[str, Any]:
    options = {"pixel_size": job.pixel_size, "crs": job.crs, "points": job.points}
    options |= {name: layer.source for name in ("zones", "exclude", "within") if (layer := getattr(job, name))}
    return {
        "version": __version__,
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "input": str(mosaic.path.absolute()),
        "input_pixel_m": max(mosaic.pixel_m),
        "model": job.model.card.name,
        "model_sha256": job.model.sha256,
        "model_errors": job.model.card.errors,
        "options": options,
        "fingerprint": _fingerprint(mosaic.path, job),
    }


def _fingerprint(path: Path, job: Job) -> str:
    with reading(path) as dataset:
        # QGIS writes statistics to .aux.xml merely by showing a file, so the CRS and mask stand in for that.
        files = [Path(name) for name in dataset.files if not name.endswith(".aux.xml") and Path(name).exists()]
        placement = str((dataset.crs, dataset.transform, dataset.nodatavals))
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    layers = [layer and layer.digest for layer in (job.zones, job.exclude, job.within)]
    everything = [__version__, stamps, placement, job.model.sha256, layers, job.pixel_size, job.crs, job.points]
    return hashlib.sha256(json.dumps(everything).encode()).hexdigest()
