"""One loop round a guard of any kind. Such nests are quick to trim, so very many can be tried."""

from hypothesis import strategies as st

ENDS = [-(2**31), -(2**31) + 1, 2**31 - 2, 2**31 - 1]

# A is an operand that does not vary, K a constant above 1, and ? a comparison.
KINDS = """
    x ? A | x*K + A ? A | A - x*K ? A | x/K ? A | (x + A)/K ? A/K
    int32((uint32)abs(x - A)) ? A | int32((uint32)absd(x, A)) ? A | min(x, A) ? A | max(x*K, A) ? A
    select(x ? A, x, A) ? A | select(a ? A, x, A - x) ? A
    int32(uint8(x)) ? A | int32(int8(x + A)) ? A | uint32(x - A) ? uint32(A)
    int64(x) + int64(A) ? int64(A)
    (x + A) % K == A | (x*K + A) % K == 1 | (x + A) % s == 0 | (A - x) % s ? A | x % K ? A
    (x*a) % 2 == 0
    bitwise_and(x + A, K) == 0 | shift_right(x, 2) ? A | (x/K + A) % 2 == 0 | (x*2 + A) % s == 0
    a*x ? A | a*x + A ? A | x/s ? A | x/s ? x % s | x/K ? x % K
    x*x ? A | (x - A)*(x - A) ? r*r | x*x + A*x ? A
    start[0] ? x | x ? stop[0] | data[x % 8] ? A | a ? A
"""
TEMPLATES = [kind.strip() for line in KINDS.strip().splitlines() for kind in line.split("|")]
CHOICES = {
    "A": ["a", "b", "r", "0", "1", "3", "-2", "9"],
    "K": ["2", "3", "4", "5", "8"],
    "?": ["<", "<=", ">", ">=", "==", "!="],
}


@st.composite
def comparisons(draw):
    template = draw(st.sampled_from(TEMPLATES))
    return "".join(draw(st.sampled_from(CHOICES[c])) if c in CHOICES else c for c in template)


def _joined(*forms):
    parts = [comparisons()] * forms[0].count("{}")
    return st.builds(str.format, st.sampled_from(forms), *parts)


guards = _joined("{}", "!({})") | _joined("{} && {}", "{} || {}", "{} && !({})")
ranges = st.sampled_from(["lo, n", "0, n", "lo, 12", "-7, 20", "0, 12"])
loops = st.builds("for (x, {}) {{\nif ({}) {{\nvisit(x)\n}}\n}}".format, ranges, guards)

_values = st.sampled_from([*range(-4, 13), 0, 0, 1, 1, 2, 2, 3, 3, *ENDS])
parameters = st.fixed_dictionaries(
    {
        **dict.fromkeys("abrs", _values),
        "lo": st.sampled_from([-9, -3, 0, 1, 5, 250, -(2**31), 2**31 - 20, 2**31 - 12]),
        "n": st.sampled_from([12, 20, 7, 1, 0, -1, -(2**31)]),
    }
)
