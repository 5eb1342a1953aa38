"""`nirverify opt`."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from nirverify.analysis.policy import AS_MESA, PROVED
from nirverify.cli.options import FILE, dialect_options, prover_options
from nirverify.engine.batch import run_job
from nirverify.engine.dumps import STANDARD_INPUT, DumpFile, find_dumps
from nirverify.engine.job import DumpResult, Job, Passes
from nirverify.engine.options import parse_option, read_options
from nirverify.errors import InputError, Place
from nirverify.files import replace_atomically
from nirverify.loading import load
from nirverify.report import shaders as report
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect
from nirverify.workers.settings import Settings

_PATH = click.Path(path_type=Path, allow_dash=True)


def _in_passes(rules: list[Rule], names: Sequence[str]) -> Passes:
    known = list(dict.fromkeys(rule.pass_name for rule in rules))
    for name in names:
        if name not in known:
            raise InputError(f"no pass is named {name!r}; the rules have {', '.join(known)}")
    return Passes([rule for name in dict.fromkeys(names or known) for rule in rules if rule.pass_name == name])


def _rules_at(text: str, rules: Sequence[Rule]) -> tuple[int, ...]:
    """Those that begin on the line, or else on the nearest line above it, which a long rule may do."""
    match = re.fullmatch(r"(.+):([0-9]{1,9})", text)
    if not match:
        raise InputError(f"--why-not takes FILE:LINE, not {text!r}")
    files = {rule.place.file for rule in rules}
    named = {x for x in files if os.path.realpath(x) == os.path.realpath(match[1]) or Path(x).name == match[1]}
    lines = {number: rule.place.line for number, rule in enumerate(rules) if rule.place.file in named}
    line = max((line for line in lines.values() if line <= int(match[2])), default=None)
    if line is None or int(match[2]) - line > 5:
        raise InputError(
            "none of the rules that are run is here; see --rules and --pass", Place(match[1], int(match[2]))
        )
    return tuple(number for number in lines if lines[number] == line)


def _driver_options(texts: Sequence[str], files: Sequence[Path], rules: Sequence[Rule]) -> dict[str, int]:
    given = dict(map(parse_option, texts))
    mentioned = set(re.findall(r"\w+", " ".join(f"{rule.condition} {rule.when}" for rule in rules))) if given else set()
    for name in given:
        if re.split(r"\W", name)[-1] not in mentioned:
            click.echo(f"warning: no rule's condition mentions {name}", err=True)
    return {name: value for file in files for name, value in read_options(file).items()} | given


def _targets(output: Path, dumps: Sequence[Path], files: Sequence[DumpFile]) -> list[Path]:
    if len(files) == 1 and not output.is_dir() and not dumps[0].is_dir():
        return [output]
    if output.exists() and not output.is_dir():
        raise InputError("several dumps need a directory to go to", Place(str(output)))
    name, count = Counter(file.relative for file in files).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} dumps are named {name}, so they cannot all be written here", Place(str(output)))
    return [output / file.relative for file in files]


def _write(outcomes: Sequence[DumpResult], targets: Sequence[Path] | None) -> None:
    for index, outcome in enumerate(outcomes):
        if outcome.content is not None and targets is None:
            ends_a_line = outcome.content.endswith(b"\n") or index == len(outcomes) - 1
            click.echo(outcome.content, nl=not ends_a_line)
        elif outcome.content is not None and targets:
            try:
                targets[index].parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot write: {error.strerror}", Place(str(targets[index]))) from error
            replace_atomically(targets[index], outcome.content)


@click.command("opt")
@click.argument("dumps", nargs=-1, required=True, type=_PATH)
@click.option("--rules", "rule_paths", multiple=True, type=_PATH, help="Rule files. Default: the bundled rules.")
@click.option("--pass", "passes", multiple=True, metavar="NAME", help="Run only this pass. Default: each in turn.")
@click.option("--option", "options", multiple=True, metavar="NAME[=VALUE]", help="A driver option; the others are 0.")
@click.option("--options", "option_files", multiple=True, type=FILE, help="Driver options, one a line.")
@click.option("--as-mesa", is_flag=True, help="Apply every rule, proved or not, in one run of the matcher.")
@click.option("--validate", is_flag=True, help="Evaluate each changed shader before and after.")
@click.option("--stats", is_flag=True, help="Print totals, helped and hurt, and how often each rule fired.")
@click.option("--against", multiple=True, type=_PATH, help="For --stats: compare with these rules, not the input.")
@click.option("--diff", is_flag=True, help="Print what changed, and by which rule.")
@click.option("--why-not", metavar="FILE:LINE", help="Print the nearest misses of a rule.")
@click.option("-o", "--output", type=_PATH, help="A file, or for several dumps a directory.")
@click.option("--renumber", is_flag=True, help="Number the values of changed functions afresh, as Mesa 26 does.")
@click.option("--dump-dialect", metavar="VERSION", help="The Mesa that printed the dumps. Default: by their syntax.")
@dialect_options
@prover_options
def command(
    dumps: tuple[Path, ...],
    rule_paths: tuple[Path, ...],
    passes: tuple[str, ...],
    options: tuple[str, ...],
    option_files: tuple[Path, ...],
    as_mesa: bool,
    validate: bool,
    stats: bool,
    against: tuple[Path, ...],
    diff: bool,
    why_not: str | None,
    output: Path | None,
    renumber: bool,
    dump_dialect: str | None,
    mesa: Path | None,
    dialect: str | None,
    settings: Settings,
) -> None:
    """Run the rules that pass `check` on NIR. DUMPS are dumps, logs, directories, or - for standard input.

    The NIR goes to standard output, unless --stats, --diff or --why-not print there instead.
    """
    files, stats = find_dumps(dumps), stats or bool(against)
    targets = None if output is None or output == STANDARD_INPUT else _targets(output, dumps, files)
    chosen = _in_passes(load(rule_paths, mesa, dialect, settings.cache_dir), passes)
    baseline = _in_passes(load(against, mesa, dialect, settings.cache_dir), passes) if against else Passes([])
    rules, driver = chosen.rules, _driver_options(options, option_files, chosen.rules + baseline.rules)
    policy = AS_MESA if as_mesa else PROVED
    plain = Job(chosen, driver, policy, None if dump_dialect is None else Dialect.parse(dump_dialect))
    watched = () if why_not is None else _rules_at(why_not, rules)
    write = output is not None or not (stats or diff or watched)
    job = replace(plain, write=write, renumber=renumber, diff=diff, validate=validate, watched=watched)

    outcomes = run_job(job, files, settings)
    others = run_job(replace(plain, passes=baseline), files, settings) if against else None
    _write(outcomes, targets)
    sections = (
        report.diff(rules, outcomes) if diff else (),
        report.near_misses(rules, watched, outcomes) if watched else (),
        report.statistics(rules, outcomes, others) if stats else (),
    )
    click.echo("\n".join(filter(None, map(report.as_text, sections))), nl=False)
    if others:
        remarks = report.notes(baseline.rules, others, validated=False)
        click.echo(report.as_text(f"--against: {line}" for line in remarks), nl=False, err=True)
    click.echo(report.as_text(report.notes(rules, outcomes, validate)), nl=False, err=True)
    sys.exit(int(any(outcome.loops or outcome.mismatches for outcome in outcomes)))
