"""Runs the examples in the README and the manual.

A `python` block runs as it stands, each page in one namespace, and a `text` block right after it is
what it prints. In a `console` block, `$ trim-noops ...` is followed by its output, where `...`
stands for anything. A `halide` block right after another is what `--exact` makes of it.
"""

import importlib
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from halide_ir import parse
from tests.support.behaviour import TESTS
from trim_noops import trim_no_ops

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n?```(text|halide)\n(.*?)^```\n)?", re.M | re.S)
SEPARATOR = "-- end of example --\n"


def pages_with(language):
    pages = [page for page in PAGES if f"```{language}\n" in page.read_text()]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def blocks(page, language):
    return [match for match in BLOCK.finditer(page.read_text()) if match[1] == language]


def assert_matches(expected, printed):
    pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", expected.strip())))
    assert re.fullmatch(pattern, printed.strip(), re.S), f"expected:\n{expected}\ngot:\n{printed}"


@pytest.fixture
def folder(tmp_path):
    """Looks like the repository's root, and takes the files that examples write."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    (tmp_path / "tests").symlink_to(TESTS)
    return tmp_path


@pages_with("python")
def test_python_examples(page, folder):
    examples = blocks(page, "python")
    script = folder / "examples.py"
    script.write_text("".join(f"{each[2]}\nprint({SEPARATOR!r}, end='')\n" for each in examples))
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for example, printed in zip(examples, done.stdout.split(SEPARATOR)[:-1], strict=True):
        if example[3] == "text":
            assert_matches(example[4], printed)


@pages_with("console")
def test_commands(page, folder):
    for block in blocks(page, "console"):
        for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block[2], re.M):
            name, *arguments = shlex.split(command)
            assert name == "trim-noops"
            done = subprocess.run(
                [sys.executable, "-m", "trim_noops", *arguments],
                cwd=folder,
                capture_output=True,
                text=True,
            )
            assert_matches(expected, done.stdout + done.stderr)


@pages_with("halide")
def test_before_and_after(page):
    for block in blocks(page, "halide"):
        assert str(trim_no_ops(parse(block[2]), exact=True)) == block[4]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\(([^)#:]+)(?:#[\w-]+)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("package", ["halide_ir", "simplify", "solver", "trim_noops"])
def test_the_reference_has_every_public_name(package):
    reference = (ROOT / "docs" / "api.md").read_text()
    names = importlib.import_module(package).__all__
    assert [name for name in names if not re.search(rf"`{name}[`(]", reference)] == []
