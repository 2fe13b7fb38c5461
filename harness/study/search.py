"""Choosing among an arm's candidate recipes, by validation scores alone."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from harness.study.records import Candidate, Trial

Trials = Mapping[tuple[str, int], Trial]  # by key and seed


def mean_val_score(candidate: Candidate, seeds: Sequence[int], trials: Trials) -> float | None:
    """None unless it finished on every seed: the mean of those that survived would flatter it."""
    scores = []
    for seed in seeds:
        trial = trials.get((candidate.key, seed))
        if not trial or not trial.fit or trial.fit.val_score is None:
            return None
        scores.append(trial.fit.val_score)
    return fmean(scores)


def best(candidates: Sequence[Candidate], seeds: Sequence[int], trials: Trials) -> Candidate | None:
    """Of equals, the first."""
    scored = [
        (score, candidate)
        for candidate in candidates
        if (score := mean_val_score(candidate, seeds, trials)) is not None
    ]
    return max(scored, key=lambda pair: pair[0])[1] if scored else None
