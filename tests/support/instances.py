"""Random shaders that hold a rule's search, with operands and users chosen so that its conditions can hold."""

import math
from random import Random

from nirverify.engine.pattern import Match, literal_bits
from nirverify.ir import Function, Instruction, Kind
from nirverify.ir import instruction as ir
from nirverify.rules.shapes import shape_of
from nirverify.rules.sizes import resolve
from nirverify.rules.tree import Constant, Expression, Variable, nodes
from nirverify.semantics.machine import FLOAT_SIZES
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.corners import corner_bits

CONTROLS = {"nsz": ir.PRESERVE_SZ, "ninf": ir.PRESERVE_INF, "nnan": ir.PRESERVE_NAN, "exact": ir.EXACT}
FLAGS = (ir.EXACT, ir.NO_CONTRACT, ir.PRESERVE_SZ, ir.PRESERVE_INF, ir.PRESERVE_NAN, ir.PRESERVE, ir.FLOAT_CONTROLS)
FLOAT_CHAINS = (
    *(("fabs",), ("fsat",), ("fabs", "fneg"), ("ffloor",), ("fabs", "ffloor"), ("fsat", "fneg"), ("fsin",), ("fsign",)),
    *(("fmul",), ("fadd",), ("fsat", "fexp2"), ("fsat", "fexp2", "fneg"), ("fsat", "fceil"), ("fmul", "fneg")),
)
NUMBERS = (0.0, -0.0, 0.25, 0.5, 0.75, 1.0, 2.0, 3.0, -1.0, -2.5, 7.0, math.nan, math.inf)
SINKS = {"only_lower_8": "iand", "only_lower_16": "iand", "is_only_used_by_iadd": "iadd", "is_only_used_": "fadd"}


class Instance:
    """Appends one random copy of the search to a function. Each seed fixes the choices of one part of it."""

    def __init__(self, rule, function, seeds):
        self.rule, self.function, self.seeds = rule, function, seeds
        self.random = random = Random(seeds[None])
        self.sizes = random.choice(rule.assignments)
        self.shape = shape_of(rule)
        self.flag_chance = random.choice((0, 0, 0.3, 1))
        self.swap_chance = random.choice((0, 0.5, 0.5))
        plain = all(count == 1 for count in (*self.shape.variables.values(), *self.shape.computed.values()))
        fixed = any(resolve(node, self.sizes, rule.dialect)[0].output.components for node in self.shape.computed)
        self.width = random.choice((1, 1, 1, 2, 3)) if plain and not fixed else 1
        self.variables = {}
        self.root = self.expression(rule.search)
        self.use(self.root)

    def use(self, value):
        conditions = "".join(self.rule.search.conditions)
        user = next((opcode for start, opcode in SINKS.items() if conditions.startswith(start)), None)
        if user == "iand":
            mask = self.function.constant(value.bits, [0x7F] * value.components)
            value = self.function.alu("iand", value.bits, value, mask, components=value.components)
        elif user == "iadd" or (user and value.bits in FLOAT_SIZES):
            other = self.unknown(value.bits, value.components)
            value = self.function.alu(user, value.bits, value, other, components=value.components)
        self.function.intrinsic("store_preamble", value)

    def unknown(self, bits, components):
        return self.function.intrinsic("load_preamble", bits=bits, components=components)

    def expression(self, node):
        opcode, _ = resolve(node, self.sizes, self.rule.dialect)
        operands = [self.operand(source, kind.base) for source, kind in zip(node.sources, opcode.inputs, strict=True)]
        if opcode.commutative and self.random.random() < self.swap_chance:
            operands[:2] = operands[1], operands[0]
        flags = self.random.choice(FLAGS) if self.random.random() < self.flag_chance else 0
        flags &= sum(CONTROLS[control] for control in opcode.controls)
        flags |= ir.NO_SIGNED_WRAP * ("no_signed_wrap" in node.conditions)
        components = self.shape.computed[node] * self.width
        value = self.function.alu(
            opcode.name, self.sizes[node.size_class], *operands, components=components, flags=flags
        )
        if self.random.random() < 0.05 or "is_not_only_used_by_fadd" in node.conditions:
            self.function.intrinsic("store_preamble", value)
        return value

    def operand(self, node, base):
        bits, lanes = (
            self.sizes[node.size_class],
            self.shape.lanes[node] if self.width == 1 else ir.IDENTITY[self.width],
        )
        if isinstance(node, Expression):
            return self.expression(node), lanes
        if isinstance(node, Constant):
            return self.function.constant(bits, [literal_bits(node.value, bits)]), (0,) * len(lanes)
        if node.name not in self.variables:
            random, count = Random(self.seeds[node.name]), self.shape.variables[node.name] * self.width
            held = random.choice((count, count, max(count, 4)))
            picked = list(range(count)) if held == count else random.sample(range(held), count)
            self.variables[node.name] = self.producer(node, base, bits, held, random), picked
        value, picked = self.variables[node.name]
        return value, tuple(picked[lane] for lane in lanes)

    def producer(self, node, base, bits, count, random):
        function, is_float = self.function, bits in FLOAT_SIZES and (base == "float" or random.random() < 0.3)
        occurrences = [x for x in nodes(self.rule.search) if isinstance(x, Variable) and x.name == node.name]
        conditioned = any(x.condition for x in occurrences)
        if base == "bool" and (node.constant or bits > 1):
            values = [random.choice((0, -1)) for _ in range(count)]
            return function.constant(bits, values) if node.constant else self.unknown(bits, count)
        if node.condition == "is_undef":
            return function.insert(Instruction(Kind.UNDEFINED, "undefined", bits, count))
        if any(x.constant for x in occurrences) or random.random() < (0.4 if conditioned else 0.03):
            values = [self.number(bits, is_float, random) for _ in range(count)]
            return function.constant(bits, values if random.random() < 0.5 else values[:1] * count)
        value = self.unknown(bits, count)
        if bits == 1 or (not conditioned and random.random() < 0.85):
            return value
        if not is_float:
            shift = function.constant(32, [random.randrange(8)] * count)
            return function.alu("ishl", bits, value, shift, components=count)
        for opcode in random.choice(FLOAT_CHAINS):
            others = [self.unknown(bits, count) for _ in opcodes_of(self.rule.dialect)[opcode].inputs[1:]]
            value = function.alu(opcode, bits, value, *others, components=count)
        return value

    @staticmethod
    def number(bits, is_float, random):
        if is_float:
            return literal_bits(random.choice(NUMBERS), bits)
        half = (1 << bits // 2) - 1
        word = random.getrandbits(bits)
        return random.choice(
            (*[random.choice(corner_bits(bits, False))] * 4, word, word & half, word & ~half, word | half, word | ~half)
        )


def add_instance(function, rule, matcher, random, alone=False, tries=40):
    """Appends a copy on which this rule is the first to match, or else the last that was tried."""
    names = [None, *shape_of(rule).variables]
    seeds = {name: random.random() for name in names}
    for _ in range(tries):
        root = Instance(rule, trial := Function(), seeds).root
        matcher.label(trial)
        patterns = [matcher.pattern(rule)] if alone else matcher.candidates(root)
        first = next((pattern for pattern in patterns if matcher.match(pattern, root, Match())), None)
        if first and first.rule is rule:
            break
        misses = matcher.obstacles(matcher.pattern(rule), root)
        blamed = [search.node.name for _, search, _, _ in misses if isinstance(search.node, Variable)]
        seeds |= {name: random.random() for name in blamed or names}
    Instance(rule, function, seeds)
