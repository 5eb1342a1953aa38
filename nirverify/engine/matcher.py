"""Finds the rules of one pass that match an instruction."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from nirverify.analysis.policy import Policy
from nirverify.engine.automaton import CONST_STATE, WILDCARD_STATE, Automaton
from nirverify.engine.conditions import Conditions
from nirverify.engine.cross_dialect import dialect_conflict, has_other_flags, has_same_opcodes
from nirverify.engine.folding import folder_for
from nirverify.engine.memo import Memo
from nirverify.engine.options import OptionValue, named_value, with_known_bits
from nirverify.engine.pattern import Match, Obstacle, Pattern, Stop, distance
from nirverify.engine.prefilter import Prefilter, compile_prefilter
from nirverify.ir.controls import controlled_sizes, float_mode
from nirverify.ir.instruction import ALU, CONSTANT, EXACT, IDENTITY, Instruction
from nirverify.ir.shader import Function, Shader
from nirverify.rules.signatures import INT_SIZES
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode
from nirverify.terms import FLOATS, Term, core

_MOST_SHAPES = 1 << 16


def _encodings(literals: set[tuple[type, float]]) -> frozenset[int]:
    """Every bit pattern that one of these literals could match, at any width."""
    floats = [0.0, -0.0, *[value for kind, value in literals if kind is float]]
    integers = [value for kind, value in literals if kind is not float]
    return frozenset(
        literal_bits(x, size) for xs, sizes in ((floats, FLOATS), (integers, INT_SIZES)) for x in xs for size in sizes
    )


class RuleSet:
    """The rules of one pass, in order and of one dialect. Reuse it: it caches states and candidates across shaders."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.dialect = rules[0].dialect if rules else Dialect.of()
        self.automaton = Automaton([rule.search for rule in rules], self.dialect)
        self.literals = _encodings(self.automaton.literals)
        self._matchers: dict[object, Matcher] = {}
        self.patterns: dict[tuple[Dialect, Policy], dict[Rule, Pattern]] = defaultdict(dict)  # options change none
        self.outcomes: dict[object, bool | None] = {}  # of guards
        self._guards: dict[str, tuple[Term, str]] = {}
        conditions = " ".join({text for rule in rules for text in (rule.condition, rule.when) if text})
        self._header_names = sorted(set(re.findall(r"info(?:->|\.)(\w+)", conditions)))

    def matcher(self, shader: Shader, options: Mapping[str, OptionValue] | None, policy: Policy) -> Matcher:
        """With `options` None, every rule's condition string is taken to hold."""
        if options is not None:
            options = {**self._header_facts(shader), **options}
        key = (shader.dialect, float_mode(shader), options is not None and frozenset(options.items()), policy)
        if key not in self._matchers:
            self._matchers[key] = Matcher(self, shader.dialect, key[1], options, policy)
        return self._matchers[key]

    def guard(self, condition: str) -> tuple[Term, str]:
        """Its formula, and the names of that formula's variables."""
        if condition not in self._guards:
            from nirverify.semantics.guards import read_guard  # loads the C parser

            formula = read_guard(condition, self.dialect).formula
            self._guards[condition] = formula, " ".join(x.value for x in core.variables(formula))
        return self._guards[condition]

    def _header_facts(self, shader: Shader) -> dict[str, int]:
        facts = {
            f"{name}{size}": 1
            for name, control in (("denorm_preserve", "denorm_preserve"), ("rtne", "rte"))
            for size in controlled_sizes(shader, control)
        }
        for name in self._header_names:
            value = named_value(shader.stage if name == "stage" else shader.info.get(name, ""))
            if value is not None:
                facts[name] = value
        return facts


class Matcher:
    """A rule set under one driver's options, for the shaders of one dialect and float mode."""

    def __init__(
        self,
        rule_set: RuleSet,
        dump: Dialect,
        mode: FloatMode,
        options: Mapping[str, OptionValue] | None,
        policy: Policy,
    ) -> None:
        self.rule_set, self.dump, self.mode, self.options, self.policy = rule_set, dump, mode, options, policy
        self.automaton = rule_set.automaton
        # A guard leaves open what is given as None.
        known = {name: value if isinstance(value, int) else None for name, value in (options or {}).items()}
        self._known = known
        self.conditions = Conditions(rule_set.dialect, dump, mode, self._known, policy)
        self._is_native = has_same_opcodes(rule_set.dialect, dump)
        self.folder = folder_for(dump, mode)
        self._patterns = rule_set.patterns[dump, policy]
        self._guards: dict[str, bool | None] = {}
        self._by_state = Memo(self._of_state)
        self._by_shape: dict[tuple[object, ...], list[Pattern]] = {}
        self.prefilters: Memo[Pattern, Prefilter] = Memo(lambda x: compile_prefilter(x.root, self.conditions))
        self._literals, self._transitions = rule_set.literals, rule_set.automaton.transitions

    def take_undecided(self) -> Counter[str]:
        """How often each condition could not be decided since the last call."""
        undecided, self.conditions.undecided = self.conditions.undecided, Counter()
        return undecided

    def label(self, function: Function) -> list[Instruction]:
        """Gives each value its state, and returns the ALU instructions."""
        self.conditions.forget()
        found, state_of, named = [], self.state_of, self.automaton.named
        for line in function.lines():
            if line.kind is ALU:
                line.state = state_of(line) if line.opcode in named else WILDCARD_STATE
                found.append(line)
            elif line.kind is CONSTANT:
                line.state = CONST_STATE
        return found

    def state_of(self, instruction: Instruction) -> int:
        sources, (filtered, target) = instruction.sources, self._transitions[instruction.opcode]
        if len(sources) == 2:  # the common cases, without building a list
            return target[filtered[sources[0].value.state], filtered[sources[1].value.state]]
        if len(sources) == 1:
            return target[(filtered[sources[0].value.state],)]
        return self.automaton.step(instruction.opcode, *[source.value.state for source in sources])

    def pattern(self, rule: Rule) -> Pattern:
        if rule not in self._patterns:
            self._patterns[rule] = Pattern(rule, has_other_flags(rule.dialect, self.dump), self.policy)
        return self._patterns[rule]

    def is_enabled(self, rule: Rule) -> bool | None:
        """Whether its condition string holds; None where that depends on something not given."""
        if rule.condition is None or self.options is None:
            return True
        if rule.condition not in self._guards:
            formula, names = self.rule_set.guard(rule.condition)
            # Matchers that agree on what a guard names share its outcome.
            key = formula, self.mode, *[item for item in self.options.items() if item[0] in names]
            outcomes = self.rule_set.outcomes
            if key not in outcomes:
                from nirverify.semantics.guards import Guard

                outcomes[key] = Guard(with_known_bits(formula, self.options)).holds(self._known, self.mode)
            self._guards[rule.condition] = outcomes[key]
        return self._guards[rule.condition]

    def candidates(self, instruction: Instruction) -> Sequence[Pattern]:
        """The automaton's candidates, less those that the instruction's shape rules out.

        Most attempts would fail on a literal, a width or a flag, and shaders repeat a few such shapes.
        """
        if not self._by_state[instruction.state]:
            return ()
        shape: tuple[object, ...] = (instruction.state, instruction.opcode, instruction.bits, instruction.flags)
        for source in instruction.sources:
            value = source.value
            if value.kind is not CONSTANT:
                shape += (value.flags, value.bits)
            elif value.components == 1:
                shape += (value.values if value.values[0] in self._literals else (), value.bits)
            else:
                shape += (self._literals.intersection(value.values), value.bits)
        found = self._by_shape.get(shape)
        if found is None:
            if len(self._by_shape) == _MOST_SHAPES:
                self._by_shape.clear()
            found = self._by_shape[shape] = self._of_shape(instruction)
        return found

    def _of_shape(self, instruction: Instruction) -> list[Pattern]:
        return [x for x in self._by_state[instruction.state] if x.root.could_match_sources(instruction)]

    def _of_state(self, state: int) -> list[Pattern]:
        rules = [self.rule_set.rules[index] for index in self.automaton.candidates(state)]
        return [self.pattern(rule) for rule in rules if self.is_enabled(rule) is not False]

    def match(self, pattern: Pattern, instruction: Instruction, match: Match) -> bool:
        """Tries the directions in Mesa's order, and leaves the first that fits in `match`."""
        if self.mode.flush and self.mode_refuses(pattern, instruction):
            return False
        root, whole = pattern.root, IDENTITY[instruction.components]
        failures: list[tuple[int, int]] = []  # the direction bits that an attempt depended on, and their values
        match.flags = 0
        for direction in range(pattern.directions):
            for consulted, failed in failures:
                if direction & consulted == failed:
                    break
            else:
                match.restart(direction, keep_flags=not pattern.unites_controls)
                if root.match(match, instruction, whole, None) and self.conditions_hold(match):
                    return self._is_accepted(pattern, match)
                if not match.consulted:
                    break
                failures.append((match.consulted, direction & match.consulted))
        return False

    def obstacles(self, pattern: Pattern, instruction: Instruction) -> list[Stop]:
        """All that stops a match, in the direction that comes nearest."""
        attempts = []
        for direction in range(pattern.directions):
            match = Match(lenient=True)
            match.restart(direction)
            pattern.root.match(match, instruction, IDENTITY[instruction.components], None)
            self.conditions_hold(match)
            attempts.append(match.obstacles)
        return min(attempts, key=distance)

    def mode_refuses(self, pattern: Pattern, instruction: Instruction) -> bool:
        return pattern.stays_out_of_modes and instruction.bits in self.mode.flush

    def conditions_hold(self, match: Match) -> bool:
        for search, value, swizzle, source in match.bound:
            for name in search.conditions:
                holds = self.conditions.holds(name, search, value, swizzle, source)
                if not holds and not match.passes(Obstacle.CONDITION, search, value, name):
                    return False
        return True

    def _is_accepted(self, pattern: Pattern, match: Match) -> bool:
        rule = pattern.rule
        if pattern.wholly_inexact and match.flags & EXACT:  # Mesa remembers one from a direction that failed
            return False
        if rule.when is not None and not self.conditions.when_holds(rule, match):
            return False
        if rule.condition is not None and self.is_enabled(rule) is None:
            self.conditions.undecided[rule.condition] += 1
            return False
        return True

    def conflict(self, pattern: Pattern, match: Match) -> str | None:
        """Why the rule's proof would not cover this match."""
        rule = pattern.rule
        if self.policy.checked_shapes_only and match.bound[0][1].components > pattern.checked_components:
            return f"it is checked for at most {pattern.checked_components} components"
        if self._is_native:
            return None
        if self.mode != DEFAULT_MODE and not rule.dialect.has(Feature.FLOAT_MODES):
            return f"Mesa {rule.dialect} had no float modes"
        return dialect_conflict(rule, matched_sizes(pattern, match), self.dump)


def matched_sizes(pattern: Pattern, match: Match) -> tuple[int, ...]:
    sizes = list(pattern.rule.assignments[0])
    for search, value, _, _ in match.bound:
        sizes[search.node.size_class] = value.bits
        for child, index, _ in search.children:
            sizes[child.node.size_class] = value.sources[index].value.bits
    return tuple(sizes)
