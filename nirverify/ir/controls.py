"""The float controls that a shader's header declares."""

from __future__ import annotations

from nirverify.errors import InputError
from nirverify.ir.instruction import PRESERVE_INF, PRESERVE_NAN, PRESERVE_SZ
from nirverify.ir.shader import Shader
from nirverify.semantics.machine import FLOAT_SIZES, FloatMode

# Mesa's enum float_controls from each release on. A control takes three bits, one for each float size.
_LAYOUTS = (
    ((26, 0), ("denorm_preserve", "flush", "rte", "rtz")),
    ((24, 1), ("sz", "inf", "nan", "denorm_preserve", "flush", "rte", "rtz")),
    ((23, 3), ("denorm_preserve", "flush", "sz", "inf", "nan", "rte", "rtz")),
    ((0, 0), ("denorm_preserve", "flush", "sz inf nan", "rte", "rtz")),
)
_PRESERVE_FLAGS = {"sz": PRESERVE_SZ, "inf": PRESERVE_INF, "nan": PRESERVE_NAN}


def controlled_sizes(shader: Shader, control: str) -> frozenset[int]:
    """The bit sizes at which one of the controls named in the layouts is on."""
    text = shader.info.get("float_controls_execution_mode", "0")
    try:
        word = int(text, 16)
    except ValueError:
        raise InputError(f"float_controls_execution_mode is {text!r}, not a hex number", shader.place) from None
    layout = next(layout for since, layout in _LAYOUTS if shader.dialect.version >= since)
    return frozenset(
        size
        for group, names in enumerate(layout)
        if control in names.split()
        for offset, size in enumerate(FLOAT_SIZES)
        if word >> (3 * group + offset) & 1
    )


def float_mode(shader: Shader) -> FloatMode:
    return FloatMode(controlled_sizes(shader, "flush"), controlled_sizes(shader, "rtz"))


def preserved(shader: Shader) -> dict[int, int]:
    """For each float size, the PRESERVE flags that hold of the whole shader. Mesa 26 has them on instructions only."""
    return {
        size: sum(flag for control, flag in _PRESERVE_FLAGS.items() if size in controlled_sizes(shader, control))
        for size in FLOAT_SIZES
    }
