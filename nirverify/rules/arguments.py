"""Makes up a rule file's command line. Each run takes one way through its choices, flags and subcommands."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any, NoReturn

from nirverify.rules import limits

_FLAGS = (argparse._StoreConstAction, argparse._AppendConstAction, argparse._CountAction)


class CommandLine:
    def __init__(self, picks: Sequence[int]) -> None:
        """`picks` has the alternative to take at each of the first decisions; later ones take their first."""
        self._picks = picks
        self.alternatives: list[int] = []  # how many each decision had
        self.chosen: list[str] = []  # the words that came of decisions
        self.names: set[str] = set()  # of the arguments whose values cannot all be tried
        self.refused = False  # by the file's parser

    def install(self, file: str) -> None:
        sys.argv = [file, *(f"argument{index}" for index in range(1, 5))]
        parse, error = argparse.ArgumentParser.parse_known_args, argparse.ArgumentParser.error

        def parse_known_args(parser: argparse.ArgumentParser, args: Any = None, namespace: Any = None) -> Any:
            is_ours = args is None or list(args) == sys.argv[1:]
            return parse(parser, self._words(parser) if is_ours else args, namespace)

        def refuse(parser: argparse.ArgumentParser, message: str) -> NoReturn:
            self.refused = True
            try:
                error(parser, message)
            except SystemExit:
                raise argparse.ArgumentError(None, message) from None

        argparse.ArgumentParser.parse_known_args = parse_known_args  # type: ignore[assignment, method-assign]
        argparse.ArgumentParser.error = refuse  # type: ignore[assignment, method-assign]

    def _words(self, parser: argparse.ArgumentParser) -> list[str]:
        words: list[str] = []
        # An option may swallow the words after it, and a subcommand takes them all.
        for action in sorted(parser._actions, key=lambda x: (x.nargs == argparse.PARSER, bool(x.option_strings))):
            if not (action.choices or isinstance(action, (*_FLAGS, argparse.BooleanOptionalAction))):
                self.names.add(action.dest)
            alternatives = _alternatives(action)
            picked = alternatives[0] if len(alternatives) == 1 else self._decide(alternatives)
            words += picked
            if picked and isinstance(action, argparse._SubParsersAction):
                words += self._words(action.choices[picked[0]])
        return words

    def _decide(self, alternatives: list[list[str]]) -> list[str]:
        decision = len(self.alternatives)
        self.alternatives.append(len(alternatives))
        picked = alternatives[self._picks[decision] if decision < len(self._picks) else 0]
        self.chosen += picked
        return picked


def _alternatives(action: argparse.Action) -> list[list[str]]:
    absent: list[list[str]] = [] if action.required else [[]]
    if isinstance(action, argparse.BooleanOptionalAction):
        return absent + [[option] for option in action.option_strings]
    if isinstance(action, _FLAGS):
        return [*absent, [*action.option_strings[:1]]]
    if action.choices:
        values = list(map(str, islice(action.choices, limits.FILE_RUNS + 1)))
    else:
        # Any other value is taken for a path, which then lies in the scratch folder.
        values = ["1" if action.type in (int, float) else action.dest] * action.required
    count = action.nargs if isinstance(action.nargs, int) else 1
    return absent + [[*action.option_strings[:1], *[value] * count] for value in values]
