"""`summary.csv`: one row for each mosaic and zone. It is passed on, so it does not say where files are kept."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..events import Report
from ..io.atomic import publish, staging
from ..io.csv_writer import as_cell, write_csv, write_lines
from ..io.history import replace_or_number
from ..results.schema import class_fields, follow, link_to, model_unit, short_names, without_folders
from ..results.store import CountFile
from .cells import BEST_COLUMNS, PLACE_COLUMNS, best_columns, places_in

_ZONE_COLUMNS = ("abundance", "area_m2", "surveyed_m2", "coverage_pct", "per_m2", "is_minimum")
_CHECK_COLUMNS = (
    "status", "unit", "estimate", "low", "high", "plots", "mosaic_estimate", "mosaic_low", "mosaic_high",
    "pairs", "pairs_low", "pairs_high", "pairs_factor", "pairs_factor_se", "pairs_source",
)  # fmt: skip
# Tables that 0.1.0 wrote lack these.
_LATER_COLUMNS = (
    "check_warnings",
    "mosaic_status",
    "reviewed_pct",
    "reviewed_classes",
    *BEST_COLUMNS,
    *PLACE_COLUMNS,
    "class_estimates",
)
_COLUMNS = (
    "mosaic", "zone", "zone_name", *_ZONE_COLUMNS, "mosaic_abundance", "inside_zones", "outside_zones",
    *_CHECK_COLUMNS, "warnings", "error", "model", "model_sha256", "version", "date", "counts_file", *_LATER_COLUMNS,
)  # fmt: skip


def write_summary(
    folder: Path,
    counts: Sequence[CountFile],
    failures: Sequence[tuple[Path, str]] = (),
    cautions: Mapping[CountFile, Sequence[str]] | None = None,
) -> Path:
    """Write the table of a batch.

    Args:
        folder: Where it goes.
        counts: The counts.
        failures: Each mosaic that failed, with the reason. It has a row and no count.
        cautions: What the batch as a whole adds to a count's warnings.
    """
    names = short_names([*(count.record.input for count in counts), *(str(path.absolute()) for path, _ in failures)])
    rows = [
        row | {"mosaic": names[count.record.input]}
        for count in counts
        for row in _rows(count, (cautions or {}).get(count, ()))
    ]
    rows += [{"mosaic": names[str(path.absolute())], "error": without_folders(reason)} for path, reason in failures]
    classes = dict.fromkeys(name for count in counts for name in class_fields(count.record.model_classes))
    with staging(folder) as hidden:
        write_csv(hidden / "summary.csv", [*_COLUMNS, *classes], rows)
        (path,) = publish([hidden / "summary.csv"], [folder / "summary.csv"])
    for count in counts:
        count.update(summary_path=link_to(path, count.path))
    return path


def update_summary(count: CountFile, report: Report) -> Path:
    """Put a check's figures into the table that lists this count, and leave the rest of it as it is."""
    path = follow(count.record.summary_path, count.path)
    fresh = {str(row["zone"] or ""): row for row in _rows(count, ())}
    header, rows = _read(path)
    ours = [row for row in rows if row["counts_file"] == as_cell(count.path.name)]
    if not ours or not fresh.keys() <= {row["zone"] for row in ours}:
        return write_summary(count.path.parent, [count])
    # Zones may have been deleted or numbered anew, so a row's own figures are written again with its estimate.
    rows = [row for row in rows if row["zone"] in fresh or row["counts_file"] != ours[0]["counts_file"]]
    renewed = (
        "zone_name",
        *_ZONE_COLUMNS,
        *_CHECK_COLUMNS,
        *_LATER_COLUMNS,
        *class_fields(count.record.model_classes),
    )
    for row in ours:
        row.update({name: as_cell(fresh.get(row["zone"], {}).get(name)) for name in renewed})
    header = list(dict.fromkeys([*header, *_LATER_COLUMNS]))
    with staging(path.parent) as hidden:
        write_lines(hidden / "summary.csv", [header, *([row.get(name) for name in header] for row in rows)])
        return replace_or_number(hidden / "summary.csv", path, report)


def _read(path: Path) -> tuple[list[str], list[dict[str, Any]]]:
    """Return a summary's header and rows; none if it is gone, or a spreadsheet has saved it in its own way."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            header, *lines = csv.reader(file)
        rows = [dict(zip(header, line, strict=True)) for line in lines if line]
    except (OSError, ValueError, csv.Error):
        return [], []
    is_ours = {"counts_file", "zone", *_CHECK_COLUMNS} <= set(header) and len(set(header)) == len(header)
    return (header, rows) if is_ours else ([], [])


def _rows(count: CountFile, cautions: Sequence[str]) -> list[dict[str, Any]]:
    record, (mosaic, zones) = count.record, count.rows()
    shared = {
        "mosaic_abundance": record.abundance,
        "inside_zones": record.inside_zones,
        "outside_zones": record.outside_zones,
        "mosaic_status": mosaic.check.status,
        "mosaic_estimate": mosaic.check.estimate,
        "mosaic_low": mosaic.check.low,
        "mosaic_high": mosaic.check.high,
        "warnings": without_folders(" ".join([*record.warnings, *cautions])),
        "check_warnings": without_folders(" ".join(record.check_warnings)),
        "model": record.model,
        "model_sha256": record.model_sha256,
        "version": record.version,
        "date": record.date,
        "counts_file": count.path.name,
    }
    if not record.estimated:
        shared["plots"] = None
    places, unit = places_in(count), model_unit(record)
    return [row.cells() | best_columns(row, unit) | places.get(row.zone, {}) | shared for row in zones or [mosaic]]
