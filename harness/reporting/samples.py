"""Each arm's runs as a sample, alone and paired with another arm's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.adapters.specs import FAULT_PREFIX
from harness.agreement.findings import Findings
from harness.console import plural
from harness.operators import GAT, OPERATORS
from harness.reporting import agreement, labels, metrics, paper, statistics, symptoms
from harness.reporting.statistics import Estimate, Summary
from harness.study.records import Arm, Run, Scores, Study
from harness.study.store import Results

UNIFORM = OPERATORS["uniform"]


@dataclass
class Sample:
    """One arm's runs."""

    study: Study  # whose `data` is this arm's
    arm: Arm
    label: str
    runs: dict[int, Run]  # by seed, failed ones included
    findings: Findings | None = None  # of the ladder, if the layer was checked

    @cached_property
    def scores(self) -> dict[int, Scores]:
        return {seed: run.scores for seed, run in self.runs.items() if run.scores}

    @property
    def metric(self) -> str:
        return metrics.in_force(self.arm.recipe.settings.metric, self.study.data)

    @cached_property
    def test_scores(self) -> list[float]:
        return [scores.test_score for scores in self.scores.values()]

    @property
    def summary(self) -> Summary:
        return statistics.summarise(self.test_scores)

    @property
    def step(self) -> float:
        """About what one answer is worth, in points."""
        data = self.study.data
        return 100 / (data["split_sizes"][2] * metrics.answers_per_node(data))

    @property
    def mean(self) -> Estimate:
        found = statistics.estimate(self.test_scores, self.step)
        return found._replace(low=max(found.low, 0), high=min(found.high, 100))

    @property
    def figure(self) -> str:
        if not self.scores:
            return "not run" if not self.runs else "failed"
        mean, sd, n = self.summary
        return f"{mean:.2f} ± {sd:.2f}" if n > 1 else f"{mean:.2f}"

    @property
    def interval(self) -> str:
        return f"{self.mean.low:.2f} to {self.mean.high:.2f}" if len(self.scores) > 1 else ""

    @property
    def val_figure(self) -> str:
        """The mean validation score of the kept weights. Formats 1 and 2 may not have it."""
        known = [run.val_score for run in self.scores.values() if run.val_score is not None]
        return f"{np.mean(known):.2f}" if known and len(known) == len(self.scores) else ""

    @property
    def seeds(self) -> str:
        done, missing = len(self.scores), self.study.seeds - len(self.scores)
        return f"{done} ({missing} missing)" if missing and self.runs else str(done)

    @cached_property
    def collapsed(self) -> int:
        """How many runs give every test node one answer. ROC-AUC ranks nodes, and ignores that."""
        if self.metric == "auc":
            return 0
        width = metrics.answers_per_node(self.study.data)
        return sum(symptoms.collapsed(run, width) for run in self.scores.values())

    @property
    def capped(self) -> int:
        """How many runs a cap on epochs ended. A recipe's own fixed length is no cap."""
        recipe = self.arm.recipe
        if recipe.settings.stop_on == "never" and "max_epochs" not in recipe.changed_keys:
            return 0
        return sum(run.epochs >= recipe.settings.max_epochs for run in self.scores.values())

    @property
    def cap_note(self) -> str:
        cap = plural(self.arm.recipe.settings.max_epochs, "epoch")
        return f"{plural(self.capped, 'run')} ended by a cap of {cap}" if self.capped else ""

    @cached_property
    def cut_short(self) -> int:
        """How many runs hit the epoch cap while still improving."""
        return sum(map(self._is_cut_short, self.scores.values()))

    @cached_property
    def peaked_early(self) -> int:
        return sum(map(symptoms.peaked_early, self.scores.values()))

    def _is_cut_short(self, run: Scores) -> bool:
        if symptoms.peaked_early(run):
            return False
        curves = [run.val_loss]
        if metrics.is_multi_label(self.study.data):  # whose loss may rise while its F1 still does
            curves.append([-score for score in run.val_scores])
        cap = self.arm.recipe.settings.max_epochs
        return any(symptoms.cut_short(each, run.curve_stride, run.epochs, cap) for each in curves)

    @property
    def fails_baseline(self) -> bool:
        """Where the baseline was not stored, only a constant answer is known not to beat it."""
        data = self.study.data
        if not self.scores:
            return False
        if "majority" not in data:
            return self.collapsed == len(self.scores)
        return not metrics.beats_constant(self.summary.mean, data, self.metric)

    @property
    def notes(self) -> str:
        """For its row in a table."""
        notes = []
        if self.fails_baseline:
            notes.append("does not beat the baseline")
        if self.collapsed:
            answer = "set of labels" if metrics.is_multi_label(self.study.data) else "class"
            notes.append(f"{plural(self.collapsed, 'run')} collapsed to one {answer}")
        if self.capped:
            improving = f", {self.cut_short} still improving" if self.cut_short else ""
            notes.append(self.cap_note + improving)
        elif self.cut_short:
            notes.append(f"{plural(self.cut_short, 'run')} still improving at the last epoch")
        return "; ".join(notes)

    @property
    def wrong(self) -> bool:
        """Whether its layer is known not to compute what the recipe asks for."""
        if self.findings:
            return not self.findings.passed
        return self.arm.impl.startswith(FAULT_PREFIX)

    @property
    def departure(self) -> str:
        """Why it is not the paper's model, if it is known not to be."""
        if self.wrong and self.study.kind != "faults":  # which asks just that of wrong layers
            return "fails the agreement ladder"
        if self.arm.recipe.settings.operator is not GAT:
            return "not the paper's attention"
        if paper.has_other_skips(self.study, self.arm.recipe.settings):
            return "not the paper's skip connections"
        return ""

    def is_control_of(self, other: "Sample") -> bool:
        """Whether its recipe is the other's, with uniform attention in place of learned."""
        learned = other.arm.recipe.settings
        if learned.operator is UNIFORM or not learned.operator.has_attention:
            return False
        uniform = learned.model_copy(update={"attention": UNIFORM.attention})
        return self.arm.recipe.settings == uniform

    def shared_with(self, other: "Sample") -> "Sample":
        """Only the seeds that both have finished."""
        return replace(self, runs={s: self.runs[s] for s in self.scores if s in other.scores})

    def differences(self, other: "Sample") -> list[float]:
        """This arm's score minus the other's, for each seed that both have in one metric."""
        if self.metric != other.metric:
            return []
        shared = self.shared_with(other).scores
        return [ours.test_score - other.scores[s].test_score for s, ours in shared.items()]


def samples(results: Results) -> list[Sample]:
    """Of every arm that is trained, or that would be if it could run."""
    study, found = results.study, []
    views = [study.model_copy(update={"data": data}) for data in study.datasets]
    checked = {arm.method: arm for arm in study.arms if arm.method and arm.agreement_key}
    for arm in study.arms:
        if arm.key or arm.not_run:
            runs = {seed: results.runs.get((arm.key, seed)) for seed in range(study.seeds)}
            stored = {seed: run for seed, run in runs.items() if run}
            findings = agreement.findings(results, checked.get(arm.method, arm))
            label = labels.label(study, arm)
            found.append(Sample(views[arm.dataset], arm, label, stored, findings))
    return found


def distinct(group: list[Sample]) -> list[Sample]:
    """Each layer and recipe once, though it may be both a main arm and a published one."""
    found: dict[tuple, Sample] = {}
    for sample in group:
        arm = sample.arm
        found.setdefault((arm.impl, arm.recipe.label, arm.key, arm.method, arm.dataset), sample)
    return list(found.values())


def by_metric(group: Sequence[Sample]) -> dict[str, list[Sample]]:
    found: dict[str, list[Sample]] = {}
    for sample in group:
        found.setdefault(sample.metric, []).append(sample)
    return found
