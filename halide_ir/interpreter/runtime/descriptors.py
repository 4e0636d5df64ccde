"""Buffer descriptors (`halide_buffer_t`), and the calls that read and write them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from halide_ir.interpreter.errors import IntegerOverflow, OutOfBounds, UndefinedBehaviour
from halide_ir.interpreter.runtime.memory import NULL, Memory, size_of
from halide_ir.interpreter.scalars.operators import Function
from halide_ir.types import INT32, KINDS_BY_CODE, Type, type_from_code

DESCRIPTOR_SIZE = 56
_HOST_DIRTY, _DEVICE_DIRTY = 1, 2
_ONE_LANE = 1 << 16


def type_code(element: Type) -> int:
    """The low 16 bits of what `_halide_buffer_get_type` gives."""
    return KINDS_BY_CODE.index(element.kind) + (element.bits << 8)


class Dimension(NamedTuple):
    min: int
    extent: int
    stride: int


@dataclass
class Descriptor:
    element: Type
    dims: list[Dimension] = field(default_factory=list)
    host: int = NULL
    device: int = 0
    interface: int = NULL
    flags: int = 0

    @property
    def is_bounds_query(self) -> bool:
        return not self.host and not self.device

    def dim(self, index: int) -> Dimension:
        if not 0 <= index < len(self.dims):
            raise OutOfBounds(f"a buffer of {len(self.dims)} dimensions has no dimension {index}")
        return self.dims[index]


class Descriptors:
    """The `_halide_buffer_*` calls. Each takes the address of a descriptor first."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.functions: dict[str, Function] = {
            f"_halide_buffer_{name}": self._on_descriptor(read)
            for name, read in {**_FIELDS, "get_shape": self._shape}.items()
        }
        self.functions |= {
            "_halide_buffer_init": self._init,
            "_halide_buffer_init_from_buffer": self._copy,
            "_halide_buffer_crop": self._crop,
            "_halide_buffer_set_bounds": self._set_bounds,
            "_halide_buffer_set_host_dirty": self._flag_setter(_HOST_DIRTY),
            "_halide_buffer_set_device_dirty": self._flag_setter(_DEVICE_DIRTY),
            "halide_device_and_host_malloc": self._allocate,
        }

    def _at(self, address: int) -> Descriptor:
        return self._memory.payload(address, Descriptor, "a buffer descriptor")

    def _on_descriptor(self, read: Function) -> Function:
        return lambda address, *args: read(self._at(address), *args)

    def _put(self, address: int, descriptor: Descriptor) -> int:
        self._memory.region(address).payload = descriptor
        return address

    def _fields(self, address: int, count: int) -> Sequence[Any]:
        fields = self._memory.payload(address, tuple, "a struct") if count else ()
        if len(fields) < count:
            raise OutOfBounds(f"a struct of {len(fields)} fields is read as one of {count}")
        return fields[:count]

    def _shape(self, buffer: Descriptor) -> int:
        fields = tuple(value for dim in buffer.dims for value in (*dim, 0))
        return self._memory.hold("struct", fields, 4 * len(fields))

    def _init(
        self,
        address: int,
        _shape_memory: int,
        host: int,
        device: int,
        interface: int,
        code: int,
        bits: int,
        dimensions: int,
        shape: int,
        flags: int,
    ) -> int:
        element = type_from_code(code, bits)
        if element is None:
            raise UndefinedBehaviour(f"no type has code {code} and {bits} bits")
        fields = self._fields(shape, 4 * dimensions)
        dims = [Dimension(*fields[at : at + 3]) for at in range(0, len(fields), 4)]
        return self._put(address, Descriptor(element, dims, host, device, interface, flags))

    def _copy(self, address: int, _shape_memory: int, source: int) -> int:
        original = self._at(source)
        return self._put(address, replace(original, dims=list(original.dims)))

    def _crop(self, address: int, _shape_memory: int, source: int, mins: int, extents: int) -> int:
        whole = self._at(source)
        count = len(whole.dims)
        spans = zip(self._fields(mins, count), self._fields(extents, count), strict=True)
        dims, host = [], whole.host
        for old, (low, extent) in zip(whole.dims, spans, strict=True):
            dims.append(Dimension(low, extent, old.stride))
            host += (low - old.min) * old.stride * size_of(whole.element)
        return self._put(address, replace(whole, dims=dims, host=whole.host and host))

    def _set_bounds(self, address: int, index: int, low: int, extent: int) -> int:
        if address:
            buffer = self._at(address)
            buffer.dims[index] = buffer.dim(index)._replace(min=low, extent=extent)
        return address

    def _flag_setter(self, flag: int) -> Function:
        def set_flag(address: int, on: int) -> int:
            buffer = self._at(address)
            buffer.flags = buffer.flags | flag if on else buffer.flags & ~flag
            return 0

        return set_flag

    def _allocate(self, address: int, _interface: int) -> int:
        buffer = self._at(address)
        count = 1 + sum(max(dim.extent - 1, 0) * abs(dim.stride) for dim in buffer.dims)
        buffer.host = self._memory.allocate("host", buffer.element, count)
        return 0


def _last_coordinate(buffer: Descriptor, index: int) -> int:
    low, extent, _ = buffer.dim(index)
    if not INT32.holds(low + extent - 1):
        raise IntegerOverflow(f"{low} + {extent} - 1 overflows int32")
    return low + extent - 1


_FIELDS: dict[str, Callable[..., Any]] = {
    "get_min": lambda buffer, index: buffer.dim(index).min,
    "get_max": _last_coordinate,
    "get_extent": lambda buffer, index: buffer.dim(index).extent,
    "get_stride": lambda buffer, index: buffer.dim(index).stride,
    "get_host": lambda buffer: buffer.host,
    "get_type": lambda buffer: type_code(buffer.element) + _ONE_LANE,
    "get_dimensions": lambda buffer: len(buffer.dims),
    "get_device": lambda buffer: buffer.device,
    "get_device_interface": lambda buffer: buffer.interface,
    "get_host_dirty": lambda buffer: bool(buffer.flags & _HOST_DIRTY),
    "get_device_dirty": lambda buffer: bool(buffer.flags & _DEVICE_DIRTY),
    "is_bounds_query": lambda buffer: buffer.is_bounds_query,
}
