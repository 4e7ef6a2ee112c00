"""`evoact.show`."""

import os
from collections.abc import Sequence
from dataclasses import asdict

from evoact.api.entries import listed
from evoact.errors import InputError
from evoact.formula import Formula, parse
from evoact.formula.latex import to_latex
from evoact.formula.properties import properties
from evoact.formula.resemblance import nearest
from evoact.reports import Analysis, write_page

MAX_FORMULAS = 100


def show(
    formulas: str | Formula | Sequence[str | Formula],
    out: str | os.PathLike[str] | None = None,
    *,
    only: str | Sequence[str] = (),
    timing: bool = True,
    device: str = "cpu",
) -> list[Analysis]:
    """Analyse formulas without training. `out` and `only` save figures, as in `evoact.report`.

    `timing` measures time, memory and fp16 safety on `device`, and so loads torch.
    """
    given = listed(formulas, MAX_FORMULAS)
    if only and not out:
        raise InputError("Name a file for the figures that are picked, with -o.")
    parsed = {" ".join(str(text).split()): parse(text) for text in given}
    analyses = [
        Analysis(
            name,
            formula.text,
            to_latex(formula),
            properties(formula),
            nearest(formula),
            _profile(formula, device) if timing else None,
        )
        for name, formula in parsed.items()
    ]
    if out:
        write_page(analyses, out, [only] if isinstance(only, str) else only)
    return analyses


def _profile(formula: Formula, device: str) -> dict[str, object]:
    from evoact.nn.profile import profile
    from evoact.workers.devices import choose_devices

    return asdict(profile(formula, choose_devices(device.lower())[0]))
