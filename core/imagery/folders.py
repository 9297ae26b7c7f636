"""Which of the files in a folder are mosaics, and which folders are flights of photographs."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from ..errors import MosaicError, TableError
from ..events import Caution, Report, ignore
from .mosaic import reading
from .photographs.stitched import STITCHED, read_stitched
from .photographs.supplied import NOTHING_SUPPLIED, Supplied

# ECW and MrSID need converting, but a file that is listed gets that advice, and one that is left out gets none.
_RASTERS = (".tif", ".tiff", ".vrt", ".jp2", ".img", ".ecw", ".sid")
# Without georeferencing these are a flight's photographs, which would count the same animals again.
_PHOTOGRAPHS = (".jpg", ".jpeg", ".png")
_CAMERA_FILES = (".jpg", ".jpeg", ".tif", ".tiff")
_WORLD_FILES = (".jgw", ".jpgw", ".jpegw", ".wld", ".tab")
# A camera begins another of these every 999 files, in the middle of a flight or a recording.
CARD_FOLDER = re.compile(r"\d{3}[A-Z]\w{4}")
# The name of the first band of a density raster, and of a map of change.
_RESULT_BANDS = ("abundance", "change")
MOST_FILES = 50_000


def mosaics_in(paths: Sequence[Path], subfolders: bool = True, flights: bool = False) -> list[Path]:
    """Return the mosaics among some files and folders, each once, and with `flights` the folders that are flights.

    The tiles of a VRT are left out, since it shows them already, and so are our own results. A raster that cannot be
    opened stays, so that counting it names the fault.
    """
    files = [file for path in paths for file in (_rasters_in(path, subfolders) if path.is_dir() else [path])]
    tiles = {tile for file in files for tile in _tiles_of(file)}
    unique = {file.resolve(): file for file in files}
    mosaics = [file for resolved, file in unique.items() if resolved not in tiles and not _is_result(file)]
    if flights:
        found = [flight for path in paths if path.is_dir() for flight in _flights_in(path, mosaics)]
        found = [flight for flight in found if subfolders or flight in paths]
        mosaics = [*(file for file in mosaics if not set(found) & set(file.parents)), *dict.fromkeys(found)]
    if not mosaics:
        raise MosaicError(
            f"There is no mosaic in {', '.join(map(str, paths))}. "
            "Choose a folder of GeoTIFF, VRT or JPEG 2000 files, or of JPEG or PNG files with world files."
        )
    return mosaics


def is_raster_name(path: PurePath) -> bool:
    """Say whether a file has the suffix of a raster or a photograph."""
    return path.suffix.lower() in (*_RASTERS, *_PHOTOGRAPHS)


def imagery_in(path: Path, report: Report = ignore) -> list[Path]:
    """Return what counting a path means: a file, a folder that is one flight, or else each mosaic in the folder.

    Raises:
        MosaicError: The folder may be meant either way.
    """
    if not path.is_dir():
        return [path]
    mosaics = []
    with suppress(MosaicError):
        mosaics = mosaics_in([path])
    photographs = set(photographs_in(path))
    # The folder's own come first.
    geotagged = next(filter(_is_geotagged, sorted(photographs, key=lambda file: (len(file.parts), file))), None)
    if geotagged is None:
        return mosaics or [path]
    if not (mosaics := [file for file in mosaics if file not in photographs]):
        return [path]
    remedy = f'run colonycount stitch "{geotagged.parent}", and count the picture that it makes.'
    if geotagged.parent == path:
        raise MosaicError(
            f"{path} holds both mosaics, such as {mosaics[0].name}, and geotagged photographs, such as "
            f"{geotagged.name}. To count the mosaics, name their files. To count the photographs, {remedy}"
        )
    report(Caution(f"Only the mosaics in {path} are counted, and not its photographs. To count those, {remedy}"))
    return mosaics


def photographs_in(folder: Path) -> list[Path]:
    """Return the pictures in a folder and its subfolders that are as a camera wrote them, and not yet maps."""
    return list(filter(_is_from_camera, visible_in(folder, subfolders=True)))


def day_of(path: Path, supplied: Supplied = NOTHING_SUPPLIED) -> str | None:
    """Return the day on which a flight began, as YYYY-MM-DD, if this is its folder or its stitched picture."""
    # Unlike Path's own methods, these take any text, however long.
    if path.stem.endswith(STITCHED) and os.path.isfile(path) and (stitched := read_stitched(path)):
        return stitched.date
    if not os.path.isdir(path):
        return None
    # Here and below, Pillow is left out of the start of a count of one mosaic.
    from .photographs.selection import select
    from .photographs.tags import read_photograph

    files: list[Path] = []
    photographs = []
    try:
        files = photographs_in(path)
        # A card may still hold a snapshot from another day, which is no part of the flight.
        photographs = select(path, files, supplied).used
    except (MosaicError, TableError, OSError):
        # Counting it will give the message.
        for file in files:
            with suppress(MosaicError):
                photographs.append(read_photograph(file))
    times = [one.time for one in photographs if one.time]
    return min(times).date().isoformat() if times else None


def is_photograph(path: Path) -> bool:
    """Say whether a file is a JPEG with no georeferencing, or such a TIFF with a GPS position."""
    return _is_from_camera(path) and (not _is_tiff(path) or _is_geotagged(path))


def _is_from_camera(path: Path) -> bool:
    if path.suffix.lower() not in _CAMERA_FILES:
        return False
    # GDAL would list the whole folder for each of thousands of files.
    sidecars = (*map(path.with_suffix, _WORLD_FILES), path.with_name(f"{path.name}.aux.xml"))
    return not ((_is_tiff(path) or any(map(Path.exists, sidecars))) and _is_placed(path))


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower().startswith(".tif")


def _is_geotagged(path: Path) -> bool:
    from .photographs.tags import read_photograph

    with suppress(MosaicError):
        return read_photograph(path).position is not None
    return False


def _flights_in(root: Path, mosaics: Sequence[Path]) -> list[Path]:
    """Return the folders of geotagged photographs, but for those whose mosaic lies in or beside them."""
    by_folder = defaultdict(list)
    for file in photographs_in(root):
        by_folder[file.parent].append(file)
    made = {folder for file in mosaics if not is_photograph(file) for folder in file.parents}
    return [
        _card_of(folder, root, made)
        for folder, files in by_folder.items()
        if folder not in made
        and (folder.name.lower() != "images" or folder.parent not in made)
        and not by_folder.keys() & set(folder.parents)
        and any(map(_is_geotagged, files))
    ]


def _card_of(folder: Path, root: Path, made: set[Path]) -> Path:
    """Return the copy of a memory card that a camera's numbered folder belongs to, or else the folder itself."""
    if folder.parent.name.upper() != "DCIM" or not CARD_FOLDER.fullmatch(folder.name):
        return folder
    return [folder, *(up for up in folder.parents[:2] if up.is_relative_to(root) and up not in made)][-1]


def visible_in(folder: Path, subfolders: bool, is_wanted: Callable[[Path], bool] = is_raster_name) -> list[Path]:
    """Return the files that are not hidden, nor in Windows's `$RECYCLE.BIN`.

    Raises:
        MosaicError: The folder holds too many files to be a survey's.
    """
    found: list[Path] = []
    seen = 0
    for parent, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if subfolders and not name.startswith((".", "$"))]
        seen += len(inner) + len(names)
        if seen > MOST_FILES:
            raise MosaicError(f"{folder} holds more than {MOST_FILES:,} files. Choose the survey's own folder.")
        found += filter(is_wanted, (Path(parent, name) for name in names if not name.startswith(".")))
    return sorted(found)


def _rasters_in(folder: Path, subfolders: bool) -> list[Path]:
    return [
        file
        for file in visible_in(folder, subfolders)
        if file.suffix.lower() in _RASTERS or (not (is_photograph(file) and _is_geotagged(file)) and _is_placed(file))
    ]


def _is_placed(path: Path) -> bool:
    with suppress(MosaicError), reading(path) as dataset:
        return not dataset.transform.is_identity
    return False


def _is_result(path: Path) -> bool:
    if path.stem.endswith(STITCHED) and read_stitched(path):
        return True
    with suppress(MosaicError), reading(path) as dataset:
        return dataset.count > 0 and dataset.descriptions[0] in _RESULT_BANDS
    return False


def _tiles_of(path: Path) -> set[Path]:
    """Return the files that a VRT is made from, through any other VRTs."""
    seen, waiting = {path.resolve()}, [path]
    while waiting:
        if (vrt := waiting.pop()).suffix.lower() == ".vrt":
            with suppress(MosaicError), reading(vrt) as dataset:
                sources = {Path(name).resolve() for name in dataset.files} - seen
                seen |= sources
                waiting += sources
    return seen - {path.resolve()}
