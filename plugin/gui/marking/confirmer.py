"""Confirming MaxN: correcting the dots in each station's best frames, and giving them species."""

from __future__ import annotations

from contextlib import closing, suppress
from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry, QgsRasterLayer
from qgis.gui import QgisInterface
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt

from ...common import tr
from ...confirmed_frames import CONFIRMED, UNIDENTIFIED, ConfirmedFrames, Row
from ...edits import Step
from ...geopackage import GeoPackage
from ...station_tables import update_folder, update_tables
from ...stations import name_of
from ..widgets import plain_label, show_text
from .page import MarkingPage

_KEYS = {Qt.Key.Key_A: "name_rest", Qt.Key.Key_E: "empty", Qt.Key.Key_S: "skip", Qt.Key.Key_X: "reopen"}
_MARGIN = 1.02


class Confirmer(MarkingPage):
    """Goes through the stations from a chosen one. Its `place` is the index of a station, and that of its frame."""

    def __init__(self, iface: QgisInterface, path: Path, fid: int) -> None:
        """Start at the station that has this `fid` in the file `path`.

        Raises:
            OSError: Its frames are not there, or the work cannot be saved.
        """
        self._path, self.frames = path, ConfirmedFrames(path.parent)
        with closing(GeoPackage(path)) as package:
            self._stations = [one for one in package.rows("stations") if self.frames.best_of(one)]
        first = next((index for index, one in enumerate(self._stations) if one["fid"] == fid), None)
        if first is None:
            raise OSError(tr("This station's best frames are not beside {}. Count its video again.").format(path))
        self.frames.create()
        picture = self._picture(self.frames.offer(self._stations[first])[0])
        self._their_extent = iface.mapCanvas().extent()
        super().__init__(iface, self.frames, "fish", picture, _KEYS)
        sip.delete(picture)
        # A stretch that suits dark rock would burn out bright water.
        self.view.toggle_raw()
        self._build()
        self._show(*(self._next_open(first, 0, stay=True) or (first, 0)))

    def _build(self) -> None:
        for name in filter(None, (fish["class"] for fish in self.frames.rows("fish"))):
            self.classes.symbol_of(name)
        self.classes.entry.setPlaceholderText(tr("Add species: bream, luderick"))
        self.so_far = plain_label()
        self.rule.setText(
            tr("One dot for each fish. Click adds, right-click removes. A click on a dot gives it the chosen species.")
        )
        actions = {
            "back": tr("Back (B)"),
            "next": tr("Confirm (Enter)"),
            "name_rest": tr("Name the rest (A)"),
            "empty": tr("No fish (E)"),
            "skip": tr("Skip (S)"),
            "reopen": tr("Not confirmed (X)"),
        }
        self.lay_out([self.so_far], actions)
        self.buttons["name_rest"].setToolTip(tr("Give the chosen species to each dot that has none."))
        self.buttons["contrast"].setChecked(True)

    @property
    def station(self) -> Row:
        """The station whose frame is shown."""
        return self._stations[self.place[0]]

    def shut_down(self) -> None:
        """Give the map back where it was, and leave the tables true, even if QGIS is closing."""
        super().shut_down()
        self._canvas.setExtent(self._their_extent)
        self._canvas.refresh()
        # Whoever ends the page in the ordinary way tries again, and shows the reason.
        with suppress(OSError):
            update_folder(self._path)

    def show_tally(self) -> None:
        """Say how many dots the frame has, and what MaxN is so far."""
        is_confirmed, marks = self._is_confirmed(), self.marks.inside
        text = tr("Dots here: {}, confirmed") if is_confirmed else tr("Dots here: {}, not yet confirmed")
        unnamed = sum(mark.kind is None for mark in marks)
        self.tally.setText(text.format(len(marks)) + (tr(". With no species: {}").format(unnamed) if unnamed else ""))
        self.buttons["reopen"].setEnabled(is_confirmed)
        peaks = self.frames.confirmation(self.station).species
        listed = ", ".join(f"{name} {peak.count}" for name, peak in peaks.items())
        show_text(self.so_far, listed and tr("MaxN so far: {}").format(listed))

    def return_to(self, step: Step) -> None:
        """Show the frame of a step."""
        if step.place == self.place:
            self.show_tally()
        else:
            self._show(*step.place)
        update_tables(self._path)

    def marks_changed(self, ground: QgsGeometry) -> None:
        """Note who changed the frame. If it is confirmed, that changes the figures."""
        self.edits.change("frames", self._frame["fid"], {})
        if self._is_confirmed():
            update_tables(self._path)

    def _is_confirmed(self) -> bool:
        return bool(self.frames.layer("frames").getFeature(self._frame["fid"])["confirmed"])

    def _picture(self, frame: Row) -> QgsRasterLayer:
        options = QgsRasterLayer.LayerOptions(False)
        options.skipCrsValidation = True
        layer = QgsRasterLayer(str(path := self.frames.picture(frame)), "frame", "gdal", options)
        if not layer.isValid():
            raise OSError(tr("{} cannot be opened. Count its video again.").format(path))
        layer.setCrs(QgsCoordinateReferenceSystem())
        return layer

    def _show(self, station: int, index: int) -> None:
        """Show a station's frame. The index -1 is its last."""
        frames = self.frames.offer(self._stations[station])
        picture = self._picture(frame := frames[index])
        self._frame, self._frames_here, self.place = frame, len(frames), (station, index % len(frames))
        self.link, box = {"frame_id": frame["fid"]}, picture.extent()
        self.view.set_imagery(picture)
        sip.delete(picture)
        self.show_frame(QgsGeometry.fromRect(box), box.scaled(_MARGIN), f"frame_id = {frame['fid']}")
        seconds = frame["time_s"]
        when = f"#{frame['frame']}" if seconds is None else "{}:{:02d}".format(*divmod(int(seconds), 60))
        self.title.setText(
            tr("{}: frame {} of {}, at {}").format(name_of(self.station), self.place[1] + 1, len(frames), when)
        )
        self.show_tally()

    def _next_open(self, station: int, index: int, stay: bool = False) -> tuple[int, int] | None:
        """Return the first frame from this one that is not confirmed: of this station, or unless `stay`, of any."""
        order = [station] if stay else [*range(station, len(self._stations)), *range(station + 1)]
        for turn, at in enumerate(order):
            if self.frames.confirmation(self._stations[at]).status != CONFIRMED or not turn:
                for place, frame in enumerate(self.frames.offer(self._stations[at])):
                    if not frame["confirmed"] and (turn or place >= index):
                        return at, place
        return None

    def _name_rest(self) -> None:
        if (kind := self.classes.current()) is None:
            show_text(self.problem, tr("Type the species' names below first, and press Enter."))
            return
        with self.edits.step(self.place):
            if unnamed := [mark.feature for mark in self.marks.inside if mark.kind is None]:
                for feature in unnamed:
                    self.edits.change("fish", feature.id(), {"class": kind})
                self.marks_changed(self.marks.frame)
        self.show_tally()

    def _next(self) -> None:
        marks = self.marks.inside
        if self.classes.current() is not None and any(mark.kind is None for mark in marks):
            # They would be missing from their species' MaxN.
            text = tr("Some dots have no species. Click them, or press A. For fish that you cannot name, add {}.")
            show_text(self.problem, text.format(UNIDENTIFIED))
            return
        with self.edits.step(self.place):
            # Looking at a colleague's frame does not make it one's own.
            if not self._is_confirmed():
                self.edits.change("frames", self._frame["fid"], {"confirmed": True})
        self._move_on()

    def _empty(self) -> None:
        with self.edits.step(self.place):
            self.clear_frame()
            self.edits.change("frames", self._frame["fid"], {"confirmed": True})
        self._move_on()

    def _move_on(self) -> None:
        station, index = self.place
        if index + 1 < self._frames_here:
            self._show(station, index + 1)
        elif place := self._next_open(station, index + 1):
            self._show(*place)
        else:
            self.ended.emit(True)
            return
        update_tables(self._path)

    def _reopen(self) -> None:
        with self.edits.step(self.place):
            if self._is_confirmed():
                self.edits.change("frames", self._frame["fid"], {"confirmed": False})
        self.show_tally()
        update_tables(self._path)

    def _skip(self) -> None:
        station, index = self.place
        if index + 1 < self._frames_here:
            self._show(station, index + 1)
        else:
            self._show((station + 1) % len(self._stations), 0)

    def _back(self) -> None:
        station, index = self.place
        if index:
            self._show(station, index - 1)
        else:
            self._show((station - 1) % len(self._stations), -1)
