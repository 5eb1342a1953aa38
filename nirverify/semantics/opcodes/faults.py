"""Where Mesa's C does not compute what an opcode stands for. We keep the intended meaning."""

from __future__ import annotations

from typing import NamedTuple

from nirverify.semantics.dialect import Version
from nirverify.semantics.opcodes.registry import STILL_THERE, UNDATED


class Fault(NamedTuple):
    """`example` reads "opcode@size source, source [mode]", in hexadecimal, with spaces between components."""

    opcodes: str
    description: str
    example: str
    intended: str
    until: Version = STILL_THERE


def _each(pattern: str, *parts: object) -> str:
    return " ".join(pattern.format(part) for part in parts)


_COUNTS = (2, 3, 4, 5, 8, 16)

FAULTS = {
    "wide steps": Fault(
        f"{_each('fdot{0} fdot{0}_replicated', *_COUNTS)} fdph fdph_replicated fsum2 fsum3 fsum4 flrp fmod frem ffract "
        "cube_amd f16dot2_fadd bfdot2_fadd e4m3fn_dot4_fadd e5m2_dot4_fadd e4m3fn_e5m2_dot4_fadd",
        "steps are 32 bits wide for fp16, are not flushed, and round to nearest in every mode",
        "fsum3@16 7bff 3800 fbff",
        "0",
    ),
    "single steps": Fault(
        "fmod frem f16dot2_fadd pack_snorm_2x16 pack_unorm_2x16 fexp2 flog2 fsin_agx fsin_mdg fcos_mdg "
        "fsin_normalized_2_pi fcos_normalized_2_pi fsin_amd fcos_amd",
        "a step is in single precision at 64 bits",
        "frem@64 3fefffffffffffff, 3fe0000000000000",
        "3fdffffffffffffe",
    ),
    "ignores rtz": Fault(
        "i2f32 i2f64 u2f32 u2f64 ldexp "
        + _each("pack_{0} unpack_{0}", "snorm_2x16", "unorm_2x16", "snorm_4x8", "unorm_4x8"),
        "rounds to nearest in every mode",
        "u2f32@32 ffffffff [rtz32]",
        "4f7fffff",
    ),
    "rtz through double": Fault(
        "fadd fsub fmad",
        "a 32-bit sum toward zero is first rounded to the nearest double",
        "fsub@32 7f7fffff, 3f000000 [rtz32]",
        "7f7ffffe",
    ),
    "rtz zero sign": Fault(
        "fadd fsub fmad ffma ffma_weak ffmaz",
        "the software sum toward zero can give an exact zero the wrong sign",
        "fsub@64 0, 0 [rtz64]",
        "0",
    ),
    "half fma": Fault("ffma ffma_weak", "fp16 is rounded to 32 bits first", "ffma@16 3580, 5a78, 2", "5473"),
    "adds twice": Fault(
        "fmadz", "toward zero, the addend is added twice", "fmadz@32 3f000000, 3f000000, 3f000000 [rtz32]", "3f400000"
    ),
    "half through single": Fault(
        "f2f16 f2f16_rtz f2f16_ru f2f16_rd",
        "a directed rounding of a double first rounds to the nearest single",
        "f2f16_rtz@64 7fefffffffffffff",
        "7bff",
    ),
    "signalling NaN": Fault(
        "fmin fmax fpow fsat fsat_signed fclamp_pos f2u8_sat f2u16_sat f2u32_sat",
        "a signalling 64-bit NaN beats a number",
        "fsat@64 7ff0000000000001",
        "0",
    ),
    "ldexp specials": Fault(
        "ldexp ldexp16_pan", "infinite and NaN results become zero", "ldexp@32 7f800000, 0", "7f800000"
    ),
    "half denormal": Fault("fisnormal", "an fp16 denormal counts as normal", "fisnormal@16 1", "0"),
    "numeric result": Fault(
        "b32fcsel_mdg unorm2f_16_v3d snorm2f_16_v3d",
        "the float result is converted to an integer, not passed on as bits",
        "unorm2f_16_v3d@32 ffff",
        "3f800000",
    ),
    "bfloat sums": Fault(
        _each("bfdot{}", *_COUNTS),
        "partial sums are read back as bit patterns",
        "bfdot2@32 3f80 3f80, 3f80 3f80",
        "4000",
    ),
    "lost product": Fault(
        "imadsh_mix16",
        "the product is lost (until 24.2, it takes the wrong halves)",
        "imadsh_mix16@32 1, 10000, 0",
        "10000",
    ),
    "sign spills": Fault(
        "pack_2x16_to_snorm_2x8_v3d",
        "a negative low half overwrites the high half",
        "pack_2x16_to_snorm_2x8_v3d@32 bc00",
        "ff81",
    ),
    "32-bit fields": Fault(
        "ubitfield_extract ibitfield_extract bitfield_insert bitfield_insert_etna",
        "64-bit values pass through 32-bit temporaries",
        "ubitfield_extract@64 100000000, 0, 21",
        "100000000",
    ),
    "range wraps": Fault(
        "ubitfield_extract ibitfield_extract bitfield_insert extract_u8 extract_i8 extract_u16 extract_i16 insert_u8 "
        "insert_u16",
        "the range test overflows, so a huge index or offset is not poison",
        "extract_u8@32 1, 20000000",
        "undefined",
    ),
    "full field": Fault("extr_agx", "a count of 32 shifts by 32", "extr_agx@32 1, 0, 0, 20", "1"),
    "scan from bit 31": Fault("ufind_msb_rev", "counts from bit 31 at every size", "ufind_msb_rev@64 1", "3f"),
    "1-bit shifts": Fault(
        "ishl ushr urol uror shlm_ir3 shlg_ir3 shrm_ir3 shrg_ir3",
        "a 1-bit value is shifted as a byte",
        "ushr@1 1, 1",
        "1",
    ),
    "1-bit overflow": Fault(
        "iadd_sat isub_sat uadd_sat uadd_carry", "1-bit overflow is missed", "uadd_sat@1 1, 1", "1"
    ),
    "narrow overflow": Fault(
        "iadd_sat isub_sat uadd_sat uadd_carry",
        "8- and 16-bit overflow is missed, and wider signed overflow is undefined in C",
        "uadd_sat@8 ff, 1",
        "ff",
        UNDATED,
    ),
    "second half": Fault(
        "unpack_snorm_2x16 unpack_unorm_2x16", "y is always 0", "unpack_unorm_2x16@32 ffff0000", "0 3f800000", UNDATED
    ),
    "signed accumulator": Fault(
        "udot_4x8_uadd_sat udot_2x16_uadd_sat",
        "the accumulator is sign-extended",
        "udot_4x8_uadd_sat@32 0, 0, 80000000",
        "80000000",
        UNDATED,
    ),
    "numeric extreme": Fault(
        "fmin_agx fmax_agx",
        "the float result is converted to an integer",
        "fmax_agx@32 3f800000, 0",
        "3f800000",
        (26, 1),
    ),
    "unmasked bytes": Fault(
        "pack_uvec4_to_uint", "components are not masked", "pack_uvec4_to_uint@32 100 0 0 0", "0", UNDATED
    ),
    "quantize through single": Fault(
        "fquantize2f16",
        "a double is rounded to a single first",
        "fquantize2f16@64 3ff0020000000001",
        "3ff0040000000000",
        UNDATED,
    ),
    "single extremes": Fault(
        "fmin fmax", "doubles are rounded to singles", "fmax@64 3ff0000000000001, 0", "3ff0000000000001", (19, 3)
    ),
    "single extremes of three": Fault(
        "fmin3 fmax3 fmed3",
        "doubles are rounded to singles",
        "fmax3@64 3ff0000000000001, 0, 0",
        "3ff0000000000001",
        (20, 3),
    ),
    "second half float": Fault(
        "unpack_half_2x16 unpack_half_2x16_flush_to_zero",
        "y is always 0",
        "unpack_half_2x16@32 3c000000",
        "0 3f800000",
        (24, 2),
    ),
    "power precision": Fault(
        "fpow",
        "doubles are raised as singles",
        "fpow@64 3ff0000000000001, 3ff0000000000000",
        "3ff0000000000001",
        (23, 2),
    ),
    "last quarter": Fault("unpack_64_4x16", "w is always 0", "unpack_64_4x16@32 1000000000000", "0 0 0 1", (23, 2)),
    "field shift": Fault(
        "ibitfield_extract", "the field is shifted back by its offset", "ibitfield_extract@32 1, 0, 2", "1", (22, 0)
    ),
    "insert shift": Fault(
        "bitfield_insert", "the insert is shifted by its count", "bitfield_insert@32 0, 1, 0, 1", "1", (17, 4)
    ),
    "rounding halves": Fault("irhadd urhadd", "half the difference is added", "urhadd@32 0, 2", "1", (21, 2)),
}

# These show in the text of the C, and have no example that a folder gets wrong.
_FAULTS_IN_TEXT = {
    "f2i1 f2u1": "the cast is to 8 bits, so it has a value outside the 1-bit range",
    "cube_amd cube_r600 cube_face_index cube_face_index_amd": "a result is left unset for NaN",
    "f2f16 f2f16_rtne f2f16_rtz f2fmp": "in older trees, the cast goes through the nearest single and half",
    "pack_2x16_to_unorm_2x8_v3d pack_2x16_to_snorm_2x8_v3d": "NaN is cast to an integer",
    "amul imadshl_agx imsubshl_agx ilea_agx ulea_agx isub_sat_intel extr_agx bitfield_insert_etna": (
        "where it is undefined, only a comment says so"
    ),
}


def _by_opcode() -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for names, description in [*(fault[:2] for fault in FAULTS.values()), *_FAULTS_IN_TEXT.items()]:
        for name in names.split():
            found.setdefault(name, []).append(description)
    return {name: "; ".join(descriptions) for name, descriptions in found.items()}


C_FAULTS = _by_opcode()
"""What is wrong with each faulty opcode's C, in any release."""


class FalseProperty(NamedTuple):
    description: str
    until: Version = STILL_THERE


FALSE_PROPERTIES = {
    (opcode, declared): fault
    for opcodes, declared, fault in (
        ("fmin_agx fmax_agx", "2src_commutative", FalseProperty("of two zeros or two NaNs, the order picks one")),
        (
            "amul",
            "associative",
            FalseProperty("one grouping can overflow, which is undefined, where the other does not"),
        ),
        ("umul_unorm_4x8_vc4", "associative", FalseProperty("each product is rounded down")),
        ("fadd fmul fmulz bfmul", "associative", FalseProperty("only over the reals", (25, 3))),
        ("imad", "associative", FalseProperty("the addend is multiplied in one grouping", (25, 3))),
        (
            "imul24 umul24 imul24_relaxed umul24_relaxed",
            "associative",
            FalseProperty("a product can exceed 24 bits", (25, 3)),
        ),
    )
    for opcode in opcodes.split()
}
"""By opcode and property: what Mesa declares, and the opcode's meaning does not bear out."""
