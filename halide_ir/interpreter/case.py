"""Case files: the buffers and parameter values to run a program on."""

from __future__ import annotations

import json
import math
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from halide_ir.interpreter.api import MAX_MEMORY
from halide_ir.interpreter.errors import InputError
from halide_ir.interpreter.runtime.arrays import ELEMENT_TYPES, dtype_of
from halide_ir.interpreter.runtime.calls import scalar
from halide_ir.interpreter.runtime.memory import size_of
from halide_ir.interpreter.scalars.floats import to_bits
from halide_ir.types import INT32, Kind, Type

if TYPE_CHECKING:
    from numpy.typing import NDArray

_VERSION = 1
_SPECIAL_FLOATS = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}
_MAX_DIMENSIONS = 32
_FLOAT_STEPS = 8
"""Random floats are multiples of an eighth, so that most sums of them are exact."""


@dataclass(frozen=True)
class BufferSpec:
    type: Type
    shape: tuple[int, ...]
    """Dimension 0 first."""
    is_output: bool
    range: tuple[Any, Any]
    values: tuple[Any, ...] | None


@dataclass(frozen=True)
class Case:
    description: str
    buffers: Mapping[str, BufferSpec]
    params: tuple[Mapping[str, Any], ...]
    """One entry for each run."""

    @property
    def types(self) -> dict[str, Type]:
        return {name: spec.type for name, spec in self.buffers.items()}

    def arrays(self, seed: int = 0) -> dict[str, NDArray[Any]]:
        """Each buffer's `values`, or else random ones that depend on its name and the seed."""
        return {name: _fill(spec, f"{seed} {name}") for name, spec in self.buffers.items()}


def _fill(spec: BufferSpec, key: str) -> NDArray[Any]:
    import numpy as np

    (low, high), count = spec.range, math.prod(spec.shape)
    random = np.random.default_rng(zlib.crc32(key.encode(errors="replace")))
    values: Any = spec.values
    if values is None and spec.type.is_float:
        share = random.random(count)
        drawn = (low * (1 - share) + high * share).clip(low, high)
        values = (drawn - np.fmod(drawn, 1 / _FLOAT_STEPS)).clip(low, high)
    elif values is None:
        wide = np.int64 if spec.type.kind is Kind.INT else np.uint64
        values = random.integers(low, high, count, wide, endpoint=True)
    if spec.type.kind is Kind.BFLOAT:
        values = [to_bits(spec.type, spec.type.round(value)) for value in values]
    return np.array(values, dtype_of(spec.type)).reshape(spec.shape[::-1])


def load_case(path: str | os.PathLike[str]) -> Case:
    """Read a case file. Raises `InputError`, which names the file and the part at fault."""
    try:
        document = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
        return _case(document)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}:{error.colno}: bad JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: this is not a JSON file that can be read") from None
    except InputError as error:
        raise InputError(f"{path}: {error.reason}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        _require(key not in fields, f'"{key}" is given twice')
        fields[key] = value
    return fields


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)


def _check_keys(fields: Any, allowed: tuple[str, ...], owner: str) -> None:
    _require(isinstance(fields, dict), f"{owner} must be an object")
    for key in fields:
        _require(key in allowed, f'{owner} has the unknown key "{key}"; use {", ".join(allowed)}')


def _case(document: Any) -> Case:
    version = document.get("version", _VERSION) if isinstance(document, dict) else _VERSION
    _require(version == _VERSION, f"version {version!r} is not supported, only {_VERSION}")
    _check_keys(document, ("version", "description", "buffers", "params"), "the case")
    buffers, params = document.get("buffers", {}), document.get("params", [{}])
    _require(isinstance(buffers, dict), '"buffers" must be an object, with a key for each name')
    _require(
        isinstance(params, list) and params and all(isinstance(entry, dict) for entry in params),
        '"params" must be a list with an object for each run, such as [{"n": 4}] or [{}]',
    )
    specs = {name: _buffer(fields, f"buffer {name}") for name, fields in buffers.items()}
    size = 0
    for name, spec in specs.items():
        size += math.prod(spec.shape) * size_of(spec.type)
        _require(size <= MAX_MEMORY, f"buffer {name} takes the case over {MAX_MEMORY} bytes")
    runs = tuple(
        {name: _number(v, f"parameter {name} of entry {at}") for name, v in entry.items()}
        for at, entry in enumerate(params, start=1)
    )
    return Case(str(document.get("description", "")), specs, runs)


def _number(value: Any, what: str) -> Any:
    value = _SPECIAL_FLOATS.get(value, value) if isinstance(value, str) else value
    _require(isinstance(value, int | float), f"{what} is {value!r}, which is not a number")
    return value


def _buffer(fields: Any, owner: str) -> BufferSpec:
    _check_keys(fields, ("type", "shape", "role", "range", "values"), owner)
    for key in ("type", "shape"):
        _require(key in fields, f'{owner} has no "{key}"')
    name, shape, role = fields["type"], fields["shape"], fields.get("role", "input")
    element = ELEMENT_TYPES.get("bool" if name == "uint1" else str(name))
    if element is None:
        raise InputError(f"{owner} has the type {name!r}; use one of {', '.join(ELEMENT_TYPES)}")
    _require(
        isinstance(shape, list)
        and len(shape) <= _MAX_DIMENSIONS
        and all(type(extent) is int and extent >= 0 for extent in shape)
        and INT32.holds(math.prod(filter(None, shape))),
        f"{owner} has the shape {shape!r}; use a list of extents whose product fits int32",
    )
    _require(role in ("input", "output"), f'{owner} has the role {role!r}; use "input" or "output"')

    def numbers(key: str, count: int) -> tuple[Any, ...] | None:
        if key not in fields:
            return None
        given, what = fields[key], f'an item of "{key}" of {owner}'
        _require(isinstance(given, list), f'"{key}" of {owner} must be a list')
        _require(len(given) == count, f'"{key}" of {owner} has {len(given)} items, not {count}')
        return tuple(scalar(_number(item, what), element, what) for item in given)

    low, high = numbers("range", 2) or _default_range(element)
    _require(-math.inf < low <= high < math.inf, f"{owner} has an empty or infinite range")
    values = numbers("values", math.prod(shape))
    return BufferSpec(element, tuple(shape), role == "output", (low, high), values)


def _default_range(element: Type) -> tuple[int, int]:
    """Small, so that int32 arithmetic on the values does not overflow."""
    if element.is_float:
        return -2, 2
    return (-9, 9) if element.kind is Kind.INT else (0, min(element.highest, 255))
