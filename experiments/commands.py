"""Wall seconds of each command, and of its Python call once all is imported.

python experiments/commands.py [--large]

The small inputs show start-up. The large ones are the default campaign and what follows it.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time

import evoact
from evoact.grammar import load_grammar
from evoact.tasks.resolve import load_task

TABLE = "mnist1d-mlp-table"
SMALL = {
    "--help": None,
    "init started": lambda: evoact.init("started-py"),
    "grammar core-unit": lambda: load_grammar("core-unit"),
    "show serf": lambda: evoact.show("serf"),
    "export serf -o serf.py": lambda: evoact.export("serf", "serf2.py"),
    "search --dry-run": lambda: evoact.search(dry_run=True, progress=False),
    "search --budget 4 -o small": lambda: evoact.search(budget=4, out="small2", progress=False),
    "status small": lambda: evoact.load("small").summary(),
    "report small": lambda: evoact.report("small"),
    "eval relu serf": lambda: evoact.evaluate(["relu", "serf"], progress=False),
    f"search --task {TABLE} --budget 100": lambda: evoact.search(
        task=TABLE, budget=100, out="replayed", progress=False
    ),
}
LARGE = {
    "search --no-verdict -o default": None,
    "search -o whole": None,
    "status whole": lambda: evoact.load("whole").summary(),
    "report whole": lambda: evoact.report("whole"),
    "confirm whole --task mnist1d-mlp": None,
    "eval swish mish serf --task mnist1d-mlp --tune --vary depth=2,4,8": None,
}


def timed(work):
    began = time.perf_counter()
    work()
    return round(time.perf_counter() - began, 2)


def measure(words, call):
    command = [sys.executable, "-m", "evoact", *shlex.split(words)]
    seconds = {"command": timed(lambda: subprocess.run(command, check=True, capture_output=True))}
    return seconds | ({"call": timed(call)} if call else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    cases = SMALL | (LARGE if parser.parse_args().large else {})
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        load_task("mnist1d").prepare()
        evoact.search(budget=2, steps=5, workers=0, progress=False)  # imports everything
        for words, call in cases.items():
            print(json.dumps({words: measure(words, call)}), flush=True)
