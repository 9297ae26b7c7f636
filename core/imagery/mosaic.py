"""Opening a mosaic: where it lies, how large its pixels are, and whether a model can read it."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ..errors import MosaicError, NotPlacedError, TooCoarseError, root_cause
from ..geo import geodesy
from ..geo.grid import Grid
from .bands import Bands, band_cautions, choose_bands
from .control_points import misfit_cautions, stored_placement
from .reduced_jpeg import LARGEST_SIDE, is_reducible
from .samples import is_striped

SAME_SIZE = 0.05
COARSEST = 2.5
FINEST = 1 / 200
MAX_SIDE = 500_000
# Ends the name of our picture of labels, which may be saved among the photographs that it shows.
CONTACT_SHEET = "_contact_sheet"
# The tag in which a picture that we stitched says how it was made.
FLIGHT_TAG = "COLONYCOUNT_FLIGHT"
_PICTURES = (".tif", ".tiff", ".jpg", ".jpeg", ".png")
_LEAST_SQUARENESS = math.cos(math.radians(15))
# An overview nearer than this to the model's size would pass on its own blur or aliasing.
_OVERVIEW_HEADROOM = 1.4


@dataclass(frozen=True)
class Shrink:
    """A working pixel size that is so many times the image's own."""

    times: float


@dataclass(frozen=True)
class Mosaic:
    """A checked mosaic, and how to read it on a model's grid.

    Attributes:
        path: The file.
        shape: Its rows and columns.
        pixel_m: Ground width and height of its pixels.
        working_pixel_m: The ground pixel size that was asked for.
        bands: How its bands become colour and mask.
        striped: Whether it is stored in whole rows.
        overview: The overview level to read, or None for the full size.
        scale: Pixels read for each pixel of the grid, across and down.
        box: The side of the squares of those pixels that are averaged first, as an overview's are; a power of two.
        decoder_box: As much of that side as the JPEG decoder averages, which spares most of its work.
        grid: The model's grid over it.
        cautions: What would weaken a count.
    """

    path: Path
    shape: tuple[int, int]
    pixel_m: tuple[float, float]
    working_pixel_m: float
    bands: Bands
    striped: bool
    overview: int | None
    scale: tuple[float, float]
    box: int
    decoder_box: int
    grid: Grid
    cautions: tuple[str, ...]

    @cached_property
    def is_grey(self) -> bool:
        """Whether it has no colour, as thermal imagery has none. The first use reads a sample of the file."""
        with reading(self.path) as dataset:
            return self.bands.is_grey(dataset)


def pictures_in(paths: Sequence[Path]) -> list[Path]:
    """Return the files, each once, with every folder replaced by its pictures."""
    pictures = []
    for path in paths:
        inside = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() in _PICTURES]
        inside = [file for file in inside if CONTACT_SHEET not in file.stem]
        if path.is_dir() and not inside:
            raise MosaicError(f"{path} holds no TIFF, JPEG or PNG pictures. Choose another folder.")
        pictures += inside or [path]
    return list({path.resolve(): path for path in pictures}.values())


def gdal_settings() -> rasterio.Env:
    """Return the GDAL settings under which rasters are read and written."""
    return rasterio.Env(
        GDAL_CACHEMAX=96 * 2**20,
        # libjpeg otherwise fills the rest of a truncated file with grey.
        GDAL_ERROR_ON_LIBJPEG_WARNING=True,
        # This short cut returns zeros for a truncated PNG.
        GDAL_PNG_WHOLE_IMAGE_OPTIM=False,
    )


def open_dataset(path: Path, overview: int | None = None) -> DatasetReader:
    """Open a raster for one thread's use."""
    options = {} if overview is None else {"overview_level": overview}
    return rasterio.open(path, sharing=False, **options)


@contextmanager
def reading(path: Path) -> Iterator[DatasetReader]:
    """Open a raster, and turn any failure to read it into a message."""
    if not path.exists():
        raise MosaicError(f"{path} does not exist. Check the name and the folder.")
    try:
        with gdal_settings(), open_dataset(path) as dataset:
            yield dataset
    except RasterioError as error:
        if path.is_dir():
            raise MosaicError(
                f"{path} is a folder. Name a mosaic's file. If it holds a flight's photographs, run "
                f'colonycount stitch "{path}" with the --out of its count, and name the picture that it gives.'
            ) from error
        raise MosaicError(
            f"{path} cannot be read as an image ({root_cause(error)}). "
            "If it is damaged or cut short, copy it again; otherwise export it as a GeoTIFF."
        ) from error


# A missing georeference gets a message of our own, and threads cannot filter warnings one by one.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


def open_mosaic(
    path: Path, working: float | Shrink, pixel_size: float | None = None, crs: str | None = None, known_m: float = 0
) -> Mosaic:
    """Check a mosaic and lay the model's grid over it.

    Args:
        path: Any raster that GDAL reads.
        working: The ground pixel size that the model reads.
        pixel_size: The true pixel size in metres, for an image that is not tied to the Earth.
        crs: A CRS that replaces the file's own.
        known_m: If the model is used to enlarged imagery, the size of that imagery's own pixels.

    Raises:
        MosaicError: Anything that would stop a count or make it wrong.
    """
    with reading(path) as dataset:
        _check_sources(dataset, path)
        bands = choose_bands(dataset, str(path))
        transform, crs = _placement(dataset, path, crs)
        width_m, height_m, area_m2 = _pixel_size(dataset, path, transform, crs, pixel_size)
        model_pixel_m = working.times * max(width_m, height_m) if isinstance(working, Shrink) else working
        cautions = _size_cautions(path, (width_m, height_m), max(model_pixel_m, known_m), pixel_size)
        cautions += band_cautions(bands, dataset, str(path)) + misfit_cautions(dataset, str(path), width_m)
        overview = _overview(dataset, path, model_pixel_m / max(width_m, height_m))
        with open_dataset(path, overview) as level:
            across = _fit(level.width, dataset.width * width_m, model_pixel_m)
            down = _fit(level.height, dataset.height * height_m, model_pixel_m)
            striped = is_striped(level)
        box = 2 ** max(int(math.log2(min(across[1], down[1]) / _OVERVIEW_HEADROOM)), 0)
        decoder_box = min(box, LARGEST_SIDE) if overview is None and is_reducible(dataset) else 1
        shape = dataset.shape
    width, height = across[0], down[0]
    if max(width, height) > MAX_SIDE:
        raise MosaicError(
            f"{path} is {max(width, height) * model_pixel_m / 1000:,.0f} km across, and the limit is "
            f"{MAX_SIDE * model_pixel_m / 1000:,.0f} km. Count each site as a mosaic of its own."
        )
    stretch = Affine.scale(shape[1] / width, shape[0] / height)
    grid = Grid(width, height, transform @ stretch, crs, area_m2 * stretch.determinant)
    scale = across[1], down[1]
    pixel_m = width_m, height_m
    return Mosaic(
        path, shape, pixel_m, model_pixel_m, bands, striped, overview, scale, box, decoder_box, grid, tuple(cautions)
    )


def _check_sources(dataset: DatasetReader, path: Path) -> None:
    if dataset.driver in ("WMS", "WMTS", "WCS"):
        raise MosaicError(f"{path} describes a web map, not a mosaic. Counting needs the survey's own image file.")
    if dataset.driver == "VRT":
        for source in dataset.files:
            if not source.startswith("/vsi") and not Path(source).exists():
                raise MosaicError(
                    f"{path} is made from {source}, which is missing. Put it back, or build the VRT again."
                )


def _placement(dataset: DatasetReader, path: Path, crs: str | None) -> tuple[Affine, str | None]:
    transform, stored_crs = stored_placement(dataset, str(path))
    if transform.is_identity:
        # QGIS draws such an image below the x axis; results must lie on top of it.
        return Affine.scale(1, -1), None
    # GDAL reads a world file, but not the .prj that other programs put beside it.
    sidecar = path.with_suffix(".prj")
    # A CRS that is given for a season's mosaics would misplace the flights among them.
    crs = stored_crs if FLIGHT_TAG in dataset.tags() else crs or stored_crs
    if not crs and sidecar.is_file():
        crs = sidecar.read_text(encoding="utf-8-sig", errors="replace")
    try:
        if not (crs and geodesy.on_earth(crs)):
            return transform, None
        # A CRS with a wrong unit or ellipsoid fails only when it is used.
        geodesy.transformer(crs, geodesy.LONLAT)
        return transform, CRS(crs).to_2d().to_wkt()
    except ProjError as error:
        raise MosaicError(
            f"The CRS given for {path} is not known. Name it with --crs, such as --crs EPSG:32721."
        ) from error


def _pixel_size(
    dataset: DatasetReader, path: Path, transform: Affine, crs: str | None, stated: float | None
) -> tuple[float, float, float]:
    if crs is None:
        if stated:
            return stated, stated, stated**2
        if dataset.transform.is_identity and not dataset.gcps[0]:
            raise NotPlacedError(
                f"{path} has no georeferencing, so the size of its pixels is unknown. "
                "State the pixel size, such as --pixel-size 2cm."
            )
        size = math.hypot(transform.a, transform.d)
        raise NotPlacedError(
            f"{path} has coordinates but no CRS on the Earth, so its pixel size ({size:.3g}) has no unit. "
            "Name the CRS, such as --crs EPSG:32721, or state the pixel size, such as --pixel-size 2cm."
        )
    width, height, area = map(float, geodesy.pixel_metres(crs, transform, dataset.width / 2, dataset.height / 2))
    if not area > 0:
        raise MosaicError(
            f"The coordinates of {path} lie outside its CRS, {CRS(crs).name}. Name the right one with --crs."
        )
    if area < _LEAST_SQUARENESS * width * height:
        raise MosaicError(
            f"The pixels of {path} are skewed on the ground. Reproject it to its UTM zone (in QGIS: Warp)."
        )
    return width, height, area


def _size_cautions(path: Path, pixel_m: tuple[float, float], model_pixel_m: float, stated: float | None) -> list[str]:
    ratio = max(pixel_m) / model_pixel_m
    found, wanted = geodesy.format_length(max(pixel_m)), geodesy.format_length(model_pixel_m)
    sizes = f"{path} has {found} pixels and the model is made for {wanted}"
    # Projections distort a nominal size by a fraction of a per cent.
    if ratio >= COARSEST * 0.99:
        raise TooCoarseError(
            f"{sizes}: it is too coarse to show single animals. "
            f"Use imagery finer than {geodesy.format_length(COARSEST * model_pixel_m)}."
        )
    if ratio < FINEST:
        raise MosaicError(
            f"{sizes}: no aerial survey is that fine. Check its CRS, and any size or length that you gave."
        )
    cautions = []
    if ratio > 1 + SAME_SIZE:
        cautions.append(f"{sizes}: coarser imagery hides animals, so the count may be too low.")
    if stated and abs(stated / max(pixel_m) - 1) > SAME_SIZE:
        cautions.append(f"{sizes}. The stated pixel size was not used, because the file is georeferenced.")
    return cautions


def _overview(dataset: DatasetReader, path: Path, reduction: float) -> int | None:
    """Return the smallest overview that is still finer than the model's grid and keeps the mask."""
    for level, factor in reversed(list(enumerate(dataset.overviews(1)))):
        if factor * _OVERVIEW_HEADROOM <= reduction:
            with open_dataset(path, level) as overview:
                if overview.mask_flag_enums == dataset.mask_flag_enums:
                    return level
    return None


def _fit(pixels: int, length_m: float, model_pixel_m: float) -> tuple[int, float]:
    """Return the grid's pixels along one axis, and the file's pixels in each."""
    if abs(length_m / pixels / model_pixel_m - 1) <= SAME_SIZE:
        return pixels, 1.0
    # Multiples of 1/256 are exact in float32, so a pixel is resampled alike in whichever block it falls.
    scale = float(np.floor(pixels / max(1, round(length_m / model_pixel_m)) * 256) / 256)
    return int(pixels / scale), scale
