"""Whether a rule fires only where an earlier one did, as far as their texts tell. In doubt, it does not."""

from __future__ import annotations

import os

from nirverify.c.options import can_hold
from nirverify.engine.pattern import ExpressionSearch
from nirverify.gate.moves import retreats
from nirverify.lint.cover import Prepared
from nirverify.lint.drivers import guard_of
from nirverify.rules.encoder import encode_search
from nirverify.rules.instances import instances
from nirverify.rules.marks import opcode_of
from nirverify.rules.premises import constant_names, tested_variables
from nirverify.rules.text import source_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Sizes, Variable, nodes
from nirverify.semantics.conditions import variable_conditions
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.opcode import Opcode
from nirverify.semantics.opcodes import native_opcodes
from nirverify.semantics.range_conditions import analysed_conditions


def sees_no_more_shaders(new: Rule, old: Rule) -> bool:
    """It stands in the same pass, and its C condition implies the old one."""
    here, there = ((os.path.realpath(rule.place.file), rule.pass_name) for rule in (new, old))
    return (here == there or retreats(old.pass_name, new)) and not can_hold(guard_of(new) & ~guard_of(old))


class Matching:
    """What the matcher asks of an instruction for a rule at one assignment of sizes."""

    def __init__(self, rule: Rule, sizes: Sizes) -> None:
        self._rule, self._sizes, self._prepared = rule, sizes, Prepared(rule)
        self._names = list(dict.fromkeys(x.name for x in nodes(rule.search) if isinstance(x, Variable)))

    def is_within(self, old: Matching) -> bool:
        """Whether it asks all that `old` does, but for the values: both must compute the same, and their
        premises are left to a proof.
        """
        if old._prepared.pattern.stays_out_of_modes and not self._prepared.pattern.stays_out_of_modes:
            return False
        if old._rule.when is not None and self._names != old._names and old._has_unread_when():
            return False  # what is not read goes by its text, in which a name may now mean another variable
        return self._keeps(self._rule.search, old, old._rule.search) and all(
            self._keeps_tests(name, old, old_name) for name, old_name in zip(self._names, old._names, strict=True)
        )

    def _has_unread_when(self) -> bool:
        unmodelled = encode_search(instances(self._rule, self._sizes)[0]).unmodelled
        return any("when(" in part for part in unmodelled)

    def _keeps(self, node: Node, old: Matching, old_node: Node) -> bool:
        if self._label(node) != old._label(old_node):
            return False
        if not (isinstance(node, Expression) and isinstance(old_node, Expression)):
            return True
        ours, theirs = self._prepared.searches[node], old._prepared.searches[old_node]
        assert isinstance(ours, ExpressionSearch) and isinstance(theirs, ExpressionSearch)
        if not self._is_same(opcode_of(self._rule, self._sizes, node), opcode_of(old._rule, old._sizes, old_node)):
            return False
        if theirs.refused & ~ours.refused or not set(theirs.conditions) <= set(ours.conditions):
            return False
        return any(
            all(self._keeps(node.sources[index], old, child.node) for child, index, _ in order)
            for order in theirs.orders
        )

    def _label(self, node: Node) -> object:
        bits = self._sizes[node.size_class]
        if isinstance(node, Constant):
            return isinstance(node.value, float), literal_bits(node.value, bits), bits
        if isinstance(node, Variable):
            return "variable", self._names.index(node.name), bits
        return node.swizzle, bits

    def _is_same(self, ours: Opcode, theirs: Opcode) -> bool:
        """Also after a renaming, as of fne to fneu. Two that exist side by side are other instructions."""
        return ours.name == theirs.name or (
            len(ours.inputs) == len(theirs.inputs)
            and not {ours.name, theirs.name} <= native_opcodes(self._rule.dialect)
        )

    def _tests(self, name: str) -> dict[str, Variable]:
        """The conditions and types that the variable is tested for, each with an occurrence that has it."""
        occurrences = [x for x in tested_variables(self._rule) if x.name == name]
        return {test: x for x in occurrences for test in self._prepared.searches[x].conditions}

    def _keeps_tests(self, name: str, old: Matching, old_name: str) -> bool:
        is_constant, tests = name in constant_names(self._rule), self._tests(name)
        if old_name in constant_names(old._rule) and not is_constant:
            return False
        ranges = {condition.name for condition in analysed_conditions(old._rule.dialect)}
        known = variable_conditions(old._rule.dialect)
        for test, node in old._tests(old_name).items():
            # Only these hold of all that meets their premise, so only for these can another test stand in.
            is_exact = (test in known and known[test].constants_only) or (
                test in ranges and (is_constant or not ranges.isdisjoint(tests))
            )
            if test not in tests and not (is_exact and old._has_premise(node)):
                return False
        return True

    def _has_premise(self, node: Variable) -> bool:
        return source_text(node) in encode_search(instances(self._rule, self._sizes)[0]).premises
