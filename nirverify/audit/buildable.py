"""Refuses the rules that a tree could not build: by its opcodes, its generator and the names in its C."""

from __future__ import annotations

import json
import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from nirverify.audit.generator import ask_generator
from nirverify.audit.headers import Headers
from nirverify.audit.source import GENERATOR, Source
from nirverify.audit.tree import Audited, cached
from nirverify.c.syntax import tokens
from nirverify.errors import InputError
from nirverify.rules.grammar import LISTED_MARKS
from nirverify.rules.load import RuleFile, raise_all
from nirverify.rules.tree import Expression, Rule, Variable, conditions_in, nodes, opcodes_in
from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcodes import unsized_conversions

# For a checkout without the generator.
_MARK_FEATURES = {
    **dict.fromkeys(("nsz", "nnan", "ninf"), Feature.NODE_MARKS),
    **dict.fromkeys(("preserve_sz", "preserve_nan_inf", "preserve_nan_inf_sz"), Feature.PRESERVE_MARKS),
    "contract": Feature.CONTRACT_MARK,
}
_ALWAYS_KNOWN = ("options", "info", "shader", "true", "false")


def require_buildable(source: Source, found: Audited, files: Sequence[RuleFile], cache_dir: Path | None) -> None:
    tree = _Tree(source, found)
    written = [raw for file in files for _, _, raw in file.reading.entries]
    answers: Iterator[tuple[str, list[str]]] = iter([("", [])] * len(written))
    if GENERATOR in source.texts:
        reply = cached(
            source, cache_dir, lambda: ask_generator(source.root / GENERATOR, written), pickle.dumps(written)
        )
        answers = iter(json.loads(reply))

    def errors() -> Iterator[InputError]:
        for file in files:
            scope = _Scope(tree.headers, file)
            for rule in file.rules:
                refusal, conditions = next(answers)
                obstacles = (*tree.lacks(rule, refusal, conditions), *scope.lacks(rule))
                if obstacles:
                    yield InputError(f"Mesa cannot build this rule: {obstacles[0]}", rule.place)

    raise_all(errors())


def _missing(what: str, name: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(name[:80], sorted(known), n=1, cutoff=0.5)
    return f"the tree has no {what} {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")


class _Tree:
    """The opcodes and the syntax that a tree has."""

    def __init__(self, source: Source, found: Audited) -> None:
        self.headers = Headers(source.root.resolve())
        self._has_generator = GENERATOR in source.texts
        self._dialect, names = found
        self._opcodes = {*names, *unsized_conversions(self._dialect).keys() & {x.rstrip("0123468") for x in names}}

    def lacks(self, rule: Rule, refusal: str, conditions: list[str]) -> Iterator[str]:
        sides = () if self._has_generator and opcodes_in(rule) <= self._opcodes else (rule.search, rule.replace)
        expressions = [x for side in sides for x in nodes(side) if isinstance(x, Expression)]
        for name in dict.fromkeys(x.opcode for x in expressions if x.opcode not in self._opcodes):
            yield _missing("opcode", name, self._opcodes)
        if refusal:
            yield f"the tree's nir_algebraic.py refuses it: {ascii(refusal[:300])[1:-1]}".replace("\\'", "'")
        for word in conditions:
            if word in LISTED_MARKS or re.fullmatch(r"vec\d|u?int|float|bool", word):
                yield f"the tree's nir_algebraic.py has no mark {word!r}, or a space stands beside it"
        if not self._has_generator:
            for mark in sorted({mark for x in expressions for mark in x.marks} & _MARK_FEATURES.keys()):
                if not self._dialect.has(_MARK_FEATURES[mark]):
                    yield f"Mesa {self._dialect} has no mark {mark!r}"
            if rule.when is not None and not self._dialect.has(Feature.WHEN_CLAUSE):
                yield f"Mesa {self._dialect} has no when(...)"


class _Names:
    """A set that is read only as far as a question needs."""

    def __init__(self, parts: Iterator[set[str]]) -> None:
        self._unread = parts
        self.read: set[str] = set()

    def __contains__(self, name: str) -> bool:
        while name not in self.read and (part := next(self._unread, None)) is not None:
            self.read |= part
        return name in self.read


class _Scope:
    """What the C of one file can name."""

    def __init__(self, headers: Headers, file: RuleFile) -> None:
        self._headers, self._parameters = headers, file.reading.parameters
        modules = headers.modules_of(file)
        self._words, self._conditions = (
            _Names(headers.words(modules)),
            _Names(headers.other_conditions(modules)),
        )
        self._is_whole = headers.are_there_for(modules)
        self._knows_conditions = headers.conditions and (self._is_whole or not headers.are_included_by(modules))
        self._lacks_in = cache(lambda text: list(self._names_in(text)))

    def lacks(self, rule: Rule) -> Iterator[str]:
        for node in nodes(rule.search) if self._knows_conditions and conditions_in(rule) else ():
            if isinstance(node, Expression):
                for name in node.conditions:
                    yield from self._condition(name, of_opcode=True)
            elif isinstance(node, Variable) and node.condition:
                yield from self._condition(node.condition, of_opcode=False)
        yield from self._lacks_in(rule.condition or "")

    def _condition(self, name: str, of_opcode: bool) -> Iterator[str]:
        shared = self._headers.conditions
        if name in shared:
            if shared[name] and (shared[name] == 1) != of_opcode:
                yield f"{name!r} is a condition on {'a variable' if of_opcode else 'an opcode'} only"
        elif name not in self._conditions:
            yield _missing("condition", name, [*shared, *LISTED_MARKS * of_opcode, *self._conditions.read])

    def _names_in(self, text: str) -> Iterator[str]:
        words = ["", "", *tokens(text)]
        for owner, link, name in zip(words, words[1:], words[2:], strict=False):
            fields = self._headers.fields.get(owner) if link == "->" else None
            if fields is not None:
                if name not in fields:
                    yield _missing("field", f"{owner}->{name}", [f"{owner}->{field}" for field in fields])
            elif name.isidentifier() and self._parameters is not None and self._is_whole:
                known = (*_ALWAYS_KNOWN, *self._parameters)
                # What `->` follows must be in the pass's function, not merely somewhere in a header.
                is_pointer = link not in ("->", ".") and re.search(rf"\b{name}\s*->", text)
                if name not in known and (is_pointer or name not in self._words):
                    yield _missing("name", name, known if is_pointer else [*known, *self._words.read])
