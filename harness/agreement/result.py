"""What `check` gives: the fields of `--json` as attributes, and the text as its str."""

from typing import Self

from pydantic import Field, computed_field

from harness.agreement.findings import Findings, Verdict
from harness.agreement.wording import check_report
from harness.errors import InputError
from harness.operators import GAT


class Result(Findings):
    impl: str
    layers: list["Result"] = Field(default=[])  # of a file, whose own fields are the worst's
    refusals: dict[str, str] = Field(default={})  # of a file: why a layer has no verdict

    @classmethod
    def of(cls, impl: str, findings: Findings) -> Self:
        if findings.unjudged:
            raise InputError(findings.unjudged)
        model = findings.model or GAT.name  # as it was taken to be, if it hung or crashed
        return cls.model_validate(dict(findings) | {"impl": impl, "model": model})

    @classmethod
    def of_file(cls, file: str, layers: list["Result"], refusals: dict[str, str]) -> "Result":
        """A file is right only if all its layers are known to be."""
        if refusals and all(layer.passed for layer in layers):
            verdicts = [f"{layer.impl} is right." for layer in layers]
            causes = [f"{spec} has no verdict: {cause}" for spec, cause in refusals.items()]
            raise InputError("\n".join(causes + verdicts))
        worst = max(layers, key=lambda layer: list(Verdict).index(layer.verdict))
        mistakes = [*worst.mistakes, *(m for o in layers if o is not worst for m in o.mistakes)]
        changes = {"impl": file, "layers": layers, "refusals": refusals, "mistakes": mistakes}
        return worst.model_copy(update=changes)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return super().passed

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return super().verdict

    @computed_field  # type: ignore[prop-decorator]
    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(super().faults))

    def __str__(self) -> str:
        parts = [check_report(layer.impl, layer) for layer in self.layers or [self]]
        parts += [f"{spec} has no verdict: {cause}" for spec, cause in self.refusals.items()]
        return "\n\n\n".join(parts)

    __repr__ = __str__  # as a notebook shows it
