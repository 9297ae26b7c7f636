"""`colonycount review`."""

from pathlib import Path

import click

from . import check_options, options
from .console import Console
from .estimates import update_and_show


@click.command("review")
@check_options.counts
@click.option("--zone", "zones", type=int, multiple=True, help="A zone's number. May be repeated.")
@click.option("--subcolony", "subcolonies", type=int, multiple=True, help="A sub-colony's number. May be repeated.")
@click.option("--areas", metavar="VECTOR", help="Polygons of the ground.")
@click.option("--everywhere", is_flag=True, help="The whole mosaic.")
@click.option("--dots", metavar="VECTOR", help="A point on every animal there.  [default: the layer `animals`]")
@click.option("--observer", metavar="NAME", help="Who reviewed it. Reports and archives give this name.")
@click.option("--withdraw", is_flag=True, help="Make the ground unreviewed again. Its dots stay.")
# The plugin gives this as it opens its marking tool.
@click.option("--begin", is_flag=True, hidden=True)
@check_options.unit
@options.as_json
@click.pass_obj
def command(
    console: Console,
    counts: Path,
    zones: tuple[int, ...],
    subcolonies: tuple[int, ...],
    areas: str | None,
    everywhere: bool,
    dots: str | None,
    observer: str | None,
    withdraw: bool,
    begin: bool,
    unit: str | None,
) -> None:
    """Sign off ground of one mosaic as reviewed, so that its dots are the count.

    With no ground, add the layers for corrections, and bring the figures up to date with them.
    """
    from ..core import reviewing
    from ..core.checking import Check
    from ..core.geo.vectors import read_layer
    from ..core.results.store import CountFile

    has_ground = bool(zones or subcolonies or areas or everywhere)
    if not has_ground and (dots or withdraw or unit):
        raise click.UsageError("Name the ground, with --zone, --subcolony, --areas or --everywhere.")
    if withdraw and (dots or unit):
        raise click.UsageError("--withdraw takes no --dots and no --unit.")
    count = CountFile(counts)
    shapes = reviewing.numbered_ground(count, zones, subcolonies)
    if areas:
        shapes += list(read_layer(areas, "polygons", report=console).on_grid(count.grid))
    if everywhere:
        shapes.append(count.grid.outline)
    if withdraw:
        reviewing.take_back(count, shapes)
    elif has_ground:
        given = read_layer(dots, "points", may_be_empty=True, report=console) if dots else None
        reviewing.sign_off(count, shapes, given, observer, unit, console)
    else:
        count.add_dot_layers()
    update_and_show(console, Check(counts))
    if begin:
        _begin(console, counts)


def _begin(console: Console, counts: Path) -> None:
    """Warn in the table until its next update, which a crash would put off, and tell what ground may be swept."""
    import shapely

    from ..core.export.summary import update_summary
    from ..core.results.schema import BEING_CORRECTED
    from ..core.results.store import CountFile
    from ..core.reviewing import limited_ground

    count = CountFile(counts)
    count.update(check_warnings=[*count.record.check_warnings, BEING_CORRECTED])
    update_summary(count, console)
    if (ground := limited_ground(count)) is not None:
        console.result("", {"surveyed": shapely.to_wkt(count.grid.to_map(shapely.get_parts(ground)), -1).tolist()})
