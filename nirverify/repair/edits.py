"""From a rule and its repaired variant to the few characters of the source that must change."""

from __future__ import annotations

import ast
import codecs
import re
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from nirverify.rules.grammar import LISTED_MARKS
from nirverify.rules.tree import Constant, Expression, Rule, Span, Variable, nodes

_LITERAL = re.compile(r"""(?P<open>[A-Za-z]{0,2}(?P<quote>'{3}|"{3}|['"]))(?P<text>.*)(?P=quote)""")
_PARTS = re.compile(r"(?P<prefix>[~!#]*)(?P<name>(?:\{[^}]*\}|[^(.{])*)(?:\((?P<words>[^()]*)\))?(?P<rest>.*)")
_PREFIXES = ("#", "~", "!")


class NotEditable(Exception):
    pass


class Edit(NamedTuple):
    """A change to an opcode's or a variable's string. An attribute is a prefix, a size like `@32` or a listed word."""

    added: frozenset[str] = frozenset()
    dropped: frozenset[str] = frozenset()
    name: str = ""  # of the variable or the opcode
    when: str | None = None  # to append to the rule that this is the root of


Edits = dict[Span, Edit]


def _attributes(node: Expression | Variable) -> frozenset[str]:
    size = f"@{node.bits}" if node.bits else None
    if isinstance(node, Expression):
        return frozenset(filter(None, (*node.marks, *node.conditions, size)))
    return frozenset(filter(None, ("#" * node.constant, node.constant_type, node.condition, size)))


def edits_between(old: Rule, new: Rule) -> Edits:
    parts: list[Edits] = []
    for before, after in zip(*[[*nodes(x.search), *nodes(x.replace)] for x in (old, new)], strict=True):
        if isinstance(before, Constant) or isinstance(after, Constant):
            continue
        had, has = _attributes(before), _attributes(after)
        when = new.when if before is old.search and new.when != old.when else None
        if had != has or when:
            if before.span is None:
                raise NotEditable("its text is put together by code")
            name = before.name if isinstance(before, Variable) else before.opcode
            parts.append({before.span: Edit(has - had, had - has, name, when)})
    return union(parts)


def union(parts: Iterable[Edits]) -> Edits:
    whole: Edits = {}
    for part in parts:
        for span, edit in part.items():
            first = whole.get(span, edit)
            whole[span] = Edit(
                first.added | edit.added, first.dropped | edit.dropped, first.name, first.when or edit.when
            )
    return whole


def _rewritten(text: str, edit: Edit) -> str:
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


class SourceText:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._mark = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8)
        self._lines = content[len(self._mark) :].splitlines(keepends=True)

    def edited(self, edits: Mapping[Span, Edit]) -> bytes:
        splices = [splice for span, edit in edits.items() for splice in self.splices(span, edit)]
        lines = list(self._lines)
        for (number, column, end), text in sorted(splices, reverse=True):
            line = lines[number - 1]
            lines[number - 1] = line[:column] + text.encode(errors="surrogateescape") + line[end:]
        return self._mark + b"".join(lines)

    def splices(self, span: Span, edit: Edit) -> list[tuple[Span, str]]:
        line = self._lines[span.line - 1]
        quote = '"' if line.count(b'"') > line.count(b"'") else "'"
        written = line[span.column : span.end].decode(errors="surrogateescape")
        splices = [(self._end_of_rule(span), f", when({quote}{edit.when}{quote})")] if edit.when else []
        if not (edit.added or edit.dropped):
            return splices
        if literal := _LITERAL.fullmatch(written):
            return [*splices, (span, literal["open"] + _rewritten(literal["text"], edit) + literal["quote"])]
        if not written.isidentifier() or edit.dropped:
            raise NotEditable("its text is defined elsewhere")
        if written == edit.name:
            return [*splices, (span, quote + _rewritten(written, edit) + quote)]
        prefix, _, suffix = _rewritten("\0", edit).partition("\0")
        pieces = (prefix and quote + prefix + quote, written, suffix and quote + suffix + quote)
        return [*splices, (span, " + ".join(filter(None, pieces)))]

    @cached_property
    def _rule_ends(self) -> dict[tuple[int, int], Span]:
        """By where a search's opcode starts, the empty span after the last element of its rule."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            syntax = ast.parse(self.content)
        ends = {}
        for node in ast.walk(syntax):
            match node:
                case ast.Tuple([ast.Tuple([opcode, *_]), *_, last]) if last.end_lineno and last.end_col_offset:
                    column = last.end_col_offset
                    ends[opcode.lineno, opcode.col_offset] = Span(last.end_lineno, column, column)
        return ends

    def _end_of_rule(self, root: Span) -> Span:
        if (end := self._rule_ends.get((root.line, root.column))) is None:
            raise NotEditable("its tuple is put together by code")
        return end
