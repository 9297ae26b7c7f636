"""Changes to a GeoPackage that are saved at once, say who made them and when, and can be undone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from qgis.core import QgsFeature

from .common import Setting
from .geopackage import GeoPackage

STAMP_FIELDS = "field=observer:string&field=entered:string"


def observer() -> str:
    """Return the name of the person who is marking, if they have given one. It is published, so it is never guessed."""
    return Setting.OBSERVER.get()


def stamp() -> dict[str, str]:
    """Return who is at work and the time, as the engine writes them."""
    return {"observer": observer(), "entered": datetime.now(timezone.utc).isoformat(timespec="seconds")}


@dataclass(frozen=True)
class Change:
    """Features of one layer as they were, and as they are. An added one has no `before`, a removed one no `after`."""

    table: str
    before: Sequence[QgsFeature]
    after: Sequence[QgsFeature]


@dataclass(frozen=True)
class Step:
    """What one click or key did, and on which plot, square or screen."""

    place: Any
    changes: list[Change] = field(default_factory=list)


class Edits:
    """The history of one file's changes. Each method raises OSError if its change cannot be saved."""

    def __init__(self, package: GeoPackage, changed: Callable[[Change], None]) -> None:
        """`changed` hears of each change once it is saved, also of those that undo another."""
        self._package, self._changed = package, changed
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._open: Step | None = None

    @contextmanager
    def step(self, place: Any) -> Iterator[None]:
        """Gather changes that are undone together. Those made outside a step cannot be undone."""
        self._open = step = Step(place)
        try:
            yield
        finally:
            self._open = None
            if step.changes:
                self._done.append(step)
                self._undone.clear()

    def add(self, table: str, rows: list[dict[str, Any]]) -> list[QgsFeature]:
        """Save new features, each with its `geom`."""
        features = self._package.add_all(table, [row | stamp() for row in rows])
        self._note(Change(table, [], features))
        return features

    def remove(self, table: str, features: Sequence[QgsFeature]) -> None:
        """Delete features."""
        self._package.delete(table, *(feature.id() for feature in features))
        self._note(Change(table, features, []))

    def change(self, table: str, fid: int, values: dict[str, Any]) -> None:
        """Save new values of a feature, and perhaps its `geom`."""
        before = self._package.layer(table).getFeature(fid)
        after = QgsFeature(before)
        for name, value in (values | stamp()).items():
            after.setGeometry(value) if name == "geom" else after.setAttribute(name, value)
        self._package.replace(table, before, after)
        self._note(Change(table, [before], [after]))

    def undo(self) -> Step | None:
        """Take back the last step, and return the step that did so."""
        return self._turn(self._done, self._undone)

    def redo(self) -> Step | None:
        """Do again the last step that was undone, and return it."""
        return self._turn(self._undone, self._done)

    def _note(self, change: Change) -> None:
        if change.before or change.after:
            if self._open is not None:
                self._open.changes.append(change)
            self._changed(change)

    def _turn(self, source: list[Step], target: list[Step]) -> Step | None:
        """Reverse a step, whose reverse then goes on the other stack. If that fails halfway, the rest stays to do."""
        if not source:
            return None
        step, reverse = source[-1], Step(source[-1].place)
        try:
            while step.changes:
                change = step.changes[-1]
                reverse.changes.append(self._reversed(change))
                step.changes.pop()
                self._changed(reverse.changes[-1])
        finally:
            if reverse.changes:
                target.append(reverse)
        source.pop()
        return reverse

    def _reversed(self, change: Change) -> Change:
        if change.before and change.after:
            self._package.replace(change.table, change.after[0], change.before[0])
        elif change.after:
            self._package.delete(change.table, *(feature.id() for feature in change.after))
        else:
            # They get their old ids again, by which earlier steps know them.
            self._package.insert(change.table, list(change.before))
        return Change(change.table, change.after, change.before)
