"""Evaluates a function before and after its rewrites, and names the rewrite behind a difference."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from nirverify.engine.faults import Fault
from nirverify.engine.folding import Read
from nirverify.engine.matcher import Matcher, matched_sizes
from nirverify.engine.pattern import Match
from nirverify.engine.rewriter import Observer, Rewrite
from nirverify.engine.validate.allowed import allowed_results
from nirverify.engine.validate.controls import Controls, without_controls
from nirverify.engine.validate.evaluation import Components, Evaluation, Inputs, float_lanes, sources_first
from nirverify.ir.instruction import ALU, IDENTITY, Instruction, Kind, Source
from nirverify.ir.shader import Function
from nirverify.rules.instances import Instance, widths_of
from nirverify.rules.shapes import shape_of
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Feature
from nirverify.terms.vector_floats import Lanes

MAX_DIFFERENCES = 20  # for one function
_MOST_LANES, _FEWEST_LANES, _LANE_BUDGET = 1024, 64, 1 << 24


class Difference(NamedTuple):
    user: Instruction  # the store, branch or other use that sees it
    before: tuple[int, ...]
    after: tuple[int, ...]
    bits: int
    rewrite: Rewrite | None  # None: no rule accounts for it, so the fault is ours
    operands: dict[str, tuple[int, tuple[int, ...]]]  # the width and value of each of the rule's variables
    fault: Fault = Fault.VALUE
    detail: str = ""  # what is invalid


class _Step(NamedTuple):
    rewrite: Rewrite
    matched: dict[Instruction, list[Read]]  # the search and the replacement, with the sources that they had then
    variables: dict[str, Read]
    instance: Instance | None  # None for constant folding; of one component where each is the scalar rule again
    controls: Controls | None  # None where a replacement cannot state its own


class _Latent(NamedTuple):
    """A fault of one rewrite that the values as we compute them need not show."""

    fault: Fault
    lanes: int
    before: Components
    after: Components
    detail: str = ""


def _reads(line: Instruction) -> list[Read]:
    return [_read(source) for source in line.sources]


def _read(source: Source) -> Read:
    return source.value, source.swizzle or IDENTITY[source.value.components]


def _mask(lanes: Lanes) -> int:
    return int.from_bytes(np.packbits(lanes, bitorder="little").tobytes(), "little")


def _first(lanes: int) -> int:
    return (lanes & -lanes).bit_length() - 1


def _by_lane(rule: Rule) -> set[str]:
    """The variables that have as many components as the root."""
    scalar, pair = (shape_of(rule, width).variables for width in (1, 2))
    return {name for name, count in scalar.items() if pair[name] != count}


def _unequal(a: Components, b: Components) -> Lanes:
    differs: Lanes = np.any([x != y for x, y in zip(a, b, strict=True)], axis=0)
    return differs


class Validator(Observer):
    """Only takes notes while the rules run; `differences` does the work."""

    def __init__(self) -> None:
        self.histories: dict[Function, _History] = {}

    def starting(self, function: Function, matcher: Matcher) -> None:
        if function not in self.histories:
            self.histories[function] = _History(function, matcher)
        self.current = self.histories[function]

    def replacing(self, rewrite: Rewrite, match: Match | None, matcher: Matcher) -> None:
        history = self.current
        matched = {made: _reads(made) for made in rewrite.created}
        history.first_reads.update(matched)
        matched[rewrite.root] = _reads(rewrite.root)
        history.first_reads.setdefault(rewrite.root, matched[rewrite.root])
        variables, instance, controls = {}, None, None
        if (rule := rewrite.rule) and match:
            width = 1 if widths_of(rule).lanewise else rewrite.root.components
            instance = Instance(rule, matched_sizes(matcher.pattern(rule), match), width)
            # Mesa pads a variable's swizzle with x.
            counts = shape_of(rule, width).variables
            variables = {
                name: (x, read + (0,) * (counts[name] - len(read))) for name, (x, read) in match.variables.items()
            }
            if rule.dialect.has(Feature.PRESERVE_MARKS) and matcher.dump.has(Feature.PRESERVE_MARKS):
                controls = Controls.of(match)
            matched.update({value: _reads(value) for search, value, _, _ in match.bound if search.children})
            # Folding looks into a select of constants.
            matched.update({value: _reads(value) for value, _ in variables.values() if value.opcode == "bcsel"})
        history.steps[rewrite.root] = _Step(rewrite, matched, variables, instance, controls)

    def differences(self) -> Iterator[Difference]:
        for function, history in self.histories.items():
            if function.changed:
                yield from history.differences()

    @property
    def uses_compared(self) -> int:
        return sum(history.uses_compared for history in self.histories.values())


class _History:
    def __init__(self, function: Function, matcher: Matcher) -> None:
        lines = list(function.lines())
        lanes = max(_FEWEST_LANES, min(_MOST_LANES, _LANE_BUDGET // (len(lines) + 1) // 4 * 4))
        self.inputs = Inputs(matcher.dump, matcher.mode, lanes)
        self.first_reads = {line: _reads(line) for line in lines if line.kind is ALU}
        self.sinks = {s: _read(s) for line in lines if not self.inputs.is_computed(line) for s in line.sources}
        self.steps: dict[Instruction, _Step] = {}  # by the root that each replaced
        self.earlier = Evaluation(self.inputs, lambda value: self.first_reads.get(value) or _reads(value))
        self.uses_compared = 0
        self.is_checked = matcher.policy.proved_rules_only
        # For each value, as bit masks of lanes: where a rewrite beneath it changed something as its rule allows, and
        # where one went beyond that.
        self.allowed: dict[Instruction, int] = {}
        self.broken: dict[Instruction, int] = {}
        self.own_faults: dict[Instruction, int] = {}
        self.latent: dict[Instruction, _Latent] = {}  # by the root that was replaced
        self.reaching: dict[Instruction, dict[Instruction, int]] = {}  # for each value, where those reach it

    def differences(self) -> Iterator[Difference]:
        later = Evaluation(self.inputs, _reads)
        named: set[Instruction | None] = set()
        for sink, read in self.sinks.items():
            if sink.user.removed or (sink.value is read[0] and sink.value.kind is not ALU):
                continue
            self.uses_compared += 1
            before, after = self.earlier.of(read), later.of(_read(sink))
            differs = _mask(_unequal(before, after))
            if len(named) >= MAX_DIFFERENCES:
                continue
            self._trace(read[0])
            unexcused, broken = differs & ~self.allowed[read[0]], differs & self.broken[read[0]]
            if lanes := (unexcused & broken) or broken or unexcused:
                lane = _first(lanes)
                step = self._culprit(read[0], lane) if broken else None
                if (culprit := step and step.rewrite.root) not in named:
                    named.add(culprit)
                    yield self._difference(sink, before, after, lane, step)
            for root, lanes in self.reaching[read[0]].items():
                if root not in named and len(named) < MAX_DIFFERENCES:
                    named.add(root)
                    latent = self.latent[root]
                    found = self._difference(sink, latent.before, latent.after, _first(lanes), self.steps[root])
                    yield found._replace(bits=root.bits, fault=latent.fault, detail=latent.detail)

    def _difference(
        self, sink: Source, before: Components, after: Components, lane: int, step: _Step | None
    ) -> Difference:
        def at(components: Components) -> tuple[int, ...]:
            return tuple(int(lanes[lane]) for lanes in components)

        operands = {name: (x[0].bits, at(self.earlier.of(x))) for name, x in step.variables.items()} if step else {}
        return Difference(sink.user, at(before), at(after), sink.value.bits, step and step.rewrite, operands)

    def _beneath(self, value: Instruction) -> list[Instruction]:
        """All that has ever fed a value or taken its place."""
        is_computed = self.inputs.is_computed(value)
        sources = [source for source, _ in self.first_reads.get(value) or _reads(value)] if is_computed else []
        return [*sources, self.steps[value].rewrite.result[0]] if value in self.steps else sources

    def _trace(self, root: Instruction) -> None:
        for value in sources_first([root], self._beneath, self.allowed.__contains__):
            allowed, broken = self._judge(self.steps[value]) if value in self.steps else (0, 0)
            self.own_faults[value] = broken
            for source in self._beneath(value):
                allowed, broken = allowed | self.allowed[source], broken | self.broken[source]
            self.allowed[value], self.broken[value] = allowed, broken
            self.reaching[value] = self._reaching(value)

    def _reaching(self, value: Instruction) -> dict[Instruction, int]:
        """Latent faults spread as poison does: through all but a selection's other arm."""
        sources = self._beneath(value)
        if value in self.steps:
            own = {value: self.latent[value].lanes} if value in self.latent else {}
            return self.reaching[sources[-1]] | own
        spreading = [self.reaching[source] for source in sources]
        read = [-1] * len(sources)
        if any(spreading) and self.inputs.opcodes[value.opcode].selection:
            read[1:] = map(_mask, self.earlier.arms_read(value))
        reaching: dict[Instruction, int] = {}
        for faults, where in zip(spreading, read, strict=True):
            for root, lanes in faults.items():
                if lanes := lanes if self.latent[root].fault is Fault.INVALID else lanes & where:
                    reaching[root] = reaching.get(root, 0) | lanes
        return dict(islice(reaching.items(), MAX_DIFFERENCES))

    def _culprit(self, value: Instruction, lane: int) -> _Step:
        while not self.own_faults[value] >> lane & 1:
            value = next(source for source in self._beneath(value) if self.broken[source] >> lane & 1)
        return self.steps[value]

    def _judge(self, step: _Step) -> tuple[int, int]:
        """The lanes that a rewrite changes as its rule allows, and those that it changes otherwise."""
        rewrite, inputs = step.rewrite, self.inputs
        local = Evaluation(inputs, step.matched.get, self.earlier)
        old, new = local.of((rewrite.root, IDENTITY[rewrite.root.components])), local.of(rewrite.result)
        changed = _unequal(old, new)
        modelled = all(inputs.is_computed(value) for value, reads in step.matched.items() if reads)
        is_open = not modelled or any(value.kind is Kind.UNDEFINED for value, _ in step.variables.values())
        instance = step.instance
        if instance and (overread := shape_of(instance.rule, instance.width).overread):
            self.latent[rewrite.root] = _Latent(Fault.INVALID, 1, old, new, overread)
            return _mask(changed), 0
        if is_open or instance is None:
            return _mask(changed), 0  # folding may pick another NaN
        allowed = allowed_results(instance, inputs.mode, self.is_checked)
        lacking = step.controls and not allowed.is_inexact and without_controls(instance, inputs.mode, step.controls)
        variables = {name: local.of(read) for name, read in step.variables.items()}
        floats = list(self._floats(step, local)) if allowed.is_inexact and changed.any() else []
        broken, by_lane = np.zeros(inputs.count, bool), _by_lane(instance.rule)
        for part in [slice(None)] if instance.width == len(old) else [slice(i, i + 1) for i in range(len(old))]:
            # What is read whole is the same for each component.
            operands = {name: x[part] if name in by_lane else x for name, x in variables.items()}
            if changed.any():
                broken |= allowed.broken(operands, old[part], new[part], floats, inputs)
            fault, lanes, after = Fault.POISON, allowed.poisoned(operands, old[part], new[part], inputs), list(new)
            if lacking and not lanes.any():
                fault, (lanes, after[part]) = Fault.CONTROLS, lacking.broken(operands, old[part], new[part], inputs)
            if lanes.any():
                self.latent.setdefault(rewrite.root, _Latent(fault, _mask(lanes), old, after))
        return _mask(changed & ~broken), _mask(changed & broken)

    def _floats(self, step: _Step, local: Evaluation) -> Iterator[Lanes]:
        for value, reads in step.matched.items():
            if reads:
                opcode, whole = self.inputs.opcodes[value.opcode], (value, IDENTITY[value.components])
                for kind, read in zip((opcode.output, *opcode.inputs), (whole, *reads), strict=True):
                    yield from (float_lanes(x, read[0].bits) for x in (local.of(read) if kind.base == "float" else ()))
