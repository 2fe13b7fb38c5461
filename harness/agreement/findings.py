"""What the ladder found, as plain data that is stored, printed and given to programs."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

RUNGS = ("probes", "outputs", "attention", "gradients", "dropout", "lockstep")


class Verdict(StrEnum):
    RIGHT = "right"
    DIFFERS = "differs"  # in a way that has no name
    WRONG = "wrong"  # with known mistakes


class Step(StrEnum):
    PROJECTION = "projection"
    SCORES = "scores"
    SOFTMAX = "softmax"
    SUM = "sum"


class Rung(BaseModel):
    name: str
    status: Literal["passed", "failed", "not run"] = "passed"
    cases: int = 0
    errors: dict[str, float] = {}  # the largest, by dtype
    detail: str = ""
    cause: str = Field(default="", exclude=True)  # what the layer did in place of answering


class Counterexample(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    rung: str
    dtype: str
    quantity: str
    inputs: dict[str, Any]
    index: list[int]  # of the row that is furthest off
    expected: list[float]
    actual: list[float]
    raised: str = ""  # what the layer did in place of answering


class Diagnosis(BaseModel):
    name: str
    title: str
    fix: str
    line: str = ""  # of the user's code, where it could be found
    counterexample: Counterexample | None = None


class Findings(BaseModel):
    rungs: list[Rung] = []
    problem: str = ""  # what kept the ladder from finishing
    unjudged: str = ""  # why there is no verdict on a class; that is not its fault
    model: str = ""  # the operator that it computes, or comes nearest to
    computes: dict[str, str] = {}  # of a class: what was learned from its behaviour, by topic
    mistakes: list[Diagnosis] = []
    fault: Diagnosis | None = None  # the first of them
    step: Step | None = None  # the first that departs in a way that has no name
    counterexample: Counterexample | None = None
    notes: list[str] = []
    conventions: dict[str, str] = {}

    @property
    def failures(self) -> list[Rung]:
        return [rung for rung in self.rungs if rung.status == "failed"]

    @property
    def passed(self) -> bool:
        return not (self.problem or self.unjudged or self.failures)

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Older records have only `fault`."""
        return self.mistakes or ([self.fault] if self.fault else [])

    @property
    def faults(self) -> list[str]:
        return [diagnosis.name for diagnosis in self.diagnoses]

    @property
    def verdict(self) -> Verdict:
        if self.passed:
            return Verdict.RIGHT
        return Verdict.WRONG if self.faults else Verdict.DIFFERS

    def fail(self, name: str, detail: str) -> None:
        """Fail a rung, unless it has failed already."""
        rung = next((rung for rung in self.rungs if rung.name == name), None)
        if rung is None:
            self.rungs.append(rung := Rung(name=name))
        if rung.status != "failed":
            rung.status, rung.detail = "failed", detail

    def add_mistake(self, diagnosis: Diagnosis) -> None:
        self.mistakes.append(diagnosis)
        self.fault = self.mistakes[0]
        self.counterexample = self.fault.counterexample or self.counterexample
