"""What decides the behaviour of the user's code, in terms that every process agrees on."""

import ast
import copyreg
import hashlib
import itertools
import os
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from logging import Logger
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from evoact.inputs.python.bytecode import captured_variables, imported_modules
from evoact.inputs.python.sources import Sources, is_library
from evoact.inputs.python.state import earlier_description

_SHOWN = 80
_WATCHED = 1000  # the most containers to watch, and the most items in one: each trial copies them
# Using these changes them, so their state says nothing of the task.
_RUNNING = (Logger, itertools.count, random.Random, np.random.RandomState)


def describe_sources(sources: Sources) -> dict[str, str]:
    """A digest of each file that ignores comments, layout and line ends."""
    described = {}
    for file in sources.files:
        text = file.text
        with suppress(SyntaxError, ValueError):
            text = ast.unparse(ast.parse(text))
        described[f"module {file.name}"] = _digest(text)
    return described


class Fingerprint:
    """Describes live objects: functions by their bytecode and all that they capture.

    `entries` has a line for each of the user's functions, classes and captured variables.
    `modules` are those of hers that they come from, and `imports` those that they use whole.
    `containers` are the small lists, sets and dicts, each with its description.
    """

    def __init__(self) -> None:
        self.entries: dict[str, str] = {}
        self.modules: set[str] = set()
        self.imports: set[str] = set()
        self.containers: list[tuple[Any, str]] = []
        self._labels: dict[int, tuple[object, str]] = {}
        self._open: set[int] = set()

    def describe(self, value: Any) -> str:
        """The value itself if it is short, and else its type and a digest."""
        if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
            return _abridged(repr(value), type(value))
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        if id(value) in self._open:
            return "..."
        self._open.add(id(value))
        earlier = earlier_description(value)
        described = earlier or _abridged(self._contents(value), type(value))
        self._open.remove(id(value))
        is_container = isinstance(value, list | set | dict | deque)
        if earlier or (is_container and max(len(value), len(self.containers)) < _WATCHED):
            self.containers.append((value, described))
        return described

    def _contents(self, value: Any) -> str:
        torch = sys.modules.get("torch")
        if isinstance(value, ModuleType):
            self.imports.add(value.__name__)
            return f"module {value.__name__}"
        if isinstance(value, PurePath):
            inside = value.is_relative_to(os.getcwd())  # so that a project's folder can move
            return f"path {(value.relative_to(os.getcwd()) if inside else value).as_posix()}"
        if isinstance(value, np.generic):
            return self.describe(value.item())
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return f"{value.dtype}{list(value.shape)} {_digest(data)}"
        if torch and isinstance(value, torch.Tensor):
            return self._tensor(value.detach().cpu(), torch)
        if isinstance(value, CodeType):
            return self._all((value.co_code, value.co_consts, value.co_names, value.co_varnames))
        if isinstance(value, list | tuple):
            return self._all(value)
        if isinstance(value, set | frozenset):
            return f"{{{', '.join(sorted(map(self.describe, value)))}}}"
        if isinstance(value, dict):
            pairs = (f"{self.describe(key)}: {self.describe(item)}" for key, item in value.items())
            return f"{{{', '.join(sorted(pairs))}}}"
        if isinstance(value, partial):
            return self._all((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self._all((value.__func__, value.__self__))
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, np.random.Generator):
            return f"generator {getattr(value.bit_generator.seed_seq, 'entropy', None)}"
        if isinstance(value, _RUNNING) or (torch and isinstance(value, torch.Generator)):
            return type(value).__name__
        if torch and isinstance(value, torch.nn.Module):
            return self._module(value)
        return self._object(value)

    def _all(self, values: Iterable[Any]) -> str:
        return f"[{', '.join(map(self.describe, values))}]"

    def _module(self, module: Any) -> str:
        """Without its mode, which trials switch, and the dozen empty tables of its hooks."""
        parts = {
            name: part
            for name, part in vars(module).items()
            if name != "training" and not (isinstance(part, dict | set) and not part)
        }
        return self._all((type(module), *sorted(parts.items())))

    def _tensor(self, tensor: Any, torch: ModuleType) -> str:
        if tensor.layout != torch.strided:
            sparse = tensor.to_sparse().coalesce()
            return self._all((tuple(sparse.shape), sparse.indices(), sparse.values()))
        data = tensor.contiguous().reshape(-1).view(torch.uint8).numpy()
        return f"{tensor.dtype}{list(tensor.shape)} {_digest(data)}"

    def _object(self, value: Any) -> str:
        """Any other object is what pickling would keep of it, or just its type."""
        if callable(value) and hasattr(value, "__wrapped__"):
            return self.describe(value.__wrapped__)
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            state = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # Locks, files and the like refuse in many ways, and hold no settings.
            return self.describe(type(value))
        if isinstance(state, str):
            return state
        return self._all(list(part) if isinstance(part, Iterator) else part for part in state)

    def _definition(self, value: FunctionType | type) -> str:
        if id(value) in self._labels:
            return self._labels[id(value)][1]
        is_class = isinstance(value, type)
        home = value.__module__ if is_class else value.__globals__.get("__name__")  # type: ignore[union-attr]
        if is_library(home or "__main__"):
            # A library's decorator hides the user's function in its wrapper.
            wrapped = None if is_class else getattr(value, "__wrapped__", None)
            return self.describe(wrapped) if wrapped else f"{home}.{value.__qualname__}"
        self.modules.add(home or "__main__")
        label = value.__name__
        while label in self.entries:
            label += "'"
        self._labels[id(value)] = value, label
        self.entries[label] = ""
        if isinstance(value, type):
            members = {
                name: member
                for name, member in vars(value).items()
                if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
            }
            self.entries[label] = f"class {self._all(value.__bases__)}"
        else:
            members = captured_variables(value)
            self.imports |= imported_modules(value)
            code = self._all((value.__code__, value.__defaults__, value.__kwdefaults__))
            self.entries[label] = f"code {_digest(code)}"
        for name, member in sorted(members.items()):
            described = self.describe(member)
            # A module, or a function under its own name, would only repeat that name.
            if not isinstance(member, ModuleType) and described.rpartition(".")[2] != name:
                self.entries[f"{label}: {name}"] = described
        return label


def _abridged(text: str, kind: type) -> str:
    return text if len(text) <= _SHOWN else f"{kind.__name__} {_digest(text)}"


def _digest(content: str | np.ndarray) -> str:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content.data
    return hashlib.sha256(data).hexdigest()[:16]
