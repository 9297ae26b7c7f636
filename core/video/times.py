"""Times in a recording, as people write them and as a player shows them."""

import re

from ..errors import VideoError

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):(?=[0-5]\d(?!\d)))?(\d+(?:[.,]\d+)?)")


def parse_time(text: str) -> float | None:
    """Return the seconds of `150`, `2:30` or `1:02:30`, or None for no text."""
    if not text.strip():
        return None
    if not (found := _TIME.fullmatch(text.strip())):
        raise VideoError(f"{text} is not a time in the recording. Write it as a player shows it: 2:30, or 1:02:30.")
    if int(found[1] or 0) >= 24 and found[3] == "00":
        meant = f"{found[1]}:{found[2]}"
        raise VideoError(f"{text} is over a day. A spreadsheet makes that of {meant}: format its cells as text.")
    return int(found[1] or 0) * 3600 + int(found[2] or 0) * 60 + float(found[3].replace(",", "."))


def clock(seconds: float) -> str:
    """Return `62:30.0` for 3,750 seconds."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
