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

    @property
    def table(self) -> dict[Any, T]:
        if len(self._table) > _CAPACITY:
            self._table = {}
        return self._table
