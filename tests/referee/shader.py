"""Small shaders as graphs of values, and one that holds a rule's search."""

from dataclasses import dataclass, field

import numpy as np

from nirverify.rules.tree import Constant, Variable
from tests.support.mesa26 import UNSIZED

SIGNED_ZERO, INF, NAN, NO_CONTRACT, EXACT = 1, 2, 4, 8, 56
PRESERVE, ALL_CONTROLS = 7, 63
IDENTITY = tuple(range(16))
FLOAT_SIZES = (16, 32, 64)
_REFUSED = {"~": EXACT, "contract": NO_CONTRACT, "nsz": SIGNED_ZERO, "ninf": INF, "nnan": NAN}


class NoShader(Exception):
    """The search cannot match at these sizes and this width."""


@dataclass(eq=False, slots=True)
class Value:
    opcode: str  # or "input", or "constant"
    bits: int
    components: int
    sources: list = field(default_factory=list)  # of a value and a swizzle
    controls: int = 0
    constants: tuple = ()
    name: str = ""
    refused: int = 0  # the controls that the search's marks rule out here
    no_wrap: bool = False


@dataclass
class Input:
    """What the search asks of one variable."""

    value: Value
    constant: bool = False
    conditions: list = field(default_factory=list)  # of a name, the type it is read as, and the reader's controls


def values_under(root):
    """Each value once, after its sources."""
    found = {}

    def visit(value):
        if value not in found:
            for source, _ in value.sources:
                visit(source)
            found[value] = None

    visit(root)
    return list(found)


def refused_controls(node, inherited):
    """Mesa hands `~` and `contract` down to all descendants."""
    refused = inherited & EXACT
    for mark in node.marks:
        refused |= _REFUSED.get(mark, 0)
    return refused


def float_bits(number, bits):
    with np.errstate(over="ignore"):
        return int(np.array(number, f"f{bits // 8}").view(f"u{bits // 8}"))


def as_float(pattern, bits):
    return float(np.array(pattern, f"u{bits // 8}").view(f"f{bits // 8}"))


class Instance:
    """One copy of a search. `controls` draws the float controls of a node's instruction."""

    def __init__(self, opcodes, rule, sizes, width, controls):
        self._opcodes, self._sizes, self._controls = opcodes, sizes, controls
        self.inputs = {}
        self.root, _ = self._expression(rule.search, width, 0)

    def _expression(self, node, width, inherited):
        bits = self._sizes[node.size_class]
        name = f"{node.opcode}{bits}" if node.opcode in UNSIZED else node.opcode
        info = self._opcodes[name]
        components = info.output.components or width
        swizzle = IDENTITY[:width]
        if node.swizzle is not None:
            swizzle = (node.swizzle,)
            components = info.output.components or node.swizzle + 1
        if len(swizzle) != width or swizzle[-1] >= components:
            raise NoShader
        refused = refused_controls(node, inherited)
        controls = self._controls(node) & info.controls & ~refused
        value = Value(name, bits, components, [], controls, refused=refused)
        value.no_wrap = "no_signed_wrap" in node.conditions
        for source, kind in zip(node.sources, info.inputs, strict=True):
            value.sources.append(self._source(source, kind, kind.components or components, value))
        return value, swizzle

    def _source(self, node, kind, width, reader):
        bits = self._sizes[node.size_class]
        if isinstance(node, Constant):
            is_float = isinstance(node.value, float)
            pattern = float_bits(node.value, bits) if is_float else int(node.value) % (1 << bits)
            return Value("constant", bits, 1, constants=(pattern,)), (0,) * width
        if not isinstance(node, Variable):
            return self._expression(node, width, reader.refused)
        if node.name not in self.inputs:
            self.inputs[node.name] = Input(Value("input", bits, width, name=node.name))
        known = self.inputs[node.name]
        known.constant |= node.constant
        if node.condition:
            known.conditions.append((node.condition, kind.base, reader.controls & PRESERVE))
        # The matcher pads the swizzle of the first occurrence with x, and later ones must agree.
        return known.value, tuple(lane * (lane < known.value.components) for lane in range(width))
