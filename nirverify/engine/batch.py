"""Runs rules over many dumps, on the same workers as proofs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from nirverify.analysis.policy import AS_MESA
from nirverify.checker.batch import judge_rules
from nirverify.engine.cross_dialect import spell_out_flags
from nirverify.engine.dumps import DumpFile, find_dumps
from nirverify.engine.job import DumpResult, Job, Passes, read_shaders
from nirverify.engine.pattern import Match
from nirverify.errors import InputError, Place
from nirverify.rules.tree import Rule
from nirverify.workers.pool import Lost
from nirverify.workers.settings import Settings
from nirverify.workers.state import WorkerState

T = TypeVar("T")

_WORTH_WORKERS = 1 << 20  # bytes of NIR; less is done before workers have warmed up


def _run(work: Callable[[DumpFile], T], file: DumpFile, worker: WorkerState) -> T:
    return work(file)


def _on_each(work: Callable[[DumpFile], T], files: Sequence[DumpFile], settings: Settings) -> list[T]:
    is_small = len(files) == 1 or settings.jobs == 1 or sum(len(file.content) for file in files) < _WORTH_WORKERS
    if is_small and settings.scheduler is None:
        return [work(file) for file in files]
    done = {}
    for index, outcome in settings.executor().map_unordered(partial(_run, work), files):
        if isinstance(outcome, Lost):
            raise InputError(f"cannot finish this dump: {outcome.reason}", Place(files[index].name))
        done[index] = outcome
    return [done[index] for index in range(len(files))]


def run_job(job: Job, files: Sequence[DumpFile], settings: Settings) -> list[DumpResult]:
    """Where the policy asks for it, every rule that fired in a result passes `check`.

    The rules that fire are proved together afterwards, and a file in which one fails is done again without it.
    """
    outcomes = _on_each(job, files, settings)
    judged: set[int] = set()
    while job.policy.proved_rules_only and (new := sorted({rule for x in outcomes for rule in x.rules_used} - judged)):
        judged.update(new)
        results = judge_rules([job.passes.rules[number] for number in new], settings)
        failed = {
            n: f"its verdict is {x.verdict.value}" for n, x in zip(new, results, strict=True) if not x.verdict.passes
        }
        job = replace(job, withheld={**job.withheld, **failed})
        spoilt = [index for index, outcome in enumerate(outcomes) if outcome.rules_used & failed.keys()]
        for index, outcome in zip(spoilt, _on_each(job, [files[index] for index in spoilt], settings), strict=True):
            outcomes[index] = outcome
    return outcomes


def _matches_in(passes: Passes, file: DumpFile) -> Counter[int]:
    counts: Counter[int] = Counter()
    match = Match()
    for shader in read_shaders(file, None).shaders:
        for rule_set in passes.rule_sets:
            spell_out_flags(shader, rule_set.dialect)
            matcher = rule_set.matcher(shader, None, policy=AS_MESA)
            for function in shader.functions:
                for instruction in matcher.label(function):
                    patterns = matcher.candidates(instruction)
                    counts.update(passes.numbers[x.rule] for x in patterns if matcher.match(x, instruction, match))
    return counts


def count_matches(rules: Sequence[Rule], paths: Sequence[Path], settings: Settings) -> list[int]:
    """For each rule, the instructions of these dumps that it matches as Mesa would, were it the only rule.

    Its condition string is taken to hold, since some driver may set the options.
    """
    passes, total = Passes(rules), Counter[int]()
    for counts in _on_each(partial(_matches_in, passes), find_dumps(paths), settings):
        total += counts
    return [total[passes.numbers[rule]] for rule in rules]
