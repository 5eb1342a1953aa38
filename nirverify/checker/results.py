"""What checking a rule yields. Everything but `Result.rule` is plain data."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import Any

from nirverify.checker.reasons import Explanation, Reason
from nirverify.prover.counterexample import Counterexample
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
class SizeResult:
    sizes: Sizes
    verdict: Verdict
    methods: tuple[str, ...] = ()  # those that decided its queries
    holds_in_default_mode: bool | None = None  # bit for bit; None where that was not decided


@dataclass(frozen=True)
class AddedMarks:
    """Marks to add to the search. A path lists source indices from the root."""

    marks: tuple[str, ...]  # of nsz, nnan, ninf, contract and ~
    paths: tuple[tuple[int, ...], ...] = ((),)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    sizes: tuple[SizeResult, ...] = ()
    counterexample: Counterexample | None = None
    worst: Sizes = ()  # the sizes that the counterexample is at
    marking: AddedMarks | None = None  # for needs-flag, the weakest that were proved
    cause: Explanation | None = None  # why it is dead, unknown or wrong
    remarks: tuple[Explanation, ...] = ()  # inert marks and the like
    needless_inexact: bool = False  # it holds without its ~ or contract
    out_of_budget: bool = False  # some query was left undecided, so more time may change the verdict
    seconds: float = field(default=0.0, compare=False)  # CPU time

    @property
    def reason(self) -> str | None:
        return str(self.cause) if self.cause else None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.remarks))

    @property
    def internal_error(self) -> bool:
        """Our methods contradicted each other, or crashed. The verdict is then `unknown`."""
        return self.cause is not None and self.cause.reason in (Reason.INTERNAL_ERROR, Reason.WORKER_LOST)

    def to_json(self) -> dict[str, Any] | None:
        if self.internal_error:
            return None
        cause, *remarks = (x and (x.reason.name, x.details) for x in (self.cause, *self.remarks))
        return asdict(self) | {"cause": cause, "remarks": remarks}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Judgement:
        cause, *remarks = (x and Reason[x[0]].of(*x[1]) for x in (data["cause"], *data["remarks"]))
        marking = data["marking"]
        decoded: dict[str, Any] = {
            "verdict": Verdict(data["verdict"]),
            "sizes": tuple(
                SizeResult(tuple(x["sizes"]), Verdict(x["verdict"]), tuple(x["methods"]), x["holds_in_default_mode"])
                for x in data["sizes"]
            ),
            "counterexample": data["counterexample"] and Counterexample.from_json(data["counterexample"]),
            "worst": tuple(data["worst"]),
            "marking": marking and AddedMarks(tuple(marking["marks"]), tuple(map(tuple, marking["paths"]))),
            "cause": cause,
            "remarks": tuple(remarks),
        }
        return cls(**data | decoded)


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
