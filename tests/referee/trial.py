"""One shader before and after a rule, compared on many inputs."""

import re

import numpy as np

from tests.referee import inputs, reals, witness
from tests.referee.modes import KEEP, bit, when_holds
from tests.referee.program import (
    AGREES,
    AS_FLOAT,
    BEFORE,
    DIFFERS,
    EITHER_ZERO,
    FLUSHED,
    POISON,
    PRESERVING,
    Program,
    float_sizes,
)
from tests.referee.shader import (
    ALL_CONTROLS,
    EXACT,
    FLOAT_SIZES,
    IDENTITY,
    NoShader,
    Value,
    as_float,
    float_bits,
    values_under,
)
from tests.referee.slack import slack_of

ROWS, REAL_ROWS, CONFIRMATIONS = 192, 6, 4
_IRRATIONAL = re.compile(r"frcp|frsq|fsqrt|fdiv|fexp2|flog2|fpow|fsin|fcos")


class Trial:
    """`owner` has the rule, its tables and the outcome, which all its trials share."""

    def __init__(self, owner, instance, user, after, mode):
        self.owner, self.instance, self.user, self.after, self.mode = owner, instance, user, after, mode
        self.library, self.outcome, self.root = owner.library, owner.outcome, instance.root
        self.slack = slack_of(self.library.opcodes, instance, after[0], owner.lowering)
        self.rows, self.count = {}, 0
        for known in instance.inputs.values():
            self.rows[known.value] = self.count
            self.count += known.value.components
        self.bases = self.operand_types()
        self.limited = {known.value for known in instance.inputs.values() if known.constant}

    def check(self):
        reads = [self.after, *(source for value in values_under(self.after[0]) for source in value.sources)]
        missing = [value for value, swizzle in reads if max(swizzle) >= value.components]
        scalar_only = any(value.components == 1 for value in missing)
        if scalar_only and self.root.components > 1 and not self.owner.fixed_width:
            return False
        program = None if missing else self.program(self.slack.flags)
        columns = self.draw()
        if not columns.shape[1]:
            return False
        if missing or not self.outcome.fired:
            column = next((column for column in columns.T[:CONFIRMATIONS] if self.fires(column)), None)
            if missing and column is not None:
                self.refute("vector", column, "the new shader reads a component that does not exist")
        if missing:
            return True
        found = program.run(columns, *self.observer())
        self.outcome.compared += int(np.count_nonzero(found[:, 0] >= AGREES))
        for row in np.flatnonzero(found[:, 0] >= DIFFERS)[:CONFIRMATIONS]:
            if self.fires(columns[:, row]):
                outcome, lane, old, new = found[row].tolist()
                shown = "poison" if outcome == POISON else witness.number(new, self.root.bits)
                kind = self.cause(columns[:, row], outcome, lane)
                self.refute(
                    kind, columns[:, row], f"lane {lane}: {witness.number(old, self.root.bits)} becomes {shown}"
                )
                return True
        if not self.owner.read_over_reals:
            self.check_over_reals(program, columns)
        return True

    def cause(self, column, outcome, lane):
        flags = self.slack.flags
        preserving = {value: flags.get(value, 0) | PRESERVING for value in values_under(self.after[0])}
        if self.program(flags | preserving).run(column[:, None], *self.observer())[0, 0] < DIFFERS:
            return "missing controls"
        return "poison" if outcome == POISON else self.slack.reason or ("vector" if lane else "value")

    def program(self, flags):
        return Program(self.library, self.mode, self.rows, flags, self.root, self.after)

    def observer(self):
        """What the root's users can see of it."""
        use, bits, view = self.owner.use, self.root.bits, 0
        if self.user.opcode == "fadd":
            view = AS_FLOAT | FLUSHED * (not self.mode.asked & bit(KEEP, bits)) | EITHER_ZERO * use.endswith("nsz")
        if self.slack.whole and bits in FLOAT_SIZES and self.bases.get(self.root) == "float":
            view |= AS_FLOAT | EITHER_ZERO
        return view, self.user.sources[1][0].constants[0] if self.user.opcode == "iand" else (1 << bits) - 1

    def operand_types(self):
        """Of the values that something makes or reads as a float or a boolean, looking through moves and selects."""
        bases, ties = {}, [(self.root, self.after[0])]
        for value in (*values_under(self.root), *values_under(self.after[0])):
            if not value.sources:
                continue
            info = self.library.opcodes[value.opcode]
            if info.output.base == "float":
                bases[value] = "float"
            for (source, _), kind in zip(value.sources, info.inputs, strict=True):
                if kind.base in ("float", "bool"):
                    if bases.get(source) != "bool":
                        bases[source] = kind.base
                elif value.opcode.startswith(("vec", "mov", "bcsel", "b32csel")):
                    ties.append((value, source))
        for _ in range(3):
            for pair in ties:
                if "float" in map(bases.get, pair):
                    bases = dict.fromkeys(pair, "float") | bases
        return bases

    def draw(self):
        """Inputs by row, with a column for each try."""
        owner, drawn = self.owner, {}
        numbers = owner.numbers
        for known in self.instance.inputs.values():
            value = known.value
            bits, base, shape = value.bits, self.bases.get(value), (value.components, ROWS)
            if bits not in owner.neighbours:
                owner.neighbours[bits] = inputs.near(owner.literals, bits)
            earlier = [rows for other, rows in drawn.items() if other.bits == bits]
            rows = inputs.draw(numbers, shape, bits, base, owner.neighbours[bits], earlier)
            for condition in known.conditions:
                pool = inputs.admitted(self.library, *condition, bits)
                if pool is not None:
                    if not len(pool):
                        raise NoShader
                    rows = pool[numbers.integers(0, len(pool), shape)]
                    self.limited.add(value)
                elif condition[0] in inputs.PRODUCED:
                    if bits not in FLOAT_SIZES:
                        raise NoShader
                    rows = inputs.tamed(numbers, rows, bits, infinite=True, nan=False)
            if value in self.slack.inputs and base == "float":
                rows = inputs.tamed(numbers, rows, bits, known.constant, self.slack.keeps_nan)
            drawn[value] = rows
        columns = np.concatenate([*drawn.values(), np.zeros((1, ROWS), np.uint64)])
        return columns[:, self.meet_when(columns)] if owner.rule.when else columns

    def meet_when(self, columns):
        """26.2.3 has no when(), so it is tested here, for each component."""
        constants, text = {}, self.owner.rule.when
        for node in self.owner.variables:
            value = self.instance.inputs[node.name].value
            if node.constant and re.search(rf"\b{node.name}\b", text):
                rows = columns[self.rows[value] :][: value.components]
                if node.constant_type == "uint" and not re.search(r"[-+*]", text):
                    constants[node.name] = rows.tolist()
                elif node.constant_type in (None, "float") and self.read_as_float_only(value):
                    constants[node.name] = inputs.floats_of(rows, value.bits).tolist()
        lanes = range(max(map(len, constants.values()), default=1))
        return [
            column
            for column in range(columns.shape[1])
            if all(
                when_holds(text, self.mode, {name: x[lane % len(x)][column] for name, x in constants.items()})
                for lane in lanes
            )
        ]

    def read_as_float_only(self, operand):
        return all(
            kind.base == "float"
            for value in values_under(self.root)
            if value.sources
            for (source, _), kind in zip(value.sources, self.library.opcodes[value.opcode].inputs, strict=True)
            if source is operand
        )

    def fires(self, column):
        """Whether the rule, with all its conditions, matches when the operands have these values."""
        operands = {}
        for known in self.instance.inputs.values():
            value, bits, width = known.value, known.value.bits, known.value.components
            if value in self.limited:
                operands[value] = Value("constant", bits, width, constants=self.components(value, column))
            elif any(condition[0] in inputs.PRODUCED for condition in known.conditions):
                one = Value("constant", bits, 1, constants=(float_bits(1.0, bits),)), (0,) * width
                factors = [(Value("input", bits, width), IDENTITY[:width]), one]
                operands[value] = Value("fmul", bits, width, factors, ALL_CONTROLS)
        owner = self.owner
        fired = owner.table is owner.general_table or bool(
            self.library.rewrite(owner.table, self.user, self.mode.asked, operands)
        )
        self.outcome.fired |= fired
        return fired

    def components(self, value, column):
        return tuple(column[self.rows[value] :][: value.components].tolist())

    def check_over_reals(self, program, columns):
        """An inexact rule must be a real identity. So must an exact one that leaves its sums open to `~` rules."""
        steps, opcodes, bits = program.steps, self.library.opcodes, self.root.bits
        built = [value for value in values_under(self.after[0]) if value.sources]
        if self.slack.reason:
            applies = any(_IRRATIONAL.fullmatch(step.opcode) for step in steps) or reals.rounded_literals(steps)
        else:
            sums = [value for value in built if re.fullmatch(r"fadd|fsub|ffma.*|fmad", value.opcode)]
            rounding = [value for value in built if float_sizes(opcodes[value.opcode], value)]
            applies = len(sums) > 1 and not any(value.controls & EXACT for value in rounding)
        if not applies or not reals.can_read(steps) or (bits > 1 and self.bases.get(self.root) != "float"):
            return
        self.owner.read_over_reals = True
        columns = columns[:, :REAL_ROWS].copy()
        for value, first in self.rows.items():
            if value not in self.limited:
                for row in range(first, first + value.components):
                    columns[row] = inputs.ordinary(self.owner.numbers, columns.shape[1], value.bits)
        rounded = self.program({value: flags & BEFORE for value, flags in self.slack.flags.items()})
        found = rounded.run(columns, *self.observer())
        for column, (outcome, lane, old, _) in zip(columns.T, found.tolist(), strict=True):
            if outcome != (DIFFERS if self.slack.reason else AGREES):
                continue
            values = reals.real_difference(steps, program.roots[lane], column.tolist())
            if not values:
                continue
            folded = as_float(old, bits) if bits > 1 else old
            if (self.slack.reason or abs(values[1] - folded) > abs(folded) / 64) and self.fires(column):
                kind = "reals" if self.slack.reason else "missing !"
                self.refute(kind, column, f"lane {lane}, over the reals: {values[0]!r} becomes {values[1]!r}")
                return

    def refute(self, kind, column, difference):
        operands = {value: self.components(value, column) for value in self.rows}
        self.outcome.kind = kind
        self.outcome.witness = witness.describe(self.root, self.after, self.mode, operands, difference)
