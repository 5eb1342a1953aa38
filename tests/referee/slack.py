"""What `~`, `contract` and a lowering allow, as flags on the instructions of both shaders.

An instruction that may be inexact is only run on inputs where it happens not to round. There its result is the real
one, so the two shaders must agree, while everything around it rounds and flushes as usual.
"""

import math
import re
from typing import NamedTuple

from nirverify.rules.tree import Variable
from tests.referee.program import BEFORE, FOLDED, IN_MARKED_PART, KEEPS_NAN, MAY_OVERFLOW, UNROUNDED, float_sizes
from tests.referee.shader import EXACT, NO_CONTRACT, as_float, values_under

_HARDWARE = re.compile(r"frcp|frsq|fsqrt|fdiv|fexp2|flog2|fpow|fsin.*|fcos.*")
_LOOSE = re.compile(rf"{_HARDWARE.pattern}|flrp|fdot.*|fdph.*|fsum\d|fmod|frem|ffract|ffma.*|fmadz?|.*pack_.norm.*")
_FOLLOWS_MARKS = re.compile(r"(f(lt|ge|eq|ne)[uo]?(32)?|s(lt|ge|eq|ne)|fmin|fmax)")
_UNFUSED = re.compile(r"fadd|fsub|fmul|fneg|f2f\d+")


class Slack(NamedTuple):
    flags: dict  # by instruction
    inputs: frozenset  # those that inexact instructions read
    whole: bool  # the root is inexact
    keeps_nan: bool
    reason: str  # for the witness


def is_lowering(rule):
    operands = rule.search.sources
    names = {x.name for x in operands if isinstance(x, Variable) and not x.constant and not x.condition}
    in_driver = rule.pass_name and not rule.pass_name.startswith("nir_opt_algebraic")
    asked_for = in_driver or "options->" in (rule.condition or "")
    plain = len(names) == len(operands) and not rule.search.conditions
    return bool(asked_for and plain)


def _inputs_under(value):
    return {x for x in values_under(value) if x.opcode == "input"}


def _only_scales(value):
    """A product with a power of two rounds only out of range, which does not count."""
    factors = [as_float(x.constants[0], x.bits) for x, _ in value.sources if x.opcode == "constant"]
    return value.opcode == "fmul" and any(abs(math.frexp(factor)[0]) == 0.5 for factor in factors)


def _marked(opcodes, search):
    """A mark counts where the instruction has a control that it refuses."""
    marked = []
    for value in search:
        follows = _FOLLOWS_MARKS.fullmatch(value.opcode) and any(source in marked for source, _ in value.sources)
        if follows or value.refused & EXACT & opcodes[value.opcode].controls:
            marked.append(value)
    return marked


def slack_of(opcodes, instance, replacement, lowering):
    root = instance.root
    search = [value for value in values_under(root) if value.sources]
    flags = dict.fromkeys(search, BEFORE)
    constants = {known.value for known in instance.inputs.values() if known.constant}
    built = [value for value in values_under(replacement) if value.sources]
    for value in built:
        if all(x.opcode == "constant" or x in constants or flags.get(x) == FOLDED for x, _ in value.sources):
            flags[value] = FOLDED  # the matcher folds it at once, so its controls do not matter
    loose = lowering and bool(_LOOSE.fullmatch(root.opcode))
    marked = [root] if loose else _marked(opcodes, search)
    if lowering or marked:
        flags |= {value: flags.get(value, 0) | MAY_OVERFLOW for value in built}
    if not marked:
        return Slack(flags, frozenset(), False, False, "")

    def sizes(values):
        return {size for value in values for size in float_sizes(opcodes[value.opcode], value)} or {16}

    scope = marked + [value for value in search if value.refused & EXACT]
    inputs = frozenset().union(*map(_inputs_under, scope))
    tilde = any(value.refused & EXACT & ~NO_CONTRACT for value in search)
    contract = not (tilde or loose or any(_HARDWARE.fullmatch(value.opcode) for value in search))
    keeps_nan = contract or (loose and not tilde)
    for value in marked:
        flags[value] |= UNROUNDED | KEEPS_NAN * keeps_nan
        flags |= {x: flags[x] | IN_MARKED_PART for x in values_under(value) if x.sources and x not in marked}

    narrowest, narrowest_marked = min(sizes(search)), min(sizes(marked))
    if loose:  # Vulkan asks no more of a double than of a single, and only 11 bits of these
        narrowest = narrowest_marked = 16 if re.search("sin|cos|norm", root.opcode) else min(narrowest, 32)
    # Contraction rounds only values that the search has too, and those are exact on our inputs.
    fuses = contract and len(sizes(search)) == 1 and all(_UNFUSED.fullmatch(value.opcode) for value in search)
    for value in built:
        own = float_sizes(opcodes[value.opcode], value)
        if not own or min(own) < (narrowest_marked if value is replacement else narrowest):
            continue
        if fuses and not _only_scales(value) and (_UNFUSED.fullmatch(value.opcode) or value.opcode == "ffma"):
            continue
        if _inputs_under(value) <= inputs:
            flags[value] = flags.get(value, 0) | UNROUNDED
    reason = "lowering" if loose else "contract" if contract else "~"
    return Slack(flags, inputs, root in scope, keeps_nan, reason)
