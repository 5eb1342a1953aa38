"""Gives each value of a shader its status, in one pass."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from nirverify.analysis.resolves.transfers import TRANSFERS, Role, Status, Transfer, constant_status, role_of
from nirverify.ir.instruction import ALU, CONSTANT, Instruction, Kind, Source
from nirverify.ir.shader import Shader
from nirverify.semantics.opcodes import opcodes_of

_REGISTER_WRITE = re.compile(r"(?:div |con )?r\d+[^=]* = (\w+)")


def _role(line: Instruction, roles: Mapping[str, Role]) -> Role:
    if line.kind is ALU:
        # Lowering booleans to 32 bits turns these into moves.
        widens = line.opcode in ("b2b1", "b2b32") and 1 in (line.bits, line.sources[0].value.bits)
        return Role.BITWISE if widens else roles.get(line.opcode, Role.CONSUMER)
    if line.kind is Kind.OPAQUE:
        # With registers or modifiers, the sources that we see are not the whole story.
        written = _REGISTER_WRITE.match(line.text)
        role = roles.get(written[1] if written else line.opcode)
        if role in (Role.COMPARISON, Role.REDUCTION):
            return role
    return Role.CONSUMER


def analyse(shader: Shader, transfers: Mapping[Role, Transfer] = TRANSFERS) -> dict[Instruction, Status]:
    """Of each value, and of each comparison written to a register. One-bit booleans are read as if lowered."""
    roles = {name: role_of(opcode) for name, opcode in opcodes_of(shader.dialect).items()}
    statuses: dict[Instruction, Status] = {}
    of_phis: list[Source] = []

    def resolve(sources: Iterable[Source]) -> None:
        for source in sources:
            if statuses[source.value] is Status.UNRESOLVED:
                statuses[source.value] = Status.NEEDS_RESOLVE

    def as_seen(source: Source) -> Status:
        status = statuses[source.value]
        return Status.NO_RESOLVE if status is Status.NEEDS_RESOLVE else status

    for line in (line for function in shader.functions for line in function.lines()):
        if line.kind is CONSTANT:
            statuses[line] = constant_status(line.values, line.bits)
        elif line.kind is Kind.PHI:
            statuses[line] = Status.NON_BOOLEAN
            resolve(source for source in line.sources if source.value in statuses)
            of_phis += line.sources
        else:
            status, resolved = transfers[_role(line, roles)]([as_seen(source) for source in line.sources])
            resolve(line.sources[index] for index in resolved)
            if line.bits:
                statuses[line] = status
            elif status is Status.UNRESOLVED:  # a register may have other writers, so it cannot wait
                statuses[line] = Status.NEEDS_RESOLVE
    resolve(of_phis)  # a loop's phi comes before the value of its back edge
    return statuses
