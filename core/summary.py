"""`summary.csv`: one row a mosaic and zone."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .geopackage import read_record
from .outputs import publish, staging
from .results import Result
from .vectors import Layer, read_layer

COLUMNS = (
    "mosaic", "zone", "zone_name", "abundance", "area_m2", "surveyed_m2", "coverage_pct", "per_m2", "is_minimum",
    "mosaic_abundance", "inside_zones", "outside_zones", "warnings", "error",
    "model", "model_sha256", "version", "date", "counts_file",
)  # fmt: skip
_NAME_FIELDS = ("name", "zone", "label", "title", "site")


def write_summary(folder: Path, results: Sequence[Result], failures: Sequence[tuple[Path, str]] = ()) -> Path:
    """Write the table of a batch. A mosaic that failed has a row with the reason and no count."""
    rows = [row for result in results for row in _rows(result)]
    rows += [{"mosaic": str(path.absolute()), "error": reason} for path, reason in failures]
    with staging(folder) as hidden:
        write_csv(hidden / "summary.csv", COLUMNS, rows)
        return publish([hidden / "summary.csv"], [folder / "summary.csv"])[0]


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """Write a table that a spreadsheet opens with its accents, and in which no text is taken for a formula."""
    # Excel reads UTF-8 only after a byte-order mark.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def zone_names(zones: Layer) -> list[Any]:
    """Return what the user calls each zone: a field such as `name`, or else their first text field."""
    texts = (field for field in zones.fields.values() if field.values.dtype == object and not field.timestamps)
    field = next(filter(None, [*map(zones.field, _NAME_FIELDS), *texts, zones.field("id")]), None)
    return field.as_list() if field else [None] * len(zones.geometries)


def _rows(result: Result) -> list[dict[str, Any]]:
    shared = read_record(result.counts_path) | {
        "mosaic": result.input,
        "mosaic_abundance": result.abundance,
        "warnings": " ".join(result.warnings),
        "counts_file": result.counts_path.name,
    }
    if result.inside_zones is None:
        return [shared | {"per_m2": result.abundance / result.surveyed_m2}]
    zones = read_layer(f"{result.counts_path}|layername=zones", "polygons")
    figures = {name: zones.fields[name].as_list() for name in COLUMNS[3:9]}
    return [
        shared | {"zone": index + 1, "zone_name": name} | {key: values[index] for key, values in figures.items()}
        for index, name in enumerate(zone_names(zones))
    ]


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
