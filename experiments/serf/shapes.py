"""The Serf paper's timing table and output landscapes. `--device cuda` is the paper's scale.

python experiments/serf/shapes.py [--device cpu] [-o landscapes.png]
"""

import argparse

import evoact

NAMES = ["ReLU", "GELU", "Swish", "Mish", "Serf"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("-o", "--out", default="landscapes.png")
    chosen = parser.parse_args()
    landscapes = [f"landscape-{1 + NAMES.index(name)}" for name in ("ReLU", "Mish", "Serf")]
    for one in evoact.show(NAMES, chosen.out, only=landscapes, device=chosen.device):
        forward, backward = (one.profile[f"{way}_us"] for way in ("forward", "backward"))
        print(f"{one.name}: {forward:.0f} / {backward:.0f} µs, {one.properties.minimum}")
