"""Counting plots by hand, one after another, blind to the model."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsRasterLayer
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QPointF, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QProgressBar

from ....core.results.schema import FEWEST_PLOTS_TO_LEARN, PLOTS, SWEEP
from ...common import tr
from ...counts import Counts
from ...edits import STAMP_FIELDS, Step, observer
from ...geopackage import as_polygons
from ..widgets import button, show_text
from .page import MarkingPage
from .tool import Gesture

_KEYS = {
    Qt.Key.Key_X: "cannot_see",
    Qt.Key.Key_R: "use_clicks",
    Qt.Key.Key_T: "too_many",
    Qt.Key.Key_O: "outline",
    Qt.Key.Key_Escape: "show",
}
_MARGIN, _MARGIN_OF_VIEW = 1.2, 1.02
# The last plots of a round take a few minutes, in which a model can learn from the others.
_LAST_PLOTS, _LAST_SHARE = 30, 0.3


class Checker(MarkingPage):
    """Goes through a mosaic's plots, and the groups that were outlined. Its `place` is one's layer and `fid`.

    A second observer has layers of their own, and so sees nothing of the first count.

    Signals:
        mostly_done: It is time to learn from a round, if the model is to be ready for the next.
    """

    mostly_done = pyqtSignal()

    def __init__(self, iface: QgisInterface, counts: Counts, mosaic: QgsRasterLayer, outline_group: bool) -> None:
        """Start at the first plot that has no count, or by outlining a group that the model missed."""
        self._is_second = not (outline_group or counts.left_in("plots")) and counts.left_in("second_counts") > 0
        self._plot_table = "second_counts" if self._is_second else "plots"
        counts.add_fields(self._plot_table, STAMP_FIELDS)
        counts.add_fields("complete_counts", f"field=too_many:boolean&{STAMP_FIELDS}")
        super().__init__(iface, counts, "second_clicks" if self._is_second else "clicks", mosaic, _KEYS)
        self._views = {number for draw in counts.record.draws if draw.kind == SWEEP for number in draw.numbers}
        firsts = counts.plots() if self._is_second else []
        self._first_observers = {plot["plot"]: str(plot.get("observer") or "") for plot in firsts}
        self._learn_at = 0 if self._is_second else _plots_left_to_learn_at(counts)
        self.counts, self._bar = counts, QProgressBar()
        self._read()
        self._index = next((index for index, item in enumerate(self._items) if not _is_done(item)), 0)
        self.tool.drawing.has_open_edges = True
        self.tool.drawn.connect(lambda places: self.saving(self._add_group, places))
        actions = {
            "back": tr("Back (B)"),
            "next": tr("Next (Enter)"),
            "cannot_see": tr("Cannot see (X)"),
        }
        actions |= {} if self._is_second else {"outline": tr("Outline a group (O)")}
        self._too_many_button = button(tr("Too many to click: put plots in it (T)"), lambda: self.press("too_many"))
        self._use_clicks_button = button(tr("Use the clicks (R)"), lambda: self.press("use_clicks"))
        self.lay_out([self._use_clicks_button, self._too_many_button, self._bar], actions)
        self._show()
        if outline_group:
            self._outline()

    def show_tally(self) -> None:
        """Say how many clicks the plot has, and whether they are its count."""
        clicks = len(self.marks.inside)
        if self._follows_clicks:
            self.tally.setText(tr("Counted here: {}").format(clicks))
        elif self._item.get("cannot_see"):
            self.tally.setText(tr("Marked as not visible, whatever is clicked. Clicked here: {}").format(clicks))
        elif self._item["hand_count"] is None:
            self.tally.setText(tr("Left to plots of its own. Clicked here: {}").format(clicks))
        else:
            typed = self._item["hand_count"]
            self.tally.setText(tr("The typed count of {} stays. Clicked here: {}").format(typed, clicks))
        self._use_clicks_button.setVisible(not self._follows_clicks)

    def return_to(self, step: Step) -> None:
        """Show the plot of a step."""
        is_here = step.place == self.place
        self._read()
        places = [(item["layer"], item["fid"]) for item in self._items]
        self._index = places.index(step.place) if step.place in places else min(self._index, len(places) - 1)
        if is_here and step.place in places:
            self._show_state()
        else:
            self._show()

    def marks_changed(self, ground: QgsGeometry) -> None:
        """Keep a finished plot's count true. Another gets one only when the person moves on, as it may be half done."""
        if self._follows_clicks and self._item["hand_count"] is not None:
            self._save(hand_count=len(self.marks.inside))

    @property
    def _item(self) -> dict[str, Any]:
        return self._items[self._index]

    def _read(self) -> None:
        plots = [row for row in self.counts.plots(True, self._plot_table) if not row["geom"].isEmpty()]
        groups = [] if self._is_second else self.counts.rows("complete_counts", "zone IS NULL", shapes=True)
        self._plots = len(plots)
        self._items = [row | {"layer": self._plot_table, "link": {"plot": row["plot"]}} for row in plots]
        self._items += [row | {"layer": "complete_counts", "link": {"complete_count": row["fid"]}} for row in groups]

    def _show(self) -> None:
        item, is_plot = self._item, self._index < self._plots
        is_view = item.get("plot") in self._views
        self.place, self.link, self.tool.next_drag = (item["layer"], item["fid"]), item["link"], None
        alike = [one for one in self._items[: self._plots] if (one["plot"] in self._views) == is_view]
        title = (
            tr("Bare ground {} of {}")
            if is_view
            else tr("Second count {} of {}")
            if self._is_second
            else tr("Plot {} of {}")
        )
        places = [one["fid"] for one in alike]
        self.title.setText(title.format(places.index(item["fid"]) + 1, len(alike)) if is_plot else tr("Outlined group"))
        rule = tr(
            "Click each of the {} inside the outline; right-click a mark to remove it. "
            "One that stands on a solid blue edge is in. One on a dashed orange edge is out."
        )
        if is_view:
            rule = tr("Look over the ground that is not shaded, and click any {} on it. Outline a large group instead.")
        self.rule.setText(rule.format(self.counts.unit))
        self._too_many_button.setVisible(not is_plot)
        ((field, number),) = self.link.items()
        box = item["geom"].boundingBox().scaled(_MARGIN_OF_VIEW if is_view else _MARGIN)
        self.show_frame(item["geom"], box, f"{field} = {int(number)}", sharp=is_plot and not is_view)
        self._show_state()
        show_text(self.problem, self._why_not_second())

    def _why_not_second(self) -> str:
        if self._is_second and not observer():
            return tr("A second observer must give their own name below.")
        first = self._first_observers.get(self._item.get("plot"), "")
        if not first or observer().casefold() != first.casefold():
            return ""
        return tr("{} made the first count. A second observer must give their own name below.").format(observer())

    def _show_state(self) -> None:
        item = self._item
        # A count that was typed, or a plot that could not be seen, changes only when the person says so.
        is_set_aside = item["hand_count"] is None and item.get("too_many") or item.get("cannot_see")
        self._follows_clicks = item["hand_count"] in (None, len(self.marks.inside)) and not is_set_aside
        self._bar.setValue(100 * sum(map(_is_done, self._items)) // len(self._items))
        self.show_tally()

    def _save(self, **values: Any) -> None:
        if reason := self._why_not_second():
            raise PermissionError(reason)
        self.edits.change(self._item["layer"], self._item["fid"], values)
        self._item.update(values)

    def _use_clicks(self) -> None:
        if not self._follows_clicks:
            with self.edits.step(self.place):
                seen = {"cannot_see": False} if self._index < self._plots else {}
                self._save(hand_count=len(self.marks.inside), **seen)
            self._show_state()

    def _next(self) -> None:
        if self.tool.next_drag:
            self._show()
        elif not _is_done(self._item):
            with self.edits.step(self.place):
                self._save(hand_count=len(self.marks.inside))
            self._move_on()
        elif self._index + 1 < len(self._items):
            # The person is going through plots that are already counted.
            self._index += 1
            self._show()
        else:
            self._move_on()

    def _move_on(self) -> None:
        later = [*range(self._index + 1, len(self._items)), *range(self._index + 1)]
        if waiting := [index for index in later if not _is_done(self._items[index])]:
            self._index = waiting[0]
            self._show()
            if len(waiting) <= self._learn_at:
                self._learn_at = 0
                self.mostly_done.emit()
        else:
            self.ended.emit(True)

    def _cannot_see(self) -> None:
        if self.tool.next_drag:
            self._show()
            return
        was_hidden = bool(self._item.get("cannot_see"))
        with self.edits.step(self.place):
            if self._index < self._plots:
                # A count that the plot has is kept, and a second X brings it back into use.
                self._save(cannot_see=not was_hidden)
            else:
                # A group that cannot be counted is left to the sample.
                self.clear_frame()
                self.edits.remove("complete_counts", [self.counts.layer("complete_counts").getFeature(self.place[1])])
                del self._items[self._index]
                self._index -= 1
        self._show() if was_hidden else self._move_on()

    def _too_many(self) -> None:
        if self._index >= self._plots and not self.tool.next_drag:
            with self.edits.step(self.place):
                self._save(too_many=True, hand_count=None)
            self._move_on()

    def _back(self) -> None:
        self._index = max(self._index - 1, 0)
        self._show()

    def _outline(self) -> None:
        if self._is_second:
            return
        self.tool.next_drag = Gesture.OUTLINE
        self.title.setText(tr("Outline a group"))
        self.tally.setText("")
        self.rule.setText(tr("Drag a close loop around a group that the model missed. Hold Space to pan."))
        self.show_frame(QgsGeometry(), None, "false")

    def _add_group(self, places: list[QPointF]) -> None:
        shape = self.view.loop_from_screen(places)
        # Ground that already has a complete count stays out, or its animals would be counted twice.
        for other in self.counts.rows("complete_counts", shapes=True):
            shape = shape.difference(other["geom"])
        if shape.area() > 0:
            with self.edits.step(self.place):
                self.edits.add("complete_counts", [{"geom": as_polygons(shape)}])
            self._read()
            self._index = len(self._items) - 1
        self._show()


def _plots_left_to_learn_at(counts: Counts) -> int:
    """Return how many plots are left when a model should learn. A round sized for a goal is likely the last."""
    last = next((draw for draw in reversed(counts.record.draws) if draw.kind == PLOTS and not draw.is_replaced), None)
    if last is None or last.is_sized or len(last.numbers) < FEWEST_PLOTS_TO_LEARN:
        return 0
    return min(_LAST_PLOTS, round(_LAST_SHARE * len(last.numbers)))


def _is_done(item: dict[str, Any]) -> bool:
    return item["hand_count"] is not None or bool(item.get("cannot_see") or item.get("too_many"))
