"""Counting photographs: a folder of them as one stitched picture, and what its seams mean for the count."""

import hashlib
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np
import shapely

from .errors import MosaicError, TableError, VectorError
from .events import Caution, Report
from .geo import geodesy
from .geo.vectors import read_layer
from .imagery.folders import is_photograph, photographs_in
from .imagery.identity import identify_photographs
from .imagery.photographs.stitched import ALONG_SEAM_M, SEAM_BANDS, STITCHED, layers_path, read_stitched
from .imagery.photographs.supplied import Supplied
from .results.schema import is_counted_imagery
from .results.store import CountFile
from .results.zonal_sums import sum_under

if TYPE_CHECKING:
    from .imagery.photographs.tags import Photograph

# The share of the animals that may be doubtful before the count is called unsafe.
_MOST_DOUBTFUL = 0.05
# What a wide lens sees from the greatest height at which drones may usually fly.
_USUAL_REACH_M = 110


def stitch_folder(folder: Path, out: Path, supplied: Supplied, report: Report) -> Path:
    """Return the stitched picture of a flight, which is made unless `out` has it already.

    Using the same picture again is what keeps hand counts on their animals, whatever the model or the version.

    Raises:
        MosaicError: The folder holds no flight that can be placed.
    """
    folder, files = folder.resolve(), photographs_in(folder.resolve())
    if not files:
        raise MosaicError(f"{folder} holds no JPEG or TIFF photographs. Choose a flight's folder, or a mosaic's file.")
    if supplied.positions and not supplied.positions.is_file():
        raise TableError(f"The table of positions {supplied.positions} does not exist. Check the name and the folder.")
    positions = supplied.positions.read_bytes() if supplied.positions else b""
    everything = [identify_photographs(files), replace(supplied, positions=None), positions]
    source = hashlib.sha256(repr(everything).encode()).hexdigest()
    path = out / f"{folder.name or 'flight'}{STITCHED}.tif"
    # The same photographs may have been stitched from the card, and since copied to a folder of another name.
    for earlier in sorted(out.glob(f"*{STITCHED}.tif")):
        if (stitched := read_stitched(earlier)) and stitched.source == source and layers_path(earlier).is_file():
            return earlier
    # OpenCV and SciPy take longer to import than a small mosaic takes to count.
    from .imagery.photographs.stitching import stitch

    return stitch(folder, files, supplied, source, path, report)


def picture_of(count: CountFile) -> Path:
    """Return a count's imagery. A stitched picture lies among the results, and moves with them."""
    beside = count.density_path.with_name(PureWindowsPath(count.record.input).name)
    return (
        beside if beside.stem.endswith(STITCHED) and not Path(count.record.input).exists() else Path(count.record.input)
    )


def has_picture(count: CountFile) -> bool:
    """Say whether a count's imagery is still there, and has not been replaced by other imagery."""
    picture = picture_of(count)
    return is_counted_imagery(count.record, picture) if count.record.input_sample else picture.exists()


def is_same_flight(one: CountFile, other: CountFile) -> bool:
    """Say whether two counts are of stitched pictures that show some of the same ground on one day."""
    first, second = one.record.photographs, other.record.photographs
    if not (first and second and first["date"] == second["date"] and one.grid.crs == other.grid.crs):
        return False
    return bool(shapely.intersects(*(count.grid.to_map(np.array([count.grid.outline]))[0] for count in (one, other))))


def review_seams(count: CountFile, report: Report) -> None:
    """If a count is of a stitched picture, record how it was made, and whether its seams make the count unsafe."""
    picture = picture_of(count)
    if picture.suffix.lower() != ".tif" or (stitched := read_stitched(picture)) is None:
        return
    figures = asdict(stitched) | {"summary": stitched.describe()}
    cautions = list(figures.pop("warnings"))
    try:
        along, doubtful = _animals_in_bands(count, layers_path(picture))
    except VectorError:
        cautions.append(f"{layers_path(picture).name} is missing or unreadable, so the seams cannot be judged.")
    else:
        share = doubtful / max(count.record.abundance, 1)
        figures |= {"along_seams": along, "doubtful": doubtful, "is_unsafe": share > _MOST_DOUBTFUL and doubtful >= 1}
        figures["summary"] += f" Animals within {ALONG_SEAM_M} m of a seam: {along:,.0f}."
        if figures["is_unsafe"]:
            cautions.append(
                f"The count is unsafe: about {doubtful:,.0f} animals ({share:.0%}) lie along seams where neighbouring "
                "photographs disagree, through relief, movement or lack of overlap. As many may be counted twice or "
                "missed, which a check does not find. Unless they were moving, make a mosaic by photogrammetry."
            )
    add_warnings(count, cautions, report)
    count.update(photographs=figures)


def add_warnings(count: CountFile, cautions: Sequence[str], report: Report) -> None:
    """Give warnings, and keep them with a count."""
    for caution in cautions:
        report(Caution(caution))
    count.update(warnings=list(dict.fromkeys([*count.record.warnings, *cautions])))


def _animals_in_bands(count: CountFile, layers: Path) -> tuple[float, float]:
    """Return the animals along the seams, and those of the doubtful ground."""
    bands = read_layer(f"{layers}|layername={SEAM_BANDS}", "polygons", may_be_empty=True)
    if not len(bands.geometries):
        return 0, 0
    with count.open_raster() as raster:
        animals = sum_under(raster, raster.grid.to_pixels(bands.geometries)).abundance
    is_doubtful = bands.fields["kind"].values == "doubtful"
    return float(animals[~is_doubtful].sum()), float(animals[is_doubtful].sum())


def overlap_cautions(paths: Sequence[Path], pixel_size: float | None) -> dict[Path, str]:
    """Return a warning for each of some files that is a geotagged photograph, and may share ground with another."""
    if len(set(paths)) < 2:
        return {}
    # A count of one mosaic starts sooner without Pillow.
    from .imagery.photographs.tags import read_photograph

    tagged = []
    for path in filter(is_photograph, dict.fromkeys(paths)):
        with suppress(MosaicError):
            if (one := read_photograph(path)).position:
                tagged.append(one)
    if len(tagged) < 2:
        return {}
    longitudes, latitudes = np.array([one.position for one in tagged]).T
    plane = geodesy.equal_area_crs(geodesy.LONLAT, longitudes[0], latitudes[0])
    places = shapely.points(*geodesy.transformer(geodesy.LONLAT, plane).transform(longitudes, latitudes))
    circles = shapely.buffer(places, [_reach_m(one, pixel_size) for one in tagged])
    others = {
        index: other for index, other in shapely.STRtree(circles).query(circles, "intersects").T if index != other
    }
    folder = Path(*os.path.commonprefix([tagged[index].path.parent.parts for index in others]))
    return {
        tagged[index].path: (
            f"By their GPS tags, {tagged[index].path.name} and {tagged[other].path.name} may show the same ground, so "
            f'adding up their counts counts animals twice. To count the flight as one, give its folder: "{folder}".'
        )
        for index, other in others.items()
    }


def _reach_m(one: "Photograph", pixel_size: float | None) -> float:
    """Return how far from below the camera a photograph may show the ground, whichever way it faces."""
    by_tags = one.height_m / one.focal_px if one.height_m and one.focal_px else 0
    return (max(pixel_size or 0, by_tags) * math.hypot(*one.size) / 2 or _USUAL_REACH_M) + one.position_error_m
