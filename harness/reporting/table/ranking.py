"""One data set of a table: its methods' runs and trials, and which of them can be told apart."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.adapters.specs import is_file
from harness.reporting import data_section, metrics, statistics
from harness.reporting.contrasts import Contrast, contrasts
from harness.reporting.samples import Sample, samples
from harness.reporting.trials import Tried, tried
from harness.study.records import unpack
from harness.study.store import Results


@dataclass
class Column:
    results: Results
    place: int  # of its data set among the study's
    methods: dict[str, Sample]  # by name, in the order that they were asked for
    baseline: str

    @property
    def data(self) -> metrics.Facts:
        return self.results.study.datasets[self.place]

    @property
    def title(self) -> str:
        return data_section.title(self.data)

    @property
    def trained(self) -> list[Sample]:
        return [sample for sample in self.methods.values() if sample.scores]

    @property
    def metric(self) -> str:
        return next(iter(self.methods.values())).metric

    @cached_property
    def trials(self) -> dict[str, list[Tried]]:
        """By method."""
        return {name: tried(self.results, each.arm) for name, each in self.methods.items()}

    @cached_property
    def best(self) -> Sample | None:
        return max(self.trained, key=lambda sample: sample.summary.mean, default=None)

    @cached_property
    def from_baseline(self) -> list[Contrast]:
        return self._from(self.methods[self.baseline])

    @cached_property
    def behind(self) -> list[Sample]:
        """The methods that are significantly below the best."""
        if not self.best:
            return []
        return [c.sample for c in self._from(self.best) if c.significant and c.estimate.value < 0]

    @cached_property
    def leaders(self) -> list[Sample]:
        """The best, and whatever cannot be told from it. One seed allows no test, so has none."""
        if not self.best or len(self.best.scores) < 2:
            return []
        behind = {sample.label for sample in self.behind}
        return [s for s in self.trained if len(s.scores) > 1 and s.label not in behind]

    def is_leader(self, sample: Sample) -> bool:
        return any(sample is leader for leader in self.leaders)

    def test_set_error(self, contrast: Contrast) -> float | None:
        """A bound on the standard error, in points, that one shared test set adds."""
        if metrics.splits_vary(self.data) or metrics.has_several_graphs(self.data):
            return None
        if not metrics.is_share_of_nodes(self.data, self.metric):
            return None
        sample, base = contrast.sample, contrast.base
        ours, theirs = (
            np.stack([unpack(run.predictions) for run in each.scores.values()])
            for each in (sample.shared_with(base), base.shared_with(sample))
        )
        return statistics.paired_sampling_error(ours, theirs)

    def _from(self, base: Sample) -> list[Contrast]:
        return contrasts([(sample, base) for sample in self.trained if sample is not base])


def columns(results: Results) -> list[Column]:
    study = results.study
    names = short_names([arm.method for arm in study.arms])
    found = [Column(results, n, {}, names[study.baseline]) for n in range(len(study.datasets))]
    for sample in samples(results):
        name = names[sample.arm.method]
        found[sample.arm.dataset].methods[name] = replace(sample, label=name)
    return found


def short_names(methods: list[str]) -> dict[str, str]:
    """A library's class goes without its module, unless another method has that name."""
    short = {method: _without_module(method) for method in methods}
    counts = Counter(short.values())
    return {method: name if counts[name] == 1 else method for method, name in short.items()}


def _without_module(method: str) -> str:
    where, _, name = method.partition(":")
    return name if name.isidentifier() and not is_file(where) else method
