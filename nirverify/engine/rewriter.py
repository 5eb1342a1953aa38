"""Applies the rules of one pass to a shader: once as Mesa does, or to a fixed point."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nirverify.analysis.policy import PROVED, Policy
from nirverify.engine.cleanup import bypass_copies, eliminate_dead_code, remove_if_dead
from nirverify.engine.cross_dialect import spell_out_flags
from nirverify.engine.folding import Read
from nirverify.engine.matcher import Matcher, RuleSet
from nirverify.engine.options import OptionValue
from nirverify.engine.pattern import Match, Pattern
from nirverify.engine.replace import Builder
from nirverify.gc_pause import gc_paused
from nirverify.ir.controls import preserved
from nirverify.ir.instruction import ALU, IDENTITY, Instruction, Source
from nirverify.ir.intrinsics import BUILT_IN, Table
from nirverify.ir.shader import Function, Shader
from nirverify.ir.types import COPIES
from nirverify.rules.tree import Rule

MAX_GENERATIONS = 100
"""Rewrites in a row that each match only what the one before built. Mesa's longest chains have under 20."""
MAX_REWRITES = 200
"""For each ALU instruction; it stops the loops that keep touching an original instruction."""


class Rewrite(NamedTuple):
    rule: Rule | None  # None: constant folding
    root: Instruction  # removed, but with its sources
    result: Read
    created: list[Instruction]
    generation: int
    parent: Rewrite | None  # the one that built the root


class RewriteLoop(Exception):
    def __init__(self, rules: Sequence[Rule], instruction: Instruction) -> None:
        super().__init__(rules, instruction)
        self.rules = rules  # in the order in which they fire
        self.instruction = instruction  # the one of the input at which it began


class Observer:
    """Sees a function as it is rewritten."""

    def starting(self, function: Function, matcher: Matcher) -> None:
        """Once for each pass."""

    def visiting(self, instruction: Instruction, matcher: Matcher) -> None:
        """Before the rules are tried on it."""

    def replacing(self, rewrite: Rewrite, match: Match | None, matcher: Matcher) -> None:
        """The replacement is built, and the root still has its uses."""


@dataclass(frozen=True)
class Setup:
    options: Mapping[str, OptionValue] | None = field(default_factory=dict)  # None: every condition string holds
    policy: Policy = PROVED
    withheld: Mapping[Rule, str] = field(default_factory=dict)  # rules that may match but not fire, with the reason
    observers: Sequence[Observer] = ()
    intrinsics: Table = field(default_factory=lambda: BUILT_IN)


@dataclass
class Record:
    rewrites: list[Rewrite] = field(default_factory=list)
    held_back: Counter[tuple[Rule, str]] = field(default_factory=Counter)  # instructions, by rule and reason
    undecided: Counter[str] = field(default_factory=Counter)

    @property
    def fired(self) -> Counter[Rule]:
        return Counter([rewrite.rule for rewrite in self.rewrites if rewrite.rule])


def rewrite_shader(shader: Shader, passes: Sequence[RuleSet], setup: Setup) -> Record:
    """Runs each pass in turn. Where no rule fires, the shader counts as unchanged. Raises RewriteLoop."""
    record = Record()
    with gc_paused():
        for rule_set in passes:
            spell_out_flags(shader, rule_set.dialect)
            matcher = rule_set.matcher(shader, setup.options, setup.policy)
            matcher.take_undecided()
            for function in shader.functions:
                for observer in setup.observers:
                    observer.starting(function, matcher)
                run = _ToFixedPoint if setup.policy.to_fixed_point else _AsMesa
                run(function, matcher, Builder(function, matcher, preserved(shader)), setup, record).run()
            record.undecided += matcher.take_undecided()
    if not any(rewrite.rule for rewrite in record.rewrites):
        record.rewrites.clear()
        for function in shader.functions:
            function.changed = False
    return record


class _Run:
    """One pass over one function."""

    def __init__(self, function: Function, matcher: Matcher, builder: Builder, setup: Setup, record: Record) -> None:
        self.function, self.matcher, self.builder, self.setup, self.record = function, matcher, builder, setup, record
        self.match = Match()
        self.waiting: deque[Instruction] = deque()
        self.origins: dict[Instruction, Rewrite] = {}
        self.held: set[tuple[Rule, Instruction]] = set()
        self.last_rewrite = len(record.rewrites) + MAX_REWRITES * (function.next_number + 10)

    def try_rules(self, instruction: Instruction) -> Rewrite | None:
        matcher, match = self.matcher, self.match
        for pattern in matcher.candidates(instruction):
            if matcher.prefilters[pattern](instruction) and matcher.match(pattern, instruction, match):
                reason = matcher.conflict(pattern, match) or self.setup.withheld.get(pattern.rule)
                if reason is None:
                    return self.apply(pattern, instruction)
                if (pattern.rule, instruction) not in self.held:
                    self.held.add((pattern.rule, instruction))
                    self.record.held_back[pattern.rule, reason] += 1
        return None

    def apply(self, pattern: Pattern, root: Instruction) -> Rewrite:
        result = self.builder.build(pattern, self.match, root)
        generation = 0
        if root in self.origins:
            matched = [self.origins.get(value) for search, value, _, _ in self.match.bound if search.children]
            generation = min(origin.generation if origin else 0 for origin in matched)
        rewrite = Rewrite(pattern.rule, root, result, self.builder.created, generation + 1, self.origins.get(root))
        if generation == MAX_GENERATIONS or len(self.record.rewrites) >= self.last_rewrite:
            raise _loop(rewrite)
        self.replace(rewrite, self.match)
        return rewrite

    def replace(self, rewrite: Rewrite, match: Match | None) -> None:
        for observer in self.setup.observers:
            observer.replacing(rewrite, match, self.matcher)
        root, (value, swizzle) = rewrite.root, rewrite.result
        self.matcher.conditions.low_zeros.forget_users(root)
        moved = list(root.uses)
        copy = value if swizzle == IDENTITY[value.components] else None
        composes = copy is None and (self.builder.composes_swizzles or self.setup.policy.to_fixed_point)
        for use in moved:
            if composes and use.user.kind is ALU:
                use.redirect(value, tuple([swizzle[component] for component in use.swizzle]))
            else:
                copy = copy or self.builder.alu("mov", root.bits, root.components, [rewrite.result])
                use.redirect(copy, use.swizzle)
        root.remove()
        self.function.changed = True
        self.record.rewrites.append(rewrite)
        for made in rewrite.created:
            self.origins[made] = rewrite
        self.matcher.conditions.forget(root)
        self.update_states(moved)

    def update_states(self, uses: list[Source]) -> None:
        """Each instruction whose state changes is tried again, after all that are waiting."""
        state_of = self.matcher.state_of
        for use in uses:  # which grows
            user = use.user
            if user.kind is ALU and (state := state_of(user)) != user.state:
                user.state = state
                self.waiting.append(user)
                uses += user.uses


class _AsMesa(_Run):
    def run(self) -> None:
        before = len(self.record.rewrites)
        waiting, observers = self.waiting, self.setup.observers
        waiting += reversed(self.matcher.label(self.function))  # last first, so that the largest searches match
        while waiting:
            instruction = waiting.popleft()
            if not instruction.removed:
                for observer in observers:
                    observer.visiting(instruction, self.matcher)
                if instruction.state:
                    self.try_rules(instruction)
        if len(self.record.rewrites) > before:
            eliminate_dead_code(self.function, self.setup.intrinsics)


class _ToFixedPoint(_Run):
    """After each step it retries what the step touched, so the sweeps that confirm the fixed point are few."""

    def run(self) -> None:
        while True:
            self.clean_up()
            before = len(self.record.rewrites)
            self.waiting += reversed(self.matcher.label(self.function))
            while self.waiting:
                instruction = self.waiting.popleft()
                if not instruction.removed:
                    self.visit(instruction)
            if len(self.record.rewrites) == before:
                return

    def clean_up(self) -> None:
        for line in list(self.function.lines()):
            for source in line.sources:
                if source.value.opcode in COPIES and bypass_copies(source):
                    self.function.changed = True
            if line.kind is ALU:
                self.fold(line)
        eliminate_dead_code(self.function, self.setup.intrinsics)
        self.waiting.clear()

    def fold(self, instruction: Instruction) -> Rewrite | None:
        reads = [(source.value, source.swizzle) for source in instruction.sources]
        values = self.matcher.folder.fold(instruction.opcode, instruction.bits, instruction.components, reads)
        if values is None:
            return None
        self.builder.start(instruction)
        result = self.builder.constant(instruction.bits, values), IDENTITY[instruction.components]
        rewrite = Rewrite(None, instruction, result, self.builder.created, 0, self.origins.get(instruction))
        self.replace(rewrite, None)
        return rewrite

    def visit(self, instruction: Instruction) -> None:
        for source in instruction.sources:
            copy = source.value
            if copy.opcode in COPIES and bypass_copies(source):
                self.discard([copy])
                self.update_states([source])
        for observer in self.setup.observers:
            observer.visiting(instruction, self.matcher)
        users = [use.user for use in instruction.uses if use.user.kind is ALU]
        rewrite = self.fold(instruction) or (self.try_rules(instruction) if instruction.state else None)
        if rewrite:
            for value in [*[source.value for source in instruction.sources], *rewrite.created]:
                self.discard([value])
            self.waiting += users
            # Folding comes before any rule, which might undo this one while its constants are apart.
            for made in rewrite.created:
                if made.kind is ALU and not made.removed and self.fold(made):
                    self.discard([source.value for source in made.sources])
            # What was just built comes first, so that a loop shows at once.
            self.waiting.extendleft([made for made in rewrite.created if made.kind is ALU])

    def discard(self, values: list[Instruction]) -> None:
        """Those that are dead. A value that is down to one use may now meet is_used_once."""
        for value in [left for x in values for left in remove_if_dead(x, self.setup.intrinsics)]:
            if len(value.uses) == 1 and value.kind is ALU:
                self.waiting += [use.user for use in value.uses if use.user.kind is ALU]


def _loop(last: Rewrite) -> RewriteLoop:
    lineage = [last]
    while lineage[-1].parent:
        lineage.append(lineage[-1].parent)
    recent = [rewrite.rule for rewrite in reversed(lineage[: MAX_GENERATIONS // 2]) if rewrite.rule]
    return RewriteLoop(list(dict.fromkeys(recent)), lineage[-1].root)
