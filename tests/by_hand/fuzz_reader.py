"""Fuzzes the reader. It may raise only ParseError, and what it reads must print and read back.

pip install atheris
python -m tests.by_hand.fuzz_reader SCRATCH -max_total_time=1200

The folder SCRATCH collects inputs, starting from pieces of the corpus and the traps. An input that
fails is saved as `crash-*`; give that file in place of the folder to repeat it. The options are
libFuzzer's.
"""

import contextlib
import random
import re
import sys
from pathlib import Path

import atheris

UNGUIDED = ["halide_ir.equivalence", "halide_ir.interning", "halide_ir.traversal"]
with atheris.instrument_imports(include=["halide_ir"], exclude=UNGUIDED):
    from halide_ir import IntImm, ParseError, Shuffle, equivalent, read, walk

TESTS = Path(__file__).parent.parent
MAX_BYTES = 500
OPTIONS = [
    {"dialect": dialect, **more}
    for dialect in ("21", "main")
    for more in ({}, {}, {}, {"types": {"a": "uint8", "f": "float32"}}, {"stage": "loops"})
]
"""The first byte of an input picks one of these, and the rest is the file."""

RARE_FORMS = rb"""
f((uint8_t *)((void *)p), (halide_task_t)::g, reinterpret<(void *)>((uint64)0), "a\t\xE9")
f(inff, -nanf, -0.000000f, inf, infh, 9.000000e-07f, 0.000001f, (bfloat16)1.500000h, 0.5)
f(-2147483648, (int8)-128, (uint64)18446744073709551615, true, -x, !(a < b), ~a | b << 1)
f(shuffle(x4(v), 0, 3, 1), slice_vectors(x8(v), 1, 2, 4), interleave_vectors(x2(a), x2(b)))
f((int32x2)vector_reduce_add(x8(a)), transpose_vector(x6(a), 2), extract_element(x2(a), 1))
f((int32x2)a[ramp(0, 1, 2) aligned(2, 0)] if (uint1x2)m, ((void *))q[0], let t = a[0] in t*t)
f(mux(i, a[0], 1), lerp(a[0], 1.5, w), absd(a[0], b[0]), sqrt_f32(a[0]), require(c, a[0], 0))
streaming a[x] = streaming (uint8)b[x] & 3_u8; streaming_loads (a, b) { f(-1_i64) }
let a = (void *)g(); assert(a.type == 73730, 0); f[0] = float32(a[0]) // comment
allocate a[uint8 * (31 * h + 1)] in GPUShared if (n > 0); a[0] = 1.5; f[0] = a[0]; free a
allocate a[int32 * w * h] custom_new { (void *)g() } custom_delete { h(a); }
realize f([0, w], [y, 2]) in Stack { predicate (a < b) f(x, y) = {1, f(x, 0)} }
realize f([0, w]) { f(x) = (uint8)1; g(f(x), (uint8)f(0)) }
let p = a[0]; a[1] = (void *)g(); f((uint8)p[0], p[1])
let v = x2(y); f(v, 1e99f)
f(a[0], a[1])
hoisted_storage (f) { prefetch f, x, y, ([0, 8]) }
for (x, next(), a[0]) { if (x < 1) { 0 } else if (x < 2) { f() } else { g() } }
""".splitlines(keepends=True)[1:]
WRAPPERS = [
    b"```\n%b```\n",
    b"module name=a, target=hexagon\nmodule name=f, target=host\nbuffer t = {...}\n"
    b"external func f (a, f) {\n%b}\n",
    b"for (.__root, 0, 1) {\nLowering after creating initial loop nests:\n%b\nchatter...\n"
    b"Lowering after staging strided loads: (unchanged)\n\n",
]

OPERAND = re.compile(
    rb"(?<![\w.$])(?=((?:\([\w *]+\))?[\w.$]+(?:\[[^][]*\]|\((?:[^()]|\([^()]*\))*\))?))"
)
"""A name, a load or a call, also inside another."""

split = re.compile(rb"\([\w *]+\)|[\w.$]+|[=!<>]=|&&|\|\||.", re.DOTALL).findall


def shape(token):
    return token[:1] == b"(", token[-1:] == b")", token.isspace(), bool(re.search(rb"\w", token))


def pieces(text):
    """Runs of whole lines, each with its braces balanced."""
    lines = text.splitlines(keepends=True)
    for start in range(0, len(lines), 5):
        piece = b""
        for line in lines[start:]:
            longer = piece + line
            if len(longer) > MAX_BYTES // 3 or longer.count(b"}") > longer.count(b"{"):
                break
            piece = longer
        yield piece + b"}\n" * (piece.count(b"{") - piece.count(b"}"))


def seeds():
    files = sorted([*TESTS.glob("corpus/*.stmt"), *TESTS.glob("corpus/*.log")])
    found = sorted({piece for file in files for piece in pieces(file.read_bytes()) if piece})
    traps = [file.read_bytes() for file in sorted(TESTS.glob("traps/*.before.stmt"))]
    wrapped = [wrapper % form for wrapper in WRAPPERS for form in RARE_FORMS]
    return [*random.Random(0).sample(found, 200), *traps, *RARE_FORMS * 5, *wrapped]


SEEDS = seeds()
WORDS = sorted({token for form in [*RARE_FORMS, *WRAPPERS] for token in split(form)})
WORDS += b"parallel fork acquire atomic produce consume const (opaque) (float16) bool".split()


def swap_word(text, donor, rng):
    """A name for any word, a type for a type, and a sign for a sign."""
    tokens = split(text)
    at = rng.randrange(len(tokens))
    like = shape(tokens[at])
    words = split(donor) if rng.random() < 0.5 else WORDS
    tokens[at] = rng.choice([word for word in words if shape(word) == like] or WORDS)
    return b"".join(tokens)


def swap_operand(text, donor, rng):
    places, operands = list(OPERAND.finditer(text)), OPERAND.findall(donor)
    if not (places and operands):
        return text + donor
    place = rng.choice(places)
    new = rng.choice([b"%b", b"%b", b"(%b)", b"-%b", b"likely(%b)"]) % rng.choice(operands)
    return text[: place.start(1)] + new + text[place.end(1) :]


def splice(text, donor, rng):
    """Adds, drops or replaces a few tokens, statements or lines."""
    cut = rng.choice([split, re.compile(rb"[^;\n]*[;\n]?").findall])
    parts, new = cut(text), cut(donor)
    at, start = rng.randrange(len(parts)), rng.randrange(len(new))
    parts[at : at + rng.randrange(4)] = new[start : start + rng.choice([0, 1, 1, 2, 4])]
    return b"".join(parts)


def mutate(data, max_size, seed):
    """Mostly by the grammar, since few changes to single bytes get past the tokeniser."""
    rng, option, text = random.Random(seed), data[:1], data[1:]
    if not text or rng.random() < 0.1:
        return atheris.Mutate(data, max_size)
    donor = rng.choice([text, text, rng.choice(SEEDS), rng.choice(RARE_FORMS)])
    change = rng.choice([swap_word, swap_operand, splice])
    return (option + change(text, donor, rng))[:max_size]


def is_ambiguous(node):
    """The text of a shuffle does not show where constant operands end and lane numbers start."""
    return isinstance(node, Shuffle) and isinstance(node.vectors[-1], IntImm)


def check(data):
    options = OPTIONS[sum(data[:1]) % len(OPTIONS)]
    try:
        source = read(data[1:], **options)
    except ParseError as error:
        str(error).encode()
        return
    text = source.to_text(source.program)
    # A bare read of shared memory takes its type from its uses, which may not all be printed.
    if source._spelling.bare_shared_loads or any(map(is_ambiguous, walk(source.program))):
        return
    saved = text.encode(errors="surrogateescape")
    again = read(saved, dialect=source.dialect, types=options.get("types"))
    assert equivalent(again.program, source.program), text


if __name__ == "__main__":
    with contextlib.suppress(FileExistsError):
        Path(sys.argv[1]).mkdir()
        for number, seed in enumerate(SEEDS):
            Path(sys.argv[1], f"seed-{number}").write_bytes(bytes([number % len(OPTIONS)]) + seed)
    arguments = [sys.argv[0], f"-max_len={MAX_BYTES}", "-timeout=20", *sys.argv[1:]]
    atheris.Setup(arguments, check, custom_mutator=mutate)
    atheris.Fuzz()
