"""Products from limbs, and divisions by a constant that have become products. In normal form they are linear."""

from __future__ import annotations

import time
from contextlib import suppress

from nirverify.smt.methods.divisions import DIVISIONS
from nirverify.smt.query import Answer
from nirverify.smt.solvers import ask_z3
from nirverify.terms import Term, core, logic
from nirverify.terms.congruences import Reading
from nirverify.terms.floors import Floors, Number, Range
from nirverify.terms.polynomial import TooLarge

_MOST_CASES = 12


class _Case:
    """The formula for inputs in these ranges. `euclid` writes one as a multiple of a divisor and a remainder."""

    def __init__(
        self,
        formula: Term,
        ranges: dict[Term, Range],
        deadline: float,
        euclid: tuple[Term, int, int, int] | None = None,
    ) -> None:
        self.ranges, self._deadline = ranges, deadline
        self.floors = floors = Floors(self.is_impossible)
        self.inputs = {variable: floors.unknown(*ends) for variable, ends in ranges.items()}
        if euclid:
            variable, sign, offset, divisor = euclid
            _, low, high = self.inputs[variable].scaled(sign, offset)
            whole = floors.unknown(low // divisor, high // divisor).scaled(divisor).plus(floors.unknown(0, divisor - 1))
            self.inputs[variable] = floors.number(whole.scaled(sign, -sign * offset).value, self.inputs[variable])
        self.reading = Reading(floors, self.inputs)
        self.formula = self.reading.formula(formula)

    def is_impossible(self, formula: Term) -> bool:
        left = self._deadline - time.process_time()
        return formula is logic.FALSE or (left > 0 and ask_z3(formula, left).status == "unsat")

    def _in_one_input(self, x: Number) -> tuple[Term, int, int] | None:
        """The input, its sign and the constant that is added."""
        for variable, own in self.inputs.items():
            for sign in (1, -1):
                if own.low < own.high and not any(x.minus(own.scaled(sign)).value.keys() - {()}):
                    return variable, sign, x.value.get((), 0)
        return None

    def halves(self) -> list[dict[Term, Range]] | None:
        """Cuts an input's range where a sign or a carry changes."""
        for dividend, divisor in self.floors.quotients.values():
            x = self.floors.number(dividend)
            if x.high // divisor == x.low // divisor + 1 and (found := self._in_one_input(x)):
                variable, sign, offset = found
                first = x.high // divisor * divisor - offset if sign > 0 else offset - x.high // divisor * divisor + 1
                low, high = self.ranges[variable]
                return [self.ranges | {variable: part} for part in ((low, first - 1), (first, high))]
        return None

    def euclid(self) -> tuple[Term, int, int, int] | None:
        """With that, a product by the divisor's reciprocal is the quotient and a small error."""
        found = ((self._in_one_input(dividend), divisor) for dividend, divisor in self.reading.divisions)
        return next(((*form, divisor) for form, divisor in found if form), None)


def _tests_overflow(formula: Term) -> bool:
    return any(x.op == "bv.smulo" for x in core.walk(formula))


def _suits(formula: Term) -> bool:
    if core.operators(formula).isdisjoint(("bv.mul", "bv.smulo", *DIVISIONS)):
        return False
    terms = core.walk(formula)
    has_high_half = any(x.op == "bv.mul" and x.width > 16 for x in terms) and any(
        x.op in ("bv.lshr", "bv.ashr") or (x.op == "bv.extract" and x.value[1]) for x in terms
    )
    divisors = [x.args[1] for x in terms if x.op in DIVISIONS]
    is_plain = not any(x.sort.kind == "fp" for x in terms) and all(x.is_const for x in divisors)
    return is_plain and (has_high_half or bool(divisors) or _tests_overflow(formula))


def limbs(formula: Term, seconds: float) -> Answer:
    with suppress(TooLarge):
        if _suits(formula) and _never_holds(formula, time.process_time() + seconds):
            return Answer("unsat", "limbs")
    return Answer("unknown", "limbs")


def _never_holds(formula: Term, deadline: float) -> bool:
    signed = _tests_overflow(formula)
    extended = {x.args[1] for x in core.walk(formula) if x.op == "bv.concat"}
    words = [
        (x, -(signed and x not in extended) << x.width - 1) for x in core.variables(formula) if x.sort.kind == "bv"
    ]
    waiting = [{x: (least, least + (1 << x.width) - 1) for x, least in words}]
    for ranges in waiting:
        case = _Case(formula, ranges, deadline)
        if case.formula is logic.FALSE:
            continue
        if len(waiting) < 2 * _MOST_CASES and (halves := case.halves()):
            waiting += halves
            continue
        if euclid := case.euclid():
            case = _Case(formula, ranges, deadline, euclid)
        if signed:
            case.floors.bound_products()
        if not case.is_impossible(logic.all_of([case.formula, *case.floors.facts])):
            return False
    return True
