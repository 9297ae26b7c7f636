"""Running one of the engine's commands, and passing its events on to Processing."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qgis.core import QgsProcessingFeedback
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..common import tr
from ..wording import in_qgis_words
from . import process
from .feedback import PanelFeedback
from .interpreters import find_engine
from .process import EngineError, Python
from .support import Support


class _Notices(QObject):
    engine_missing = pyqtSignal(int)


# Algorithms run on other threads and show no windows; the plugin offers set-up when it hears this.
notices = _Notices()


@dataclass
class Outcome:
    """What a command reported.

    Attributes:
        results: Its `result` events.
        errors: The messages of its `error` events.
        failed_inputs: The same, by the input of a batch that each is about.
        failed_rows: The same, by the rows of a table that each is about.
        summary_path: The table that it wrote, if any.
    """

    results: list[dict[str, Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    failed_inputs: dict[str, str] = field(default_factory=dict)
    failed_rows: dict[int, str] = field(default_factory=dict)
    summary_path: str = ""


def require_engine(support: Support = Support.COUNTING) -> Python:
    """Return the engine's interpreter, or raise a message that says how to get one."""
    python = find_engine(support)
    if python is None:
        notices.engine_missing.emit(int(support))
        raise EngineError(
            tr(
                "The engine is not set up for this yet. Choose Raster > Colony Count > Set up the engine, "
                "or run colonycount:setup."
            )
        )
    return python


def run_command(
    python: Python,
    arguments: Sequence[str],
    feedback: QgsProcessingFeedback,
    names: Mapping[str, str] | None = None,
    on_preview: Callable[[dict[str, Any]], None] = lambda _: None,
) -> Outcome:
    """Run `colonycount ARGUMENT... --json`.

    Args:
        python: The engine's interpreter.
        arguments: The command and its arguments.
        feedback: Receives progress and warnings, and can cancel.
        names: What to call temporary files in messages.
        on_preview: Takes each `preview` event.

    Raises:
        EngineError: It gave no result, or died on the way.
    """
    outcome = Outcome()

    def receive(line: str) -> None:
        if not line.startswith('{"event"'):
            process.recent_output.append(line)
            return
        event = json.loads(line)
        message = event.get("message", "")
        for path, name in (names or {}).items():
            message = message.replace(path, name)
        if event["event"] in ("warning", "error"):
            message = in_qgis_words(message)
        if event["event"] == "result":
            outcome.results.append(event)
        elif event["event"] == "error":
            outcome.errors.append(message)
            outcome.failed_inputs[event.get("input", "")] = message
            outcome.failed_rows.update(dict.fromkeys(event.get("rows", ()), message))
            process.recent_output.append(message)
            if isinstance(feedback, PanelFeedback):
                feedback.code = event.get("code", "")
        elif event["event"] == "warning":
            feedback.pushWarning(message)
        elif event["event"] == "preview":
            on_preview(event)
        else:
            outcome.summary_path = event.get("summary_path", outcome.summary_path)
            feedback.setProgress(100 * event["fraction"])
            if "held_out_mae" in event:
                feedback.pushInfo(message)
                if isinstance(feedback, PanelFeedback):
                    feedback.scored.emit(event["fraction"], event["held_out_mae"])

    ending = process.run(python, ["colonycount", *arguments, "--json"], receive, feedback)
    if ending.crashed or (ending.failed and (not outcome.errors or "Traceback" in ending.errors)):
        raise EngineError(tr("The engine stopped before it had finished. {}").format(ending.cause()))
    if not outcome.results:
        raise EngineError("\n".join(outcome.errors) or tr("The engine gave no result."))
    for error in outcome.errors:
        feedback.reportError(error, False)
    return outcome
