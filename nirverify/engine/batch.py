"""Runs rules over many dumps, on the same workers as proofs, with a bounded part of them in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from nirverify.analysis.policy import AS_MESA
from nirverify.checker.batch import judge_rules
from nirverify.engine.cross_dialect import spell_out_flags
from nirverify.engine.dumps import DumpFile, find_dumps
from nirverify.engine.job import Job, Passes, PieceResult
from nirverify.engine.pattern import Match
from nirverify.engine.pieces import Piece, no_shader, pieces_of
from nirverify.errors import InputError, Place
from nirverify.rules.tree import Rule
from nirverify.workers.pool import Lost, all_cores
from nirverify.workers.settings import Settings
from nirverify.workers.state import WorkerState

T = TypeVar("T")

# In bytes of NIR:
_WORTH_WORKERS = 1 << 20  # less is done before workers have warmed up
_ROUND = 4 << 20  # what is held for each worker; workers start anew with each round
_TASK = 1 << 15
_LIGHTEST = 1 << 12  # a smaller piece costs as much, in its result and in being handled
_CLUSTER_WORKERS = 32  # assumed, unless --jobs says otherwise


def _weight(piece: Piece) -> int:
    return max(len(piece.content), _LIGHTEST)


def _grouped(pieces: Iterable[Piece], weight: int) -> Iterator[list[Piece]]:
    group: list[Piece] = []
    total = 0
    for piece in pieces:
        group.append(piece)
        total += _weight(piece)
        if total >= weight:
            yield group
            group, total = [], 0
    if group:
        yield group


def _rounds(files: Sequence[DumpFile], settings: Settings) -> Iterator[list[Piece]]:
    workers = settings.jobs or (_CLUSTER_WORKERS if settings.scheduler else all_cores())
    return _grouped((piece for file in files for piece in pieces_of(file)), _ROUND * workers)


def _run(work: Callable[[Piece], T], task: Sequence[Piece], worker: WorkerState) -> list[T]:
    return [work(piece) for piece in task]


def _on_each(work: Callable[[Piece], T], pieces: Sequence[Piece], settings: Settings) -> list[T]:
    tasks = list(_grouped(pieces, _TASK))
    is_small = len(tasks) == 1 or settings.jobs == 1 or sum(map(_weight, pieces)) < _WORTH_WORKERS
    if not pieces or (is_small and settings.scheduler is None):
        return [work(piece) for piece in pieces]
    done = {}
    for index, outcome in settings.executor().map_unordered(partial(_run, work), tasks):
        if isinstance(outcome, Lost):
            largest = max(tasks[index], key=_weight)
            raise InputError(f"cannot finish this shader: {outcome.reason}", Place(largest.name, largest.skipped + 1))
        done[index] = outcome
    return [result for index in range(len(tasks)) for result in done[index]]


class _Runner:
    """Where the policy asks for it, every rule that fired in a result passes `check`.

    The rules that fire are proved together afterwards, and a piece in which one fails is done again without it.
    """

    def __init__(self, job: Job, settings: Settings) -> None:
        self.job, self.settings = job, settings
        self.judged: set[int] = set()

    def run(self, pieces: Sequence[Piece]) -> list[PieceResult]:
        outcomes = _on_each(self.job, pieces, self.settings)
        while self.job.policy.proved_rules_only and (new := {n for x in outcomes for n in x.rules_used} - self.judged):
            failed = self._failures(sorted(new))
            self.job = replace(self.job, withheld={**self.job.withheld, **failed})
            spoilt = [index for index, outcome in enumerate(outcomes) if outcome.rules_used & failed.keys()]
            again = _on_each(self.job, [pieces[index] for index in spoilt], self.settings)
            for index, outcome in zip(spoilt, again, strict=True):
                outcomes[index] = outcome
        return outcomes

    def _failures(self, numbers: list[int]) -> dict[int, str]:
        self.judged.update(numbers)
        results = judge_rules([self.job.passes.rules[number] for number in numbers], self.settings)
        verdicts = {number: result.verdict for number, result in zip(numbers, results, strict=True)}
        return {number: f"its verdict is {x.value}" for number, x in verdicts.items() if not x.passes}


def run_jobs(jobs: Sequence[Job], files: Sequence[DumpFile], settings: Settings) -> Iterator[tuple[PieceResult, ...]]:
    """For each piece of the files in order, the result of each job. A file is read once, so it may be a pipe."""
    runners, shaders = [_Runner(job, settings) for job in jobs], 0
    for pieces in _rounds(files, settings):
        for results in zip(*[runner.run(pieces) for runner in runners], strict=True):
            shaders += len(results[0].shaders)
            if results[0].is_last:
                if not shaders:
                    raise no_shader(results[0].name)
                shaders = 0
            yield results


def _matches_in(passes: Passes, piece: Piece) -> tuple[int, Counter[int]]:
    """The number of shaders, and each rule's matches."""
    counts: Counter[int] = Counter()
    match, shaders = Match(), piece.read(opcodes=passes.new_opcodes).shaders
    for shader in shaders:
        for rule_set in passes.rule_sets:
            spell_out_flags(shader, rule_set.dialect)
            matcher = rule_set.matcher(shader, None, policy=AS_MESA)
            for function in shader.functions:
                for instruction in matcher.label(function):
                    patterns = [x for x in matcher.candidates(instruction) if matcher.prefilters[x](instruction)]
                    counts.update(passes.numbers[x.rule] for x in patterns if matcher.match(x, instruction, match))
    return len(shaders), counts


def count_matches(rules: Sequence[Rule], paths: Sequence[Path], settings: Settings) -> list[int]:
    """For each rule, the instructions of these dumps that it matches as Mesa would, were it the only rule.

    Its condition string is taken to hold, since some driver may set the options.
    """
    passes, total, shaders = Passes(rules), Counter[int](), Counter[str]()
    for pieces in _rounds(find_dumps(paths), settings):
        for piece, (found, counts) in zip(
            pieces, _on_each(partial(_matches_in, passes), pieces, settings), strict=True
        ):
            total.update(counts)
            shaders[piece.name] += found
            if piece.is_last and not shaders[piece.name]:
                raise no_shader(piece.name)
    return [total[passes.numbers[rule]] for rule in rules]
