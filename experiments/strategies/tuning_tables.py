"""Make the tables that the strategies were tuned on: python tuning_tables.py conv|mlp OUT.csv

The children are smaller than the built-in ones, and train three seeds side by side, so that a
table takes minutes. The shipped tables are kept for measuring.
"""

import csv
import math
import sys
from pathlib import Path

import torch
from torch.nn import functional

from evoact.formula import FunctionSet, flaw
from evoact.grammar import load_grammar
from evoact.nn import Activation
from evoact.tasks.data.mnist1d import Mnist1d

SEEDS = 3
# Each layer's inputs and outputs, then steps, batch and learning rate.
CHILDREN = {
    "conv": ([(5, 12), (36, 12), (72, 10)], 120, 48, 0.04),
    "mlp": ([(40, 48), (48, 10)], 200, 96, 0.03),
}


def logits(child, layers, activations, x):
    """`x` is (seeds, 40, batch), and the result is (seeds, 10, batch)."""
    batch = x.shape[-1]
    if child == "conv":
        x = x.unfold(1, 5, 2).permute(0, 3, 1, 2).reshape(SEEDS, 5, -1)
    for depth, activation in enumerate(activations):
        weight, bias = layers[depth]
        x = (weight @ x).flatten(0, 1)
        if child == "conv":
            x = functional.batch_norm(x[None], None, None, training=True)[0]
        x = activation(x + bias.flatten(0, 1))
        if child == "conv" and depth == 0:
            x = x.view(SEEDS, 12, 6, 3, batch).transpose(2, 3)
        x = x.reshape(SEEDS, layers[depth + 1][0].shape[-1], -1)
    return layers[-1][0] @ x + layers[-1][1]


def scores(child, formula, train, val):
    sizes, steps, batch, lr = CHILDREN[child]
    torch.manual_seed(0)
    layers = [
        (
            ((2 * torch.rand(SEEDS, outputs, inputs) - 1) / inputs**0.5).requires_grad_(),
            torch.zeros(SEEDS, outputs, 1, requires_grad=True),
        )
        for inputs, outputs in sizes
    ]
    activations = [Activation(formula, SEEDS * n, channel_dim=0) for _, n in sizes[:-1]]
    parameters = [p for layer in layers for p in layer]
    parameters += [p for activation in activations for p in activation.parameters()]
    optimizer = torch.optim.Adam(parameters, lr, fused=True)
    for step, rows in enumerate(torch.randint(len(train[1]), (steps, SEEDS, batch))):
        optimizer.param_groups[0]["lr"] = lr * (1 + math.cos(math.pi * step / steps)) / 2
        found = logits(child, layers, activations, train[0][rows].mT)
        optimizer.zero_grad()
        functional.cross_entropy(found, train[1][rows]).backward()
        optimizer.step()
    with torch.no_grad():
        found = logits(child, layers, activations, val[0].T.expand(SEEDS, -1, -1))
    right = 100.0 * (found.argmax(1) == val[1]).double().mean(1)
    return [f"{right[s]:.2f}" if found[s].isfinite().all() else "diverged" for s in range(SEEDS)]


def main(child, out):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    data = Mnist1d().decode(Path())
    train, val = ((torch.tensor(e.x), torch.tensor(e.y)) for e in (data.train, data.val))
    grammar, seen = load_grammar("core-unit", units=1), FunctionSet()
    with open(out, "w", newline="", buffering=1) as file:
        writer = csv.writer(file)
        writer.writerow(["formula", "seed", "score"])
        for formula in map(grammar.decode, grammar.enumerate()):
            if not flaw(formula) and not seen.find(formula):
                seen.add(formula)
                found = scores(child, formula.text, train, val)
                writer.writerows((formula.text, seed, s) for seed, s in enumerate(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
