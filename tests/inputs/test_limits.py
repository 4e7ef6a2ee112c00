"""Input past the stated limits gets our own message, in a process with little memory to spare."""

import json
import subprocess
import sys

import pytest

# The cap is 256 MB above what the imports have mapped, which differs from machine to machine.
CAPPED = """
import json, resource, sys
from pathlib import Path
from evoact.errors import InputError
from evoact.formula import parse
from evoact.grammar import load_grammar

load_grammar("core-unit")
mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**28,) * 2)
messages = []
for kind, text in json.load(sys.stdin):
    try:
        (parse if kind == "formula" else load_grammar)(text)
        messages.append("accepted")
    except InputError as error:
        messages.append(str(error))
print(json.dumps(messages))
"""

FORMULAS = [
    ("x+" * 10_000 + "x", "more than 20000 characters"),
    ("x+" * 9_000 + "x", "levels of nesting"),
    ("-" * 19_000 + "x", "levels of nesting"),
    ("x**" * 6_000 + "x", "levels of nesting"),
    ("sin(" * 150 + "x" + ")" * 150, "levels of nesting"),
    ("(" * 9_000 + "x" + ")" * 9_000, "nest"),
    ("mish(" * 60 + "x" + ")" * 60, "more than 1000 operations"),
    ("+".join(f"beta{n}*x" for n in range(1, 66)), "more than 64 parameters"),
    ("x * 9**9**9", "not a finite number"),
    ("beta * x; beta=9**9**9**9", "not a finite number"),
    ("x * " + "9" * 4_000, "too large"),
]


def doubling(line):
    return "a0: &a0 {k: x}\n" + "".join(line.format(n + 1, n) for n in range(18))


GRAMMARS = {
    "long": ("# " + "x" * 100_000, "more than 64,000 bytes"),
    "brackets": ("unary: " + "[" * 60_000, "more than 20 levels"),
    "dashes": ("unary:\n" + "- " * 30_000 + "x", "more than 20 levels"),
    "aliases": (doubling("a{0}: &a{0} [*a{1}, *a{1}]\n"), "more than 50,000 values"),
    "merges": (doubling("a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n"), "more than 50,000 values"),
    "recursive": ("unary: &a [*a]", "more than 20 levels"),
    "entries": ("unary: [" + "x," * 501 + "]", "more than 500 entries"),
    "units": ("extends: core-unit\nunits: 1-999999999", "from 1 to 8"),
    "power": ("extends: core-unit\nunary: [x * 9**9**9]", "not a finite number"),
    "itself": ("extends: itself.yaml", "cycle"),
    "ping": ("extends: pong.yaml", "cycle"),
    "pong": ("extends: ping.yaml", "cycle"),
    "deep": ("extends: level0.yaml", "more than 10 levels of extends"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    cases = [("formula", text, wanted) for text, wanted in FORMULAS]
    for level in range(12):
        (tmp_path / f"level{level}.yaml").write_text(f"extends: level{level + 1}.yaml")
    for name, (text, wanted) in GRAMMARS.items():
        (path := tmp_path / f"{name}.yaml").write_text(text)
        cases.append(("grammar", str(path), wanted))
    given = json.dumps([case[:2] for case in cases])
    ran = subprocess.run(
        [sys.executable, "-c", CAPPED], input=given, capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stderr
    for (_, _, wanted), message in zip(cases, json.loads(ran.stdout), strict=True):
        assert wanted in message.replace(str(tmp_path), "")
