"""`colonycount count`."""

import gc
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.errors import ColonyCountError
from ..core.events import Caution
from . import options
from .console import Console
from .stitch import flight_options

if TYPE_CHECKING:
    from ..core.results.result import Result
    from ..core.results.store import CountFile


@click.command("count")
@click.argument("mosaics", nargs=-1, required=True, type=options.FILE, metavar="MOSAIC...")
@click.option("--zones", metavar="VECTOR", help="Polygons that each get a count.")
@click.option("--exclude", metavar="VECTOR", help="Polygons whose ground is treated as not surveyed.")
@click.option("--within", metavar="VECTOR", help="Polygons outside which ground is treated as not surveyed.")
@options.out_folder
@options.model
@options.pixel_size
@options.crs
@flight_options
@click.option("--separately", is_flag=True, help="Count each photograph that is named, even if they overlap.")
@options.device
@click.option(
    "--block-tiles",
    type=click.IntRange(1, 16),
    help="Side in tiles of the largest block; changes speed and memory only.",
)
@click.option("--points", is_flag=True, help="Add an `animals` layer with a position for each.")
@click.option(
    "--skip-finished", is_flag=True, help="Reuse results whose mosaic, model, zones and options are unchanged."
)
@click.option(
    "--density-file", type=options.FILE, metavar="FILE.tif", help="Name of the raster, in place of the usual one."
)
@options.counts_file
@options.scheduler
@options.as_json
@click.option("--preview", "view", type=float, nargs=4, hidden=True, help="The plugin's view, which is counted first.")
@click.pass_obj
def command(
    console: Console,
    mosaics: tuple[Path, ...],
    out: Path,
    model: str | None,
    skip_finished: bool,
    separately: bool,
    density_file: Path | None,
    counts_file: Path | None,
    view: tuple[float, float, float, float] | None,
    **settings: Any,
) -> int:
    """Count the animals in mosaics, or in a folder of one flight's photographs.

    Writes a density raster and a GeoPackage for each, and summary.csv for them all.
    A VECTOR is a file, or "file|layername=name".
    """
    with _without_collecting():
        from ..core.batch import Order, count_batch
        from ..core.counting import Job, default_paths
        from ..core.export.summary import write_summary
        from ..core.geo.vectors import read_polygons
        from ..core.imagery.folders import imagery_in
        from ..core.imagery.photographs.supplied import Supplied
        from ..core.models.file import model_for

    mosaics = tuple(one for path in mosaics for one in imagery_in(path, console))
    supplied = options.gather(Supplied, settings)
    if (density_file or counts_file) and len(mosaics) > 1:
        raise click.UsageError(
            "--density-file and --counts-file name the results of one mosaic. Use --out for several."
        )
    layers = [read_polygons(settings.pop(name)) for name in ("zones", "exclude", "within")]
    if view:
        from ..core.inference.preview import Preview

        settings["preview"] = Preview(view, console.preview)
    job = Job(model_for(model, settings["animal_length"]), *layers, **settings)
    orders = []
    for path in {path.resolve(): path for path in mosaics}.values():
        density_path, counts_path = default_paths(path, out)
        orders.append(Order(path, density_file or density_path, counts_file or counts_path, supplied=supplied))
    if len(orders) < len(mosaics):
        console(Caution("A mosaic was named more than once, and is counted once."))
    counts, failures = [], []
    with closing(count_batch(orders, job, skip_finished, console, separately=separately)) as outcomes:
        for order, outcome in zip(orders, outcomes, strict=True):
            if isinstance(outcome, ColonyCountError):
                console.error(str(outcome), code=outcome.code, input=str(order.mosaic.absolute()))
                failures.append((order.mosaic, str(outcome)))
            else:
                show(console, outcome.count.result, outcome.is_reused)
                counts.append(outcome.count)
    if counts:
        overlaps = _overlaps(counts, console) if len(counts) > 1 else {}
        summary = write_summary(out, counts, failures, overlaps).absolute()
        console.note(f"Table: {summary}", summary_path=summary)
    return 1 if failures else 0


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Keep Python from searching for garbage among what imports make, all of which stays."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _overlaps(counts: list["CountFile"], console: Console) -> dict["CountFile", list[str]]:
    """Warn of counts that share ground, and return the warnings of each."""
    from ..core.results.schema import short_names
    from ..core.season.align import overlapping

    names = short_names(count.record.input for count in counts)
    cautions = defaultdict(list)
    for index, other, area in overlapping(counts, range(len(counts))):
        first, second = (names[counts[one].record.input] for one in (index, other))
        caution = (
            f"{first} overlaps {second} by {area:,.0f} m², so adding up "
            "their counts counts animals twice. To join flights, use: colonycount survey"
        )
        console(Caution(caution))
        cautions[counts[index]].append(caution)
        cautions[counts[other]].append(caution)
    return cautions


def show(console: Console, result: "Result", reused: bool = False) -> None:
    """Show one mosaic's result."""
    lines = [
        f"{Path(result.input).name}: {result.abundance:,.0f} animals on {result.surveyed_m2:,.0f} m², unchecked"
        + (" (animals reach the edge)" if result.is_minimum else "")
        + (" (unsafe)" if result.photographs.get("is_unsafe") else "")
        + (", unchanged since it was counted" if reused else "")
    ]
    if result.classes:
        lines.append(", ".join(f"{name}: {abundance:,.0f}" for name, abundance in result.classes.items()))
    if result.inside_zones is not None:
        lines.append(f"{result.inside_zones:,.0f} inside the zones, {result.outside_zones:,.0f} outside")
    if result.photographs:
        lines += [result.photographs["summary"], f"Picture: {result.input}"]
    lines += [f"Density: {result.density_path}", f"Counts:  {result.counts_path}"]
    console.result("\n  ".join(lines), asdict(result) | {"reused": reused})
