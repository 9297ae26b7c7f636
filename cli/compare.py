"""`colonycount compare`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.errors import TableError
from ..core.events import Caution
from . import options
from .console import Console

if TYPE_CHECKING:
    from ..core.season.comparison import Change, ChangeRow


@click.command("compare")
@click.argument("season", type=options.FILE, metavar="SEASON.gpkg")
@click.option("--out", type=options.FILE, metavar="DIR", help="Folder for the results.  [default: the season's]")
@options.as_json
@click.pass_obj
def command(console: Console, season: Path, out: Path | None) -> int:
    """Compare each survey of a site with the one before, on the ground that both cover."""
    from ..core.export.changes import write_comparison
    from ..core.results.store import SeasonFile
    from ..core.season.compare import compare
    from ..core.updating import open_season

    opened = open_season(SeasonFile(season), out or season.parent, console)
    comparison = compare(opened)
    for caution in comparison.cautions:
        console(Caution(caution))
    for refusal in comparison.refusals:
        console.error(refusal)
    if not comparison.changes and not comparison.refusals:
        raise TableError(f"No site in {season} has two dates. Put every year's flights in one survey table.")
    if comparison.changes:
        table, maps = write_comparison(comparison, season, out or season.parent, console)
        for change, map_paths in zip(comparison.changes, maps, strict=True):
            _show(console, change, map_paths)
        for row in comparison.region:
            console.note(_in_words(row), region=row.cells())
        console.note(f"Table: {table}", summary_path=table)
    return 1 if comparison.refusals else 0


def _show(console: Console, change: "Change", map_paths: list[Path]) -> None:
    """Give a result for each species' ground, with its zones and its maps."""
    is_alone = len(change.totals) == 1
    for index, total in enumerate(change.totals):
        maps = map_paths if is_alone else [map_paths[index]]
        zones = [zone.cells() for zone in change.zones if is_alone or zone.species in (total.species, None)]
        text = "\n".join([_in_words(total), *(f"  Map: {path}" for path in maps)])
        console.result(text, total.cells() | {"zones": zones, "map_path": maps[0], "map_paths": maps})


def _in_words(row: "ChangeRow") -> str:
    text = ", ".join(filter(None, (row.site, row.species, f"{row.date_before} to {row.date_after}: ")))
    text += f"{row.before:,.0f} to {row.after:,.0f} ({round(row.change):+,}) by the model"
    if row.checked_change is None:
        text += ", unchecked"
    else:
        text += f"; checked, {row.checked_change:+,.0f} {row.unit} ({row.low:+,.0f} to {row.high:+,.0f})"
    if row.checked_change_pct is not None:
        text += f", or {row.checked_change_pct:+.1f}% ({row.low_pct:+.1f}% to {row.high_pct:+.1f}%)"
    elsewhere = f"{row.left_out_before:,.0f} and {row.left_out_after:,.0f}"
    return text if elsewhere == "0 and 0" else f"{text}\n  Animals on ground that only one date covers: {elsewhere}"
