import json
import os
from pathlib import Path

import pytest

from tests.support.behaviour import TESTS

PLAIN = "for (x, 0, n) {\n f[x] = 1\n}\n"
GUARDED = "for (x, 0, 9) {\n if (x < 5) {\n  f[x] = 1\n }\n}\n"

# Python 3.12 warns of any fork among threads, and pytest has some. The command has none by then.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def _more_files(tmp_path):
    (tmp_path / "plain.stmt").write_text(PLAIN)
    (tmp_path / "bad.stmt").write_text("f[x] = * 2\n")
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "nest.stmt").write_text(GUARDED)


def contents(folder):
    paths = sorted(Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in paths}


@pytest.mark.parametrize("jobs", [1, 3, 0])
def test_a_bad_file_stops_no_other_and_the_order_is_that_given(run, jobs):
    slow = TESTS / "corpus" / "roi_brighten.log"
    files = [slow, "bad.stmt", "nest.stmt", "absent.stmt", "plain.stmt"]
    status, out, err = run(*files, "-o", "out/deep", "-j", jobs)
    assert (status, out) == (2, "")

    texts, messages = {}, []
    for file in files:
        status, out, alone = run(file)
        *lines, last = alone.splitlines()
        messages += [*lines, last if status else f"{file}: {last}"]
        texts |= {} if status else {Path(file).name: out}
    assert err.splitlines() == [*messages, "5 files: 3 done, 2 failed: bad.stmt, absent.stmt"]
    assert contents("out/deep") == texts


def test_each_kind_of_result_gets_a_file_for_each_input(run):
    flags = ["-o", "out", "--report", "out", "--trace-json", "json", "--certificate", "out"]
    assert run("nest.stmt", "plain.stmt", *flags, "-j", "2")[0] == 0
    assert list(contents("out")) == [
        f"{name}.stmt{suffix}" for name in ("nest", "plain") for suffix in ("", ".html", ".smt2")
    ]
    assert json.loads(contents("json")["plain.stmt.json"])["file"] == "plain.stmt"
    run("nest.stmt", "--certificate", "alone.smt2")
    assert contents("out")["nest.stmt.smt2"] == Path("alone.smt2").read_text()


def test_diffs_need_no_folder(run):
    before = contents(".")
    status, out, _ = run("sub/nest.stmt", "plain.stmt", "nest.stmt", "--diff", "-j", "2")
    assert (status, out) == (0, run("sub/nest.stmt", "--diff")[1] + run("nest.stmt", "--diff")[1])
    assert run("sub/nest.stmt", "nest.stmt", "-o", os.devnull)[:2] == (0, "")
    assert contents(".") == before


@pytest.mark.parametrize("arguments", ["-o out/", "-o empty", "nest.stmt -o out/"])
def test_one_file_can_go_to_a_folder(run, arguments):
    """So a wildcard may match only one file, or one twice."""
    os.mkdir("empty")
    assert run("nest.stmt", *arguments.split())[0] == 0
    assert contents(arguments.split()[-1]) == {"nest.stmt": run("nest.stmt")[1]}


def test_trace_does_not_swallow_the_first_file(run):
    status, _, err = run("--trace", "nest.stmt", "plain.stmt", "-o", "out")
    assert (status, list(contents("out"))) == (0, ["nest.stmt", "plain.stmt"])
    assert "no-op when" in err


def test_a_pattern_may_be_the_name_of_an_executable(run):
    Path("j").touch()
    assert run("nest.stmt", "--trace", "j")[2].startswith("nest.stmt:3: j trimmed")


def test_an_assumption_that_does_not_fit_fails_only_that_file(run):
    Path("fixed.stmt").write_text(GUARDED)
    status, _, err = run("fixed.stmt", "nest.stmt", "-o", "out", "--assume", "n <= 0")
    assert (status, contents("out")) == (2, {"nest.stmt": "0\n"})
    assert err.startswith("fixed.stmt: --assume: the program uses no variable named n\n")


def test_a_result_that_cannot_be_written_fails_only_that_file(run):
    long = "n" * 252  # Its own name fits the file system, but not with a suffix.
    Path(long).write_text(PLAIN)
    status, _, err = run(long, "plain.stmt", "-o", os.devnull, "--trace-json", "out")
    assert (status, list(contents("out"))) == (2, ["plain.stmt.json"])
    assert err.startswith(f"out/{long}.json: cannot write")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nest.stmt plain.stmt", "need a folder, as in -o out/"),
        ("nest.stmt plain.stmt -o out --report -", "need a folder, as in --report out/"),
        ("nest.stmt - -o out", "Standard input cannot be one of several"),
        ("- -o out/", "standard input has no name"),
        ("nest.stmt sub/nest.stmt -o out", "nest.stmt and sub/nest.stmt would both be written"),
        ("plain.stmt sub/nest.stmt -o sub", "sub/nest.stmt: will not write over an input"),
        ("nest.stmt plain.stmt -o .", "will not write over an input"),
        ("nest.stmt plain.stmt -o case.json", "case.json: cannot write: it is not a folder"),
        ("nest.stmt plain.stmt -o case.json/out", "case.json/out: cannot write"),
        ("nest.stmt plain.stmt -o out --type x=int7", "int7"),
        ("nest.stmt plain.stmt -o out -j -1", "--jobs"),
    ],
)
def test_bad_usage_is_refused_before_any_work(run, arguments, message):
    before = contents(".")
    status, out, err = run(*arguments.split())
    assert (status, out, contents(".")) == (2, "", before)
    assert err.count(message) == 1
