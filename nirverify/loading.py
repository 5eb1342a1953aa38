"""Finds the dialect that applies to each rule file, and loads it."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nirverify.rules.tree import Rule, Variable, conditions_in, nodes
from nirverify.semantics.conditions import all_conditions, variable_conditions
from nirverify.semantics.dialect import NEWEST, Dialect, StatedCondition

if TYPE_CHECKING:
    from nirverify.audit.source import Source
    from nirverify.audit.tree import Audited
    from nirverify.rules.load import RuleFile, Steps

Meanings = Sequence[StatedCondition]  # from audit.meanings.read_meanings


def beyond_model(dialect: Dialect) -> str | None:
    """What a user must know of a tree that is newer than any we model."""
    if dialect.version <= NEWEST:
        return None
    return (
        f"Mesa {dialect} is newer than {Dialect.of()}, the newest that this nirverify models: its opcodes and "
        "conditions were read from the tree, but a change to the matcher or the range analysis is not seen"
    )


class Trees:
    """Reads each tree once."""

    def __init__(self, cache_dir: Path | None, quiet: bool = False) -> None:
        self._cache_dir, self._quiet = cache_dir, quiet
        self._read: dict[Path, tuple[Source, Audited]] = {}
        self._overruled: set[str] = set()

    def dialect(self, version: str | None, tree: Path | None) -> Dialect:
        if tree is not None:
            return self._audited(tree)[1].dialect
        return Dialect.of() if version is None else Dialect.parse(version)

    def dialect_of(self, file: RuleFile, tree: Path | None) -> Dialect:
        """That of its rules, with the conditions that only its own C defines."""
        dialect = file.rules[0].dialect
        if tree is None:
            return dialect
        searches = [rule.search for rule in file.rules if conditions_in(rule)]
        names = {x.condition for search in searches for x in nodes(search) if isinstance(x, Variable) and x.condition}
        names -= {*variable_conditions(dialect), *(x.name for x in dialect.tree_conditions)}
        if not names:
            return dialect
        from nirverify.audit.driver_conditions import driver_conditions

        found = driver_conditions(self._audited(tree)[0], file, names, self._cache_dir)
        return replace(dialect, tree_conditions=(*dialect.tree_conditions, *found))

    def with_meanings(self, dialect: Dialect, meanings: Meanings) -> Dialect:
        """What we model, or have read from the tree, outranks what the settings say."""
        if not meanings:
            return dialect
        known = {x.name for x in meanings} & {condition.name for condition in all_conditions(dialect)}
        for name in () if self._quiet else sorted(known - self._overruled):
            logging.getLogger("nirverify").warning(
                "warning: [conditions] %s is not used, since its meaning in Mesa %s is known from its C", name, dialect
            )
        self._overruled |= known
        return replace(dialect, stated_conditions=tuple(x for x in meanings if x.name not in known))

    def require_buildable(self, tree: Path, files: list[RuleFile]) -> None:
        from nirverify.audit.buildable import require_buildable

        require_buildable(*self._audited(tree), files, self._cache_dir)

    def _audited(self, tree: Path) -> tuple[Source, Audited]:
        from nirverify.audit.source import Source
        from nirverify.audit.tree import audit_tree

        if tree not in self._read:
            source = Source.read(tree)
            self._read[tree] = source, audit_tree(source, self._cache_dir)
            if not self._quiet and (notice := beyond_model(self._read[tree][1].dialect)):
                logging.getLogger("nirverify").warning("warning: %s: %s", tree, notice)
        return self._read[tree]


def choose_dialect(version: str | None, tree: Path | None, cache_dir: Path | None, meanings: Meanings = ()) -> Dialect:
    """The tree's dialect if there is a tree, else that of the version, else the newest."""
    trees = Trees(cache_dir)
    return trees.with_meanings(trees.dialect(version, tree), meanings)


def load_one(
    written: str | tuple[object, ...], mesa: Path | None = None, dialect: str | None = None, meanings: Meanings = ()
) -> Rule:
    """One rule, given as a tuple or as pasted text."""
    from nirverify.rules.load import RuleFile
    from nirverify.rules.parse import PASTED, parse_rule
    from nirverify.rules.pasted import evaluate_pasted, unquoted
    from nirverify.rules.program import Reading

    trees = Trees(None)
    chosen = trees.with_meanings(trees.dialect(dialect, mesa), meanings)
    raw = evaluate_pasted(written, PASTED) if isinstance(written, str) else written
    rule = parse_rule(raw, chosen, source=unquoted(written) if isinstance(written, str) else "")
    if mesa is not None:
        trees.require_buildable(
            mesa, [RuleFile(Path(PASTED.file), [rule], Reading([("", 0, raw)], [], None, {}), set())]
        )
    return rule


def load(
    paths: Sequence[Path],
    mesa: Path | None = None,
    dialect: str | None = None,
    cache_dir: Path | None = None,
    *,
    is_past: bool = False,
    meanings: Meanings = (),
    trees: Trees | None = None,
    steps: Steps | None = None,
) -> list[Rule]:
    """The rules of files and directories; the bundled ones where there is no path.

    The dialect is the first of: `mesa`, the file's own declaration, `dialect`, the tree around the file, the newest.
    A rule that its tree cannot build is an error, unless the files are a past revision's, which nobody can mend.
    """
    from nirverify.rules.discovery import bundled_files, find_tree
    from nirverify.rules.load import PLAIN_STEPS, load_files

    trees = trees or Trees(cache_dir, quiet=is_past)
    if dialect is not None:
        Dialect.parse(dialect)
    tree_of: dict[Path, Path | None] = {}

    def dialect_for(file: Path, declared: str | None) -> Dialect:
        version = declared or dialect
        tree_of[file] = mesa or (None if version else find_tree(file))
        return trees.dialect(version, tree_of[file])

    bundled = bundled_files()
    files = load_files(paths or bundled, dialect_for, steps or PLAIN_STEPS)
    by_tree: dict[Path, list[RuleFile]] = defaultdict(list)
    for file in () if is_past else files:
        # A tree builds its passes, whichever dialect they are checked in.
        tree = tree_of[file.path] or (file.reading.parameters is not None and find_tree(file.path))
        if tree and file.path not in bundled:
            by_tree[tree].append(file)
    for tree, its_files in by_tree.items():
        trees.require_buildable(tree, its_files)
    rules = []
    for file in files:
        own = trees.with_meanings(trees.dialect_of(file, tree_of[file.path]), meanings)
        rules += file.rules if own == file.rules[0].dialect else [replace(rule, dialect=own) for rule in file.rules]
    return rules
