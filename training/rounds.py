"""Learning from a check's clicks, for its next round.

The taught model never replaces the count. Its density guides the next round: where plots are drawn, and what they are
compared with. So whatever it learns changes the width of the interval, and not what is estimated.
"""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from rasterio.windows import Window

from ..core.check.guides import finished_clicks, guide_path
from ..core.counting import Job, write_density
from ..core.errors import MosaicError
from ..core.events import Caution, Progress, Report, part_of
from ..core.flights import has_picture, picture_of
from ..core.geo.grid import CELL, cell_bits
from ..core.imagery.reader import Limits, Reader
from ..core.inference.blocks import Block
from ..core.io.atomic import publish, staging
from ..core.models.file import SHIPPED
from ..core.results.density import DensityWriter, copy_as_cog, open_density
from ..core.results.store import CountFile
from .labels.labelled import LabelFiles
from .lesson import Lesson
from .runner import Runner
from .train import train

# About a minute on a laptop's CPU. A number of steps, unlike a time, gives the same model on any machine.
STEPS = 250


def learn_guide(count: CountFile, report: Report, model: str | None = None) -> Path:
    """Teach a model from a count's clicks, count its ground again, and return the new density raster.

    Args:
        count: The count.
        report: Hears of progress.
        model: The model to start from. By default the count's, if it is a shipped one, or else the best of those.

    Raises:
        ColonyCountError: The mosaic is gone or has changed, or the clicks are too few.
    """
    record, mosaic = count.record, picture_of(count)
    if not has_picture(count):
        name = PureWindowsPath(record.input).name
        raise MosaicError(
            f"{name} is no longer where it was counted, or has changed. Count it again into the same folder."
        )
    count.edit_hand_work()
    clicks = finished_clicks(count.hand_work())
    lesson = Lesson(
        images=[mosaic],
        files=LabelFiles([count.path], class_field="none"),
        start=model or (record.model if (SHIPPED / f"{record.model}.ccmodel").is_file() else None),
        animal_length=record.options.get("animal_length"),
        pixel_size=record.options.get("pixel_size"),
        crs=record.options.get("crs"),
        working_pixel_size=record.model_pixel_m,
        # The next round is its test.
        train_on_val=True,
    )

    def progress(event: Progress | Caution) -> None:
        if isinstance(event, Progress):
            part_of(report, 0, 2)(Progress("Learning from the clicks", event.fraction))

    with staging(count.path.parent) as hidden:
        taught = train(lesson, Runner(hidden / "taught.ccmodel", time.monotonic(), steps=STEPS), progress)
        job = Job(taught, pixel_size=lesson.pixel_size, crs=lesson.crs)
        opened = replace(job.open(mosaic), cautions=())
        if (opened.grid.width, opened.grid.height) != (count.grid.width, count.grid.height):
            raise MosaicError(f"The taught model reads {mosaic.name} at another size than the count's did.")
        write_density(
            Reader(opened, Limits(count.surveyed_cells, None)), job, hidden / "all.tif", part_of(report, 1, 2)
        )
        _write_on_ground(count, hidden / "all.tif", hidden / "own.tif", clicks)
        copy_as_cog(hidden / "own.tif", hidden / "guide.tif")
        return publish([hidden / "guide.tif"], [guide_path(count)])[0]


def _write_on_ground(count: CountFile, source: Path, path: Path, clicks: int) -> None:
    """Copy a density onto exactly the ground that a count surveyed, and say whose guide it is and what taught it."""
    with count.open_raster() as own, open_density(source) as new, closing(DensityWriter(path, own.grid, ())) as writer:
        for chunk in own.chunks():
            window, cells = Window(*(CELL * value for value in chunk.flatten())), new.read(chunk)
            surveyed = cell_bits(own.surveyed_pixels(chunk))
            writer.write(Block(window, cells.abundance, cells.presence, cells.classes, surveyed, None))
        options = new.provenance.options | {"guides": count.record.count_id, "clicks": clicks}
        writer.finish(replace(new.provenance, options=options))
