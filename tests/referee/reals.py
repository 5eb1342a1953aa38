"""Both shaders over the reals, in high precision: for what the folder can only approximate."""

import math
import operator

import mpmath

from tests.referee.shader import as_float

mp = mpmath.mp.clone()
mp.prec = 200
_NOISE = mp.mpf(2) ** -120
_PRECISION = {16: 11, 32: 24, 64: 53}


class Undefined(Exception):
    """Outside a function's domain, or too near a jump to tell the side."""


def _defined(holds):
    if not holds:
        raise Undefined


def _settled(difference):
    _defined(not difference or abs(difference) > _NOISE)
    return difference


def _whole(rounding):
    def rounded(x):
        _settled(2 * x - mp.nint(2 * x))
        return rounding(x)

    return rounded


def _within(domain, function):
    def limited(*operands):
        _defined(domain(*operands))
        return function(*operands)

    return limited


def _compared(relation):
    return lambda a, b: int(relation(_settled(a - b), 0))


def _dot(*operands):
    return mp.fdot(operands[: len(operands) // 2], operands[len(operands) // 2 :])


_floor, _trunc = _whole(mp.floor), _whole(lambda x: mp.floor(x) if x > 0 else mp.ceil(x))
_divide = _within(lambda a, b: _settled(b), operator.truediv)
_FLOATS = {
    **dict.fromkeys(("fcanonicalize", "f2f16", "f2f32", "f2f64"), operator.pos),
    **dict.fromkeys(("fmul", "fmulz"), operator.mul),
    **dict.fromkeys(("ffma", "ffmaz", "ffma_weak", "fmad", "fmadz"), lambda a, b, c: a * b + c),
    **dict.fromkeys(("fdot2", "fdot3", "fdot4"), _dot),
    **{"fadd": operator.add, "fsub": operator.sub, "fneg": operator.neg, "fabs": abs, "fmin": min, "fmax": max},
    **{"ffloor": _floor, "fceil": _whole(mp.ceil), "ftrunc": _trunc, "fround_even": _whole(mp.nint)},
    **{"flt": _compared(operator.lt), "fge": _compared(operator.ge)},
    **{"feq": _compared(operator.eq), "fneu": _compared(operator.ne)},
    **{"fsin": mp.sin, "fcos": mp.cos, "fdiv": _divide},
    "fsat": lambda x: min(max(x, mp.zero), mp.one),
    "fsign": lambda x: mp.sign(_settled(x)),
    "ffract": lambda x: x - _floor(x),
    "flrp": lambda a, b, c: a * (1 - c) + b * c,
    "fmod": lambda a, b: a - b * _floor(_divide(a, b)),
    "frem": lambda a, b: a - b * _trunc(_divide(a, b)),
    "frcp": lambda x: _divide(1, x),
    "fsqrt": _within(lambda x: _settled(x) >= 0, mp.sqrt),
    "frsq": _within(lambda x: x > _NOISE, lambda x: 1 / mp.sqrt(x)),
    "fexp2": _within(lambda x: abs(x) < 14, lambda x: mp.power(2, x)),
    "flog2": _within(lambda x: x > _NOISE, lambda x: mp.log(x, 2)),
    "fpow": _within(lambda a, b: a > _NOISE and abs(b) < 14, mp.power),
}
_BOOLEANS = {
    **dict.fromkeys(("b2f16", "b2f32", "b2f64"), mp.mpf),
    **{"iand": operator.and_, "ior": operator.or_, "inot": lambda x: 1 - x},
}


def can_read(steps):
    def known(step):
        if step.opcode in _BOOLEANS or step.opcode == "bcsel":
            return steps[step.operands[0]].bits == 1
        return step.opcode in _FLOATS if step.operands else step.bits != 8

    return all(map(known, steps))


def rounded_literals(steps):
    """Those with so many digits that they may stand for a nearby real, such as 1/3 or pi."""
    literals = {i: as_float(x.detail, x.bits) for i, x in enumerate(steps) if x.opcode == "constant" and x.bits >= 16}
    return [index for index, x in literals.items() if math.isfinite(x) and math.frexp(x)[0] * 32 % 1]


def _evaluated(steps, inputs, nudged=None, direction=0):
    values = []
    for index, step in enumerate(steps):
        operands = [values[operand] for operand in step.operands]
        if step.opcode == "bcsel":
            value = operands[1] if operands[0] else operands[2]
        elif operands:
            value = (_FLOATS.get(step.opcode) or _BOOLEANS[step.opcode])(*operands)
        else:
            value = inputs[step.detail] if step.opcode == "input" else step.detail
            if step.bits > 1:
                value = mp.mpf(as_float(value, step.bits))
                _defined(mp.isfinite(value))
            if index == nudged:
                value *= 1 + mp.ldexp(direction, 2 - _PRECISION[step.bits])
        values.append(value)
    return values


def real_difference(steps, roots, inputs):
    """The real values before and after, if no reading of the literals brings them together."""
    before, after = roots
    try:
        values = _evaluated(steps, inputs)
        gap = values[before] - values[after]
        tolerance = mp.sqrt(_NOISE) * (1 + abs(values[before]))
        if abs(gap) <= tolerance:
            return None
        for literal in rounded_literals(steps):
            for direction in -1, 1:
                nudged = _evaluated(steps, inputs, literal, direction)
                tolerance += abs(nudged[before] - nudged[after] - gap)
    except Undefined:
        return None
    return (float(values[before]), float(values[after])) if abs(gap) > tolerance else None
