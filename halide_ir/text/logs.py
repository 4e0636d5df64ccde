"""Picks one stage out of a debug log, reading it once and keeping only what may be wanted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from halide_ir.text import errors
from halide_ir.text.errors import ParseError
from halide_ir.text.files import too_large

INPUT_OF_TRIMMING = "staging strided loads"
_FIRST_STAGE = "creating initial loop nests"
_LEVEL_1_STAGE = "final simplification"
_SET_LEVEL = "set HL_DEBUG_CODEGEN=2 and capture all of stderr"
_HEADER = "Lowering after "
_TITLE = re.compile(r"\s*Lowering after (.*?):?( \(unchanged\))?")
_LOG_LINE = re.compile(r"^[ \t]*(?:Lowering after |Creating initial loop nests)", re.MULTILINE)
_ROOT_LOOP = re.compile(r"for \(\.__root, 0, ([01])\) \{")
# Errs towards IR: a stray line that is kept gives an error, but a lost store would go unnoticed.
_MAY_BE_IR = re.compile(
    r"""
        ^(?: \s | 0$ | free\ \S+$ | (?:prefetch|predicate)\ | (?:\([\w *]+\))?[^\s(]+\(.*\)$ )
      | \blet\ | \ballocate\ | assert\( | [\])]\ = | [{}]$
    """,
    re.VERBOSE,
)


def is_log(text: str) -> bool:
    return (_HEADER in text or "Creating initial" in text) and bool(_LOG_LINE.search(text))


@dataclass
class Stage:
    """The lines of a statement in a log."""

    first_line: int
    lines: list[str] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
    """The numbers of lines that something else wrote into the middle of it."""
    is_complete: bool = False
    _size: int = 0
    _in_store: bool = False

    def add(self, line: str) -> None:
        """A blank line ends the statement, unless it is the tail of a store of several lines."""
        if not line:
            self.is_complete, self._in_store = not self._in_store, False
        elif not _MAY_BE_IR.search(line):
            self.skipped.append(self.first_line + len(self.lines))
            line = ""
        elif line.endswith("="):
            self._in_store = True
        self._size += len(line) + 1
        if not self.is_too_large:
            self.lines.append(line)

    @property
    def is_too_large(self) -> bool:
        return self._size > errors.MAX_STATEMENT_BYTES

    def output(self) -> str:
        """The name of the last Func produced outside all others."""
        name, closer = "", None
        for line in self.lines:
            indent, keyword, rest = line.partition("produce ")
            if closer is None and keyword and not indent.strip():
                name, closer = rest.removesuffix(" {"), indent + "}"
            elif line == closer:
                closer = None
        return name


@dataclass
class Pipeline:
    """One run of lowering."""

    number: int
    dialect: str | None
    """What its first loop proves, if the log shows that."""
    name: str = ""
    titles: list[str] = field(default_factory=list)
    """A title that comes again gets ` #2`, ` #3` and so on."""
    stages: dict[str, Stage | None] = field(default_factory=dict)
    """Those that may be the wanted one. None if the log never printed its text."""

    def add_title(self, title: str) -> str:
        seen = sum(other.partition(" #")[0] == title for other in self.titles)
        self.titles.append(f"{title} #{seen + 1}" if seen else title)
        return self.titles[-1]


def select_stage(
    runs: Iterable[str], filename: str, stage: str | None, pipeline: str | int | None
) -> tuple[Pipeline, str, Stage]:
    """The chosen pipeline, and the title and text of its chosen stage."""
    wanted = (stage or INPUT_OF_TRIMMING).lower().removeprefix(_HEADER.lower()).strip(" :")
    chosen: list[Pipeline] = []
    listing = []
    for found in _pipelines(runs, wanted):
        listing.append(f"{found.number}: {found.name or '(unnamed)'}")
        if pipeline is None or str(pipeline) in (str(found.number), found.name):
            if chosen:
                found.stages.clear()
            chosen.append(found)
    if not listing:
        raise ParseError(f"this log holds no stage of lowering; {_SET_LEVEL}", filename)
    if len(chosen) != 1:
        if pipeline is None:
            problem = f"this log holds {len(listing)} pipelines"
        else:
            problem = f"{len(chosen) or 'no'} pipelines in this log are called {pipeline}"
        raise ParseError(f"{problem}; pick one with --pipeline:{_listed(listing)}", filename)
    title = _title(chosen[0], wanted, stage is None, filename)
    text = chosen[0].stages[title]
    if text is None:
        raise ParseError(f"the start of this log is cut off, with the text of '{title}'", filename)
    if text.is_too_large:
        raise too_large(f"the stage '{title}'", errors.MAX_STATEMENT_BYTES, filename)
    if not text.is_complete and "}" not in [line for line in text.lines if line][-1:]:
        raise ParseError(f"this log is cut off in the stage '{title}'", filename)
    return chosen[0], title, text


def _title(pipeline: Pipeline, wanted: str, is_default: bool, filename: str) -> str:
    titles = pipeline.titles
    matches = [title for title in titles if wanted == title.lower()]
    matches = matches or [title for title in titles if wanted in title.lower()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        problem = f"several stages match '{wanted}'; pick one with --stage:{_listed(matches)}"
    elif titles == [_LEVEL_1_STAGE]:
        problem = f"this is a level-1 log, with only the stage '{_LEVEL_1_STAGE}'; {_SET_LEVEL}"
    elif is_default:
        problem = (
            f"this log lacks '{wanted}', the input of trimming; is it cut off? "
            f"--stage picks one that it has:{_listed(titles)}"
        )
    else:
        problem = f"no stage matches '{wanted}'; --stage takes one of:{_listed(titles)}"
    raise ParseError(problem, filename)


def _listed(items: list[str]) -> str:
    return "".join(f"\n  {item}" for item in items)


def _pipelines(runs: Iterable[str], wanted: str) -> Iterator[Pipeline]:
    pipeline: Pipeline | None = None
    latest: Stage | None = None
    dialect = None
    lines = (line for run in runs for line in run.removesuffix("\n").split("\n") if run)
    for number, line in enumerate(lines, 1):
        line = line.rstrip()
        header = _TITLE.fullmatch(line) if _HEADER in line else None
        if not header:
            if latest and not latest.is_complete:
                latest.add(line)
            elif root := _ROOT_LOOP.match(line):
                dialect = "21" if root[1] == "1" else "main"
            continue
        if pipeline and latest:
            latest.is_complete = True
            pipeline.name = pipeline.name or latest.output()
        if (
            not pipeline
            or header[1] == _FIRST_STAGE
            or pipeline.titles == [_LEVEL_1_STAGE] == [header[1]]
        ):
            if pipeline:
                yield pipeline
            pipeline, latest = Pipeline(pipeline.number + 1 if pipeline else 1, dialect), None
            dialect = None
        title = pipeline.add_title(header[1])
        if not header[2]:
            latest = Stage(number + 1)
        if wanted == title.lower() or (wanted in title.lower() and not pipeline.stages):
            pipeline.stages[title] = latest
    if pipeline:
        pipeline.name = pipeline.name or (latest.output() if latest else "")
        yield pipeline
