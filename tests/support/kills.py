"""Killing commands at random moments."""

import os
import signal
import time

import numpy as np

from support.forks import run_forked

RNG = np.random.default_rng(0)
# Each test takes its number of kills in proportion to this one, which `make test-thorough` raises to 200.
KILLS = int(os.environ.get("COLONYCOUNT_KILLS", 30))


def kills(arguments, times):
    """Yield after each of so many runs that died at a random moment. One that finished first does not count.

    `arguments` is called before each run, and may set its files up.
    """
    words = list(map(str, arguments()))
    # The server may have to start, which is no part of a run's time.
    run_forked([*words, "--help"])
    began = time.monotonic()
    done = run_forked(words)
    seconds = time.monotonic() - began
    assert done.returncode == 0, done.stderr
    while times:
        done = run_forked(list(map(str, arguments())), kill_after=RNG.uniform(0, seconds))
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        if done.returncode:
            times -= 1
            yield
