"""A cache for functions of a node alone."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

T = TypeVar("T")
_CAPACITY = 20_000


class Memo(Generic[T]):
    """Hands out a table to pass to `fold`, and starts a new one when it is full.

    A full table is replaced and not cleared, since another thread may be folding into it.
    """

    def __init__(self) -> None:
        self._table: dict[Any, T] = {}
        self._capacity, self._last_size = _CAPACITY, 0

    @property
    def table(self) -> dict[Any, T]:
        size = len(self._table)
        if size != self._last_size:
            # There is always room for the largest single fold, or each use would repeat it.
            self._capacity = max(self._capacity, 2 * (size - self._last_size))
            self._last_size = size
            if size > self._capacity:
                self._table, self._capacity, self._last_size = {}, _CAPACITY, 0
        return self._table
