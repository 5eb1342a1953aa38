"""The options that choose the rules' dialect, today and at an old revision."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from nirverify.gate.config import NAME, read_config


class Era(NamedTuple):
    mesa: Path | None = None
    dialect: str | None = None


class SettingsFile(NamedTuple):
    named: Path | None  # by --config; None where it is looked for
    decides: frozenset[str]  # those fields of `Era` that the command line leaves to it


def era_at(copy: Path, top: Path, today: Era, settings: SettingsFile | None) -> Era:
    """As the same command would have read it in `copy`, which is an old revision of the checkout `top`."""
    if settings is None:
        return today
    start = settings.named.resolve() if settings.named else Path.cwd().resolve() / NAME
    if not start.is_relative_to(top):
        return today
    relative = start.relative_to(top)
    places = [relative] if settings.named else [folder / NAME for folder in relative.parents]
    values = next((read_config(copy / place) for place in places if (copy / place).is_file()), {})
    mesa = Path(values["mesa"]) if "mesa" in values else None
    if mesa and mesa.is_relative_to(copy):
        mesa = top / mesa.relative_to(copy)
    return Era(
        mesa if "mesa" in settings.decides else today.mesa,
        values.get("dialect") if "dialect" in settings.decides else today.dialect,
    )
