"""Finds the dialect that applies to each rule file, and loads it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect


def choose_dialect(version: str | None, tree: Path | None, cache_dir: Path | None) -> Dialect:
    """The tree's dialect if there is a tree, else that of the version, else the newest."""
    if tree is not None:
        from nirverify.audit.tree import dialect_of_tree

        return dialect_of_tree(tree, cache_dir)
    return Dialect.of() if version is None else Dialect.parse(version)


def load(
    paths: Sequence[Path], mesa: Path | None = None, dialect: str | None = None, cache_dir: Path | None = None
) -> list[Rule]:
    """The rules of files and directories; the bundled ones where there is no path.

    The dialect is the first of: `mesa`, the file's own declaration, `dialect`, the tree around the file, the newest.
    """
    from nirverify.rules.discovery import bundled_files, find_tree
    from nirverify.rules.load import load_rules

    chosen = cache(lambda version, tree: choose_dialect(version, tree, cache_dir))
    if dialect is not None:
        Dialect.parse(dialect)

    def dialect_for(file: Path, declared: str | None) -> Dialect:
        version = declared or dialect
        return chosen(version, mesa or (None if version else find_tree(file)))

    return load_rules(paths or bundled_files(), dialect_for)
