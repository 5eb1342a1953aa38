"""What a worker hands to the function that it runs."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nirverify.workers.watchdog import Watchdog

T = TypeVar("T")

_MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class WorkerState:
    watchdog: Watchdog = field(default_factory=Watchdog)
    memo: OrderedDict[Hashable, Any] = field(default_factory=OrderedDict)  # outlives the item; least recent first

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.memo:
            self.memo[key] = compute()
        self.memo.move_to_end(key)
        value: T = self.memo[key]
        if len(self.memo) > _MOST_REMEMBERED:
            self.memo.popitem(last=False)
        return value
