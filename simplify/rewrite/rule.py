"""Rewrite rules as data: one entry is matched, printed and proved."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from halide_ir.bindings import free_variables
from halide_ir.nodes import (
    TRUE,
    Broadcast,
    Call,
    Cast,
    Expr,
    IntImm,
    Node,
    Purity,
    Variable,
    constant,
    constant_value,
)
from halide_ir.term import Operand, Term, as_expr
from halide_ir.traversal import fold, walk
from halide_ir.types import BOOL, EXACT, INT32, INT64, BFloat, Float, Int, Type, UInt
from simplify.integers.exact import exact
from simplify.integers.intervals import constant_bounds
from simplify.operations import COMMUTATIVE, operation_of
from simplify.rewrite.notation import written

NON_WRAPPING = (INT32, INT64)
INTEGERS = (*NON_WRAPPING, Int(8), Int(16), UInt(8), UInt(16), UInt(32), UInt(64))
FLOATS = (Float(16), Float(32), Float(64), BFloat())
NUMBERS = (*INTEGERS, *FLOATS)

ANY = EXACT
"""In a pattern, this stands for the one type at which the rule is applied."""

_NAMED_CONSTANTS: dict[str, Callable[[Type], float]] = {
    "lowest": lambda of: -math.inf if of.is_float else of.lowest,
    "highest": lambda of: math.inf if of.is_float else of.highest,
    "all_ones": lambda of: of.wrap(-1),
    "minus_zero": lambda of: -0.0,
}


def wildcards(names: str) -> tuple[Term, ...]:
    """Pattern variables. `c0`, `c1`, ... match constants; `p`, `q` and `r` match conditions.

    Any other name matches any expression of the type at which the rule is applied.
    """
    return tuple(Term(Variable(BOOL if n in ("p", "q", "r") else ANY, n)) for n in names.split())


def named_constant(name: str) -> Term:
    return Term(Call(ANY, name, (), Purity.PURE))


def folded(term: Term) -> Term:
    """On a right side: the value of a term of constants. If it does not fit, the rule passes."""
    return Term(Call(ANY, "folded", (term.expr,), Purity.PURE))


def _is_constant_wildcard(name: str) -> bool:
    return name[0] == "c" and name[1:].isdigit()


class Match(NamedTuple):
    values: Mapping[str, Expr]
    element: Type | None
    """What ANY stands for."""
    lanes: int


class Rule:
    """Rewrites `before` to `after` at each of `types`, in every lane, where `when` is known.

    `when` is about the exact values of the wildcards, so nothing in it wraps or overflows.
    Commutative operators match either way round. A rule is sound if, wherever `when` holds and
    `before` is defined, `after` is defined and equal. `relaxed` marks a rule that on floats holds
    only for finite values, up to the sign of zero.
    """

    def __init__(
        self,
        name: str,
        before: Term,
        after: Operand,
        *,
        when: Term | None = None,
        types: Collection[Type] = NON_WRAPPING,
        relaxed: bool = False,
    ) -> None:
        if not isinstance(before, Term) or not isinstance(when, Term | None):
            raise TypeError(f'rule "{name}" needs its left side and `when` built from wildcards')
        self.name = name
        self.before = before.expr
        self.after = as_expr(after, self.before.type)
        self.when = TRUE if when is None else when.expr
        self.types = tuple(types)
        self.relaxed = relaxed
        self._needs = {_shape(part) for part in self.before.children if not _is_anything(part)}
        if self.after.type is not self.before.type or self.when.type is not BOOL:
            raise ValueError(
                f'rule "{name}" needs two sides of one type, and a condition as `when`'
            )
        if not self.before.children:
            raise ValueError(f'rule "{name}" needs an operation on its left side')
        used = free_variables(self.after) | free_variables(self.when)
        if unbound := sorted(used - free_variables(self.before)):
            raise ValueError(f'rule "{name}" uses {unbound[0]}, which its left side does not bind')
        if not self.types or not all(of in (*NUMBERS, BOOL) for of in self.types):
            raise ValueError(
                f'rule "{name}" needs scalar number types, such as Int(32), as `types`'
            )
        computed = [self.when, *[n for n in walk(self.after) if operation_of(n) == "folded"]]
        if any(of.is_float for of in self.types) and any(
            node.type is ANY for term in computed for node in walk(term) if isinstance(node, Expr)
        ):
            raise ValueError(f'rule "{name}" is on floats, but `when` and `folded` need integers')

    def __repr__(self) -> str:
        guard = "" if self.when is TRUE else f"   when {written(self.when)}"
        return f"{written(self.before)}  ->  {written(self.after)}{guard}"

    @property
    def wildcards(self) -> list[Variable]:
        return [node for node in walk(self.before) if isinstance(node, Variable)]

    def apply(self, subject: Expr, is_known: Callable[[Expr], bool]) -> Expr | None:
        """The rewritten `subject`, which has no effects, or None if the rule does not apply."""
        if self._needs and not self._needs.issubset(map(_shape, subject.children)):
            return None
        for match in self._match(self.before, subject, Match({}, None, subject.type.lanes)):
            if self.when is TRUE or is_known(self.guard(match)):
                try:
                    return instantiate(self.after, match)
                except OverflowError:
                    continue
        return None

    def guard(self, match: Match) -> Expr:
        return _in_exact_terms(self.when, match)

    def _match(self, pattern: Expr, subject: Expr, match: Match) -> Iterator[Match]:
        if subject.type.lanes != match.lanes:
            return
        element = subject.type.element
        if pattern.type is ANY and match.element is None and element in self.types:
            match = Match(match.values, element, match.lanes)
        if element is not (match.element if pattern.type is ANY else pattern.type):
            return
        if isinstance(pattern, Variable):
            if _is_constant_wildcard(pattern.name) and constant_value(subject) is None:
                return
            if match.values.get(pattern.name, subject) is subject:
                yield Match({**match.values, pattern.name: subject}, match.element, match.lanes)
        elif not pattern.children:
            if constant_value(subject) is not None and subject is _literal(pattern, subject.type):
                yield match
        elif operation_of(pattern) == operation_of(subject):
            yield from self._match_all(pattern.children, subject.children, match)
            if operation_of(pattern) in COMMUTATIVE:
                yield from self._match_all(pattern.children, subject.children[::-1], match)

    def _match_all(
        self, patterns: Sequence[Any], subjects: Sequence[Any], match: Match
    ) -> Iterator[Match]:
        if not patterns or not subjects:
            yield from [match] if len(patterns) == len(subjects) else []
            return
        for first in self._match(patterns[0], subjects[0], match):
            yield from self._match_all(patterns[1:], subjects[1:], first)


def _is_anything(pattern: Node) -> bool:
    return isinstance(pattern, Variable) and not _is_constant_wildcard(pattern.name)


def _shape(node: Node) -> object:
    """What a pattern's operand must share with any operand that it matches."""
    return operation_of(node) if node.children and type(node) is not Broadcast else "leaf"


def _literal(pattern: Expr, of_type: Type) -> Expr | None:
    is_named = isinstance(pattern, Call)
    value = _NAMED_CONSTANTS[pattern.name](of_type) if is_named else constant_value(pattern)  # type: ignore[attr-defined]
    assert value is not None
    return constant(of_type, value) if of_type.is_float or of_type.holds(int(value)) else None


def _constant_fold(term: Expr, of_type: Type) -> Expr | None:
    value = constant_bounds(exact(term)).value
    return None if value is None or not of_type.holds(value) else constant(of_type, value)


def instantiate(
    pattern: Expr, match: Match, fold_to: Callable[[Expr, Type], Expr | None] = _constant_fold
) -> Expr:
    """The pattern with its wildcards filled in. Raises OverflowError if a constant does not fit."""

    def combine(node: Expr, parts: list[Expr]) -> Expr:
        if isinstance(node, Variable):
            return match.values[node.name]
        of_type = (match.element or INT32 if node.type is ANY else node.type).with_lanes(
            match.lanes
        )
        if parts:
            return _rebuild(node, parts, of_type)
        if operation_of(node) == "folded":
            result = fold_to(_in_exact_terms(node.args[0], match), of_type)  # type: ignore[attr-defined]
        else:
            result = _literal(node, of_type)
        if result is None:
            raise OverflowError(f"{node} does not fit {of_type}")
        return result

    return fold(pattern, combine, lambda n: () if operation_of(n) == "folded" else n.children)


def _in_exact_terms(pattern: Expr, match: Match) -> Expr:
    def combine(node: Expr, parts: list[Expr]) -> Expr:
        of_type = node.type.with_lanes(match.lanes)
        if isinstance(node, Variable):
            value = match.values[node.name]
            return Cast(of_type, value) if node.type is ANY else value
        if isinstance(node, IntImm):
            return constant(of_type, node.value)
        if not parts:
            return Cast(of_type, instantiate(node, match))
        return _rebuild(node, parts, of_type)

    return fold(pattern, combine)


def _rebuild(node: Expr, parts: list[Expr], of_type: Type) -> Expr:
    if isinstance(node, Call):
        return node.replace(type=of_type, args=tuple(parts))
    return Cast(of_type, parts[0]) if isinstance(node, Cast) else node.with_children(parts)
