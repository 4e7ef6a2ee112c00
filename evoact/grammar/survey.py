"""What a grammar holds, for a user who checks hers."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from evoact.formula import flaw
from evoact.grammar.space import Grammar

_DRAWS = 1000


@dataclass(frozen=True)
class Survey:
    """`refused` holds the share of random draws that each reason keeps from training."""

    spellings: int
    spellings_by_units: dict[int, int]
    refused: dict[str, float]
    samples: list[str]


def survey(grammar: Grammar, samples: int, seed: int) -> Survey:
    rng = random.Random(seed)
    reasons: Counter[str] = Counter()
    usable: dict[str, None] = {}
    draws = max(_DRAWS, 3 * samples)
    for genome in (grammar.sample(rng) for _ in range(draws)):
        if reason := grammar.refusal(genome) or flaw(grammar.decode(genome)):
            reasons[reason] += 1
        else:
            usable[grammar.decode(genome).text] = None
    by_units = {n: replace(grammar, units=range(n, n + 1)).count() for n in grammar.units}
    shares = {reason: count / draws for reason, count in reasons.most_common()}
    return Survey(grammar.count(), by_units, shares, list(usable)[:samples])
