"""Runs a task over many items, and takes from the cache what was done before."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

from nirverify.workers.pool import Item, Lost
from nirverify.workers.settings import Settings
from nirverify.workers.state import WorkerState


class Storable(Protocol):
    @property
    def out_of_budget(self) -> bool:
        """Whether more time may give a better result."""

    def to_json(self) -> Any:
        """None for a result that must not be kept."""


Stored = TypeVar("Stored", bound=Storable)


def cached_map(
    task: Callable[[Item, WorkerState], Stored],
    items: Mapping[str, Item],
    from_json: Callable[[Any], Stored],
    settings: Settings,
    more_layers: tuple[str, ...] = (),
) -> Iterator[tuple[str, Stored | Lost, bool]]:
    """Each key with its result and whether that was cached, as they come.

    A key holds all that the result depends on, but for our code: the prover's, and that of `more_layers`.
    """
    if settings.cache_dir is None:
        keys = list(items)
        for index, result in settings.executor().map_unordered(task, list(items.values())):
            yield keys[index], result, False
        return
    from nirverify.workers.cache import Cache, code_fingerprint

    store, salt = Cache(settings.cache_dir), code_fingerprint(*more_layers)
    digests = {key: hashlib.sha256(ascii((salt, key)).encode()).hexdigest() for key in items}
    known = store.read(list(digests.values()), settings.timeout)
    yield from ((key, from_json(known[digest]), True) for key, digest in digests.items() if digest in known)
    keys = [key for key, digest in digests.items() if digest not in known]
    try:
        for index, result in settings.executor().map_unordered(task, [items[key] for key in keys]):
            if not isinstance(result, Lost) and (data := result.to_json()) is not None:
                store.add(digests[keys[index]], settings.timeout if result.out_of_budget else math.inf, data)
            yield keys[index], result, False
    finally:
        store.close()
