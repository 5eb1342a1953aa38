"""The machines that the two sides of a rule are built on."""

from __future__ import annotations

from collections import Counter

from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode, Machine
from nirverify.terms import BOOL, Sort, Term, bv, core, logic

OUTSIDE_DOMAIN = "outside the domain"  # over the reals, the name of a search's undefined result


class Names:
    """Free values, one for each key. They are numbered by label, so that alike rules get the same terms."""

    def __init__(self) -> None:
        self._made: dict[object, Term] = {}
        self._counts: Counter[str] = Counter()

    def value(self, label: str, sort: Sort, key: object) -> Term:
        if (label, sort, key) not in self._made:
            name = f"{label} {self._counts[label]}"
            self._counts[label] += 1
            # One bit is kept as a truth value, which is what solvers split on.
            one_bit = sort == core.bits(1)
            self._made[label, sort, key] = bv.from_bool(core.var(name, BOOL), 1) if one_bit else core.var(name, sort)
        return self._made[label, sort, key]


class Chooser(Machine):
    """Leaves each choice to a variable. Both sides get the same one for the same opcode on the same operands."""

    def __init__(self, dialect: Dialect, mode: FloatMode | None, names: Names) -> None:
        super().__init__(dialect, mode)
        self._names = names
        self.choices: dict[Term, Term] = {}  # each with what the constant folder makes of it

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        chosen = self._names.value(label, sort, operands)
        choice = chosen.args[0] if chosen.args else chosen
        self.choices.setdefault(choice, super().choose(label, choice.sort, operands))
        return chosen

    def undefined(self, label: str, condition: Term, folded: Term, operands: tuple[Term, ...]) -> Term:
        anything = self.choose(f"{label} undefined", folded.sort, operands)
        if anything.op == "var":
            self.choices[anything] = core.substitute(folded, self.choices)
        return logic.ite(condition, anything, folded)


class OverReals(Chooser):
    """Runs in the default mode. A NaN has no bits here, and other choices stay open only where zeros have signs."""

    over_reals = True

    def __init__(self, dialect: Dialect, names: Names, searching: bool, specials: bool) -> None:
        super().__init__(dialect, DEFAULT_MODE, names)
        self._searching, self._specials = searching, specials

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        chooser = Chooser if self._specials and sort == BOOL else Machine
        return chooser.choose(self, label, sort, operands)

    def undefined(self, label: str, condition: Term, folded: Term, operands: tuple[Term, ...]) -> Term:
        """Only a float can be outside a domain: `~` changes nothing about integers."""
        if self._searching and any(term.sort.kind == "fp" for term in core.walk(condition)):
            return logic.ite(condition, core.var(OUTSIDE_DOMAIN, folded.sort), folded)
        return logic.ite(condition, self._names.value(f"{label} undefined", folded.sort, operands), folded)
