"""`nirverify lowerings`."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import click

from nirverify.cli.options import DIRECTORY, baseline_options, prover_options
from nirverify.cli.output import Reports, output_options, protect, tell, tell_update
from nirverify.equiv.step import Release
from nirverify.errors import Place
from nirverify.files import replace_atomically
from nirverify.gate.baseline import Baseline
from nirverify.gate.probes import Acceptance, reason_for
from nirverify.loading import choose_dialect
from nirverify.lowerings.build import Build
from nirverify.lowerings.driver import Driver
from nirverify.lowerings.run import Outcome, as_log, decide, selected
from nirverify.report.formats import write_reports
from nirverify.report.probes.document import document, exit_status
from nirverify.report.probes.formats import FORMATS
from nirverify.report.probes.terminal import report_lines
from nirverify.report.progress import counting
from nirverify.report.terminal import print_lines
from nirverify.workers.settings import Settings


def _save(outcomes: Sequence[Outcome], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for outcome in outcomes:
        if outcome.judged:
            replace_atomically(folder / f"{outcome.pass_name}-{outcome.id}.log", as_log(outcome).encode())


@click.command("lowerings")
@click.argument("build_dir", type=DIRECTORY)
@click.option("--pass", "passes", metavar="NAME", multiple=True, help="Only this pass or analysis; * and ? match.")
@click.option("--probe", "texts", metavar="TEXT", multiple=True, help="Only the probes that have this in their text.")
@click.option("--list", "lists", is_flag=True, help="Print the probes, and run none.")
@baseline_options
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write each probe's two shaders there, as a log for `nirverify equiv`.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every finding in full, the accepted ones too.")
@partial(output_options, formats=FORMATS)
@prover_options
def command(
    build_dir: Path,
    passes: tuple[str, ...],
    texts: tuple[str, ...],
    lists: bool,
    baseline: Path | None,
    update_baseline: bool,
    reason: str | None,
    save: Path | None,
    verbose: bool,
    form: str,
    reports: Reports,
    settings: Settings,
) -> None:
    """Prove Mesa's C lowerings and analyses for every input.

    BUILD_DIR is a meson build of Mesa in which libnir.a is built. Nothing is written into it.
    """
    probes = selected(passes, texts)
    if lists:
        print_lines(f"{name}: {probe}" for name, probe in probes)
        return
    accepted = Baseline.read(baseline) if baseline and (baseline.exists() or not update_baseline) else None
    build = Build.at(build_dir)
    release = Release(choose_dialect(None, build.tree, settings.cache_dir))
    protect([baseline, build_dir / "compile_commands.json", *build.sources], reports)
    warnings = [*filter(None, [build.staleness()])]
    with tempfile.TemporaryDirectory(prefix="nirverify-") as folder, counting("probes") as advance:
        outcomes = decide(probes, Driver(build, Path(folder)), release, settings, advance)
    warnings += _idle_passes(outcomes) if not texts else []
    if save:
        _save(outcomes, save)
    acceptance = Acceptance(outcomes, is_whole=not texts)
    if baseline and update_baseline:
        tell_update(baseline, *acceptance.update(baseline, reason))
        accepted = Baseline.read(baseline)
    warnings += acceptance.warnings(accepted) if accepted else []
    place = cache(lambda name: build.place_of(name) or Place(str(build_dir)))
    report = document(outcomes, place, partial(reason_for, accepted), warnings)
    for warning in warnings:
        tell(f"warning: {warning}")
    if form == "json":
        click.echo(FORMATS["json"](report), nl=False)
    else:
        print_lines(report_lines(report, verbose))
    write_reports(reports, report, FORMATS)
    sys.exit(exit_status(report))


def _idle_passes(outcomes: Sequence[Outcome]) -> list[str]:
    """A pass that no probe reaches any more would pass in silence."""
    ran = dict.fromkeys(x.pass_name for x in outcomes if not x.pair.lacks)
    judged = {x.pass_name for x in outcomes if x.judged}
    return [f"{name} did nothing with any probe, so nothing of it is checked" for name in ran if name not in judged]
