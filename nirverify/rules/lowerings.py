"""Which rules are lowerings: those that take away every use of one opcode, and so must always fire."""

from __future__ import annotations

from nirverify.rules.marks import FINE_MARKS, INEXACT_MARKS
from nirverify.rules.tree import Rule, Variable


def is_lowering(rule: Rule) -> bool:
    search = rule.search
    names = {
        x.name for x in search.sources if isinstance(x, Variable) and not (x.constant or x.condition or x.producer_type)
    }
    is_marked = not search.marks.isdisjoint({*FINE_MARKS, *INEXACT_MARKS})
    if len(names) < len(search.sources) or is_marked or search.conditions or rule.when or search.swizzle is not None:
        return False
    if rule.in_driver or rule.condition is None:
        return rule.in_driver
    from nirverify.semantics.guards import read_guard

    return read_guard(rule.condition, rule.dialect).tests_an_option
