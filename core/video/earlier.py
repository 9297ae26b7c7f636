"""Counts that a folder of results already has. A day of video takes hours, and is often asked for again."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..imagery.identity import identify_photographs
from .deployments import Deployment

# It lies with the best frames, and so moves with them.
RECORD_NAME = "count.json"


class Counted(NamedTuple):
    """One deployment's count.

    Attributes:
        key: A hash of its video, and of all else that the figures depend on.
        row: Its figures and provenance.
        files: The name of each of its files, by their column.
        cautions: What was said of it.
    """

    key: str
    row: dict[str, Any]
    files: dict[str, str]
    cautions: list[str]

    def write(self, folder: Path) -> None:
        """Save it in its folder of best frames."""
        (folder / RECORD_NAME).write_text(json.dumps(self._asdict()), encoding="utf-8")


def key_of(deployment: Deployment, *settings: object) -> str:
    """Return the key of a count. A folder of frames has none, since knowing it would mean reading every frame."""
    chapters = [identify_photographs([file]) for file in deployment.recording.chapters]
    described = json.dumps([chapters, deployment.start_s, deployment.end_s, *settings])
    return hashlib.sha256(described.encode()).hexdigest() if chapters else ""


def find_counted(folder: Path, key: str) -> Counted | None:
    """Return a count with this key, if all its files are still in the folder."""
    for record in sorted(folder.glob(f"*_best/{RECORD_NAME}")) if key else ():
        with suppress(OSError, ValueError, TypeError, AttributeError):
            counted = Counted(**json.loads(record.read_text(encoding="utf-8")))
            if counted.key == key and set(counted.files.values()) <= {file.name for file in folder.iterdir()}:
                return counted
    return None
