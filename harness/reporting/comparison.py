"""Two studies side by side, as a gate: what it could not test does not pass."""

from collections import defaultdict
from collections.abc import Collection

from harness.reporting import markdown as md
from harness.reporting import metrics
from harness.reporting.gates import accuracy, agreement, timing
from harness.reporting.gates.gate import Pairing
from harness.reporting.markdown import Rows
from harness.reporting.samples import samples
from harness.study.enums import Role, Stage
from harness.study.store import Results
from harness.training.recipe import spell


class Comparison:
    def __init__(
        self,
        a: Results,
        b: Results,
        max_drop: float,
        max_slowdown: float,
        stages: Collection[Stage] = tuple(Stage),
    ) -> None:
        self.a, self.b, self.max_drop, self.max_slowdown = a, b, max_drop, max_slowdown
        self.gates, self.incomparable = {}, ""
        if _data(a) != _data(b):
            self.incomparable = "the studies use different data or splits, so nothing was paired"
        else:
            pairing = Pairing(a, b)
            gates = {
                Stage.agreement: agreement.gate(a, b, pairing),
                Stage.accuracy: accuracy.gate(a, b, pairing, max_drop),
                Stage.timing: timing.gate(a, b, pairing, max_slowdown),
            }
            self.gates = {stage: gate for stage, gate in gates.items() if stage in stages}
        self.regressions = [line for gate in self.gates.values() for line in gate.regressions]
        self.untested = [line for gate in self.gates.values() for line in gate.untested]
        if self.passed and not any(gate.compared for gate in self.gates.values()):
            self.incomparable = "the studies have no result in common"

    @property
    def passed(self) -> bool:
        return not (self.incomparable or self.regressions or self.untested)

    def text(self) -> str:
        parts = [f"A is {self.a.study.name} and B is {self.b.study.name}."]
        parts += ["Set-up", _set_up(self.a, self.b)]
        for stage, gate in self.gates.items():
            name = self._name(stage)
            parts += [name[0].upper() + name[1:], *gate.paragraphs]
        lines = [f"Regression: {line}." for line in self.regressions]
        lines += [f"Not tested: {line}." for line in self.untested]
        if self.untested:
            lines.append("What was not tested does not pass. --only STAGE narrows the comparison.")
        if self.passed:
            lines.append(f"No regression in {self._tested()}.")
        return "\n\n".join([*parts, "\n".join(lines)]).rstrip()

    def _name(self, stage: Stage) -> str:
        """The stage of training goes by the metrics that it measured."""
        used = dict.fromkeys(metrics.NAMES[sample.metric] for sample in samples(self.b))
        return md.listing(used) if stage is Stage.accuracy and used else stage

    def _tested(self) -> str:
        limits = {
            Stage.agreement: "agreement",
            Stage.accuracy: f"{self._name(Stage.accuracy)} (limit {self.max_drop:g} points)",
            Stage.timing: f"timing (limit {self.max_slowdown:g}%)",
        }
        return md.listing(limits[stage] for stage, gate in self.gates.items() if gate.compared)


def _data(results: Results) -> list[str]:
    return [f"{data['split']} split of {data['fingerprint']}" for data in results.study.datasets]


def _set_up(before: Results, after: Results) -> str:
    """What differs in versions, code, recipe, data and machine."""
    a, b = _facts(before), _facts(after)
    rows: Rows = [
        [key, a.get(key, "none"), b.get(key, "none")] for key in a | b if a.get(key) != b.get(key)
    ]
    old, new = _code(before), _code(after)
    rows += [[f"code of {i}", old[i], new[i]] for i in old if i in new and old[i] != new[i]]
    if not rows:
        return "The same versions, code, recipe, data and machine."
    return md.table([["", "A", "B"], *rows], escape=False)


def _code(results: Results) -> dict[str, str]:
    """The digests of what computed each layer's runs."""
    found = defaultdict(set)
    for sample in samples(results):
        for run in sample.runs.values():
            found[sample.arm.impl].add(run.provenance.code)
    return {impl: ", ".join(sorted(digests)) for impl, digests in found.items()}


def _facts(results: Results) -> dict[str, str]:
    found = defaultdict(set, data=set(_data(results)))
    for provenance in results.provenances():
        device = f"{provenance.device} {provenance.gpu}".strip()
        facts = {"machine": f"{provenance.cpu} ({provenance.machine})", "device": device}
        for key, value in (provenance.versions | facts | {"commit": provenance.commit}).items():
            found[key].add(value)
    for arm in results.study.arms:
        if arm.role is not Role.published:
            for key, setting in arm.recipe.settings:
                found[key].add(spell(setting))
    return {key: ", ".join(sorted(values)) for key, values in found.items()}
