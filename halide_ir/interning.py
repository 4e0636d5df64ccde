"""Immutable records that exist once per value, so that `==` is identity and hashing is O(1)."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, dataclass_transform

_DERIVED = object()
_lock = threading.RLock()


class _Entry(weakref.ref[Any]):
    __slots__ = ("key", "table")
    key: tuple[object, ...]
    table: dict[tuple[object, ...], _Entry]


def _forget(entry: _Entry, lock: Any = _lock) -> None:
    # The default keeps this working while the interpreter shuts down.
    with lock:
        if entry.table.get(entry.key) is entry:
            del entry.table[entry.key]


def derived(*, init: Literal[False] = False) -> Any:
    """Declare an attribute that the record works out for itself, and that is no argument."""
    return _DERIVED


def setter(cls: type, name: str) -> Callable[[Any, Any], None]:
    """`initialise` for one attribute, at half the cost."""
    return getattr(cls, name).__set__  # type: ignore[no-any-return]


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(derived,))
class _InternedClass(type):
    """Turns annotations into slots and constructor arguments, as `dataclass` does."""

    def __new__(mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> type:
        annotations = namespace.get("__annotations__", {})
        declared = [key for key, hint in annotations.items() if "ClassVar" not in str(hint)]
        values = {key: namespace.pop(key) for key in declared if key in namespace}
        own_fields = [key for key in declared if values.get(key) is not _DERIVED]
        new_slots = [key for key in declared if not any(hasattr(base, key) for base in bases)]
        namespace["__slots__"] = (*namespace.get("__slots__", ()), *new_slots)
        cls: Any = super().__new__(mcs, name, bases, namespace)
        inherited = getattr(cls, "__match_args__", ())
        cls.__match_args__ = (*inherited, *own_fields)  # type: ignore[misc]
        cls._defaults = cls._defaults | {key: values[key] for key in own_fields if key in values}
        cls._table = {}  # With one to a class, the arguments serve as the key without a copy.
        cls._setters = tuple(setter(cls, key) for key in cls.__match_args__)
        return cls  # type: ignore[no-any-return]

    if not TYPE_CHECKING:  # Type checkers use the signature that the fields declare.

        def __call__(cls, *fields, **named):
            if named or len(fields) != len(cls.__match_args__):
                fields = _complete(cls, fields, named)
            if cls._key is None:
                key = fields
            else:
                fields, key = cls._key(fields)
            try:
                entry = cls._table.get(key)
            except TypeError as error:
                hint = "a tuple for a list, and its .expr for a Term"
                raise TypeError(f"{cls.__name__} was given an {error}; pass {hint}") from None
            if entry is not None and (record := entry()) is not None:
                return record
            return _create(cls, fields, key)


def _complete(cls: Any, given: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
    missing = cls.__match_args__[len(given) :]
    values = cls._defaults | named
    if len(given) > len(cls.__match_args__) or not named.keys() <= set(missing) <= values.keys():
        raise TypeError(f"{cls.__name__} takes the arguments {', '.join(cls.__match_args__)}")
    return (*given, *[values[name] for name in missing])


def _create(cls: Any, fields: tuple[Any, ...], key: tuple[object, ...]) -> Any:
    record = object.__new__(cls)
    record._fill(fields)
    entry = _Entry(record, _forget)
    entry.key = key
    entry.table = table = cls._table
    if table.setdefault(key, entry) is entry:
        return record
    # Another thread has made the same record in the meantime, or is about to forget it.
    with _lock:
        while (other := table.setdefault(key, entry)) is not entry:
            if (rival := other()) is not None:
                return rival
            _forget(other)
    return record


initialise = object.__setattr__
"""Sets a `derived` attribute."""


class Interned(metaclass=_InternedClass):
    """Base of types and nodes. A record is forgotten when nothing refers to it."""

    __slots__ = ("__weakref__",)
    _defaults: ClassVar[dict[str, Any]] = {}
    _setters: ClassVar[tuple[Callable[[Any, Any], None], ...]]
    # Optionally maps the arguments to their canonical form and to the key that identifies it.
    _key: ClassVar[Any] = None

    def _fill(self, fields: tuple[Any, ...]) -> None:
        for at, set_field in enumerate(self._setters):
            set_field(self, fields[at])
        self._finish()

    def _finish(self) -> None:
        """Check the fields and set the derived attributes. Runs once per value."""

    @property
    def fields(self) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        names: tuple[str, ...] = self.__match_args__
        return {name: getattr(self, name) for name in names}

    def replace(self, **changes: Any) -> Self:
        """This record with some fields changed."""
        return type(self)(*(self.fields | changes).values())

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; use .replace({name}=...)")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.fields.values())

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self
