"""`nirverify resolves`."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

import click

from nirverify.analysis.resolves import Status, analyse
from nirverify.engine.dumps import find_dumps
from nirverify.engine.job import read_shaders
from nirverify.ir import Dump, Shader
from nirverify.report.shaders import as_text
from nirverify.semantics.dialect import Dialect


def _resolves(count: int) -> str:
    return f"{count} resolve{'s' * (count != 1)}"


def _comment(line: str, text: str, sigil: str) -> str:
    """In the dump's own style, before the line's ending."""
    code = line.rstrip()
    return f"{code} {f'// {text}' if sigil == '%' else f'/* {text} */'}{line[len(code) :]}"


def _annotate(dump: Dump, shader: Shader) -> tuple[int, str]:
    """Returns the number of resolves, and a line that sums the shader up."""
    statuses, last = analyse(shader), shader.functions[-1]
    for value, status in statuses.items():
        dump.lines[value.line - 1] = _comment(dump.lines[value.line - 1], status.value, last.sigil)
    counts = Counter(statuses.values())
    others = ", ".join(f"{counts[status]} {status.value}" for status in Status if status is not Status.NEEDS_RESOLVE)
    lowered = "; 1-bit booleans read as 32-bit" * any(value.bits == 1 for value in statuses)
    return counts[
        Status.NEEDS_RESOLVE
    ], f"{shader.place}: {_resolves(counts[Status.NEEDS_RESOLVE])} ({others}{lowered})"


def _prove() -> bool:
    from nirverify.analysis.resolves.proof import cases

    checked = list(cases(Dialect.of()))
    refuted = [case for case in checked if case.counterexample is not None]
    for case in refuted:
        click.echo(f"refuted: {case.opcode} of {', '.join(status.value for status in case.sources)}")
        for meant, held in case.counterexample or ():
            click.echo(f"    {meant:#010x} held as {held:#010x}")
    opcodes = len({case.opcode for case in checked})
    click.echo(f"proved {len(checked) - len(refuted)} of {len(checked)} cases of {opcodes} opcodes")
    return not refuted


@click.command("resolves")
@click.argument("dumps", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--count", is_flag=True, help="Print only the counts.")
@click.option("--prove", is_flag=True, help="First prove the analysis's transfer rules with z3.")
@click.option("--dump-dialect", metavar="VERSION", help="The Mesa that printed the dumps. Default: by their syntax.")
def command(dumps: tuple[Path, ...], count: bool, prove: bool, dump_dialect: str | None) -> None:
    """Mark where Intel's Gen4 and Gen5 must resolve a boolean.

    DUMPS are dumps, logs, directories, or - for standard input.
    """
    if not dumps and not prove:
        raise click.UsageError("give a dump, or --prove")
    dialect = None if dump_dialect is None else Dialect.parse(dump_dialect)
    output, totals = [], []
    for file in find_dumps(dumps):
        dump = read_shaders(file, dialect)
        summaries = [_annotate(dump, shader) for shader in dump.shaders]
        totals += [resolves for resolves, _ in summaries]
        if not count:
            output.append("\n".join(dump.lines).removesuffix("\n") + "\n")
        output.append(as_text(summary for _, summary in summaries))
    if len(totals) > 1:
        output.append(f"{_resolves(sum(totals))} in {len(totals)} shaders\n")
    if prove and not _prove():
        sys.exit(1)
    click.echo("".join(output).encode("utf-8", "surrogateescape"), nl=False)
