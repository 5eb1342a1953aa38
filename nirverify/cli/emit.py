"""`nirverify emit`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from nirverify.cli.config import config_options, config_path, configured_era
from nirverify.cli.options import FILE, dialect_options, prover_options
from nirverify.emit.tables import Interface, emit, passes_of
from nirverify.files import refuse_overwrite, replace_atomically
from nirverify.gate.run import Gate, Request
from nirverify.gate.selection import Selection, Target
from nirverify.report.document import document, exit_status
from nirverify.report.progress import progress
from nirverify.report.terminal import print_report
from nirverify.report.wording import counted
from nirverify.workers.settings import Settings


@click.command("emit", short_help="Check rules, and write their C tables.")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", type=FILE, metavar="FILE", help="Write the C here. Default: standard output.")
@click.option("--baseline", type=FILE, metavar="FILE", help="Accept the findings that this file lists.")
@click.option("--pass", "passes", metavar="NAME", multiple=True, help="Only this pass; * and ? match.")
@click.option("--name", metavar="FUNCTION", help="The C function's name. Default: the pass's.")
@click.option("--include", "includes", metavar="HEADER", multiple=True, help="A header to include before NIR's.")
@click.option("--param", "parameters", metavar="'TYPE NAME'", multiple=True, help="A parameter after the shader.")
@config_options
@dialect_options
@prover_options
def command(
    files: tuple[Path, ...],
    output: Path | None,
    baseline: Path | None,
    passes: tuple[str, ...],
    name: str | None,
    includes: tuple[str, ...],
    parameters: tuple[str, ...],
    mesa: Path | None,
    dialect: str | None,
    settings: Settings,
) -> None:
    """Check rules, and write the C tables that Mesa's nir_search runs.

    FILES are rule files of Mesa 26.1 or 26.2. Nothing is written if `check` would fail.
    """
    interface = Interface(name, includes, parameters)
    selection, era = Selection(tuple(map(Target, files)), passes), configured_era(mesa, dialect)
    # Proofs can take minutes, so whatever else could refuse the rules comes first.
    loaded = era.read(files, settings.cache_dir)
    passes_of(selection.apply(loaded), interface)
    if output:
        refuse_overwrite([output], filter(None, {baseline, config_path(), *(Path(rule.place.file) for rule in loaded)}))

    run = Gate(Request(selection, settings, era, baseline=baseline), progress).outcome()
    report = document(run)
    if status := exit_status(report):
        with redirect_stdout(sys.stderr):
            print_report(report)
        click.echo("no C was written", err=True)
        sys.exit(status)

    unproved = {x.rule: f"{x.verdict.value}; accepted: {x.accepted}" for x in run.results if not x.verdict.passes}
    content = emit([result.rule for result in run.results], interface, unproved).encode(errors="backslashreplace")
    if output:
        replace_atomically(output, content)
    else:
        click.echo(content, nl=False)
    if unproved:
        click.echo(f"emitted {counted(len(unproved), 'accepted rule')} without a proof, marked NOT PROVED", err=True)
