"""How far a run has come, by its steps or by the clock, and when it is scored on the held-out data."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_MOST_VALIDATIONS = 12
# A short run of so many steps is scored no more often than this.
_STEPS_PER_VALIDATION = 150
# Against a deadline, training gets at least this many times as long as scoring takes.
_TRAINING_PER_VALIDATION = 12
# The last validation, and the scores for the model's card, come out of the same minutes.
_FINAL_VALIDATIONS = 2


@dataclass(frozen=True)
class Budget:
    """When training ends, whichever comes first.

    Attributes:
        steps: After so many steps.
        deadline: At this time on the monotonic clock, by which the last score must be done too.
        least_steps: The deadline waits until so many steps are taken.
    """

    steps: int | None
    deadline: float | None
    least_steps: int = 0


class Pace:
    """Spends a budget. Without a deadline it ignores the clock, so a run of so many steps can be repeated."""

    def __init__(self, budget: Budget, resumed_at: float, validation_seconds: float) -> None:
        """Start the clock, with the fraction `resumed_at` done already, and an estimate of one validation's time."""
        self._budget = budget
        self._resumed_at = self._fraction = resumed_at
        self._began = self._validated_at = time.monotonic()
        self._validation_seconds = validation_seconds
        self._validations = _MOST_VALIDATIONS
        if budget.steps:
            self._validations = min(budget.steps // _STEPS_PER_VALIDATION, _MOST_VALIDATIONS)
        self._validations_done = int(resumed_at * self._validations)

    def advance(self, step: int) -> float:
        """Return the fraction of the run that is done after this step. It never falls."""
        by_steps = step / self._budget.steps if self._budget.steps else 0
        by_time = self._resumed_at + (1 - self._resumed_at) * self._share_of_time()
        if self._budget.least_steps:
            by_time = min(by_time, step / self._budget.least_steps)
        self._fraction = min(max(by_steps, by_time, self._fraction), 1)
        return self._fraction

    def is_validation_due(self) -> bool:
        """Say whether to score now: at even fractions of the run if there is time, and always at its end."""
        trained_seconds = time.monotonic() - self._validated_at
        has_time = not self._budget.deadline or trained_seconds > _TRAINING_PER_VALIDATION * self._validation_seconds
        is_next_reached = self._fraction * self._validations >= self._validations_done + 1
        return self._fraction == 1 or (has_time and is_next_reached)

    @contextmanager
    def validating(self) -> Iterator[None]:
        """Count and time one validation."""
        start = time.monotonic()
        yield
        self._validated_at = time.monotonic()
        self._validation_seconds = self._validated_at - start
        self._validations_done = int(self._fraction * self._validations)

    def _share_of_time(self) -> float:
        if not self._budget.deadline:
            return 0
        allowed = self._budget.deadline - _FINAL_VALIDATIONS * self._validation_seconds - self._began
        return (time.monotonic() - self._began) / allowed if allowed > 0 else 1
