"""The executor for a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from nirverify.errors import InputError
from nirverify.workers.cache import code_fingerprint
from nirverify.workers.pool import Item, LocalPool, Lost, Reply
from nirverify.workers.state import WorkerState

_MOST_IN_A_TASK = 128


def _run_task(
    function: Callable[[Item, WorkerState], Reply], items: Sequence[Item], fingerprint: str
) -> list[tuple[int, Reply | Lost]]:
    if fingerprint != code_fingerprint():
        raise InputError("a worker of the cluster has another version of nirverify or of a solver")
    # A process of our own, so that a solver's crash never takes the cluster's worker down.
    return list(LocalPool(1).map_unordered(function, items))


class Cluster:
    """The scheduler hands the tasks of a lost worker to the others."""

    def __init__(self, address: str) -> None:
        self.address = address

    def map_unordered(
        self, function: Callable[[Item, WorkerState], Reply], items: Sequence[Item]
    ) -> Iterator[tuple[int, Reply | Lost]]:
        try:
            from distributed import Client, KilledWorker, as_completed
        except ImportError as error:
            raise InputError("--scheduler needs Dask: install nirverify with its `dask` extra") from error
        try:
            client = Client(self.address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the scheduler at {self.address}: {error}") from error
        with client:
            size = min(_MOST_IN_A_TASK, 1 + len(items) // (4 * max(1, sum(client.nthreads().values()))))
            starts = {
                client.submit(_run_task, function, items[at : at + size], code_fingerprint(), pure=False): at
                for at in range(0, len(items), size)
            }
            for future in as_completed(starts, loop=client.loop):
                start = starts.pop(future)
                try:
                    outcomes = future.result()
                except KilledWorker:
                    lost = Lost("the cluster's workers kept dying on it")
                    outcomes = [(offset, lost) for offset in range(min(size, len(items) - start))]
                yield from ((start + offset, outcome) for offset, outcome in outcomes)
