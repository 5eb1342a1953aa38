"""What `~` and `contract` allow: an identity of real arithmetic for the marked part, in a context that stays exact."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from nirverify.checker.reasons import Reason
from nirverify.prover.exact import prove
from nirverify.prover.reals.contraction import keeps_nans, rounds_another_integer, rounds_nothing_new
from nirverify.prover.reals.identity import has_a_domain, is_identity, prove_identity
from nirverify.rules.encoder import Encoding, StandIn, encode
from nirverify.rules.instances import Instance
from nirverify.rules.marks import exact_leaves, inexact_roots, opcode_of
from nirverify.rules.premises import constant_names
from nirverify.rules.tree import Expression, Node
from nirverify.semantics.dialect import Feature
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.machine import DEFAULT_MODE, FLUSHES
from nirverify.semantics.opcodes import native_opcodes
from nirverify.semantics.refinement import Refinement, SymbolicValue, all_bits, values_of
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.smt.query import Answer
from nirverify.terms import BOOL, FLOATS, Term, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.polynomial import TooLarge

OVER_REALS = Encoding(over_reals=True)
_MOST_STAND_INS = 3  # for one marked part
_MOST_COMBINATIONS = 16


class Inexact(NamedTuple):
    """`answer` is of the whole rule over the reals: sat comes with an input that shows it to be no identity."""

    answer: Answer
    refusal: Reason | None = None  # why the marks do not cover it
    context: Encoding | None = None  # where only parts are inexact, the bit-for-bit claim around them

    @property
    def holds(self) -> bool:
        return self.answer.status == "unsat" and self.refusal is None


def rounded_claim(instance: Instance, how: Encoding = OVER_REALS) -> Refinement:
    """In IEEE arithmetic, to show a difference over the reals: in the default mode, unless the rule tests the mode."""
    tests_mode = "nir_is_" in f"{instance.rule.condition} {instance.rule.when}"
    return encode(instance, Encoding(mode=None if tests_mode else DEFAULT_MODE, missing=how.missing))


def marked_claim(instance: Instance, claim: Refinement) -> Refinement:
    """Says which inputs of a marked source are not taken to be finite: constants, and what only a comparison reads."""
    leaves, constants = exact_leaves(instance.rule, instance.sizes, claim.source.origin), constant_names(instance.rule)
    inputs = [value for value in values_of(claim.source) if value.input and value.lanes[0].width in FLOATS]
    marked = [value for value in inputs if value.origin not in leaves]
    finite = {x for value in marked if value.input not in constants for x in value.lanes}
    numbers = [x for value in marked if value.is_float for x in value.lanes if x not in finite]
    not_finite = frozenset(x for value in inputs for x in value.lanes) - finite
    return replace(claim, not_finite=not_finite).assuming(~logic.any_of(fp.is_nan(fp.from_bits(x)) for x in numbers))


def _rounds(value: SymbolicValue) -> bool:
    if not isinstance(value.literal, float) or math.isnan(value.literal):
        return value.rounds
    width = value.lanes[0].width
    return soft.decode(FLOATS[width], literal_bits(value.literal, width)) != value.literal


def _refusal(
    instance: Instance, unmarked: Refinement, mark: str, context: Context, around: Sequence[Term] = ()
) -> Reason | None:
    """Why the mark does not allow this identity."""
    claim = marked_claim(instance, unmarked)
    if not has_a_domain(claim, context):
        return Reason.NO_DOMAIN
    floats = [x.lanes[0].width for x in values_of(claim.source) if x.is_float or x.read_as == "float"]
    if any(_rounds(x) and x.lanes[0].width < min(floats, default=0) for x in values_of(claim.target)):
        return Reason.NARROWER
    if rounds_another_integer(claim):
        return Reason.ROUNDS_AN_INTEGER
    if mark == "~":
        return None
    if not keeps_nans(unmarked, context):
        return Reason.CONTRACT_LOSES_NAN
    # Until ffma_weak came, a backend could split an ffma, so its product counts as computed.
    may_split_fma = "ffma_weak" not in native_opcodes(instance.rule.dialect)
    has_hardware = any(term.op == "fp.hardware" for term in core.walk(*claim.source.lanes))
    return None if has_hardware or rounds_nothing_new(claim, around, may_split_fma, context) else Reason.CONTRACT_ROUNDS


def _found(position: int, lane: int | None, negated: bool, width: int, target: SymbolicValue) -> SymbolicValue:
    """A value of the replacement, or one lane of it, negated or converted to `width`."""
    value = values_of(target)[position]
    if lane is not None:
        value = replace(value, lanes=value.lanes[lane : lane + 1], poison=value.poison[lane : lane + 1])
    if value.type == "bool" or width not in FLOATS:
        return replace(value, lanes=tuple(~x for x in value.lanes)) if negated else value
    if not negated and value.lanes[0].width == width:
        return value
    numbers = [fp.convert(fp.RNE, fp.from_bits(x), FLOATS[width]) for x in value.lanes]
    lanes = tuple(fp.to_bits(-x if negated else x) for x in numbers)
    return replace(value, lanes=lanes, sources=(value,), rounds=width < value.lanes[0].width)


def _stand_ins(
    instance: Instance, claim: Refinement, root: Expression, mark: str, context: Context
) -> Iterator[StandIn]:
    """The values of the replacement that the mark allows in place of this part of the search."""
    part = next(value for value in values_of(claim.source) if value.origin is root)
    width, read = part.lanes[0].width, {x for x in core.variables(*part.lanes) if x.sort != BOOL}
    conversions = [x for x in values_of(claim.source) if part in x.sources and x.label.startswith("f2f")]
    around = [fp.from_bits(bits) for x in conversions for bits in x.lanes]
    tried = set()
    for negated, (position, value) in itertools.product((False, True), enumerate(values_of(claim.target))):
        if value.lanes[0].width != width and not (part.is_float and value.lanes[0].width in FLOATS):
            continue
        if negated and not (part.is_float or part.type == "bool"):
            continue
        for lane in [None] if len(value.lanes) == len(part.lanes) else range(len(value.lanes) * (len(part.lanes) == 1)):
            stand_in = partial(_found, position, lane, negated, width)
            other = stand_in(claim.target)
            if other.lanes in tried or not read.issuperset(x for x in core.variables(*other.lanes) if x.sort != BOOL):
                continue
            tried.add(other.lanes)
            of_part = replace(claim, source=part, target=other, observed=all_bits)
            if is_identity(marked_claim(instance, of_part), context) and not _refusal(
                instance, of_part, mark, context, around
            ):
                yield stand_in


def _in_context(
    instance: Instance, claim: Refinement, roots: Mapping[Expression, str], exact: Encoding, context: Context
) -> Encoding | None:
    """The bit-for-bit claim that holds once some of the marked parts have been replaced."""
    options = [
        [*itertools.islice(_stand_ins(instance, claim, root, mark, context), _MOST_STAND_INS), None]
        for root, mark in roots.items()
    ]
    for chosen in itertools.islice(itertools.product(*options), _MOST_COMBINATIONS):
        how = replace(exact, stand_ins={root: x for root, x in zip(roots, chosen, strict=True) if x})
        if how.stand_ins and prove(around := encode(instance, how), context.unlogged()).status == "unsat":
            if context.log is not None:  # again, for the record
                prove(around, context)
            return how
    return None


def _smaller_parts(instance: Instance, roots: Mapping[Expression, str]) -> Iterator[dict[Expression, str]]:
    """Other ways to cut out the marked parts: without `contract`, or below selections of what may be no floats."""
    rule, sizes, _ = instance

    def below_moves(node: Node) -> list[Expression]:
        if not isinstance(node, Expression):
            return []
        return (
            [x for source in node.sources for x in below_moves(source)]
            if opcode_of(rule, sizes, node).moves
            else [node]
        )

    yield inexact_roots(rule, sizes, frozenset("~"))
    yield {part: mark for root, mark in roots.items() for part in below_moves(root)}


def over_reals(instance: Instance, context: Context) -> Answer:
    """Whether the whole rule is an identity of finite numbers, whatever its marks."""
    return prove_identity(encode(instance, OVER_REALS), rounded_claim(instance), context)


def _prove_inexact(instance: Instance, exact: Encoding, context: Context) -> Inexact:
    roots, claim = inexact_roots(instance.rule, instance.sizes), encode(instance, OVER_REALS)
    whole = None
    if mark := roots.get(instance.rule.search):
        marked = marked_claim(instance, claim)
        answer = prove_identity(marked, rounded_claim(instance), context)
        whole = Inexact(answer, _refusal(instance, claim, mark, context) if answer.status == "unsat" else None)
        if whole.holds:
            return whole
    for parts in [roots, *[other for other in _smaller_parts(instance, roots) if other != roots]]:
        if parts and instance.rule.search not in parts and (how := _in_context(instance, claim, parts, exact, context)):
            return Inexact(Answer("unsat", "reals"), context=how)
    if whole and whole.answer.status != "sat":
        return whole
    # With finite inputs only, to tell a false identity from one that the marks do not cover.
    answer = over_reals(instance, context)
    if answer.status == "sat":
        return Inexact(answer)
    return Inexact(whole.answer, Reason.NOT_FINITE) if whole else Inexact(answer, Reason.BEYOND_SCOPE)


def _holds_unflushed(instance: Instance, exact: Encoding, context: Context) -> Encoding | None:
    """Through 2025, `~` on the root also keeps a rule out of shaders that flush denormals of the result's size."""
    rule, size = instance.rule, instance.sizes[instance.rule.search.size_class]
    tests_mode = rule.dialect.has(Feature.FLOAT_MODES) and not rule.dialect.has(Feature.FP_MATH_CTRL)
    if not tests_mode or size not in FLUSHES or "~" not in rule.search.marks:
        return None
    how = replace(exact, unflushed=size)
    claim = encode(instance, how)
    return how if satisfy(claim.premise, context).status == "sat" and prove(claim, context).status == "unsat" else None


def prove_inexact(instance: Instance, exact: Encoding, context: Context) -> Inexact:
    """`exact` is how to encode what stays exact."""
    try:
        found = _prove_inexact(instance, exact, context)
    except TooLarge:
        found = Inexact(Answer("unknown", "reals"))
    if not found.holds and (how := _holds_unflushed(instance, exact, context)):
        return Inexact(Answer("unsat", "reals"), context=how)
    return found
