"""Which of the facts about its context a rule's verdict needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from string import digits

from nirverify.rules.context import assumption, stated_meaning
from nirverify.rules.encoder import Encoding, encode, encode_search
from nirverify.rules.facts import ADDRESS_OFFSETS, Fact
from nirverify.rules.instances import Instance, instances
from nirverify.rules.lowerings import extra_error
from nirverify.rules.shapes import shape_of
from nirverify.rules.tree import Rule, opcodes_in


def _with(rule: Rule, facts: Iterable[Fact]) -> Rule:
    return replace(rule, facts=tuple(facts))


def _claims(rule: Rule) -> list[object]:
    how, found = Encoding(granted={}), list[object]()
    for instance in (x for sizes in rule.assignments for x in instances(rule, sizes)):
        claim = None if shape_of(rule, instance.width).overread else encode(instance, how)
        found.append(instance.width)
        if claim:
            found += [claim.premise, claim.observed(claim.target.lanes[0])]
            found += [(side.lanes, side.poison) for side in (claim.source, claim.target)]
    return found + [encode_search(Instance(rule, sizes), how).premise for sizes, _ in rule.unbuildable]


def _is_about_other_opcodes(fact: Fact, rule: Rule) -> bool:
    """Such a fact needs no encoding to be ruled out. A conversion may be written with its size or without."""
    if replace(fact, assume=(), may_be=()) != Fact(fact.name):
        return False
    patterns = [assumption(x, rule.dialect) for x in fact.assume] + [
        stated_meaning(x, rule.dialect) for x in fact.may_be
    ]
    return {x.search.opcode.rstrip(digits) for x in patterns}.isdisjoint(x.rstrip(digits) for x in opcodes_in(rule))


def bearing(rule: Rule, facts: Iterable[Fact], lacks_controls: bool = False) -> Rule:
    """The rule with those of the facts that change what is claimed of it."""
    facts = tuple(x for x in facts if not _is_about_other_opcodes(x, rule))
    claims = cache(lambda facts: _claims(_with(rule, facts)))

    def bears(fact: Fact) -> bool:
        """Alone, or together with the others, as `scalar` does with an earlier rule's literal."""
        if fact.extra_error and extra_error(_with(rule, [fact])):
            return True
        return claims((fact,)) != claims(()) or claims(tuple(x for x in facts if x is not fact)) != claims(facts)

    return _with(rule, (x for x in facts if (lacks_controls and x.speaks_of_controls) or bears(x)))


def all_facts(rule: Rule) -> tuple[Fact, ...]:
    return (*rule.facts, *[ADDRESS_OFFSETS] * ("amul" in opcodes_in(rule) and ADDRESS_OFFSETS not in rule.facts))


def unavoidable(rule: Rule) -> Rule:
    """The rule with only what the backend makes of its replacement, since that can break a rule too."""
    meanings = [Fact(fact.name, backend=fact.backend) for fact in rule.facts if fact.backend]
    return bearing(rule, meanings) if rule.facts else rule


def fewest(rule: Rule, passes: Callable[[Rule], bool]) -> tuple[Fact, ...]:
    """Of a rule that passes with all its facts, and not with only the unavoidable ones."""
    kept, needed = list(rule.facts), {fact.name for fact in unavoidable(rule).facts}
    for fact in rule.facts[::-1]:
        others = [x for x in kept if x is not fact]
        if others and fact.name not in needed and passes(_with(rule, others)):
            kept = others
    return tuple(kept)
