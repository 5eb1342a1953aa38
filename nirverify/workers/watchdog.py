"""Names the risky step that a worker is in, so that a hang or a crash costs that step and no more."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_GRACE_SECONDS = 5.0


class Watchdog:
    def __init__(self) -> None:
        self.announce: Callable[[str], None] | None = None  # set in workers only
        self.fatal_steps: frozenset[str] = frozenset()  # those that killed an earlier try at this item

    def run(self, step: str, seconds: float, work: Callable[[], T], otherwise: T) -> T:
        """`work` should stop by itself after `seconds` of CPU time. Far beyond that, the process is ended."""
        if step in self.fatal_steps:
            return otherwise
        if self.announce is None:
            return work()
        self.announce(step)
        signal.setitimer(signal.ITIMER_PROF, 4 * seconds + _GRACE_SECONDS)
        try:
            return work()
        except MemoryError:
            return otherwise
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.announce("")


watchdog = Watchdog()
