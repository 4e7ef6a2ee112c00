"""Crossover and mutations over graphs of core units. Each keeps a genome inside its grammar."""

import random

from evoact.grammar import Genome, Grammar, Unit, prune
from evoact.grammar.genome import BINARY, UNARY

_ATTEMPTS = 10


def change_operator(grammar: Grammar, genome: Genome, rng: random.Random) -> Genome:
    place, field = rng.randrange(len(genome)), rng.randrange(UNARY, BINARY + 1)
    choice = rng.randrange(len(grammar.binary if field == BINARY else grammar.unary))
    return _with(genome, place, field, choice)


def redraw_unit(grammar: Grammar, genome: Genome, rng: random.Random) -> Genome:
    """New operators for a whole unit, on the same inputs."""
    place = rng.randrange(len(genome))
    return (*genome[:place], grammar.random_unit(genome[place][:2], rng), *genome[place + 1 :])


def rewire(grammar: Grammar, genome: Genome, rng: random.Random) -> Genome:
    place = rng.randrange(len(genome))
    return prune(_with(genome, place, rng.randrange(2), rng.randrange(place + 1)))


def insert_unit(grammar: Grammar, genome: Genome, rng: random.Random) -> Genome:
    """A random unit on one edge of the graph, which may be the edge to the output."""
    place, side = rng.randrange(len(genome) + 1), rng.randrange(2)
    inputs = [genome[place][side] if place < len(genome) else place, rng.randrange(place + 1)]
    rng.shuffle(inputs)
    later = [unit.reading(lambda i: i + 1 if i > place else i) for unit in genome[place:]]
    longer = (*genome[:place], grammar.random_unit((inputs[0], inputs[1]), rng), *later)
    return _with(longer, place + 1, side, place + 1) if later else longer


def remove_unit(grammar: Grammar, genome: Genome, rng: random.Random) -> Genome:
    """Bypass a unit: whatever read it reads one of its inputs instead."""
    gone = rng.randrange(len(genome)) + 1
    source = genome[gone - 1][rng.randrange(2)]
    if gone == len(genome):
        return prune(genome[:source])
    return prune([u.reading(lambda i: source if i == gone else i) for u in genome])


# Removal is as likely as insertion, so that mutation alone does not make formulas grow.
MUTATIONS = {change_operator: 6, redraw_unit: 1, rewire: 1, insert_unit: 1, remove_unit: 1}


def mutate(grammar: Grammar, genome: Genome, rng: random.Random) -> Genome:
    """Another genome of the grammar, one mutation away if a few attempts find one."""
    for mutation in rng.choices(list(MUTATIONS), list(MUTATIONS.values()), k=_ATTEMPTS):
        mutant = mutation(grammar, genome, rng)
        if len(mutant) in grammar.units and mutant != genome:
            return mutant
    return grammar.sample(rng)


def cross(grammar: Grammar, mother: Genome, father: Genome, rng: random.Random) -> Genome:
    """The mother, with one branch of the father in place of one of her own.

    A branch is a unary operator and all the units below it. If no such child has a size that
    the grammar allows, she takes only the unary operator. Half of the children also take the
    binary operator above the branch.
    """
    for _ in range(_ATTEMPTS):
        place, side = rng.randrange(len(mother)), rng.randrange(2)
        donor, donor_side = rng.choice(father), rng.randrange(2)
        child = _with(mother, place, UNARY + side, donor[UNARY + donor_side])
        if rng.random() < 0.5:
            child = _with(child, place, BINARY, donor.binary)
        grafted = _graft(child, place, side, father[: donor[donor_side]])
        if len(grafted) in grammar.units:
            return grafted
    return child


def _graft(genome: Genome, place: int, side: int, below: Genome) -> Genome:
    moved = [unit.reading(lambda i: i + len(below) if i else 0) for unit in genome]
    return prune(_with((*below, *moved), len(below) + place, side, len(below)))


def _with(genome: Genome, place: int, field: int, value: int) -> Genome:
    unit = genome[place]
    changed = Unit._make((*unit[:field], value, *unit[field + 1 :]))
    return (*genome[:place], changed, *genome[place + 1 :])
