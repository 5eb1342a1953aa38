"""What is known of the shaders that reach a rule, beyond what its own text tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from nirverify.semantics.machine import DEFAULT_MODE, FloatMode

Path = tuple[int, ...]
"""Source indices from the root of a search."""


class Taken(NamedTuple):
    """The matches that an earlier rule gets first: those that pass all of these tests, in every component."""

    sizes: tuple[tuple[Path, tuple[int, ...]], ...]
    literals: tuple[tuple[Path, tuple[tuple[int, int], ...]], ...] = ()  # each size with an encoding that matches
    conditions: tuple[tuple[Path, str, bool], ...] = ()  # of constants; with whether the source is read whole
    marks: tuple[str, ...] = ()  # of nsz, nnan and ninf: no matched instruction has the control that refuses them

    @property
    def tests_values(self) -> bool:
        return bool(self.literals or self.conditions)


@dataclass(frozen=True)
class Fact:
    """All but `backend` only weaken the claim. Patterns are kept as text, since each dialect reads them anew."""

    name: str
    scalar: bool = False
    no_integers: tuple[int, ...] = ()  # bit sizes
    no_floats: tuple[int, ...] = ()
    no_values: tuple[str, ...] = ()  # of nan, infinity, negative-zero and denormal
    no_modes: FloatMode = DEFAULT_MODE
    never_asked: FloatMode = DEFAULT_MODE  # the hardware may still work so of its own accord
    nearest_unless_asked: bool = False
    ignores_controls: bool = False  # nothing later makes use of a float control that a replacement lacks
    no_disclaimed_values: bool = False  # an instruction that does not preserve NaN or infinity meets none
    keeps_literal_zeros: bool = False  # nothing later makes -0 of an operand that is the constant +0
    assume: tuple[str, ...] = ()  # (search, a boolean that is true wherever it occurs)
    only_where_used: bool = False  # what is assumed need not hold in the arm that a select leaves aside
    backend: tuple[str, ...] = ()  # (an opcode on variables, what it computes in a replacement)
    may_be: tuple[str, ...] = ()  # (an opcode on variables, what else it may compute in a search)
    extra_error: float = 0  # absolute; by which a loose operation may miss Vulkan's bound
    taken: Taken | None = None

    @property
    def speaks_of_controls(self) -> bool:
        """Whether it can spare a replacement its marks."""
        stated = self.ignores_controls or self.no_disclaimed_values or self.keeps_literal_zeros
        return stated or bool(self.taken and self.taken.marks)


# nir_lower_explicit_io zero-extends an amul only for an index that is in bounds, and no buffer has 2^31 bytes.
# Elsewhere an index may be negative.
_WIDE_SUM = "('iadd', ('i2i64', c), ('i2i64', ('imul', a, b)))"
ADDRESS_OFFSETS = Fact(
    "a zero-extended amul is an offset into a buffer",
    assume=(
        "(('u2u64', ('amul', 'a@32', b)), ('iand', ('ige', a, 0), ('ige', b, 0)))",
        f"(('u2u64', ('iadd', ('amul', 'a@32', b), c)), ('ult', {_WIDE_SUM}, 0x80000000))",
    ),
    only_where_used=True,
)
