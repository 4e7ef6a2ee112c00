"""The settings that say how to read the user's data."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class DataOptions(BaseModel):
    """`size` and `channels` are for images. The rest, but for `kind`, name columns of a CSV."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    target: str | None = None
    kind: Literal["classification", "regression"] | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    group: str | None = None
    size: int | None = Field(default=None, ge=4, le=1024)
    channels: int | None = Field(default=None, ge=1, le=3)

    @field_validator("channels")
    @classmethod
    def _grey_or_colour(cls, value: int | None) -> int | None:
        if value == 2:
            raise ValueError("channels should be 1 or 3")
        return value

    @field_validator("ignore", "categorical", "numeric", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """A name such as 2020 arrives as a number."""
        return str(value).split(",") if isinstance(value, str | int | float) else value
