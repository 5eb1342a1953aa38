"""Finds the searches that fit an expression with variables in it, without looking at the others."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from nirverify.engine.matcher import RuleSet
from nirverify.rules.signatures import INT_SIZES
from nirverify.rules.tree import Constant, Expression, Node, Rule, Variable, nodes
from nirverify.semantics.conditions import variable_conditions
from nirverify.semantics.opcodes import opcodes_of

MAX_STEPS = 2000
"""The limit for one look-up. Each commutative opcode can double the paths through the index."""


class Tree:
    """An expression made from rules' nodes. All occurrences of a variable are one object."""

    __slots__ = ("hits", "is_constant", "keys", "node", "orders", "size", "sources")

    def __init__(
        self, node: Node, size: int, keys: tuple[Hashable, ...], orders: tuple[tuple[Tree, ...], ...], is_constant: bool
    ) -> None:
        self.node = node
        self.size = size  # a width, or the complement of a size class of the rule that the tree came from
        self.keys = keys  # its opcode, or the spellings of its literal
        self.orders = orders  # its sources, and for a commutative opcode also with the first two swapped
        self.sources = orders[0]
        self.is_constant = is_constant  # or will be, once it is folded
        self.hits: list[Hit] | None = None


class Hit(NamedTuple):
    """Opcodes, literals, `#` and repeated variables fit. Sizes, marks and conditions are still to be tested."""

    by_condition: dict[str | None, list[Rule]]
    trees: tuple[Tree, ...]  # what each node of those searches lies on, in the order of `nodes`


class _Branch:
    """A discrimination tree: searches that start alike share a path."""

    __slots__ = ("by_condition", "by_key", "by_variable")

    def __init__(self) -> None:
        self.by_key: dict[Hashable, _Branch] = {}
        self.by_variable: dict[tuple[int, bool], _Branch] = {}  # by its first position, and whether it has a `#`
        self.by_condition: dict[str | None, list[Rule]] = {}


_Pending = tuple[Tree, "_Pending"] | None


@lru_cache(maxsize=4096, typed=True)
def _spellings(value: float, bits: int) -> tuple[float, ...]:
    """An integer literal is masked to its operand's width, so -1 may be written 0xffff."""
    widths: tuple[int, ...] = () if isinstance(value, float) else (bits,) if bits > 0 else INT_SIZES[1:]
    return tuple(
        dict.fromkeys([value, *[value % (1 << width) - (sign << width) for width in widths for sign in (0, 1)]])
    )


class Index:
    """An index of the searches of some rules of a pass."""

    def __init__(self, rule_set: RuleSet) -> None:
        self._root = _Branch()
        self._key_of = lru_cache(maxsize=None)(rule_set.automaton.search_opcode)
        self._commutative = {name for name, opcode in opcodes_of(rule_set.dialect).items() if opcode.commutative}
        self._of_constants = {name for name, x in variable_conditions(rule_set.dialect).items() if x.constants_only}

    def add(self, rule: Rule) -> None:
        branch, first = self._root, dict[str, int]()
        for position, node in enumerate(nodes(rule.search)):
            if isinstance(node, Variable):
                variable = first.setdefault(node.name, position), self._is_constant(node)
                branch = branch.by_variable.get(variable) or branch.by_variable.setdefault(variable, _Branch())
            else:
                key = node.value if isinstance(node, Constant) else self._key_of(node.opcode)
                branch = branch.by_key.get(key) or branch.by_key.setdefault(key, _Branch())
        branch.by_condition.setdefault(rule.condition, []).append(rule)

    def opcodes(self, root: Node) -> frozenset[str]:
        """The keys of its expressions."""
        return frozenset([self._key_of(x.opcode) for x in nodes(root) if isinstance(x, Expression)])

    def _is_constant(self, node: Variable) -> bool:
        return node.constant or node.condition in self._of_constants

    def tree(self, node: Node, sizes: list[int], variables: dict[str, Tree]) -> Tree:
        """`sizes` has a `Tree.size` for each size class. A variable that is not among `variables` is added."""
        size = sizes[node.size_class]
        if isinstance(node, Expression):
            return self.expression(node, size, tuple([self.tree(x, sizes, variables) for x in node.sources]))
        if isinstance(node, Constant):
            return Tree(node, size, _spellings(node.value, size), ((),), True)
        if node.name not in variables:
            variables[node.name] = Tree(node, size, (), ((),), self._is_constant(node))
        return variables[node.name]

    def expression(self, node: Expression, size: int, sources: tuple[Tree, ...]) -> Tree:
        swapped = ((sources[1], sources[0], *sources[2:]),) if node.opcode in self._commutative else ()
        will_fold = all([source.is_constant for source in sources])
        return Tree(node, size, (self._key_of(node.opcode),), (sources, *swapped), will_fold)

    def lookup(self, root: Tree) -> Iterator[Hit]:
        """Tries the sources as they are written first."""
        ways: list[tuple[_Branch, _Pending, tuple[Tree, ...]]] = [(self._root, (root, None), ())]
        for _ in range(MAX_STEPS):
            if not ways:
                return
            branch, pending, passed = ways.pop()
            if pending is None:
                yield Hit(branch.by_condition, passed)
                continue
            tree, rest = pending
            passed += (tree,)
            for (first, constant), after in branch.by_variable.items():
                if passed[first] is tree and (tree.is_constant or not constant):
                    ways.append((after, rest, passed))
            for key in tree.keys:
                if key in branch.by_key:
                    for order in reversed(tree.orders):
                        pending = rest
                        for source in reversed(order):
                            pending = source, pending
                        ways.append((branch.by_key[key], pending, passed))


def own_sizes(rule: Rule) -> list[int]:
    return [bits or ~size_class for size_class, bits in enumerate(rule.fixed_sizes)]
