"""The expression parser: operator precedence, with nesting kept off Python's stack."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from halide_ir import nodes as ir
from halide_ir.nodes import Expr
from halide_ir.text.dialect import BIT_OPERATORS, Spelling
from halide_ir.text.errors import MAX_EXPRESSION_DEPTH, ParseError
from halide_ir.text.literals import LITERAL_WORDS, float_value, string_value, type_named
from halide_ir.text.reader.calls import call_like_operand, recipe
from halide_ir.text.reader.inference import (
    Element,
    Inference,
    Pending,
    Term,
    Unknown,
    element_of,
    unify,
)
from halide_ir.text.reader.scope import Scope, Storage
from halide_ir.text.reader.tokens import END, Site, Tokens, is_word
from halide_ir.traversal import Recursion, fold, run
from halide_ir.types import BOOL, INT32, Float, Int, IRTypeError, Type, UInt

_SHIFTS = {"<<": "shift_left", ">>": "shift_right"}
_BUILDERS: dict[str, Callable[..., Expr]] = {
    **{
        node.symbol: node
        for group in (ir.Arithmetic, ir.Comparison, ir.Logical)
        for node in group.__subclasses__()
    },
    **{symbol: partial(call_like_operand, name) for name, symbol in BIT_OPERATORS.items()},
    **{symbol: partial(call_like_operand, name) for symbol, name in _SHIFTS.items()},
}
_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: rank for rank, ops in enumerate(_LOOSEST_FIRST, 1) for op in ops.split()}
_COMPARISONS = frozenset(["==", "!=", "<", "<=", ">", ">="])
_BIT_SYMBOLS = frozenset(BIT_OPERATORS.values())
_NOT_AFTER_A_LEAF = frozenset("([")

_INTEGER = re.compile(r"(-?[0-9]{1,20})(?:_([iu])(8|16|32|64))?")
_FLOAT = re.compile(r"(-?(?:inf|nan|(?:[0-9]+\.?|\.(?=[0-9]))([0-9]*)(?:[eE][+-]?[0-9]+)?))([fh]?)")
_is_numeral = re.compile(r"\.?[0-9]").match


class ExpressionReader:
    def __init__(self, tokens: Tokens, types: Mapping[str, Type]) -> None:
        self.tokens = tokens
        self.scope = Scope(types)
        self.inference = Inference(tokens)
        self.make = self.inference.term
        self.spelling = Spelling()
        self.typed_buffers: set[str] = set()
        self.main_clue: tuple[str, Site] | None = None
        """The first thing seen that version 21 never prints, and where."""
        self._leaves: dict[str, Expr] = {}
        self._heights: dict[Any, int] = {}

    def expression(self, expected: Type | None = None) -> Term:
        """Read an expression that ends with its line, unless an operand is still to come."""
        term = run(self._expression(0, bracketed=False))
        if expected:
            unify(element_of(term), expected)
        return term

    def argument(self, expected: Type | None = None) -> Term:
        """Read an expression inside brackets, where it may run over several lines."""
        term = run(self._expression(0))
        if expected:
            unify(element_of(term), expected)
        return term

    def arguments(self, closer: str) -> list[Term]:
        return run(self._arguments(0, closer))

    def operand(self) -> Term:
        return run(self._operand(0, bracketed=False))

    def subscript(self) -> tuple[Term, tuple[int, int] | None]:
        return run(self._subscript(0))

    def bind_let(self, name: str, value: Term, site: Site) -> None:
        element = element_of(value)
        points = isinstance(element, Type) and element.is_handle
        variable = self.make(site, element, _variable_like, name, value)
        if isinstance(variable, Pending):
            variable.children, variable.size = [], 1  # It waits for the value, but is a leaf.
        self.scope.bind(name, variable, Storage() if points else None)

    def saw_main(self, clue: str, site: Site) -> None:
        self.main_clue = self.main_clue or (clue, site)

    def _spelt(self, choice: str) -> None:
        if not getattr(self.spelling, choice):
            self.spelling = replace(self.spelling, **{choice: True})  # type: ignore[arg-type]

    def _expression(self, depth: int, bracketed: bool = True) -> Recursion[Term]:
        """Operators and open parentheses wait on a stack; other brackets call back in here."""
        tokens, variables, leaves = self.tokens, self.scope.variables, self._leaves
        waiting: list[tuple[int, str, Site, Term] | None] = []
        groups = 0
        while True:
            while (token := tokens.token) == "(":
                groups += 1
                if depth + groups > MAX_EXPRESSION_DEPTH:
                    raise self._too_deep(tokens.site)
                waiting.append(None)
                tokens.take()
            term = variables.get(token) or leaves.get(token)
            if term is not None and tokens.peek() not in _NOT_AFTER_A_LEAF:
                tokens.take()
            else:
                term = yield from self._operand(depth + groups, bracketed or groups > 0)
            while True:
                symbol = tokens.token or (tokens.skip_line_ends() if bracketed or groups else END)
                rank = _PRECEDENCE.get(symbol, 0)
                while waiting and (left := waiting[-1]) and left[0] >= rank:
                    waiting.pop()
                    term = self._binary(left[1], left[2], left[3], term)
                if rank:
                    break
                if not groups:
                    return term
                tokens.expect(")")
                waiting.pop()
                groups -= 1
            waiting.append((rank, symbol, tokens.site, term))
            tokens.take()

    def _binary(self, symbol: str, site: Site, a: Term, b: Term) -> Term:
        element: Element = BOOL
        if type(a) is Pending or type(b) is Pending:
            shared = element_of(a) if symbol in _SHIFTS else unify(element_of(a), element_of(b))
            if symbol in ("&&", "||"):
                unify(shared, BOOL)
            elif symbol not in _COMPARISONS:
                element = shared
        if symbol in _BIT_SYMBOLS:
            self._spelt("bit_operators")
        return self._within_limit(self.make(site, element, _BUILDERS[symbol], a, b), site)

    def _within_limit(self, term: Term, site: Site) -> Term:
        """Chains such as `a + b + c` are deep without being nested in the text."""
        if term.size > MAX_EXPRESSION_DEPTH:
            height = fold(term, _height, memo=self._heights)  # type: ignore[type-var]
            if height > MAX_EXPRESSION_DEPTH:
                raise self._too_deep(site)
        return term

    def _too_deep(self, site: Site) -> ParseError:
        return self.tokens.error(f"an expression is more than {MAX_EXPRESSION_DEPTH:,} deep", site)

    def _operand(self, depth: int, bracketed: bool) -> Recursion[Term]:
        tokens = self.tokens
        token, site = tokens.token or tokens.skip_line_ends(), tokens.site
        if depth > MAX_EXPRESSION_DEPTH:
            raise self._too_deep(site)
        if token == "(":
            tokens.take()
            inner: Term = yield self._expression(depth + 1)
            tokens.expect(")")
            return inner
        if token == "let" and is_word(tokens.peek()):
            return (yield from self._lets(depth + 1, bracketed))
        if token in ("!", "~") or (token == "-" and not self._is_literal(tokens.peek())):
            tokens.take()
            term = self._unary(token, site, (yield self._operand(depth + 1, bracketed)))
            return self._within_limit(term, site)

        streaming = self.accept_streaming()
        stated = self._stated_type()
        token = tokens.token
        if stated and stated.is_handle and token == "(":
            name = str(stated)
            stated = None
        elif token == "-" or token[:1] == '"' or self._is_literal(token, stated):
            return self._literal(stated)
        elif is_word(token) or token.startswith("reinterpret<"):
            name = tokens.take()
        elif stated and token == "(":
            raise tokens.error(
                f"({stated}) only states a type; to convert, write {stated}(...)", site
            )
        else:
            raise tokens.unexpected("an expression")

        if tokens.token == "[":
            term = yield from self._load(name, stated, streaming, site, depth + 1, bracketed)
        elif streaming or (token.startswith("reinterpret<") and tokens.token != "("):
            raise tokens.unexpected("'['" if streaming else "'('")
        elif tokens.accept("("):
            args = yield from self._arguments(depth + 1, ")")
            try:
                term = self.make(site, *recipe(self.scope, name, stated, args))
            except IRTypeError as error:
                raise tokens.error(str(error), site) from None
        else:
            return self._variable(name, stated, site)
        return self._within_limit(term, site)

    def accept_streaming(self) -> bool:
        tokens = self.tokens
        if tokens.token != "streaming" or tokens.peek() in ("in", "if", "aligned"):
            return False
        if not (is_word(tokens.peek()) or _is_prefix(tokens.peek())):
            return False
        return bool(tokens.take())

    def _stated_type(self) -> Type | None:
        token = self.tokens.token
        if not _is_prefix(token):
            return None
        stated = type_named(token[1:-1]) or type_named(token)
        # Only Halide's own handles lack a star. Any other name is a slip, such as (float).
        if not stated or (stated.is_handle and not re.search(r"[*&]|halide_", token)):
            raise self.tokens.error(f"there is no type {token[1:-1]}")
        self.tokens.take()
        return stated

    def _unary(self, symbol: str, site: Site, a: Term) -> Term:
        element = element_of(a)
        build: Callable[[Expr], Expr] = _negated
        if symbol == "!":
            element, build = unify(element, BOOL), ir.Not
        elif symbol == "~":
            self._spelt("bit_operators")
            build = partial(call_like_operand, "bitwise_not")
        return self.make(site, element, build, a)

    def _lets(self, depth: int, bracketed: bool) -> Recursion[Term]:
        """A chain of lets, which counts as one level however long it is."""
        tokens, mark = self.tokens, self.scope.mark()
        chain = []
        while tokens.skip_line_ends() == "let" and is_word(tokens.peek()):
            site = tokens.site
            tokens.take()
            name = tokens.name()
            tokens.expect("=")
            value = yield self._expression(depth)
            tokens.expect("in")
            self.bind_let(name, value, site)
            chain.append((site, name, value))
        body: Term = yield self._expression(depth, bracketed)
        self.scope.leave(mark)
        for site, name, value in reversed(chain):
            body = self.make(site, element_of(body), ir.Let, name, value, body)
        return body

    def _arguments(self, depth: int, closer: str) -> Recursion[list[Term]]:
        tokens = self.tokens
        args = []
        if tokens.skip_line_ends() != closer:
            args.append((yield self._expression(depth)))
            while tokens.accept(","):
                args.append((yield self._expression(depth)))
        tokens.expect(closer)
        return args

    def _subscript(self, depth: int) -> Recursion[tuple[Term, tuple[int, int] | None]]:
        tokens = self.tokens
        tokens.expect("[")
        index = yield self._expression(depth)
        unify(element_of(index), INT32)
        alignment = None
        if tokens.accept("aligned"):
            tokens.expect("(")
            modulus = tokens.count()
            tokens.expect(",")
            alignment = modulus, tokens.count()
            tokens.expect(")")
        tokens.expect("]")
        return index, alignment

    def _load(
        self,
        name: str,
        stated: Type | None,
        streaming: bool,
        site: Site,
        depth: int,
        bracketed: bool,
    ) -> Recursion[Term]:
        index, alignment = yield from self._subscript(depth)
        mask = None
        if self.tokens.accept("if"):
            mask = yield self._expression(depth, bracketed)
            unify(element_of(mask), BOOL)
        storage = self.scope.storage.get(name)
        element: Element
        if stated:
            self.scope.access(name, element := stated.element)
            if storage or stated is INT32:
                self.typed_buffers.add(name)
        else:
            element = self.scope.read(name)
            if storage and storage.stored is not None:
                self._spelt("types_from_context")
        parts = stated or element, name, index, mask, alignment, streaming
        return self.make(site, element, ir.Load if stated else _load, *parts)

    def _variable(self, name: str, stated: Type | None, site: Site) -> Term:
        bound = self.scope.variables.get(name)
        if bound is None:
            if stated:
                return ir.Variable(stated, name)
            variable = ir.Variable(INT32, name)
            if name not in ("let", "streaming"):
                self._leaves[name] = variable
            return variable
        if stated is None:
            return bound
        unify(element_of(bound), stated.element)
        return self.make(site, stated.element, _restated, stated, bound)

    def _is_literal(self, token: str, stated: Type | None = None) -> bool:
        if token in self.scope.variables:
            return False
        if token in LITERAL_WORDS:
            # A stated type makes a variable of the word, except that bfloat16 has no suffix.
            is_name = stated and not (stated.is_float and stated.bits == 16 and token[-1] == "h")
            return not is_name and (self.tokens.token == "-" or self.tokens.peek() != "[")
        return bool(_is_numeral(token))

    def _literal(self, stated: Type | None) -> Term:
        tokens, site = self.tokens, self.tokens.site
        text = tokens.take()
        if text == "-" and tokens.token:
            text += tokens.take()
        try:
            literal = self._constant(text, stated, site)
        except (IRTypeError, ValueError) as error:
            raise tokens.error(str(error), site) from None
        if stated and isinstance(literal, Expr) and literal.type is not stated:
            raise tokens.error(f"{text} has type {literal.type}, not {stated}", site)
        if not stated and isinstance(literal, Expr) and text not in LITERAL_WORDS:
            self._leaves[text] = literal
        return literal

    def _constant(self, text: str, stated: Type | None, site: Site) -> Term:
        if text == '"':
            self.tokens.seek(site)
            raise self.tokens.unexpected("an expression") from None
        if text[0] == '"':
            return ir.StringImm(string_value(text))
        if text in ("true", "false"):
            self._spelt("suffixed_literals")
            return ir.IntImm(BOOL, text == "true")
        integer = _INTEGER.fullmatch(text)
        if integer and integer[2]:
            self._spelt("suffixed_literals")
            self.saw_main(text, site)
            return ir.IntImm((Int if integer[2] == "i" else UInt)(int(integer[3])), int(integer[1]))
        if integer and not (stated and stated.is_float):
            return ir.IntImm(stated or INT32, int(integer[1]))
        match = _FLOAT.fullmatch(text)
        if not match or (text.lstrip("-").isdigit() and not stated):
            raise ValueError(f"{text[:40]} is not a number that any type holds")
        digits, decimals, suffix = match.groups()
        written = {"f": Float(32), "h": Float(16), "": Float(64)}[suffix]
        if stated and (not suffix or stated.bits == written.bits):
            return _float(written, digits, stated)
        if suffix == "f" or (not suffix and (decimals is None or len(decimals) >= 6)):
            return _float(written, digits, written)
        # Halide's `h` serves two types, and a person's `0.5` serves all.
        if suffix:
            self._spelt("types_from_context")
        element = Unknown(written)
        return self.make(site, element, _float, written, digits, element)


def _is_prefix(token: str) -> bool:
    return token[:1] == "(" and token != "("


def _height(node: object, heights: list[int]) -> int:
    return max(heights, default=-1) + 1


def _float(written: Type, digits: str, wanted: Type) -> Expr:
    """A constant of the wanted type, if its suffix allows that."""
    fits = wanted.is_float and written.bits in (64, wanted.bits)
    float_type = wanted if fits else written
    return ir.FloatImm(float_type, float_value(float_type, digits))


def _variable_like(name: str, value: Expr) -> Expr:
    return ir.Variable(value.type, name)


def _negated(a: Expr) -> Expr:
    return ir.Sub(ir.constant(a.type, 0), a)


def _load(element: Type, name: str, index: Expr, *rest: Any) -> Expr:
    return ir.Load(element.with_lanes(index.type.lanes), name, index, *rest)


def _restated(stated: Type, bound: ir.Variable) -> Expr:
    if stated is not bound.type and not (stated.is_handle and bound.type.is_handle):
        hint = f"to convert it, write {stated}({bound.name})"
        raise IRTypeError(f"{bound.name} has type {bound.type}; {hint}")
    return ir.Variable(stated, bound.name)
