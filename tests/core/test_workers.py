"""An interrupt must leave no work running, since its caller goes on to close the files that the work reads."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from colonycount.core.events import ignore
from colonycount.core.workers import in_order, meanwhile, side_by_side


def leave_at_once(work):
    with meanwhile(work):
        pass


@pytest.mark.parametrize(
    "hand_out",
    [lambda work: list(in_order(work, [1], 1)), leave_at_once, lambda work: list(side_by_side(work, [1, 2], ignore))],
    ids=["in order", "meanwhile", "side by side"],
)
def test_an_interrupt_as_work_is_handed_out_waits_for_that_work(hand_out, monkeypatch):
    begun, running, submit = threading.Semaphore(0), [], ThreadPoolExecutor.submit

    def work(*_):
        running.append(True)
        begun.release()
        time.sleep(0.05)
        running.pop()

    def submit_and_interrupt(*arguments):
        future = submit(*arguments)
        assert begun.acquire(timeout=60)
        signal.raise_signal(signal.SIGINT)
        return future

    monkeypatch.setattr(ThreadPoolExecutor, "submit", submit_and_interrupt)
    # A test run that was started in the background ignores interrupts.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            hand_out(work)
        assert not running and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
