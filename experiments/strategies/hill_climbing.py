"""A strategy of your own: evoact search --strategy hill_climbing.py:HillClimbing:restart=0.2"""

from evoact.strategies import Proposal, Strategy
from evoact.strategies.variation import mutate


class HillClimbing(Strategy):
    """Mutates the best genome so far, and now and then tries a random one."""

    def __init__(self, grammar, seed=0, restart=0.3):
        super().__init__(grammar, seed)
        self.restart = restart
        self.best = None

    def ask(self, turn):
        # Yield until one passes the screen. Draw only from turn.rng, and change no state here.
        while True:
            if self.best is None or turn.rng.random() < self.restart:
                yield self.grammar.sample(turn.rng)
            else:
                genome = mutate(self.grammar, self.best.proposal.genome, turn.rng)
                yield Proposal(genome, parents=(self.best.number,))

    def tell(self, result):
        # Higher is always better. A stopped, diverged or failed trial has no score.
        if result.score is not None and (self.best is None or result.score > self.best.score):
            self.best = result
