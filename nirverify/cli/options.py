"""Options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from nirverify.errors import InputError
from nirverify.workers.settings import DEFAULT_TIMEOUT, Settings

Command = Callable[..., Any]
DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


def _timeout_option(default: float) -> Callable[[Command], Command]:
    return click.option(
        "--timeout",
        type=click.FloatRange(0, 1e6, min_open=True),
        default=default,
        metavar="S",
        help=f"CPU seconds for one query. Default: {default:g}.",
    )


timeout_option = _timeout_option(DEFAULT_TIMEOUT)


def baseline_options(command: Command) -> Command:
    @click.option("--baseline", type=FILE, metavar="FILE", help="Accept the findings that this file lists.")
    @click.option(
        "--update-baseline", is_flag=True, help="Add this run's findings to the baseline; drop stale entries."
    )
    @click.option("--reason", metavar="TEXT", help="The reason for the entries that --update-baseline adds.")
    @functools.wraps(command)
    def checked(**given: Any) -> Any:
        if given["update_baseline"] and given["baseline"] is None:
            raise InputError("--update-baseline needs --baseline FILE")
        if given["reason"] is not None and not given["update_baseline"]:
            raise InputError("--reason goes with --update-baseline")
        return command(**given)

    return checked


def dialect_options(command: Command) -> Command:
    """Passes `mesa` and `dialect`, as `nirverify.loading.load` takes them."""
    command = click.option(
        "--dialect",
        metavar="VERSION",
        help="The Mesa release of rules outside a tree, such as 19.2 or 25.1. Default: the newest.",
    )(command)
    return click.option(
        "--mesa",
        type=DIRECTORY,
        help="The Mesa tree whose definitions apply. Default: the one around the rules.",
    )(command)


def prover_options(command: Command, default_timeout: float = DEFAULT_TIMEOUT) -> Command:
    """Passes `settings`."""

    @click.option(
        "-j", "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Worker processes. Default: all cores."
    )
    @_timeout_option(default_timeout)
    @click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
    @click.option(
        "--cache-dir", type=click.Path(file_okay=False, path_type=Path), help="Default: the user's cache directory."
    )
    @click.option("--scheduler", metavar="URL", help="Work on this Dask cluster.")
    @functools.wraps(command)
    def with_settings(
        jobs: int | None, timeout: float, no_cache: bool, cache_dir: Path | None, scheduler: str | None, **others: Any
    ) -> Any:
        if not no_cache and cache_dir is None:
            from nirverify.workers.cache import default_directory

            cache_dir = default_directory()
        return command(settings=Settings(jobs, timeout, None if no_cache else cache_dir, scheduler), **others)

    return with_settings
