"""Float arithmetic. Each step of a compound opcode rounds and flushes at the instruction's own size."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce

from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes.comparisons import REDUCTION_SINCE
from nirverify.semantics.opcodes.registry import AFTER_26_2, OLDEST, UNDATED, alias, define, formerly, plain
from nirverify.terms import Term, fp, logic
from nirverify.terms.core import ordered
from nirverify.terms.logic import ite

UNARY, BINARY, TERNARY = "float -> float", "float, float -> float", "float, float, float -> float"
BINARY32, TERNARY32 = "float32, float32 -> float32", "float32, float32, float32 -> float32"


def sign(call: Call, x: Term) -> Term:
    """Of a zero, either zero. Of NaN, any value that the sign of a number can have."""
    preferred = call.dialect.has(Feature.SIGN_KEEPS_ZERO)
    flipped, resized = call.choice("sign"), call.choice("size")
    nan, zero = fp.is_nan(x), fp.is_zero(x)
    negative = fp.is_negative(x) if preferred else nan | (fp.is_negative(x) & ~zero)
    is_zero = zero | (nan & logic.ne(logic.truth(preferred), resized))
    size = ite(is_zero, fp.const(0.0, x.sort), fp.const(1.0, x.sort))
    return ite(logic.ne(negative, (nan | zero) & flipped), -size, size)


def at_least(x: Term, low: float) -> Term:
    """NaN becomes the bound, and so does -0 where that is 0."""
    bound = fp.const(low, x.sort)
    return ite(fp.lt(bound, x), x, bound)


def clamp(x: Term, low: float) -> Term:
    """To the range from `low` to 1."""
    one = fp.const(1.0, x.sort)
    return ite(fp.lt(one, x), one, at_least(x, low))


def saturate(call: Call, x: Term) -> Term:
    return clamp(x, 0.0) if call.dialect.has(Feature.FSAT_CLEARS_NAN) else ite(fp.is_nan(x), x, clamp(x, 0.0))


def _extreme(call: Call, a: Term, b: Term, greatest: bool) -> Term:
    a, b = ordered(a, b)
    wins_tie = logic.ne(fp.is_negative(a), logic.truth(greatest))
    if not call.dialect.has(Feature.ORDERED_ZEROS):
        wins_tie = logic.ne(wins_tie, call.choice(f"zeros {'max' if greatest else 'min'}"))
    wins = fp.lt(b, a) if greatest else fp.lt(a, b)
    return ite(wins | fp.is_nan(b) | (fp.is_zero(a) & fp.is_zero(b) & wins_tie), a, b)


minimum, maximum = partial(_extreme, greatest=False), partial(_extreme, greatest=True)


def unfused(call: Call, a: Term, b: Term, c: Term) -> Term:
    return call.add(call.mul(a, b), c)


def weakly_fused(call: Call, a: Term, b: Term, c: Term) -> Term:
    return ite(call.choice("split"), unfused(call, a, b, c), call.fma(a, b, c))


def zeroing_product(call: Call, a: Term, b: Term) -> Term:
    return ite(fp.is_zero(a) | fp.is_zero(b), fp.const(0.0, a.sort), call.mul(a, b))


def zeroing_fused(call: Call, a: Term, b: Term, c: Term) -> Term:
    return ite(fp.is_zero(a) | fp.is_zero(b), call.add(fp.const(0.0, a.sort), c), call.fma(a, b, c))


def interpolate(call: Call, a: Term, b: Term, t: Term) -> Term:
    return call.add(call.mul(a, call.sub(fp.const(1.0, t.sort), t)), call.mul(b, t))


def remainder(toward: Term, call: Call, a: Term, b: Term) -> Term:
    return call.sub(a, call.mul(b, fp.integral(toward, call.hardware("div", a, b))))


def dot(call: Call, a: list[Term], b: list[Term]) -> Term:
    products = list(map(call.mul, a, b))
    return reduce(call.add, products[::-1] if call.dialect.has(Feature.DOT_FROM_LAST) else products)


def homogeneous_dot(call: Call, a: list[Term], b: list[Term]) -> Term:
    return reduce(call.add, [*map(call.mul, a, b[:3]), b[3]])


def _four_times(meaning: Callable[..., Term]) -> Callable[..., list[Term]]:
    return lambda *arguments: [meaning(*arguments)] * 4


def hardware(function: str) -> Callable[..., Term]:
    return lambda call, *sources: call.hardware(function, *sources)


define("fmov", UNARY, lambda call, x: x, until=(19, 2))
define("fcanonicalize", UNARY, lambda call, x: x, since=UNDATED)
define("fneg", UNARY, plain(operator.neg))
define("fabs", UNARY, plain(fp.abs_))
define("fsign", UNARY, sign)
define("fsat", UNARY, saturate)
for name, meaning in (("fsat_signed", partial(clamp, low=-1.0)), ("fclamp_pos", partial(at_least, low=0.0))):
    define(name, UNARY, plain(meaning), since=(24, 3))
    alias(f"{name}_mali", name, (21, 2), (24, 3))
    alias(name, name, (20, 2), (21, 2))

for name, toward in (("ftrunc", fp.RTZ), ("fceil", fp.RTP), ("ffloor", fp.RTN), ("fround_even", fp.RNE)):
    define(name, UNARY, plain(partial(fp.integral, toward)))
define("ffract", UNARY, lambda call, x: call.sub(x, fp.integral(fp.RTN, x)))

define("fadd", BINARY, Call.add, commutative=True)
define("fadd_rtne", BINARY, plain(partial(fp.add, fp.RNE)), since=AFTER_26_2, commutative=True)
define("fsub", BINARY, Call.sub)
define("fmul", BINARY, Call.mul, commutative=True)
define("fmul_rtz", BINARY32, plain(partial(fp.mul, fp.RTZ)), since=(26, 1), commutative=True)
define("fmulz", BINARY32, zeroing_product, since=(22, 0), commutative=True)
define("ffma", TERNARY, Call.fma, commutative=True)
formerly("ffma", (19, 2), commutative=False)
define("fmad", TERNARY, unfused, since=(26, 2), commutative=True)
define("ffma_weak", TERNARY, weakly_fused, since=(26, 2), commutative=True)
define("ffmaz", TERNARY32, zeroing_fused, since=(22, 0), commutative=True)
define(
    "fmadz", TERNARY32, lambda call, a, b, c: call.add(zeroing_product(call, a, b), c), since=(26, 2), commutative=True
)
define("flrp", TERNARY, interpolate)
define("fmod", BINARY, partial(remainder, fp.RTN))
define("frem", BINARY, partial(remainder, fp.RTZ))

for name, extreme in (("fmin", minimum), ("fmax", maximum)):
    define(name, BINARY, extreme, commutative=True, controls="nsz nnan ninf")
    formerly(name, (20, 1), commutative=False)
of_three = partial(define, signature=TERNARY, since=(18, 1), until=(20, 3))
of_three("fmin3", meaning=lambda call, a, b, c: minimum(call, a, minimum(call, b, c)))
of_three("fmax3", meaning=lambda call, a, b, c: maximum(call, a, maximum(call, b, c)))
of_three(
    "fmed3", meaning=lambda call, a, b, c: maximum(call, minimum(call, maximum(call, a, b), c), minimum(call, a, b))
)

for count in (2, 3, 4):
    define(f"fsum{count}", f"float[{count}] -> float[1]", lambda call, parts: reduce(call.add, parts), since=(19, 2))
for count, since in REDUCTION_SINCE.items():
    sources, replicated = f"float[{count}], float[{count}]", f"fdot{count}_replicated"
    define(f"fdot{count}", f"{sources} -> float[1]", dot, since=since, commutative=True)
    define(replicated, f"{sources} -> float", dot, since=max(since, (20, 3)), commutative=True)
    formerly(replicated, (22, 1), f"{sources} -> float[4]", meaning=_four_times(dot))
    if since < (20, 3):
        alias(f"fdot_replicated{count}", replicated, since, (20, 3))
define("fdph", "float[3], float[4] -> float[1]", homogeneous_dot)
define("fdph_replicated", "float[3], float[4] -> float", homogeneous_dot)
formerly("fdph_replicated", (22, 1), "float[3], float[4] -> float[4]", meaning=_four_times(homogeneous_dot))

for function in ("rcp", "sqrt", "rsq", "exp2", "log2", "sin", "cos"):
    define(f"f{function}", UNARY, hardware(function))
define("ftanh", UNARY, hardware("tanh"), since=AFTER_26_2)
define("fdiv", BINARY, hardware("div"))
define("fpow", BINARY, hardware("pow"))
for function in ("sin", "cos"):
    define(f"f{function}_normalized_2_pi", UNARY, hardware(f"{function}_turns"), since=(26, 1))
    alias(f"f{function}_amd", f"f{function}_normalized_2_pi", (22, 2), (26, 1))
    define(f"f{function}_r600", "float32 -> float32", hardware(f"{function}_turns"), since=(21, 1), until=(22, 2))
    define(f"f{function}_mdg", UNARY, hardware(f"{function}_half_turns"), since=(23, 1))
define("fsin_agx", UNARY, hardware("sin_quarter_turns"), since=(21, 2))

# These are no functions of their sources: derivatives read other invocations, and noise was never specified.
for axis in "xy":
    for suffix, since in {"": OLDEST, "_fine": OLDEST, "_coarse": OLDEST, "_must_abs_mali": (21, 3)}.items():
        define(f"fdd{axis}{suffix}", UNARY, None, since=since, until=(24, 3))
for outputs in range(1, 5):
    for inputs in range(1, 5):
        define(f"fnoise{outputs}_{inputs}", f"float[{inputs}] -> float[{outputs}]", None, until=(20, 1))
