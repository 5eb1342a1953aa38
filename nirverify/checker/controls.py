"""Whether a rule still holds where no matched instruction has some float control, so that the replacement lacks it.

The claim with all controls has been proved before. Two arguments build on that, and spare most rules a harder query.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from nirverify.prover.differences import without_nan_bits
from nirverify.prover.exact import ExactProof, Strategy, prove
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.rules.lowerings import is_lowering
from nirverify.rules.marks import FINE_MARKS, opcode_of
from nirverify.rules.sizes import resolve
from nirverify.rules.tree import Expression, Node
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import Opcode, apply
from nirverify.semantics.refinement import Refinement, SymbolicValue, values_of
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.smt.methods.abstraction import is_costly
from nirverify.smt.query import Answer
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic
from nirverify.terms.taint import tainted

_MISSING = {mark: core.var(f"{mark} everywhere", BOOL) for mark in FINE_MARKS}
_SPECIAL = {"nnan": fp.is_nan, "ninf": fp.is_inf}
_PRESERVED = {_MISSING[mark]: logic.FALSE for mark in _SPECIAL}  # a real run, unlike one with folded undefined values
_SEE_SIGNS = ("fp.is_negative", "fp.to_bits", "fp.div", "fp.hardware", "eq")
_FIXED_AT_ZERO = ("exp2", "log2", "sqrt")  # by the facts about them


class Attempt(NamedTuple):
    answer: Answer
    claim: Refinement | None = None  # that the answer is about


@cache
def ignores_zero_signs(opcode: Opcode, size: int, dialect: Dialect) -> bool:
    """Whether the signs of its float sources' zeros can change no more than the sign of a zero in the result."""
    sources = [
        [bv.var(f"source {i}.{j}", kind.bits or size) for j in range(kind.components or 1)]
        for i, kind in enumerate(opcode.inputs)
    ]
    if opcode.meaning is None:
        return False
    results = [x.bits for x in apply(opcode, Machine(dialect, None), size, sources)]
    results = [fp.from_bits(x) if opcode.output.base == "float" else x for x in results]
    floats = [x for kind, lanes in zip(opcode.inputs, sources, strict=True) if kind.base == "float" for x in lanes]
    terms = core.walk(*results)
    if not any(
        (term.op in _SEE_SIGNS and any(x.sort.kind == "fp" for x in term.args) and term.value not in _FIXED_AT_ZERO)
        or (term.op != "fp.from_bits" and any(arg in floats for arg in term.args))
        for term in terms
    ) and not any(x in floats for x in results):
        return True
    if any(map(is_costly, terms)):
        return False
    flips = {x: core.var(f"flip {x.value}", BOOL) & fp.is_zero(fp.from_bits(x)) for x in floats}
    flipped = {x: logic.ite(flip, x ^ 1 << x.width - 1, x) for x, flip in flips.items()}

    def differs(x: Term, y: Term) -> Term:
        return logic.ne(x, y) & ~(fp.is_zero(x) & fp.is_zero(y)) if x.sort.kind == "fp" else logic.ne(x, y)

    changes = logic.any_of(differs(x, core.substitute(x, flipped)) for x in results)
    return satisfy(changes, Context(5)).status == "unsat"


def _zero_signs_stay(instance: Instance, node: Node) -> bool | None:
    """None if the sign of some float zero below can change a value. Else whether the result may be such a zero."""
    if not isinstance(node, Expression):
        return False
    opcode, size = resolve(node, instance.sizes, instance.rule.dialect)
    sources = [_zero_signs_stay(instance, source) for source in node.sources]
    if None in sources or opcode.full_precision or any(fact.backend for fact in instance.rule.facts):
        return None
    if opcode.moves:
        return None if opcode.selects and sources[0] else any(sources)
    reads = [kind.base == "float" for kind in opcode.inputs]
    if any(is_float and not read for is_float, read in zip(sources, reads, strict=True)):
        return None
    if any(reads) and not ignores_zero_signs(opcode, size, instance.rule.dialect):
        return None
    return opcode.output.base == "float"


def _carries(instance: Instance, node: Node, marks: set[str]) -> bool:
    """Whether the node's value is always the result of a float instruction that has these controls to lack."""
    if not isinstance(node, Expression):
        return False
    opcode = opcode_of(instance.rule, instance.sizes, node)
    if not opcode.moves:
        return opcode.output.base == "float" and marks <= opcode.controls
    # An arm's result may be the selector's operand too, which is safe only if that is a variable.
    selector, arms = node.sources[: opcode.selects], node.sources[opcode.selects :]
    return not any(isinstance(x, Expression) for x in selector) and all(_carries(instance, x, marks) for x in arms)


def without_signed_zeros(instance: Instance, proved: Encoding, context: Context, only_test: bool) -> Attempt:
    may_flip = _zero_signs_stay(instance, instance.rule.replace)
    if may_flip is False or (may_flip and _carries(instance, instance.rule.search, {"nsz"})):
        return Attempt(Answer("unsat", "zero signs"))
    claim = encode(instance, replace(proved, missing={"nsz": logic.TRUE}))
    return Attempt(prove(claim, context, only_test), claim)


def _overflows(claim: Refinement) -> Term:
    """Whether an instruction of the target makes an infinity of finite numbers."""
    found = logic.FALSE
    for value in values_of(claim.target):
        if value.type == "float":
            operands = [x for source in value.sources if source.read_as == "float" for x in source.lanes]
            finite = logic.all_of(fp.is_finite(fp.from_bits(x)) for x in operands)
            found |= finite & logic.any_of(fp.is_inf(fp.from_bits(x)) for x in value.lanes)
    return core.substitute(core.substitute(found, claim.target_choices), _PRESERVED)


def _undefined(instance: Instance, claim: Refinement) -> Term:
    """Where an instruction of the target is undefined, but for overflow in a lowering."""
    undefined = logic.any_of(value.undefined for value in values_of(claim.target))
    return undefined & ~_overflows(claim) if is_lowering(instance.rule) else undefined


def _independent_lanes(claim: Refinement) -> list[list[int]]:
    """Groups of lanes, in each of which the source can choose without regard to the others."""
    pairs = zip(claim.source.lanes, claim.target.lanes, strict=True)
    distinct = {pair: lane for lane, pair in enumerate(pairs)}.values()
    used = [x for lane in distinct for x in core.variables(claim.source.lanes[lane]) if x in claim.source_choices]
    if claim.source.poison or len(used) > len(set(used)):
        return [list(range(len(claim.source.lanes)))]
    return [[lane] for lane in distinct]


def _spreading(claim: Refinement) -> Strategy:
    """An undefined float becomes what its user does not preserve, and an undefined boolean the target's result."""
    result, strategy = claim.target.lanes[0], {}
    for x in (x for x in claim.source_choices if "undefined" in x.value):
        if x.width in FLOATS:
            specials = [fp.to_bits(fp.const(value, FLOATS[x.width])) for value in (math.nan, math.inf)]
            strategy[x] = logic.ite(_MISSING["nnan"], *specials)
        elif x.sort == BOOL and result.width == 1:
            strategy[x] = bv.bit(result, 0)
    return strategy


def _can_give_anything(instance: Instance, claim: Refinement, lanes: list[int]) -> ExactProof:
    """That the source can, in these lanes, wherever an undefined value reaches the target's."""
    # Up to the first instruction that is undefined, all values are as with every control.
    as_before = {x: folded for x, folded in claim.target_choices.items() if "undefined" in x.value}
    results = [claim.target.lanes[lane] for lane in lanes]
    reached = logic.any_of(tainted(x, lambda term: logic.truth(term in as_before)) for x in results)
    if is_lowering(instance.rule):
        reached &= ~_overflows(claim)
    if len(set(results)) == 1 and claim.observed(results[0]) is results[0]:
        with_controls = core.substitute(results[0], _PRESERVED)
        for mark, is_special in _SPECIAL.items():
            if _carries(instance, instance.rule.search, {mark}):  # the search has that result too, and so is undefined
                reached &= ~(_MISSING[mark] & is_special(fp.from_bits(with_controls)))
    anything = tuple(bv.var(f"anything {results.index(x)}", x.width) for x in results)
    source = replace(claim.source, lanes=tuple(claim.source.lanes[lane] for lane in lanes))
    free = replace(claim, source=source, target=SymbolicValue("anything", anything))
    return ExactProof(free, core.substitute(reached, as_before), _spreading(free))


def _frees_the_source(instance: Instance, proved: Encoding, context: Context) -> bool:
    """Whether the search can give any value at all wherever the replacement meets what it does not preserve."""
    marks = FINE_MARKS if _zero_signs_stay(instance, instance.rule.replace) is None else _SPECIAL
    claim = encode(instance, replace(proved, missing={mark: _MISSING[mark] for mark in marks}))
    if claim.target.poison:
        return False

    def holds(context: Context) -> bool:
        proofs = (_can_give_anything(instance, claim, lanes) for lanes in _independent_lanes(claim))
        return all(proof.decide(context.within(context.seconds / 10)).status == "unsat" for proof in proofs)

    return holds(context.unlogged()) and (context.log is None or holds(context))


def without_specials(instance: Instance, proved: Encoding, context: Context, only_test: bool) -> Attempt:
    """Where nothing in the replacement is undefined, `without_signed_zeros` has the claim."""
    if not only_test and not proved.stand_ins and _frees_the_source(instance, proved, context):
        return Attempt(Answer("unsat", "undefined search"))
    claim = encode(instance, replace(proved, missing=_MISSING))
    wanted = _undefined(instance, claim)
    if is_lowering(instance.rule):  # where the operation has no result at all, its expansion needs none
        wanted &= ~claim.source.undefined
    return Attempt(ExactProof(claim, wanted, _spreading(claim)).decide(context, only_test), claim)


def beyond_nan_bits(instance: Instance, how: Encoding, context: Context) -> Attempt:
    """For a claim that fails only in which NaN comes out: whether missing controls let more differ."""
    claim = encode(instance, replace(how, missing=_MISSING))
    excused = _overflows(claim) | claim.source.undefined if is_lowering(instance.rule) else logic.FALSE
    return Attempt(ExactProof(without_nan_bits(claim), ~excused, _spreading(claim)).decide(context), claim)
