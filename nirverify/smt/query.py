"""What the methods of the ladder answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from nirverify.terms import Term

Model = dict[Term, Any]
"""Values for variables; also for calls of hardware functions, where the reference values do not serve."""


Status = Literal["sat", "unsat", "unknown"]


class Answer(NamedTuple):
    status: Status
    method: str
    model: Model = {}  # noqa: RUF012 - never changed


Method = Callable[[Term, float], Answer]
"""Decides whether a formula can hold, within about that many seconds of CPU time."""
