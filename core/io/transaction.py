"""Reading and changing the rows of a GeoPackage in one SQLite transaction.

GDAL's bindings commit layer by layer, and read a cell that holds `NA` as 0. So a file that QGIS may have open, and
whose cells people type, is read and changed here. Geometries follow section 2.1.3 of the GeoPackage standard.
"""

import sqlite3
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..errors import LockedError

Feature = dict[str, Any]
_PATIENCE_SECONDS = 5
_HEADER = struct.Struct("<2sBBi")
# The bytes of the envelope that follows the header, by the code in its flags.
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_LITTLE_ENDIAN_WITHOUT_ENVELOPE = 1
_NO_BOUNDS = (None,) * 4
_SQL_TYPES = {bool: "BOOLEAN", int: "INTEGER", float: "REAL", str: "TEXT", bytes: "BLOB"}


class Transaction:
    """A GeoPackage's tables. A feature is its attributes by name, its `fid`, and its `geom` if it can have one."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self.sql = sql
        # The triggers that keep a layer's spatial index call these, which GDAL and QGIS supply for themselves.
        sql.create_function("ST_IsEmpty", 1, lambda blob: _bounds(blob) is None)
        for index, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
            sql.create_function(name, 1, lambda blob, index=index: (_bounds(blob) or _NO_BOUNDS)[index])

    def has(self, table: str) -> bool:
        """Say whether the file has a table."""
        return bool(self._columns(table))

    def crs(self, table: str) -> str | None:
        """Return the definition of a layer's CRS, or None if it has none."""
        found = self.sql.execute(
            "SELECT definition FROM gpkg_spatial_ref_sys JOIN gpkg_geometry_columns USING (srs_id) "
            "WHERE table_name = ?",
            (table,),
        ).fetchone()
        return found[0] if found and found[0] != "undefined" else None

    def geometry_column(self, table: str) -> tuple[str | None, int]:
        """Return the name of a table's geometry column, if it has one, and the id of its CRS."""
        query = "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
        return self.sql.execute(query, (table,)).fetchone() or (None, 0)

    def read(self, table: str, shapes: bool = True) -> list[Feature]:
        """Return a table's features in the order of their ids, with their cells as stored; none if it is absent."""
        if not (columns := self._columns(table)):
            return []
        geometry = self.geometry_column(table)[0]
        names = [name for name, (_, is_key) in columns.items() if not is_key and (shapes or name != geometry)]
        rows = self._run(f"SELECT rowid{', {}' * len(names)} FROM {{}} ORDER BY rowid", *names, table)  # nosec B608
        keys = ["fid", *("geom" if name == geometry else name for name in names)]
        features = [dict(zip(keys, row, strict=True)) for row in rows]
        for name in (name for name in names if columns[name][0] == "BOOLEAN"):
            for feature in features:
                feature[name] = bool(feature[name]) if isinstance(feature[name], int) else feature[name]
        if geometry in names:
            for feature, shape in zip(features, _decode([feature["geom"] for feature in features]), strict=True):
                feature["geom"] = shape
        return features

    def add_columns(self, table: str, kinds: Mapping[str, type]) -> list[str]:
        """Add those of these columns that a table lacks, and return their names."""
        present = {name.lower() for name in self._columns(table)}
        missing = [name for name in kinds if name.lower() not in present]
        for name in missing:
            self._run(f"ALTER TABLE {{}} ADD COLUMN {{}} {_SQL_TYPES[kinds[name]]}", table, name)
        return missing

    def update(self, table: str, fid: int, cells: Mapping[str, Any]) -> None:
        """Change some attributes of a feature."""
        statement = f"UPDATE {{}} SET {', '.join(['{} = ?'] * len(cells))} WHERE rowid = ?"  # nosec B608
        self._run(statement, table, *cells, values=[*cells.values(), fid])

    def insert(self, table: str, features: Iterable[Feature]) -> list[int]:
        """Add features, with a new column for any value that has none, and return their ids.

        A feature without a `fid` gets one that the table has never used.
        """
        geometry, srs_id = self.geometry_column(table)
        known, ids = {"fid", "geom"}, []
        for feature in features:
            cells = {name: value for name, value in feature.items() if value is not None}
            if new := cells.keys() - known:
                self.add_columns(table, {name: type(cells[name]) for name in cells if name in new})
                known |= new
            fid, shape = cells.pop("fid", None), cells.pop("geom", None)
            if geometry:
                cells[geometry] = _encode(shape, srs_id)
            statement = f"INSERT INTO {{}} (rowid{', {}' * len(cells)}) VALUES (?{', ?' * len(cells)})"  # nosec B608
            ids.append(self._run(statement, table, *cells, values=[fid, *cells.values()]).lastrowid or 0)
        self._forget_extent(table)
        return ids

    def delete(self, table: str, ids: Iterable[int] | None = None) -> None:
        """Delete some of a table's features, or all."""
        if ids is None:
            self._run("DELETE FROM {}", table)
        for fid in ids or ():
            self._run("DELETE FROM {} WHERE rowid = ?", table, values=[fid])

    def set_style(self, table: str, style: str | None) -> None:
        """Store a layer's default style, if it has one. A style that the user saved under another name stays."""
        if style is None:
            return
        own = "UPDATE layer_styles SET styleQML = ? WHERE f_table_name = ? AND styleName = ?"
        if not self.sql.execute(own, (style, table, table)).rowcount:
            self.sql.execute(
                "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, "
                "styleName, styleQML, useAsDefault) VALUES ('', '', ?, 'geom', ?, ?, 1)",
                (table, table, style),
            )

    def _run(self, statement: str, *names: str, values: Iterable[Any] = ()) -> sqlite3.Cursor:
        """Run a statement whose braces stand for the names of tables and columns, which users may have chosen."""
        return self.sql.execute(statement.format(*map(quoted, names)), list(values))

    def _columns(self, table: str) -> dict[str, tuple[str, bool]]:
        described = self.sql.execute("SELECT name, type, pk FROM pragma_table_info(?)", (table,))
        return {name: (kind, bool(is_key)) for name, kind, is_key in described}

    def _forget_extent(self, table: str) -> None:
        """Have the next reader measure the layer again."""
        self.sql.execute(
            "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL, "
            "last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?",
            (table,),
        )


@contextmanager
def transaction(path: Path, write: bool = False) -> Iterator[Transaction]:
    """Open an existing GeoPackage. All that is read is of one moment, and all or none of the changes are saved.

    Raises:
        LockedError: Another program holds the file.
        sqlite3.Error: It is missing or damaged.
    """
    if not path.is_file():
        # SQLite would make an empty one.
        raise sqlite3.OperationalError("no such file")
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None)) as sql:
            sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Transaction(sql)
            sql.execute("COMMIT")
    except sqlite3.OperationalError as error:
        # On Windows, a file that another program holds cannot be opened, or only for reading.
        if any(sign in str(error) for sign in ("locked", "unable to open", "readonly")):
            raise LockedError(
                f"{path} is locked by another program, or you may not change it. "
                "Save your edits there and close it, and then try again."
            ) from error
        raise


def quoted(name: str) -> str:
    """Return the name of a table or column as SQL takes it."""
    return '"{}"'.format(name.replace('"', '""'))


def _decode(blobs: Iterable[bytes | None]) -> NDArray:
    """Return two-dimensional geometries, with None for those that are missing or empty."""
    wkbs = [blob[_HEADER.size + _ENVELOPE_BYTES[(blob[3] >> 1) & 7] :] if blob else None for blob in blobs]
    shapes = shapely.force_2d(shapely.from_wkb(np.array(wkbs, object), on_invalid="fix"))
    shapes[shapely.is_empty(shapes)] = None
    return shapes


@lru_cache(maxsize=1)
def _bounds(blob: bytes | None) -> tuple[float, ...] | None:
    """Return a stored geometry's bounds, if it has any. A trigger asks five times for each."""
    shape = _decode([blob])[0]
    return None if shape is None else shape.bounds


def _encode(shape: shapely.Geometry | None, srs_id: int) -> bytes | None:
    if shape is None or shape.is_empty:
        return None
    # Our polygon layers are declared to hold multipolygons.
    shape = shapely.MultiPolygon([shape]) if shape.geom_type == "Polygon" else shape
    return _HEADER.pack(b"GP", 0, _LITTLE_ENDIAN_WITHOUT_ENVELOPE, srs_id) + shapely.to_wkb(shape, byte_order=1)
