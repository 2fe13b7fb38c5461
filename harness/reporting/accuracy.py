"""Test accuracy: of one arm, against the paper, and between arms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.console import plural
from harness.reporting import markdown as md
from harness.reporting import statistics
from harness.reporting.statistics import Estimate, Summary
from harness.study.records import Arm, Run, Scores, Study, unpack
from harness.study.store import Results

Rows = list[list[object]]


@dataclass
class Sample:
    """One arm's runs."""

    study: Study
    arm: Arm
    label: str
    runs: dict[int, Run]  # by seed, failed ones included

    @cached_property
    def scores(self) -> dict[int, Scores]:
        return {seed: run.scores for seed, run in self.runs.items() if run.scores}

    @cached_property
    def accuracies(self) -> list[float]:
        return [scores.test_accuracy for scores in self.scores.values()]

    @property
    def summary(self) -> Summary:
        return statistics.summarise(self.accuracies)

    @property
    def figure(self) -> str:
        if not self.scores:
            return "not run" if not self.runs else "failed"
        mean, sd, n = self.summary
        return f"{mean:.2f} ± {sd:.2f}" if n > 1 else f"{mean:.2f}"

    @property
    def seeds(self) -> str:
        done, missing = len(self.scores), self.study.seeds - len(self.scores)
        return f"{done} ({missing} missing)" if missing and self.runs else str(done)

    @cached_property
    def verdict(self) -> tuple[str, Estimate | None]:
        """The verdict against the paper and the gap to it, or why there is none."""
        paper, margin = self.study.paper, self.study.margin
        if not self.scores:
            return "", None
        if not (paper and paper.sd and paper.runs):
            return "none", None
        if len(self.scores) < self.study.seeds:
            return "none: seeds are missing", None
        if len(self.scores) < 2:
            return "none: one run", None
        published = Summary(paper.mean, paper.sd, paper.runs)
        verdict, gap = statistics.equivalence(self.summary, published, margin)
        if verdict == "inconclusive":
            needed = statistics.seeds_needed(self.summary, published, margin)
            verdict += f": about {needed} seeds needed" if needed else ": too near the margin"
        return verdict, gap

    def differences(self, other: "Sample") -> list[float]:
        """This arm's accuracy minus the other's, for each seed that both have."""
        shared = [seed for seed in self.scores if seed in other.scores]
        return [
            self.scores[seed].test_accuracy - other.scores[seed].test_accuracy for seed in shared
        ]


def samples(results: Results) -> list[Sample]:
    """Of every arm that is trained, or that would be if it could run."""
    study = results.study
    main = [arm for arm in study.arms if arm.role == "main"]
    arms = [arm for arm in study.arms if arm.key or arm.not_run]
    one_recipe = len({arm.recipe.label for arm in main}) == 1
    found = []
    for arm in arms:
        label = (
            arm.impl if one_recipe and arm.role == "main" else f"{arm.recipe.label} on {arm.impl}"
        )
        runs = {seed: results.runs.get((arm.key, seed)) for seed in range(study.seeds)}
        found.append(Sample(study, arm, label, {seed: run for seed, run in runs.items() if run}))
    return found


def paper_figure(study: Study) -> str:
    return f"{study.paper.mean} ± {study.paper.sd}" if study.paper else ""


def accuracy_table(study: Study, group: list[Sample]) -> Rows:
    rows: Rows = [
        ["", "Seeds", "Mean ± sd", "95% interval", "Epochs", "Minus paper (90%)", "Verdict"]
    ]
    if study.paper:
        rows.append(["The paper", study.paper.runs, paper_figure(study), "", "", "", ""])
    for sample in group:
        verdict, gap = sample.verdict
        interval = epochs = ""
        if sample.scores:
            mean = statistics.estimate(sample.accuracies)
            interval = f"{mean.low:.2f} to {mean.high:.2f}" if len(sample.scores) > 1 else ""
            epochs = f"{np.mean([scores.epochs for scores in sample.scores.values()]):.0f}"
        rows.append(
            [
                sample.label,
                sample.seeds,
                sample.figure,
                interval,
                epochs,
                md.difference(gap) if gap else "",
                verdict,
            ]
        )
    return rows if study.paper else [row[:5] for row in rows]


def published_table(group: list[Sample]) -> Rows:
    rows: Rows = [
        ["Recipe", "Its own figure", "Measured", "Minus paper (90%)", "Verdict", "Source"]
    ]
    for sample in group:
        recipe, (verdict, gap) = sample.arm.recipe, sample.verdict
        own = recipe.published
        figure = "none" if not own else f"{own.mean} ± {own.sd}" if own.sd else f"about {own.mean}"
        rows.append(
            [
                recipe.label,
                figure,
                sample.figure,
                md.difference(gap) if gap else "",
                verdict,
                recipe.source,
            ]
        )
    return rows


@dataclass
class Contrast:
    """One arm minus another, seed by seed."""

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
            return [f"identical on {plural(len(differences), 'seed')}", ""]
        return [
            md.difference(self.estimate),
            md.p_value(self.adjusted_p) if len(differences) > 1 else "",
        ]

    @property
    def changed_predictions(self) -> str:
        ours, theirs = self.sample.scores, self.base.scores
        changed = np.concatenate(
            [
                unpack(ours[seed].predictions) != unpack(theirs[seed].predictions)
                for seed in ours
                if seed in theirs
            ]
        )
        return f"{changed.sum():,} of {changed.size:,}"


def contrasts(pairs: list[tuple[Sample, Sample]]) -> list[Contrast]:
    pairs = [(sample, base) for sample, base in pairs if sample.differences(base)]
    estimates = [statistics.estimate(sample.differences(base)) for sample, base in pairs]
    adjusted = statistics.holm([estimate.p for estimate in estimates])
    return [Contrast(*pair, *test) for pair, *test in zip(pairs, estimates, adjusted, strict=True)]  # type: ignore[arg-type]


def paired_table(group: list[Sample]) -> Rows:
    """Each arm against the first under its recipe; each recipe against the first recipe."""
    group = [sample for sample in group if sample.scores]
    pairs = []
    for sample in group[1:]:
        first = next(other for other in group if other.arm.recipe == sample.arm.recipe)
        pairs.append((sample, group[0] if first is sample else first))
    rows: Rows = [
        [c.sample.label, c.base.label, *c.cells, c.changed_predictions] for c in contrasts(pairs)
    ]
    return (
        [["", "Minus", "Difference (95%)", "p (Holm)", "Predictions that differ"], *rows]
        if rows
        else []
    )


def answer(study: Study, group: list[Sample]) -> str:
    """Is the paper reproduced?"""
    group = [sample for sample in group if sample.scores]
    if not group:
        return (
            "Not known: accuracy was not run."
            if "accuracy" not in study.stages
            else "Not known: no run finished."
        )
    alike: dict[tuple[str, str], list[Sample]] = {}
    for sample in group:
        alike.setdefault((sample.arm.recipe.label, sample.verdict[0].split(":")[0]), []).append(
            sample
        )
    clauses = []
    for (recipe, _), (first, *others) in alike.items():
        verdict = f" ({first.verdict[0].replace('none:', 'no verdict:')})" if study.paper else ""
        means = [sample.summary.mean for sample in (first, *others)]
        rest = f", and {md.listing(s.arm.impl for s in others)} " if others else ""
        if others:
            spread = max(abs(mean - means[0]) for mean in means)
            rest += (
                f"{'is' if len(others) == 1 else 'are'} within {spread:.2f} of that"
                if spread > 0.005
                else "the same"
            )
        seeds = plural(len(first.scores), "seed")
        missing = study.seeds - len(first.scores)
        seeds += f" ({missing} missing)" if missing else ""
        clauses.append(
            f"With the recipe {recipe}, {first.arm.impl} scores {first.figure}% "
            f"over {seeds}{verdict}{rest}."
        )
    if not study.paper:
        return " ".join(["No verdict: the paper has no figure for this data and split.", *clauses])
    words = {
        "reproduced": "Yes.",
        "differs": "No.",
        "inconclusive": "Not settled.",
        "none": "No verdict.",
    }
    verdicts = {verdict for _, verdict in alike}
    lead = words[verdicts.pop()] if len(verdicts) == 1 else "It depends."
    return " ".join([lead, f"The paper reports {paper_figure(study)}%.", *clauses])
