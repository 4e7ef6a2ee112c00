"""A grammar: the operators, and the genomes and formulas that they make."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from evoact.formula import Composer, Formula, FormulaError, parse, simplify
from evoact.formula.node import X
from evoact.grammar.encoding import encode
from evoact.grammar.genome import Genome, Unit, count_wirings, is_wired, random_wiring, wirings
from evoact.grammar.nesting import Nesting

VARIABLES = {"unary": ("x",), "binary": ("x1", "x2"), "output": ("x", "unit")}


@dataclass(frozen=True, eq=False, repr=False)
class Grammar:
    """A space of genomes. `units` holds the sizes that they may have."""

    name: str
    units: range
    unary: tuple[Formula, ...]
    binary: tuple[Formula, ...]
    output: Formula | None = None
    max_parameters: int | None = None
    forbid: tuple[Nesting, ...] = ()

    def sample(self, rng: random.Random) -> Genome:
        """A random genome: each size is equally likely, and then each spelling of that size."""
        wiring = random_wiring(rng.choice(self.units), rng)
        return tuple(self.random_unit(inputs, rng) for inputs in wiring)

    def random_unit(self, inputs: tuple[int, int], rng: random.Random) -> Unit:
        unary, binary = len(self.unary), len(self.binary)
        return Unit(*inputs, rng.randrange(unary), rng.randrange(unary), rng.randrange(binary))

    def enumerate(self) -> Iterator[Genome]:
        """Every genome once, streamed: fewer units first, and short operators first among them."""
        for size in self.units:
            yield from self._by_length(size)

    def _by_length(self, size: int) -> Iterator[Genome]:
        unary, binary = _by_size(self.unary), _by_size(self.binary)
        slots = [unary, unary, binary] * size
        for total in range(sum(map(min, slots)), sum(map(max, slots)) + 1):
            for groups in _summing_to(total, slots):
                for wiring in wirings(size):
                    for ops in product(*groups):
                        yield tuple(Unit(*wiring[n], *ops[3 * n : 3 * n + 3]) for n in range(size))

    def count(self) -> int:
        """The number of genomes. Many spell the same function, or one that is refused."""
        choices = len(self.unary) ** 2 * len(self.binary)
        return sum(count_wirings(size) * choices**size for size in self.units)

    def decode(self, genome: Genome) -> Formula:
        """The simplified formula. Raises `FormulaError` if it is too large."""
        return _decode(self, genome)

    def holds(self, genome: Genome) -> bool:
        """Whether the genome has one of the sizes, sound wiring and known operators."""
        unary, binary = range(len(self.unary)), range(len(self.binary))
        return (
            len(genome) in self.units
            and all(u.unary1 in unary and u.unary2 in unary and u.binary in binary for u in genome)
            and is_wired(genome)
        )

    def refusal(self, genome: Genome) -> str | None:
        """Why the genome is outside the space, or None if it is inside."""
        if not self.holds(genome):
            return "invalid genome"
        try:
            formula = self.decode(genome)
        except FormulaError:
            return "too large"
        if self.max_parameters is not None and len(formula.starts) > self.max_parameters:
            return "max_parameters"
        return "forbid" if any(rule.found_in(formula) for rule in self.forbid) else None

    def encode(self, formula: Formula | str) -> Genome | None:
        """A genome for the same function, or None if a bounded search finds none."""
        return encode(self, parse(formula))

    def operators(self, genome: Genome) -> list[str]:
        """The text of each operator that the genome uses, in order, with repeats."""
        used = ((self.unary[u.unary1], self.unary[u.unary2], self.binary[u.binary]) for u in genome)
        return [operator.text for operators in used for operator in operators]

    def describe(self) -> dict[str, Any]:
        """The whole grammar as JSON values, which are also a valid grammar file."""
        low, high = self.units[0], self.units[-1]
        return {
            "name": self.name,
            "units": f"{low}-{high}" if low < high else str(low),
            "unary": [operator.text for operator in self.unary],
            "binary": [operator.text for operator in self.binary],
            "output": self.output.text if self.output else None,
            "max_parameters": self.max_parameters,
            "forbid": [str(rule) for rule in self.forbid],
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Grammar":
        """The grammar that `describe` gave, with its operators in the same places."""
        sizes = [int(size) for size in description["units"].split("-")]
        output = description["output"]
        return cls(
            description["name"],
            range(sizes[0], sizes[-1] + 1),
            tuple(parse(text) for text in description["unary"]),
            tuple(parse(text, VARIABLES["binary"]) for text in description["binary"]),
            parse(output, VARIABLES["output"]) if output else None,
            description["max_parameters"],
            tuple(Nesting.read(text) for text in description["forbid"]),
        )

    def __repr__(self) -> str:
        return f"Grammar({self.name!r}, units={self.describe()['units']!r})"


@lru_cache(maxsize=1 << 16)
def _decode(grammar: Grammar, genome: Genome) -> Formula:
    composer = Composer()
    outputs = [X]
    for unit in genome:
        x1 = composer.apply(grammar.unary[unit.unary1], x=outputs[unit.input1])
        x2 = composer.apply(grammar.unary[unit.unary2], x=outputs[unit.input2])
        outputs.append(composer.apply(grammar.binary[unit.binary], x1=x1, x2=x2))
    root = composer.apply(grammar.output, x=X, unit=outputs[-1]) if grammar.output else outputs[-1]
    return simplify(composer.formula(root))


def _by_size(operators: tuple[Formula, ...]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for place, operator in sorted(enumerate(operators), key=lambda pair: pair[1].root.size):
        groups.setdefault(operator.root.size, []).append(place)
    return groups


def _summing_to(total: int, slots: list[dict[int, list[int]]]) -> Iterator[tuple[list[int], ...]]:
    """Each way to take a group of operators from every slot so that their sizes sum to `total`."""
    if not slots:
        yield ()
        return
    least, most = sum(map(min, slots[1:])), sum(map(max, slots[1:]))
    for size, group in slots[0].items():
        if least <= total - size <= most:
            yield from ((group, *rest) for rest in _summing_to(total - size, slots[1:]))
