"""Which moves leave a rule with no shaders but those that it had. A pass gets the shaders of whoever calls it."""

from __future__ import annotations

import os
from pathlib import Path

from nirverify.rules.discovery import find_tree
from nirverify.rules.tree import Rule

_CALLED_BY_ALL = "nir_opt_algebraic"


def stays_with_its_owner(old: Path, new: Path) -> bool:
    """Whether a pass that goes from one file to the other stays in its driver or, outside a tree, its folder."""
    return _owner(old) == _owner(new)


def _owner(file: Path) -> Path:
    folder = Path(os.path.realpath(file)).parent
    tree = find_tree(folder)
    if tree is None:
        return folder
    parts = folder.relative_to(tree).parts
    return tree.joinpath(*parts[: 4 if parts[:2] == ("src", "gallium") else 2])


def retreats(old_pass: str, new: Rule) -> bool:
    """Whether the rule has left the pass that every driver runs for the pass of one."""
    return old_pass == _CALLED_BY_ALL and new.in_driver
