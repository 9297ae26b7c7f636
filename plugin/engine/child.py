"""A child process whose output can be followed from any thread.

It is not a `QProcess`. PyQt starts one while it holds Python's lock, and Qt then waits for a lock of its own, which the
main thread may hold while it waits for Python's. QGIS would freeze for good.
"""

from __future__ import annotations

import subprocess  # nosec B404
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from io import BufferedReader
from typing import IO

_KEPT_ERROR_BYTES = 8000
# A program that the child started may hold its pipes open after it has ended.
_LAST_WORDS_SECONDS = 2
_WINDOWS_EXCEPTIONS = range(0x80000000, 0xD0000000)


class Child:
    """A running program. Threads serve its pipes, since Windows cannot wait on several.

    Attributes:
        errors: The end of its standard error so far.
    """

    def __init__(self, words: Sequence[str], variables: Mapping[str, str] | None = None, given: bytes = b"") -> None:
        """Start it with no console window, and with `given` as its standard input.

        Raises:
            OSError: It cannot be started.
        """
        self._process = subprocess.Popen(  # nosec B603
            words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=tempfile.gettempdir(),
            env=variables,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.errors, self._lines = b"", deque[bytes]()
        self._threads = [
            threading.Thread(target=self._give, args=[self._process.stdin, given], daemon=True),
            threading.Thread(target=self._read_lines, args=[self._process.stdout], daemon=True),
            threading.Thread(target=self._read_errors, args=[self._process.stderr], daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    @property
    def code(self) -> int:
        """Its exit status, or the signal that ended it."""
        return abs(self._process.wait())

    @property
    def has_crashed(self) -> bool:
        """Whether a signal or an exception ended it."""
        return self._process.wait() < 0 or self.code in _WINDOWS_EXCEPTIONS

    def ends_within(self, seconds: float) -> bool:
        """Wait for it, and say whether it has ended. All that it printed has then arrived."""
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False
        while self._threads:
            self._threads.pop().join(_LAST_WORDS_SECONDS)
        return True

    def new_lines(self) -> Iterator[str]:
        """Yield the whole lines that it has printed since the last call."""
        while self._lines:
            yield self._lines.popleft().decode(errors="replace").rstrip()

    def kill(self) -> None:
        """End it, if it is still running."""
        self._process.kill()
        self._process.wait()

    def _give(self, pipe: IO[bytes], given: bytes) -> None:
        # A child that fails at once never reads it.
        with suppress(OSError), pipe:
            pipe.write(given)

    def _read_lines(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                # A child that is killed may leave half a line.
                if line.endswith(b"\n"):
                    self._lines.append(line)

    def _read_errors(self, pipe: BufferedReader) -> None:
        with pipe:
            while piece := pipe.read1():
                # The bootstrap writes zeros to learn whether QGIS is still there.
                self.errors = (self.errors + piece.replace(b"\0", b""))[-_KEPT_ERROR_BYTES:]
