"""What an arm's search found for each of its candidates."""

from collections import Counter
from dataclasses import dataclass

from harness.console import plural
from harness.study import search
from harness.study.records import Arm, Candidate, Fit, Trial
from harness.study.store import Results
from harness.training.settings import Settings


@dataclass
class Tried:
    candidate: Candidate
    records: list[Trial]  # of the seeds that have run
    val_score: float | None  # their mean, if every seed finished

    @property
    def fits(self) -> list[Fit]:
        return [record.fit for record in self.records if record.fit]

    @property
    def failure(self) -> Trial | None:
        return next((record for record in self.records if not record.fit), None)


def tried(results: Results, arm: Arm) -> list[Tried]:
    seeds, stored = results.study.trial_seeds, results.trials
    return [
        Tried(
            candidate,
            [stored[candidate.key, seed] for seed in seeds if (candidate.key, seed) in stored],
            search.mean_val_score(candidate, seeds, stored),
        )
        for candidate in arm.candidates
    ]


def chosen(arm: Arm) -> int | None:
    """The winner's place among the candidates."""
    recipes = [candidate.recipe for candidate in arm.candidates]
    return recipes.index(arm.recipe) if recipes and not arm.not_run else None


def varied_keys(arms: list[Arm]) -> list[str]:
    """The recipe keys in which some trial differs from its arm's first, in the recipes' order."""
    varied = {
        key
        for arm in arms
        for candidate in arm.candidates
        for key, value in candidate.recipe.settings
        if value != getattr(arm.first_recipe.settings, key)
    }
    return [key for key in Settings.model_fields if key in varied]


def failures(results: Results, arm: Arm) -> list[str]:
    """A trial that diverges is a finding about its settings, and no failure."""
    records = [record for trial in tried(results, arm) for record in trial.records]
    causes = Counter((record.status, record.detail) for record in records if not record.finished)
    return [
        f"{plural(count, 'trial fit')}, {status}: {detail}"
        for (status, detail), count in causes.most_common(3)
    ]
