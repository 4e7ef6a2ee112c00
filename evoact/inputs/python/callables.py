"""The user's function, from a file, a notebook or a closure, in a form that can travel."""

import io
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle

from evoact.errors import InputError
from evoact.inputs.python.fingerprint import Fingerprint, describe_sources
from evoact.inputs.python.reference import FileObject, read_object
from evoact.inputs.python.sources import Sources, gather, is_library
from evoact.inputs.python.state import watching


@dataclass(frozen=True)
class UserCallable:
    """`code` describes what decides its behaviour, as that was when it was given to us."""

    name: str
    code: Mapping[str, str]
    origin: "FileObject | _Live | _Pickled"

    def load(self) -> Callable[..., Any]:
        return self.origin.load()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with watching(self.origin.containers if isinstance(self.origin, _Live) else ()):
            return self.load()(*arguments, **keywords)


def user_callable(given: str | Callable[..., Any]) -> UserCallable:
    """Take hold of `file.py:name` or of a live callable."""
    if isinstance(given, str):
        return _from_file(read_object(given))
    fingerprint = Fingerprint()
    try:
        described = fingerprint.describe(given)
    except RecursionError:
        raise InputError(
            f"{given!r} captures data that is nested too deeply. Load it inside the function."
        ) from None
    inner = getattr(given, "func", given)
    name = getattr(inner, "__name__", type(inner).__name__)
    imported = describe_sources(gather(fingerprint.imports))
    sources = gather(fingerprint.modules | fingerprint.imports)
    live = _Live(given, name, sources, fingerprint.containers)
    return UserCallable(name, {"function": described, **fingerprint.entries, **imported}, live)


def _from_file(found: FileObject) -> UserCallable:
    if not callable(value := found.load()):
        raise InputError(
            f"{found.file}: {found.name!r} must be a function, and is a {type(value).__name__}."
        )
    code = {"function": found.name, **describe_sources(found.sources)}
    return UserCallable(f"{found.module}.py:{found.name}", code, found)


@dataclass(frozen=True)
class _Live:
    """A function of this process. In any other, it arrives as `_Pickled`."""

    function: Callable[..., Any]
    name: str
    sources: Sources
    containers: Sequence[tuple[Any, str]]

    def load(self) -> Any:
        return self.function

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pickled, (self._payload, self.sources)

    @cached_property
    def _payload(self) -> bytes:
        """Her modules go by value, so that workers see the variables that she set in them."""
        names = {file.name for file in self.sources.files} & sys.modules.keys()
        modules = [
            sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value()
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(payload := io.BytesIO()).dump(self.function)
            return payload.getvalue()
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{self.name} cannot be sent to a worker process: {error}. Create that object"
                " inside the function, name the function as 'file.py:name', or use workers=0."
            ) from None
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):
    """Pickle sends a cached function by its name, which a notebook's workers cannot look up."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CACHED) and not is_library(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


_CACHED: Any = type(lru_cache(len))


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**parameters)(function)


@dataclass(frozen=True)
class _Pickled:
    """Unpickling waits for `load`, since it may import the modules that `sources` provides."""

    payload: bytes
    sources: Sources

    def load(self) -> Any:
        self.sources.activate()
        return self._function

    @cached_property
    def _function(self) -> Any:
        return pickle.loads(self.payload)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pickled, (self.payload, self.sources)  # without the cached function
