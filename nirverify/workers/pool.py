"""Runs a function over many items on worker processes."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Protocol, TypeVar

from nirverify.files import signals_held
from nirverify.workers.state import WorkerState
from nirverify.workers.worker import STEP_BYTES, serve

Item = TypeVar("Item")
Reply = TypeVar("Reply")

_BATCH = 8  # neighbours share queries, and a worker remembers its answers
_MOST_DEATHS = 24  # for one item


@dataclass(frozen=True)
class Lost:
    """Stands for the outcome of an item that kept killing its worker."""

    reason: str


class Executor(Protocol):
    def map_unordered(
        self, function: Callable[[Item, WorkerState], Reply], items: Sequence[Item]
    ) -> Iterator[tuple[int, Reply | Lost]]:
        """Each item's index and outcome, as they come. The function and the items must pickle."""


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Worker:
    def __init__(self, siblings: Sequence[Connection]) -> None:
        self.pending: deque[int] = deque()
        self.step_file = tempfile.TemporaryFile()  # noqa: SIM115 - closed in stop
        self.connection, theirs = Pipe()
        descriptors = (theirs.fileno(), self.step_file.fileno())
        if sys.platform == "linux" and threading.active_count() == 1:
            with signals_held():  # or a signal could run the parent's handler in the child
                self.pid = os.fork()
                if self.pid == 0:
                    for connection in (self.connection, *siblings):
                        connection.close()
                    serve(*descriptors)
        else:  # forking is unsafe beside threads
            low = max(descriptors) + 1
            self.pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-m", "nirverify.workers.worker", str(low), str(low + 1)],
                {**os.environ, "PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path)},
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, low + i) for i, fd in enumerate(descriptors)],
                setsigmask=[signal.SIGINT],  # or Ctrl-C would give a traceback while it starts
            )
        theirs.close()

    def stop(self) -> str:
        """Returns the step that it was in."""
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        self.connection.close()
        with self.step_file:
            return os.pread(self.step_file.fileno(), STEP_BYTES, 0).decode().strip()


class LocalPool:
    """A worker that dies is replaced, and its item is tried again without the step that it died in."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs or all_cores()

    def map_unordered(
        self, function: Callable[[Item, WorkerState], Reply], items: Sequence[Item]
    ) -> Iterator[tuple[int, Reply | Lost]]:
        waiting = deque(range(len(items)))
        fatal_steps: dict[int, list[str]] = {}
        workers: dict[Any, _Worker] = {}
        try:
            while waiting or any(worker.pending for worker in workers.values()):
                while len(workers) < min(self.jobs, len(waiting)):
                    worker = _Worker(list(workers))
                    workers[worker.connection] = worker
                for worker in workers.values():
                    if waiting and not worker.pending:
                        count = min(_BATCH, max(1, len(waiting) // (4 * self.jobs)))
                        worker.pending += [waiting.popleft() for _ in range(count)]
                        batch = [(items[i], frozenset(fatal_steps.get(i, ()))) for i in worker.pending]
                        try:
                            worker.connection.send((function, batch))
                        except OSError:
                            continue  # dead; the read below finds that out
                for connection in wait([worker.connection for worker in workers.values() if worker.pending]):
                    worker = workers[connection]
                    index = worker.pending.popleft()
                    try:
                        outcome, error = worker.connection.recv()
                    except (EOFError, OSError):
                        deaths = fatal_steps.setdefault(index, [])
                        deaths.append(workers.pop(connection).stop())
                        waiting.extendleft(reversed(worker.pending))
                        if deaths.count("") < 2 and len(deaths) < _MOST_DEATHS:
                            waiting.appendleft(index)
                            continue
                        outcome, error = Lost(f"its worker died {len(deaths)} times"), None
                    if error:
                        raise error
                    yield index, outcome
        finally:
            for worker in workers.values():
                worker.stop()
