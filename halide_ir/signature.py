"""What a program needs from its caller."""

from __future__ import annotations

from typing import NamedTuple

from halide_ir.bindings import free_buffers, free_variables, unshadow
from halide_ir.nodes import Load, Stmt, Store, Variable
from halide_ir.traversal import walk
from halide_ir.types import INT32, Kind, Type

_DESCRIPTOR = ".buffer"


class Signature(NamedTuple):
    """Each part is in order of first use."""

    parameters: dict[str, Type]
    buffers: dict[str, Type]
    """The element type of each buffer that is accessed and not bound."""
    descriptors: tuple[str, ...]
    """The buffers whose descriptor, `NAME.buffer`, is used."""


def signature(stmt: Stmt) -> Signature:
    variables, accessed = free_variables(stmt), free_buffers(stmt)
    parameters: dict[str, Type] = {}
    buffers: dict[str, Type] = {}
    descriptors: list[str] = []
    for node in walk(unshadow(stmt)):  # A binding may give a free name another type.
        if isinstance(node, Load | Store) and node.buffer in accessed:
            element = (node if isinstance(node, Load) else node.value).type.element
            buffers.setdefault(node.buffer, INT32 if element.kind is Kind.OPAQUE else element)
        elif isinstance(node, Variable) and node.name in variables:
            if node.type.is_handle and node.name.endswith(_DESCRIPTOR):
                descriptors.append(node.name.removesuffix(_DESCRIPTOR))
            elif not (node.type.is_handle and node.name in accessed):
                parameters.setdefault(node.name, node.type)
    return Signature(parameters, buffers, tuple(dict.fromkeys(descriptors)))
