"""What a live function uses from outside. Its bytecode tells, even where there is no source."""

import dis
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from evoact.inputs.python.sources import is_library


def captured_variables(function: FunctionType) -> dict[str, Any]:
    """The outside variables that a function reads, less those that it assigns itself."""
    steps = list(_instructions(function.__code__))
    captured = {
        step.argval: function.__globals__[step.argval]
        for step in steps
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__
    }
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    for name, cell in cells:
        with suppress(ValueError):  # The variable is not assigned yet.
            captured[name] = cell.cell_contents
    path, owner = "", None
    for step in steps:
        name = step.argval
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            captured.pop(name, None)
        # Of the user's modules, `config.EPOCHS` counts with the value that it has now.
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            path, owner = name, captured.get(name)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and _is_own_module(owner):
            path, owner = f"{path}.{name}", getattr(owner, name, None)
            captured[path] = owner
        else:
            owner = None
    return captured


def imported_modules(function: FunctionType) -> set[str]:
    """Every name that an import inside the function could load as a module."""
    package = function.__globals__.get("__package__") or ""
    names: set[str] = set()
    latest: set[str] = set()
    for step in _instructions(function.__code__):
        if step.opname == "IMPORT_NAME":
            latest = {step.argval, f"{package}.{step.argval}".strip(".")}  # it may be relative
            names |= latest
        elif step.opname == "IMPORT_FROM":
            names |= {f"{module}.{step.argval}" for module in latest}
    return names


def _is_own_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and not is_library(value.__name__)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of the code, and of the functions and comprehensions inside it."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
