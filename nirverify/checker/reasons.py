"""Why a rule got its verdict. Code tests the `Reason`; only reports read the words."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Reason(Enum):
    NO_SIZE = "no bit size suits every node of the search"
    FALSE_CONDITION = "its condition {} can never hold"
    NO_SHAPE = "{}"
    CLASH = "no value can match: {}"
    ALWAYS_POISON = "its search is poison on every input"

    UNBUILDABLE = "{}"
    OVERREAD = "in the replacement, {}"
    NO_MARK = "no mark was found that saves it"
    FALSE_OVER_REALS = "it fails over the reals too, so no mark can save it"
    APPROXIMATION = "it is an approximation and no identity of real arithmetic, so no mark can save it"
    INEXACT_IS_FALSE = "`~` allows identities of real arithmetic, and this is none"
    LOWERING_IS_FALSE = "this lowering is no identity of real arithmetic"
    LOWERING_LOSES_SPECIALS = "this lowering loses a zero's sign, an infinity or a NaN"
    LOWERING_IS_NOT_EXACT = "{} is specified exactly, so its lowering must be exact"
    LOWERING_IS_POISON = "this lowering is poison where the operation is not"
    LOWERING_MISSES_BOUND = "this lowering misses the precision that Vulkan asks for"
    MISSES_STATED_ERROR = "this approximation is further off than the settings allow"
    LOWERING_UNPROVED = "this lowering was not shown to differ only through rounding"

    TIMEOUT = "no method decided it within {} s; try a larger --timeout"
    UNMODELLED = "there is no model of {}"
    REALS_UNDECIDED = "it could be neither proved nor refuted over the reals"
    SPECIALS_UNDECIDED = "it is not known whether this lowering keeps zeros' signs, infinities and NaNs"
    CONTROLS_UNDECIDED = "it is not known whether the replacement needs `{}`; try a larger --timeout"
    INTERNAL_ERROR = "internal error: {}"
    WORKER_LOST = "{}"

    INERT_MARK = "`{}` on {} is ignored: it never stops the matcher of Mesa {}"
    FOREIGN_OPCODE = "Mesa {} has no opcode {}; it was read as in the releases that have it"
    MARKS_LEAVE_NO_INPUT = "`nnan` and `ninf` are ignored where they leave no input defined"
    ONLY_WHEN_UNDEFINED = (
        "it holds wherever all of the search is defined; elsewhere the replacement can give more values"
    )
    MUST_FIRE = "it would hold with `{}`, but that is not offered, since a backend may rely on its firing: {}"
    BEYOND_SCOPE = "its mark covers only the nodes below it, and the rule changes an exact operation elsewhere"
    NO_DOMAIN = "`~` is ignored: no finite input lies in the search's domain"
    ROUNDS_AN_INTEGER = "no mark allows rounding an integer that the search does not convert to a float"
    NARROWER = "no mark allows a float size narrower than the narrowest in the marked part of the search"
    NOT_FINITE = "it fails where a constant is infinite, or on a NaN or infinity that no marked operation reads"
    CONTRACT_LOSES_NAN = "`contract` does not allow losing a NaN"
    CONTRACT_ROUNDS = "`contract` does not allow rounding a value that the search does not compute"

    FACT = "that {}"
    STATED_MEANING = "that {} means {}, as the settings say"
    SCALAR_CODE = "scalar code, since the replacement can only give one component"
    TRUSTED_RANGE = "that Mesa's range analysis is right about {}"
    HARDWARE_FACTS = "the documented facts about the hardware's {}"
    BOUND_IS_TESTED = "that it keeps Vulkan's bound, which is tested and not proved"
    ERROR_IS_TESTED = "that it is at most {} beyond Vulkan's bound in Vulkan's range, which is tested and not proved"
    ROUNDINGS_ARE_TESTED = "that the replacement relies on no rounding that lacks `!`, which is tested and not proved"

    words: str

    def __new__(cls, words: str) -> Reason:
        member = object.__new__(cls)
        member._value_, member.words = len(cls.__members__), words  # numbered, since some have the same words
        return member

    def of(self, *details: object) -> Explanation:
        return Explanation(self, tuple(map(str, details)))


class Explanation(NamedTuple):
    reason: Reason
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.reason.words.format(*self.details)
