"""`nirverify check`."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

import click

from nirverify.cli.config import config_options, config_path, configured_era, settings_file
from nirverify.cli.options import baseline_options, dialect_options, prover_options
from nirverify.cli.output import Reports, finish, listing_options, output_options, protect, tell, tell_update
from nirverify.errors import InputError, Place
from nirverify.gate.run import Gate, Request
from nirverify.gate.selection import Part, Selection, Target, digest
from nirverify.report.document import Document, Shard, document
from nirverify.report.progress import progress
from nirverify.report.wording import BUNDLED
from nirverify.workers.settings import Settings


def _refuse_bundled(given: dict[str, object]) -> None:
    """Whoever gives one of these means rules of their own, and a pass of the bundled ones would mislead them."""
    if config := config_path():
        raise InputError('no rules are named: set `paths = ["src"]` here, or give a PATH', Place(str(config)))
    for option in (option for option, value in given.items() if value is not None):
        raise InputError(f"with {option} you need a PATH, such as `.`, or only the bundled rules would be checked")


def _report(gate: Gate) -> Document:
    shard = None
    if part := gate.request.shard:
        judged = set(gate.judged)
        positions = [position for position, rule in enumerate(gate.due) if rule in judged]
        shard = Shard(*part, positions, len(gate.due), digest(gate.due))
    outcome = gate.outcome()
    not_judged = {
        "since": gate.request.since,
        "unchanged": len(gate.selected) - len(gate.due),
        "unselected": len(gate.loaded) - len(gate.selected),
    }
    scope = {"not_judged": not_judged, "bundled": not gate.request.selection.paths}
    return document(outcome, shard) | scope | {"other_impacts": len(gate.judged) - len(outcome.results)}


def _dumps(shaders: Path | None, reports: Reports) -> list[str]:
    """Those in a directory, which is searched only if a report could replace one."""
    if not (shaders and shaders.is_dir() and any(path.exists() for _, path in reports)):
        return []
    from nirverify.engine.dumps import find_dumps

    return [dump.name for dump in find_dumps([shaders])]


@click.command("check")
@click.argument("paths", nargs=-1)
@click.option("--since", metavar="GITREF", help="Judge only what changed since this revision, and fail on what is new.")
@baseline_options
@click.option("--pass", "passes", metavar="NAME", multiple=True, help="Only the rules of this pass; * and ? match.")
@click.option("--opcode", "opcodes", metavar="NAME", multiple=True, help="Only rules with this opcode on either side.")
@click.option("--shard", metavar="I/N", help="Only the I-th of N parts; `nirverify merge` joins their JSON reports.")
@click.option("--fix", is_flag=True, help="Write the proved repairs into the rule files, and check again.")
@click.option("--diff", is_flag=True, help="With --fix, write nothing and print a patch instead of the report.")
@click.option("--finer-marks", is_flag=True, help="List the rules whose ~ could go or be finer; with --fix, edit them.")
@click.option(
    "--shaders",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="Rank findings by how often they match in these NIR dumps.",
)
@click.option("--no-warnings", is_flag=True, help="Do not look for duplicates, shadowed rules and loops.")
@config_options
@dialect_options
@prover_options
@listing_options
@output_options
def command(
    paths: tuple[str, ...],
    since: str | None,
    baseline: Path | None,
    update_baseline: bool,
    reason: str | None,
    passes: tuple[str, ...],
    opcodes: tuple[str, ...],
    shard: str | None,
    fix: bool,
    diff: bool,
    finer_marks: bool,
    shaders: Path | None,
    no_warnings: bool,
    mesa: Path | None,
    dialect: str | None,
    settings: Settings,
    everything: bool,
    impacts: tuple[str, ...],
    form: str,
    reports: Reports,
) -> None:
    """Give every rule a verdict.

    PATHS are rule files, FILE:LINE, FILE:FIRST-LAST or a Mesa checkout; without any, the bundled rules.
    """
    misuses = {
        "--fix cannot go with --shard: an edit moves a rule to another shard": fix and shard is not None,
        "--impact cannot go with --shard; give it to `nirverify merge`": bool(impacts) and shard is not None,
        "--impact cannot go with --update-baseline, which accepts all findings": bool(impacts) and update_baseline,
        "--diff goes with --fix": diff and not fix,
        "--diff prints only a patch, so it cannot go with --format json, --report or --update-baseline": diff
        and (form == "json" or bool(reports) or update_baseline),
    }
    for cause in filter(misuses.get, misuses):
        raise InputError(cause)
    if not paths:
        _refuse_bundled(
            {"--fix": fix or None, "--since": since, "--shard": shard, "--baseline": baseline, "--mesa": mesa}
        )
    context = click.get_current_context()
    if fix and settings.cache_dir is None:  # so that checking again costs only what was edited
        scratch = context.with_resource(tempfile.TemporaryDirectory(prefix="nirverify-"))
        settings = replace(settings, cache_dir=Path(scratch))
    selection = Selection(tuple(map(Target.parse, paths)), passes, opcodes)
    part = None if shard is None else Part.parse(shard)
    protect([*selection.paths, baseline, config_path(), shaders, *_dumps(shaders, reports)], reports)
    gate = Gate(
        Request(
            selection,
            settings,
            configured_era(mesa, dialect),
            since,
            part,
            baseline,
            update_baseline,
            finer_marks,
            not no_warnings,
            shaders,
            settings_file(),
            impacts,
        ),
        progress,
    )
    if reports:
        protect({rule.place.file for rule in gate.loaded}, reports)
    if fix:
        from nirverify.cli.fix import apply_repairs, print_repairs

        if diff:
            context.exit(print_repairs(gate))
        gate = apply_repairs(gate)
    if baseline and update_baseline:
        tell_update(baseline, *gate.update_baseline(baseline, reason))
    if not paths and form == "json":
        tell(BUNDLED)
    finish(_report(gate), form, reports, everything=everything)
