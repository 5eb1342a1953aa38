"""What `~` and a lowering allow: a rule's claims over the reals."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import NamedTuple

from nirverify.checker.reasons import Reason
from nirverify.prover.exact import prove
from nirverify.prover.reals.identity import has_a_domain, holds_with_specials, prove_identity
from nirverify.rules.encoder import Unrounded, encode
from nirverify.rules.marks import exact_leaves, grants
from nirverify.rules.tree import Expression, Rule, Sizes, Variable, nodes
from nirverify.semantics.dialect import Feature
from nirverify.semantics.machine import DEFAULT_MODE, FLUSHES
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.smt.query import Answer
from nirverify.terms.polynomial import TooLarge

_MOST_SUBSETS = 256


class Identity(NamedTuple):
    answer: Answer  # unsat: an identity; sat: none, with an input that shows it
    refusal: Reason | None = None  # why the mark does not cover an identity

    @property
    def holds(self) -> bool:
        return self.answer.status == "unsat" and self.refusal is None


def _holds_in_context(
    rule: Rule, sizes: Sizes, claim: Refinement, roots: Collection[Expression], context: Context
) -> bool:
    """Whether the operations outside the marked subtrees keep their roundings and their special values."""
    inside = {node for root in roots for node in nodes(root)}
    free_names = {node.name for node in inside if isinstance(node, Variable)}
    searched, rounding = ([x.origin for x in values_of(side) if x.rounds] for side in (claim.source, claim.target))
    kept = {node for node in searched if node not in inside}
    # Exact arithmetic takes floats, so it may not be fused with a freed result. A narrowing may.
    operands = {x for node in kept if not node.opcode.startswith("f2f") for x in nodes(node)}
    kept.update(node for node in searched if node in roots and node in operands)
    # The replacement may round as it likes only where it recomputes a marked subtree, below all that is kept.
    open_nodes = [x for x in rounding if all(y.name in free_names for y in nodes(x) if isinstance(y, Variable))]
    subsets = (
        set(chosen) for count in range(len(open_nodes), -1, -1) for chosen in itertools.combinations(open_nodes, count)
    )
    return any(
        holds_with_specials(
            encode(rule, sizes, unrounded=Unrounded(True, roots, kept.union(rounding) - loose)), context
        )
        for loose in itertools.islice(subsets, _MOST_SUBSETS)
        if all(x in loose or x not in rounding for node in loose for x in nodes(node))
    )


def over_reals(rule: Rule, sizes: Sizes, context: Context, roots: Collection[Expression] = ()) -> Identity:
    """Whether the rule is an identity when the subtrees at `roots`, by default the whole search, do not round."""
    overflows = {node: marks & {"ninf"} for node, marks in grants(rule, sizes).items()}
    claim = encode(rule, sizes, overflows, unrounded=Unrounded())
    answer = prove_identity(claim, encode(rule, sizes, mode=DEFAULT_MODE), context)
    if answer.status != "unsat":
        return Identity(answer)
    try:
        if not has_a_domain(claim, context):
            return Identity(answer, Reason.NO_DOMAIN)
        whole = not roots or (rule.search in roots and not exact_leaves(rule, sizes, rule.search))
        in_scope = whole or _holds_in_context(rule, sizes, claim, roots, context)
    except TooLarge:
        return Identity(Answer("unknown", "reals"))
    return Identity(answer, None if in_scope else Reason.BEYOND_SCOPE)


def loses_specials(rule: Rule, sizes: Sizes, context: Context) -> Answer:
    """sat if, even without rounding, the replacement loses a zero's sign, an infinity or a NaN."""
    claim = encode(rule, sizes, unrounded=Unrounded(specials=True))
    return prove_identity(claim, encode(rule, sizes, mode=DEFAULT_MODE), context, specials=True)


def holds_unflushed(rule: Rule, sizes: Sizes, context: Context) -> bool:
    """Through 2025, `~` on the root also keeps a rule out of shaders that flush denormals of the result's size."""
    size = sizes[rule.search.size_class]
    if rule.dialect.has(Feature.FP_MATH_CTRL) or not rule.dialect.has(Feature.FLOAT_MODES) or size not in FLUSHES:
        return False
    claim = encode(rule, sizes, {}).assuming(~FLUSHES[size])
    return satisfy(claim.premise, context).status == "sat" and prove(claim, context).status == "unsat"
