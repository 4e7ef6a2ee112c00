"""Options from a campaign file and from the caller, whose own win."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from pydantic import TypeAdapter, ValidationError

from evoact.api.options import RECIPE_FLAGS
from evoact.errors import InputError
from evoact.inputs.lists import rejoined
from evoact.inputs.paths import expanded
from evoact.inputs.settings import Keys, M, plain_key, validate
from evoact.inputs.yaml import Document, read_yaml

# The flags whose names differ from their fields'.
_SPELLINGS = {"o": "out", "output": "out", "baseline": "baselines", "set": "settings"}
_MAY_BE_FILES = ("grammar", "task", "model", "strategy")
_FORMULAS = ("baselines", "start_from")


@dataclass(frozen=True)
class Given(Generic[M]):
    """Checked options. `written` maps those that came from the file to their keys there."""

    options: M
    document: Document | None = None
    written: Mapping[str, str] | None = None

    @contextmanager
    def blame(self, *fields: str) -> Iterator[None]:
        """Put the file and line on an error that one of these options causes."""
        try:
            yield
        except InputError as error:
            keys = [self.written[field] for field in fields if field in (self.written or ())]  # type: ignore[index]
            if not (self.document and keys) or re.match(r"[^\n]*\.\w+:\d+: ", str(error)):
                raise
            key = next((key for key in keys[1:] if key in str(error)), keys[0])
            where = self.document.error((key,), "").args[0].removesuffix(".")
            raise InputError(f"{where}{error}") from None


def gather(model: type[M], file: str | Path | None, own: Mapping[str, Any]) -> Given[M]:
    """Paths in the file are relative to it. An option that is None counts as not given."""
    own = {key: value for key, value in own.items() if value is not None}
    if file is None:
        return Given(validate(model, own))
    document = read_yaml(file)
    values: dict[str, Any] = {}
    written: dict[str, str] = {}
    for key, value in document.data.items():
        field = _SPELLINGS.get(key, key)
        negated = model.model_fields.get(field[3:]) if field.startswith("no_") else None
        if negated and negated.annotation is bool:
            field = field[3:]
            with suppress(ValidationError):  # the model complains of any other value
                value = not TypeAdapter(bool).validate_python(value)
        if field in written:
            raise document.error((key,), f"{key!r} repeats {written[field]!r}", "Keep one of them.")
        written[field] = key
        if value is not None or field not in model.model_fields:
            values[field] = _as_meant(document.path.parent, field, value)

    def complain(keys: Keys, problem: str, hint: str) -> InputError:
        if keys and plain_key(keys[0]) not in own:
            return document.error((written.get(keys[0], keys[0]), *keys[1:]), problem, hint)
        return InputError(f"{problem}.{hint}")

    kept = {field: key for field, key in written.items() if field not in own}
    return Given(validate(model, overlay(values, own), complain), document, kept)


def overlay(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` wins, also with a setting that `base` has as an option, such as `lr`."""
    below, above = base.get("settings", {}), over.get("settings", {})
    if not (above and isinstance(below, dict) and isinstance(above, dict)):
        return {**base, **over}
    taken = set(map(plain_key, above))
    kept = {key: value for key, value in base.items() if key not in taken & set(RECIPE_FLAGS)}
    settings = {key: value for key, value in below.items() if plain_key(key) not in taken}
    return {**kept, **over, "settings": settings | above}


def _as_meant(folder: Path, field: str, value: Any) -> Any:
    if isinstance(value, list) and field in _MAY_BE_FILES:
        return [_as_meant(folder, field, item) for item in value]
    if isinstance(value, list) and field in _FORMULAS:
        return [text for _, text in rejoined(list(map(str, value)))]
    if not isinstance(value, str):
        return value
    is_file = field in _MAY_BE_FILES and re.search(r"\.(py|ya?ml|csv|tsv|gz)\b", value, re.I)
    return str(folder / expanded(value)) if is_file or field in ("data", "out") else value
