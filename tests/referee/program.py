"""Both shaders as one list of scalar steps, which fold.c runs."""

import re
from array import array
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from tests.referee.modes import FLUSH, KEEP, RTNE, RTZ, bit
from tests.referee.shader import PRESERVE, SIGNED_ZERO

Kind = IntEnum(
    "Kind",
    "INPUT CONSTANT PLAIN SELECT OTHER_SELECT DIVISION EXTRACT FIELD FLOAT_TO_INT SUM LDEXP SIGN POWER "
    "SMALL_FLOAT RESIZE INT_TO_FLOAT FLOAT_MP INT_MP NO_WRAP WHOLE",
    start=0,
)
BEFORE, UNROUNDED, KEEPS_NAN, FOLDED, MAY_OVERFLOW, FIXED_SIZE = 8, 16, 32, 64, 128, 256
PRESERVING = 512  # run as if it had every control
COMPOUND, IN_MARKED_PART = 1024, 2048
AS_FLOAT, FLUSHED, EITHER_ZERO = 1, 2, 4
EXCUSED, AGREES, DIFFERS, POISON = range(4)

_KINDS = {
    Kind.SELECT: r"bcsel|b32csel",
    Kind.OTHER_SELECT: r".*csel.*",
    Kind.DIVISION: r"[iu]div|[iu]mod|irem",
    Kind.EXTRACT: r"(extract|insert)_[iu]\d+",
    Kind.FIELD: r"[iu]bitfield_extract|bitfield_insert",
    Kind.FLOAT_TO_INT: r"f2[iu](\d+|mp)|udiv_aligned_4|.*_relaxed|udot_2x16_uadd_sat",
    Kind.SUM: r"fadd|fsub|ffma.*",
    Kind.LDEXP: r"ldexp",
    Kind.SIGN: r"fsign",
    Kind.POWER: r"fpow",
    Kind.SMALL_FLOAT: r".*(half|norm_|bf2f|f2bf|e4m3|e5m2).*",
    Kind.RESIZE: r"f2f\d+.*|fquantize2f16",
    Kind.INT_TO_FLOAT: r"[iu]2f\d+",
    Kind.FLOAT_MP: r"f2fmp",
    Kind.WHOLE: r"ffloor|fceil|ftrunc|fround_even",
    Kind.INT_MP: r"[iu]2[fi]mp",
}
_COMPOUND = r"fdot.*|fdph.*|fsum\d|flrp|fmod|frem|ffract"
# Where the folder is known to be wrong, or silent about what is undefined.
_FAULTY = re.compile(
    r"(amul|.*_agx|.*_etna|.*_v3d|.*_mdg|.*_pco|bf(dot|fma|mul).*|.*dot\d_fadd|cube_amd|imadsh_mix16|ldexp16_pan"
    r"|f2[iu]32_rtne|f2[iu]1|bcsel_pan)@.*"
    rf"|({_COMPOUND}|ffma|ffma_weak|fisnormal)@16.*|({_COMPOUND})@.*(flush|rtz).*"
    r"|(fmod|frem|pack_.norm_2x16|fexp2|flog2|f(sin|cos)_.*|[iu]bitfield_extract|bitfield_insert|f2f16_r(tz|u|d))@64.*"
    r"|([iu]2f(32|64)|ldexp|.*pack_.norm.*|fmadz?|ffma_weak)@.*rtz|f2f16@64.*rtz|ufind_msb_rev@(1|8|16|64)\b.*"
    r"|(ishl|ushr|uro[lr]|sh.._ir3|.*_sat|uadd_carry)@1\b.*"
)
_NARROWING = re.compile(r"f2f(16|32|mp)|[iu]2f16|pack_half_2x16(_split)?")


class FolderFault(Exception):
    """The folder cannot be trusted with this opcode at this size and in this mode."""


class Step(NamedTuple):
    opcode: str
    bits: int
    operands: tuple  # indices of steps
    detail: int  # an input's row, or a constant's bits


@cache
def kind_of(opcode):
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, opcode)), Kind.PLAIN)


def float_sizes(info, value):
    """Of an instruction's sources and result."""
    sizes = {source.bits for (source, _), kind in zip(value.sources, info.inputs, strict=True) if kind.base == "float"}
    return sizes | {value.bits} if info.output.base == "float" else sizes


@cache
def _is_faulty(opcode, size, flushes, rtz):
    return bool(_FAULTY.fullmatch(f"{opcode}@{size}{' flush' * flushes}{' rtz' * rtz}"))


def _folder_modes(value, size, sizes, mode, flags):
    """The modes in which to fold: all that the search may meet, and the hardware's for the replacement."""
    opcode = value.opcode
    if "half" in opcode or opcode == "fquantize2f16":
        sizes = sizes | {16}
    options = [bit(FLUSH, x) for x in sizes if mode.leaves_open(x, KEEP, FLUSH)]
    flushes = sum(options)  # each value may be flushed on its own, so a folded one tells nothing new
    if sizes and _NARROWING.fullmatch(opcode):
        narrow = 32 if opcode == "f2f32" else 16
        if size > narrow and mode.leaves_open(narrow, RTNE, RTZ) and (flags & BEFORE or "2f" in opcode):
            options.append(bit(RTZ, narrow))
    actual = mode.asked | mode.chosen & (flushes if flags & FOLDED else sum(options))
    if _is_faulty(opcode, size, *(any(actual & bit(request, x) for x in sizes) for request in (FLUSH, RTZ))):
        raise FolderFault(opcode)
    if not flags & BEFORE:
        return [actual]
    modes = [mode.asked]
    for option in options:
        modes += [known | option for known in modes]
    return modes


class Program:
    """`flags` has those of each instruction."""

    def __init__(self, library, mode, rows, flags, before, after):
        self._library, self._mode, self._rows, self._flags = library, mode, rows, flags
        self._code, self._known, self.steps = array("Q"), {}, []
        self._bits = before.bits
        replacement, swizzle = after
        self.roots = [
            (self._step(before, lane), self._step(replacement, swizzle[lane])) for lane in range(len(swizzle))
        ]

    def _step(self, value, lane):
        if (value, lane) not in self._known:
            if value.opcode == "mov" or value.opcode.startswith("vec"):
                index, position = (0, lane) if value.opcode == "mov" else (lane, 0)
                source, swizzle = value.sources[index]
                return self._step(source, swizzle[position])
            if value.sources:
                step = self._instruction(value, lane)
            else:
                is_input = value.opcode == "input"
                step = Step(
                    value.opcode, value.bits, (), self._rows[value] + lane if is_input else value.constants[lane]
                )
                self._code.extend((Kind.INPUT if is_input else Kind.CONSTANT, step.detail, 0, 0, 0, 0, 0, 0, 0))
            self._known[value, lane] = len(self.steps)
            self.steps.append(step)
        return self._known[value, lane]

    def _instruction(self, value, lane):
        opcodes = self._library.opcodes
        info, kind, flags = opcodes[value.opcode], kind_of(value.opcode), self._flags.get(value, 0)
        operands, size = [], 0 if info.output.bits else value.bits
        for index, ((source, swizzle), operand) in enumerate(zip(value.sources, info.inputs, strict=True)):
            size = size or (0 if operand.bits else source.bits)
            traits = source.bits, operand.base == "float", operand.base == "bool"
            for position, read in enumerate(swizzle if operand.components else swizzle[lane : lane + 1]):
                operands += self._step(source, read), index, position, *traits
        size = size or 32
        if value.no_wrap:
            if value.opcode not in ("iadd", "isub", "imul") or value.bits == 1:
                raise FolderFault(value.opcode)
            kind = Kind.NO_WRAP
        flags |= FIXED_SIZE * bool(info.output.bits)
        flags |= COMPOUND * bool(re.fullmatch(rf"{_COMPOUND}|fmadz?|ffma_weak", value.opcode))
        if not flags & (FOLDED | PRESERVING):
            flags |= info.controls & ~value.controls & PRESERVE
        if flags & UNROUNDED and flags & BEFORE:
            flags |= SIGNED_ZERO
        forms = ("ffma", "fmad") if value.opcode == "ffma_weak" and not flags & FOLDED else (value.opcode,)
        modes = _folder_modes(value, size, float_sizes(info, value), self._mode, flags)
        variants = [x for mode in modes for form in forms for x in (opcodes[form].index, mode)]
        part = (16 if value.opcode.endswith("16") else 8) if kind is Kind.EXTRACT else 0
        component = lane if info.output.components else 0
        self._code.extend((kind, part, size, value.bits, info.output.base == "float", component, flags))
        self._code.extend((len(operands) // 6, len(variants) // 2, *operands, *variants))
        return Step(value.opcode, value.bits, tuple(operands[::6]), 0)

    def run(self, inputs, view, visible):
        """For each column of `inputs`: the outcome, a lane, and that lane's value before and after."""
        inputs, roots = np.ascontiguousarray(inputs), array("Q", [step for pair in self.roots for step in pair])
        found = np.empty((inputs.shape[1], 4), np.uint64)
        self._library.compare(
            *(self._code.buffer_info()[0], len(self.steps), roots.buffer_info()[0], len(self.roots)),
            *(self._bits, view, visible, inputs.ctypes.data, len(found), found.ctypes.data),
        )
        return found
