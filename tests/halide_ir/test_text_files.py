"""Files as people save them, debug logs, and the limits on size and depth."""

import io
import re
from pathlib import Path

import pytest

import halide_ir as ir
from halide_ir import ParseError, parse, parse_expr, read
from halide_ir.text import errors

ROOT = Path(__file__).parents[2]
CORPUS = ROOT / "tests/corpus"
LOG = (CORPUS / "roi_brighten.log").read_text()
OTHER_LOG = (CORPUS / "attn_causal_scores.log").read_text()
STATEMENT = (CORPUS / "roi_brighten.before.stmt").read_text()
MODULE = (CORPUS / "red_black_relax.module.stmt").read_text()
INPUT_AT = LOG.index("Lowering after partitioning loops")

WAYS_TO_SAVE = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "joined, each with a mark": lambda text: b"".join(
        line.encode("utf-8-sig") for line in text.splitlines(keepends=True)
    ),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "tabs": lambda text: re.sub(r"(?m)^ +", lambda m: "\t" * len(m[0]), text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no trailing spaces": lambda text: text.replace(" \n", "\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "colours": lambda text: re.sub(r"[a-z]+", "\x1b[38;5;2m\\g<0>\x1b[0m", text).encode(),
    "fence": lambda text: f"It's slow:\n\n```text\n{text}```\nWhy?\n".encode(),
    "comment": lambda text: f"// größe ✓\n{text}".encode(),
    "windows-1252": lambda text: f"// größe\n{text}".encode("cp1252"),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("text", [STATEMENT, MODULE, LOG], ids=["statement", "module", "log"])
def test_saved_file_gives_the_clean_result(text, way):
    assert read(WAYS_TO_SAVE[way](text)).program is parse(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_need_not_be_ascii(encoding):
    assert str(read("größe[0] = é\n".encode(encoding)).program) == "größe[0] = é\n"


def test_path_bytes_and_streams_are_alike():
    path = CORPUS / "roi_brighten.before.stmt"
    with path.open() as text_stream, path.open("rb") as byte_stream:
        files = [path, str(path), path.read_bytes(), text_stream, byte_stream]
        assert {read(file).program for file in files} == {parse(STATEMENT)}


def test_log_gives_the_input_of_trimming_with_its_lines():
    source = read(LOG.encode())
    assert source.stage == "staging strided loads"
    assert source.program is parse(STATEMENT)
    assert "for (image.s1.y," in LOG.split("\n")[source.lines_of(ir.For)[0] - 1]


def test_stage_is_picked_by_part_of_its_title():
    assert parse(LOG, stage="Trimming") is read(CORPUS / "roi_brighten.halide.stmt").program
    (note,) = read(LOG.encode(), stage="simplifying correlated differences").notes
    assert "differences #2" in note


def test_program_output_in_a_log_is_skipped():
    noisy = LOG.replace("...\n", "...\nframe = [1, 2] {\n")
    noisy = noisy.replace("\nproduce image {\n", "\nproduce image {\n[info] took 4 ms (best)\n")
    source = read(noisy.encode())
    assert source.program is parse(STATEMENT)
    assert "skipped 1 line" in source.notes[0]


def test_pipelines_are_listed_and_picked():
    with pytest.raises(ParseError, match=r"2 pipelines; .* --pipeline:\n  1: image\n  2: \w+$"):
        parse(LOG + OTHER_LOG)
    assert parse(LOG + OTHER_LOG, pipeline="image") is parse(LOG)
    assert parse(LOG + OTHER_LOG, pipeline=2) is parse(OTHER_LOG)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "empty"),
        (" \n// nothing\n", {}, "empty"),
        ((CORPUS / "roi_brighten.npz").read_bytes(), {}, "binary"),
        ("<!DOCTYPE html>\n<html>", {}, "HTML"),
        ("```\nf()\n```\n```\ng()\n```", {}, "4:1: a second Markdown code block"),
        (STATEMENT[:-20], {}, "cut off"),
        (MODULE.rstrip()[:-1], {}, "cut off"),
        (STATEMENT, {"stage": "trimming"}, "need a debug log"),
        (STATEMENT, {"dialect": "22"}, "21 or main"),
        (LOG[:200], {}, "no stage"),
        (LOG[: INPUT_AT + 500], {}, "cut off"),
        (LOG[: INPUT_AT + 500], {"stage": "partitioning"}, "cut off in the stage"),
        (LOG[INPUT_AT + 500 :], {}, "start of this log is cut off"),
        (f"Lowering after final simplification:\n{STATEMENT}\n", {}, "level-1 log"),
        (LOG, {"stage": "simplif"}, "several stages match"),
        (LOG, {"stage": "nothing"}, "no stage matches"),
        (LOG, {"pipeline": "g"}, "no pipelines .* called g"),
        (LOG, {"dialect": "main"}, "use --dialect 21"),
        (LOG.replace("__root, 0, 1", "__root, 0, 0"), {}, "use --dialect main"),
        ("for (x, 0, x.loop_extent) {}", {"dialect": "main"}, "use --dialect 21"),
    ],
    ids=lambda value: "" if len(value) > 30 else None,
)
def test_refusal_names_its_cause(content, options, cause):
    with pytest.raises(ParseError, match=cause):
        read(content.encode() if isinstance(content, str) else content, **options)


def test_missing_file(tmp_path):
    with pytest.raises(ParseError, match=r"absent\.stmt: cannot read it"):
        read(tmp_path / "absent.stmt")


class Endless(io.RawIOBase):
    def __init__(self, start, line):
        self.start, self.line = start, line

    def read(self, size):
        start, self.start = self.start, b""
        return start + self.line * (size // len(self.line))


@pytest.mark.parametrize("line", [b"a[0] = 1\n", b"x + "])
def test_statement_past_its_limit_is_refused(line):
    with pytest.raises(ParseError, match="limit of 64 MB"):
        read(Endless(b"", line))


def test_file_past_its_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.log").open("wb") as sparse:
        sparse.truncate(errors.MAX_LOG_BYTES + 1)
    with pytest.raises(ParseError, match="limit of 1 GB"):
        read(tmp_path / "huge.log")


def test_log_has_its_own_limit(monkeypatch):
    monkeypatch.setattr(errors, "MAX_STATEMENT_BYTES", 2 * len(STATEMENT))
    monkeypatch.setattr(errors, "MAX_LOG_BYTES", 2 << 20)
    assert parse(LOG) is parse(STATEMENT)
    with pytest.raises(ParseError, match="input is larger than the limit of 2 MB"):
        read(Endless(LOG.encode(), b"chatter\n"))
    monkeypatch.setattr(errors, "MAX_STATEMENT_BYTES", len(STATEMENT) // 2)
    with pytest.raises(ParseError, match="stage 'staging strided loads' is larger"):
        parse(LOG)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("(", " + 1)"), ("(1 + ", ")"), ("min(1, ", ")"), ("a[", "]"), ("", " + 1"), ("-", "")],
)
def test_expression_depth_limit(opening, closing):
    expr = parse_expr(opening * 5000 + "x" + closing * 5000)
    assert parse_expr(str(expr)) is expr
    with pytest.raises(ParseError, match="more than 5,000 deep"):
        parse_expr(opening * 5001 + "x" + closing * 5001)


def test_block_depth_limit():
    program = parse("for (x, 0, n) {\n" * 200 + "a[x] = b[x]\n" + "}\n" * 200)
    assert parse(str(program)) is program
    with pytest.raises(ParseError, match=r"201:15: .* more than 200 deep"):
        parse("for (x, 0, n) {\n" * 201)


@pytest.mark.parametrize(
    "text",
    [
        "let t = a[0]\n" + "let t = t + 1\n" * 10_000,
        "a[0] = " + "let t = t + 1 in\n" * 10_000 + "t",
        "if (x < 0) {\n}" + " else if (x < 1) {\n f()\n}" * 3000,
    ],
    ids=["let statements", "let expressions", "else if"],
)
def test_chains_have_no_depth(text):
    program = parse(text)
    assert parse(str(program)) is program


def test_a_string_is_read_across_chunks():
    blank = " " * ((1 << 20) - 5)
    assert ir.parse(f"{blank}f[0] = 12\n{blank}g[0] = 3") is ir.parse("f[0] = 12\ng[0] = 3")


def test_parse_points_to_read_for_what_is_no_string():
    with pytest.raises(TypeError, match="for a file, use read"):
        ir.parse(b"f[0] = 1")
