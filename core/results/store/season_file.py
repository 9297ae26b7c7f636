"""A season's GeoPackage. It is changed in place, in one transaction, because QGIS may have it open."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import TableError, VectorError
from ...events import Caution, Report
from ...export.styles import layer_style
from ...geo.vectors import Layer
from ...io.atomic import publish, staging, writing
from ...io.geopackage import add_missing_layers, write_layer
from ...io.transaction import Transaction, transaction
from ..output_table import OutputTable
from ..schema import PartRecord, SeasonRecord, ZoneRow, follow
from .count_file import CountFile
from .record import load_record, reading, save_record

CRS = "EPSG:4326"


class SeasonFile:
    """A `season.gpkg`.

    Attributes:
        path: Absolute.
        record: What the file said of itself when it was opened.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        record = load_record(path)
        if not isinstance(record, SeasonRecord):
            raise TableError(f"{path} is one mosaic's count, not a season. Make a season with: colonycount survey")
        self.record = record

    @staticmethod
    def save(path: Path, record: SeasonRecord, tables: Mapping[str, OutputTable]) -> None:
        """Make a season's file, or bring it up to date. Layers and styles that the user added to it stay."""
        if path.exists():
            with writing(path.parent):
                _fill(path, record, tables)
            return
        with staging(path.parent) as hidden:
            made = hidden / "season.gpkg"
            first = next(iter(tables))
            write_layer(made, Layer.of_rows(first, [], tables[first].columns, CRS))
            _fill(made, record, tables)
            # A log that an earlier file of this name left behind would be replayed into this one.
            Path(f"{path}-wal").unlink(missing_ok=True)
            publish([made], [path])

    @classmethod
    def all_at(cls, path: Path) -> list["SeasonFile"]:
        """Return the season at a path and the numbered ones that 0.1.0 wrote beside it, the oldest first."""
        seasons = [cls(path)] if path.exists() else []
        for other in path.parent.glob("*.gpkg"):
            if re.fullmatch(rf"{re.escape(path.stem)}_\d+", other.stem):
                with suppress(TableError, VectorError):
                    seasons.append(cls(other))
        return sorted(seasons, key=lambda one: (one.record.date, one.path == path.absolute(), one.path.stem))

    def check_is_newest(self, report: Report) -> None:
        """Warn of a later run of 0.1.0, which left the plain name as it was."""
        newest = self.all_at(self.path)[-1]
        if newest.path != self.path:
            report(Caution(f"{newest.path.name} is newer than {self.path.name}. Run the survey again to have one."))

    def count_of(self, part: PartRecord) -> CountFile:
        """Open one flight's count."""
        return CountFile(follow(part.counts, self.path))

    def input_zones(self) -> list[ZoneRow]:
        """Return the zones that the season was counted with, in longitude and latitude."""
        with reading(self.path) as package:
            return [ZoneRow.of_cells(row) for row in package.read("input_zones")] if self.record.zones else []


def _fill(path: Path, record: SeasonRecord, tables: Mapping[str, OutputTable]) -> None:
    add_missing_layers(path, {name: table.columns for name, table in tables.items()}, CRS)
    with transaction(path, write=True) as package:
        for name, table in tables.items():
            _replace_rows(package, name, table)
        save_record(package, path, record)


def _replace_rows(package: Transaction, name: str, table: OutputTable) -> None:
    package.add_columns(name, table.columns)
    package.delete(name)
    package.insert(name, (row | {"fid": fid} for fid, row in enumerate(table.rows, 1)))
    package.set_style(name, layer_style(Layer.of_rows(name, table.rows, table.columns)))
