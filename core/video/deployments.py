"""What to count: each recording, with its time on the seabed if that is given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import ColonyCountError, TableError, VideoError
from ..events import Report
from ..io.spreadsheets import find_table
from .recordings import Recording, joined, recordings_in, several_in, with_suffix_found
from .times import clock, parse_time

_COLUMNS = ("video", "start", "end")
_MAX_TABLE_BYTES = 2**24


@dataclass(frozen=True)
class Deployment:
    """One recording to count.

    Attributes:
        recording: Its files.
        start_s: When the camera reached the seabed, or None.
        end_s: When it left, or None.
        problem: Why it cannot be counted, if that is known already.
        rows: The rows of a table that ask for it, counted from 0.
    """

    recording: Recording
    start_s: float | None = None
    end_s: float | None = None
    problem: str = ""
    rows: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.end_s is not None and self.end_s <= (self.start_s or 0):
            raise VideoError(
                f"The end, {clock(self.end_s)}, is not after the start. Give both as times in the recording."
            )


def from_paths(paths: Sequence[Path], start: str, end: str, join: bool, report: Report) -> list[Deployment]:
    """Return the recordings of some files and folders, each once, or with `join` all of them as one."""
    recordings = [recording for path in paths for recording in recordings_in(path, report)]
    if join:
        recordings = [joined(recordings, paths[0])]
    return _each_once([Deployment(one, parse_time(start), parse_time(end)) for one in recordings])


def from_table(path: Path, start: str, end: str, join: bool, report: Report) -> list[Deployment]:
    """Return the deployments in rows of `video`, `start` and `end`. The two times given here fill empty cells."""
    table = find_table(path, lambda header: "video" in header, _MAX_TABLE_BYTES)
    if table is None or not any(table.texts("video")):
        raise TableError(f"{path} has no heading video with files below it. Add one, and perhaps start and end.")

    columns = [table.texts(name) if name in table.header else [""] * len(table.rows) for name in _COLUMNS]

    def deployments() -> Iterator[Deployment]:
        for row, (name, own_start, own_end) in enumerate(zip(*columns, strict=True)):
            video = with_suffix_found(path.parent / name)
            try:
                if not name:
                    raise VideoError(f"{table.place(list(table.rows)[row])} of {path} names no video.")
                found = recordings_in(video, report)
                if len(found) > 1 and not join:
                    raise VideoError(f"{several_in(video, len(found))} If they are one deployment, have them joined.")
                recording = joined(found, video) if len(found) > 1 else found[0]
                yield Deployment(recording, parse_time(own_start or start), parse_time(own_end or end), rows=[row])
            except ColonyCountError as error:
                yield Deployment(Recording(video, ()), problem=str(error), rows=[row])

    return _each_once(list(deployments()))


def _each_once(deployments: Sequence[Deployment]) -> list[Deployment]:
    unique: dict[tuple, Deployment] = {}
    for one in deployments:
        files = tuple(file.resolve() for file in one.recording.chapters or [one.recording.path])
        if (first := unique.setdefault((files, one.start_s, one.end_s, one.problem), one)) is not one:
            first.rows.extend(one.rows)
    return list(unique.values())
