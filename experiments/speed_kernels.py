"""One `Activation` on the CPU, forward and backward, and a process's memory over many formulas.

python experiments/speed_kernels.py [--threads 1] [--formulas 10000]
"""

import argparse
import json
import random
import time

import psutil
import torch

from evoact.grammar import load_grammar
from evoact.nn import Activation
from evoact.nn.eager import apply_eagerly, eager_function

STOCK = {"silu": torch.nn.SiLU(), "gelu": torch.nn.GELU(), "mish": torch.nn.Mish()}
SHAPES = {"small": (8, 32), "image": (128, 16, 32, 32), "tokens": (2048, 3072)}


def microseconds(function, x):
    """The best of several forward and backward passes."""
    g, times = torch.ones_like(x), []
    for _ in range(max(8, min(300, 2**23 // x.numel()))):
        started = time.perf_counter()
        torch.autograd.grad(function(x), x, g)
        times.append(time.perf_counter() - started)
    return round(min(times) * 1e6)


def passes(name, shape):
    x = torch.randn(shape, requires_grad=True)
    module = Activation(name, shape[1])
    eager = eager_function(module.formula)
    paths = {"kernel": module, "eager": lambda x: apply_eagerly(eager, x, module.values(), 1)}
    paths |= {"stock": STOCK[name]} if name in STOCK else {}
    return {path: microseconds(function, x) for path, function in paths.items()}


def megabytes(count):
    """Resident memory after each tenth of `count` formulas, which come as text as a worker's do."""
    grammar, rng = load_grammar("core-unit", 2), random.Random(0)
    texts, sizes = [grammar.decode(grammar.sample(rng)).text for _ in range(count)], []
    for done, text in enumerate(texts, 1):
        Activation(text, 16)(torch.ones(4, 16, requires_grad=True)).sum().backward()
        if done % max(1, count // 10) == 0:
            sizes.append(round(psutil.Process().memory_info().rss / 1e6, 1))
    return sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--formulas", type=int, default=10_000)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    results = {"megabytes": megabytes(args.formulas)}
    for label, shape in SHAPES.items():
        results[label] = {name: passes(name, shape) for name in [*STOCK, "serf"]}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
