"""Holds back what depends on something that a dump does not say: which Mesa printed it, or an unprinted control."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from nirverify.engine.matcher import RuleSet
from nirverify.engine.rewriter import Rewrite, Setup, rewrite_shader
from nirverify.ir.instruction import ALU, CONSTANT, PRESERVE, Instruction, Kind
from nirverify.ir.shader import Shader
from nirverify.ir.signatures import check_signatures
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect, Feature


class _Reading(NamedTuple):
    dialect: Dialect
    preserves_all: bool = False


class _Step(NamedTuple):
    """A rewrite, in terms that are the same in each reading."""

    line: int  # of the instruction in the dump that it goes back to
    opcode: str
    rule: Rule | None  # None: folding an instruction of the dump
    constants: tuple[tuple[int, ...], ...]


class Doubts(NamedTuple):
    reason: str
    rules: Counter[Rule]  # with the number of instructions at which each would have made a difference
    unfolded: set[int]  # lines of the dump


def _hides_controls(dialect: Dialect) -> bool:
    """Mesa 26.0 took the preserve bits out of the header, and 26.1 began to print them on instructions."""
    return dialect.has(Feature.FP_MATH_CTRL) and not dialect.has(Feature.OPCODE_CONTROLS)


def _reason(dialects: Sequence[Dialect]) -> str:
    if len(dialects) == 1:
        return f"Mesa {dialects[0]} does not print which instructions preserve zeros, infinities or NaNs"
    *older, newest = map(str, sorted(dialects, key=lambda dialect: dialect.version))
    return f"the dump may be of Mesa {', '.join(older)} or {newest}, which differ here (give --mesa or --dump-dialect)"


def _steps(rewrites: Sequence[Rewrite]) -> Iterator[_Step]:
    origins: dict[Instruction, tuple[int, Rule | None]] = {}
    for rewrite in rewrites:
        line, maker = origins.get(rewrite.root, (rewrite.root.line, None))
        rule = rewrite.rule or maker
        origins.update(dict.fromkeys(rewrite.created, (line, rule)))
        constants = tuple(made.values for made in rewrite.created if made.kind is CONSTANT)
        yield _Step(line, rewrite.root.opcode, rule, constants)


def freeze(shader: Shader, lines: set[int]) -> None:
    """These instructions pass through as they are."""
    for function in shader.functions if lines else ():
        for line in function.lines():
            if line.line in lines:
                line.kind = Kind.OPAQUE


def _trial(shader: Shader, reading: _Reading, passes: Sequence[RuleSet], setup: Setup) -> list[_Step]:
    shader.dialect = reading.dialect
    check_signatures(shader)
    for function in shader.functions if reading.preserves_all else ():
        for line in function.lines():
            line.flags |= PRESERVE * (line.kind is ALU)
    return list(_steps(rewrite_shader(shader, passes, setup).rewrites))


def find_doubts(shader: Shader, reread: Callable[[], Shader], passes: Sequence[RuleSet], setup: Setup) -> Doubts:
    """Runs the rules in each reading of the shader, and takes rules and folds away until all do the same."""
    dialects = [shader.dialect, *shader.rivals]
    readings = [*map(_Reading, dialects), *(_Reading(x, preserves_all=True) for x in dialects if _hides_controls(x))]
    doubts = Doubts(_reason(dialects), Counter(), set())
    order = [rule_set.rules for rule_set in passes]
    while len(readings) > 1:
        wary = replace(setup, withheld={**setup.withheld, **dict.fromkeys(doubts.rules, "")}, observers=())
        runs = []
        for reading in readings:
            freeze(copy := reread(), doubts.unfolded)
            runs.append(_trial(copy, reading, passes, wary))
        common = set(runs[0]).intersection(*runs[1:])
        disputed = [(at, step) for run in runs for at, step in enumerate(run) if step not in common]
        if not all(runs):  # where no rule fires, nothing is folded either
            disputed = [(at, step) for at, step in disputed if step.rule]
        if not disputed:
            break
        # Only the first is to blame. The others may follow from it, or take its place where it does not fire.
        earliest = min(at for at, _ in disputed)
        first = min((step for at, step in disputed if at == earliest), key=lambda step: _rank(step.rule, order))
        lines = {x.line for _, x in disputed if x.rule is first.rule and (x.rule or x.opcode == first.opcode)}
        if first.rule:
            doubts.rules[first.rule] = len(lines)
        else:
            doubts.unfolded.update(lines)
    return doubts


def _rank(rule: Rule | None, passes: Sequence[Sequence[Rule]]) -> tuple[int, int]:
    """Folding is tried first, and then the rules in their order."""
    return next(((at, rules.index(rule)) for at, rules in enumerate(passes) if rule and rule in rules), (-1, 0))
