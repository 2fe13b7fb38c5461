"""Test scores that someone has published or claims."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harness.errors import InputError
from harness.training.settings import Metric


class Figure(BaseModel):
    """In percent."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    mean: float
    sd: float | None = None
    runs: int | None = None
    metric: Metric = "accuracy"

    def __str__(self) -> str:
        return str(self.mean) if self.sd is None else f"{self.mean} ± {self.sd}"

    @property
    def has_spread(self) -> bool:
        return self.sd is not None and self.runs is not None and self.runs > 1


class GivenFigure(Figure):
    """What a user may write. A mean of 1 or less is a fraction, and would always differ."""

    mean: Annotated[float, Field(gt=1, le=100)]
    sd: Annotated[float, Field(ge=0, le=100)] | None = None
    runs: Annotated[int, Field(ge=1)] | None = None

    def plain(self) -> Figure:
        return Figure(**dict(self))


def default_margin(known_as: str | None) -> float:
    """How near a figure counts as reproduced, in points. `known_as` is `Dataset.known_as`.

    It is one point, unless that is over a fifth of the error that the paper's figure leaves.
    On PPI that error is 2.7 points, and a fifth of it, rounded down, is 0.5.
    """
    return 0.5 if known_as == "ppi" else 1.0


def parse_claim(claim: str | Sequence[float]) -> Figure:
    """From MEAN,SD,RUNS. It is held against a run in that run's metric."""
    parts = [part.strip() for part in claim.split(",")] if isinstance(claim, str) else claim
    try:
        mean, sd, runs = parts
        return GivenFigure.model_validate({"mean": mean, "sd": sd, "runs": runs}).plain()
    except (ValidationError, ValueError, TypeError):
        raise InputError(
            f"--claim takes MEAN,SD,RUNS with the mean and sd in percent, such as 84.1,0.4,10; "
            f"not {claim!r}"
        ) from None
