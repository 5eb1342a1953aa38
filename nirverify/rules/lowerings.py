"""Which rules are lowerings: those that take away every use of one opcode, and so must always fire."""

from __future__ import annotations

import re

from nirverify.rules.marks import FINE_MARKS, INEXACT_MARKS
from nirverify.rules.tree import Rule, Variable

_LOOSE = re.compile(
    r"f(div|rcp|rsq|sqrt|exp2|log2|pow|tanh|lrp|mod|rem|fmaz?|fma_weak)|f(sin|cos|dot|dph|sum)\w*"
    r"|(un)?pack_[su]norm_\dx\d+"
)


def is_loose(opcode: str) -> bool:
    """Whether Vulkan asks for less than the correctly rounded result."""
    return _LOOSE.fullmatch(opcode) is not None


def extra_error(rule: Rule) -> float:
    """The most that a fact allows, if the search is one loose operation on variables, with a float result."""
    search = rule.search
    is_one = is_loose(search.opcode) and all(isinstance(x, Variable) for x in search.sources)
    return (
        max((x.extra_error for x in rule.facts), default=0) if is_one and not search.opcode.startswith("pack_") else 0
    )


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
