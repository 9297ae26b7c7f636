"""The frames in which people have marked fish, and the MaxN that follows from them.

One file serves a whole folder of results, and knows a recording by its content. So the work outlives a recount.
"""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsExpression, QgsGeometry, QgsPointXY

from .common import tr
from .edits import STAMP_FIELDS
from .geopackage import GeoPackage, add_layer

Row = dict[str, Any]
FILE_NAME = "confirmed_frames.gpkg"
UNCHECKED, PARTLY_CONFIRMED, CONFIRMED = "unchecked", "partly confirmed", "confirmed"
UNIDENTIFIED = "unidentified"
_FRAME_FIELDS = (
    "field=clip:string&field=recording:string&field=frame:integer&field=time_s:double&field=picture:string(0)"
    "&field=confirmed:boolean"
)
_ROUNDING_SECONDS = 1e-3


@dataclass(frozen=True)
class Peak:
    """The most fish in any confirmed frame, and that frame's row."""

    count: int
    frame: Row


@dataclass(frozen=True)
class Confirmation:
    """What people have found at one station.

    Each peak is a minimum. The model chose the frames, and it knows no species and misses some fish.

    Attributes:
        status: `unchecked`, or `confirmed` once each of its best frames is, or else `partly confirmed`.
        frames: How many frames are confirmed.
        together: The peak of all species together, if any frame is confirmed.
        species: The peak of each species, the highest first.
    """

    status: str
    frames: int
    together: Peak | None
    species: dict[str, Peak]


class ConfirmedFrames(GeoPackage):
    """The table `frames`, and the points `fish`, whose x is a picture's column and whose y is minus its row."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE_NAME)

    def create(self) -> None:
        """Make whichever of its layers are not there yet."""
        for name, kind, fields in (
            ("frames", Qgis.WkbType.NoGeometry, _FRAME_FIELDS),
            ("fish", Qgis.WkbType.Point, "field=frame_id:integer&field=class:string"),
        ):
            if not (self.path.exists() and self.layer(name).isValid()):
                self.close()
                add_layer(self.path, name, kind, f"{fields}&{STAMP_FIELDS}", QgsCoordinateReferenceSystem())

    def best_of(self, station: Row) -> list[Row]:
        """Return the frames that a station's count offers, best first; none if their folder is gone."""
        folder = Path(station.get("best_path") or "").name
        try:
            listed = json.loads((self.path.parent / folder / "frames.json").read_text(encoding="utf-8"))
            return [one | {"picture": f"{folder}/{Path(one['picture']).name}"} for one in listed]
        except (OSError, ValueError, KeyError, TypeError):
            return []

    def offer(self, station: Row) -> list[Row]:
        """Add a station's best frames with the model's dots, and return them, and then any others that were marked."""
        known, best = {row["frame"]: row for row in self._frames_of(station)}, self.best_of(station)
        for one in best:
            if row := known.get(one["frame"]):
                if not self.picture(row).is_file():
                    self.set_values("frames", {row["fid"]: {"picture": one["picture"]}})
                continue
            values = {key: one[key] for key in ("frame", "time_s", "picture")}
            (added,) = self.add_all("frames", [values | {key: station[key] for key in ("clip", "recording")}])
            dots = (QgsGeometry.fromPointXY(QgsPointXY(x, -y)) for x, y in one["dots"])
            self.add_all("fish", [{"geom": dot, "frame_id": added.id()} for dot in dots])
        known = {row["frame"]: row for row in self._frames_of(station)}
        offered = [known.pop(one["frame"]) for one in best]
        return offered + [row for row in known.values() if row["entered"] and self.picture(row).is_file()]

    def picture(self, frame: Row) -> Path:
        """Return a frame's file."""
        return self.path.parent / frame["picture"]

    def fish_in(self, frame: Row) -> list[Row]:
        """Return a frame's dots."""
        return self.rows("fish", f"frame_id = {frame['fid']}", shapes=True)

    def confirmation(self, station: Row) -> Confirmation:
        """Return what a station's confirmed frames show. Of frames that are equal, the earliest is a peak's."""
        frames = sorted((row for row in self._frames_of(station) if row["confirmed"]), key=lambda row: row["frame"])
        if not frames:
            return Confirmation(UNCHECKED, 0, None, {})
        counts = [Counter(fish["class"] or UNIDENTIFIED for fish in self.fish_in(frame)) for frame in frames]

        def peak(numbers: list[int]) -> Peak:
            return Peak(max(numbers), frames[numbers.index(max(numbers))])

        peaks = {name: peak([count[name] for count in counts]) for name in sorted(set().union(*counts))}
        offered = {one["frame"] for one in self.best_of(station)}
        is_whole = offered and offered <= {frame["frame"] for frame in frames}
        return Confirmation(
            CONFIRMED if is_whole else PARTLY_CONFIRMED,
            len(frames),
            peak([sum(count.values()) for count in counts]),
            dict(sorted(peaks.items(), key=lambda item: -item[1].count)),
        )

    def _frames_of(self, station: Row) -> list[Row]:
        """Return the frames of a station's recording that lie between its start and its end."""
        if not (self.path.exists() and station.get("recording")):
            return []
        if not self.layer("frames").isValid():
            raise OSError(tr("{} cannot be read. Close it in other programs, or restore it.").format(self.path))
        rows = self.rows("frames", QgsExpression.createFieldEqualityExpression("recording", station["recording"]))
        if station["start_s"] is None:
            return rows
        start, end = station["start_s"] - _ROUNDING_SECONDS, station["end_s"] + _ROUNDING_SECONDS
        return [row for row in rows if row["time_s"] is None or start <= row["time_s"] <= end]
