"""Scoring a model on labelled ground, through the same code that counts."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ..core.counting import Job, write_density
from ..core.density import open_density
from ..core.errors import VectorError
from ..core.events import Caution, Report, part_of
from ..core.reader import Reader
from ..core.sums import sum_under
from .labels import Labelled, count_points


@dataclass(frozen=True)
class Scored:
    """Labelled and predicted counts, one of each an area.

    Attributes:
        image: The name of each area's image.
        true: Its labelled animals.
        predicted: The model's count.
    """

    image: NDArray
    true: NDArray
    predicted: NDArray


def chosen_areas(labelled: list[Labelled], split: str | None, report: Report) -> list[NDArray]:
    """Return each mosaic's areas to score: those of `split`, or by default `val` if there is one and else all."""
    if labelled[0].areas is None:
        report(Caution("No labelled areas were given, so every tile is scored as if all its animals were labelled."))
        return [one.mosaic.grid.tile_boxes() for one in labelled]
    splits = {str(name) for one in labelled for name in one.splits}
    split = (split or ("val" if "val" in splits else "all")).lower()
    if split != "all" and split not in splits:
        raise VectorError(
            f"No labelled area on these images has the split {split!r}. Choose from: {', '.join(sorted(splits))}, all."
        )
    return [np.asarray(one.areas) if split == "all" else one.areas_of(split) for one in labelled]


def evaluate(labelled: list[Labelled], areas: list[NDArray], job: Job, report: Report) -> Scored:
    """Count each mosaic whole, as a user would, and compare in each area that has surveyed ground."""
    columns = []
    for index, (one, polygons) in enumerate(zip(labelled, areas, strict=True)):
        if not len(polygons):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "density.tif"
            write_density(Reader(one.mosaic), job, path, part_of(report, index, len(labelled)))
            with open_density(path) as raster:
                sums = sum_under(raster, polygons)
        surveyed = sums.surveyed_m2 > 1e-4 * shapely.area(polygons) * one.mosaic.grid.pixel_m2
        names = np.full(surveyed.sum(), one.mosaic.path.stem)
        columns.append((names, count_points(one.points, polygons)[surveyed], sums.abundance[surveyed]))
    scored = Scored(*map(np.concatenate, zip(*columns, strict=True)))
    if not len(scored.true):
        raise VectorError("None of the labelled areas lies on surveyed ground. Check that they belong to these images.")
    return scored
