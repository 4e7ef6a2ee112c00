"""Time the decoding of large data, and the later loads that find it in the cache.

python experiments/decoding.py [IMAGES...]

It writes a small, a long and a wide CSV, and also times the folders or archives that are named.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

LOAD = """
import sys, time
from evoact.tasks.resolve import load_task
load_task(data=sys.argv[1], target=sys.argv[2] or None).prepare()
print(time.process_time())
"""


def write_table(path: Path, rows: int, numbers: int) -> None:
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=rows).round(4) for index in range(numbers)}
    columns["colour"] = rng.choice(["red", "green", "blue", ""], rows)
    columns["town"] = rng.choice([f"town {index}" for index in range(20)], rows)
    columns["label"] = np.where(columns["x0"] * columns["x1"] > 0, "yes", "no")
    pd.DataFrame(columns).to_csv(path, index_label="id")


def load(path: Path, cache: Path) -> float:
    """CPU seconds, in a new process and with its imports."""
    command = [sys.executable, "-c", LOAD, path, "label" if path.suffix == ".csv" else ""]
    output = subprocess.check_output(command, env=os.environ | {"EVOACT_CACHE": str(cache)})
    return float(output)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [(1_000, 10), (1_000_000, 10), (10_000, 1_000)]
        tables = {Path(scratch, f"{rows}x{n + 4}.csv"): (rows, n) for rows, n in sizes}
        for path, size in tables.items():
            write_table(path, *size)
        print("| Data | First load | Later loads |\n| --- | --- | --- |")
        for path in [*tables, *map(Path, sys.argv[1:])]:
            first, later = (load(path, Path(scratch, "cache")) for _ in range(2))
            print(f"| {path.name} | {first:.1f} s | {later:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
