"""Exhaustive search: the whole space in order, without holding it in memory."""

from collections.abc import Iterator
from itertools import islice

from evoact.formula import Formula
from evoact.grammar import Grammar
from evoact.strategies.strategy import Proposal, Strategy, Turn


class Exhaustive(Strategy):
    patience = None

    def __init__(self, grammar: Grammar, seed: int = 0) -> None:
        super().__init__(grammar, seed)
        self._next = 0
        # The stream and its place are a cache: without them, each turn would start from the top.
        self._stream, self._place = grammar.enumerate(), 0

    def ask(self, turn: Turn) -> Iterator[Proposal]:
        if self._place != self._next:
            self._stream = islice(self.grammar.enumerate(), self._next, None)
            self._place = self._next
        for genome in self._stream:
            self._place += 1
            yield Proposal(genome, notes={"place": self._place})

    def started(self, number: int, proposal: Proposal, formula: Formula) -> None:
        self._next = proposal.notes.get("place", self._next)
