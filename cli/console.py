"""Showing events: as text with a progress bar for people, or one JSON object a line for programs."""

import json
import sys
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..core.events import Caution, Progress

if TYPE_CHECKING:
    import rich.progress

_JSON_EVERY_SECONDS = 0.1
_LOG_EVERY_SECONDS = 15


class Console:
    """Where a command's events go. Calling it makes it a `Report`."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._bar: rich.progress.Progress | None = None
        self._last_shown = 0.0 if as_json else time.monotonic()

    def __enter__(self) -> "Console":
        return self

    def __exit__(self, *_: object) -> None:
        self._clear_bar()

    def __call__(self, event: Progress | Caution) -> None:
        """Show progress or a warning."""
        if isinstance(event, Caution):
            self._emit("warning", f"Warning: {event.message}", {"message": event.message})
        elif event.held_out_mae is not None:
            self._emit("progress", f"{event.fraction:4.0%} {event.message}", asdict(event))
        elif not self.as_json and sys.stderr.isatty():
            self._draw_bar(event)
        elif time.monotonic() - self._last_shown > (_JSON_EVERY_SECONDS if self.as_json else _LOG_EVERY_SECONDS) or (
            self.as_json and event.fraction == 1
        ):
            self._last_shown = time.monotonic()
            fields = {"message": event.message, "fraction": round(event.fraction, 4)}
            self._emit("progress", f"{event.fraction:4.0%} {event.message}", fields)

    def error(self, message: str, **fields: Any) -> None:
        """Show why something failed."""
        self._emit("error", f"Error: {message}", {"message": message, **fields})

    def result(self, text: str, fields: dict[str, Any]) -> None:
        """Show a result: `text` to a person, `fields` to a program."""
        self._emit("result", text, fields)

    def preview(self, fields: dict[str, Any]) -> None:
        """Give a program something to draw."""
        if self.as_json:
            self._emit("preview", "", fields)

    def note(self, message: str, **fields: Any) -> None:
        """Say what was done, outside any one result."""
        self._emit("progress", message, {"message": message, "fraction": 1, **fields})

    def _emit(self, event: str, text: str, fields: dict[str, Any]) -> None:
        if self.as_json:
            # One write, so that lines from two threads cannot mix.
            sys.stdout.write(json.dumps({"event": event, **fields}, default=str, allow_nan=False) + "\n")
            sys.stdout.flush()
        else:
            self._clear_bar()
            print(text, file=sys.stdout if event == "result" else sys.stderr, flush=True)

    def _draw_bar(self, event: Progress) -> None:
        if self._bar is None:
            import rich.console
            import rich.progress

            # File names are not markup.
            label = rich.progress.TextColumn("{task.description}", markup=False)
            columns = (label, *rich.progress.Progress.get_default_columns()[1:])
            self._bar = rich.progress.Progress(*columns, console=rich.console.Console(stderr=True), transient=True)
            self._bar.add_task("", total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=event.message, completed=event.fraction)

    def _clear_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
