"""Which calls may be moved, repeated or dropped."""

from __future__ import annotations

import enum


class Purity(enum.StrEnum):
    PURE = "pure"
    """The result depends on the arguments alone."""
    READS = "reads"
    """Has no effect, but the result depends on where the call stands."""
    IMPURE = "impure"


TAGS = frozenset(
    {"likely", "likely_if_innermost", "promise_clamped", "unsafe_promise_clamped", "memoize_expr"}
)
"""Calls whose value is their first argument."""

_INTRINSICS = """
    return_second stringify if_then_else mux abs absd round lerp get_user_context
    bitwise_and bitwise_or bitwise_xor bitwise_not shift_left shift_right
    popcount count_leading_zeros count_trailing_zeros div_round_to_zero mod_round_to_zero
    widening_add widening_sub widening_mul widening_shift_left widening_shift_right
    widen_right_add widen_right_sub widen_right_mul saturating_add saturating_sub saturating_cast
    halving_add halving_sub rounding_halving_add sorted_avg extract_bits concat_bits
    rounding_shift_right rounding_shift_left mul_shift_right rounding_mul_shift_right
    strict_add strict_sub strict_mul strict_div strict_min strict_max strict_lt strict_le strict_eq
    strict_cast strict_fma
"""
_MATHS = """
    sqrt exp log pow floor ceil trunc sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh
    atanh is_nan is_inf is_finite fast_inverse fast_inverse_sqrt inf neg_inf nan
"""
_BUFFER_FIELDS = """
    min max extent stride host type dimensions shape device device_interface host_dirty device_dirty
"""
_KNOWN = {
    **dict.fromkeys([*TAGS, *_INTRINSICS.split()], Purity.PURE),
    **{f"{name}_f{bits}": Purity.PURE for name in _MATHS.split() for bits in (16, 32, 64)},
    **{f"_halide_buffer_get_{field}": Purity.READS for field in _BUFFER_FIELDS.split()},
    "_halide_buffer_is_bounds_query": Purity.READS,
}


def purity_of(name: str) -> Purity:
    """The purity of a call by that name. A name that we do not know is impure."""
    return _KNOWN.get(name, Purity.IMPURE)
