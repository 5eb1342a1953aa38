"""`nirverify check`."""

from __future__ import annotations

from pathlib import Path

import click

from nirverify.cli.options import era_options, prover_options
from nirverify.cli.output import Reports, finish, output_options
from nirverify.loading import load
from nirverify.prover.api import Settings, judge_rules
from nirverify.prover.results import Run
from nirverify.report.document import document
from nirverify.report.progress import progress


@click.command("check")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@era_options
@prover_options
@output_options
def command(
    paths: tuple[Path, ...], mesa: Path | None, dialect: str | None, settings: Settings, form: str, reports: Reports
) -> None:
    """Give every rule a verdict. PATHS are rule files or a Mesa checkout; without any, the bundled rules."""
    rules = load(paths, mesa, dialect, settings.cache_dir)
    with progress(len(rules)) as advance:
        run = Run(tuple(judge_rules(rules, settings, advance)))
    finish(document(run), form, reports)
