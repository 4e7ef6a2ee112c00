"""The default strategy."""

from collections.abc import Iterator

from deap import algorithms, tools

from evoact.grammar import Grammar
from evoact.strategies.breeding import Fitness, Individual, drawing_from, make_toolbox
from evoact.strategies.strategy import Proposal, Result, Strategy, Turn


class Evolution(Strategy):
    def __init__(self, grammar: Grammar, seed: int = 0, population: int = 20) -> None:
        super().__init__(grammar, seed)
        self.toolbox = make_toolbox(grammar)
        self.hall = tools.HallOfFame(population)

    def ask(self, turn: Turn) -> Iterator[Proposal]:
        while len(self.hall) < self.hall.maxsize:
            yield Proposal(self.grammar.sample(turn.rng))
        while True:
            with drawing_from(turn.rng):
                parents = tools.selTournament(self.hall, 8, tournsize=3)
                brood = algorithms.varOr(parents, self.toolbox, 8, cxpb=0.3, mutpb=0.7)
            yield from (Proposal(child.genome, child.trials) for child in brood)

    def tell(self, result: Result) -> None:
        if result.score is not None:
            fitness = Fitness((result.score, result.formula.root.size))
            self.hall.update([Individual(result.proposal.genome, (result.number,), fitness)])
