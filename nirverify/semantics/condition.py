"""What a condition function in a rule stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nirverify.semantics.machine import Machine
from nirverify.terms import Term


class Operand(NamedTuple):
    """The source that a variable's condition tests.

    `whole` says that `components` are all that the instruction reads, in order: a fixed-size source, or a real
    instruction's. Otherwise they are some lanes of possibly many, and a premise gives only what follows for any such
    lanes: `is_any_comp_nan` and `x_is_zero` then say nothing, and `is_16_bits` ties together only the lanes given.
    """

    components: Sequence[Term]  # as bits
    base_type: str  # the type that the consuming opcode reads it in
    constant: bool  # known to be a load_const
    whole: bool = False


@dataclass(frozen=True)
class VariableCondition:
    """`premise` is what the condition guarantees of the value; None where it says nothing of values."""

    name: str
    premise: Callable[[Machine, Operand], Term] | None = None
    constants_only: bool = False  # true of constants alone, and then exactly where the premise holds
    never_constant: bool = False
    undefined: bool = False  # the value may be chosen freely


@dataclass(frozen=True)
class ExpressionCondition:
    """With neither function, the condition says nothing of values."""

    name: str
    premise: Callable[[str, Sequence[Term]], Term] | None = None  # of the opcode's name and one lane of its sources
    observed: Callable[[Machine, Term], Term] | None = None  # all that users see of a result's bits; any sort
