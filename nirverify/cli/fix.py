"""`check --fix`, with and without `--diff`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from nirverify.cli.output import tell
from nirverify.gate.run import Gate
from nirverify.repair.fix import Change, FixResult, plan, write
from nirverify.repair.patch import patch, root_of
from nirverify.repair.reliance import why_it_must_fire
from nirverify.repair.suggestions import repaired, with_guards
from nirverify.report.document import document, exit_status
from nirverify.report.progress import progress
from nirverify.report.wording import counted
from nirverify.rules.written import written_text


def apply_repairs(gate: Gate) -> Gate:
    outcomes, changes = _plan(gate)
    write(changes)
    _tell(outcomes, "fixed", "edited")
    return Gate(gate.request, progress) if changes else gate


def print_repairs(gate: Gate) -> int:
    """The exit status: 1 if there is a patch, or the gate fails as the files are."""
    outcomes, changes = _plan(gate)
    _tell(outcomes, "would fix", "the patch edits")
    if not changes:
        return exit_status(document(gate.outcome()))
    root = root_of(changes)
    if root != Path.cwd():
        tell(f"apply it in {root}")
    click.echo(patch(changes, root), nl=False)
    return 1


def _plan(gate: Gate) -> tuple[list[FixResult], list[Change]]:
    settings, run = gate.request.settings, gate.outcome(warnings=False)
    tagged = [replace(x, accepted=None) for x in run.results if x.accepted == "XFAIL"]
    findings = [*(x for x in run.results if x.fails), *with_guards(tagged, settings)]
    repairs = {x.rule: repair for x in findings if (repair := repaired(x))}
    outcomes, changes = plan(repairs | gate.finer, gate.loaded, settings)
    relied_on = {
        x.rule.place: FixResult(x.rule.place, obstacle=f"it must always fire, so it gets no mark or guard: {why}")
        for x in findings
        if x.rule not in repairs and (why := why_it_must_fire(x.rule))
    }
    return sorted((relied_on | {x.place: x for x in outcomes}).values(), key=lambda x: x.place), changes


def _tell(outcomes: list[FixResult], done: str, summary: str) -> None:
    for place, fixed, obstacle in outcomes:
        others = f" and {len(fixed) - 1} more" * (len(fixed) > 1)
        tell(f"{place}: {done}: {written_text(fixed[0])}{others}" if fixed else f"{place}: not fixed: {obstacle}")
    tell(f"{summary} the rules of {counted(sum(bool(outcome.fixed) for outcome in outcomes), 'line')}")
