"""The options and settings that give rules their meaning, today and at an old revision."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nirverify.checker.results import Remark
from nirverify.gate.config import NAME, read_config
from nirverify.loading import Trees, load
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import StatedCondition

if TYPE_CHECKING:
    from nirverify.gate.facts import Stated
    from nirverify.rules.load import Steps


class Era(NamedTuple):
    mesa: Path | None = None
    dialect: str | None = None
    facts: tuple[Stated, ...] = ()
    meanings: tuple[StatedCondition, ...] = ()

    @classmethod
    def of(cls, mesa: Path | None, dialect: str | None, settings: Mapping[str, Any]) -> Era:
        return cls(mesa, dialect, settings.get("facts", ()), settings.get("conditions", ()))

    def read(
        self,
        paths: Sequence[Path],
        cache_dir: Path | None,
        is_past: bool = False,
        trees: Trees | None = None,
        steps: Steps | None = None,
    ) -> list[Rule]:
        return load(
            paths, self.mesa, self.dialect, cache_dir, is_past=is_past, meanings=self.meanings, trees=trees, steps=steps
        )

    def in_context(self, rules: list[Rule]) -> list[Rule]:
        """Each with the facts that are stated of its place."""
        if not self.facts:
            return rules
        from nirverify.gate.facts import with_facts

        return with_facts(rules, self.facts)

    def idle_facts(self, rules: Sequence[Rule]) -> Iterator[Remark]:
        """Those that name a loaded file and none of its rules: a pass or an option has another name now."""
        used, files = {fact.name for rule in rules for fact in rule.facts}, {rule.place.file for rule in rules}
        for each in self.facts:
            if each.fact.name not in used and each.files != ("*",) and any(map(each.covers_file, files)):
                yield Remark(
                    "stale", f"the fact {each.fact.name!r} is about no rule of its files", str(each.settings_file)
                )

    def load(
        self, paths: Sequence[Path], cache_dir: Path | None, is_past: bool = False, steps: Steps | None = None
    ) -> list[Rule]:
        return self.in_context(self.read(paths, cache_dir, is_past, steps=steps))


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
        tuple(replace(x, settings_file=top / x.settings_file.relative_to(copy)) for x in values.get("facts", ())),
        values.get("conditions", ()),
    )
