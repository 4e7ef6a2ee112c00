"""Genomes as DEAP individuals, and a toolbox that breeds them."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from deap import base

from evoact.grammar import Genome, Grammar
from evoact.strategies import variation


class Fitness(base.Fitness):
    """A score to raise, and a size or cost to lower. DEAP's `creator` classes pickle badly."""

    weights = (1.0, -1.0)


@dataclass
class Individual:
    """`trials` holds a trained individual's own trial number, or an offspring's parents'."""

    genome: Genome
    trials: tuple[int, ...] = field(compare=False)
    fitness: Fitness = field(default_factory=Fitness, compare=False)

    def __len__(self) -> int:
        """The size that DEAP's parsimony tournaments compare."""
        return len(self.genome)


def make_toolbox(grammar: Grammar) -> base.Toolbox:
    """`clone`, `mate` and `mutate`. Like DEAP's own operators, they draw from `random`."""

    def clone(individual: Individual) -> Individual:
        return Individual(individual.genome, individual.trials)

    def mate(mother: Individual, father: Individual) -> tuple[Individual, Individual]:
        mother.genome = variation.cross(grammar, mother.genome, father.genome, random)  # type: ignore[arg-type]
        mother.trials = tuple(dict.fromkeys(mother.trials + father.trials))
        return mother, father

    def mutate(individual: Individual) -> tuple[Individual]:
        individual.genome = variation.mutate(grammar, individual.genome, random)  # type: ignore[arg-type]
        return (individual,)

    toolbox = base.Toolbox()
    for operator in (clone, mate, mutate):
        toolbox.register(operator.__name__, operator)
    return toolbox


@contextmanager
def drawing_from(rng: random.Random) -> Iterator[None]:
    """Seed the global generator, which DEAP draws from, and put its state back afterwards."""
    state = random.getstate()
    random.seed(rng.getrandbits(64))
    try:
        yield
    finally:
        random.setstate(state)
