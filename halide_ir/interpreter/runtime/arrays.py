"""NumPy arrays into and out of memory. NumPy is imported only when there is an array."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from halide_ir.interpreter.errors import InputError, OutOfBounds
from halide_ir.interpreter.runtime.descriptors import Descriptor, Dimension
from halide_ir.interpreter.runtime.memory import Memory, Region, size_of
from halide_ir.types import BFloat, Bool, Float, Int, Kind, Type, UInt

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

ELEMENT_TYPES: dict[str, Type] = {
    "bool": Bool(),
    **{str(make(bits)): make(bits) for make in (Int, UInt) for bits in (8, 16, 32, 64)},
    **{str(Float(bits)): Float(bits) for bits in (16, 32, 64)},
    "bfloat16": BFloat(),
}


@dataclass
class ExternBuffer:
    """A buffer, as an extern function sees it."""

    dims: list[Dimension]
    """Min, extent and stride, from dimension 0 on. Answer a bounds query by changing them."""
    array: NDArray[Any] | None
    """A writable view, whose last axis is dimension 0. None in a bounds query."""


def dtype_of(element: Type) -> np.dtype[Any]:
    """NumPy has no bfloat16: its bits are held as uint16, with a note in the dtype."""
    import numpy as np

    if element.kind is Kind.BFLOAT:
        return np.dtype("uint16", metadata={"type": "bfloat16"})
    return np.dtype("bool" if element.is_bool else "uint64" if element.is_handle else str(element))


def copy_in(memory: Memory, name: str, array: NDArray[Any]) -> Descriptor:
    """Describe a dense copy of `array`, with every min at 0."""
    import numpy as np

    if not isinstance(array, np.ndarray):
        raise InputError(f"buffer {name} is a {type(array).__name__}, not a NumPy array")
    notes: Any = array.dtype.metadata or {}
    element = ELEMENT_TYPES.get(notes.get("type", array.dtype.name))
    if element is None or not array.dtype.isnative:
        raise InputError(f"buffer {name} has the dtype {array.dtype}, which the IR does not have")
    memory.reserve(array.nbytes, f"buffer {name}")
    dims, stride = [], 1
    for extent in reversed(array.shape):
        dims.append(Dimension(0, extent, stride))
        stride *= extent
    host = memory.add(Region(name, bytearray(array.tobytes()), element, is_input=True))
    return Descriptor(element, dims, host)


def view_of(memory: Memory, buffer: Descriptor) -> NDArray[Any]:
    import numpy as np

    region, size = memory.region(buffer.host), size_of(buffer.element)
    try:
        return np.ndarray(
            [dim.extent for dim in reversed(buffer.dims)],
            dtype_of(buffer.element),
            region.data,
            memory.offset(buffer.host),
            [dim.stride * size for dim in reversed(buffer.dims)],
        )
    except (ValueError, TypeError):
        raise OutOfBounds(f"the shape {buffer.dims} does not fit in {region.name}") from None
