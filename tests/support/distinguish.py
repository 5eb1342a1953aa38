"""Looks for an input on which Mesa's folder gives a rule's sides different values. Run it where Mesa is loaded."""

import re
import zlib
from enum import Enum

import numpy as np

from nirverify.rules.shapes import shape_of
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Constant, Expression, Variable, nodes
from nirverify.semantics.machine import DEFAULT_MODE, FLOAT_SIZES, FloatMode
from tests.support.folding import Unsupported, evaluate
from tests.support.opcode_cases import as_bits, corners, mask

LANES, MOST_SIZES = 768, 4
ALL_SIZES = frozenset(FLOAT_SIZES)
MODES = [FloatMode(flush, rtz) for rtz in (frozenset(), ALL_SIZES) for flush in (frozenset(), ALL_SIZES)]
UNDERFLOWS = ("fpow", "ldexp")
EXACT_AT_16_BITS = re.compile(r"f2f\w+|b2f16|f(neg|abs|min|max|sat|floor|ceil|trunc)")


class Difference(Enum):
    NONE = "none found"
    BITS = "in bits, which the rule's `~` may allow"
    FATAL = "beyond all that the rule is granted"


def _draw(rng, rule, width):
    def every(values):
        return rng.choice(np.asarray(values, np.uint64), LANES)

    literals = [x.value for side in (rule.search, rule.replace) for x in nodes(side) if isinstance(x, Constant)]
    uniform, power = rng.integers(0, 2**64, LANES, np.uint64), 1 << rng.integers(0, width, LANES, np.uint64)
    nudge = every([0, 0, 1, 2**64 - 1])
    kinds = [uniform, uniform % 70, -(uniform % 9), power + nudge, -power, every(corners("int", width))]
    kinds.append(every([int(x) % 2**64 for x in (0, *literals) if not isinstance(x, float)]) + nudge)
    if width in FLOAT_SIZES:
        quarters = as_bits(rng.integers(-12, 13, LANES) / 4, width)
        kinds += [quarters] * 4 + [every(corners("float", width)[:26])] * 2 + [as_bits(rng.normal(0, 2, LANES), width)]
        kinds.append(every(as_bits([1.0, *[x for x in literals if isinstance(x, float)]], width)) + nudge)
    # In half of the lanes all variables take one kind, or a rule with many would never see plain numbers.
    kind = np.where(np.arange(LANES) % 2, np.arange(LANES) // 2, rng.integers(0, len(kinds), LANES)) % len(kinds)
    return np.choose(kind, kinds) & mask(width)


def random_inputs(rng, rule, sizes):
    widths = {x.name: sizes[x.size_class] for x in nodes(rule.search) if isinstance(x, Variable)}
    inputs, earlier = {}, {}
    for name, count in shape_of(rule).variables.items():
        drawn = np.stack([_draw(rng, rule, widths[name]) for _ in range(count)], 1)
        alike = earlier.setdefault((widths[name], count), drawn)
        inputs[name] = np.where(rng.random((LANES, 1)) < 0.1, alike, drawn)
    return inputs


def _has_floats(result):
    return any(x.is_float or x.read_as == "float" for x in (*result.search.walk(), *result.replace.walk()))


def _without_rounding(result):
    """The lanes where every float is a small multiple of 1/16, so that real arithmetic gives the same values."""
    exact = ~result.replace.open.any(1)
    for value in (*result.search.walk(), *result.replace.walk()):
        if value.is_float or value.read_as == "float":
            with np.errstate(all="ignore"):
                x = value.floats
                exact &= ((abs(x) <= 128) & (x * 16 % 1 == 0)).all(1)
            exact &= not value.is_float or value.width > 16 or bool(EXACT_AT_16_BITS.fullmatch(value.opcode))
        if value.opcode in UNDERFLOWS:
            exact &= ((value.floats != 0) & (value.sources[0].floats > 0)).all(1)
    if result.search.width in FLOAT_SIZES:
        both = np.stack([result.search.floats, result.replace.floats])
        exact &= ~(_has_floats(result) & ((both == 0).all(0) | np.isnan(both).any(0))).any(1)
    return exact


def _may_round(rule):
    marked = any(x.marks & {"~", "contract"} for x in nodes(rule.search) if isinstance(x, Expression))
    return marked or "lower_" in (rule.condition or "").replace("!options->lower_", "")


def tell_apart(mesa, rule):
    """The gravest difference found, and where."""
    rng = np.random.default_rng(zlib.crc32(rule_text(rule).encode()))
    found = Difference.NONE, ""
    for index in rng.permutation(len(rule.assignments))[:MOST_SIZES]:
        sizes = rule.assignments[index]
        inputs = random_inputs(rng, rule, sizes)
        for mode in MODES:
            try:
                result = evaluate(mesa, rule, sizes, inputs, mode)
            except Unsupported:
                break
            if result.unchecked:
                break
            fatal = result.differs
            if fatal.any() and _may_round(rule):
                found = Difference.BITS, _place(sizes, mode, inputs, fatal)
                unsigned = evaluate(mesa, rule, sizes, inputs, mode, unsigned_zeros=True)
                fatal = unsigned.differs & _without_rounding(unsigned) & (mode == DEFAULT_MODE)
            if fatal.any():
                return Difference.FATAL, _place(sizes, mode, inputs, fatal)
            if not _has_floats(result):
                break
    return found


def holds_on_every_input(mesa, rule):
    """For scalar variables, and floats of one size. None where that hangs on a choice or on a fault of the folder."""
    (sizes,) = rule.assignments
    widths = {x.name: sizes[x.size_class] for x in nodes(rule.search) if isinstance(x, Variable)}
    axes = np.meshgrid(*[np.arange(1 << width, dtype=np.uint64) for width in widths.values()])
    inputs, holds = {name: axis.ravel() for name, axis in zip(widths, axes, strict=True)}, True
    for mode in MODES:
        result = evaluate(mesa, rule, sizes, inputs, mode)
        if result.differs.any():
            return False
        holds = holds if result.agrees.all() and not result.search.open.all() else None
        if not _has_floats(result):
            break
    return holds


def _place(sizes, mode, inputs, lanes):
    values = {name: [hex(x) for x in bits[lanes.argmax()]] for name, bits in inputs.items()}
    return f"sizes {sizes}, mode {mode}, {values}"
