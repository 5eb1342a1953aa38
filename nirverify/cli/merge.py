"""`nirverify merge`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from nirverify.report.document import exit_status
from nirverify.report.formats import FORMATS, parse_spec, write_reports
from nirverify.report.terminal import print_report


@click.command("merge")
@click.argument("paths", metavar="REPORT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="What to print.")
@click.option("--report", "reports", metavar="KIND=PATH", multiple=True, help=f"Also write: {', '.join(FORMATS)}.")
def command(paths: tuple[Path, ...], form: str, reports: tuple[str, ...]) -> None:
    """Join the JSON reports of `check --shard I/N` into the report of the whole run.

    The report of one whole run may be given alone, to turn it into another format.
    """
    from nirverify.report.shards import merge

    specs = [parse_spec(text) for text in reports]
    report = merge(paths)
    if form == "json":
        click.echo(FORMATS["json"](report), nl=False)
    else:
        print_report(report)
    write_reports(specs, report)
    sys.exit(exit_status(report))
