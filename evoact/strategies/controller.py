"""The Swish paper's controller: an RNN that spells a genome, one component at a time."""

import random
from collections.abc import Sequence
from itertools import accumulate, chain

import torch
from torch import Tensor, nn

from evoact.grammar import Genome, Grammar, Unit
from evoact.grammar.genome import BINARY, UNARY

_FIELDS = len(Unit._fields)


class Controller(nn.Module):
    """A spelling is the number of units, then each unit's five fields, then padding.

    Each kind of component has its own stretch of one vocabulary, so what the controller learns
    about an operator in one place carries over to the others.
    """

    def __init__(self, grammar: Grammar, hidden: int) -> None:
        super().__init__()
        self.grammar = grammar
        most = grammar.units[-1]
        self.steps = 1 + _FIELDS * most
        # Token 0 starts a spelling and pads it. Each sum is where the next kind's tokens begin.
        kinds = 1, most + 1, most, len(grammar.unary), len(grammar.binary)
        size, source, unary, binary, self.vocabulary = accumulate(kinds)
        self.offsets = [size, *[source, source, unary, unary, binary] * most]
        self.embedding = nn.Embedding(self.vocabulary, hidden)
        self.rnn = nn.GRU(hidden, hidden, batch_first=True)
        self.head = nn.Linear(hidden, self.vocabulary)
        # The first policy is uniform, and so no worse than random search.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    @torch.no_grad()
    def sample(self, count: int, rng: random.Random, heat: float = 1) -> list[tuple[Genome, float]]:
        """Genomes, each with the logarithm of its probability. `heat` flattens only the draw."""
        generator = torch.Generator().manual_seed(rng.getrandbits(63))
        spellings: list[list[int]] = [[] for _ in range(count)]
        tokens, total, state = torch.zeros(count, 1, dtype=torch.long), torch.zeros(count, 1), None
        for offset in self.offsets:
            output, state = self.rnn(self.embedding(tokens), state)
            logs = self._logs(output[:, 0], self._masks(spellings))
            tokens = torch.multinomial((logs / heat).exp(), 1, generator=generator)
            total += logs.gather(1, tokens)
            for spelling, token in zip(spellings, tokens[:, 0].tolist(), strict=True):
                spelling.append(token - offset if token else 0)
        return list(zip(map(_genome, spellings), total[:, 0].tolist(), strict=True))

    def spell(self, genomes: Sequence[Genome]) -> tuple[Tensor, Tensor]:
        """The genomes' tokens, and at each step the tokens that were allowed."""
        spellings = [[len(genome), *chain(*genome)] for genome in genomes]
        tokens = torch.zeros(len(genomes), self.steps, dtype=torch.long)
        for row, spelling in zip(tokens, spellings, strict=True):
            end = len(spelling)
            row[:end] = torch.tensor(spelling) + torch.tensor(self.offsets[:end])
        padded = [spelling + [0] * self.steps for spelling in spellings]
        masks = [self._masks([p[:step] for p in padded]) for step in range(self.steps)]
        return tokens, torch.stack(masks, dim=1)

    def forward(self, tokens: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Each spelling's log probability, and the entropy summed over its steps."""
        previous = nn.functional.pad(tokens[:, :-1], (1, 0))
        logs = self._logs(self.rnn(self.embedding(previous))[0], masks)
        return logs.gather(2, tokens[..., None]).sum((1, 2)), -(logs.exp() * logs).sum((1, 2))

    def _logs(self, output: Tensor, masks: Tensor) -> Tensor:
        return self.head(output).masked_fill(~masks, -1e9).log_softmax(-1)

    def _masks(self, prefixes: Sequence[Sequence[int]]) -> Tensor:
        masks = torch.zeros(len(prefixes), self.vocabulary, dtype=torch.bool)
        for mask, prefix in zip(masks.numpy(), prefixes, strict=True):
            offset = self.offsets[len(prefix)]
            mask[[offset + choice for choice in self._choices(prefix)] or [0]] = True
        return masks

    def _choices(self, prefix: Sequence[int]) -> Sequence[int]:
        """What the grammar allows after `prefix`: nothing, once the genome is complete."""
        if not prefix:
            return self.grammar.units
        place, field = divmod(len(prefix) - 1, _FIELDS)
        if place >= prefix[0]:
            return ()
        if field >= UNARY:
            return range(len(self.grammar.binary if field == BINARY else self.grammar.unary))
        unread = set(range(1, place + 1)) - {*prefix[1::_FIELDS], *prefix[2::_FIELDS]}
        # Each later unit has two inputs and adds one output, so it can take up one unread output.
        spare = (1 - field) + (prefix[0] - 1 - place)
        return sorted(unread) if len(unread) > spare else range(place + 1)


def _genome(spelling: Sequence[int]) -> Genome:
    starts = range(1, 1 + _FIELDS * spelling[0], _FIELDS)
    return tuple(Unit(*spelling[start : start + _FIELDS]) for start in starts)
