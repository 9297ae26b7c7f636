"""From a density raster in the making to a count's finished files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..export.styles import density_style
from ..geo.vectors import Layer
from ..inference.points import Candidates
from ..io.atomic import publish, staging
from ..workers import meanwhile
from .density import DensityWriter, copy_as_cog, open_density, read_back
from .schema import link_to
from .smoothing import smooth_per_m2
from .store import CountFile
from .tabulate import tabulate

Written = tuple[DensityWriter, list[Candidates] | None]


def publish_count(
    write: Callable[[Path], Written], zones: Layer | None, density_path: Path, counts_path: Path
) -> CountFile:
    """Have `write` make a density raster at the path it is given, tabulate it, and publish the files."""
    with staging(density_path.parent) as raster_folder, staging(counts_path.parent) as table_folder:
        scratch, raster, style = (raster_folder / f"density.{suffix}" for suffix in ("scratch", "tif", "qml"))
        table = table_folder / "counts.gpkg"
        writer, candidates = write(scratch)
        densest = smooth_per_m2(scratch) if writer.is_peaks and writer.abundance else writer.densest_per_m2
        compress = partial(_compress, scratch, raster, writer.abundance)
        with read_back(scratch) as density, meanwhile(compress) as compressing:
            CountFile.create(table, *tabulate(density, zones, candidates))
            compressing.result()
        style.write_text(density_style(densest), encoding="utf-8")
        # The GeoPackage appears last, so where there is one its raster is there too.
        *_, published = publish(
            [raster, style, table],
            [density_path, density_path.with_suffix(".qml"), counts_path],
            lambda names: CountFile(table).update(density_path=link_to(names[0], names[2])),
        )
    return CountFile(published)


def publish_zones(density_path: Path, zones: Layer, counts_path: Path) -> CountFile:
    """Count new polygons from an existing density raster, with no new inference."""
    with open_density(density_path) as raster:
        layers, record = tabulate(raster, zones, None)
    # The fingerprint is of the count that made the raster, which had other zones.
    record = replace(record, density_path=link_to(density_path, counts_path), fingerprint=None)
    with staging(counts_path.parent) as hidden:
        CountFile.create(hidden / "counts.gpkg", layers, record)
        return CountFile(*publish([hidden / "counts.gpkg"], [counts_path]))


def _compress(scratch: Path, raster: Path, abundance: float) -> None:
    """Make the COG and read it back: GDAL writes a file's last blocks as it closes it, and raises nothing then."""
    copy_as_cog(scratch, raster)
    with read_back(raster) as density:
        stored = sum(float(density.read(chunk).abundance.sum()) for chunk in density.chunks())
    if not np.isclose(stored, abundance, rtol=1e-5):
        raise OSError("the density raster was not written whole")
