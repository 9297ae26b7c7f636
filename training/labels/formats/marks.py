"""Labels as their file has them, before they are laid on any image."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core.check.given_points import CLASS_FIELDS
from ....core.errors import VectorError
from ....core.geo.vectors import Layer

Space = Literal["pixels", "fractions", "map", "own map", "pixels or map"]
MAX_BYTES = 100 * 2**20
# ImageJ calls the class a counter.
CLASS_NAMES = (*CLASS_FIELDS, "counter")
IMAGE_NAMES = ("image", "images", "image_path", "image_name", "image_id", "file", "file_name", "filename")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
PICTURE_NAME = re.compile(f".+({'|'.join(map(re.escape, PICTURE_SUFFIXES))})", re.IGNORECASE)
_SPLITS = {"": "train", "training": "train", "valid": "val", "validation": "val"}


class Mark(NamedTuple):
    """One animal: its centre, the sides of its box if it has one, its class and its image."""

    x: float
    y: float
    width: float = 0
    height: float = 0
    kind: str = ""
    image: str = ""

    @property
    def length(self) -> float:
        """The longer side of its box."""
        return max(self.width, self.height)

    @classmethod
    def around(cls, corners: Sequence[Sequence[Any]], kind: str) -> "Mark":
        """Return the mark of a point, of a box's corners or of an outline."""
        xs, ys = ([float(corner[axis]) for corner in corners] for axis in (0, 1))
        return cls((min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys), kind)

    @classmethod
    def from_corner(cls, box: Sequence[Any], kind: str) -> "Mark":
        """Return the mark of a box's left, top, width and height."""
        left, top, width, height = map(float, box)
        return cls.around([(left, top), (left + width, top + height)], kind)


@dataclass(frozen=True)
class Marks:
    """The labels of one file.

    Attributes:
        source: The file, as the user named it.
        space: What the coordinates are. Pixels run right and down from the image's corner. `own map` is the CRS
            of the imagery.
        xy: `(n, 2)` centres.
        boxes: `(n, 2)` width and height, or zeros for points.
        classes: Each animal's class, or an empty string.
        images: The name of each animal's image, or an empty string.
        crs: The CRS of map coordinates, if the file says.
        looked_at: Images that the file says were labelled, even if it has no animal on them.
        splits: The `split` of each image that has one.
        areas: The polygons in which labelling is complete, if the file has them.
        cautions: What the file holds that was not used.
        left_out: Images that the file lists, and of which nothing may be taught.
        partial: Images that have animals with no position, and so are not wholly labelled.
        sizes: The width and height that the file states for each image.
        is_turned: Whether its tool shows photographs as their EXIF orientation turns them, if that is known.
        may_be_corners: Whether `xy` may be the boxes' top left corners, and not their centres.
    """

    source: str
    space: Space
    xy: NDArray
    boxes: NDArray
    classes: NDArray
    images: NDArray
    crs: str | None = None
    looked_at: frozenset[str] = frozenset()
    splits: dict[str, str] = field(default_factory=dict)
    areas: Layer | None = None
    cautions: tuple[str, ...] = ()
    left_out: frozenset[str] = frozenset()
    partial: frozenset[str] = frozenset()
    sizes: dict[str, tuple[float, float]] = field(default_factory=dict)
    is_turned: bool | None = None
    may_be_corners: bool = False

    def __post_init__(self) -> None:
        if not (np.abs(self.xy) < 1e12).all() or not (np.abs(self.boxes) < 1e12).all():
            raise VectorError(f"{self.source} has coordinates that are not numbers. Export it again.")
        # JSON can spell half a character, which no file or screen can take.
        if re.search("[\ud800-\udfff]", "".join({*self.classes, *self.images})):
            raise VectorError(f"{self.source} has a name that is broken by its encoding. Export it again.")

    @classmethod
    def of(cls, source: object, space: Space, marks: Sequence[Mark], looked_at: Iterable[str] = ()) -> "Marks":
        """Gather single marks."""
        numbers = np.array([mark[:4] for mark in marks], float).reshape(-1, 4)
        classes = np.array([mark.kind.strip() for mark in marks], object)
        images = np.array([mark.image.strip() for mark in marks], object)
        looked_at = frozenset(name.strip() for name in looked_at)
        return cls(str(source), space, numbers[:, :2], numbers[:, 2:], classes, images, looked_at=looked_at)


def split_named(word: object) -> str:
    """Return `train`, `val`, or any other word, which sets its ground aside."""
    word = str(word or "").strip().lower()
    return _SPLITS.get(word, word)


def split_of_folders(folders: Iterable[str]) -> str:
    """Return `val` or `test` if one of the folders is named so, and otherwise an empty string."""
    return next((word for word in map(split_named, folders) if word in ("val", "test")), "")


def check_size(source: object, files: Iterable[Path], limit: int = MAX_BYTES) -> None:
    """Refuse label files that are too large together."""
    if sum(file.stat().st_size for file in files) > limit:
        raise VectorError(f"{source} is larger than the limit of {limit // 2**20} MB. Split it, or choose another.")


def image_splits(source: object, images: Iterable[str], words: Iterable[object]) -> dict[str, str]:
    """Return each image's split, from the splits of its animals."""
    splits: dict[str, str] = {}
    for image, word in zip(images, words, strict=True):
        if splits.setdefault(image, split_named(word)) != split_named(word):
            raise VectorError(
                f"The points of {image or 'one image'} in {source} have more than one split. "
                "Give each image one, or put the split on labelled areas."
            )
    return splits


def choose_column(names: Sequence[str], usual: Sequence[str], asked: str | None, source: object) -> str | None:
    """Return the column that the user asked for, or else the first with a usual name. `none` chooses none."""
    by_case = {name.lower().replace(" ", "_"): name for name in names}
    if asked is None:
        return next((by_case[name] for name in usual if name in by_case), None)
    if (key := asked.lower().replace(" ", "_")) != "none" and key not in by_case:
        raise VectorError(f"{source} has no field {asked}. Choose from: {', '.join(names)}.")
    return by_case.get(key)
