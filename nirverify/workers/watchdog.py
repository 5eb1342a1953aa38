"""Names the risky step that a worker is in, so that a hang or a crash costs that step and no more."""

from __future__ import annotations

import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Watchdog:
    announce: Callable[[str], None] | None = None  # None outside a worker, where nothing is watched
    fatal_steps: frozenset[str] = frozenset()  # those that killed an earlier try at this item
    grace_seconds: float = 5.0

    def run(self, step: str, seconds: float, work: Callable[[], T], otherwise: T) -> T:
        """`work` should stop by itself after `seconds` of CPU time. Far beyond that, the process is ended."""
        if step in self.fatal_steps:
            return otherwise
        if self.announce is None:
            return work()
        self.announce(step)
        signal.setitimer(signal.ITIMER_PROF, 4 * seconds + self.grace_seconds)
        try:
            return work()
        except MemoryError:
            return otherwise
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.announce("")
