"""The claim that the prover decides: a target may stand in for a source."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

from nirverify.terms import Term, logic

Choices = Mapping[Term, Term]
"""Variables for what NIR leaves open, each with the value that Mesa's constant folder picks."""


@dataclass(frozen=True, eq=False)
class SymbolicValue:
    """An SSA value as one user reads it. Values may share their sources, so they form a DAG."""

    label: str  # an opcode, an input's name or a literal
    lanes: tuple[Term, ...]  # the bits of each component that is read
    read_as: str = "uint"  # the base type that the user reads it in
    type: str | None = None  # of an opcode's result, unless the opcode only moves bits
    sources: tuple[SymbolicValue, ...] = ()
    undefined: Term = logic.FALSE  # where its own operation has no defined result
    poison: tuple[Term, ...] = ()  # for each lane, where it is poison; empty if none ever is
    is_float: bool = False  # the source is known to hold a float here, so that it may be read as a number
    input: str | None = None  # the name of the input that it reads
    literal: bool | int | float | None = None
    rounds: bool = False  # known only in an encoding for the reals
    origin: Any = None  # what the encoder made it from; the prover never looks at this

    def poison_in(self, lane: int) -> Term:
        return self.poison[lane] if self.poison else logic.FALSE


def values_of(*roots: SymbolicValue) -> list[SymbolicValue]:
    """Each value once, in preorder."""
    seen: dict[SymbolicValue, None] = {}
    stack = list(reversed(roots))
    while stack:
        if (value := stack.pop()) not in seen:
            seen[value] = None
            stack += reversed(value.sources)
    return list(seen)


def all_bits(bits: Term) -> Term:
    return bits


@dataclass(frozen=True, eq=False)
class Refinement:
    """Wherever the premise holds, and whatever the target chooses, the source can choose so that both look alike.

    A lane in which the source is poison allows anything. In any other, the target may not be poison.
    """

    premise: Term
    source: SymbolicValue
    target: SymbolicValue
    source_choices: Choices
    target_choices: Choices
    inputs: Mapping[str, tuple[Term, ...]]
    observed: Callable[[Term], Term] = all_bits  # all that users can see of a result's bits, in any sort
    unmodelled: tuple[str, ...] = ()  # parts left without a meaning: a proof still holds, a counterexample may not
    not_finite: frozenset[Term] = frozenset()  # over the reals, the inputs that may be infinite or NaN

    def __post_init__(self) -> None:
        for name in ("source_choices", "target_choices", "inputs"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    def assuming(self, fact: Term) -> Refinement:
        return replace(self, premise=self.premise & fact)

    @cached_property
    def computes_floats(self) -> bool:
        """Whether the source has to do with floats at all."""
        return any(value.is_float or "float" in (value.type, value.read_as) for value in values_of(self.source))
