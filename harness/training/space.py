"""A search space: the values that `table` may draw for each key, as a recipe's [search] gives."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from harness.errors import InputError, suggest
from harness.training.settings import NICKNAMES, Settings

SHORTHANDS = ("dropout", "width")  # each stands for several recipe keys, or for a part of one
NOT_SEARCHED = {
    "attention": "another operator is another method",
    "metric": "scores in different metrics cannot be compared",
}


class Range(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    low: float
    high: float
    log: bool = False

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}{', log-uniform' if self.log else ''}"

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("not a range")
        return self


Space = dict[str, Range | list[Any]]  # by key: a range, or the choices


def parse_space(table: dict[str, Any], where: str) -> Space:
    space: Space = {}
    for key, values in table.items():
        if key in NOT_SEARCHED:
            raise InputError(f"{where}: {key} cannot be under [search]: {NOT_SEARCHED[key]}")
        if key not in (known := [*SHORTHANDS, *Settings.model_fields]):
            hint = suggest(NICKNAMES.get(key, key), known)
            raise InputError(f"{where}: unknown key {key!r} under [search]; {hint}")
        try:
            is_choices = isinstance(values, list) and values
            space[key] = values if is_choices else Range.model_validate(values)
        except ValidationError:
            raise InputError(
                f"{where}: {key} under [search] takes a list of choices, or a rising range such as "
                "{ low = 0.001, high = 0.1, log = true }, above 0 if it is log; "
                "a key with one value goes above the first table"
            ) from None
    return space
