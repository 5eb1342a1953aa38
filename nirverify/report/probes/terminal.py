"""A run of `lowerings` as text: findings by pass and cause, then a table of the passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from nirverify.report.probes.document import exit_status, groups
from nirverify.report.steps import terminal as steps
from nirverify.report.steps.document import VERDICTS, Document, Entry, assumptions, fails
from nirverify.report.steps.terminal import label
from nirverify.report.wording import counted, printable

_MOST_OTHERS = 6


def headline(step: Entry) -> str:
    if not step["counterexample"]:
        text = step["reason"] or ("its answer holds" if step["claim"] else steps.headline(step))
    elif step["claim"]:
        text = "its answer is refuted"
    elif step["counterexample"]["lacks_a_control"]:
        text = "the result may differ, since the lowered code lacks a float control"
    else:
        text = "the result differs" + " from what it is defined to be" * step["is_reference"]
    return f"{step['probe']}: {text}"


def probe_lines(step: Entry, verbose: bool = True) -> Iterator[str]:
    yield steps.title(step, f"{step['pass']}: {headline(step)}")
    if step["claim"]:
        yield f"  {label('it answers that')} {printable(step['claim'])}"
    if step["accepted"]:
        yield f"  {label('accepted')} {printable(step['accepted'])}"
    example = step["counterexample"]
    if example and step["claim"] and example["after"]["value"]["type"] == "bool":
        yield from steps.input_lines(example, verbose)
        yield f"  {label('but')} the value is computed, and then tested, as"
        yield from steps.instruction_lines(example["after"]["instructions"], verbose)
    else:
        yield from steps.detail_lines(step, verbose)


def group_lines(group: Sequence[Entry], verbose: bool = True) -> Iterator[str]:
    yield from probe_lines(group[0], verbose)
    if others := group[1:]:
        yield f"  {label('also')} {counted(len(others), 'more probe')}"
        yield from (printable(f"    {step['probe']}") for step in others[: None if verbose else _MOST_OTHERS])
        if len(others) > _MOST_OTHERS and not verbose:
            yield f"    and {len(others) - _MOST_OTHERS:,} more, which -v shows"


def report_lines(report: Document, verbose: bool = False) -> Iterator[str]:
    for group in groups(report, accepted=verbose):
        for part in [[step] for step in group] if verbose else [group]:
            yield from (*group_lines(part, verbose), "")
    yield from _table_lines(report)
    lacking = sum((Counter(row["lacking"]) for row in report["passes"]), Counter[str]())
    yield from steps.section_lines("not in this build", lacking.most_common())
    yield from steps.section_lines("assumed", assumptions(report))
    yield from ("", click.style(summary(report), fg="red" if exit_status(report) else "green", bold=True))


def _counts(row: Entry) -> dict[str, int]:
    return {**row["summary"], "unchanged": row["unchanged"], "lacking": sum(row["lacking"].values())}


def summary(report: Document) -> str:
    totals = sum((Counter(_counts(row)) for row in report["passes"]), Counter[str]())
    counts = ", ".join(f"{totals[name]:,} {name}" for name in (*VERDICTS, "unchanged", "lacking") if totals[name])
    accepted = sum(bool(step["accepted"]) for step in report["steps"])
    failing = sum(fails(report, step) for step in report["steps"])
    gate = f"; {accepted:,} accepted, {failing:,} failing" * bool(accepted)  # a CI log may have no colour
    return f"{counted(totals.total(), 'probe')}: {counts}{gate}"


def table(report: Document) -> list[list[str]]:
    rows = [(row, _counts(row)) for row in report["passes"]]
    columns = [name for name in (*VERDICTS, "unchanged", "lacking") if any(counts.get(name) for _, counts in rows)]
    body = [
        [row["pass"], f"{row['probes']:,}", *(f"{counts[x]:,}" if counts.get(x) else "-" for x in columns)]
        for row, counts in rows
    ]
    return [["pass", "probes", *columns], *body]


def _table_lines(report: Document) -> Iterator[str]:
    rows = table(report)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for number, (name, *cells) in enumerate(rows):
        line = "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
        yield line if number else click.style(line, bold=True)
