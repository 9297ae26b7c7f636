"""The survey table, as people type it: which site and date each mosaic shows."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path, PurePath

from ..errors import TableError
from ..geo.geodesy import parse_length
from ..imagery.folders import day_of, is_raster_name
from ..imagery.photographs.supplied import Supplied
from ..io.atomic import publish, staging
from ..io.csv_writer import write_csv
from ..io.spreadsheets import Contents, Table, find_tables, name_key
from ..io.workbooks import SPREADSHEETS
from ..results.schema import link_to
from .dates import DateOrder, choose_day, may_be_swapped, order_shown, readings_of

REQUIRED = ("mosaic", "site", "date")
MAX_BYTES = 20 * 2**20
PAIRS_COLUMNS = ("pairs_factor", "pairs_factor_se", "pairs_source")
_MOST_PAIRS_PER_ANIMAL = 10
_YEARS = re.compile(r"(19|20)\d\d([-_. ]\d\d(\d\d)?)?")
_DATE_IN_PATH = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[012])[-_.]?([0-3]\d)(?!\d)")


@dataclass(frozen=True)
class Flight:
    """One row.

    Attributes:
        row: Its number as a spreadsheet shows it, running on through later sheets, so that no two share one.
        mosaic: The file, or a folder of photographs.
        site: The site's name.
        date: The day of the flight, as YYYY-MM-DD.
        details: The other columns that are filled in, by their lower-case names.
        place: Where it is, for messages: `Row 5`, or `Row 5 of the sheet North`.
        supplied: What it says of a folder's photographs.
    """

    row: int
    mosaic: Path
    site: str
    date: str
    details: dict[str, str]
    place: str
    supplied: Supplied


@dataclass(frozen=True)
class BadRow:
    """A row that cannot be used.

    Attributes:
        message: Where it is, what is wrong, and the remedy.
        site: The site that it names, if any.
        date: Its day as YYYY-MM-DD, or nothing if that cannot be read.
        mosaic: The text of its mosaic's cell.
        is_duplicate: An earlier row names the same file, so no ground is lost with this one.
    """

    message: str
    site: str
    date: str
    mosaic: str
    is_duplicate: bool


def read_table(path: Path, order: DateOrder | None = None) -> tuple[list[Flight], list[BadRow]]:
    """Read a CSV file, or every sheet of a workbook that has the header. Paths in it are relative to it.

    Args:
        path: The table.
        order: How to read dates such as 01/12/2026, if the other dates on their sheet do not show it.
    """
    flights: list[Flight] = []
    bad: list[BadRow] = []
    spellings: dict[str, str] = {}
    first_places: dict[Path, str] = {}
    rows_before = 0
    for table in _tables(path):
        days, date_faults = _days(table, order)
        for number, row in table.rows.items():
            cells, place = dict(zip(table.header, row, strict=True)), table.place(number)
            site = spellings.setdefault(name_key(cells["site"]), cells["site"])
            day, is_duplicate = days.get(number, ""), False
            try:
                supplied = _supplied(cells, path)
                if not cells["date"] and cells["mosaic"]:
                    day = cells["date"] = day_of(_file_named(cells["mosaic"], path), supplied) or ""
                if empty := [name for name in REQUIRED if not cells[name]]:
                    raise ValueError(f"it has no {' and no '.join(empty)}. Fill it in")
                if not day:
                    raise ValueError(date_faults[number])
                mosaic, details = _file_named(cells["mosaic"], path), _details(cells)
                first = first_places.setdefault(mosaic.resolve(), place)
                if is_duplicate := first != place:
                    first = first.replace("Row", "row", 1)
                    raise ValueError(f"its mosaic is in {first} too, and is counted once. Delete one of them")
                flights.append(Flight(rows_before + number, mosaic, site, day, details, place, supplied))
            except ValueError as error:
                bad.append(BadRow(f"{place} of {path}: {error}.", site, day, cells["mosaic"], is_duplicate))
        rows_before += max(table.rows)
    return flights, bad


def draft_table(mosaics: Sequence[Path], path: Path) -> Path:
    """Write a table of these mosaics, with the site and date that their folders, names or tags suggest."""
    rows = []
    for mosaic, (site, date) in zip(mosaics, suggest([mosaic.absolute() for mosaic in mosaics]), strict=True):
        link = link_to(mosaic, path)
        # A spreadsheet would take such a path for a formula.
        link = f"./{link}" if link.startswith(("=", "+", "-", "@")) else link
        rows.append({"mosaic": link, "site": site, "date": day_of(mosaic) or date})
    with staging(path.parent) as hidden:
        write_csv(hidden / "table.csv", (*REQUIRED, "species", "observer", *PAIRS_COLUMNS), rows)
        return publish([hidden / "table.csv"], [path])[0]


def suggest(mosaics: Sequence[PurePath]) -> list[tuple[str, str]]:
    """Return a site and a date, or nothing, for each absolute path.

    The site is the first name below the folder that the mosaics share, and the date is the last one in the path.
    """
    # Two drives share no folder, so each has its own.
    shared = {
        anchor: len(os.path.commonprefix([mosaic.parent.parts for mosaic in mosaics if mosaic.anchor == anchor]))
        for anchor in {mosaic.anchor for mosaic in mosaics}
    }
    suggestions = []
    for mosaic in mosaics:
        own_parts = (mosaic.with_suffix("") if is_raster_name(mosaic) else mosaic).parts[shared[mosaic.anchor] :]
        names = [_DATE_IN_PATH.sub("", part).strip(" _-.") for part in own_parts]
        dates = ["-".join(found) for found in _DATE_IN_PATH.findall(str(mosaic))]
        # A folder for each year is no site.
        names.sort(key=lambda name: bool(_YEARS.fullmatch(name)))
        suggestions.append((next(filter(None, names), ""), dates[-1] if dates else ""))
    return suggestions


def _tables(path: Path) -> list[Table]:
    contents = find_tables(path, lambda header: set(REQUIRED) <= set(header), MAX_BYTES)
    if not contents.tables:
        contents = _undated_flights(path) or contents
    if not contents.tables:
        sheets = f" on its sheets {', '.join(contents.other_sheets)}" if len(contents.other_sheets) > 1 else ""
        raise TableError(
            f"{path} has no row with the headings mosaic, site and date{sheets}. Add one above the mosaics."
        )
    _check_other_sheets(contents, path)
    if not any(table.rows for table in contents.tables):
        raise TableError(f"{path} has no rows under its header. Add one for each mosaic.")
    return [table for table in contents.tables if table.rows]


def _undated_flights(path: Path) -> Contents | None:
    """Return tables that need no column of dates, because they name folders of photographs."""
    contents = find_tables(path, lambda header: {"mosaic", "site"} <= set(header), MAX_BYTES)
    named = [text for table in contents.tables for text in table.texts("mosaic") if text]
    if not any(os.path.isdir(_file_named(text, path)) for text in named):
        return None
    tables = [
        replace(table, header=[*table.header, "date"], rows={number: [*row, ""] for number, row in table.rows.items()})
        for table in contents.tables
    ]
    return replace(contents, tables=tables)


def _check_other_sheets(contents: Contents, path: Path) -> None:
    """Refuse a sheet of flights whose header is missing or misspelt, which would otherwise pass for notes."""
    listed = {_file_named(text, path) for table in contents.tables for text in table.texts("mosaic")}
    for sheet, lines in contents.other_sheets.items():
        for text in (cell.strip() for line in lines for cell in line):
            file = _file_named(text, path)
            # Unlike Path's own method, this takes any text, however long.
            if is_raster_name(file) and file not in listed and os.path.isfile(file):
                raise TableError(
                    f"The sheet {sheet} of {path} names the mosaic {text}, but has no row with the headings mosaic, "
                    "site and date. Add one above its mosaics, or move the sheet to another file."
                )


def _file_named(text: str, table_path: Path) -> Path:
    return table_path.absolute().parent / text.strip('"').replace("\\", "/")


def _days(table: Table, order: DateOrder | None) -> tuple[dict[int, str], dict[int, str]]:
    """Return the days as YYYY-MM-DD, and what is wrong with the other dates, both by the row's number."""
    texts = table.texts("date")
    readings = [readings_of(text, table.epoch) for text in texts]
    swapped = may_be_swapped(texts, table.epoch) if table.path.suffix.lower() in SPREADSHEETS else set()
    sheet_order = order or order_shown(readings)
    days, faults = {}, {}
    for number, text, meanings in zip(table.rows, texts, readings, strict=True):
        try:
            day = choose_day(text, meanings, sheet_order)
            if text in swapped:
                raise ValueError(
                    f"its date is {day.day} {day:%B %Y}, but the spreadsheet may have swapped its day and month, "
                    "since it left other dates as text. Type every date again as 2026-12-31"
                )
            days[number] = day.isoformat()
        except ValueError as error:
            faults[number] = str(error)
    return days, faults


def _supplied(cells: dict[str, str], table_path: Path) -> Supplied:
    """Return what a row's `photo_` cells say in place of its photographs' tags."""
    height, focal_length, heading, positions, camera = (cells.get(f"photo_{one.name}") for one in fields(Supplied))
    if heading and not re.fullmatch(r"-?\d+([.,]\d+)?", heading):
        raise ValueError(f"it has {heading!r} for photo_heading. Write degrees, such as 90")
    try:
        lengths = [parse_length(text) if text else None for text in (height, focal_length)]
    except ValueError as error:
        raise ValueError("its photo_height or photo_focal_length needs a unit, as in 60m or 24mm") from error
    return Supplied(
        height=lengths[0],
        focal_length=lengths[1],
        heading=float(heading.replace(",", ".")) if heading else None,
        positions=_file_named(positions, table_path) if positions else None,
        camera=camera or None,
    )


def _details(cells: dict[str, str]) -> dict[str, str]:
    """Return the optional cells that are filled in, with decimal points in those of a pairs factor."""
    details = {name: text for name, text in cells.items() if text and name and name not in REQUIRED}
    if not details.keys() & PAIRS_COLUMNS:
        return details
    if not details.keys() >= set(PAIRS_COLUMNS):
        raise ValueError("a pairs factor needs all three of pairs_factor, pairs_factor_se and pairs_source")
    factor, error = (details[name].replace(",", ".") for name in PAIRS_COLUMNS[:2])
    with suppress(ValueError):
        if 0 < float(factor) < _MOST_PAIRS_PER_ANIMAL and 0 <= float(error) < _MOST_PAIRS_PER_ANIMAL:
            return details | {"pairs_factor": factor, "pairs_factor_se": error}
    raise ValueError(
        f"it has {details['pairs_factor']!r} for pairs_factor and {details['pairs_factor_se']!r} for pairs_factor_se. "
        "Write a factor above 0, such as 0.85, and a standard error, such as 0.05"
    )
