"""Machines that leave open what NIR leaves open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import (
    ASKS_FOR_NEAREST,
    ASKS_TO_PRESERVE,
    DEFAULT_MODE,
    FLOAT_SIZES,
    FLUSHES_UNASKED,
    TOWARD_ZERO,
    FloatMode,
    Machine,
)
from nirverify.terms import BOOL, Sort, Term, bv, core, fp, logic

OUTSIDE_DOMAIN = "outside the domain"  # over the reals, the name of a source's undefined result
NARROWS_TOWARD_ZERO = "narrows toward zero"  # the label of that choice


class FreshVariables:
    """One variable for each key. They are numbered by label, so that alike claims get the same terms."""

    def __init__(self) -> None:
        self._made: dict[tuple[str, Sort, Any], Term] = {}
        self._counts: Counter[str] = Counter()

    def get(self, label: str, sort: Sort, key: object) -> Term:
        if (label, sort, key) not in self._made:
            name = f"{label} {self._counts[label]}"
            self._counts[label] += 1
            # One bit is kept as a truth value, which is what solvers split on.
            one_bit = sort == core.bits(1)
            self._made[label, sort, key] = bv.from_bool(core.var(name, BOOL), 1) if one_bit else core.var(name, sort)
        return self._made[label, sort, key]

    def behind(self, variables: Collection[Term]) -> Iterator[tuple[Term, str, Any]]:
        """Those of the variables that were made here, oldest first, each with its label and key."""
        for (label, _, key), term in self._made.items():
            if (variable := core.variables(term)[0]) in variables:
                yield variable, label, key


class OpenMachine(Machine):
    """Makes each choice a variable. Machines that share `fresh` get the same one for one opcode on equal operands."""

    def __init__(self, dialect: Dialect, mode: FloatMode | None, fresh: FreshVariables | None = None) -> None:
        super().__init__(dialect, mode)
        self._fresh = fresh or FreshVariables()
        self.choices: dict[Term, Term] = {}  # each with what the constant folder makes of it

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        chosen = self._fresh.get(label, sort, operands)
        choice = chosen.args[0] if chosen.args else chosen
        self.choices.setdefault(choice, super().choose(label, choice.sort, operands))
        return chosen

    def undefined(self, label: str, condition: Term, folded: Term, operands: tuple[Term, ...]) -> Term:
        anything = self.choose(f"{label} undefined", folded.sort, operands)
        if anything.op == "var":
            self.choices[anything] = core.substitute(folded, self.choices)
        return logic.ite(condition, anything, folded)


class Unasked(NamedTuple):
    """By float size: where the shader leaves the mode to the hardware."""

    denormals: Mapping[int, Term]
    rounding: Mapping[int, Term]


def unasked_modes(dialect: Dialect, mode: FloatMode | None, guard: Term) -> Unasked:
    """To ask for what the hardware does is the stricter case, so that is taken unless the guard tells them apart.

    Only narrowing toward zero beside arithmetic to nearest cannot be asked for, and so is always among all modes.
    """
    if not dialect.has(Feature.FLOAT_MODES):
        return Unasked(*[dict.fromkeys(FLOAT_SIZES, logic.TRUE)] * 2)
    tested, flushes = set(core.variables(guard)), Machine(dialect, mode).flushes

    def unless_asked(request: Term) -> Term:
        return ~request if request in tested else logic.FALSE

    return Unasked(
        {
            size: logic.ite(flushes(size), silent & logic.truth(silent in tested), unless_asked(ASKS_TO_PRESERVE[size]))
            for size, silent in FLUSHES_UNASKED.items()
        },
        {size: unless_asked(asks) if mode else ~asks for size, asks in ASKS_FOR_NEAREST.items()},
    )


class ClaimMachine(OpenMachine):
    """One side of a Refinement. Where the shader asks for no mode, the source may take another than the target."""

    tracks_poison = True

    def __init__(
        self, dialect: Dialect, mode: FloatMode | None, fresh: FreshVariables, is_source: bool, unasked: Unasked
    ) -> None:
        super().__init__(dialect, mode, fresh)
        self._is_source, self._unasked = is_source, unasked

    def _if_unasked(self, unasked: Term, label: str) -> Term:
        return unasked if unasked is logic.FALSE else unasked & self.choose(label, BOOL, ())

    def flushes(self, size: int) -> Term:
        if not self._is_source:
            return super().flushes(size)
        return super().flushes(size) ^ self._if_unasked(self._unasked.denormals[size], f"other denormals {size}")

    def narrowing(self, size: int) -> Term:
        asked = TOWARD_ZERO[size] if self.mode is None else logic.truth(size in self.mode.rtz)
        chosen = self._if_unasked(self._unasked.rounding[size], f"{NARROWS_TOWARD_ZERO} {size}")
        return logic.ite(asked | chosen, fp.RTZ, fp.RNE)


class RealMachine(OpenMachine):
    """For terms that are read over the reals. A NaN has no bits, and choices stay open only where zeros have signs."""

    over_reals = tracks_poison = True

    def __init__(self, dialect: Dialect, fresh: FreshVariables, is_source: bool, specials: bool) -> None:
        super().__init__(dialect, DEFAULT_MODE, fresh)
        self._is_source, self._specials = is_source, specials

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        chooser = OpenMachine if self._specials and sort == BOOL else Machine
        return chooser.choose(self, label, sort, operands)

    def undefined(self, label: str, condition: Term, folded: Term, operands: tuple[Term, ...]) -> Term:
        """Only a float can be outside a domain: `~` changes nothing about integers."""
        if self._is_source and any(term.sort.kind == "fp" for term in core.walk(condition)):
            return logic.ite(condition, core.var(OUTSIDE_DOMAIN, folded.sort), folded)
        anything = OpenMachine.choose(self, f"{label} undefined", folded.sort, operands)
        return logic.ite(condition, anything, folded)
