"""The search for the weakest guard that makes a failing rule hold."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from nirverify.checker.impacts import Impact
from nirverify.checker.judge import judge
from nirverify.checker.reasons import Reason
from nirverify.checker.results import Judgement, Verdict
from nirverify.errors import InputError, InternalError
from nirverify.repair import candidates
from nirverify.repair.covers import on_variables
from nirverify.repair.modes import by_modes
from nirverify.repair.refutation import Undecided, refute
from nirverify.repair.reliance import why_it_must_fire
from nirverify.repair.triviality import USUAL_BITS, is_trivial, usual_first
from nirverify.repair.variants import mended, reread, variant
from nirverify.rules.encoder import Encoding, encode, encode_search
from nirverify.rules.instances import Instance, widths_of
from nirverify.rules.marks import expressions
from nirverify.rules.shapes import shape_of
from nirverify.rules.signatures import signatures_of
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Expression, Node, Rule, Sizes, Variable, nodes
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy

_MOST_NODES = 200
_UNMARKED = Encoding(granted={})


def weakest_guard(rule: Rule, judgement: Judgement, context: Context) -> str | None:
    """The text of the guarded rule. It was judged as it is written, and can match."""
    if why_it_must_fire(rule) or sum(1 for _ in nodes(rule.search)) > _MOST_NODES:
        return None
    if shape_of(rule, widths_of(rule).checked[-1]).overread:
        return None
    try:
        for candidate in map(reread, _guarded_rules(mended(rule), judgement, context)):
            if is_trivial(candidate, rule, context):
                continue
            found = judge(candidate, context)
            if found.marking and not found.marking.on_search:
                return rule_text(found.marking.applied_to(candidate))
            if found.verdict is not Verdict.DEAD:
                return rule_text(candidate) if found.verdict.passes else None
    except (Undecided, InputError, InternalError):  # no advice is better than doubtful advice
        pass
    return None


def _guarded_rules(rule: Rule, judgement: Judgement, context: Context) -> Iterator[Rule]:
    if Reason.ONLY_WHEN_UNDEFINED.of() not in judgement.remarks:  # else a size holds only as it has nothing to do
        yield from _by_size(rule, judgement)
    if not rule.unbuildable:
        yield from _by_conditions(rule, context, judgement)
    usual = [sizes for sizes in rule.assignments if USUAL_BITS in sizes]
    if usual and not encode(Instance(rule, usual[0]), _UNMARKED).computes_floats:
        free = [number for number in _carriers(rule) if len({sizes[number] for sizes in rule.assignments}) > 1]
        if free:
            yield from _by_conditions(_sized(rule, dict.fromkeys(free, USUAL_BITS)), context)


def _carriers(rule: Rule) -> dict[int, Node]:
    """For each size class that the text leaves open, the node to write a size on."""
    signatures = signatures_of(rule.dialect)
    variables: list[Node] = [node for node in nodes(rule.search) if isinstance(node, Variable)]
    opcodes = [node for _, node in expressions(rule.search) if signatures[node.opcode].result_sizes is None]
    carriers: dict[int, Node] = {}
    for node in [*variables, *opcodes]:
        if not rule.fixed_sizes[node.size_class]:
            carriers.setdefault(node.size_class, node)
    return carriers


def _sized(rule: Rule, widths: dict[int, int]) -> Rule:
    carriers = _carriers(rule)
    return reread(variant(rule, {carriers[number]: {"bits": width} for number, width in widths.items()}))


def _by_size(rule: Rule, judgement: Judgement) -> Iterator[Rule]:
    """The usual 32 bits first, since a rule for 8 bits alone is seldom what was meant; then those that keep most."""
    groups: dict[tuple[tuple[int, int], ...], list[Verdict]] = {}
    for count in (1, 2):
        for numbers in combinations(_carriers(rule), count):
            for case in judgement.sizes:
                if case.verdict is not Verdict.DEAD:
                    groups.setdefault(tuple((x, case.sizes[x]) for x in numbers), []).append(case.verdict)
    holding = [widths for widths, verdicts in groups.items() if all(verdict.passes for verdict in verdicts)]
    holding.sort(key=lambda widths: (max(abs(width - USUAL_BITS) for _, width in widths), -len(groups[widths])))
    yield from (_sized(rule, dict(widths)) for widths in holding[:2])


def _by_conditions(rule: Rule, context: Context, judgement: Judgement | None = None) -> Iterator[Rule]:
    order = usual_first(rule)
    first = refute(rule, order, context)
    if first is None:
        return

    def on_opcode(node: Expression, names: list[str]) -> Iterator[Rule]:
        """Mesa allows one condition on an opcode."""
        candidates = (variant(rule, {node: {"conditions": (name,)}}) for name in names if not node.conditions)
        return (candidate for candidate in candidates if refute(candidate, order, context) is None)

    if first.claim.computes_floats:
        yield from on_opcode(rule.search, candidates.for_float_root(rule.dialect))
    for _, node in expressions(rule.search):
        yield from on_opcode(node, candidates.for_opcode(rule.dialect, node.opcode))
    if judgement and judgement.impact is Impact.MODE:
        yield from by_modes(rule, judgement, context)
    bound = None
    with suppress(Undecided):
        bound = next(_bounded(rule, order, first.claim, context), None)
    for named in on_variables(rule, order, first, context):
        if bound and _implies(named, bound, context) and not _implies(bound, named, context):
            yield bound
        yield named
    if bound:
        yield bound


def _implies(rule: Rule, other: Rule, context: Context) -> bool:
    """Whether the other matches wherever the rule does."""
    premises = (
        [encode_search(Instance(x, sizes), _UNMARKED).premise for x in (rule, other)] for sizes in rule.assignments
    )
    return all(satisfy(ours & ~theirs, context).status == "unsat" for ours, theirs in premises)


def _bounded(rule: Rule, order: Sequence[Sizes], claim: Refinement, context: Context) -> Iterator[Rule]:
    """An upper bound on an integer constant, in a `when`."""
    if rule.when is not None or not candidates.has_when(rule.dialect):
        return
    variables = [(x.origin, x.read_as) for x in values_of(claim.source) if isinstance(x.origin, Variable)]
    unsuited = {node.name for node, kind in variables if kind in ("float", "bool") or node.constant_type}
    constants = {node.name for node, _ in variables if node.constant}
    varied = [node for node, _ in variables if len({sizes[node.size_class] for sizes in order}) > 1]
    widths = {
        f"{node.name}{'_def' * (node.name in constants)}->bit_size": min(sizes[node.size_class] for sizes in order)
        for node in varied
    }
    for node in {node.name: node for node, _ in variables if node.constant and node.name not in unsuited}.values():
        typed = variant(rule, {node: {"constant_type": "uint"}})
        yield from _below(typed, node.name, widths, order, context)


def _below(rule: Rule, name: str, widths: dict[str, int], order: Sequence[Sizes], context: Context) -> Iterator[Rule]:
    """With the largest bound that is proved. `widths` are the bit sizes that vary, in C, each with its least value."""

    def fails(bound: object) -> bool:
        return refute(replace(rule, when=f"{name} < {bound}"), order, context) is not None

    too_large = next((1 << power for power in range(1, USUAL_BITS + 1) if fails(1 << power)), None)
    if too_large == 2:  # one value is a rule of its own, not a range
        return
    largest = 1 << USUAL_BITS if too_large is None else bisect(range(too_large), False, too_large // 2, key=fails) - 1
    for bound in (*[width for width, least in widths.items() if least >= largest and not fails(width)], largest):
        yield replace(rule, when=f"{name} < {bound}")
