"""Making and reading the files of a test."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from PIL import Image
from rasterio.warp import Resampling, calculate_default_transform, reproject

from colonycount.core.imagery.mosaic import open_mosaic
from colonycount.core.imagery.reader import Reader
from colonycount.core.simulate import CRS, TRANSFORM
from support.forks import run_forked

# Has the UTM zone's meridian, so the colony lies alike in it.
FEET = "+proj=utm +zone=21 +south +datum=WGS84 +units=us-ft"


def write_raster(path, pixels, mask=None, colorinterp=None, overviews=(), names=(), **profile):
    count, height, width = pixels.shape
    profile = {"driver": "GTiff", "crs": CRS, "transform": TRANSFORM} | profile
    if profile["driver"] == "GTiff":
        profile.setdefault("tiled", True)
    with rasterio.open(path, "w", width=width, height=height, count=count, dtype=pixels.dtype, **profile) as dataset:
        if colorinterp:
            dataset.colorinterp = [rasterio.enums.ColorInterp[name] for name in colorinterp]
        if names:
            dataset.descriptions = names
        dataset.write(pixels)
        if mask is not None:
            dataset.write_mask(mask)
        if overviews:
            dataset.build_overviews(overviews, Resampling.average)
    return path


def with_alpha(rgb, surveyed):
    return np.concatenate([rgb, np.where(surveyed, 255, 0).astype(rgb.dtype)[None]])


def exposed(rgb, white, gamma=1, glint=0):
    """Return floats as a finer sensor would give: with no trace of 8-bit steps, and so many pixels of glint."""
    rng = np.random.default_rng(glint)
    values = ((rgb + rng.uniform(-0.5, 0.5, rgb.shape)).clip(0, 255) / 255) ** gamma
    values[:, rng.integers(rgb.shape[1], size=glint), rng.integers(rgb.shape[2], size=glint)] = rng.uniform(2, 9, glint)
    return (values * white).astype(np.float32)


def resized(rgb, across, down):
    """Return the same ground with so many times as many pixels, and its transform."""
    size = round(rgb.shape[2] * across), round(rgb.shape[1] * down)
    pixels = np.stack([Image.fromarray(band).resize(size, Image.Resampling.LANCZOS) for band in rgb])
    return pixels, TRANSFORM @ Affine.scale(rgb.shape[2] / size[0], rgb.shape[1] / size[1])


def warped(rgb, crs, finer=1):
    """Return RGBA in another CRS, and its transform."""
    bounds = rasterio.transform.array_bounds(*rgb.shape[1:], TRANSFORM)
    transform, width, height = calculate_default_transform(CRS, crs, rgb.shape[2], rgb.shape[1], *bounds)
    transform @= Affine.scale(1 / finer)
    pixels = np.zeros((4, int(height * finer), int(width * finer)), np.uint8)
    places = {"src_transform": TRANSFORM, "src_crs": CRS, "dst_transform": transform, "dst_crs": crs}
    reproject(rgb, pixels[:3], resampling=Resampling.lanczos, **places)
    reproject(np.full(rgb.shape[1:], 255, np.uint8), pixels[3], **places)
    return pixels, transform


def on_map(geometry, transform=TRANSFORM):
    """Move a geometry from the colony's pixels to the map."""
    return shapely.transform(geometry, lambda xy: np.column_stack(transform @ tuple(xy.T)))


def box(left, top, right, bottom):
    return on_map(shapely.box(left, top, right, bottom))


def write_vector(path, geometries, crs=CRS, layer=None, geometry_type="Unknown", **fields):
    columns = [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()]
    shapes = shapely.to_wkb(np.array(geometries, object))
    driver = "KML" if path.suffix == ".kml" else None
    pyogrio.raw.write(
        path, shapes, columns, list(fields), crs=crs, layer=layer, geometry_type=geometry_type, driver=driver
    )
    return path


def read_table(path, layer):
    meta, _, shapes, columns = pyogrio.raw.read(path, layer=layer)
    return dict(zip(meta["fields"], columns, strict=True)) | {"geometry": shapely.from_wkb(shapes)}


def read_band(path, band=1):
    with rasterio.open(path) as dataset:
        return dataset.read([band])[0].astype(float)


def seen(path):
    """Return a 12 cm mosaic as the network gets it: red, green, blue and the mask."""
    with closing(Reader(open_mosaic(path, 0.12))) as reader:
        rows, columns = reader.mosaic.shape
        return reader.read(next(reader.mosaic.grid.blocks(99, 99)))[:, :rows, :columns].astype(int)


def command(*arguments):
    return [sys.executable, "-m", "colonycount", *map(str, arguments)]


def run(*arguments, **options):
    """Run the real command with --json, and return its exit status and its events by kind."""
    words = [*map(str, arguments), "--json"]
    done = run_forked(words, **options) if options.keys() <= {"cwd"} else None
    done = done or subprocess.run(command(*words), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    events = {"progress": [], "preview": [], "warning": [], "error": [], "result": []}
    for event in map(json.loads, done.stdout.splitlines()):
        events[event["event"]].append(event)
    return done.returncode, events


def fill_in(path, birds, plots=None, **values):
    """Set `hand_count` as another program would."""
    table, xy = read_table(path, "plots"), shapely.get_coordinates(on_map(shapely.points(birds)))
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, bool)
        for number, shape in list(zip(table["plot"].tolist(), table["geometry"], strict=True))[:plots]:
            for field, value in ({"hand_count": int(shapely.contains_xy(shape, xy).sum())} | values).items():
                database.execute(f"UPDATE plots SET {field} = ? WHERE plot = ?", (value, number))
