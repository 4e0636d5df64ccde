"""From a file as someone saved it to plain text."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from halide_ir.text import errors
from halide_ir.text.errors import ParseError, too_large

_CHUNK = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_HTML = re.compile(r"\s*<(?:!doctype|html|head|\?xml|!--)", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UNDECODED = re.compile(r"[\udc80-\udcff]")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class StringStream:
    """Reads a string in place. `io.StringIO` would copy it, at four bytes to a character."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def read(self, size: int) -> str:
        self._at += size
        return self._text[self._at - size : self._at]


def decoded(stream: IO[Any], filename: str) -> Iterator[str]:
    """The text of a stream, in pieces. Bytes that are not UTF-8 become lone surrogates."""
    chunk = stream.read(_CHUNK)
    decoder = None if isinstance(chunk, str) else _decoder(chunk)
    size = 0
    while chunk:
        size += len(chunk)
        if size > errors.MAX_LOG_BYTES:
            raise too_large("the input", errors.MAX_LOG_BYTES, filename)
        yield decoder.decode(chunk) if decoder else chunk
        chunk = stream.read(_CHUNK)
    if decoder:
        yield decoder.decode(b"", final=True)


def _decoder(head: bytes) -> codecs.IncrementalDecoder:
    encoding = next((e for mark, e in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
    if re.match(rb"(?:[^\0]\0){4}", head):
        encoding = encoding or "utf-16-le"
    elif re.match(rb"(?:\0[^\0]){4}", head):
        encoding = "utf-16-be"
    on_error = "replace" if encoding else "surrogateescape"
    return codecs.getincrementaldecoder(encoding or "utf-8")(on_error)


def cleaned(pieces: Iterable[str], filename: str) -> Iterator[str]:
    """The same text in runs of whole lines, without colours or byte-order marks, ending in LF."""
    line_end = None
    held: list[str] = []
    for piece in pieces:
        piece = piece.replace("\ufeff", "")  # Files that were joined hold several.
        if line_end is None:
            _refuse_other_formats(piece[:1024], filename)
            line_end = "\r" if "\r" in piece and "\n" not in piece else "\n"
        cut = piece.rfind(line_end) + 1
        if cut:
            yield _plain("".join([*held, piece[:cut]]), line_end)
            held = []
        held.append(piece[cut:])
        if sum(map(len, held)) > errors.MAX_STATEMENT_BYTES:
            raise too_large("a line", errors.MAX_STATEMENT_BYTES, filename)
    yield _plain("".join(held), line_end or "\n")


def _plain(text: str, line_end: str) -> str:
    return _COLOUR.sub("", text).replace(line_end, "\n")


def _refuse_other_formats(head: str, filename: str) -> None:
    if _HTML.match(head):
        advice = "ask Halide for text, with StmtOutputFormat.Text or `-e stmt`"
        raise ParseError(f"this is HTML, not Halide's printed IR; {advice}", filename)
    # A module may hold a binary kernel, but only after a header line.
    if _CONTROL.search(head) and "module name=" not in head:
        raise ParseError("this is a binary file, not Halide's printed IR", filename)


def program_text(text: str, filename: str) -> str:
    """The statement or module in `text`, with each line where it was."""
    if "\r" in text[: text.find("\n")]:
        text = text.replace("\r\n", "\n")
    if not text.isascii() and _UNDECODED.search(text) and "_gpu_source_kernels" not in text:
        text = _UNDECODED.sub(_as_windows_1252, text)
    fences = (
        [match.start() for match in _FENCE.finditer(text)] if "``" in text or "~~" in text else []
    )
    if len(fences) > 2:
        line = text.count("\n", 0, fences[2]) + 1
        shown = text[fences[2] :].partition("\n")[0]
        raise ParseError("a second Markdown code block; keep only one", filename, line, 1, shown)
    if fences:
        inside = text[fences[0] : fences[1] if fences[1:] else None].partition("\n")[2]
        text = "\n" * (text.count("\n", 0, fences[0]) + 1) + inside
    return text


def _as_windows_1252(undecoded: re.Match[str]) -> str:
    return undecoded[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace")
