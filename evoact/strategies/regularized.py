"""Regularized evolution (Real et al. 2019), which PANGAEA uses: the oldest dies, not the worst."""

from collections import deque
from collections.abc import Iterator

from deap import tools
from pydantic import PositiveInt

from evoact.grammar import Grammar
from evoact.strategies.breeding import Fitness, Individual, drawing_from, make_toolbox
from evoact.strategies.strategy import Proposal, Result, Strategy, Turn


class Regularized(Strategy):
    def __init__(
        self,
        grammar: Grammar,
        seed: int = 0,
        population: PositiveInt = 48,
        tournament: PositiveInt = 16,
    ) -> None:
        super().__init__(grammar, seed)
        self._size, self._tournament = population, tournament
        self._population: deque[Individual] = deque(maxlen=population)
        self._toolbox = make_toolbox(grammar)

    def ask(self, turn: Turn) -> Iterator[Proposal]:
        while turn.number < self._size or not self._population:
            yield Proposal(self.grammar.sample(turn.rng))
        while True:
            with drawing_from(turn.rng):
                (parent,) = tools.selTournament(self._population, 1, self._tournament)
                (child,) = self._toolbox.mutate(self._toolbox.clone(parent))
            yield Proposal(child.genome, child.trials)

    def tell(self, result: Result) -> None:
        if result.status != "failed":
            fitness = Fitness((result.score_or_worst, result.formula.root.size))
            self._population.append(Individual(result.proposal.genome, (result.number,), fitness))
