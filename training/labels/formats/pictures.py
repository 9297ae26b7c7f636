"""Labels as labelling tools keep them, picture by picture, and what may be taught of each picture."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from .marks import Mark, Marks, Space


@dataclass
class Picture:
    """One image's labels.

    Attributes:
        name: What the file calls it.
        marks: Its animals.
        size: The width and height that the file states for it.
        is_finished: Whether the file shows that somebody finished it. Only then does no label mean no animal.
        unusable: How many of its shapes give no position for an animal.
        split: Its split, if it has one.
    """

    name: str
    marks: list[Mark] = field(default_factory=list)
    size: tuple[float, float] | None = None
    is_finished: bool = False
    unusable: int = 0
    split: str = ""


@dataclass(frozen=True)
class Format:
    """One tool's files.

    Attributes:
        name: The tool's name for them.
        recognises: Says whether a parsed file is one.
        read: Returns the pictures of a parsed file.
        space: What its coordinates are.
        is_turned: Whether the tool shows a photograph as its EXIF orientation turns it; None if that varies.
        is_exhaustive: Whether the tool is one in which people label all of a picture.
    """

    name: str
    recognises: Callable[[Any], bool]
    read: Callable[[Any], Iterable[Picture]]
    space: Space = "pixels"
    is_turned: bool | None = None
    is_exhaustive: bool = True


class Shape(NamedTuple):
    """A mark, with the kind of shape that gave it and the group to which it belongs, if any."""

    mark: Mark
    kind: str
    group: Hashable = None


class Unusable(ValueError):  # noqa: N818
    """A reader's reason to refuse a file. It is the end of a sentence that starts with the file's name."""


def gather(source: object, pictures: Iterable[Picture], form: Format) -> Marks:
    """Join the pictures of a file or folder, and say which of them are left out."""
    listed = list(pictures)
    by_name = {picture.name.strip(): picture for picture in listed}
    kept = {name: one for name, one in by_name.items() if one.marks or (one.is_finished and not one.unusable)}
    partial = frozenset(name for name, picture in kept.items() if picture.unusable)
    cautions = []
    if again := len(listed) - len(by_name):
        cautions.append(f"Images that {source} labels again, of which only the last labelling is used: {again}.")
    if form.is_exhaustive and (unfinished := len(by_name) - len(kept)):
        cautions.append(
            f"Images that {source} lists with no labels and no sign that anybody finished them, which are not taught "
            f"as empty (give those that are empty with --empty): {unfinished}."
        )
    if unusable := sum(picture.unusable for picture in by_name.values()):
        cautions.append(
            f"Lines, crowds and painted masks in {source}, which give no animal's place, so that their images are not "
            f"taken as wholly labelled: {unusable}."
        )
    marks = [mark._replace(image=name) for name, picture in kept.items() for mark in picture.marks]
    has_splits = any(picture.split for picture in kept.values())
    return replace(
        Marks.of(source, form.space, marks, kept.keys() - partial if form.is_exhaustive else ()),
        left_out=frozenset(by_name) - set(kept),
        partial=partial,
        sizes={name: picture.size for name, picture in kept.items() if picture.size},
        is_turned=form.is_turned,
        splits={name: picture.split or "train" for name, picture in kept.items() if has_splits},
        cautions=tuple(cautions),
    )


def one_per_animal(shapes: Sequence[Shape]) -> list[Mark]:
    """Return one mark for a group that is a box with its keypoints, or the pieces of one outline."""
    groups: dict[Hashable, list[Shape]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        groups[(index,) if shape.group is None else shape.group].append(shape)
    marks = []
    for group in groups.values():
        boxes, own = [shape.mark for shape in group if shape.kind == "box"], [shape.mark for shape in group]
        if len(boxes) == 1:
            marks += boxes
        elif len(group) > 1 and {(shape.kind, shape.mark.kind) for shape in group} == {("outline", own[0].kind)}:
            corners = [
                (mark.x + side * mark.width, mark.y + side * mark.height) for mark in own for side in (-0.5, 0.5)
            ]
            marks.append(Mark.around(corners, own[0].kind))
        else:
            marks += boxes or own
    return marks


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return an image's size, unless the file leaves it blank or gives zeros."""
    size = float(width or 0), float(height or 0)
    return size if all(1 <= side < 1e9 for side in size) else None


def name_in(address: str) -> str:
    """Return the path in an image's address, without the token that may follow it."""
    if "://" not in address and not address.startswith("/data/"):
        return address
    parts = urlsplit(address)
    # Label Studio serves local files as /data/local-files/?d=folder/name.
    return parse_qs(parts.query)["d"][0] if parts.query.startswith("d=") else unquote(parts.path)


def records(document: Any) -> list[Any]:
    """Return the records of a JSON file that holds one, or a list of them."""
    return document if isinstance(document, list) else [document]


def first_has(*keys: str) -> Callable[[Any], bool]:
    """Return a test of whether the first record of a JSON file has these keys."""
    return lambda document: any(isinstance(first, dict) and set(keys) <= set(first) for first in records(document)[:1])
