"""Looks for a shader, a mode and an input on which a rule, as Mesa applies it, changes the result."""

import re
import zlib
from dataclasses import dataclass
from random import Random

import numpy as np

from nirverify.rules.text import rule_text
from nirverify.rules.tree import Constant, Expression, Variable, nodes
from tests.referee.library import library_of, user_of
from tests.referee.modes import PLAIN, can_fire, random_mode
from tests.referee.program import (
    FolderFault,
)
from tests.referee.shader import (
    ALL_CONTROLS,
    EXACT,
    INF,
    NAN,
    PRESERVE,
    SIGNED_ZERO,
    Instance,
    NoShader,
)
from tests.referee.slack import is_lowering
from tests.referee.tables import Inexpressible, Table
from tests.referee.trial import Trial

SHADERS = 22
_MIXED, _LAX_READERS = "each instruction apart", "no NaN or infinity where a condition is tested"
_CONTROLS = (
    PRESERVE,
    ALL_CONTROLS,
    0,
    ALL_CONTROLS,
    _MIXED,
    ~SIGNED_ZERO,
    _LAX_READERS,
    ~NAN,
    _MIXED,
    ~INF,
    ALL_CONTROLS,
)
_WIDTHS = (1, 1, 1, 2, 3, 1, 1, 4, 1, 1)


@dataclass
class Outcome:
    fired: bool = False
    compared: int = 0  # inputs on which both results were known
    kind: str | None = None  # what it took to show the fault
    witness: str | None = None
    inexpressible: str | None = None


def referee(mesa, rule, seed=0, shaders=SHADERS):
    """The same rule and seed always give the same outcome."""
    try:
        return _Referee(library_of(mesa), rule, seed).run(shaders)
    except Inexpressible as error:
        return Outcome(inexpressible=str(error))


class _Referee:
    """Shaders are rewritten with unknown operands, so that one of them serves for many constants.

    A difference counts only once the rule as written has fired on a shader with those very constants.
    """

    def __init__(self, library, rule, seed):
        self.library, self.rule, self.outcome = library, rule, Outcome()
        seed = zlib.crc32(rule_text(rule).encode(), seed)
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.table = self.general_table = Table(library, rule)
        self.variables = [node for node in nodes(rule.search) if isinstance(node, Variable)]
        if any(node.constant or node.condition for node in self.variables):
            self.general_table = Table(library, rule, any_operands=True)
        self.literals = [
            x.value for side in (rule.search, rule.replace) for x in nodes(side) if isinstance(x, Constant)
        ]
        self.literals += [float(x) if "." in x else int(x) for x in re.findall(r"\b\d+\.?\d*\b", rule.when or "")]
        self.neighbours = {}
        self.lowering = is_lowering(rule)
        self.use = "".join(rule.search.conditions)
        root = library.opcodes.get(rule.search.opcode)
        self.fixed_width = root.output.components if root else 0
        self.read_over_reals = False

    def run(self, shaders):
        if not self.rule.assignments:
            return self.outcome
        assignments = self.random.sample(self.rule.assignments, min(shaders, len(self.rule.assignments)))
        uses_floats = any(
            isinstance(node, Expression) and re.search(r"^f|2f|_f|half|norm|^s(lt|ge|eq|ne)|ldexp", node.opcode)
            for side in (self.rule.search, self.rule.replace)
            for node in nodes(side)
        )
        wanted = shaders if uses_floats else min(shaders, max(len(assignments) + 1, shaders // 2))
        done = 0
        for attempt in range(2 * wanted):
            sizes = assignments[attempt] if attempt < len(assignments) else self.random.choice(assignments)
            try:
                done += self.try_shader(attempt, sizes)
            except (NoShader, FolderFault):
                continue
            if self.outcome.witness or done == wanted:
                break
        return self.outcome

    def mode(self, attempt):
        for turn in range(20):
            mode = PLAIN if attempt % 3 == 0 and not turn else random_mode(self.random)
            if can_fire(self.rule.condition, mode):
                return mode
        raise NoShader

    def try_shader(self, attempt, sizes):
        mode, controls = self.mode(attempt), _CONTROLS[attempt % len(_CONTROLS)]
        width = self.fixed_width or _WIDTHS[attempt % len(_WIDTHS)]

        def draw_controls(node):
            if controls is _MIXED:
                return self.random.getrandbits(3) | self.random.choice((0, EXACT))
            if controls is _LAX_READERS:
                tested = any(isinstance(source, Variable) and source.condition for source in node.sources)
                return ~(INF | NAN) if tested else ALL_CONTROLS
            return controls

        instance = Instance(self.library.opcodes, self.rule, sizes, width, draw_controls)
        user = user_of(instance.root, self.use)
        after = self.library.rewrite(self.general_table, user, mode.asked)
        return after is not None and Trial(self, instance, user, after, mode).check()
