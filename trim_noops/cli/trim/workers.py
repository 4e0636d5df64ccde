"""Runs a function on many files in other processes, any of which may die.

`concurrent.futures` would not do: one death there fails every task, and none can be stopped.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import Connection, wait
from typing import Generic, TypeVar

from trim_noops.cli.errors import Refusal

T = TypeVar("T")


def in_workers(
    work: Callable[[str], T], files: Iterable[str], count: int
) -> Generator[tuple[str, T | Refusal], None, None]:
    """Each file with its outcome, as they finish. Closing the generator ends every worker."""
    waiting = deque(files)
    workers: list[_Worker[T]] = []
    try:
        while waiting or workers:
            while waiting and len(workers) < count:
                workers.append(_Worker(work))
                workers[-1].begin(waiting.popleft())
            ready = wait([worker.connection for worker in workers])
            worker = next(worker for worker in workers if worker.connection in ready)
            finished = worker.file, worker.outcome()
            if waiting and worker.is_alive():
                worker.begin(waiting.popleft())
            else:
                worker.stop()
                workers.remove(worker)
            yield finished
    finally:
        for worker in workers:
            worker.stop()


class _Worker(Generic[T]):
    """A process that takes one file after another, so that it imports Z3 only once."""

    file: str

    def __init__(self, work: Callable[[str], T]) -> None:
        try:
            self.connection, theirs = multiprocessing.Pipe()
            self._process = multiprocessing.Process(target=_serve, args=(work, theirs), daemon=True)
            with theirs:
                self._process.start()
        except OSError as error:
            raise Refusal(f"cannot start a worker: {error.strerror}; try a smaller -j") from None

    def begin(self, file: str) -> None:
        self.file = file
        with contextlib.suppress(OSError):  # If it has just died, `outcome` will say so.
            self.connection.send(file)

    def outcome(self) -> T | Refusal:
        try:
            outcome: T | Refusal = self.connection.recv()
        except (EOFError, OSError):
            self._process.join()
            code = self._process.exitcode or 0
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            return Refusal(f"{self.file}: the process working on it died ({cause})")
        return outcome

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


def _serve(work: Callable[[str], T], connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, OSError):  # The parent has gone.
        while True:
            connection.send(_attempt(work, connection.recv()))


def _attempt(work: Callable[[str], T], file: str) -> T | Refusal:
    try:
        return work(file)
    except Refusal as refusal:
        return refusal
    except Exception:
        return Refusal(f"{file}: internal error\n{traceback.format_exc().rstrip()}")


def _exit_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and Z3 might go on for hours."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
