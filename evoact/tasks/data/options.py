"""The settings that say how to read the user's data."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class DataOptions(BaseModel):
    """`size` is the side to which images are scaled. The rest but `kind` name CSV columns."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    target: str | None = None
    kind: Literal["classification", "regression"] | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    group: str | None = None
    size: int | None = Field(default=None, ge=4, le=1024)

    @field_validator("ignore", "categorical", "numeric", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value
