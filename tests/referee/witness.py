"""A refutation in plain text."""

from tests.referee.shader import EXACT, FLOAT_SIZES, IDENTITY, INF, NAN, SIGNED_ZERO, as_float

_CONTROLS = {"exact": EXACT, "sz": SIGNED_ZERO, "inf": INF, "nan": NAN}


def number(pattern, bits):
    return f"{pattern:#x} ({as_float(pattern, bits)!r})" if bits in FLOAT_SIZES else hex(pattern)


def _expression(value, swizzle):
    if value.opcode == "constant" and value.components == 1:
        return hex(value.constants[0])
    text = value.name or str(value.constants)
    if value.sources:
        controls = ",".join(name for name, flag in _CONTROLS.items() if value.controls & flag)
        operands = ", ".join(_expression(*source) for source in value.sources)
        text = f"{value.opcode}@{value.bits}{f'[{controls}]' * bool(controls)}({operands})"
    if swizzle == IDENTITY[: value.components]:
        return text
    return f"{text}.{''.join('xyzwefghijklmnop'[lane] for lane in swizzle)}"


def describe(root, after, mode, operands, difference):
    lines = [f"before: {_expression(root, IDENTITY[: root.components])}", f"after:  {_expression(*after)}", str(mode)]
    lines += [f"{value.name} = {', '.join(number(x, value.bits) for x in lanes)}" for value, lanes in operands.items()]
    return "\n".join([*lines, difference])
