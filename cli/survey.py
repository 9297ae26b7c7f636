"""`colonycount survey`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.events import Caution
from . import options
from .console import Console
from .wording import estimate_in_words, show_files

if TYPE_CHECKING:
    from ..core.season.season import Season


@click.command("survey")
@click.argument("table", type=options.FILE)
@click.option("--zones", metavar="VECTOR", help="Polygons that each get a count; a `species` field is honoured.")
@click.option("--exclude", metavar="VECTOR", help="Polygons whose ground is treated as not surveyed.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read dates such as 01/12/2026.")
@click.option("--points", is_flag=True, help="Give each flight an `animals` layer, whose dots can be corrected.")
@options.out_folder
@options.model
@options.taxa
@options.crs
@options.device
@options.scheduler
@options.as_json
@click.pass_obj
def command(
    console: Console,
    table: Path,
    zones: str | None,
    exclude: str | None,
    date_order: Any,
    out: Path,
    model: str | None,
    **settings: Any,
) -> int:
    """Count a season from a table with the columns mosaic, site and date.

    Flights of one site and date are joined, so that shared ground is counted once. Finished mosaics are not redone,
    and hand checks are kept.
    """
    from ..core.counting import Job
    from ..core.export.season_tables import check_names, write_season
    from ..core.geo.vectors import read_polygons
    from ..core.models.file import model_for
    from ..core.season.manifest import read_table
    from ..core.season.run import Plan, count_season
    from ..core.season.surveys import season_zones

    path, loaded = out.absolute() / "season.gpkg", model_for(model, settings["animal_length"])
    check_names(path, table)
    taxa = options.read_taxa(settings, loaded.card.classes)
    flights, bad_rows = read_table(table, date_order)
    job, polygons = Job(loaded, exclude=read_polygons(exclude), **settings), read_polygons(zones, console)
    for row in bad_rows:
        console.error(row.message)
    plan = Plan(table, flights, bad_rows, season_zones(polygons) if polygons else [], taxa)
    season, failures = count_season(plan, job, path, console) if flights else (None, [])
    for failure in failures:
        console.error(failure)
    if season:
        for caution in season.evidence.cautions:
            console(Caution(caution))
        table_path = write_season(season, console)
        _show_surveys(console, season)
        show_files(console, season, table_path)
    return 1 if failures or bad_rows else 0


def _show_surveys(console: Console, season: "Season") -> None:
    for survey in season.surveys:
        site, date, is_minimum = survey.record.site, survey.record.date, survey.record.is_minimum
        rows = [row for row in season.survey_rows if (row.site, row.date) == (site, date)]
        abundance = sum(row.abundance or 0 for row in rows)
        fields = {
            "site": site,
            "date": date,
            "abundance": abundance,
            "is_minimum": is_minimum,
            "counts_paths": [part.count.path for part in survey.parts],
            "season_path": season.path,
        }
        estimates = [
            f"  {row.species or 'With hand work'}: {estimate_in_words(row.check)}"
            for row in rows
            if row.check.estimate is not None
        ]
        text = f"{survey.name}: {abundance:,.0f} animals by the model" + ("" if estimates else ", unchecked")
        if is_minimum:
            text += " (there may be more on ground that is missing)"
        console.result("\n".join([text, *estimates]), fields)
