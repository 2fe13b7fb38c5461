"""One arm minus another, seed by seed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.console import plural
from harness.reporting import markdown as md
from harness.reporting import metrics, statistics
from harness.reporting.samples import Sample
from harness.reporting.statistics import Estimate
from harness.study.records import unpack


@dataclass
class Contrast:
    sample: Sample
    base: Sample
    estimate: Estimate
    adjusted_p: float  # by Holm's method, among the contrasts made together

    @property
    def significant(self) -> bool:
        return self.adjusted_p < statistics.ALPHA

    @property
    def cells(self) -> list[str]:
        """The difference and its p-value."""
        differences = self.sample.differences(self.base)
        if not any(differences):
            likeness = "identical" if self.identical else f"equal {metrics.NAMES[self.base.metric]}"
            return [f"{likeness} on {plural(len(differences), 'seed')}", ""]
        return [
            md.difference(self.estimate),
            md.p_value(self.adjusted_p) if len(differences) > 1 else "",
        ]

    @property
    def identical(self) -> bool:
        """In every prediction, not only in the score."""
        return not self._changed.any() and not any(self.sample.differences(self.base))

    @property
    def changed_predictions(self) -> str:
        unit = " (node, label) pairs" if metrics.is_multi_label(self.base.study.data) else ""
        return f"{self._changed.sum():,} of {self._changed.size:,}{unit}"

    @cached_property
    def _changed(self) -> np.ndarray:
        ours, theirs = self.sample.shared_with(self.base).scores, self.base.scores
        return np.concatenate(
            [unpack(ours[seed].predictions) != unpack(theirs[seed].predictions) for seed in ours]
        )


def contrasts(pairs: list[tuple[Sample, Sample]]) -> list[Contrast]:
    pairs = [(sample, base) for sample, base in pairs if sample.differences(base)]
    estimates = [statistics.estimate(sample.differences(base), base.step) for sample, base in pairs]
    adjusted = statistics.holm([estimate.p for estimate in estimates])
    return [
        Contrast(sample, base, estimate, p)
        for (sample, base), estimate, p in zip(pairs, estimates, adjusted, strict=True)
    ]
