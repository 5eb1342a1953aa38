"""Why a rule did not fire: the instructions that came nearest, and what stopped each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nirverify.engine.matcher import Matcher
from nirverify.engine.pattern import ExpressionSearch, Match, Obstacle, Pattern, Stop, distance
from nirverify.engine.rewriter import Observer, Rewrite
from nirverify.errors import Place
from nirverify.ir import syntax
from nirverify.ir.instruction import ALU, CONSTANT, Instruction
from nirverify.ir.shader import Function, Shader
from nirverify.ir.write import Printer
from nirverify.rules.text import opcode_text, source_text
from nirverify.rules.tree import Expression, Rule


class Miss(NamedTuple):
    distance: int
    place: Place
    instruction: str
    causes: tuple[str, ...]


def _flags(stop: Stop) -> str:
    assert isinstance(stop.search, ExpressionSearch)
    clash = stop.value.flags & stop.search.refused
    names = [name for name, bits in syntax.EXACTNESS.items() if stop.value.flags & bits == bits and clash & bits][:1]
    names += [f"preserve:{name}" for name, bit in syntax.PRESERVATION.items() if clash & bit]
    return f"is {', '.join(names)}, which the rule's marks exclude"


def _condition(stop: Stop) -> str:
    uses = f": it has {len(stop.value.uses)} uses" if stop.condition == "is_used_once" else ""
    return f"fails {stop.condition}{uses}"


def _wanted(stop: Stop) -> str:
    node = stop.search.node
    return opcode_text(node) if isinstance(node, Expression) else source_text(node)


def _literal(stop: Stop) -> str:
    found = f" is {', '.join(map(hex, stop.value.values))} and" if stop.value.kind is CONSTANT else ""
    return f"{found} is not {_wanted(stop)}".lstrip()


_CAUSES: dict[Obstacle, Callable[[Stop], str]] = {
    Obstacle.OPCODE: lambda stop: f"is not {_wanted(stop)}",
    Obstacle.SIZE: lambda stop: (
        f"has {stop.value.bits} bits, and {_wanted(stop)} takes {' or '.join(map(str, sorted(stop.search.sizes)))}"
    ),
    Obstacle.FLAGS: _flags,
    Obstacle.SWIZZLE: lambda stop: f"is read with a swizzle that {_wanted(stop)} does not allow",
    Obstacle.LITERAL: _literal,
    Obstacle.NOT_CONSTANT: lambda stop: f"is not a constant, as {_wanted(stop)} needs",
    Obstacle.OTHER_VALUE: lambda stop: f"is not the value, or not the components, that {_wanted(stop)} matched before",
    Obstacle.CONDITION: _condition,
}


class MissFinder(Observer):
    """Keeps, for each instruction with the opcode of a watched rule's root, how it stood when last it was tried."""

    def __init__(self, shader: Shader, watched: Sequence[Rule], withheld: Mapping[Rule, str]) -> None:
        self.shader, self.watched, self.withheld = shader, watched, withheld
        self.misses: dict[Instruction, Miss] = {}
        self.lines: dict[Instruction, int] = {}  # for one that a rewrite made, the line of what it replaced

    def starting(self, function: Function, matcher: Matcher) -> None:
        self.printer = Printer(self.shader, function)
        self.patterns = [matcher.pattern(rule) for rule in self.watched if rule in matcher.rule_set.rules]
        matcher.conditions.forget()
        for line in function.lines():
            if line.kind is ALU:
                self.visiting(line, matcher)

    def visiting(self, instruction: Instruction, matcher: Matcher) -> None:
        counted = matcher.take_undecided()
        near = [self._causes(x, instruction, matcher) for x in self.patterns if instruction.opcode in x.root.opcodes]
        matcher.conditions.undecided = counted
        if near:
            place = Place(self.shader.place.file, self.lines.get(instruction, instruction.line))
            weight, causes = min(near)
            self.misses[instruction] = Miss(weight, place, " ".join(self.printer.text(instruction).split()), causes)

    def replacing(self, rewrite: Rewrite, match: Match | None, matcher: Matcher) -> None:
        root = rewrite.root
        self.lines.update(dict.fromkeys(rewrite.created, self.lines.get(root, root.line)))
        if rewrite.rule in self.watched:
            self.misses.pop(root, None)
        elif root in self.misses and not self.misses[root].distance:
            taker = f"an earlier rule took it: {rewrite.rule.place}" if rewrite.rule else "it was folded to a constant"
            self.misses[root] = self.misses[root]._replace(causes=(taker,))

    def _causes(self, pattern: Pattern, instruction: Instruction, matcher: Matcher) -> tuple[int, tuple[str, ...]]:
        rule, stops = pattern.rule, matcher.obstacles(pattern, instruction)
        causes = [f"{self.printer.name(x.value)} ({x.value.opcode}) {_CAUSES[x.obstacle](x)}" for x in stops]
        if matcher.mode_refuses(pattern, instruction):
            causes.append("`~` does not fire where denormals are flushed")
        enabled = matcher.is_enabled(rule)
        if not enabled:
            state = "is false" if enabled is False else "depends on something that was not given"
            causes.append(f"its condition {rule.condition!r} {state}; see --option")
        if not causes:
            match = Match()
            if not matcher.match(pattern, instruction, match):
                causes.append(f"when({rule.when!r}) does not hold" if rule.when else "a nearby instruction is exact")
            elif reason := matcher.conflict(pattern, match) or self.withheld.get(rule):
                causes.append(f"the rule is held back: {reason}")
        weight = distance(stops) + len(causes) - len(stops)
        return weight, tuple(causes) or ("it matches, but was gone before its turn: a user was rewritten or is dead",)
