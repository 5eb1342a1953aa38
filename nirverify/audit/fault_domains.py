"""The inputs to which a listed fault of Mesa's C is confined. The audit proves the opcode on all the others.

A fault that spoils an opcode's ordinary use has no entry: a proof of what is left would say nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from nirverify.semantics.opcode import Component
from nirverify.semantics.opcodes import words
from nirverify.terms import Term, bv, fp, logic


class Application(NamedTuple):
    """An opcode applied to symbolic sources, at one size and rounding mode."""

    name: str
    size: int
    rtz: frozenset[int]
    sources: list[list[Term]]
    result: Component  # the model's


class FaultDomain(NamedTuple):
    """The inputs on which an opcode's C is known to be wrong."""

    description: str
    holds: Callable[[Application], Term]


def _at(size: int) -> FaultDomain:
    return FaultDomain(f"at {size} bit{'s' * (size > 1)}", lambda call: logic.truth(call.size == size))


def _narrow_overflow(call: Application) -> Term:
    signed = call.name.startswith("i")
    a, b = (bv.resize(x, call.size + 1, signed) for (x,) in call.sources)
    exact = a - b if "sub" in call.name else a + b
    return logic.truth(call.size < 32) & logic.ne(exact, bv.resize(bv.resize(exact, call.size), call.size + 1, signed))


def _any_nan(parts: list[Term]) -> Term:
    return logic.any_of(fp.is_nan(fp.from_bits(x)) for x in parts)


_WHERE_UNDEFINED = FaultDomain("where the result is undefined", lambda call: call.result.undefined)
_BY_NAMES = {
    "ishl ushr urol uror shlm_ir3 shlg_ir3 shrm_ir3 shrg_ir3": _at(1),
    "fquantize2f16 pack_unorm_2x16 fmod frem f2f16_ru f2f16_rd": _at(64),
    "f2i1 f2u1 extract_u8 extract_i8 extract_u16 extract_i16 insert_u8 insert_u16": _WHERE_UNDEFINED,
    "amul imadshl_agx imsubshl_agx": _WHERE_UNDEFINED,
    "ubitfield_extract ibitfield_extract bitfield_insert": FaultDomain(
        "at 64 bits and where the result is undefined",
        lambda call: logic.truth(call.size == 64) | call.result.undefined,
    ),
    "fadd fsub": FaultDomain("at 32 bits toward zero", lambda call: logic.truth(call.size == 32 and 32 in call.rtz)),
    "iadd_sat isub_sat uadd_sat uadd_carry": FaultDomain("on overflow below 32 bits", _narrow_overflow),
    "udot_4x8_uadd_sat": FaultDomain(
        "where the accumulator's top bit is set", lambda call: bv.slt(call.sources[2][0], 0)
    ),
    "pack_uvec4_to_uint": FaultDomain(
        "where a component is above 255", lambda call: logic.any_of(bv.ult(255, x) for x in call.sources[0])
    ),
    "fisnormal": FaultDomain(
        "on an fp16 denormal",
        lambda call: logic.truth(call.size == 16) & fp.is_subnormal(fp.from_bits(call.sources[0][0])),
    ),
    "cube_amd": FaultDomain("on NaN", lambda call: _any_nan(call.sources[0])),
    "pack_2x16_to_unorm_2x8_v3d": FaultDomain("on NaN", lambda call: _any_nan(words.split(call.sources[0][0], 16))),
    "extr_agx": FaultDomain("at a count of 32 or more", lambda call: bv.ule(32, call.sources[3][0])),
}
FAULT_DOMAINS = {name: domain for names, domain in _BY_NAMES.items() for name in names.split()}
