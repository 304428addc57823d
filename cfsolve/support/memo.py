"""A small cache that threads can share."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Holds the latest `size` values, and pickles as empty."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[Hashable, T] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._size,)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the value for the key. If there is none, one thread makes it while the others wait."""
        value = self._values.get(key)
        if value is not None:
            return value
        with self._lock:
            if key not in self._values:
                value = make()
                if len(self._values) >= self._size:
                    del self._values[next(iter(self._values))]
                self._values[key] = value
            return self._values[key]
