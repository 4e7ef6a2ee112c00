"""The Serf paper's ablations on an MLP with BatchNorm, one setting at a time.

python experiments/serf/ablations.py [--task fashion-mnist] [--data PATH] [--steps 400] [--seeds 5]
"""

import argparse

import evoact

BASE = {"network": "mlp-bn", "depth": 2, "width": 128, "batch": 128, "lr": 0.003}
VARY = {
    "depth": [2, 6, 12],
    "width": [32, 512],
    "dropout": [0.2, 0.5],
    "initializer": ["uniform", "orthogonal"],
    "optimizer": ["sgd", "rmsprop"],
    "lr": [0.0003, 0.03],
    "batch": [32, 512],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="fashion-mnist")
    parser.add_argument("--data")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=5)
    options = vars(parser.parse_args())
    panel = evoact.evaluate(
        "Serf", baselines=["Swish", "Mish"], settings=BASE, vary=VARY, keep=True, **options
    )
    for verdict in panel.verdicts:
        means = ", ".join(f"{one.name} {one.mean:.2f} ± {one.sd:.2f}" for one in verdict.entrants)
        print(f"{verdict.task}: {means}{'; Serf wins' * bool(verdict.winner)}")
    print(*panel.tallies, f"Report: {panel.folder}", sep="\n")
