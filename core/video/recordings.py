"""Which files are one recording. A camera starts another file, a chapter, every few gigabytes."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from ..errors import VideoError
from ..events import Caution, Report, ignore
from ..imagery.folders import CARD_FOLDER, visible_in
from ..imagery.identity import identify_photographs
from .decoding import stamped_span

PICTURES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
_STREAMS = (".mts", ".m2ts", ".ts")
_VIDEOS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".mxf", ".mpg", ".mpeg", *_STREAMS)
# GH020042 is chapter 2 of recording 42. Older GoPros begin with GOPR0042, and go on with GP010042.
_GOPRO = re.compile(r"(?P<before>(?:.*[^a-z])?G[HXP])(?P<chapter>\d\d)(?P<after>\d{4}(?:\D.*)?)", re.IGNORECASE)
_DJI = re.compile(r"(?P<before>(?:.*[^a-z])?DJI_\d{4}_)(?P<chapter>\d{3})(?P<after>)", re.IGNORECASE)
# Clips may begin with the same black frame, so a folder is known by so many.
_TELLING_PICTURES = 100
# A camcorder's clock runs on from one part of a recording to the next, to within this.
_SEAM_SECONDS = 0.5


@dataclass(frozen=True)
class Recording:
    """What is counted as one clip.

    Attributes:
        path: Its first file, or a folder that holds no other recording.
        chapters: Its video files in order; none if it is a picture or a folder of frames.
    """

    path: Path
    chapters: tuple[Path, ...]

    @property
    def name(self) -> str:
        """What results call it."""
        return clip_name(self.path)

    @property
    def pictures(self) -> list[Path]:
        """Its frames' files, if it has no chapters."""
        return frames_in(self.path) if self.path.is_dir() else [self.path]

    def identity(self) -> str:
        """Return a hash of how it begins, which fixes its frames' numbers wherever it is copied to."""
        return identify_photographs(self.chapters[:1] or self.pictures[:_TELLING_PICTURES])[:32]


def clip_name(path: Path) -> str:
    """Return what labels and results call a clip: its folder's name, or its file's stem."""
    return path.resolve().name if path.is_dir() else path.stem


def frames_in(folder: Path) -> list[Path]:
    """Return a folder's own pictures, in the order of their numbers."""
    return sorted(filter(_is_picture, folder.iterdir()), key=_by_number)


def as_recording(path: Path) -> Recording:
    """Return a file on its own, as labels number its frames, or the one recording in a folder."""
    if not path.is_dir():
        return Recording(path, () if path.suffix.lower() in PICTURES else (path,))
    first, *others = recordings_in(path)
    if others:
        raise VideoError(several_in(path, len(others) + 1))
    return first


def several_in(folder: Path, recordings: int) -> str:
    """Return the message for a folder that should hold one recording."""
    return f"{folder} holds {recordings} recordings. Name a file of the one that is meant."


def recordings_in(path: Path, report: Report = ignore) -> list[Recording]:
    """Return the recording that a file is a chapter of, or those in a folder and its subfolders."""
    if not path.is_dir():
        beside = _with_rest_of_card(path.parent, _own_videos(path.parent)) if _is_video(path) else []
        own = (files for files in _grouped(beside) if any(map(path.samefile, files)))
        return [Recording(files[0], files) for files in own][:1] or [as_recording(path)]
    entries = list(path.iterdir())
    # A clip's own frames may be more than the limit on files, which is there for subfolders.
    inner = (one for one in entries if not (one.name.startswith((".", "$")) or _is_picture(one)) and one.is_dir())
    videos = {*filter(_is_video, entries), *(file for one in inner for file in visible_in(one, True, _is_video))}
    if not videos:
        return [Recording(path, ())]
    if picture := min(filter(_is_picture, entries), default=None):
        report(Caution(f"Only the video in {path} is counted, and not its pictures, such as {picture.name}."))
    groups = [files for files in _grouped(_with_rest_of_card(path, videos)) if videos.intersection(files)]
    held = Counter(folder for files in groups for folder in files[0].parents)
    # Cameras number their files alike, so a station's own folder is the better name.
    return [Recording(_own_folder(files[0], path, held) if len(groups) > 1 else path, files) for files in groups]


def with_suffix_found(path: Path) -> Path:
    """Return a path, or if there is nothing there, the one video of that stem. Field sheets often give only that."""
    if os.path.exists(path) or not os.path.isdir(path.parent):
        return path
    found = [file for file in _own_videos(path.parent) if path.name.lower() in (file.stem.lower(), file.name.lower())]
    return found[0] if len(found) == 1 else path


def joined(recordings: Sequence[Recording], path: Path) -> Recording:
    """Return some recordings as one, which is called after `path`."""
    if pictures := [one for one in recordings if not one.chapters]:
        raise VideoError(f"{pictures[0].path} is not a video, so it cannot be joined to others.")
    return Recording(path, tuple({file.resolve(): file for one in recordings for file in one.chapters}.values()))


def check_chapters(recording: Recording, report: Report) -> None:
    """Refuse a recording with a chapter missing from its middle, and say so if it lacks its first."""
    chapters = [(file, *found) for file in recording.chapters if (found := _chapter_of(file))]
    for (before, name, number), (after, next_name, next_number) in pairwise(chapters):
        if name == next_name and next_number > number + 1:
            raise VideoError(f"A chapter is missing between {before} and {after.name}. Copy it from the camera's card.")
    if chapters and chapters[0][2] > 1:
        report(Caution(f"{chapters[0][0].name} is not the first chapter of its recording. Times run from its start."))


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in PICTURES and not file.name.startswith(".")


def _is_video(file: Path) -> bool:
    # Our own overlays may have been written beside the camera's files.
    is_other = file.name.startswith(".") or file.name.endswith("_density.mp4")
    return file.suffix.lower() in _VIDEOS and not is_other and file.is_file()


def _by_number(file: Path) -> tuple[list[str], Path]:
    """Sort folder by folder, with `2.jpg` before `10.jpg`."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), part.lower()) for part in file.parts], file


def _own_videos(folder: Path) -> list[Path]:
    return list(filter(_is_video, folder.iterdir()))


def _with_rest_of_card(folder: Path, videos: Iterable[Path]) -> list[Path]:
    """Return a folder's videos in order, and if a camera numbered it, those of the folders that it may run on into."""
    whole = folder.resolve()
    beside = whole.parent.iterdir() if CARD_FOLDER.fullmatch(whole.name) else ()
    others = [one for one in beside if CARD_FOLDER.fullmatch(one.name) and one != whole and one.is_dir()]
    return sorted(
        [*videos, *(file for one in others for file in _own_videos(one))], key=lambda file: _by_number(file.absolute())
    )


def _own_folder(file: Path, root: Path, held: Counter[Path]) -> Path:
    """Return the outermost folder in `root` that a person made for a file's recording alone, or else the file."""
    alone = (one for one in file.parents[::-1] if held[one] == 1 and root in one.parents)
    folder = next(alone, file)
    return file if folder.name.upper() == "DCIM" or CARD_FOLDER.fullmatch(folder.name) else folder


def _chapter_of(file: Path) -> tuple[str, int] | None:
    """Return what the chapters of a file's recording have in common, and its own number from 1, if its name tells."""
    stem = re.sub(r"GOPR(?=\d{4})", "GP00", file.stem, flags=re.IGNORECASE)
    if not (found := _GOPRO.fullmatch(stem) or _DJI.fullmatch(stem)):
        return None
    name = f"{found['before']}*{found['after']}{file.suffix}".upper()
    return name, int(found["chapter"]) + found["before"].upper().endswith("GP")


def _grouped(videos: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Return the chapters of each recording, among files that are in the order of their folders and names."""
    groups: list[dict[int, Path]] = []
    latest: dict[tuple[Path, str], dict[int, Path]] = {}
    for file in videos:
        if chapter := _chapter_of(file):
            folder = file.parent.resolve()
            folder = folder.parent if CARD_FOLDER.fullmatch(folder.name) else folder
            key, number = (folder, chapter[0]), chapter[1]
            # Two cameras may have reached the same number.
            if key not in latest or number in latest[key]:
                latest[key] = {}
                groups.append(latest[key])
            latest[key][number] = file
        elif groups and _runs_on(groups[-1][max(groups[-1])], file):
            groups[-1][max(groups[-1]) + 1] = file
        else:
            groups.append({1: file})
    return [tuple(group[number] for number in sorted(group)) for group in groups]


def _runs_on(before: Path, after: Path) -> bool:
    """Say whether a camcorder's file, such as 00001.MTS, takes up where the one before it ends."""
    if not all(file.suffix.lower() in _STREAMS and file.stem.isdecimal() for file in (before, after)):
        return False
    if before.parent != after.parent or int(after.stem) != int(before.stem) + 1:
        return False
    first, second = (_span_of(file.resolve(), file.stat().st_mtime_ns) for file in (before, after))
    return bool(first and second and abs(second[0] - first[1]) < min(_SEAM_SECONDS, second[0] - first[0]))


@cache
def _span_of(file: Path, _changed: int) -> tuple[float, float] | None:
    """Open each file once, though every station of a day may ask about its neighbours."""
    return stamped_span(file)
