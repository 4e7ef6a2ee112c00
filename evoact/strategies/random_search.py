"""Random search: the yardstick for every other strategy."""

from collections.abc import Iterator

from evoact.grammar import Genome
from evoact.strategies.strategy import Strategy, Turn


class RandomSearch(Strategy):
    def ask(self, turn: Turn) -> Iterator[Genome]:
        while True:
            yield self.grammar.sample(turn.rng)
