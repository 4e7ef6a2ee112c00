"""The cost of a report, small and large, and of `replace` on a small and a large model.

python experiments/reporting.py [RUN]

Reports are timed as whole commands, start-up included. RUN adds a finished campaign of your own.
"""

import platform
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import torchvision

import evoact


def noise(activation, trial):
    """A task that trains nothing, so that a large run is quick to make."""
    module = activation()
    module(torch.zeros(1))
    return 95 - random.Random(f"{module.formula} {trial.seed}").expovariate(0.2)


def time_report(label, run, page):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    command = [sys.executable, "-c", "from evoact.cli import main; main()", "report", run]
    subprocess.run([*command, "-o", page], check=True, capture_output=True)
    print(f"report, {label}: {spent() - before:.1f} s of CPU, {page.stat().st_size / 1e6:.1f} MB")


def time_replace(name, size):
    times = []
    for _ in range(3):
        model = torchvision.models.get_model(name)
        started = time.process_time()
        sites = evoact.replace(model, "swish", torch.randn(1, 3, size, size))
        times.append(time.process_time() - started)
    print(f"replace, {name} at {size} pixels: {len(sites)} sites, {min(times):.2f} s of CPU")


def main():
    torch.set_num_threads(1)
    print(platform.machine(), f"torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        page, run = Path(scratch, "page.html"), Path(scratch, "run")
        for own in sys.argv[1:]:
            time_report(f"{len(evoact.load(own).trials)} trials and a verdict", own, page)
        options = {"strategy": "random", "verdict": False, "workers": 0, "progress": False}
        evoact.search(task=noise, budget=10_000, out=run, **options)
        time_report("10,000 trials", run, page)
    time_replace("resnet18", 32)
    time_replace("resnet152", 224)


if __name__ == "__main__":
    main()
