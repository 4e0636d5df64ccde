"""The one error that reading raises, and the limits that it enforces."""

from __future__ import annotations

MAX_STATEMENT_BYTES = 64 << 20
MAX_LOG_BYTES = 1 << 30
MAX_EXPRESSION_DEPTH = 5000
MAX_BLOCK_DEPTH = 200
MAX_LANES = 1 << 16

_SHOWN_WIDTH = 120


class ParseError(ValueError):
    """Text that cannot be read. `line` and `column` count from 1, and are 0 if no one place is
    at fault."""

    def __init__(
        self,
        message: str,
        filename: str = "<string>",
        line: int = 0,
        column: int = 0,
        text: str = "",
    ) -> None:
        super().__init__(message, filename, line, column, text)
        self.message = message
        self.filename = filename
        self.line = line
        self.column = column
        self.text = text
        """The offending line."""

    def __str__(self) -> str:
        if not self.line:
            return _printable(f"{self.filename}: {self.message}")
        start = max(0, min(self.column - _SHOWN_WIDTH // 2, len(self.text) - _SHOWN_WIDTH))
        before = "..." if start else ""
        after = "..." if len(self.text) > start + _SHOWN_WIDTH else ""
        shown = before + self.text[start : start + _SHOWN_WIDTH].rstrip() + after
        caret = " " * (len(before) + self.column - 1 - start) + "^"
        place = f"{self.filename}:{self.line}:{self.column}"
        return _printable(f"{place}: {self.message}\n  {shown}\n  {caret}")


def too_large(what: str, limit: int, filename: str) -> ParseError:
    size = f"{limit >> 30} GB" if limit >> 30 else f"{limit / (1 << 20):g} MB"
    return ParseError(f"{what} is larger than the limit of {size}", filename)


def _printable(text: str) -> str:
    """Replaces one character with one, so that the caret stays in its column."""
    return "".join(c if c.isprintable() or c == "\n" else " " if c.isspace() else "?" for c in text)
