"""`colonycount report`."""

from pathlib import Path

import click

from . import options
from .console import Console


@click.command("report")
@click.argument("counts", type=options.FILE, metavar="SEASON.gpkg|COUNTS.gpkg")
@click.option(
    "--out", type=options.FILE, metavar="FILE.html", help="[default: report.html beside a season, or NAME_report.html]"
)
@options.as_json
@click.pass_obj
def command(console: Console, counts: Path, out: Path | None) -> None:
    """Write a census report as one HTML file, to send or print."""
    from ..core.export.report import write_report
    from ..core.results.store import SeasonFile, open_results
    from ..core.updating import open_season

    file = open_results(counts)
    results = open_season(file, (out or counts).parent, console) if isinstance(file, SeasonFile) else file
    path = write_report(results, out, console)
    console.result(f"Report: {path}", {"report_path": path})
