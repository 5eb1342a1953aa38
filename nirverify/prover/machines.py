"""The machines that the two sides of a rule are built on."""

from __future__ import annotations

from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode, Machine
from nirverify.terms import BOOL, Sort, Term, bv, core, logic

OUTSIDE_DOMAIN = "outside the domain"  # over the reals, the name of a search's undefined result


def free_value(name: str, sort: Sort) -> Term:
    """One bit is kept as a truth value, which is what solvers split on."""
    return bv.from_bool(core.var(name, BOOL), 1) if sort == core.bits(1) else core.var(name, sort)


class Chooser(Machine):
    """Leaves each choice to a variable. Both sides get the same one for the same operation on the same operands."""

    def __init__(self, dialect: Dialect, mode: FloatMode | None, made: dict[object, Term]) -> None:
        super().__init__(dialect, mode)
        self._made = made
        self.choices: dict[Term, None] = {}

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        key = (label, sort, operands)
        if key not in self._made:
            self._made[key] = free_value(f"{label} {len(self._made)}", sort)
        self.choices.update(dict.fromkeys(core.variables(self._made[key])))
        return self._made[key]

    def undefined(self, condition: Term, folded: Term, operands: tuple[Term, ...]) -> Term:
        return logic.ite(condition, self.choose("undefined", folded.sort, operands), folded)


class OverReals(Machine):
    """Makes the constant folder's choices, in the default mode."""

    over_reals = True

    def __init__(self, dialect: Dialect, made: dict[object, Term], searching: bool) -> None:
        super().__init__(dialect, DEFAULT_MODE)
        self._made, self._searching = made, searching
        self.choices: dict[Term, None] = {}

    def undefined(self, condition: Term, folded: Term, operands: tuple[Term, ...]) -> Term:
        """Only a float can be outside a domain: `~` changes nothing about integers."""
        if self._searching and any(term.sort.kind == "fp" for term in core.walk(condition)):
            return logic.ite(condition, core.var(OUTSIDE_DOMAIN, folded.sort), folded)
        anything = self._made.setdefault(operands, core.var(f"undefined {len(self._made)}", folded.sort))
        return logic.ite(condition, anything, folded)
