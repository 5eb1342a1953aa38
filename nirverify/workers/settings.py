"""Where work runs, for how long, and where its results are kept."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from nirverify.workers.pool import Executor, LocalPool

DEFAULT_TIMEOUT = 30.0


@dataclass(frozen=True)
class Settings:
    jobs: int | None = None  # None: all cores
    timeout: float = DEFAULT_TIMEOUT  # CPU seconds for one query
    cache_dir: Path | None = None  # None: no cache
    scheduler: str | None = None  # the address of a Dask scheduler

    def executor(self) -> Executor:
        if self.scheduler is None:
            return LocalPool(self.jobs)
        from nirverify.workers.cluster import Cluster

        return Cluster(self.scheduler)
