"""A season's tables, in its GeoPackage and as CSV files. The plain names always hold the newest state."""

import re
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path, PureWindowsPath

import numpy as np
import shapely

from ..errors import TableError
from ..events import Report
from ..geo.vectors import Layer
from ..io.atomic import staging
from ..io.csv_writer import write_csv
from ..io.geopackage import write_layer
from ..io.history import is_new, publish_current
from ..results.output_table import OutputTable
from ..results.schema import (
    ClassRow,
    Estimate,
    LeftOutRow,
    Row,
    SurveyRow,
    TotalRow,
    ZoneRow,
    model_unit,
    prefix_of,
    without_folders,
)
from ..results.store import SeasonFile
from ..results.store.season_file import CRS
from ..season.season import Season
from . import mapppd
from .cells import BEST_COLUMNS, PLACE_COLUMNS, best_columns, place_columns
from .check_chart import check_chart

_PLACE = ("site", "date", "species")
_FIGURES = ("abundance", "surveyed_m2", "coverage_pct", "per_m2", "is_minimum")
_ESTIMATE = tuple(field.name for field in fields(Estimate))
_TOTAL = ("abundance", "is_minimum", *_ESTIMATE, "surveyed_m2", "first_date", "date", "missing_sites", "warnings")
_INPUT_ZONE = ("zone", "zone_name", "species")
_CSV_ENDINGS = {
    "surveys": "",
    "zones": "_zones",
    "sites": "_sites",
    "totals": "_totals",
    "left_out": "_left_out",
    "classes": "_classes",
    "mapppd": "_mapppd",
}
# What `compare` and `report` make from the tables, as they and 0.1.0 name it.
_DERIVED = r"(change|report)(_\d+)?\.(csv|html)|change_.+_\d{4}-\d\d-\d\d(_\d+)?\.(tif|qml)|trend_.+\.png"


def tables_of(season: Season) -> dict[str, OutputTable]:
    """Return a season's tables, by the names of their layers."""
    survey_columns = (*_PLACE, *_FIGURES, *_ESTIMATE, "observer", "model", "warnings", "season", "covers_site")
    zone_columns = (*_PLACE, "zone", "zone_name", "area_m2", *_FIGURES, *_ESTIMATE)
    left_out_columns = ("season", *_PLACE, "abundance", "surveyed_m2", "reason")
    return {
        "surveys": _table(season, SurveyRow, season.survey_rows, survey_columns),
        "zones": _table(season, ZoneRow, season.zone_rows, zone_columns),
        "sites": _table(season, TotalRow, season.site_rows, ("season", "site", "species", *_TOTAL)),
        "totals": _table(season, TotalRow, season.total_rows, ("season", "species", "sites", *_TOTAL)),
        "left_out": _table(season, LeftOutRow, season.left_out, left_out_columns),
        "classes": OutputTable({field.name: str for field in fields(ClassRow)}, list(map(asdict, season.classes))),
        "input_zones": OutputTable.of(ZoneRow, season.input_zones, _INPUT_ZONE),
    }


def _table(season: Season, kind: type[Row], rows: Sequence[Row], names: Sequence[str]) -> OutputTable:
    """Lay out some rows, and add each one's best figure and place."""
    table, unit = OutputTable.of(kind, rows, names, season.class_fields), model_unit(season.counts[0].record)
    for row, cells in zip(rows, table.rows, strict=True):
        cells |= best_columns(row, unit) | place_columns(_ground_of(row, season))
        cells |= {name: without_folders(cells[name]) for name in ("reason", "warnings") if cells.get(name)}
    return OutputTable(table.columns | BEST_COLUMNS | PLACE_COLUMNS, table.rows)


def _ground_of(row: Row, season: Season) -> shapely.Geometry | None:
    """Return a row's outline. A site's total has none, and is placed by its last survey."""
    if not isinstance(row, TotalRow):
        return row.geom
    key = (row.site, row.date, row.species)
    return next((one.geom for one in season.survey_rows if (one.site, one.date, one.species) == key), None)


def check_names(path: Path, table: Path) -> None:
    """Refuse to make a season whose tables would take the survey table's own name."""
    if table.resolve() in [path.with_name(f"{path.stem}{ending}.csv").resolve() for ending in _CSV_ENDINGS.values()]:
        raise TableError(f"The results would replace {table}. Rename it, or choose another folder with --out.")


def write_season(season: Season, report: Report) -> Path:
    """Bring a season's GeoPackage and tables up to date, and return the table of its surveys."""
    path, tables = season.path, tables_of(season)
    folder = path.parent
    with staging(folder) as hidden:
        made = _write_files(season, tables, hidden)
        has_changed = any(is_new(file, folder / file.name) for file in made)
        publish_current([], folder, _earlier_zones(season, hidden), report)
        chart = next((file.name for file in made if file.suffix == ".png"), None)
        record = replace(season.record, summary_path=made[0].name, plot_name=chart)
        SeasonFile.save(path, record, tables)
        return publish_current(made, folder, _outdated(season, has_changed), report)[0]


def _write_files(season: Season, tables: dict[str, OutputTable], folder: Path) -> list[Path]:
    tables = tables | {"mapppd": OutputTable(dict.fromkeys(mapppd.COLUMNS, str), mapppd.mapppd_rows(season))}
    made = []
    for name, ending in _CSV_ENDINGS.items():
        if name != "zones" or season.zone_rows:
            made.append(folder / f"{season.path.stem}{ending}.csv")
            write_csv(made[-1], list(tables[name].columns), tables[name].rows)
    if chart := check_chart(season.evidence):
        made.append(folder / f"{season.path.stem}_check.png")
        chart.save(made[-1])
    return made


def _outdated(season: Season, has_changed: bool) -> list[Path]:
    """Return the season's tables under any name, and if its figures have changed, all that was made from them."""
    endings = "|".join(_CSV_ENDINGS.values())
    own = re.compile(rf"{re.escape(season.path.stem)}(({endings})(_\d+)?\.csv|_check(_\d+)?\.png)")
    derived = re.compile(f"{re.escape(prefix_of(season.path))}({_DERIVED})")
    table_name = PureWindowsPath(season.record.table).name
    return [
        path
        for path in season.path.parent.iterdir()
        if path.name != table_name and (own.fullmatch(path.name) or (has_changed and derived.fullmatch(path.name)))
    ]


def _earlier_zones(season: Season, hidden: Path) -> list[Path]:
    """Save the zones that are about to be replaced, for the history. They may have been drawn nowhere else."""
    earlier = SeasonFile(season.path).input_zones() if season.path.exists() else []
    outlines = [np.array([zone.geom for zone in zones], object) for zones in (earlier, season.input_zones)]
    if not earlier or np.array_equal(*map(shapely.get_coordinates, outlines)):
        return []
    table = OutputTable.of(ZoneRow, earlier, _INPUT_ZONE)
    rows = [row | {"geometry": row["geom"]} for row in table.rows]
    write_layer(hidden / "input_zones.gpkg", Layer.of_rows("input_zones", rows, table.columns, CRS))
    return [hidden / "input_zones.gpkg"]
