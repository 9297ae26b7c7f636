"""The layers `animals` and `reviewed`: the dots, and the ground on which a person has corrected them."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import VectorError
from ...geo import geodesy
from ...geo.grid import Grid
from ...geo.vectors import Layer, read_features
from ...io.transaction import Transaction, transaction
from ..hand_work import CountedPolygon, HandWork, dots_of
from ..schema import CountRecord
from .features import insert_on_grid, read_flag, read_on_grid

DOT_LAYERS: dict[str, dict[str, type]] = {
    "animals": {"score": float, "class": str, "observer": str, "entered": str},
    "reviewed": {"complete": bool, "observer": str, "entered": str},
}


def origin_of(fid: int) -> str:
    """Return the name under which the record keeps the key of a feature of `reviewed`."""
    return f"reviewed {fid}"


def read_dots(package: Transaction, grid: Grid | None) -> tuple[NDArray, list[dict]]:
    """Return the points of `animals`, and the attributes of each."""
    dots = read_on_grid(package, "animals", grid)
    points, owners = shapely.get_parts(np.array([dot["geom"] for dot in dots], object), return_index=True)
    return points, [_attributes(dots[owner]) for owner in owners]


def dots_as_layer(path: Path, crs: str | None) -> Layer:
    """Return a file's `animals` as single points in a CRS. GDAL copies a whole colony far sooner than `read_dots`."""
    with transaction(path) as package:
        is_there = package.has("animals")
    if not is_there:
        return Layer.of_rows("animals", [], DOT_LAYERS["animals"], crs)
    dots = read_features(path, "animals")
    xy, owners = shapely.get_coordinates(dots.geometries, return_index=True)
    if crs and dots.crs:
        xy = np.column_stack(geodesy.transformer(dots.crs, crs).transform(*xy.T))
    return Layer("animals", xy, crs, {name: field.take(owners) for name, field in dots.fields.items()})


def read_reviewed(
    package: Transaction, path: Path, record: CountRecord, grid: Grid | None
) -> dict[str, CountedPolygon]:
    """Return each polygon of `reviewed` with all the dots on it. One that is not `complete` has no count."""
    rows = [row for row in read_on_grid(package, "reviewed", grid) if row["geom"] is not None]
    if not rows:
        return {}
    if not package.has("animals"):
        raise VectorError(
            f"{path} has reviewed ground, and its layer `animals` has been deleted. Put that back, or delete the "
            "layer `reviewed` too."
        )
    points, attributes = read_dots(package, grid)
    tree, reviewed = shapely.STRtree(points), {}
    for row in rows:
        inside = np.sort(tree.query(row["geom"], "intersects"))
        # A polygon that was drawn with QGIS's own tools says nothing, and is meant as reviewed.
        is_complete = row.get("complete") is None or read_flag(row, "complete", f"Polygon {row['fid']} of {path}")
        key = record.origins.get(origin_of(row["fid"]), f"{record.count_id}:{origin_of(row['fid'])}")
        reviewed[key] = CountedPolygon(
            shape=row["geom"],
            count=len(inside) if is_complete else None,
            clicks=points[inside],
            click_attributes=[attributes[index] for index in inside],
            attributes=_attributes(row) | {"complete": is_complete},
            place=("reviewed", row["fid"]),
        )
    return reviewed


def write_reviewed(package: Transaction, before: HandWork, after: HandWork, grid: Grid) -> dict[str, str]:
    """Change the polygons that differ, and the dots on them; and return each polygon's key by its origin."""
    origins, changed = {}, []
    for key in before.reviewed | after.reviewed:
        old, new = before.reviewed.get(key), after.reviewed.get(key)
        fid = old.place[1] if old and old.place else None
        if old is not new and fid is not None:
            package.delete("reviewed", [fid])
        if new and old is not new:
            cells = new.attributes | {"fid": fid, "geom": new.shape, "complete": new.count is not None}
            (fid,) = insert_on_grid(package, "reviewed", [cells], grid)
            changed.append(new.shape)
        if new and fid is not None:
            origins[origin_of(fid)] = key
    if changed:
        _replace_dots(package, shapely.union_all(changed), after, grid)
    return origins


def _replace_dots(package: Transaction, ground: shapely.Geometry, work: HandWork, grid: Grid) -> None:
    """Give some ground the dots of its reviewed polygons. Those that are there already keep their rows."""
    shapely.prepare(ground)
    present = defaultdict(list)
    for dot in read_on_grid(package, "animals", grid):
        if ground.intersects(dot["geom"]):
            present[(dot["geom"].wkb, *_attributes(dot).items())].append(dot["fid"])
    points, attributes = dots_of(list(work.reviewed.values()))
    fresh = []
    for index in np.flatnonzero(shapely.intersects(ground, points)):
        if twins := present.get((points[index].wkb, *attributes[index].items())):
            twins.pop()
        else:
            fresh.append(attributes[index] | {"geom": points[index]})
    package.delete("animals", [fid for fids in present.values() for fid in fids])
    insert_on_grid(package, "animals", fresh, grid)


def _attributes(row: dict) -> dict:
    return {name: value for name, value in row.items() if name not in ("fid", "geom")}
