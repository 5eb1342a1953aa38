"""One rule as the values of a nir_algebraic_table, written as nir_algebraic.py would write them."""

import ctypes as C
import struct

from nirverify.rules.tree import Constant, Expression, Variable, nodes
from tests.referee.shader import EXACT, IDENTITY, INF, NAN, PRESERVE, SIGNED_ZERO, refused_controls
from tests.support.mesa26 import UNSIZED

_ADDED = {"!": EXACT, "preserve_sz": SIGNED_ZERO, "preserve_nan_inf": INF | NAN, "preserve_nan_inf_sz": PRESERVE}
_LAST = 0xFFFFFFFF
_MAX_VARIABLES = 16


class Inexpressible(Exception):
    """Mesa 26.2.3 has no way to state this rule, or the referee none to read it."""


class Table:
    """With `any_operands`, a variable matches whatever its `#` and its condition say.

    Nothing commutes: the shader has the search's order, and a swapped match would bind other values.
    """

    def __init__(self, library, rule, any_operands=False):
        self._library, self._rule, self._any_operands = library, rule, any_operands
        variables = {node.name: node for node in nodes(rule.search) if isinstance(node, Variable)}
        if len(variables) > _MAX_VARIABLES:
            raise Inexpressible("too many variables")
        self._numbers = {name: number for number, name in enumerate(variables)}
        self._sized_as = {node.size_class: -1 - self._numbers[name] for name, node in variables.items()}
        self._values, self._conditions = [], [library.is_root]
        self.root_condition = None
        search, replace = self._node(rule.search, True, 0), self._node(rule.replace, False, 0)
        self._parts = [
            C.create_string_buffer(struct.pack("<HHIHHI", 0, 0, _LAST, search, replace, 0) + b"\xff" * 8),
            (C.c_uint16 * 3)(0, 0, 1),
            library.automaton,
            C.create_string_buffer(b"".join(self._values)),
            *[(C.c_void_p * len(self._conditions))(*self._conditions)] * 2,
        ]
        self.pointer = (C.c_void_p * 6)(*map(C.addressof, self._parts))

    def _function(self, name):
        if name not in self._library.symbols:
            raise Inexpressible(name)
        return self._library.symbols[name][0]

    def _condition(self, name):
        if name is None:
            return -1
        self._conditions.append(self._function(name))
        return len(self._conditions) - 1

    def _node(self, node, searching, inherited):
        bits = self._rule.fixed_sizes[node.size_class] or (0 if searching else self._sized_as.get(node.size_class, 0))
        if isinstance(node, Expression):
            entry = struct.pack("<Bb", 0, bits) + self._expression(node, searching, inherited)
        elif isinstance(node, Variable):
            entry = struct.pack("<Bb", 1, bits) + self._variable(node)
        elif isinstance(node.value, float):
            entry = struct.pack("<BbB5xd", 2, bits, 0x80, node.value)
        else:
            entry = struct.pack("<BbB5xQ", 2, bits, 6 if isinstance(node.value, bool) else 2, node.value % (1 << 64))
        self._values.append(entry.ljust(24, b"\0"))
        return len(self._values) - 1

    def _variable(self, node):
        if node.producer_type:
            raise Inexpressible(f"@{node.producer_type}")
        constant, condition = (False, None) if self._any_operands else (node.constant, node.condition)
        packed = self._numbers[node.name] | constant << 7
        return struct.pack("<Bxh16s", packed, self._condition(condition), bytes(node.swizzle or IDENTITY))

    def _expression(self, node, searching, inherited):
        opcodes = self._library.opcodes
        info = opcodes.get(node.opcode)
        if not (len(info.inputs) == len(node.sources) <= 4 if info else node.opcode in UNSIZED):
            raise Inexpressible(node.opcode)
        if node.ignore_exact or node.components or len(node.conditions) > 1:
            raise Inexpressible("syntax of another release")
        refused = refused_controls(node, inherited)
        sources = [self._node(source, searching, refused) for source in node.sources]
        added = 0
        for mark in node.marks:
            added |= _ADDED.get(mark, 0)
        name = next(iter(node.conditions), None)
        if node is self._rule.search:
            self.root_condition, condition = name and self._function(name), 0
        else:
            condition = self._condition(name)
        return struct.pack(
            "<HHHbB4Hh",
            refused | added << 6 | (len(sources) > 1 and isinstance(node.sources[1], Constant)) << 12,
            31 if node.swizzle is None else node.swizzle,
            info.index if info else len(opcodes) + UNSIZED.index(node.opcode),
            -1,
            0,
            *[*sources, 0, 0, 0][:4],
            condition,
        )
