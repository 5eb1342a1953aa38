"""A driver's optimisation loop: one run of the matcher, then folding, copy propagation, CSE and DCE, and again.

`opt` works to a fixed point in another order, in which rules can chase each other that Mesa's folding would part.
"""

from __future__ import annotations

from nirverify.engine.cleanup import bypass_copies, eliminate_dead_code
from nirverify.engine.folding import Folder, folder_for
from nirverify.engine.matcher import RuleSet
from nirverify.engine.rewriter import RewriteLoop
from nirverify.ir.controls import float_mode
from nirverify.ir.instruction import ALU, CONSTANT, Instruction
from nirverify.ir.shader import Function
from nirverify.lint.drivers import Driver
from nirverify.lint.example import Example
from nirverify.rules.tree import Rule

MAX_ROUNDS = 64
MAX_INSTRUCTIONS = 2000
"""A shader that never comes back to an earlier form, but passes one of these limits, is taken to grow for ever."""


def endless_rules(example: Example, rule_set: RuleSet, driver: Driver) -> list[Rule]:
    """The rules that never stop firing. Empty if the shader comes to rest."""
    function, folder = example.function, folder_for(rule_set.dialect, float_mode(driver.shader(rule_set.dialect)))
    forms: dict[tuple[object, ...], int] = {}
    fired: list[list[Rule]] = []
    while (form := _tidied(function, folder)) not in forms and len(fired) < MAX_ROUNDS and len(form) < MAX_INSTRUCTIONS:
        forms[form] = len(fired)
        try:
            fired.append(list(example.run(rule_set, driver).fired))
        except RewriteLoop as loop:  # within one run
            return list(loop.rules)
        if not fired[-1]:
            return []
    return list(dict.fromkeys(rule for rules in fired[forms.get(form, len(fired) // 2) :] for rule in rules))


def _tidied(function: Function, folder: Folder) -> tuple[object, ...]:
    """Returns what is left, in a form that is equal for equal shaders."""
    known: dict[object, Instruction] = {}
    for line in list(function.lines()):
        for source in line.sources:
            bypass_copies(source)
        reads = tuple([(source.value, source.swizzle) for source in line.sources])
        value = line
        if line.kind is ALU and (folded := folder.fold(line.opcode, line.bits, line.components, reads)):
            value, reads = function.constant(line.bits, folded, line), ()
        if value.kind in (ALU, CONSTANT):
            first = known.setdefault((value.opcode, value.bits, value.components, value.values, reads), value)
            first.flags |= value.flags
            if first is not line:
                line.replace_uses(first)
    eliminate_dead_code(function)
    numbers = {line: number for number, line in enumerate(function.lines())}
    return tuple(
        (x.opcode, x.bits, x.flags, x.values, *[(numbers[s.value], s.swizzle) for s in x.sources]) for x in numbers
    )
