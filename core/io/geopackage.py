"""Making a GeoPackage's layers through GDAL, with aliases and styles."""

import warnings
from datetime import datetime
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from ..export import styles
from ..geo.vectors import Field, Layer
from .atomic import publish, staging
from .point_rows import fill_with_points
from .transaction import transaction

ALIASES = {
    "abundance": "Animals",
    "area_m2": "Area (m²)",
    "surveyed_m2": "Surveyed area (m²)",
    "coverage_pct": "Coverage (%)",
    "per_m2": "Animals per m²",
    "is_minimum": "Animals reach the edge",
    "probability": "Probability of being drawn",
    "hand_count": "Counted by hand",
    "cannot_see": "Cannot be seen",
    "best_count": "Best figure",
    "best_low": "Its lower limit",
    "best_high": "Its upper limit",
    "best_status": "Its status",
}
_GEOMETRY_TYPES = {
    "animals": "Point",
    "clicks": "Point",
    "second_clicks": "Point",
    "labels": "Point",
    "points": "Point",
    "tiles": "Polygon",
    "estimates": None,
    "subcolony_estimates": None,
    "totals": None,
    "sites": None,
    "classes": None,
}
_TABLES = """
CREATE TABLE IF NOT EXISTS gpkg_data_columns (
    table_name TEXT NOT NULL, column_name TEXT NOT NULL, name TEXT, title TEXT, description TEXT, mime_type TEXT,
    constraint_name TEXT, CONSTRAINT pk_gdc PRIMARY KEY (table_name, column_name),
    CONSTRAINT gdc_tn UNIQUE (table_name, name));
CREATE TABLE IF NOT EXISTS gpkg_data_column_constraints (
    constraint_name TEXT NOT NULL, constraint_type TEXT NOT NULL, value TEXT, min NUMERIC, min_is_inclusive BOOLEAN,
    max NUMERIC, max_is_inclusive BOOLEAN, description TEXT,
    CONSTRAINT gdcc_ntv UNIQUE (constraint_name, constraint_type, value));
CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT, f_table_name TEXT,
    f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT, ui TEXT, update_time DATETIME);
INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier)
    VALUES ('layer_styles', 'attributes', 'layer_styles');
INSERT INTO gpkg_extensions (table_name, extension_name, definition, scope)
    SELECT name, 'gpkg_schema', 'http://www.geopackage.org/spec/#extension_schema', 'read-write' FROM sqlite_master
    WHERE name IN ('gpkg_data_columns', 'gpkg_data_column_constraints')
    AND name NOT IN (SELECT ifnull(table_name, '') FROM gpkg_extensions)
"""


def write_layer(path: Path, layer: Layer) -> None:
    """Add features to the layer named in their `source`, making it, with aliases and a style, if it is new."""
    name, is_xy = layer.source, layer.geometries.ndim == 2
    # For bare coordinates, GDAL makes only the empty layer.
    rows = np.s_[:0] if is_xy else np.s_[:]
    fields = {key: field.take(rows) for key, field in layer.fields.items()}
    columns, zones = {key: field.values for key, field in fields.items()}, {}
    for key, field in fields.items():
        if field.timestamps:
            columns[key], zones[key] = _timestamps(field)
    geometry_type = _GEOMETRY_TYPES.get(name, "MultiPolygon")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            path,
            shapely.to_wkb(layer.geometries[rows].ravel().astype(object)) if geometry_type else None,
            list(columns.values()),
            list(columns),
            field_mask=[field.missing for field in fields.values()],
            layer=name,
            driver="GPKG",
            geometry_type=geometry_type,
            promote_to_multi=geometry_type == "MultiPolygon",
            crs=layer.crs if geometry_type else None,
            gdal_tz_offsets=zones,
            # Otherwise pyogrio deletes a file that it cannot open, such as one that is locked for a moment.
            append=path.exists(),
            # Older QGIS warns of any later version.
            dataset_options={"VERSION": "1.3"},
        )
    with transaction(path, write=True) as package:
        if is_xy and len(layer.geometries):
            fill_with_points(package, name, layer.geometries, layer.fields)
        for statement in _TABLES.split(";"):
            package.sql.execute(statement)
        package.sql.executemany(
            "INSERT OR REPLACE INTO gpkg_data_columns (table_name, column_name, name) VALUES (?, ?, ?)",
            [(name, key, alias) for key, alias in ALIASES.items() if key in layer.fields],
        )
        package.set_style(name, styles.layer_style(layer))


def add_missing_layers(path: Path, columns: dict[str, dict[str, type]], crs: str | None) -> None:
    """Make those of these layers that the file lacks, empty, so that one transaction can then fill them all."""
    with transaction(path) as package:
        missing = [name for name in columns if not package.has(name)]
    for name in missing:
        write_layer(path, Layer.of_rows(name, [], columns[name], crs))


def publish_layer(path: Path, *layers: Layer) -> Path:
    """Write a GeoPackage of these layers, and return its name, which has a number if `path` was taken."""
    with staging(path.parent) as hidden:
        for layer in layers:
            write_layer(hidden / "layer.gpkg", layer)
        return publish([hidden / "layer.gpkg"], [path.absolute().with_suffix(".gpkg")])[0]


def _timestamps(field: Field) -> tuple[NDArray, NDArray]:
    """Return clock times, and time zones as GDAL codes them: 0 for none, else 100 plus quarter hours."""
    times = [datetime.fromisoformat(text.replace("Z", "+00:00")) if text else None for text in field.as_list()]
    offsets = [time.utcoffset() if time else None for time in times]
    zones = [0 if offset is None else 100 + int(offset.total_seconds() // 900) for offset in offsets]
    return np.array([time and time.replace(tzinfo=None) for time in times], "datetime64[ms]"), np.array(zones)
