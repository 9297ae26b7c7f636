"""What a user asks to be learned, and its labels as they lie on the imagery."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import MosaicError, VectorError
from ..core.events import Caution, Report
from ..core.imagery.mosaic import Mosaic, Shrink, open_mosaic, pictures_in
from .labels.labelled import NOMINAL_PIXEL_M, LabelFiles, Labelled, place_labels
from .scale import MOST_ENLARGED

_FEWEST_TO_MEASURE = 2


@dataclass(frozen=True)
class Lesson:
    """What to learn from, and from which start. The fields are options of `colonycount train`."""

    images: Sequence[Path]
    files: LabelFiles
    empty: Sequence[Path] = ()
    start: str | None = None
    animal_length: float | None = None
    network: str | None = None
    imagenet: str | None = None
    pixel_size: float | None = None
    crs: str | None = None
    working_pixel_size: float | None = None
    train_on_val: bool = False
    animal: str | None = None
    scientific_name: Sequence[str] = ()
    life_stage: Sequence[str] = ()


def read_labels(lesson: Lesson, report: Report) -> tuple[list[Labelled], bool]:
    """Return the labels on the images' own pixels, and whether the size of those is unknown."""
    stated = lesson.pixel_size or NOMINAL_PIXEL_M
    mosaics = [open_mosaic(path, Shrink(1), stated, lesson.crs) for path in pictures_in(lesson.images)]
    labelled = place_labels(mosaics, lesson.files, report)
    unscaled = [one.mosaic for one in labelled if not (one.mosaic.grid.crs or lesson.pixel_size)]
    if unscaled and (len(unscaled) < len(labelled) or lesson.working_pixel_size):
        raise MosaicError(
            f"{unscaled[0].path} has no georeferencing, so the size of its pixels is unknown. "
            "State the pixel size, such as --pixel-size 2cm."
        )
    if unscaled:
        report(
            Caution(
                "The size of the photographs' pixels is unknown, so the model will count only photographs in which the "
                "animals are as many pixels long. Give --pixel-size to make one that counts any imagery."
            )
        )
    if (animals := sum(len(one.points) for one in labelled)) < _FEWEST_TO_MEASURE:
        raise too_few(animals, _FEWEST_TO_MEASURE, lesson)
    return labelled, bool(unscaled)


def open_enlarged(path: Path, pixel_m: float, stated_m: float, crs: str | None) -> Mosaic:
    """Open imagery to learn from, however much it must be enlarged."""
    return open_mosaic(path, pixel_m, stated_m, crs, known_m=MOST_ENLARGED * pixel_m)


def regrid(labelled: Labelled, pixel_m: float, lesson: Lesson) -> Labelled:
    """Return the labels on a grid of this pixel size."""
    return labelled.on(open_enlarged(labelled.mosaic.path, pixel_m, lesson.pixel_size or NOMINAL_PIXEL_M, lesson.crs))


def too_few(animals: int, fewest: int, lesson: Lesson) -> VectorError:
    """Return the error for a lesson with too few animals."""
    return VectorError(
        f"Only {animals} points of {lesson.files} lie on ground to train on, of the {fewest} needed. "
        "Check the labelled areas and their split, or label more animals.",
        "too_few_animals",
    )
