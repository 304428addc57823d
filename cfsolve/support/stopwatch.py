"""The time that counts against a time limit, which leaves out compiling and importing.

Either of those stalls every thread, so the whole process shares one stopwatch.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Stopwatch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses = 0
        self._paused_at = self._seconds_paused = 0.0

    def now(self) -> float:
        """Return seconds from an arbitrary start."""
        with self._lock:
            return (self._paused_at if self._pauses else time.perf_counter()) - self._seconds_paused

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._pauses:
                self._paused_at = time.perf_counter()
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    self._seconds_paused += time.perf_counter() - self._paused_at


STOPWATCH = _Stopwatch()
