"""A worker process: runs the batches that its pool sends, and outlives neither the pool nor its limits."""

from __future__ import annotations

import ctypes
import gc
import os
import platform
import resource
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

from nirverify.errors import InputError, InternalError
from nirverify.workers.state import WorkerState
from nirverify.workers.watchdog import Watchdog

MEMORY_LIMIT = 2 << 30
STEP_BYTES = 64
_PR_SET_PDEATHSIG = 1
_MALLOC_OPTIONS = {-1: 128 << 20, -3: 32 << 20}  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD


def _tune_memory() -> None:
    """Each query makes a solver or arrays and drops them. Fresh pages and scans for cycles would take a tenth."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def _confine() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with open("/proc/self/statm") as pages:
        limit = int(pages.read().split()[5]) * resource.getpagesize() + MEMORY_LIMIT  # beyond what it inherited
    allowed, most = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(
        resource.RLIMIT_DATA, (limit if allowed == resource.RLIM_INFINITY else min(limit, allowed), most)
    )


def serve(channel: int, step_file: int) -> NoReturn:
    """The current step goes to a file, which the pool can still read after a crash."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the pool ends us
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if sys.platform == "linux":
            _confine()
        _tune_memory()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        def announce(step: str) -> None:
            os.pwrite(step_file, step.encode().ljust(STEP_BYTES), 0)

        memo = WorkerState().memo
        connection = Connection(channel)
        reply: tuple[object, Exception | None]
        while True:
            function, batch = connection.recv()
            for item, fatal_steps in batch:
                try:
                    reply = (function(item, WorkerState(Watchdog(announce, fatal_steps), memo)), None)
                except InputError as error:
                    reply = (None, error)
                except Exception:
                    reply = (None, InternalError(traceback.format_exc()))
                connection.send(reply)
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]))
