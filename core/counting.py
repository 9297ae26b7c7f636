"""Counting one mosaic, from its file to its published results."""

import hashlib
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from .. import __version__
from . import defaults
from .events import Caution, Progress, Report
from .geo.grid import Grid
from .geo.vectors import Layer
from .imagery.identity import Identity, identify
from .imagery.mosaic import Mosaic, gdal_settings, reading
from .imagery.reader import Limits, Reader
from .inference.runtimes import Device, Runtime, choose_runtime
from .inference.schedule import count_blocks
from .io.atomic import now
from .models.file import Model
from .results.density import DensityWriter
from .results.publishing import Written, publish_count
from .results.schema import Provenance
from .results.store import CountFile
from .suitability import doubts_after, doubts_before, open_for

if TYPE_CHECKING:
    from .inference.cluster import Cluster
    from .inference.preview import Preview

_NETWORK_SHARE = 0.95


@dataclass(frozen=True)
class Job:
    """How to count; the same for every mosaic of a batch.

    Attributes:
        model: The model.
        zones: Polygons that each get a count.
        exclude: Polygons whose ground is treated as not surveyed.
        within: Polygons outside which ground is treated as not surveyed.
        animal_length: The length of an animal in metres, for a model of animals of any size.
        pixel_size: Metres a pixel, for images that are not tied to the Earth.
        crs: A CRS that replaces the mosaics' own.
        device: Where the network runs.
        block_tiles: No block is larger than a square of so many tiles a side. It never changes the result.
        points: Whether to give each animal a position.
        scheduler: The address of a Dask scheduler whose workers count the blocks.
        preview: Who is shown each block as it is counted. It changes their order, and never the result.
    """

    model: Model
    zones: Layer | None = None
    exclude: Layer | None = None
    within: Layer | None = None
    _: KW_ONLY
    animal_length: float | None = None
    pixel_size: float | None = None
    crs: str | None = None
    device: Device = defaults.DEVICE
    block_tiles: int | None = None
    points: bool = False
    scheduler: str | None = None
    preview: "Preview | None" = None

    def open(self, path: Path) -> Mosaic:
        """Check a mosaic against this job's model."""
        card = self.model.card
        mosaic = open_for(card, path, self.animal_length, self.pixel_size, self.crs)
        return replace(mosaic, cautions=(*mosaic.cautions, *doubts_before(card, mosaic, self.animal_length)))

    def limits(self, grid: Grid) -> Limits:
        """Return the polygons that narrow the surveyed ground of this grid."""
        within, excluded = (
            shapely.union_all(layer.on_grid(grid)) if layer else None for layer in (self.within, self.exclude)
        )
        # Shrinking keeps an edge that lies between two pixels from touching both.
        return Limits(within, None if excluded is None else excluded.buffer(-0.01, join_style="mitre"))


def default_paths(mosaic: Path, folder: Path, label: str = "") -> tuple[Path, Path]:
    """Return the usual names of a mosaic's density raster and GeoPackage."""
    name = (mosaic.resolve().name or "flight") if mosaic.is_dir() else mosaic.stem
    return folder / f"{name}{label}_density.tif", folder / f"{name}{label}_counts.gpkg"


def count_mosaic(path: Path, job: Job, density_path: Path, counts_path: Path, report: Report) -> CountFile:
    """Count a mosaic and publish its files. Names that are taken get a number."""
    mosaic = job.open(path)
    if job.zones:
        # A fault in the zones should stop the run now, not after the network.
        job.zones.on_grid(mosaic.grid)
    reader = Reader(mosaic, job.limits(mosaic.grid))
    count = publish_count(
        lambda scratch: write_density(reader, job, scratch, report), job.zones, density_path, counts_path
    )
    for caution in count.record.warnings:
        if caution not in mosaic.cautions:
            report(Caution(caution))
    report(Progress(f"Counted {path.name}", 1))
    return count


def write_density(reader: Reader, job: Job, path: Path, report: Report) -> Written:
    """Run the network over all that a reader gives, write the density raster, and close the reader."""
    mosaic, card = reader.mosaic, job.model.card
    cautions = list(mosaic.cautions)
    cautions += [caution for layer in (job.exclude, job.within) if layer for caution in layer.cautions]
    if job.exclude and not shapely.intersects(job.exclude.on_grid(mosaic.grid), mosaic.grid.outline).any():
        cautions.append(f"None of the polygons to exclude lies on {mosaic.path.name}, so nothing is excluded.")
    for caution in mosaic.cautions:
        report(Caution(caution))
    tiles = int(np.prod(mosaic.grid.tile_shape))
    block_tiles = job.block_tiles or card.backbone.block_tiles
    engine: Runtime | Cluster
    if job.scheduler:
        engine = _cluster(job, job.scheduler)
        blocks = engine.count_blocks(reader, block_tiles, report)
    else:
        engine = choose_runtime(job.model, job.device, tiles, job.points)
        blocks = count_blocks(reader, engine, card.halo, block_tiles, job.preview)
    candidates, told = {}, set[str]()
    has_colour = False
    report(Progress(f"Counting {mosaic.path.name}", 0))
    with (
        gdal_settings(),
        closing(reader),
        closing(blocks),
        closing(DensityWriter(path, mosaic.grid, card.class_fields)) as writer,
    ):
        for fraction, block in blocks:
            if block:
                writer.write(block)
                has_colour |= block.has_colour
                if block.candidates and job.points:
                    candidates[block.window.toranges()] = block.candidates
            for caution in set(engine.cautions) - told:
                report(Caution(caution))
                told.add(caution)
            report(Progress(f"Counting {mosaic.path.name}", fraction * _NETWORK_SHARE))
        cautions += doubts_after(card, mosaic, writer.abundance, is_grey=not has_colour)
        writer.finish(_provenance(mosaic, job, engine.device, cautions))
    # Ties between points go to the earlier block, which must not depend on the order in which they were counted.
    return writer, [candidates[place] for place in sorted(candidates)] if job.points else None


def _cluster(job: Job, scheduler: str) -> "Cluster":
    # It brings in asyncio, which a count on this computer can start without.
    from .inference.cluster import Cluster

    return Cluster(scheduler, job.model, job.device, job.points)


def fingerprint(mosaic: Mosaic, identity: Identity, job: Job) -> str:
    """Return a hash of all that decides a count. The mosaic's name and folder are no part of it."""
    with reading(mosaic.path) as dataset:
        # A sidecar file can change these.
        meaning = [dataset.nodatavals, dataset.colorinterp, dataset.scales, dataset.offsets]
    placement = [mosaic.grid, mosaic.overview]
    layers = [layer and layer.digest for layer in (job.zones, job.exclude, job.within)]
    everything = [__version__, identity, meaning, placement, job.model.sha256, layers, job.points]
    return hashlib.sha256(repr(everything).encode()).hexdigest()


def _provenance(mosaic: Mosaic, job: Job, device: str, warnings: list[str]) -> Provenance:
    card, identity = job.model.card, identify(mosaic.path)
    options = {"pixel_size": job.pixel_size, "crs": job.crs, "points": job.points}
    options |= {"animal_length": job.animal_length} if job.animal_length else {}
    options |= {name: layer.source for name in ("zones", "exclude", "within") if (layer := getattr(job, name))}
    # Cards of 0.1.0 name the images that they learned from, but not the checks.
    images = card.training.get("images")
    has_seen_it = isinstance(images, list) and mosaic.path.name in images
    return Provenance(
        version=__version__,
        date=now(),
        input=str(mosaic.path.absolute()),
        input_pixel_m=max(mosaic.pixel_m),
        model=card.name,
        model_pixel_m=mosaic.working_pixel_m,
        model_classes=card.classes,
        model_sha256=job.model.sha256,
        model_errors=card.errors,
        options=options,
        fingerprint=fingerprint(mosaic, identity, job),
        device=device,
        warnings=warnings,
        imagery=identity.content,
        taxa=card.taxa,
        learned_from=card.training.get("checks", None if has_seen_it else []),
    )
