"""`colonycount export`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from . import options
from .console import Console

_LICENCES = click.Choice(["CC0", "CC-BY", "CC-BY-NC"], case_sensitive=False)
_FOR_EACH = "With several species or classes, say which, and repeat it."


@click.command("export")
@click.argument("results", type=options.FILE, metavar="SEASON.gpkg|COUNTS.gpkg")
@click.option("--format", type=click.Choice(["darwin-core"]), default="darwin-core", expose_value=False)
@click.option(
    "--out",
    type=options.FILE,
    metavar="FILE.zip",
    help="[default: darwin_core.zip beside a season, or NAME_darwin_core.zip]",
)
@click.option("--licence", "--license", type=_LICENCES, help="Under which others may use the data.")
@click.option("--creator", metavar="NAME", help="Who answers for the data.  [default: the observers]")
@click.option("--email", metavar="ADDRESS", help="Where the creator can be reached.")
@click.option("--title", help="The data set's title.  [default: from its species, sites and years]")
@click.option("--scientific-name", multiple=True, metavar="[SPECIES=]NAME", help=_FOR_EACH)
@click.option("--scientific-name-id", multiple=True, metavar="[SPECIES=]LSID", help="Its LSID in WoRMS, for OBIS.")
@click.option("--life-stage", multiple=True, metavar="[SPECIES=]STAGE", help="Such as adult or juvenile.")
@click.option("--site", metavar="NAME", help="The site of a single count.")
@click.option("--date", type=click.DateTime(["%Y-%m-%d"]), metavar="2026-12-01", help="The day of its flight.")
@click.option(
    "--coarsen",
    type=click.Choice(["0.01", "0.1", "1"]),
    help="Give each place only as a square of so many degrees, and withhold its name and outline.",
)
@click.option(
    "--id-prefix", default="", metavar="TEXT", help="Your institution or project, to make identifiers unique."
)
@options.as_json
@click.pass_obj
def command(
    console: Console, results: Path, out: Path | None, date: datetime | None, coarsen: str | None, **settings: Any
) -> None:
    """Write a Darwin Core Archive, for GBIF or OBIS. It asks for whatever it needs and lacks."""
    from ..core.export.census import census_of
    from ..core.export.darwin_core.archive import write_archive
    from ..core.export.darwin_core.dataset import Dataset
    from ..core.results.schema import archive_path
    from ..core.results.store import SeasonFile, open_results
    from ..core.updating import open_season

    file = open_results(results)
    out = out or archive_path(file.path)
    census = census_of(open_season(file, out.parent, console) if isinstance(file, SeasonFile) else file)
    dataset = Dataset(date=date.date().isoformat() if date else None, coarsen=float(coarsen or 0), **settings)
    path = write_archive(census, dataset, out, console)
    console.result(f"Archive: {path}", {"archive_path": path})
