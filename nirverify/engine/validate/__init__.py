"""Evaluates a function before and after its rewrites, and names the rewrite behind a difference."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nirverify.engine.folding import Read
from nirverify.engine.matcher import Matcher, matched_sizes
from nirverify.engine.pattern import Match
from nirverify.engine.rewriter import Observer, Rewrite
from nirverify.engine.validate.allowed import allowed_results
from nirverify.engine.validate.evaluation import Components, Evaluation, Inputs, float_lanes, sources_first
from nirverify.ir.instruction import ALU, IDENTITY, Instruction, Kind, Source
from nirverify.ir.shader import Function
from nirverify.rules.tree import Sizes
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


class _Step(NamedTuple):
    rewrite: Rewrite
    matched: dict[Instruction, list[Read]]  # the search and the replacement, with the sources that they had then
    variables: dict[str, Read]
    sizes: Sizes | None  # None where the rule says nothing of this shape


def _reads(line: Instruction) -> list[Read]:
    return [_read(source) for source in line.sources]


def _read(source: Source) -> Read:
    return source.value, source.swizzle or IDENTITY[source.value.components]


def _mask(lanes: Lanes) -> int:
    return int.from_bytes(np.packbits(lanes, bitorder="little").tobytes(), "little")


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
        variables, sizes = {}, None
        if rewrite.rule and match:
            pattern, variables = matcher.pattern(rewrite.rule), match.variables
            matched.update({value: _reads(value) for search, value, _, _ in match.bound if search.children})
            # Folding looks into a select of constants.
            matched.update({value: _reads(value) for value, _ in variables.values() if value.opcode == "bcsel"})
            sizes = None if rewrite.root.components > pattern.checked_components else matched_sizes(pattern, match)
        history.steps[rewrite.root] = _Step(rewrite, matched, variables, sizes)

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
        # For each value, as bit masks of lanes: where a rewrite beneath it changed something as its rule allows, and
        # where one went beyond that.
        self.allowed: dict[Instruction, int] = {}
        self.broken: dict[Instruction, int] = {}
        self.own_faults: dict[Instruction, int] = {}

    def differences(self) -> Iterator[Difference]:
        later = Evaluation(self.inputs, _reads)
        named: set[Instruction | None] = set()
        for sink, read in self.sinks.items():
            if sink.user.removed or (sink.value is read[0] and sink.value.kind is not ALU):
                continue
            self.uses_compared += 1
            before, after = self.earlier.of(read), later.of(_read(sink))
            differs = _mask(_unequal(before, after))
            if not differs or len(named) == MAX_DIFFERENCES:
                continue
            self._trace(read[0])
            unexcused, broken = differs & ~self.allowed[read[0]], differs & self.broken[read[0]]
            if lanes := (unexcused & broken) or broken or unexcused:
                lane = (lanes & -lanes).bit_length() - 1
                step = self._culprit(read[0], lane) if broken else None
                if (culprit := step and step.rewrite.root) not in named:
                    named.add(culprit)
                    yield self._difference(sink, before, after, lane, step)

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
        if not changed.any() or is_open or rewrite.rule is None or step.sizes is None:
            return _mask(changed), 0  # folding may pick another NaN
        allowed = allowed_results(rewrite.rule, step.sizes, inputs.mode, len(old))
        variables = {name: local.of(read) for name, read in step.variables.items()}
        floats = list(self._floats(step, local)) if allowed.is_inexact else []
        if len(allowed.old) == len(old):
            broken = allowed.broken(variables, old, new, floats, inputs)
        else:  # a rule for one component, applied to each
            broken = np.zeros(inputs.count, bool)
            for i in range(len(old)):
                component = {name: lanes[i : i + 1] for name, lanes in variables.items()}
                broken |= allowed.broken(component, old[i : i + 1], new[i : i + 1], floats, inputs)
        return _mask(changed & ~broken), _mask(changed & broken)

    def _floats(self, step: _Step, local: Evaluation) -> Iterator[Lanes]:
        for value, reads in step.matched.items():
            if reads:
                opcode, whole = self.inputs.opcodes[value.opcode], (value, IDENTITY[value.components])
                for kind, read in zip((opcode.output, *opcode.inputs), (whole, *reads), strict=True):
                    yield from (float_lanes(x, read[0].bits) for x in (local.of(read) if kind.base == "float" else ()))
