"""Help, the version, and what a command may import."""

import subprocess
import sys
import tomllib

import pytest

import trim_noops
from tests.support.behaviour import TESTS


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "trim_noops", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    lines = [line for line in log.splitlines() if line.startswith("import time")]
    modules = {line.split("|")[2].strip() for line in lines}
    assert "click" in modules
    return modules | {name.partition(".")[0] for name in modules}


def test_help_does_not_wait_for_the_library():
    assert not imported_by("--help") & {"halide_ir", "simplify", "solver", "rich"}


def test_a_plain_program_needs_neither_z3_nor_sympy():
    imported = imported_by(TESTS / "corpus" / "plain_matmul.before.stmt")
    assert not imported & {"z3", "sympy", "numpy", "rich", "jinja2", "multiprocessing"}
    assert not any(name.startswith("halide_ir.interpreter") for name in imported)


def test_public_names_load_on_first_use_and_bring_nothing_heavy():
    script = """
import sys, trim_noops
assert set(trim_noops.__all__) <= set(dir(trim_noops))
from trim_noops import *
assert not {"numpy", "sympy", "z3"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not hasattr(trim_noops, "trim_program")


def test_version(run):
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    assert run("--version") == (0, f"trim-noops, version {project['version']}\n", "")


@pytest.mark.parametrize("command", [[], ["run"], ["verify"]], ids=["trim", "run", "verify"])
def test_help_gives_examples(run, command):
    status, out, _ = run(*command, "--help")
    assert status == 0
    assert " ".join(["trim-noops", *command, "nest.stmt"]) in out.partition("Examples:")[2]
