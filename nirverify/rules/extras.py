"""What a rule's tuple may hold besides tuples, strings and numbers."""

from __future__ import annotations

from enum import Enum


class TestStatus(Enum):
    PASS = 0
    XFAIL = 1
    UNSUPPORTED = 2


class When:
    """`when(...)`: C over the matched variables."""

    def __init__(self, expr: object) -> None:
        self.expr = expr

    def __repr__(self) -> str:
        return f"when({self.expr!r})"


class IgnoreExact:
    """`ignore_exact(opcode, source...)`."""

    def __init__(self, *expression: object) -> None:
        self.expression = expression

    def __repr__(self) -> str:
        return "ignore_exact(...)"


class Foreign:
    """Stands for any other object of a rule file, so that an error can name its type."""

    def __init__(self, type_name: str) -> None:
        self.type_name = type_name

    def __repr__(self) -> str:
        return f"<{self.type_name}>"
