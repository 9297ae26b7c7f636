"""What one run of a program takes: time by the clock and on the processor, and memory."""

import subprocess
import sys
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


class Usage(NamedTuple):
    """A run's cost, with that of the processes that it started."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def usage_of(*words: object) -> Usage:
    """Run a program, which must succeed."""
    printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, words)])
    seconds, cpu_seconds, peak = map(float, printed.split())
    return Usage(seconds, cpu_seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))
