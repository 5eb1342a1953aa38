"""What the constants that a pass has folded stand for over the reals."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from fractions import Fraction

from nirverify.equiv.operations import Mode
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.claims import Claim
from nirverify.equiv.symbolic.cones import SOURCE, TARGET, Cone
from nirverify.equiv.symbolic.decisions import controls_of, own_entries
from nirverify.semantics.refinement import values_of
from nirverify.terms import FLOATS, Sort, Term, bv, core, fp
from nirverify.terms import softfloat as soft

_MOST_CONSTANTS = 7


def readings(cone: Cone, mode: Mode) -> Iterator[dict[int, Term]]:
    """What the target's new constants may stand for: themselves, a folded expression of the source's, or pi."""
    yield {}
    # The reals know little of a power with an odd constant for its exponent, and more of one with a variable.
    exponents = [x.operands[1] for x in own_entries(cone, SOURCE) if x.detail.name == "fpow"]
    if general := {
        x: bv.var(f"constant {x}", cone.entries[x].bits) for x in exponents if cone.entries[x].kind is g.CONSTANT
    }:
        yield general
    source = Claim(cone, mode, (0, 0), over_reals=True).refinement.source
    terms = core.walk(*[fp.from_bits(x.lanes[0]) if x.is_float else x.lanes[0] for x in values_of(source)])
    old = [x for x in terms if x.is_const and x.sort.kind == "fp"]
    numbers = [abs(x) for term in old if abs(x := soft.decode(term.sort, term.value)) < float("inf") and x]
    new = {}
    for entry in own_entries(cone, TARGET):
        for place in entry.operands:
            bits, value = cone.entries[place].bits, cone.entries[place].detail
            if (
                (
                    cone.entries[place].kind is g.CONSTANT
                    and bits in FLOATS
                    and (controls_of(entry, mode) or entry.detail.name == "bcsel")
                )
                and 0 < abs(number := soft.decode(FLOATS[bits], value)) < float("inf")
                and abs(number) not in numbers
            ):
                new[place] = bv.const(value, bits)

    def meaning(bits: Term, value: float | Fraction) -> Term:
        return fp.to_bits(core.intern("fp.literal", FLOATS[bits.width], (fp.from_bits(bits),), value), bits)

    options: list[list[Term]] = []
    for term in new.values():
        number = soft.decode(FLOATS[term.width], term.value)
        folded = _expressions(list(dict.fromkeys(numbers))[:_MOST_CONSTANTS], abs(number), FLOATS[term.width])
        exact = [meaning(term, x if number > 0 else -x) for x in itertools.islice(dict.fromkeys(folded), 2)]
        options.append(list(dict.fromkeys([*exact, fp.to_bits(fp.literal(number, fp.from_bits(term)), term), term])))
    for chosen in itertools.islice(itertools.product(*options), 6):
        if list(chosen) != list(new.values()):
            yield dict(zip(new, chosen, strict=True))


def _expressions(numbers: list[float], wanted: float, sort: Sort) -> Iterator[Fraction]:
    """The exact values of one or two operations on the numbers, which rounded give the wanted one."""
    operations = (operator.mul, operator.truediv, lambda a, b: b / a, operator.add, lambda a, b: abs(a - b))
    given = level = [(x, Fraction(x)) for x in dict.fromkeys([*numbers, 1.0])]
    for is_last in (False, True):
        following = []
        for (a, exact_a), (b, exact_b), operation in itertools.product(level, given, operations):
            if is_last and abs(operation(a, b) - wanted) > wanted / 256:
                continue
            rounded = soft.decode(sort, soft.encode(sort, operation(Fraction(a), Fraction(b))))
            if 0 < rounded < float("inf") and (exact := operation(exact_a, exact_b)):
                following.append((rounded, exact))
                if rounded == wanted and exact != wanted and exact not in numbers:
                    yield exact
        level = following
