"""The C that Mesa's nir_search consumes. Nothing here proves a rule; `nirverify emit` does that first."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nirverify.emit.values import MAX_INDEX, SearchValue, Values, c_opcode, require_expressible
from nirverify.engine.automaton import Automaton, Items
from nirverify.errors import InputError
from nirverify.rules.grammar import quote
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Rule

MAX_TABLE_ENTRIES = 1 << 24
"""In the transitions of one opcode. An automaton can be exponential in its rules."""

_TEMPLATE = Path(__file__).with_name("templates") / "passes.c.mako"
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_PARAMETER = re.compile(r"[A-Za-z_][\w *]*[ *][A-Za-z_]\w*", re.ASCII)
_HEADER = re.compile(r"(?!.*//)[\w ./+-]+", re.ASCII)


@dataclass(frozen=True)
class Interface:
    """What the C around the tables needs to know of the driver."""

    name: str | None = None  # of the function, in place of the pass's
    includes: Sequence[str] = ()
    parameters: Sequence[str] = ()  # declarations, such as `unsigned gpu_arch`

    def __post_init__(self) -> None:
        for form, texts, what in (
            (_IDENTIFIER, [self.name] if self.name is not None else [], "a C identifier"),
            (_HEADER, self.includes, "a header's path, of letters, digits, spaces and _ . / + -"),
            (_PARAMETER, self.parameters, "a C parameter, such as 'unsigned gpu_arch'"),
        ):
            for text in itertools.filterfalse(form.fullmatch, texts):
                raise InputError(f"{quote(text)} is not {what}")


class _Transform(NamedTuple):
    rule: Rule
    search: int
    replace: int
    condition: int
    new_values: list[tuple[int, SearchValue]]  # those that no earlier rule needed


class _BoundedAutomaton(Automaton):
    """Stops as soon as the tables are known to be too large."""

    def _state(self, matched: Iterable[int]) -> int:
        if (state := super()._state(matched)) > MAX_INDEX:
            raise OverflowError(f"more than {MAX_INDEX + 1:,} states")
        return state

    def _targets(self, opcode: str, sets: Sequence[Items]) -> list[int]:
        if len(sets) ** len(self._signatures[opcode].inputs) > MAX_TABLE_ENTRIES:
            raise OverflowError(f"more than {MAX_TABLE_ENTRIES:,} transitions for {opcode}")
        return super()._targets(opcode, sets)


@dataclass
class _Pass:
    name: str
    rules: list[Rule]
    values: Values = field(default_factory=Values)
    conditions: dict[str, int] = field(default_factory=lambda: {"true": 0})

    def __post_init__(self) -> None:
        self.transforms = [self._transform(rule) for rule in self.rules]
        try:
            self._tabulate()
        except OverflowError as error:
            raise InputError(f"the automaton of {self.name} needs {error}; split it", self.rules[0].place) from None

    def _transform(self, rule: Rule) -> _Transform:
        entries, known = self.values.entries, len(self.values.entries)
        search, replace = self.values.add(rule)
        added = [(entries[value], value) for value in itertools.islice(reversed(entries), len(entries) - known)]
        text = "true" if rule.condition is None else rule.condition
        return _Transform(rule, search, replace, self.conditions.setdefault(text, len(self.conditions)), added[::-1])

    def _tabulate(self) -> None:
        dialect = self.rules[0].dialect
        automaton = _BoundedAutomaton([rule.search for rule in self.rules], dialect)
        self.tables = {c_opcode(opcode, dialect): table for opcode, table in automaton.tables().items()}
        self.runs: dict[tuple[int, ...], int] = {}  # each list of candidates, with its offset; states share them
        self.offsets: list[int] = []
        end = 0
        for state in range(len(automaton.states)):
            run = tuple(automaton.candidates(state))
            if run not in self.runs:
                if end > MAX_INDEX:
                    raise OverflowError(f"more than {MAX_INDEX + 1:,} transforms over all its states")
                self.runs[run], end = end, end + len(run) + 1
            self.offsets.append(self.runs[run])


def passes_of(rules: Sequence[Rule], interface: Interface) -> dict[str, list[Rule]]:
    """By the name of their function. Refuses all that can be refused without building the tables."""
    passes: dict[str, list[Rule]] = defaultdict(list)
    for rule in rules:
        require_expressible(rule)
        if rule.dialect != rules[0].dialect:
            raise InputError(f"this rule is for another Mesa than the one at {rules[0].place}", rule.place)
        passes[rule.pass_name].append(rule)
    if interface.name is not None:
        if len(passes) > 1:
            raise InputError(f"--name needs one pass; choose among {quote(list(passes))} with --pass")
        return {interface.name: list(rules)}
    for name in itertools.filterfalse(_IDENTIFIER.fullmatch, passes):
        raise InputError(f"the pass's name {quote(name)} is not a C identifier; give --name", passes[name][0].place)
    return passes


def emit(rules: Sequence[Rule], interface: Interface, unproved: Mapping[Rule, str]) -> str:
    """A C file with a function for each pass. `unproved` has a note for each rule that a gate let through."""
    from mako.template import Template

    passes = [_Pass(name, group) for name, group in passes_of(rules, interface).items()]
    text: str = Template(_TEMPLATE.read_text("utf-8"), strict_undefined=True).render(
        passes=passes,
        interface=interface,
        version=rules[0].dialect,
        unproved=unproved,
        comment=comment,
        numbers=_numbers,
        place=lambda rule: f"{Path(rule.place.file).name}:{rule.place.line}",  # the same in every build directory
        rule_text=rule_text,
    )
    return text


def comment(text: str) -> str:
    """One line of ASCII that neither ends a C comment, nor opens one, nor holds a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", text.encode("unicode_escape").decode())


def _numbers(values: Iterable[int], indent: int) -> str:
    words = map("{},".format, values)
    lines = iter(lambda: " ".join(itertools.islice(words, 20)), "")
    return textwrap.indent("\n".join(lines), " " * indent)
