"""Compares an opcode with Mesa's folder. Run it where Mesa is loaded."""

from dataclasses import replace

import numpy as np

from nirverify.semantics.dialect import Dialect
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.opcodes.faults import FAULTS
from tests.support.folder_faults import DEVIATIONS, UNPOISONED
from tests.support.opcode_cases import as_floats, cases

DIALECT = Dialect.of((26, 2))

LIBM = ("fsin", "fcos", "fexp2", "flog2", "fpow")
"""Opcodes whose names start so may be one unit in the last place from libm. All others must agree in every bit."""


def _alike(opcode, width, ours, theirs):
    """Which NaN an operation yields is open, also where its type is an integer."""
    if opcode.output.base == "float":
        close = np.maximum(ours, theirs) - np.minimum(ours, theirs) <= opcode.name.startswith(LIBM)
        return close | np.isnan(as_floats(ours, width)) & np.isnan(as_floats(theirs, width))
    if opcode.name.startswith(("f2bf", "bfdot", "bfmul", "bffma", "pack_half")):
        infinity = 0x7C00 if "half" in opcode.name else 0x7F80
        halves = [(ours >> low & 0xFFFF, theirs >> low & 0xFFFF) for low in (0, 16)]
        return np.all([(a == b) | (a & 0x7FFF > infinity) & (b & 0x7FFF > infinity) for a, b in halves], 0)
    return ours == theirs


def _expected(mesa, case, touched):
    name = case.opcode.name
    bits, undefined = mesa.fold_lanes(name, case.size, case.sources, case.mode)
    folded, poison = bits.copy(), undefined.copy()
    for key, deviation in DEVIATIONS.items():
        where = np.broadcast_to(name in FAULTS[key].opcodes.split() and deviation.where(case), len(bits))
        if where.any():
            right = deviation.instead(mesa, case._replace(sources=[source[where] for source in case.sources]))
            right, flags = right if isinstance(right, tuple) else (right, np.zeros(len(right), bool))
            bits[where], undefined[where] = right.reshape(len(right), -1), flags[:, None]
            if not (_alike(case.opcode, case.result_width, bits, folded) & (undefined == poison))[where].all():
                touched.add(key)
    if name in UNPOISONED:
        undefined |= UNPOISONED[name](case)[:, None]
    return bits, undefined, poison


def compare(mesa, name, meaning_of=None):
    """The differences, the faults that showed, and the number of inputs. `meaning_of` swaps in a wrong meaning."""
    opcode = replace(opcodes_of(DIALECT)[name], meaning=opcodes_of(DIALECT)[meaning_of or name].meaning)
    differences, touched, count = [], set(), 0
    for case in cases(opcode):
        bits, undefined = case.ours(DIALECT)
        with np.errstate(all="ignore"):
            right, right_undefined, poison = _expected(mesa, case, touched)
        alike = _alike(case.opcode, case.result_width, bits, right) | undefined & ~poison
        wrong = np.flatnonzero(~(alike & (undefined == right_undefined)).all(1))
        differences += [
            f"{case.describe(lane)}: {list(map(hex, bits[lane]))} {undefined[lane, 0]}, "
            f"not {list(map(hex, right[lane]))} {right_undefined[lane, 0]}; {len(wrong)} such"
            for lane in wrong[:1]
        ]
        count += len(bits)
    return differences, touched, count
