"""A rule file's bytes, and the splices that make an edit in them."""

from __future__ import annotations

import ast
import codecs
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from nirverify.repair.edits import Edit, NotEditable, rewritten
from nirverify.rules.spelling import name_of
from nirverify.rules.tree import Rule, Span

_LITERAL = re.compile(r"""(?P<open>[A-Za-z]{0,2}(?P<quote>'{3}|"{3}|['"]))(?P<text>.*)(?P=quote)""")
_FINAL_WORDS = re.compile(r"""\([\w ,-]*\)(?=['"]$)""")
_COMMENT_ON_XFAIL = re.compile(rb"[^#\r\n]*?(?:#[^\r\n]*?\.)??(?P<stale>[ \t]*#?[ \t]*XFAIL\b[^\r\n]*)")


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class SourceText:
    def __init__(self, content: bytes) -> None:
        self.content = content
        mark = len(codecs.BOM_UTF8) * content.startswith(codecs.BOM_UTF8)
        self._line_starts = list(accumulate(map(len, content[mark:].splitlines(keepends=True)), initial=mark))

    def edited(self, edits: Mapping[Span, Edit]) -> bytes:
        content = bytearray(self.content)
        splices = {splice for span, edit in edits.items() for splice in self._splices(span, edit)}
        for start, end, text in sorted(splices, reverse=True):
            content[start:end] = text.encode(errors="surrogateescape")
        return bytes(content)

    def tuple_of(self, rule: Rule) -> Span | None:
        """The empty span at which the rule's own tuple starts."""
        text, root = rule.source.encode().splitlines(), rule.search.span
        found = [
            Span(node.lineno, node.col_offset, node.col_offset)
            for node in self._tuples[rule.place.line].values()
            if self.content[self._start(node) : self._end(node)].splitlines() == text
        ]
        return max((span for span in found if not root or span <= root), default=next(iter(found), None))

    @cached_property
    def _tuples(self) -> dict[int, dict[int, ast.Tuple]]:
        """Those that may be rules, by line and column."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            syntax = ast.parse(self.content)
        found: dict[int, dict[int, ast.Tuple]] = defaultdict(dict)
        for node in ast.walk(syntax):
            if isinstance(node, ast.Tuple) and len(node.elts) > 1 and not isinstance(node.elts[0], ast.Constant):
                found[node.lineno][node.col_offset] = node
        return found

    def _start(self, node: ast.expr) -> int:
        return self._line_starts[node.lineno - 1] + node.col_offset

    def _end(self, node: ast.expr) -> int:
        return self._line_starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def _splices(self, span: Span, edit: Edit) -> Iterator[_Splice]:
        start = self._line_starts[span.line - 1]
        line = self.content[start : self._line_starts[span.line]]
        quote = '"' if line.count(b'"') > line.count(b"'") else "'"
        if edit.added or edit.dropped:
            written = line[span.column : span.end].decode(errors="surrogateescape")
            yield _Splice(start + span.column, start + span.end, _expression(written, edit, quote))
        if edit.condition:
            yield self._with_condition(self._tuples[span.line][span.column], edit.condition, quote)
        if edit.when:
            end = self._end_of_element(self._tuples[span.line][span.column], -1)
            yield _Splice(end, end, f", when({quote}{edit.when}{quote})")
        if edit.drops_xfail:
            yield from self._without_status(self._tuples[span.line][span.column], bool(edit.condition))

    def _end_of_element(self, rule: ast.Tuple, index: int) -> int:
        """After any parentheses around it, which its node leaves out."""
        end = self._end(rule.elts[index])
        closing = re.compile(rb"(\s*\))*").match(self.content, end, self._end(rule) - 1)
        return closing.end() if closing else end

    def _with_condition(self, rule: ast.Tuple, condition: str, quote: str) -> _Splice:
        own = next((x for x in rule.elts[2:3] if name_of(getattr(x, "func", x)) != "when"), None)
        if own is None:
            end = self._end_of_element(rule, 1)
            return _Splice(end, end, f", {quote}{condition}{quote}")
        if not isinstance(own, ast.Constant):
            raise NotEditable("its condition is put together by code")
        return _Splice(self._start(own), self._end(own), repr(condition))

    def _without_status(self, rule: ast.Tuple, keeps_condition: bool) -> Iterator[_Splice]:
        """The status goes, with a 'true' that only held its place and a comment that explains it."""
        extras = {i: x for i, x in enumerate(rule.elts) if i > 1 and name_of(getattr(x, "func", x)) != "when"}
        candidates = [i for i, x in extras.items() if not isinstance(x, ast.Constant | ast.JoinedStr | ast.Starred)]
        if not candidates:
            raise NotEditable("its XFAIL is added by code")
        idle = [i for i, x in extras.items() if isinstance(x, ast.Constant) and x.value == "true"]
        gone = {candidates[-1], *([] if keeps_condition else idle)}
        for is_gone, run in groupby(range(len(rule.elts)), gone.__contains__):
            if is_gone:
                indices = list(run)
                start, end = self._end_of_element(rule, indices[0] - 1), self._end_of_element(rule, indices[-1])
                if b"#" in self.content[start : self._start(rule.elts[indices[0]])]:  # that comment stays
                    start, end = self._start(rule.elts[indices[0]]), end + self.content.startswith(b",", end)
                yield _Splice(start, end)
        comment = _COMMENT_ON_XFAIL.match(self.content, self._end(rule))
        if comment and re.fullmatch(rb"[\s,\])]*", comment[0].partition(b"#")[0]):
            yield _Splice(*comment.span("stale"))


def _expression(written: str, edit: Edit, quote: str) -> str:
    """The Python text of a string, which is a literal, a name or a sum of such, after the edit."""
    if (literal := _LITERAL.fullmatch(written)) and literal["quote"] not in literal["text"]:
        return literal["open"] + rewritten(literal["text"], edit) + literal["quote"]
    if edit.dropped:
        raise NotEditable("its text is defined elsewhere")
    if written == edit.name:
        return quote + rewritten(written, edit) + quote
    prefix, _, suffix = rewritten("\0", edit).partition("\0")
    if suffix and (words := _FINAL_WORDS.search(written)):
        suffix, listed = "", rewritten("\0" + words[0], edit).partition("\0")[2]
        written = written[: words.start()] + listed + written[words.end() :]
    if prefix and (first := _LITERAL.match(written)):
        prefix, written = "", first["open"] + prefix + written[first.end("open") :]
    return " + ".join(filter(None, (prefix and quote + prefix + quote, written, suffix and quote + suffix + quote)))
