"""The command line. Each command is a module that exports `command`, loaded only when it is called."""

from __future__ import annotations

import importlib
import sys
from contextlib import suppress

import click

from nirverify.errors import InputError

COMMANDS = ("check", "prove", "explain", "merge", "opt", "audit", "emit", "resolves")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"nirverify.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this
        except (InputError, OSError) as error:
            from nirverify.report.wording import printable

            click.echo("\n".join(map(printable, f"error: {error}".split("\n"))), err=True)
            if isinstance(error, OSError):  # or Python would try to write the output once more on its way out
                with suppress(OSError):
                    sys.stdout.close()
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nirverify")
def main() -> None:
    """Prove or refute the algebraic rewrite rules of Mesa's NIR."""
