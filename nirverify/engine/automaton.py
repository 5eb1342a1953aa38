"""The bottom-up tree automaton that tells which searches an instruction's opcodes and constants could match."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from nirverify.engine.memo import Memo
from nirverify.rules.signatures import signatures_of
from nirverify.rules.tree import Constant, Expression, Node
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.opcodes import opcodes_of, unsized_conversions

WILDCARD_STATE, CONST_STATE = 0, 1
_ANY, _CONSTANT = 0, 1  # the two items that are leaves

Items = frozenset[int]


class OpcodeTable(NamedTuple):
    """One opcode's transitions, as nir_search.c reads them."""

    filter: list[int]  # from each state to its filtered state
    filtered_states: int
    table: list[int]  # the next state, for each tuple of filtered states in the order of itertools.product


class Transitions(NamedTuple):
    """The same, filled as it is used."""

    filter: Memo[int, Items]  # from a state to those of its items that the opcode's searches have as sources
    target: Memo[tuple[Items, ...], int]  # from each source's filtered state to the next state


class Automaton:
    """An item is a subtree of some search, and a state is the set of items that a value matches.

    States are numbered as they are first reached, so only those that a shader needs are ever built.
    """

    def __init__(self, searches: Sequence[Expression], dialect: Dialect) -> None:
        self._opcodes = opcodes_of(dialect)
        self._signatures = signatures_of(dialect)
        self._conversions = unsized_conversions(dialect)
        # Mesa leaves u2u1 and its like out of this map, though not out of `search_opcode`, so they never match.
        self._unsized = {
            f"{name}{size}": name for name in self._conversions for size in self._signatures[name].result_sizes or ()
        }
        self._items: dict[str, dict[tuple[int, ...], int]] = defaultdict(dict)  # by opcode, then children
        self._children: dict[str, set[int]] = defaultdict(set)
        self._searches: list[list[int]] = [[], []]  # for each item, the searches that it is the root of
        self.literals: set[tuple[type, float]] = set()  # with the type, since 1 == 1.0
        for index, search in enumerate(searches):
            self._searches[self._item(search)].append(index)
        self.states: list[Items] = [frozenset((_ANY,)), frozenset((_ANY, _CONSTANT))]
        self._numbers = {items: number for number, items in enumerate(self.states)}
        # Any other opcode leads to the wildcard state.
        self.named = frozenset(self._items).union(x for x, name in self._unsized.items() if name in self._items)
        self.transitions = Memo(self._transitions)

    def search_opcode(self, opcode: str) -> str:
        """All widths of a conversion are one opcode here."""
        unsized = opcode.rstrip("0123456789")
        return unsized if unsized in self._conversions else opcode

    def step(self, opcode: str, *sources: int) -> int:
        filtered, target = self.transitions[opcode]
        return target[tuple([filtered[source] for source in sources])]

    def candidates(self, state: int) -> list[int]:
        """The indices of the searches to try, in order."""
        return sorted(index for item in self.states[state] for index in self._searches[item])

    def tables(self) -> dict[str, OpcodeTable]:
        """Builds every reachable state, and gives the tables of each opcode that a search names."""
        filters: dict[str, list[int]] = {opcode: [] for opcode in self._items}
        filtered: dict[str, dict[Items, int]] = {opcode: {} for opcode in self._items}
        targets: dict[str, list[int]] = {}
        while any(len(known) < len(self.states) for known in filters.values()):
            for opcode, numbers in filtered.items():
                before, transitions = len(numbers), self.transitions[opcode]
                for state in range(len(filters[opcode]), len(self.states)):
                    filters[opcode].append(numbers.setdefault(transitions.filter[state], len(numbers)))
                if len(numbers) > before:
                    targets[opcode] = self._targets(opcode, list(numbers))
        return {opcode: OpcodeTable(filters[opcode], len(filtered[opcode]), targets[opcode]) for opcode in self._items}

    def _targets(self, opcode: str, sets: Sequence[Items]) -> list[int]:
        """A bit stands for each of the opcode's items. Millions of rows leave only a few different masks."""
        known = list(self._items[opcode].items())
        *leading, last = (
            [sum(1 << bit for bit, (children, _) in enumerate(known) if children[source] in items) for items in sets]
            for source in range(len(self._signatures[opcode].inputs))
        )
        state = Memo[int, int](lambda mask: self._state(item for bit, (_, item) in enumerate(known) if mask >> bit & 1))
        run = Memo[int, list[int]](lambda mask: [state[mask & other] for other in last])
        return [x for masks in itertools.product(*leading) for x in run[reduce(operator.and_, masks, -1)]]

    def _item(self, node: Node) -> int:
        if isinstance(node, Constant):
            self.literals.add((type(node.value), node.value))
            return _CONSTANT
        if not isinstance(node, Expression):
            return _CONSTANT if node.constant else _ANY
        opcode = self.search_opcode(node.opcode)
        children = tuple([self._item(source) for source in node.sources])
        items = self._items[opcode]
        if children not in items:
            items[children] = len(self._searches)
            self._searches.append([])
            self._children[opcode].update(children)
            if opcode in self._opcodes and self._opcodes[opcode].commutative:
                items[(children[1], children[0], *children[2:])] = items[children]
        return items[children]

    def _transitions(self, opcode: str) -> Transitions:
        if opcode in self._unsized:
            return self.transitions[self._unsized[opcode]]
        children, states = self._children.get(opcode, ()), self.states
        filtered = Memo[int, Items](lambda state: states[state].intersection(children))
        return Transitions(filtered, Memo(partial(self._reached, opcode)))

    def _reached(self, opcode: str, sources: tuple[Items, ...]) -> int:
        known = self._items.get(opcode, {})
        return self._state([known[children] for children in itertools.product(*sources) if children in known])

    def _state(self, matched: Iterable[int]) -> int:
        items = frozenset([_ANY, *matched])
        if items not in self._numbers:
            self._numbers[items] = len(self.states)
            self.states.append(items)
        return self._numbers[items]
