import shutil

import pytest

from tests.support.behaviour import TESTS
from trim_noops.cli import main

EXAMPLES = TESTS.parent / "docs" / "examples"


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_nest_and_a_case(tmp_path, monkeypatch):
    shutil.copy(EXAMPLES / "triangle.stmt", tmp_path / "nest.stmt")
    shutil.copy(EXAMPLES / "triangle.json", tmp_path / "case.json")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capfd):
    """Gives the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as done:
            main([str(argument) for argument in arguments])
        return done.value.code, *capfd.readouterr()

    return run
