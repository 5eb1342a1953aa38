"""Conditions on variables, found by counterexamples.

The weakest set that excludes all those seen so far is tested, and then proved, and either step may add another.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from nirverify.prover.counterexample import mode_of
from nirverify.repair import candidates
from nirverify.repair.refutation import Refutation, refute
from nirverify.repair.triviality import USUAL_BITS, is_trivial
from nirverify.repair.variants import variant
from nirverify.rules.marks import expressions
from nirverify.rules.tree import Rule, Sizes, Variable, nodes
from nirverify.semantics.condition import Operand
from nirverify.semantics.conditions import variable_conditions
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.smt.query import Model
from nirverify.terms import Term, bv, logic
from nirverify.terms.evaluate import evaluate

_MOST_CONDITIONS = 3
_MOST_ROUNDS = 16
_PER_CONDITION = 10  # against a condition's place among the candidates


class _Atom(NamedTuple):
    """One condition on one occurrence of a variable."""

    cost: int
    node: Variable
    position: int  # among the nodes of the search
    base_type: str
    condition: str
    constant: bool


def _premise(name: str, machine: Machine, operand: Operand) -> Term:
    premise = variable_conditions(machine.dialect)[name].premise
    return premise(machine, operand) if premise else logic.TRUE


@lru_cache(maxsize=1 << 14)
def _admits(dialect: Dialect, name: str, operand: Operand, mode: FloatMode) -> bool:
    return bool(evaluate(_premise(name, Machine(dialect, mode), operand), {}))


def _may_replace(dialect: Dialect, old: str, new: str, base_type: str, context: Context) -> bool:
    """A variable has one condition, so the new one must say all that the old one did."""
    known = variable_conditions(dialect).get(old)
    if old == new or known is None or known.premise is None or known.never_constant:
        return False
    machine, operand = Machine(dialect), Operand([bv.var("x", USUAL_BITS)], base_type, True)
    weaker = _premise(old, machine, operand)
    return weaker is not logic.TRUE and satisfy(_premise(new, machine, operand) & ~weaker, context).status == "unsat"


def _atoms(rule: Rule, claim: Refinement, context: Context) -> list[_Atom]:
    dialect = rule.dialect
    of_constants = {name for name, condition in variable_conditions(dialect).items() if condition.constants_only}
    position = {node: index for index, node in enumerate(nodes(rule.search))}
    occurrences: dict[str, list[tuple[Variable, str]]] = {}
    for part in sorted(values_of(claim.source), key=lambda part: position[part.origin]):
        if isinstance(part.origin, Variable):
            occurrences.setdefault(part.origin.name, []).append((part.origin, part.read_as))
    everywhere = [node for side in (rule.search, rule.replace) for _, node in expressions(side)]
    counts = [node.sources[index] for node in everywhere for index in candidates.COUNT_SOURCES.get(node.opcode, ())]
    counting = {node.name for node in counts if isinstance(node, Variable)}
    atoms = []
    for found in occurrences.values():
        tested = found if dialect.has(Feature.EVERY_OCCURRENCE) else found[:1]
        node, base_type = max(tested, key=lambda x: (x[0].condition is not None, x[1] == "float"))
        constant = any(x.constant or x.condition in of_constants for x, _ in tested)
        names = candidates.for_variable(dialect, base_type, constant, node.name in counting)
        for cost, name in enumerate(names, _PER_CONDITION):
            if node.condition is None or _may_replace(dialect, node.condition, name, base_type, context):
                pins = name in of_constants and not constant
                atoms.append(
                    _Atom(cost + pins * _PER_CONDITION, node, position[node], base_type, name, constant or pins)
                )
    return atoms


def _excluders(rule: Rule, atoms: list[_Atom], claim: Refinement, model: Model) -> set[_Atom]:
    values = [
        tuple(bv.const(evaluate(x, model), x.width) for x in value.lanes) if value.input else ()
        for value in values_of(claim.source)
    ]
    dialect, mode = rule.dialect, mode_of(model)
    return {
        atom
        for atom in atoms
        if not _admits(dialect, atom.condition, Operand(values[atom.position], atom.base_type, atom.constant), mode)
    }


def _covers(needs: list[set[_Atom]], chosen: tuple[_Atom, ...] = ()) -> Iterator[tuple[_Atom, ...]]:
    """Sets of conditions, on distinct variables, with one from each need."""
    if not needs:
        yield chosen
    elif len(chosen) < _MOST_CONDITIONS:
        is_last = len(chosen) + 1 == _MOST_CONDITIONS
        for atom in set.intersection(*needs) if is_last else min(needs, key=len):
            if all(atom.node is not other.node for other in chosen):
                yield from _covers([need for need in needs if atom not in need], (*chosen, atom))


def on_variables(rule: Rule, order: Sequence[Sizes], first: Refutation, context: Context) -> Iterator[Rule]:
    atoms = _atoms(rule, first.claim, context)
    variables = [node for node in nodes(rule.search) if isinstance(node, Variable)]
    varying = {node.name for node in variables} - {node.name for node in variables if node.constant}
    needs: list[set[_Atom]] = []
    barred: list[set[_Atom]] = []  # a further condition leaves these as trivial, or as needlessly strong

    def guarded(cover: Collection[_Atom]) -> Rule:
        fields = {
            x.node: {"condition": x.condition, "constant": x.node.constant or (x.constant and x.node.name in varying)}
            for x in cover
        }
        return variant(rule, fields)  # type: ignore[arg-type]

    def is_useful(cover: tuple[_Atom, ...]) -> bool:
        """Constant folding leaves nothing for a rule to match whose variables are all constants."""
        pinned = {atom.node.name for atom in cover if atom.constant} & varying
        return not (pinned and pinned == varying) and not any(part.issubset(cover) for part in barred)

    def rank(cover: tuple[_Atom, ...]) -> tuple[int, list[tuple[int, int, str]]]:
        """A total order, so that the first to hold does not depend on which counterexamples came up."""
        return sum(atom.cost for atom in cover), sorted((x.cost, x.position, x.condition) for x in cover)

    trivial = cache(lambda part: is_trivial(guarded(part), rule, context))
    refutation: Refutation | None = first
    for _ in range(_MOST_ROUNDS):
        if refutation is not None:
            needs.append(_excluders(rule, atoms, refutation.claim, refutation.model))
        cover = next(filter(is_useful, sorted(_covers(needs), key=rank)), None)
        if cover is None:
            return
        candidate = guarded(cover)
        if refutation := refute(candidate, order, context, stages=(True,)):
            continue
        if trivial(frozenset(cover)):
            barred += [{atom} for atom in cover if trivial(frozenset([atom]))] or [set(cover)]
        elif (refutation := refute(candidate, order, context)) is None:
            barred.append(set(cover))
            yield candidate
