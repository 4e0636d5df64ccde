"""Text in and out."""

from halide_ir.text.errors import ParseError
from halide_ir.text.printer import to_text
from halide_ir.text.source import Source, parse, parse_expr, parse_type, read

__all__ = ["ParseError", "Source", "parse", "parse_expr", "parse_type", "read", "to_text"]
