"""The kinds of fault that validation reports, apart from it so that naming one does not load NumPy."""

from __future__ import annotations

from enum import Enum


class Fault(Enum):
    VALUE = "a value differs"
    POISON = "a value becomes poison"
    CONTROLS = "a value may differ for want of a float control"
    INVALID = "the NIR becomes invalid"
