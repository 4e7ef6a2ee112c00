"""A model of score over shape picks from the grammar, as in AQuaSurF. Nothing is bred."""

from collections.abc import Iterator

import numpy as np
from pydantic import PositiveInt

from evoact.formula import Formula
from evoact.grammar import Genome, Grammar
from evoact.strategies.candidates import reservoir
from evoact.strategies.model import ScoreModel, promise
from evoact.strategies.strategy import Proposal, Result, Strategy, Turn
from evoact.strategies.threads import one_thread


class Surrogate(Strategy):
    """Each turn ranks `candidates` genomes drawn from the grammar."""

    def __init__(self, grammar: Grammar, seed: int = 0, candidates: PositiveInt = 400) -> None:
        super().__init__(grammar, seed)
        self._candidates, self._model = candidates, ScoreModel(grammar)

    def ask(self, turn: Turn) -> Iterator[Genome]:
        with one_thread():
            source = reservoir(self.grammar, self.seed, turn.number)
            drawn = source.draw(self._candidates, turn.rng, self._model.keys)
            left = turn.remaining / (turn.remaining + turn.number)
            bounds = promise(self._model.posterior(), drawn.shapes, left)
        yield from (drawn.genomes[place] for place in np.argsort(-bounds, kind="stable"))
        yield self.grammar.sample(turn.rng)

    def started(self, number: int, proposal: Proposal, formula: Formula) -> None:
        self._model.started(number, proposal.genome, formula)

    def tell(self, result: Result) -> None:
        self._model.tell(result)
