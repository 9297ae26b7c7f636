"""Putting confirmed MaxN in the model's place: in the stations layer, and in the tables beside it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import QDate, QDateTime, QIODevice, QSaveFile, Qt, QTime

from ..core.results.schema import not_a_formula
from .common import tr
from .confirmed_frames import Confirmation, ConfirmedFrames, Peak, Row
from .geopackage import GeoPackage
from .stations import FIELDS

_OF_PEAK = ("max_n", "max_n_frame", "max_n_time_s")
_SPECIES_COLUMNS = (
    "clip", "species", *_OF_PEAK, "is_minimum", "observer", "entered", "status", "confirmed_frames", "error"
)  # fmt: skip


def species_table(stations: Path) -> Path:
    """Return the table of MaxN by species that goes with a file of stations."""
    return stations.with_name(f"{stations.stem}_species.csv")


def update_tables(path: Path) -> None:
    """Bring a file of stations, its table of species and its summary up to date with the confirmed frames.

    Raises:
        OSError: One of them cannot be written.
    """
    with closing(GeoPackage(path)) as package, closing(ConfirmedFrames(path.parent)) as frames:
        stations, own = package.rows("stations"), package.layer("stations").fields().names()
        found = [frames.confirmation(station) for station in stations]
        figures = {one["fid"]: _figures(one, what) for one, what in zip(stations, found) if one["recording"]}
        package.set_values("stations", figures)
    rows = [row for station, confirmation in zip(stations, found) for row in _species_rows(station, confirmation)]
    columns = [*(name for name in own if name not in (*FIELDS, "fid", *_SPECIES_COLUMNS)), *_SPECIES_COLUMNS]
    _write_csv(species_table(path), [columns, *([_cell(row.get(column)) for column in columns] for row in rows)])
    by_name = {_cell(one["frames_path"]): figures[one["fid"]] for one in stations if one["fid"] in figures}
    # A count that was used again is in the summary of each run.
    for summary in _numbered(path.parent / "video_summary.csv"):
        _update_summary(summary, by_name)


def update_folder(path: Path) -> None:
    """Update a file of stations, and the other counts beside it, which share its confirmed frames."""
    update_tables(path)
    for other in set(_numbered(path.parent / "stations.gpkg")) - {path}:
        with closing(GeoPackage(other)) as package:
            is_counted = set(FIELDS) <= set(package.layer("stations").fields().names())
        if is_counted:
            update_tables(other)


def _numbered(path: Path) -> list[Path]:
    """Return the files that counts have written under a name. A person's own copies are not among them."""
    files = path.parent.glob(f"{path.stem}*{path.suffix}")
    return sorted(file for file in files if re.fullmatch(rf"{path.stem}(_\d+)?", file.stem))


def _figures(station: Row, confirmation: Confirmation) -> Row:
    """Return the values of a station that confirming changes."""
    peak, peaks = confirmation.together, confirmation.species
    if peak is None:
        model = {key: station[f"model_{key}"] for key in _OF_PEAK}
        return model | {"status": confirmation.status, "species": None, "observer": None}
    observers = dict.fromkeys(one.frame["observer"] for one in (peak, *peaks.values()))
    listed = (f"{name}: ≥{one.count}" for name, one in peaks.items())
    return _of_peak(peak) | {
        "status": confirmation.status,
        "species": "; ".join(listed) or None,
        "observer": "; ".join(filter(None, observers)),
    }


def _species_rows(station: Row, confirmation: Confirmation) -> Iterator[Row]:
    """Yield a row for each species. A station with none keeps a row, which has a 0 once a frame is confirmed."""
    status = confirmation.status if station["recording"] else None
    common = station | dict.fromkeys(("species", "is_minimum", "observer", "entered", *_OF_PEAK))
    common |= {"status": status, "confirmed_frames": confirmation.frames}
    if confirmation.together is None:
        yield common
        return
    for name, peak in (confirmation.species or {"": confirmation.together}).items():
        stamp = {key: peak.frame[key] for key in ("observer", "entered")}
        yield common | _of_peak(peak) | stamp | {"species": name, "is_minimum": True}


def _of_peak(peak: Peak) -> Row:
    return dict(zip(_OF_PEAK, (peak.count, peak.frame["frame"], peak.frame["time_s"])))


def _update_summary(path: Path, figures: dict[str, Row]) -> None:
    """Change some cells of the engine's summary, in the rows that are known by their `frames_path`."""
    try:
        header, *lines = before = list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))
        key, after = header.index("frames_path"), [header]
        for line in lines:
            new = figures.get("".join(line[key : key + 1]), {})
            after.append([_cell(new[name]) if name in new else cell for name, cell in zip(header, line)])
    except (ValueError, csv.Error) as error:
        raise OSError(tr("{} was saved in another form, so it is not updated. Rename it.").format(path)) from error
    if after != before:
        _write_csv(path, after)


def _cell(value: Any) -> str:
    if isinstance(value, (QDate, QDateTime, QTime)):
        return str(value.toString(Qt.DateFormat.ISODate))
    if isinstance(value, str):
        return not_a_formula(value)
    return "" if value is None else str(round(value, 6) if isinstance(value, float) else value)


def _write_csv(path: Path, lines: Sequence[Sequence[str]]) -> None:
    csv.writer(text := io.StringIO()).writerows(lines)
    file = QSaveFile(str(path))
    # Excel reads UTF-8 only after a byte-order mark.
    if not (
        file.open(QIODevice.OpenModeFlag.WriteOnly)
        and file.write(text.getvalue().encode("utf-8-sig"))
        and file.commit()
    ):
        raise OSError(tr("{} is out of date, and cannot be written. Close it in other programs.").format(path))
