"""The float modes and the open choices under which opcodes run."""

from __future__ import annotations

from dataclasses import dataclass

from nirverify.errors import InputError
from nirverify.semantics.dialect import Dialect
from nirverify.terms import BOOL, Sort, Term, core, fp, logic

FLOAT_SIZES = (16, 32, 64)
FLUSHES = {size: core.var(f"flush{size}", BOOL) for size in FLOAT_SIZES}
TOWARD_ZERO = {size: core.var(f"rtz{size}", BOOL) for size in FLOAT_SIZES}
# The two above say what the hardware does, and these what the shader asked for where that is not plain from them.
FLUSHES_UNASKED = {size: core.var(f"flush_unasked{size}", BOOL) for size in FLOAT_SIZES}
ASKS_TO_PRESERVE = {size: core.var(f"denorm_preserve{size}", BOOL) for size in FLOAT_SIZES}
ASKS_FOR_NEAREST = {size: core.var(f"rtne{size}", BOOL) for size in FLOAT_SIZES}
_FLUSH, _RTZ = "denorm_flush_to_zero_fp", "rounding_mode_rtz_fp"


@dataclass(frozen=True)
class FloatMode:
    """The bit sizes at which denormals are flushed, and those that round toward zero."""

    flush: frozenset[int] = frozenset()
    rtz: frozenset[int] = frozenset()

    @classmethod
    def parse(cls, text: str) -> FloatMode:
        """The inverse of `str`."""
        names = {name.strip().lower() for name in text.split(",")} - {"default"}
        sizes = [frozenset(size for size in FLOAT_SIZES if f"{prefix}{size}" in names) for prefix in (_FLUSH, _RTZ)]
        if len(names) != sum(map(len, sizes)):
            raise InputError(f"{text!r} is not a float mode such as 'default' or '{_FLUSH}32,{_RTZ}16'")
        return cls(*sizes)

    def as_terms(self) -> dict[Term, Term]:
        """The value of each mode variable."""
        return {
            variables[size]: logic.truth(size in chosen)
            for variables, chosen in ((FLUSHES, self.flush), (TOWARD_ZERO, self.rtz))
            for size in FLOAT_SIZES
        }

    def __str__(self) -> str:
        names = [f"{_FLUSH}{size}" for size in sorted(self.flush)]
        names += [f"{_RTZ}{size}" for size in sorted(self.rtz)]
        return ",".join(names) or "default"


DEFAULT_MODE = FloatMode()
MODE_VARIABLES = frozenset(DEFAULT_MODE.as_terms())


class Machine:
    """Runs in one float mode, or with `mode=None` in all of them, through FLUSHES and TOWARD_ZERO.

    It settles every choice as Mesa's constant folder does. `OpenMachine` leaves them open.
    """

    over_reals = False
    tracks_poison = False  # otherwise a result that Mesa flags as poison is just undefined
    keeps_literal_zeros = False  # otherwise nsz may flip an operand that is the constant +0

    def __init__(self, dialect: Dialect, mode: FloatMode | None = DEFAULT_MODE) -> None:
        self.dialect = dialect
        self.mode = mode

    def flushes(self, size: int) -> Term:
        return FLUSHES[size] if self.mode is None else logic.truth(size in self.mode.flush)

    def rounding(self, size: int) -> Term:
        toward_zero = TOWARD_ZERO[size] if self.mode is None else logic.truth(size in self.mode.rtz)
        return logic.ite(toward_zero, fp.RTZ, fp.RNE)

    def narrowing(self, size: int) -> Term:
        """How a conversion from a wider type rounds."""
        return self.rounding(size)

    def hardware(self, name: str, *operands: Term) -> Term:
        return fp.hardware(name, self.rounding(operands[0].width), *operands)

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        """Any value of the sort; the same one for the same label and operands. Zero is the folder's choice."""
        return logic.FALSE if sort == BOOL else core.const(sort, 0)

    def undefined(self, label: str, condition: Term, folded: Term, operands: tuple[Term, ...]) -> Term:
        """The bits of a result that may be anything where the condition holds."""
        return folded
