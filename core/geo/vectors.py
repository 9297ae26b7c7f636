"""Reading a user's polygons or points, and placing them on a mosaic's grid."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from ..errors import VectorError
from ..events import Caution, Report, ignore
from . import geodesy
from .grid import Grid
from .paths import enclose, from_wkb
from .sources import DIMENSIONS, Part, choose_parts, links_in, opening, parts_of

Kind = Literal["polygons", "points"]
_NAMED_AT_MOST = 5
_FURTHEST = 1e12
_LONGEST_EDGE_M = 25
_SURROUNDINGS_M = 10_000
_METRES_IN_DEGREE = 111_000


@dataclass(frozen=True)
class Field:
    """One attribute column.

    Attributes:
        values: One value a feature.
        missing: True where the value is NULL.
        timestamps: Whether the values are ISO 8601 dates with times, kept as text with their zones.
    """

    values: NDArray
    missing: NDArray[np.bool_]
    timestamps: bool = False

    @classmethod
    def of(cls, values: NDArray) -> "Field":
        """Make a column in which NaN, NaT and None are NULL."""
        missing = np.equal(values, None) if values.dtype == object else values != values  # type: ignore[call-overload]
        return cls(values, missing)

    def take(self, rows: NDArray | slice) -> "Field":
        """Return some of its rows."""
        return replace(self, values=self.values[rows], missing=self.missing[rows])

    def as_list(self) -> list:
        """Return Python values, with None for NULL."""
        return [None if gone else value for value, gone in zip(self.values.tolist(), self.missing, strict=True)]


@dataclass(frozen=True)
class Layer:
    """Features in the order of their file.

    Attributes:
        source: The layer as the user named it.
        geometries: Valid two-dimensional shapely geometries, or None; or, only to fill a new layer, `(n, 2)` points.
        crs: Their CRS, or None if they are not tied to the Earth.
        fields: Attributes by name.
        cautions: What its file holds that could not be used.
    """

    source: str
    geometries: NDArray
    crs: str | None
    fields: dict[str, Field]
    cautions: tuple[str, ...] = ()

    @classmethod
    def of_rows(cls, name: str, rows: list[dict[str, Any]], kinds: dict[str, type], crs: str | None = None) -> "Layer":
        """Make a layer from rows that have these columns of str, int, bool or float, and perhaps a `geometry`."""
        fields = {}
        for column, kind in kinds.items():
            values = [row.get(column) for row in rows]
            filled = values if kind is str else [value or 0 for value in values]
            fields[column] = Field(
                np.array(filled, object if kind is str else kind), np.array([value is None for value in values], bool)
            )
        return cls(name, np.array([row.get("geometry") for row in rows], object), crs, fields)

    @cached_property
    def digest(self) -> str:
        """A hash of the features, whichever file they came from."""
        shapes = shapely.to_wkb(self.geometries, hex=True).tolist()
        content = [shapes, self.crs, {name: field.as_list() for name, field in self.fields.items()}]
        return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()

    def rows(self) -> list[dict[str, Any]]:
        """Return each feature's attributes, with None for NULL."""
        columns = [field.as_list() for field in self.fields.values()]
        return [dict(zip(self.fields, values, strict=True)) for values in zip(*columns, strict=True)]

    def field(self, name: str) -> Field | None:
        """Return the field of this lower-case name, in whatever case it was typed."""
        return next((field for key, field in self.fields.items() if key.lower() == name), None)

    def with_caution(self, caution: str) -> "Layer":
        """Return the layer with one more caution."""
        return replace(self, cautions=(*self.cautions, caution))

    def named(self, indices: NDArray) -> str:
        """Name some of the features for a message."""
        field = self.field("name")
        names = field.as_list() if field else [None] * len(self.geometries)
        return _listed([str(names[index] or f"feature {index + 1}") for index in indices])

    def known_crs(self) -> str:
        """Return the CRS, or raise a message if there is none."""
        if self.crs is None:
            raise VectorError(
                f"{self.source} has no CRS. Assign it the one it was drawn in (in QGIS: Assign projection)."
            )
        return self.crs

    def on_grid(self, grid: Grid) -> NDArray:
        """Return the geometries in the grid's pixel coordinates."""
        if grid.crs is None:
            return self._on_unplaced_grid(grid) if self.crs else grid.to_pixels(self.geometries)
        crs = self.known_crs()
        moved = geodesy.reproject(self._near(grid).with_short_edges(), crs, grid.crs).copy()
        # A point on the far side of the Earth has no coordinates in the mosaic's CRS, and is simply off it.
        coordinates, owners = shapely.get_coordinates(moved, return_index=True)
        moved[owners[~np.isfinite(coordinates).all(axis=1)]] = None
        return _repair(grid.to_pixels(_same_side_of_dateline(moved, grid)))

    # A vertex outside its CRS has no place, and its polygon no area.
    @np.errstate(invalid="ignore")
    def areas_m2(self, grid: Grid) -> NDArray:
        """Return each geometry's ground area, or NaN where there is none."""
        if self.crs is None or grid.crs is None:
            return shapely.area(self.on_grid(grid)) * grid.pixel_m2
        centre, shapes = grid.transform @ (grid.width / 2, grid.height / 2), self.with_short_edges()
        longitude, latitude = geodesy.transformer(grid.crs, geodesy.LONLAT).transform(*centre)
        antipode = geodesy.transformer(geodesy.LONLAT, self.crs).transform(longitude % 360 - 180, -latitude)
        # A plane that is centred on the mosaic turns a polygon inside out if that holds the far side of the Earth.
        is_vast = shapely.intersects_xy(shapes, *antipode)
        areas = shapely.area(geodesy.reproject(shapes, self.crs, geodesy.equal_area_crs(grid.crs, *centre)))
        areas[is_vast] = shapely.area(geodesy.reproject(shapes[is_vast], self.crs, geodesy.EQUAL_AREA_WORLD))
        return areas

    def _near(self, grid: Grid) -> "Layer":
        """Cut polygons to the mosaic's surroundings: one the size of an ocean does not fit into a UTM zone."""
        margin = _SURROUNDINGS_M / grid.pixel_m2**0.5
        around = shapely.segmentize(np.array([grid.outline.buffer(margin, join_style="mitre")]), margin / 4)
        left, bottom, right, top = bounds = shapely.total_bounds(
            geodesy.reproject(grid.to_map(around), str(grid.crs), str(self.crs))
        )
        if not np.isfinite(bounds).all() or (
            geodesy.parsed(self.known_crs()).is_geographic and (right - left > 180 or max(-left, right) > 180)
        ):
            # Across the date line or around a pole, a box in degrees is not the surroundings.
            return self
        box, geometries = shapely.box(left, bottom, right, top), self.geometries.copy()
        wide = (shapely.get_dimensions(geometries) == 2) & ~shapely.contains(box, shapely.envelope(geometries))
        geometries[wide] = polygons_of(shapely.intersection(geometries[wide], box))
        return replace(self, geometries=geometries)

    def _on_unplaced_grid(self, grid: Grid) -> NDArray:
        # QGIS gives a new layer the project's CRS even when it is drawn on an image that has none.
        placed = grid.to_pixels(self.geometries)
        if not shapely.intersects(placed, grid.outline).any():
            raise VectorError(
                f"{self.source} has a CRS and the mosaic has none, so they cannot be laid over each other. "
                "Name the mosaic's CRS with --crs, or draw on the image itself."
            )
        return placed

    def with_short_edges(self) -> NDArray:
        """Add vertices, because an edge that is straight in one CRS is bent in another."""
        crs = geodesy.parsed(self.known_crs())
        unit_m = _METRES_IN_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
        longest = np.fmax(_LONGEST_EDGE_M / unit_m, shapely.length(self.geometries) / 2000)
        return shapely.segmentize(self.geometries, longest)


def read_layer(source: str | Path, kind: Kind, may_be_empty: bool = False, report: Report = ignore) -> Layer:
    """Read `file` or `file|layername=name`.

    Polygons are repaired, and a closed path is one too. Where points are wanted, a box or an outline will do too.
    The layer's cautions go to `report`, for a caller that does not keep them with a result.

    Raises:
        VectorError: The file, the layer or its geometry will not do.
    """
    file, _, option = str(source).partition("|")
    if option and (not option.startswith("layername=") or "|" in option):
        raise VectorError(
            f"{source}: only |layername=NAME may follow the file. Save the features that you want as a layer."
        )
    if not Path(file).exists():
        raise VectorError(f"{file} does not exist. Check the name and the folder.")
    with opening(source, kind):
        parts, passed_over = choose_parts(file, option.removeprefix("layername="), kind)
        layer = _joined([_read_part(part, str(source)) for part in parts], [part.name for part in parts])
        if layer.crs:
            # A CRS with a wrong unit or ellipsoid fails only when it is used.
            geodesy.transformer(layer.crs, geodesy.LONLAT).transform(0, 0)
    if not len(layer.geometries):
        if may_be_empty:
            return replace(layer, source=f"{file}|layername={parts[0].name}")
        raise VectorError(f"{source} is empty: it holds no {kind}. Save the layer's edits, or choose another layer.")
    layer.geometries[shapely.is_empty(layer.geometries)] = None
    xy = np.abs(shapely.get_coordinates(layer.geometries))
    if not (xy < _FURTHEST).all():
        raise VectorError(f"{source} has coordinates that are not numbers. Export it again from the original layer.")
    if layer.crs and geodesy.parsed(layer.crs).is_geographic and xy[:, 1].max(initial=0) > 90:
        # GeoJSON without a CRS claims longitude and latitude whatever it holds.
        layer = replace(layer, crs=None)
    if passed_over:
        names = _listed([part.name for part in passed_over])
        layer = layer.with_caution(f"Layers of {file} that are not used, since they hold no {kind}: {names}.")
    if links := links_in(file):
        layer = layer.with_caution(f"Links in {file} to other files, whose features are not used: {links}.")
    if kind == "polygons":
        layer = _as_polygons(layer)
    for caution in layer.cautions:
        report(Caution(caution))
    return layer


def read_polygons(source: str | Path | None, report: Report = ignore) -> Layer | None:
    """Read a polygon layer that the user may have left out."""
    return read_layer(source, "polygons", report=report) if source else None


def read_features(file: str | Path, name: str) -> Layer:
    """Read a layer as it is, whether or not it has features or geometry."""
    with opening(file, "a layer"):
        return _read_part(choose_parts(str(file), name, "polygons")[0][0], f"{file}|layername={name}")


def layers_of(file: str, kind: Kind) -> list[str]:
    """Name the layers of a file that hold this kind of geometry."""
    with opening(file, kind):
        return [part.name for part in parts_of(file) if kind in part.shapes]


def _read_part(part: Part, source: str) -> Layer:
    # pyogrio calls every encoding that a Shapefile states UTF-8, since GDAL converts it.
    if part.driver != "ESRI Shapefile" or pyogrio.read_info(part.dataset, part.index)["encoding"] == "UTF-8":
        return _read_encoded(part, source, None)
    # Where none is stated, today's programs wrote UTF-8 and older ones the code page of Windows.
    try:
        return _read_encoded(part, source, "UTF-8")
    except UnicodeError:
        return _read_encoded(part, source, "CP1252").with_caution(
            f"{source} states no encoding and is not UTF-8, so its text is read as Western European. If names look "
            "wrong, name the encoding in its .cpg file."
        )


def _read_encoded(part: Part, source: str, encoding: str | None) -> Layer:
    meta, _, shapes, columns = pyogrio.raw.read(
        part.dataset, part.index, encoding, force_2d=True, datetime_as_string=True
    )
    described = zip(meta["fields"], columns, meta["dtypes"], strict=True)
    fields = {key: _field(column, dtype) for key, column, dtype in described}
    geometries = np.empty(0, object) if shapes is None else from_wkb(shapes)
    if part.driver == "LIBKML" and "icon" in fields:
        # GDAL offers the frame of a picture that is laid over Google Earth as a polygon.
        geometries[~fields["icon"].missing & (shapely.get_num_coordinates(geometries) == 5)] = None
    return Layer(source, geometries, meta["crs"] if geodesy.on_earth(meta["crs"]) else None, fields)


def _joined(layers: list[Layer], folders: list[str]) -> Layer:
    """Return the folders of one drawing as one layer, with a field that names each feature's folder."""
    if len(layers) == 1:
        return layers[0]
    sizes, fields = [len(layer.geometries) for layer in layers], {}
    for name, first in {name: field for layer in layers for name, field in layer.fields.items()}.items():
        own = [
            layer.fields.get(name) or Field(np.zeros(size, first.values.dtype), np.ones(size, bool))
            for layer, size in zip(layers, sizes, strict=True)
        ]
        missing = np.concatenate([field.missing for field in own])
        if len({(field.values.dtype, name in layer.fields) for field, layer in zip(own, layers, strict=True)}) == 1:
            fields[name] = replace(first, values=np.concatenate([field.values for field in own]), missing=missing)
        else:
            texts = [None if value is None else str(value) for field in own for value in field.as_list()]
            fields[name] = Field(np.array(texts, object), missing)
    fields.setdefault("folder", Field.of(np.array(folders, object).repeat(sizes)))
    return replace(layers[0], geometries=np.concatenate([layer.geometries for layer in layers]), fields=fields)


def _as_polygons(layer: Layer) -> Layer:
    """Keep the ground that each feature encloses, and name the features that enclose none."""
    enclosed, is_open = enclose(layer.geometries, bool(layer.crs and geodesy.parsed(layer.crs).is_geographic))
    dimensions = shapely.get_dimensions(enclosed)
    if not (dimensions == 2).any():
        held = " and ".join(name for name, dimension in DIMENSIONS.items() if dimension in dimensions) or "no geometry"
        remedy = "End each path where it starts, or draw" if is_open.any() else "Draw"
        raise VectorError(f"{layer.source} holds {held}, not polygons. {remedy} polygons around the ground to count.")
    polygons = _repair(polygons_of(enclosed))
    unused = np.flatnonzero(is_open | shapely.is_missing(polygons))
    layer = replace(layer, geometries=polygons)
    if not len(unused):
        return layer
    return layer.with_caution(
        f"Points, open paths, pictures and empty or broken shapes in {layer.source}, which enclose no ground and are "
        f"not used: {layer.named(unused)}."
    )


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMED_AT_MOST
    return ", ".join(names[:_NAMED_AT_MOST]) + (f" and {more:,} more" if more > 0 else "")


def polygons_of(geometries: NDArray) -> NDArray:
    """Return the geometries without their points and lines, with None where no polygon is left."""
    polygons = np.array(geometries, object)
    polygons[(shapely.get_dimensions(polygons) < 2) | shapely.is_empty(polygons)] = None
    for index in np.flatnonzero(shapely.get_type_id(polygons) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapely.get_parts(polygons[index]))
        polygons[index] = shapely.multipolygons(parts[shapely.get_dimensions(parts) == 2])
    return polygons


def _repair(geometries: NDArray) -> NDArray:
    broken = ~shapely.is_valid(geometries) & ~shapely.is_missing(geometries)
    # "structure" keeps ground that a ring loops over twice; the default would cut a hole there.
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    geometries[shapely.is_empty(geometries)] = None
    return geometries


def _same_side_of_dateline(geometries: NDArray, grid: Grid) -> NDArray:
    """Shift longitudes by whole turns towards a mosaic that lies past 180°."""
    centre = (grid.transform @ (grid.width / 2, grid.height / 2))[0]
    if abs(centre) < 170 or not geodesy.parsed(str(grid.crs)).is_geographic:
        return geometries
    return shapely.transform(geometries, lambda xy: xy - np.outer(np.round((xy[:, 0] - centre) / 360), (360, 0)))


def _field(column: NDArray, declared: str) -> Field:
    missing = (
        Field.of(column).missing if not declared.startswith("list") else np.array([value is None for value in column])
    )
    if declared.startswith(("int", "bool")):
        # Whole numbers arrive as floats when one of them is NULL.
        return Field(np.where(missing, 0, column).astype(declared), missing)
    if declared == "datetime64[D]":
        return Field(column.astype(declared), missing)
    if column.dtype == object:
        column = np.array([None if gone else _text(value) for value, gone in zip(column, missing, strict=True)], object)
    return Field(column, missing, timestamps=declared.startswith("datetime64"))


def _text(value: object) -> str:
    if isinstance(value, np.ndarray):
        return json.dumps(value.tolist(), ensure_ascii=False)
    return value.hex() if isinstance(value, bytes) else str(value)
