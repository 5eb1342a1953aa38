"""The float controls that a shader's header declares."""

from __future__ import annotations

from functools import lru_cache

from nirverify.errors import InputError
from nirverify.ir.instruction import PRESERVE_INF, PRESERVE_NAN, PRESERVE_SZ
from nirverify.ir.shader import Shader
from nirverify.semantics.dialect import Version
from nirverify.semantics.machine import FLOAT_SIZES, FloatMode

CONTROL_WORD = "float_controls_execution_mode"

# Mesa's enum float_controls from each release on. A control takes three bits, one for each float size.
_LAYOUTS = (
    ((26, 0), ("denorm_preserve", "flush", "rte", "rtz")),
    ((24, 2), ("sz", "inf", "nan", "denorm_preserve", "flush", "rte", "rtz")),
    ((23, 3), ("denorm_preserve", "flush", "sz", "inf", "nan", "rte", "rtz")),
    ((0, 0), ("denorm_preserve", "flush", "sz inf nan", "rte", "rtz")),
)
_PRESERVE_FLAGS = {"sz": PRESERVE_SZ, "inf": PRESERVE_INF, "nan": PRESERVE_NAN}


def control_word(shader: Shader) -> int:
    text = shader.info.get(CONTROL_WORD, "0")
    try:
        return int(text, 16)
    except ValueError:
        raise InputError(f"{CONTROL_WORD} is {text!r}, not a hex number", shader.place) from None


def _layout(release: Version) -> tuple[str, ...]:
    return next(layout for since, layout in _LAYOUTS if release >= since)


def fits(word: int, release: Version) -> bool:
    """Whether the release has a meaning for each bit that is set."""
    return not word >> 3 * len(_layout(release))


@lru_cache(maxsize=1024)
def decoded(word: int, release: Version) -> frozenset[tuple[str, int]]:
    """Each control that is on, with its bit size."""
    return frozenset(
        (control, size)
        for group, names in enumerate(_layout(release))
        for control in names.split()
        for offset, size in enumerate(FLOAT_SIZES)
        if word >> (3 * group + offset) & 1
    )


def controlled_sizes(shader: Shader, control: str) -> frozenset[int]:
    """The bit sizes at which one of the controls named in the layouts is on."""
    return frozenset(size for name, size in decoded(control_word(shader), shader.dialect.version) if name == control)


def float_mode(shader: Shader) -> FloatMode:
    return FloatMode(controlled_sizes(shader, "flush"), controlled_sizes(shader, "rtz"))


def preserved(shader: Shader) -> dict[int, int]:
    """For each float size, the PRESERVE flags that hold of the whole shader. Mesa 26 has them on instructions only."""
    return {
        size: sum(flag for control, flag in _PRESERVE_FLAGS.items() if size in controlled_sizes(shader, control))
        for size in FLOAT_SIZES
    }
