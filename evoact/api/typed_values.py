"""Settings as people type them on a command line."""

from contextlib import suppress
from typing import Any

from evoact.errors import InputError


def read_setting(text: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise InputError(f"Cannot read the setting {text!r}. Write it as depth=4.")
    return key, value


def read_value(text: str) -> Any:
    """A number or a truth value where the text is one."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.strip().lower(), text.strip())
