"""Taking steps on one thread while other programs hold the cores.

Every layer ends when its slowest thread does. A thread that has lost its core keeps the others waiting, so on a busy
computer several threads can be far slower than one. On an idle computer nothing is changed.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# The first steps set the kernels up, on one thread.
_WARM_UP_STEPS = 2
# Threads that get fewer cores than this between them gain nothing over one.
_FEWEST_CORES = 1.1
# The seconds of steps by which a choice is judged, and for how many such spells the quicker choice is kept.
_SPELL_SECONDS, _SPELLS_KEPT = 1, 15


class Threads:
    """Chooses between all of torch's threads and one, by trying.

    Attributes:
        number: How many the next step gets.
    """

    def __init__(self, most: int) -> None:
        self.number = self._most = most
        self._steps, self._seconds, self._cpu_seconds = -_WARM_UP_STEPS, 0.0, 0.0
        self._crowded_step_seconds = 0.0
        self._spells_left = 0

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Time one step."""
        began, cpu_began = time.monotonic(), time.process_time()
        yield
        self.add_step(time.monotonic() - began, time.process_time() - cpu_began)
        if self.number != torch.get_num_threads():
            torch.set_num_threads(self.number)

    def add_step(self, seconds: float, cpu_seconds: float) -> None:
        """Take in a step's times, and choose again if it ends a spell."""
        self._steps += 1
        if self._steps > 0:
            self._seconds += seconds
            self._cpu_seconds += cpu_seconds
        if self._seconds >= _SPELL_SECONDS:
            self._choose(self._seconds / self._steps, self._cpu_seconds / self._seconds)
            self._steps, self._seconds, self._cpu_seconds = 0, 0.0, 0.0

    def _choose(self, step_seconds: float, cores: float) -> None:
        if self._spells_left:
            self._spells_left -= 1
            self.number = self.number if self._spells_left else self._most
        elif self.number < self._most:
            self.number = 1 if step_seconds < self._crowded_step_seconds else self._most
            self._spells_left = _SPELLS_KEPT
        elif cores < _FEWEST_CORES:
            self.number, self._crowded_step_seconds = 1, step_seconds
