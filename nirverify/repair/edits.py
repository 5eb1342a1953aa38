"""From a rule and its repaired variant to the strings of the source that must change."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from nirverify.rules.grammar import LISTED_MARKS
from nirverify.rules.tree import Constant, Expression, Rule, Span, Variable, nodes

_PARTS = re.compile(r"(?P<prefix>[~!#]*)(?P<name>(?:\{[^}]*\}|[^(.{])*)(?:\((?P<words>[^()]*)\))?(?P<rest>.*)")
_PREFIXES = ("#", "~", "!")


class NotEditable(Exception):
    pass


class Edit(NamedTuple):
    """A change to an opcode's or a variable's string. An attribute is a prefix, a size like `@32` or a listed word."""

    added: frozenset[str] = frozenset()
    dropped: frozenset[str] = frozenset()
    name: str = ""  # of the variable or the opcode
    # The rest are changes to a rule's tuple.
    when: str | None = None
    drops_xfail: bool = False
    condition: str | None = None


Edits = dict[Span, Edit]


def _attributes(node: Expression | Variable) -> frozenset[str]:
    size = f"@{node.bits}" if node.bits else None
    if isinstance(node, Expression):
        return frozenset(filter(None, (*node.marks, *node.conditions, size)))
    return frozenset(filter(None, ("#" * node.constant, node.constant_type, node.condition, size)))


def edits_between(old: Rule, new: Rule, its_tuple: Span | None) -> Edits:
    parts: list[Edits] = []
    extras = Edit(
        when=new.when if new.when != old.when else None,
        drops_xfail=new.test_status != old.test_status,
        condition=new.condition if new.condition != old.condition else None,
    )
    if extras != Edit():
        if its_tuple is None:
            raise NotEditable("its tuple is put together by code")
        parts.append({its_tuple: extras})
    for before, after in zip(*[[*nodes(x.search), *nodes(x.replace)] for x in (old, new)], strict=True):
        if isinstance(before, Constant) or isinstance(after, Constant):
            continue
        had, has = _attributes(before), _attributes(after)
        if had != has:
            name = before.name if isinstance(before, Variable) else before.opcode
            if before.span is None:
                raise NotEditable(f"its `{name}` is put together by code")
            parts.append({before.span: Edit(has - had, had - has, name)})
    return union(parts)


def union(parts: Iterable[Edits]) -> Edits:
    whole: Edits = {}
    for part in parts:
        for span, edit in part.items():
            first = whole.get(span, edit)
            whole[span] = Edit(
                first.added | edit.added,
                first.dropped | edit.dropped,
                first.name,
                first.when or edit.when,
                first.drops_xfail or edit.drops_xfail,
                first.condition or edit.condition,
            )
    return whole


def rewritten(text: str, edit: Edit) -> str:
    """Applies an edit to a string, which may be a template such as `{}@{}(is_used_once)`."""
    parts = _PARTS.fullmatch(text)
    assert parts is not None
    prefix = "".join(x for x in _PREFIXES if x in edit.added or (x in parts["prefix"] and x not in edit.dropped))
    size = "".join(sorted(word for word in edit.added if word.startswith("@")))
    words = [word for word in (parts["words"] or "").split(",") if word and word.strip() not in edit.dropped]
    new = edit.added - {*_PREFIXES, size, *map(str.strip, words)}
    words += sorted(new, key=lambda word: (LISTED_MARKS.index(word) if word in LISTED_MARKS else -1, word))
    name = parts["name"] + (size[1:] if "@" in parts["name"] else size)  # 'a@float' becomes 'a@float32'
    return prefix + name + f"({','.join(words).strip()})" * bool(words) + parts["rest"]
