"""What a long job tells its caller while it runs."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """How far a job has come, from 0 to 1. Training gives `held_out_mae` each time it has scored itself."""

    message: str
    fraction: float
    held_out_mae: float | None = None


@dataclass(frozen=True)
class Caution:
    """Something that weakens a result without stopping the job."""

    message: str


Report = Callable[[Progress | Caution], None]


def ignore(event: Progress | Caution) -> None:
    """Report to nobody."""


def part_of(report: Report, index: int, parts: int) -> Report:
    """Return a reporter whose 0 to 1 fills one of several equal parts of a larger job."""

    def report_part(event: Progress | Caution) -> None:
        if isinstance(event, Progress):
            event = Progress(event.message, (index + event.fraction) / parts)
        report(event)

    return report_part
