"""Faults of the claim, each a patch of the prover, to show that the referee would notice them."""

import math
from contextlib import ExitStack
from fractions import Fraction
from unittest.mock import patch

from nirverify.checker import inexact, judge, replacement
from nirverify.checker.results import Verdict
from nirverify.prover.reals import extended, reading
from nirverify.rules import encoder, instances
from nirverify.semantics.choices import Unasked
from nirverify.semantics.machine import FLOAT_SIZES, FLUSHES_UNASKED
from nirverify.terms import FLOATS, fp, logic, softfloat
from tests.referee.campaign import prover_passes
from tests.referee.referee import referee


def _around(owner, name, fault):
    """`fault` takes the right function first."""
    right = getattr(owner, name)
    return patch.object(owner, name, lambda *args, **keywords: fault(right, *args, **keywords))


def _any_identity_lowers(right, instance, context, explain=True):
    case = right(instance, context, explain)
    is_tried = case.verdict is Verdict.WRONG and case.witness and "lower_" in (instance.rule.condition or "")
    if is_tried and inexact.over_reals(instance, context).status == "unsat":
        case.conclude(Verdict.LOWERING)
    return case


def _whole_search(right, rule, sizes, *marks):
    return {rule.search: "~"} if "~" in right(rule, sizes, *marks).values() else right(rule, sizes, *marks)


def _asks_for_everything(right, *args):
    return right(*args).assuming(~logic.any_of(FLUSHES_UNASKED.values()))


def _nearby_literals_are_equal(right, value, rounded):
    return (
        right(value, rounded)
        if not math.isfinite(value) or value == int(value)
        else extended.constant(float(f"{value:.5g}"))
    )


def _rounded_once(right, value, size):
    is_finite_float = isinstance(value, float) and 0 < abs(value) < 65504
    return softfloat.encode(FLOATS[size], Fraction(value)) if is_finite_float else right(value, size)


def _one_lane(right, rule):
    widths = right(rule)
    return widths._replace(checked=widths.checked[:1])


_NEVER = dict.fromkeys(FLOAT_SIZES, logic.FALSE)
FAULTS = {
    "a lower_* option acts as ~": [_around(judge, "examine", _any_identity_lowers)],
    "the replacement has every control": [
        _around(replacement, "_unmarked", lambda right, x, mark: right(x, mark) if mark == "!" else [])
    ],
    "the replacement needs no !": [
        _around(replacement, "_unmarked", lambda right, x, mark: [] if mark == "!" else right(x, mark))
    ],
    "contract is ~": [
        _around(inexact, "_refusal", lambda right, x, claim, mark, context: right(x, claim, "~", context))
    ],
    "an inner ~ frees the whole search": [_around(inexact, "inexact_roots", _whole_search)],
    "constants under ~ are finite": [patch.object(inexact, "constant_names", lambda rule: set())],
    "is_finite is a fact": [patch.object(encoder._Encoder, "_untested", lambda *args: {})],
    "a vector root has one lane": [_around(instances, "widths_of", _one_lane)],
    "asking for no mode keeps denormals": [
        patch.object(encoder, "unasked_modes", lambda *args: Unasked(_NEVER, _NEVER)),
        _around(encoder._Encoder, "refinement", _asks_for_everything),
    ],
    "poison does not spread": [
        patch.object(encoder, "inherited_poison", lambda *args: logic.FALSE),
    ],
    "when() is read over the reals": [patch.object(fp, "with_roundings_kept", lambda fact: fact)],
    "-0 is outside fpow's domain": [
        _around(extended, "outside_power", lambda right, a, b: right(a, b) | (a.zero & a.negative))
    ],
    "nearby literals are one real": [_around(reading, "_literal", _nearby_literals_are_equal)],
    "a half literal is rounded once": [_around(encoder, "literal_bits", _rounded_once)],
    "a NaN literal has no sign": [
        _around(encoder, "literal_bits", lambda right, x, size: right(abs(x) if x != x else x, size))
    ],
}


def first_catches(mesa, rules, seed=0):
    """For each fault, the first rule that the referee refutes and that only this fault lets pass, and its number."""
    found = set()
    for count, (_, rule) in enumerate(rules, 1):
        if len(found) == len(FAULTS):
            break
        if not referee(mesa, rule, seed).witness:
            continue
        for name in FAULTS.keys() - found:
            with ExitStack() as stack:
                for change in FAULTS[name]:
                    stack.enter_context(change)
                is_fooled = prover_passes(rule)
            if is_fooled and not prover_passes(rule):
                found.add(name)
                yield name, count, rule
