"""From a density raster to the layers and totals of its GeoPackage."""

import secrets
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import MosaicError
from ..geo import geodesy
from ..geo.grid import CELL
from ..geo.vectors import Field, Layer
from ..inference.points import Candidates, choose_points
from .density import DensityRaster
from .schema import IS_A_MINIMUM, CountRecord, from_fields
from .subcolonies import find_subcolonies
from .zones import MINIMUM_FROM, Totals, count_tiles, count_zones, name_field


def tabulate(
    raster: DensityRaster, zones: Layer | None, candidates: list[Candidates] | None
) -> tuple[list[Layer], CountRecord]:
    """Return the layers of a raster's GeoPackage, and its record of totals and warnings."""
    tiles, totals = count_tiles(raster)
    name = raster.provenance.input
    if not totals.surveyed_m2:
        raise MosaicError(
            f"{name} has no surveyed ground to count: all of it is transparent, black, white, nodata or left out."
        )
    cautions = [*raster.provenance.warnings, *_edge_cautions(name, totals, raster)]
    subcolonies = find_subcolonies(raster)
    layers, inside = [tiles, subcolonies], None
    if zones:
        counted, inside = count_zones(raster, zones)
        cautions += [*zones.cautions, *_zone_cautions(name, counted)]
        layers.insert(0, counted)
    if candidates is not None:
        points = choose_points(candidates, totals.abundance)
        fields = {"score": Field.of(points.score)} | _classes_at(raster, points.xy)
        places = np.column_stack(raster.grid.transform @ tuple(points.xy.T))
        layers.append(Layer("animals", places, raster.grid.crs, fields))
    record = from_fields(
        CountRecord,
        vars(raster.provenance),
        count_id=secrets.token_hex(8),
        abundance=totals.abundance,
        classes=dict(zip(raster.provenance.model_classes, totals.classes.values(), strict=False)),
        surveyed_m2=totals.surveyed_m2,
        is_minimum=totals.at_edge >= MINIMUM_FROM,
        inside_zones=inside,
        outside_zones=None if inside is None else max(totals.abundance - inside, 0),
        scattered=max(totals.abundance - float(subcolonies.fields["abundance"].values.sum()), 0),
        has_points=candidates is not None,
        zone_name_field=name_field(counted) if zones else None,
        zones=zones.source if zones else None,
        warnings=cautions,
    )
    return layers, record


def _classes_at(raster: DensityRaster, points: NDArray) -> dict[str, Field]:
    """Return the likeliest class of each point, if the model tells classes apart."""
    if not raster.class_fields:
        return {}
    likeliest, cells = np.zeros(len(points), int), (points // CELL).astype(int)
    for chunk in raster.chunks():
        columns, rows = (cells - (chunk.col_off, chunk.row_off)).T
        here = (columns >= 0) & (columns < chunk.width) & (rows >= 0) & (rows < chunk.height)
        likeliest[here] = raster.read(chunk).classes[:, rows[here], columns[here]].argmax(axis=0)
    return {"class": Field.of(np.array(raster.provenance.model_classes, object)[likeliest])}


def _edge_cautions(name: str, totals: Totals, raster: DensityRaster) -> list[str]:
    if totals.at_edge < MINIMUM_FROM:
        return []
    reach = geodesy.format_length(2 * CELL * raster.grid.pixel_m2**0.5)
    return [
        f"The count of {Path(name).name} {IS_A_MINIMUM} (about {max(totals.at_edge, 1):,.0f} within {reach} of it)."
    ]


def _zone_cautions(name: str, zones: Layer) -> list[str]:
    count, name = len(zones.geometries), Path(name).name
    unsurveyed = int(zones.fields["abundance"].missing.sum())
    if unsurveyed == count:
        return [f"No zone lies on the surveyed ground of {name}, so none has a count. Check the zones' CRS."]
    cautions = []
    if unsurveyed:
        cautions.append(
            f"Zones with no count, because none of their ground is surveyed in {name}: {unsurveyed} of {count}."
        )
    if partial := int(np.sum((zones.fields["coverage_pct"].values < 99) & ~zones.fields["abundance"].missing)):
        cautions.append(f"Zones that are only partly surveyed in {name}: {partial} of {count}. See their coverage_pct.")
    return cautions
