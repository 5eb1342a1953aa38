"""Gives the rules that `explain` and `prove` show their errors."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

import click

from nirverify.checker.accuracy import BRIEF, FULL, QUICK, Accuracy, Question, measure
from nirverify.checker.error_problems import COMPONENTS
from nirverify.checker.results import Result, Verdict
from nirverify.cli.error_options import ErrorOptions
from nirverify.cli.output import tell
from nirverify.errors import InputError
from nirverify.prover.accuracy.tally import Tally
from nirverify.report import accuracy
from nirverify.report.document import Document
from nirverify.rules.instances import Instance, instances
from nirverify.rules.lowerings import is_loose, is_lowering
from nirverify.rules.shapes import shape_of
from nirverify.rules.tree import Rule
from nirverify.workers.settings import Settings

_FEW = 9  # sizes of rules, for which there is time to search well


def _instances(rule: Rule, bit_size: int | None) -> list[Instance]:
    """The narrowest vector at each size, the usual 32 bits first."""
    chosen = [sizes for sizes in rule.assignments if bit_size in (None, sizes[rule.search.size_class])]
    return [instances(rule, sizes)[0] for sizes in sorted(chosen, key=lambda sizes: sum(abs(x - 32) for x in sizes))]


def _refuse_misfits(rules: Sequence[Rule], options: ErrorOptions) -> None:
    """Raises for an option that fits none of the rules."""
    shapes = [shape_of(x.rule, x.width).variables for rule in rules for x in _instances(rule, options.bit_size)]
    if options.bit_size is not None and not shapes:
        raise InputError(f"--bit-size {options.bit_size}: the result never has that size", rules[0].place)
    names = dict.fromkeys(name for shape in shapes for name in shape)
    parts = {f"{name}.{x}" for shape in shapes for name, count in shape.items() for x in COMPONENTS[:count]}
    for name in options.ranges:
        if shapes and name not in names and name not in parts:
            raise InputError(f"--range: there is no input {name}, only {', '.join(names)}", rules[0].place)


def _progress(tallies: Iterator[Tally], parts: int, inputs: int) -> Iterator[Tally]:
    label = f"running through {inputs:,} inputs (--range or --bit-size leaves fewer)"
    with click.progressbar(tallies, length=parts, label=label, width=20, file=sys.stderr) as bar:
        yield from bar


def _is_measured(result: Result, asked: bool) -> bool:
    """A lowering that is proved still has an error, which it shares with its search."""
    if is_lowering(result.rule) and is_loose(result.rule.search.opcode):
        return result.verdict is not Verdict.DEAD
    if result.verdict in (Verdict.PROVED, Verdict.DEAD):
        return False
    return asked or result.verdict.passes or not all(size.holds_in_default_mode for size in result.judgement.sizes)


def _error(result: Result, found: list[Accuracy], asked: bool) -> accuracy.Error | None:
    found = sorted(found, key=lambda x: not x.tried)
    if found and not found[0].tried:
        empty = next(x.input for x in found[0].ranges if not x.ends.bits)
        raise InputError(f"--range: {empty} can hold no finite value in that range", result.rule.place)
    if result.verdict is Verdict.PROVED and (asked or found):
        return accuracy.exact_entry(found)
    if not found and asked:
        tell(f"{result.rule.place}: no error is measured: that takes a float or packed-float result with a meaning")
    return accuracy.entry(found[0], found[1:]) if found else None


def add_errors(report: Document, results: Sequence[Result], options: ErrorOptions, settings: Settings) -> None:
    """Unasked, it is quick, and passes over the rules that give the search's bits in the default mode."""
    if options.asked:
        _refuse_misfits([result.rule for result in results], options)
    chosen = [_instances(x.rule, options.bit_size) if _is_measured(x, options.asked) else [] for x in results]
    depth = FULL if options.asked else QUICK if sum(map(len, chosen)) <= _FEW else BRIEF
    question = Question(options.ranges, options.precisions)
    for entry, result, cases in zip(report["rules"], results, chosen, strict=True):
        found = [x for case in cases if (x := measure(case, question, depth, settings, _progress))]
        entry["error"] = _error(result, found, options.asked)
