"""All that answering a query depends on besides the formula."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from typing import NamedTuple, TypeVar

from nirverify.smt.query import Answer
from nirverify.terms import Term
from nirverify.workers.state import WorkerState

Item = TypeVar("Item")
Reply = TypeVar("Reply")


class Goal(Enum):
    """What a query asks for."""

    MATCH = "an input that the search matches"
    NOT_POISON = "an input on which the search is not poison"
    DIFFERENCE = "a float mode and inputs on which the sides differ, bit for bit"
    SOURCE_CHOICE = "a choice with which the search gives the replacement's result on that input"
    REAL_DIFFERENCE = "inputs on which the sides differ over the reals"
    SPECIAL_DIFFERENCE = "inputs on which the sides differ over the reals with signed zeros, infinities and NaN"
    LOST_NAN = "a NaN input whose NaN the replacement loses"
    NEW_ROUNDING = "inputs on which the replacement rounds a value that the search does not compute"
    RELIED_ROUNDING = "inputs on which the replacement, without its roundings, is no longer the search"
    REAL_DOMAIN = "a finite input in the search's domain"


class Query(NamedTuple):
    goal: Goal
    formula: Term
    answer: Answer
    scope: tuple[object, ...]  # what it is part of, outermost first


@dataclass(frozen=True)
class Context:
    seconds: float  # of CPU time, for one query
    worker: WorkerState = field(default_factory=WorkerState)
    log: list[Query] | None = None  # collects the queries that the result rests on
    scope: tuple[object, ...] = ()

    def within(self, seconds: float) -> Context:
        return replace(self, seconds=min(seconds, self.seconds))

    def about(self, *scope: object) -> Context:
        return self if self.log is None else replace(self, scope=(*self.scope, *scope))

    def unlogged(self) -> Context:
        """For attempts that no result rests on."""
        return self if self.log is None else replace(self, log=None)

    def record(self, goal: Goal, formula: Term, answer: Answer) -> Answer:
        if self.log is not None:
            self.log.append(Query(goal, formula, answer, self.scope))
        return answer


def _call(function: Callable[[Item, Context], Reply], seconds: float, item: Item, worker: WorkerState) -> Reply:
    return function(item, Context(seconds, worker))


def as_task(function: Callable[[Item, Context], Reply], seconds: float) -> Callable[[Item, WorkerState], Reply]:
    """The function as an executor runs it."""
    return partial(_call, function, seconds)
