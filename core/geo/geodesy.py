"""Lengths and areas on the ellipsoid, whatever the units and distortion of the CRS."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Geod, Transformer

LONLAT = "OGC:CRS84"
EQUAL_AREA_WORLD = "+proj=cea +over +datum=WGS84 +type=crs"
# As `equal_area_crs` writes it.
_PLANE = re.compile(r"(\+proj=laea \+lat_0=[-\d.e]+ \+lon_0=[-\d.e]+) \+datum=WGS84 \+type=crs")
_ELLIPSOID = Geod(ellps="WGS84")
_METRES_IN = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}
# A step of many pixels keeps the rounding of degrees out of the measure.
_STEP_PIXELS = 16


class _ByWayOfDegrees:
    """Two transformers, one after the other."""

    def __init__(self, source: str, target: str) -> None:
        self._first, self._second = transformer(source, LONLAT), transformer(LONLAT, target)

    def transform(self, x: Any, y: Any) -> Any:
        """Move some coordinates."""
        return self._second.transform(*self._first.transform(x, y))


@lru_cache(maxsize=1024)
def transformer(source: str, target: str) -> Transformer | _ByWayOfDegrees:
    """Return the x-then-y transformer between two CRSs.

    PROJ searches its database for each new pair. Every site has a plane of its own, whose projection needs no search.
    """
    from_plane, to_plane = _PLANE.fullmatch(source), _PLANE.fullmatch(target)
    if from_plane and target == LONLAT:
        return Transformer.from_pipeline(f"+proj=pipeline +step +inv {from_plane[1]} +ellps=WGS84")
    if to_plane and source == LONLAT:
        return Transformer.from_pipeline(f"{to_plane[1]} +ellps=WGS84")
    if from_plane or to_plane:
        return _ByWayOfDegrees(source, target)
    return Transformer.from_crs(source, target, always_xy=True)


@lru_cache(maxsize=256)
def parsed(crs: str) -> CRS:
    """Return a CRS from its text, which takes a search of PROJ's database."""
    return CRS(crs)


@lru_cache(maxsize=32)
def on_earth(crs: str | None) -> bool:
    """Say whether a CRS ties coordinates to the Earth, as a local or missing one does not."""
    if not crs:
        return False
    own = parsed(crs)
    # GeoPackage stores "no CRS" as a geographic CRS of this name.
    return (own.is_projected or own.is_geographic) and not own.name.lower().startswith("undefined")


def pixel_metres(crs: str, transform: Affine, columns: ArrayLike, rows: ArrayLike) -> tuple[NDArray, NDArray, NDArray]:
    """Return the ground width (m), height (m) and area (m²) of the pixels at these places."""
    to_lonlat = transformer(crs, LONLAT).transform
    columns, rows = np.asarray(columns, float), np.asarray(rows, float)
    steps: list[Any] = [(columns, rows), (columns + _STEP_PIXELS, rows), (columns, rows + _STEP_PIXELS)]
    start, right, below = (to_lonlat(*(transform @ place)) for place in steps)
    across, _, width = _ELLIPSOID.inv(*start, *right)
    down, _, height = _ELLIPSOID.inv(*start, *below)
    width, height = np.asarray(width) / _STEP_PIXELS, np.asarray(height) / _STEP_PIXELS
    return width, height, width * height * np.abs(np.sin(np.radians(across - down)))


def reproject(geometries: NDArray, source: str, target: str) -> NDArray:
    """Move the vertices of shapely geometries to another CRS."""
    if source == target:
        return geometries
    move = transformer(source, target).transform
    return shapely.transform(geometries, lambda xy: np.column_stack(move(xy[:, 0], xy[:, 1])))


def equal_area_crs(crs: str, x: float, y: float) -> str:
    """Return a CRS centred on this place in which plane areas are ground areas."""
    longitude, latitude = transformer(crs, LONLAT).transform(x, y)
    return f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84 +type=crs"


def parse_length(text: str) -> float:
    """Return the metres in a length such as `2cm`, `2,7 cm` or `0.12m`.

    Raises:
        ValueError: The unit is missing or unknown, or the length is not positive.
    """
    match = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*([a-z]+)\s*", text.lower())
    if match and match[2] in _METRES_IN and (number := float(match[1].replace(",", "."))) > 0:
        return number * _METRES_IN[match[2]]
    raise ValueError(f"{text!r} is not a length with its unit, such as 2cm or 0.12m.")


def format_length(metres: float) -> str:
    """Write a pixel size as people say it."""
    return f"{metres * 100:.3g} cm" if metres < 1 else f"{metres:,.1f} m"


def distance_m(one: tuple[float, float], other: tuple[float, float]) -> float:
    """Return the distance along the ground between two longitudes and latitudes."""
    return float(_ELLIPSOID.inv(*one, *other)[2])
