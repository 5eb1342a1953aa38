"""What checking a rule yields. Everything but `Result.rule` is plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from nirverify.rules.tree import Rule, Sizes


class Verdict(str, Enum):
    """From best to worst."""

    PROVED = "proved"
    INEXACT = "inexact"
    LOWERING = "lowering"
    DEAD = "dead"
    NEEDS_FLAG = "needs-flag"
    UNKNOWN = "unknown"
    WRONG = "wrong"

    @property
    def passes(self) -> bool:
        return self in (Verdict.PROVED, Verdict.INEXACT, Verdict.LOWERING)


@dataclass(frozen=True)
class Value:
    bit_size: int
    bits: tuple[int, ...]  # one for each component
    type: str  # how to decode it: float, int, uint or bool
    undefined: bool = False  # any value is allowed here; `bits` is one of them


@dataclass(frozen=True)
class Trace:
    """One side of a rule, with the value at each node."""

    label: str  # an opcode, a variable's name or a literal
    value: Value
    sources: tuple[Trace, ...] = ()


@dataclass(frozen=True)
class Counterexample:
    sizes: Sizes
    mode: str  # "default", or Mesa's names of the float controls, joined by commas
    inputs: dict[str, Value]
    search: Trace
    replace: Trace
    remark: str | None = None  # such as the largest error found, or the hardware result that it assumes


@dataclass(frozen=True)
class SizeResult:
    sizes: Sizes
    verdict: Verdict
    methods: tuple[str, ...] = ()  # those that decided its queries
    holds_in_default_mode: bool | None = None  # bit for bit; None where that was not decided


@dataclass(frozen=True)
class Marking:
    """Marks to add to the search. A path lists source indices from the root."""

    marks: tuple[str, ...]  # of nsz, nnan, ninf, contract and ~
    paths: tuple[tuple[int, ...], ...] = ((),)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    sizes: tuple[SizeResult, ...] = ()
    counterexample: Counterexample | None = None
    marking: Marking | None = None  # for needs-flag, the weakest that was proved
    reason: str | None = None  # why it is dead, unknown or wrong
    notes: tuple[str, ...] = ()  # inert marks and the like
    needless_inexact: bool = False  # it holds without its ~ or contract
    internal_error: bool = False  # our methods contradicted each other; the verdict is then `unknown`
    out_of_budget: bool = False  # some query was left undecided, so more time may change the verdict
    seconds: float = field(default=0.0, compare=False)  # CPU time


@dataclass(frozen=True)
class Result:
    rule: Rule
    judgement: Judgement
    cached: bool = False
    accepted: str | None = None  # why the gate lets this finding through: a baseline's reason, XFAIL, not new
    suggestion: str | None = None  # a repaired rule that was proved, as source text
    shader_matches: int | None = None  # the instructions of real shaders that a finding matches, if counted

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def fails(self) -> bool:
        return not self.verdict.passes and self.accepted is None


@dataclass(frozen=True)
class Remark:
    """A warning that is no rule's verdict: a stale baseline entry, a duplicate, a rewrite loop."""

    kind: str
    message: str
    file: str
    line: int = 0
    rule_id: str | None = None
    accepted: str | None = None


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]  # in file order
    remarks: tuple[Remark, ...] = ()
