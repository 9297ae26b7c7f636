"""Which of a folder's photographs make up the flight, and why the others are left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from statistics import median

from ...errors import MosaicError, TableError
from ...io.spreadsheets import find_tables
from .supplied import Supplied
from .tags import Photograph, focal_pixels, read_photograph

MOST_OFF_NADIR = 20
DAMAGED, DUPLICATE = "damaged", "duplicate"
# A photograph from below this share of the flight's usual height was taken on the way up or down.
_LEAST_HEIGHT = 0.6
_LOWEST_FLIGHT_M = 2
# Animals are not where they were after so long, and batteries are changed sooner.
_LONGEST_PAUSE = timedelta(hours=6)
_LONG_PAUSE = timedelta(hours=1)
_POSITION_COLUMNS = ("photograph", "latitude", "longitude")
_MOST_TABLE_BYTES = 20 * 2**20
# Each thing that a photograph must have: the tag that gives it, what to do without, and the error's code.
_NEEDED = {
    "position": (
        "GPSLatitude and GPSLongitude",
        "Give a table with the columns photograph, latitude and longitude, with --positions TABLE.csv.",
        "no_positions",
    ),
    "height_m": ("RelativeAltitude", "State the height above the ground, such as --height 60m.", "no_height"),
    "focal_px": (
        "FocalLengthIn35mmFilm",
        "State the focal length as on a 35 mm camera, such as --focal-length 24mm.",
        "no_focal_length",
    ),
}


@dataclass
class Selection:
    """A flight's photographs.

    Attributes:
        used: In the order in which they were taken. Each has a position, a height and a focal length.
        left_out: The reason for each other file.
        advice: What would bring some of those in.
        doubts: What the tags leave open about those that are used.
    """

    used: list[Photograph] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def leave_out(self, reason: str, applies: Callable[[Photograph], bool]) -> None:
        """Take out the photographs to which a reason applies."""
        self.left_out |= {one.path: reason for one in self.used if applies(one)}
        self.used = [one for one in self.used if one.path not in self.left_out]


def select(folder: Path, files: Sequence[Path], supplied: Supplied) -> Selection:
    """Read a folder's photographs, and keep those of one camera that look down from the height of the survey.

    Raises:
        MosaicError: None is left, or they are not of one flight.
    """
    selection, positions = Selection(), _read_positions(supplied.positions) if supplied.positions else {}
    for file in files:
        try:
            selection.used.append(_completed(read_photograph(file), supplied, positions))
        except MosaicError:
            selection.left_out[file] = DAMAGED
    if not selection.used:
        raise MosaicError(f"None of the photographs in {folder} can be read. Copy them again.")
    selection.leave_out("more than 8 bits", lambda one: not one.is_8_bit)
    if not selection.used:
        raise MosaicError(
            f"The photographs in {folder} have more than 8 bits a pixel. Use the camera's JPEG files, or make a mosaic "
            "by photogrammetry."
        )
    selection.used.sort(key=lambda one: (one.time or datetime.min, len(one.path.name), one.path))
    if supplied.height:
        selection.used = _at_height(selection.used, supplied.height)
    for name in _NEEDED:
        _require(selection, name, folder)
    selection.leave_out("oblique", lambda one: one.off_nadir > MOST_OFF_NADIR)
    if not selection.used:
        raise MosaicError(
            f"By their tag GimbalPitchDegree, all the photographs in {folder} look more than {MOST_OFF_NADIR}° away "
            "from straight down. Make a mosaic of them by photogrammetry, and count that."
        )
    _keep_one_camera(selection, supplied.camera, folder)
    selection.leave_out("take-off or landing", lambda one: (one.height_m or 0) < _LOWEST_FLIGHT_M)
    if not selection.used:
        raise MosaicError(
            f"By their tag RelativeAltitude, the photographs in {folder} were taken no higher than the place of "
            f"take-off. {_NEEDED['height_m'][1]}",
            "no_height",
        )
    usual = median(one.height_m or 0 for one in selection.used)
    selection.leave_out("take-off or landing", lambda one: (one.height_m or 0) < _LEAST_HEIGHT * usual)
    _check_one_flight(selection, folder)
    if unknown := sum(one.pitch is None for one in selection.used):
        selection.doubts.append(
            f"{unknown} of the photographs have no GimbalPitchDegree in their tags, and are taken to look straight "
            "down. Take any that do not out of the folder."
        )
    return selection


def _completed(one: Photograph, supplied: Supplied, positions: dict[str, tuple[float, float]]) -> Photograph:
    focal_length = supplied.focal_length
    return replace(
        one,
        position=positions.get(one.path.stem.casefold(), one.position),
        focal_px=focal_pixels(focal_length * 1000, one.size) if focal_length else one.focal_px,
        yaw=one.yaw if supplied.heading is None else supplied.heading,
    )


def _at_height(photographs: Sequence[Photograph], height_m: float) -> list[Photograph]:
    """Give a flight its usual height, and keep the climbs and descents that its tags show."""
    usual = median([one.height_m for one in photographs if one.height_m is not None] or [0])
    return [
        replace(one, height_m=height_m + (0 if one.height_m is None else one.height_m - usual)) for one in photographs
    ]


def _require(selection: Selection, name: str, folder: Path) -> None:
    tag, remedy, code = _NEEDED[name]
    lacking = [one for one in selection.used if getattr(one, name) is None]
    if len(lacking) == len(selection.used):
        raise MosaicError(f"The photographs in {folder} have no {tag} in their tags. {remedy}", code)
    if lacking:
        selection.leave_out(f"no {tag}", lambda one: getattr(one, name) is None)
        selection.advice.append(remedy)


def _keep_one_camera(selection: Selection, wanted: str | None, folder: Path) -> None:
    """Keep the camera that was asked for, or else the colour camera that sees the most ground."""
    counts = Counter(one.camera for one in selection.used)
    examples = {one.camera: one for one in selection.used}
    names = [name for name in counts if (wanted or "").casefold() in name.casefold()]
    if not names:
        raise MosaicError(f"No camera in {folder} is called {wanted}. Give --camera one of: {', '.join(counts)}.")
    most = max(counts[name] for name in names)

    def merit(name: str) -> tuple[bool, bool, float, int]:
        one = examples[name]
        return (
            2 * counts[name] > most,
            "thermal" not in name,
            round(max(one.size) / (one.focal_px or 1), 1),
            one.size[0],
        )

    chosen = max(names, key=merit)
    selection.leave_out("another camera", lambda one: one.camera != chosen)
    if len(counts) > 1 and not wanted:
        others = " or ".join(f'--camera "{name}"' for name in counts if name != chosen)
        selection.advice.append(f"The camera {chosen} is used; choose another with {others}.")


def _check_one_flight(selection: Selection, folder: Path) -> None:
    timed = [(one.time, one.path.name) for one in selection.used if one.time]
    for (before, earlier), (after, later) in pairwise(timed):
        times = f"{earlier} was taken at {before:%Y-%m-%d %H:%M}, and {later} at {after:%Y-%m-%d %H:%M}"
        if after - before > _LONGEST_PAUSE:
            raise MosaicError(f"{folder} holds more than one flight: {times}. Put each flight in a folder of its own.")
        if after - before > _LONG_PAUSE:
            selection.doubts.append(
                f"{times}. Animals that moved meanwhile may be counted twice or missed. If these are two surveys, put "
                "each in a folder of its own."
            )


def _read_positions(path: Path) -> dict[str, tuple[float, float]]:
    """Return longitude and latitude by each photograph's name, in lower case and without its suffix."""
    tables = find_tables(path, lambda header: set(_POSITION_COLUMNS) <= set(header), _MOST_TABLE_BYTES).tables
    if not tables:
        raise TableError(f"{path} has no row with the headings photograph, latitude and longitude. Add one.")
    positions: dict[str, tuple[float, float]] = {}
    for table in tables:
        for number, name, *cells in zip(table.rows, *map(table.texts, _POSITION_COLUMNS), strict=True):
            try:
                latitude, longitude = (float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for cell in cells)
                if not (abs(latitude) <= 90 and abs(longitude) <= 180):
                    raise ValueError
            except ValueError as error:
                raise TableError(
                    f"{table.place(number)} of {path} has no position. Write it in decimal degrees, such as -63.3958."
                ) from error
            stem = PureWindowsPath(name).stem.casefold()
            if positions.setdefault(stem, (longitude, latitude)) != (longitude, latitude):
                raise TableError(f"{path} gives {name} two positions. Give each photograph its own name and one row.")
    return positions
