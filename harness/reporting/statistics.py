"""Small pure functions. docs/method.md says why each is the one to use."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy import stats

ALPHA = 0.05
MOST_SEEDS = 10_000


class Equivalence(StrEnum):
    REPRODUCED = "reproduced"
    DIFFERS = "differs"
    INCONCLUSIVE = "inconclusive"


class Estimate(NamedTuple):
    """A value with its interval, and the p-value against zero. From one sample, those are NaN."""

    value: float
    low: float
    high: float
    p: float = math.nan


class Summary(NamedTuple):
    mean: float
    sd: float
    n: int


def summarise(values: Sequence[float]) -> Summary:
    sd = float(np.std(values, ddof=1)) if len(values) > 1 else math.nan
    return Summary(float(np.mean(values)), sd, len(values))


def estimate(values: Sequence[float], step: float = 0, coverage: float = 1 - ALPHA) -> Estimate:
    """The mean, with Student's interval.

    Values that come in steps can tie by chance, so their spread counts as half a step at least.
    """
    mean, sd, n = summarise(values)
    if n < 2:
        return Estimate(mean, math.nan, math.nan)
    error = max(sd, step / 2) / math.sqrt(n)
    half = float(stats.t.ppf((1 + coverage) / 2, n - 1)) * error
    p = 2 * float(stats.t.sf(abs(mean) / error, n - 1)) if error else float(mean == 0)
    return Estimate(mean, mean - half, mean + half, p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p-values, in the order given. NaN, for no test, counts as 1."""
    p = np.nan_to_num(np.asarray(p_values, float), nan=1)
    order = p.argsort(kind="stable")
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[order.argsort()].tolist()


def welch(
    a: Summary, b: Summary, coverage: float = 1 - ALPHA, most_freedom: float = math.inf
) -> Estimate:
    """The difference between two independent means."""
    variances = a.sd**2 / a.n, b.sd**2 / b.n
    difference, error = a.mean - b.mean, math.sqrt(sum(variances))
    if not error:
        return Estimate(difference, difference, difference, float(difference == 0))
    freedom = error**4 / (variances[0] ** 2 / (a.n - 1) + variances[1] ** 2 / (b.n - 1))
    freedom = min(freedom, most_freedom)
    half = float(stats.t.ppf((1 + coverage) / 2, freedom)) * error
    p = 2 * float(stats.t.sf(abs(difference) / error, freedom))
    return Estimate(difference, difference - half, difference + half, p)


def equivalence(ours: Summary, published: Summary, margin: float) -> tuple[Equivalence, Estimate]:
    """Two one-sided tests: the verdict, and the 90% interval of the difference."""
    # Two runs often agree by luck, and Welch's degrees of freedom would trust their spread.
    gap = welch(ours, published, 1 - 2 * ALPHA, 1 if ours.n == 2 else math.inf)
    if -margin < gap.low and gap.high < margin:
        return Equivalence.REPRODUCED, gap
    if gap.high < -margin or gap.low > margin:
        return Equivalence.DIFFERS, gap
    return Equivalence.INCONCLUSIVE, gap


def differs_from_few_runs(ours: Summary, mean: float, runs: int, margin: float) -> bool:
    """Whether a mean of so many runs with our spread lies beyond the margin, one-sided at 5%."""
    error = ours.sd * math.sqrt(1 / ours.n + 1 / runs)
    return abs(ours.mean - mean) - margin > float(stats.t.ppf(1 - ALPHA, ours.n - 1)) * error


def seeds_needed(ours: Summary, published: Summary, margin: float) -> int | None:
    """The fewest seeds that would give a verdict if the mean and spread held, if any would."""

    def decides(n: int) -> bool:
        outcome, _ = equivalence(ours._replace(n=n), published, margin)
        return outcome is not Equivalence.INCONCLUSIVE

    if not decides(MOST_SEEDS):
        return None
    return bisect_left(range(MOST_SEEDS + 1), True, ours.n, key=decides)


def sampling_error(accuracy: float, nodes: int) -> float:
    """The standard error, in points, of an accuracy measured on this many nodes."""
    return math.sqrt(accuracy * (100 - accuracy) / nodes)


def chance_ceiling(baseline: float, nodes: int) -> float:
    """The best accuracy that a one-sided binomial test cannot tell from `baseline`, in percent."""
    return 100 * float(stats.binom.ppf(1 - ALPHA, nodes, baseline / 100)) / nodes


def paired_sampling_error(ours: np.ndarray, theirs: np.ndarray) -> float:
    """A bound on that error for a difference in accuracy, from predictions [seeds, nodes] alone.

    Whatever its label, a node adds at most the largest gap in how often the two give it a class.
    """
    largest = np.zeros(ours.shape[1])
    for label in np.union1d(ours, theirs):
        gap = (ours == label).mean(0) - (theirs == label).mean(0)
        largest = np.maximum(largest, np.abs(gap))
    return 100 * math.sqrt(np.mean(largest**2) / len(largest))


def auc_sampling_error(auc: float, positives: int, negatives: int) -> float:
    """The standard error of a ROC-AUC, in points (Hanley and McNeil 1982)."""
    a = auc / 100
    two_positives, two_negatives = a / (2 - a) - a**2, 2 * a**2 / (1 + a) - a**2
    variance = a * (1 - a) + (positives - 1) * two_positives + (negatives - 1) * two_negatives
    return 100 * math.sqrt(max(variance, 0) / (positives * negatives))


def auc_chance_ceiling(class_sizes: Sequence[int]) -> float:
    """The best ROC-AUC that a one-sided Mann-Whitney test cannot tell from 50, in percent.

    The mean of the one-vs-rest errors bounds the error of the mean, and is exact for two classes.
    """
    nodes = sum(class_sizes)
    errors = [math.sqrt((nodes + 1) / (12 * size * max(nodes - size, 1))) for size in class_sizes]
    return min(50 + 100 * float(stats.norm.ppf(1 - ALPHA) * np.mean(errors)), 100)


def paired_ratio(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """a over b, from rounds that were measured side by side."""
    return _exponentiated(estimate(np.log(np.divide(a, b)).tolist()))


def independent_ratio(a: Sequence[float], b: Sequence[float]) -> Estimate:
    logs = [summarise(np.log(values).tolist()) for values in (a, b)]
    return _exponentiated(welch(logs[0], logs[1]))


def _exponentiated(log: Estimate) -> Estimate:
    return Estimate(math.exp(log.value), math.exp(log.low), math.exp(log.high), log.p)
