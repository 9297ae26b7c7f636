"""`colonycount check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.errors import VectorError
from ..core.events import Caution
from ..core.results import schema
from . import options
from .check_draw import draw
from .check_learn import learn
from .check_options import a_number, counts, date, site, unit, zone
from .console import Console
from .estimates import update_and_show, update_quietly

if TYPE_CHECKING:
    from ..core.check.clicks import Entered
    from ..core.checking import Check

_MOST_PAIRS_EACH = 100


@click.group("check", commands=[draw, learn])
def command() -> None:
    """Count a sample by hand, and get a corrected total with a 95% interval."""


@command.command()
@counts
@zone
@click.option("--count", type=click.IntRange(0, 10**9 - 1), help="Its complete hand or ground count.")
@click.option("--groups", metavar="VECTOR", help="Polygons that were counted completely, each with a `hand_count`.")
@click.option("--clicks", metavar="VECTOR", help="A point on each animal. They finish the open plots.")
@click.option(
    "--up-to",
    type=click.IntRange(1),
    metavar="PLOT",
    help="The number of the last plot that was looked at.  [default: as far as the points go]",
)
@click.option("--observer", default="", metavar="NAME", help="Who made those points.")
@click.option("--second", is_flag=True, help="They are a second count, although other plots are open.")
@unit
@site
@date
@options.as_json
@click.pass_obj
def enter(
    console: Console,
    counts: Path,
    zone: int | None,
    count: int | None,
    groups: str | None,
    clicks: str | None,
    observer: str,
    second: bool,
    up_to: int | None,
    unit: str | None,
    **choice: str | None,
) -> None:
    """Enter the points that count the plots, or a complete count of a zone or of groups that the model missed.

    A plot with no point holds 0, but those that the points stop short of stay open.
    If no plot is open, another observer's points are a second count.
    With only --unit, correct what the hand counts are said to be of.
    """
    from ..core.checking import Check, Choice
    from ..core.geo.vectors import read_layer

    ways = sum((zone is not None, bool(groups), bool(clicks)))
    if (zone is None) != (count is None) or ways > 1 or not (ways or unit):
        raise click.UsageError("Give --clicks, or --zone with --count, or --groups.")
    if (observer or second or up_to) and not clicks:
        raise click.UsageError("--observer, --second and --up-to go with --clicks.")
    check = Check(counts, Choice(**choice))
    was_estimated = check.was_estimated
    if clicks:
        points = read_layer(clicks, "points", may_be_empty=True, report=console)
        entered = check.enter_clicks(points, observer.strip(), second, unit, up_to)
        if entered.left and not up_to:
            console(Caution(f"The points stop short of the last {entered.left} plots, which stay open."))
        update_quietly(console, check, was_estimated)
        _tell_entered(console, check, entered)
        return
    if groups:
        check.enter_groups(read_layer(groups, "polygons", report=console), unit)
    elif zone is not None and count is not None:
        check.enter_zone(zone, count, unit)
    elif unit:
        check.correct_unit(unit)
    update_quietly(console, check, was_estimated)
    console.result("Entered. Run `check estimate` for the new total.", {"counts_path": check.file.path})


def _tell_entered(console: Console, check: "Check", entered: "Entered") -> None:
    from ..core.check.given_points import repeats_caution

    if entered.repeats:
        console(Caution(repeats_caution(entered.repeats)))
    for name, numbers in entered.doubtful.items():
        console(
            Caution(
                f"These plots of {name} have no point and now hold 0, although the model expects animals there: "
                f"{', '.join(map(str, numbers))}. If one was passed over, empty its hand_count and count it."
            )
        )
    text = f"Entered {entered.clicks:,} points in {entered.plots} plots"
    text += ", as a second count" if entered.is_second else ""
    console.result(f"{text}. Run `check estimate` for the result.", vars(entered) | {"counts_path": check.file.path})


@command.command()
@counts
@click.argument("copies", type=options.FILE, nargs=-1, required=True, metavar="COPY.gpkg...")
@options.as_json
@click.pass_obj
def merge(console: Console, counts: Path, copies: tuple[Path, ...]) -> None:
    """Bring in the hand work that was done in copies of a count or a season. The copies are not changed.

    A plot that two people have counted keeps its count here, and the other becomes a second count.
    """
    from ..core.checking import Check

    check = Check(counts)
    was_estimated = check.was_estimated
    changed = sum(check.merge(copy, console) for copy in copies)
    update_quietly(console, check, was_estimated)
    text = "Merged. Run `check estimate` for the new total." if changed else "The copies hold nothing new."
    console.result(text, {"counts_path": check.file.path, "changed": bool(changed)})


@command.command()
@counts
@zone
@click.option("--groups", metavar="VECTOR", help="Polygons whose complete counts are taken back.")
@click.option("--entry", type=int, metavar="FID", help="A feature of one mosaic's layer `complete_counts`.")
@click.option("--pairs-factor", is_flag=True, help="The pairs factors that `check estimate` was given.")
@site
@date
@options.as_json
@click.pass_obj
def withdraw(
    console: Console,
    counts: Path,
    zone: int | None,
    groups: str | None,
    entry: int | None,
    pairs_factor: bool,
    **choice: str | None,
) -> None:
    """Take back a complete count, or the pairs factors."""
    from ..core.checking import Check, Choice
    from ..core.geo.vectors import read_layer

    if sum((zone is not None, bool(groups), entry is not None, pairs_factor)) != 1:
        raise click.UsageError("Give one of --zone, --groups, --entry and --pairs-factor.")
    check = Check(counts, Choice(**choice))
    was_estimated = check.was_estimated
    if zone is not None:
        withdrawn = check.withdraw_zone(zone)
    elif groups:
        withdrawn = check.withdraw_groups(read_layer(groups, "polygons"))
    else:
        withdrawn = check.withdraw_factors() if entry is None else check.withdraw_entry(entry)
    if not withdrawn:
        raise VectorError(f"{counts} holds no such entry, so nothing was taken back.")
    update_quietly(console, check, was_estimated)
    console.result(f"Taken back: {withdrawn}.", {"counts_path": check.file.path, "withdrawn": withdrawn})


@command.command()
@counts
@unit
@click.option(
    "--pairs-factor",
    type=click.FloatRange(0, _MOST_PAIRS_EACH, min_open=True),
    callback=a_number,
    help="Breeding pairs for each one counted.",
)
@click.option(
    "--pairs-factor-se", type=click.FloatRange(0, _MOST_PAIRS_EACH), callback=a_number, help="Its standard error."
)
@click.option("--pairs-source", help="Where the factor comes from.")
@click.option("--species", help="The species that the factor is for, where there are several.")
@options.as_json
@click.pass_obj
def estimate(
    console: Console,
    counts: Path,
    unit: str | None,
    pairs_factor: float | None,
    pairs_factor_se: float | None,
    pairs_source: str | None,
    species: str | None,
) -> None:
    """Give the corrected total and its 95% interval, for the mosaic and each zone, or for a season."""
    from ..core.checking import Check

    factor, source = None, (pairs_source or "").strip()
    if pairs_factor is not None and pairs_factor_se is not None and source:
        factor = schema.PairsFactor(pairs_factor, pairs_factor_se, source, species or None, unit)
    elif pairs_factor is not None or pairs_factor_se is not None or source or species:
        raise click.UsageError("A pairs factor needs all of --pairs-factor, --pairs-factor-se and --pairs-source.")
    check = Check(counts)
    if not (check.is_season or check.has_hand_work or check.was_estimated):
        raise VectorError(f"{counts} has no plots yet. Draw them first, with: colonycount check draw")
    if unit:
        check.state_unit(unit)
    if factor:
        check.keep_factor(factor, console)
    update_and_show(console, check)
