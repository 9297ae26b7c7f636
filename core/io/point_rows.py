"""Filling a GeoPackage's empty layer with a colony's points, four times as fast as GDAL does feature by feature.

The spatial index is packed by sort-tile-recursive (Leutenegger et al. 1997), and stored in the layout that SQLite's
`rtree.c` describes, as GDAL stores its own.
"""

import math
import sqlite3

import numpy as np
from numpy.typing import NDArray

from ..geo.vectors import Field
from .transaction import Transaction, quoted

# The standard's header with no envelope, and then little-endian WKB.
_POINT = np.dtype([("start", "S4"), ("srs_id", "<i4"), ("is_little_endian", "u1"), ("type", "<u4"), ("xy", "<f8", 2)])
# A point or a node below, with its left, right, bottom and top.
_ENTRY = np.dtype([("id", ">i8"), ("box", ">f4", 4)])
_NODE_HEADER = [("depth", ">u2"), ("size", ">u2")]
# Older SQLite takes no more in one statement.
_MOST_VALUES = 999
_ROOT = 1


def fill_with_points(package: Transaction, table: str, xy: NDArray, fields: dict[str, Field]) -> None:
    """Give an empty layer these `(n, 2)` points."""
    sql, (geometry, srs_id) = package.sql, package.geometry_column(table)
    # They would index and count the rows one at a time.
    triggers = sql.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", [table])
    definitions = dict(triggers.fetchall())
    for name in definitions:
        sql.execute(f"DROP TRIGGER {quoted(name)}")
    points = np.ones(len(xy), _POINT)
    points["start"], points["srs_id"], points["xy"] = b"GP\0\1", srs_id, xy
    columns = {str(geometry): Field(points.view(f"V{_POINT.itemsize}"), np.zeros(len(xy), bool))} | fields
    last_id = _insert(sql, table, columns)
    _index(sql, f"rtree_{table}_{geometry}", np.arange(last_id - len(xy), last_id) + 1, xy)
    for definition in definitions.values():
        sql.execute(definition)
    sql.execute("UPDATE gpkg_ogr_contents SET feature_count = ? WHERE table_name = ?", [len(xy), table])
    sql.execute(
        "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ? WHERE table_name = ?",
        [xy[:, 0].min(), xy[:, 1].min(), xy[:, 0].max(), xy[:, 1].max(), table],
    )


def _insert(sql: sqlite3.Connection, table: str, columns: dict[str, Field]) -> int:
    """Add rows, many to a statement, and return the id of the last."""
    start = f"INSERT INTO {quoted(table)} ({', '.join(map(quoted, columns))}) VALUES "  # nosec B608
    marks, step = f"({', '.join('?' * len(columns))})", max(_MOST_VALUES // len(columns), 1)
    stored = [one.values.astype(str) if one.values.dtype.kind == "M" else one.values for one in columns.values()]
    for first in range(0, len(stored[0]), step):
        part = np.s_[first : first + step]
        rows = np.column_stack([values[part].astype(object) for values in stored])
        rows[np.column_stack([field.missing[part] for field in columns.values()])] = None
        cursor = sql.execute(start + ", ".join([marks] * len(rows)), rows.ravel().tolist())
    return cursor.lastrowid or 0


def _index(sql: sqlite3.Connection, index: str, ids: NDArray, xy: NDArray) -> None:
    # The index is in single precision, and each box must hold its point.
    outward = np.array([-np.inf, np.inf] * 2, np.float32)
    boxes = np.nextafter(xy.repeat(2, axis=1).astype(np.float32), outward)
    try:
        _pack(sql, index, ids, boxes)
    except sqlite3.OperationalError:
        # Some builds of SQLite let nothing else write an index's own tables.
        rows = zip(ids.tolist(), *boxes.T.tolist(), strict=True)
        sql.executemany(f"INSERT INTO {quoted(index)} VALUES (?, ?, ?, ?, ?)", rows)  # nosec B608


def _pack(sql: sqlite3.Connection, index: str, ids: NDArray, boxes: NDArray) -> None:
    """Write an index level by level, from the leaves to the root."""
    nodes_table, next_id, depth = quoted(f"{index}_node"), _ROOT + 1, 0
    (node_bytes,) = sql.execute(f"SELECT length(data) FROM {nodes_table}").fetchone()  # nosec B608
    room = (node_bytes - np.dtype(_NODE_HEADER).itemsize) // _ENTRY.itemsize
    while depth == 0 or ids[0] != _ROOT:
        order, firsts = _in_tiles(boxes, room), np.arange(0, len(ids), room)
        node_ids = np.arange(len(firsts)) + (next_id if len(firsts) > 1 else _ROOT)
        entries = np.zeros(len(firsts) * room, _ENTRY)
        entries["id"][: len(ids)], entries["box"][: len(ids)] = ids[order], (boxes := boxes[order])
        nodes = np.zeros(len(firsts), [*_NODE_HEADER, ("entries", _ENTRY, (room,))])
        nodes["depth"], nodes["size"] = depth * (node_ids == _ROOT), np.diff(firsts, append=len(ids))
        nodes["entries"] = entries.reshape(-1, room)
        blobs = (blob.ljust(node_bytes, b"\0") for blob in nodes.view(f"V{nodes.itemsize}").tolist())
        sql.executemany(f"REPLACE INTO {nodes_table} VALUES (?, ?)", zip(node_ids.tolist(), blobs, strict=True))
        holders = np.empty(len(ids), int)
        holders[order] = node_ids.repeat(room)[: len(ids)]
        table, column = ("parent", "parentnode") if depth else ("rowid", "nodeno")
        _insert(sql, f"{index}_{table}", {"rowid": Field.of(ids), column: Field.of(holders)})
        low, high = np.minimum.reduceat(boxes, firsts), np.maximum.reduceat(boxes, firsts)
        ids, boxes = node_ids, np.where([True, False] * 2, low, high)
        next_id, depth = next_id + len(firsts), depth + 1


def _in_tiles(boxes: NDArray, room: int) -> NDArray:
    """Return an order of boxes in which each run of `room` is compact: in strips, and along each from the left."""
    by_row, in_strip = np.argsort(boxes[:, 2]), room * math.ceil(math.sqrt(len(boxes) / room))
    strips = np.split(by_row, range(in_strip, len(boxes), in_strip))
    return np.concatenate([strip[np.argsort(boxes[strip, 0])] for strip in strips])
