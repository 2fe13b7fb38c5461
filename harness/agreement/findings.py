"""What the ladder found, as plain data that is stored, printed and given to programs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

RUNGS = ("probes", "outputs", "attention", "gradients", "dropout", "lockstep")


class Rung(BaseModel):
    name: str
    status: Literal["passed", "failed", "not run"] = "passed"
    cases: int = 0
    errors: dict[str, float] = {}  # the largest, by dtype
    detail: str = ""


class Counterexample(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    rung: str
    dtype: str
    quantity: str
    inputs: dict[str, Any]
    index: list[int]  # of the row that is furthest off
    expected: list[float]
    actual: list[float]


class Diagnosis(BaseModel):
    name: str
    title: str
    fix: str


class Findings(BaseModel):
    rungs: list[Rung] = []
    problem: str = ""  # what kept the ladder from finishing
    fault: Diagnosis | None = None
    counterexample: Counterexample | None = None
    notes: list[str] = []
    conventions: dict[str, str] = {}

    @property
    def failures(self) -> list[Rung]:
        return [rung for rung in self.rungs if rung.status == "failed"]

    @property
    def passed(self) -> bool:
        return not self.problem and not self.failures
