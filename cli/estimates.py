"""Saving and showing the estimates of `colonycount check`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from ..core.events import Caution, ignore
from ..core.results.schema import Advice, CountRecord, SeasonRecord, TotalRow
from .console import Console
from .wording import estimate_in_words, show_files

if TYPE_CHECKING:
    from ..core.check.estimates import CountRows
    from ..core.checking import Check
    from ..core.results.store import CountFile


def update_and_show(console: Console, check: "Check") -> None:
    """Estimate, save the tables, and show the figures."""
    from ..core.io.atomic import now
    from ..core.results.store import CountFile
    from ..core.updating import update_season

    if isinstance(check.file, CountFile):
        _show_count(console, check, check.file)
        _update_its_season(console, check.file)
        return
    check.file.record = replace(check.file.record, estimated=now(), advice=_advice(check))
    season, table_path = update_season(check.file, console)
    for row in season.total_rows:
        console.result(_total_in_words(row), row.cells() | _notes(season.record))
    for line in _notes_in_words(season.record):
        console.note(line)
    show_files(console, season, table_path)


def update_quietly(console: Console, check: "Check", was_estimated: bool) -> None:
    """Keep the tables true after hand work has changed. A mosaic that had no estimate gets none yet."""
    from ..core.export.summary import update_summary
    from ..core.results.store import CountFile
    from ..core.updating import update_count, update_season

    if not isinstance(check.file, CountFile):
        update_season(check.file, console, tell_cautions=False)
        return
    if was_estimated:
        update_count(count := CountFile(check.file.path), ignore)
        update_summary(count, console)
    _update_its_season(console, check.file)


def _update_its_season(console: Console, count: "CountFile") -> None:
    from ..core.errors import ColonyCountError
    from ..core.updating import season_holding, update_season

    try:
        if season := season_holding(count):
            update_season(season, console, tell_cautions=False)
    except ColonyCountError as error:
        console(Caution(f"The season's tables are out of date. {error} Then run `check estimate` on the season."))


def _advice(check: "Check", rows: "CountRows | None" = None) -> Advice | None:
    """Say how far the check has come, if a precision was asked for."""
    from ..core.planning import Planner

    draws = [draw for count in check.counts for draw in count.record.draws if draw.goal and not draw.is_replaced]
    last = max(reversed(draws), key=lambda draw: draw.date, default=None)
    return Planner(check, last.plot_limit, rows).advice(last.goal) if last and last.goal else None


def _notes(record: CountRecord | SeasonRecord) -> dict[str, dict | None]:
    notes = {"advice": record.advice, "agreement": record.agreement}
    return {name: asdict(note) if note else None for name, note in notes.items()}


def _notes_in_words(record: CountRecord | SeasonRecord) -> list[str]:
    lines = [note.text for note in (record.agreement, record.advice) if note]
    if record.advice and not record.advice.is_finished:
        goal = record.advice.goal
        scope = [*(["--each-survey"] if goal.each_survey else []), *(f"--zone {zone}" for zone in goal.zones)]
        lines.append(
            " ".join([f"Once every plot is counted, go on with: check draw --precision {goal.percent:g}", *scope])
        )
    return lines


def _show_count(console: Console, check: "Check", count: "CountFile") -> None:
    from ..core.export.summary import update_summary
    from ..core.updating import update_count

    rows = update_count(count, console)
    count.update(advice=_advice(check, rows))
    record, total = count.record, rows.mosaic.check
    plot_path = count.path.with_name(record.plot_name) if record.plot_name else None
    lines = [f"{estimate_in_words(total)}; the model counted {record.abundance:,.0f}"]
    if record.is_minimum and total.estimate:
        lines.append("A minimum: animals run up to the edge of the surveyed ground")
    checked = [zone for zone in rows.zones if zone.check.plots or zone.check.estimate is not None]
    lines += [f"Zone {zone.zone}: {estimate_in_words(zone.check)}" for zone in checked]
    lines += _notes_in_words(record)
    if plot_path:
        lines.append(f"Plot:  {plot_path}")
    fields = {
        "zone": None,
        **vars(total),
        "abundance": record.abundance,
        "is_minimum": record.is_minimum,
        "plot_path": plot_path,
        "zones": [{"zone": zone.zone} | vars(zone.check) for zone in rows.zones],
        "subcolonies": [
            {"subcolony": row.zone} | vars(row.check) for row in rows.subcolonies if row.check.estimate is not None
        ],
        "counts_path": count.path,
        **_notes(record),
    }
    console.result("\n  ".join(lines), fields)
    summary = update_summary(count, console)
    console.note(f"  Table: {summary}", summary_path=summary)


def _total_in_words(row: TotalRow) -> str:
    sites = "1 site" if row.sites == 1 else f"{row.sites} sites"
    text = f"{row.season}, {row.species or 'all species'}, {sites}: {estimate_in_words(row.check)}"
    if row.check.estimate is None and row.abundance is not None:
        text += f"; the model counted {row.abundance:,.0f}"
    if row.is_minimum:
        text += ", a minimum"
    return f"{text}\n  {row.warnings}" if row.warnings else text
