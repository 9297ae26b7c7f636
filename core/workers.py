"""Doing many things at once, in order and in bounded memory."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from .errors import ColonyCountError
from .events import Caution, Progress, Report

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_MOST_WORKERS = 4
# While one mosaic's files are written, the next ones keep the network busy.
_SIDE_BY_SIDE = 3
_WAKE_SECONDS = 0.2


def cores() -> int:
    """Return how many cores this process may use, which on a cluster is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers() -> int:
    """Return how many blocks to work on at once. Each holds its own memory, so further cores share a block."""
    return min(cores(), _MOST_WORKERS)


@cache
def _shared_pool(threads: int, team: str) -> ThreadPoolExecutor:
    """Return a team's threads, which last: a new thread opens PROJ's database again for its first raster.

    Mosaics that are counted side by side share them, which bounds the memory.
    """
    return ThreadPoolExecutor(threads, team)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back an interrupt while work is handed to a pool and noted.

    Work that is not noted is not waited for, and GDAL crashes if a file is closed while another thread reads it.
    """
    own = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    signals, held = [one for one in own if signal.getsignal(one) is signal.default_int_handler], list[int]()
    try:
        for one in signals:
            signal.signal(one, lambda number, _: held.append(number))
        yield
    finally:
        for one in signals:
            signal.signal(one, signal.default_int_handler)
    if held:
        raise KeyboardInterrupt


@contextmanager
def meanwhile(work: Callable[[], Answer]) -> Iterator[Future[Answer]]:
    """Do some work on another thread. Leaving waits for it."""
    begun: list[Future[Answer]] = []
    try:
        with _uninterrupted():
            begun.append(_shared_pool(2 * _SIDE_BY_SIDE, "meanwhile").submit(work))
        yield begun[0]
    finally:
        wait(begun)


def in_order(
    work: Callable[[Item], Answer], items: Iterable[Item], threads: int, team: str = "blocks"
) -> Generator[Answer, None, None]:
    """Yield the answer for each item, working on a few ahead. Closing it waits for those that have begun.

    Work that a team's threads wait for needs another `team`.
    """
    pending: deque[Future[Answer]] = deque()
    try:
        for item in items:
            with _uninterrupted():
                pending.append(_shared_pool(threads, team).submit(work, item))
            if len(pending) > 2 * threads:
                yield pending[0].result()
                pending.popleft()
        while pending:
            yield pending[0].result()
            pending.popleft()
    finally:
        wait([future for future in pending if not future.cancel()])


def side_by_side(
    job: Callable[[Item, Report], Answer], items: Sequence[Item], report: Report, in_turn: bool = False
) -> Generator[Answer | ColonyCountError, None, None]:
    """Run a few jobs at a time under one progress bar. One that fails gives its error, and the rest go on."""
    done, stopped = [0.0] * len(items), threading.Event()

    def run(index: int) -> Answer | ColonyCountError:
        def report_part(event: Progress | Caution) -> None:
            if stopped.is_set():
                raise KeyboardInterrupt
            if isinstance(event, Progress):
                done[index] = event.fraction
                event = Progress(event.message, sum(done) / len(done))
            report(event)

        try:
            return job(items[index], report_part)
        except ColonyCountError as error:
            return error
        finally:
            done[index] = 1

    if in_turn or len(items) == 1:
        # On the caller's own thread, an interrupt takes effect at once.
        yield from map(run, range(len(items)))
        return
    pool = ThreadPoolExecutor(_SIDE_BY_SIDE)
    try:
        with _uninterrupted():
            futures = [pool.submit(run, index) for index in range(len(items))]
        for future in futures:
            # On Windows, an interrupt is only noticed between waits.
            while not future.done():
                wait([future], _WAKE_SECONDS)
            yield future.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
