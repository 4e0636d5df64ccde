"""Several files at once. Nothing that is written or printed depends on how many workers run."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import click

from trim_noops.cli.errors import Refusal
from trim_noops.cli.trim.job import Job, Result
from trim_noops.cli.trim.outputs import Paths, save
from trim_noops.cli.trim.workers import in_workers
from trim_noops.views.terminal import echo


def trim_batch(job: Job, paths: Mapping[str, Paths], jobs: int) -> int:
    """Saves each file's results as they come, and speaks of the files in the order given.

    Only this process writes, so a worker can be ended at any moment.
    """
    unreported = deque(paths)
    finished: dict[str, Result | Refusal] = {}
    with contextlib.closing(in_workers(job, paths, jobs or os.cpu_count() or 1)) as outcomes:
        for file, outcome in outcomes:
            finished[file] = _saved(outcome, paths[file])
            while unreported and unreported[0] in finished:
                first = unreported.popleft()
                _report(first, finished[first])
    failed = [file for file in paths if isinstance(finished[file], Refusal)]
    failures = f", {len(failed)} failed: {', '.join(failed)}" if failed else ""
    click.echo(f"{len(paths)} files: {len(paths) - len(failed)} done{failures}", err=True)
    return 2 if failed else 0


def _saved(outcome: Result | Refusal, paths: Paths) -> Result | Refusal:
    """What is left to say, once the texts are on disk."""
    if isinstance(outcome, Refusal):
        return outcome
    try:
        save(outcome.texts, paths)
    except Refusal as refusal:
        return refusal
    return replace(outcome, texts={})


def _report(file: str, outcome: Result | Refusal) -> None:
    if isinstance(outcome, Refusal):
        outcome.show()
    else:
        echo(outcome.diff, err=False)
        echo([*outcome.remarks, *(f"{file}: {total}" for total in outcome.totals)], err=True)
