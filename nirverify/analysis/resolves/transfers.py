"""The statuses, and the rules that give an instruction's from those of its sources."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from nirverify.semantics.opcode import Opcode


class Status(Enum):
    NON_BOOLEAN = "non-boolean"  # every bit is right
    UNRESOLVED = "unresolved"  # a boolean of which only the lowest bit is right
    NEEDS_RESOLVE = "needs-resolve"  # the same, but that bit is spread over the word before any use
    NO_RESOLVE = "no-resolve"  # 0 or all ones, and right


class Role(Enum):
    COMPARISON = "comparison"
    REDUCTION = "reduction"  # all and any, which Intel's vec4 back end emits resolved
    BITWISE = "bitwise"  # a move, or logic
    SELECTION = "selection"
    CONSUMER = "consumer"


class Decision(NamedTuple):
    status: Status
    resolved: Sequence[int]  # the sources that must be resolved, if they are not yet


Transfer = Callable[[Sequence[Status]], Decision]
"""It never sees NEEDS_RESOLVE: to a user, that is NO_RESOLVE."""

_NAMED_ROLES = {
    **dict.fromkeys(("mov", "imov", "inot", "iand", "ior", "ixor"), Role.BITWISE),
    **dict.fromkeys(("b32csel", "bcsel"), Role.SELECTION),  # the one select in Intel's switch, by both its names
}
_REDUCTION = re.compile(r"b(32)?(all_[fi]equal|any_[fi]nequal)[234]")


def role_of(opcode: Opcode) -> Role:
    if _REDUCTION.fullmatch(opcode.name):
        return Role.REDUCTION
    return _NAMED_ROLES.get(opcode.name, Role.COMPARISON if opcode.output.base == "bool" else Role.CONSUMER)


def _consuming(status: Status) -> Transfer:
    return lambda sources: Decision(status, range(len(sources)))


def _bitwise(sources: Sequence[Status]) -> Decision:
    if all(status is Status.UNRESOLVED for status in sources):
        return Decision(Status.UNRESOLVED, ())
    # Resolving a source costs no more than resolving the result, and serves its other users too.
    return _consuming(Status.NON_BOOLEAN if Status.NON_BOOLEAN in sources else Status.NO_RESOLVE)(sources)


def _selection(sources: Sequence[Status]) -> Decision:
    status, resolved = _bitwise(sources[1:])
    return Decision(status, [0, *[index + 1 for index in resolved]])


TRANSFERS: Mapping[Role, Transfer] = {
    Role.COMPARISON: _consuming(Status.UNRESOLVED),
    Role.REDUCTION: _consuming(Status.NO_RESOLVE),
    Role.BITWISE: _bitwise,
    Role.SELECTION: _selection,
    Role.CONSUMER: _consuming(Status.NON_BOOLEAN),
}


def constant_status(values: Sequence[int], bits: int) -> Status:
    is_boolean = bits in (1, 32) and set(values) <= {0, (1 << bits) - 1}
    return Status.NO_RESOLVE if is_boolean else Status.NON_BOOLEAN
