"""Small pure functions. docs/method.md says why each is the one to use."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

ALPHA = 0.05
MOST_SEEDS = 10_000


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


def _welch(a: Summary, b: Summary, coverage: float) -> Estimate:
    variances = a.sd**2 / a.n, b.sd**2 / b.n
    difference, error = a.mean - b.mean, math.sqrt(sum(variances))
    if not error:
        return Estimate(difference, difference, difference, float(difference == 0))
    freedom = error**4 / (variances[0] ** 2 / (a.n - 1) + variances[1] ** 2 / (b.n - 1))
    half = float(stats.t.ppf((1 + coverage) / 2, freedom)) * error
    p = 2 * float(stats.t.sf(abs(difference) / error, freedom))
    return Estimate(difference, difference - half, difference + half, p)


def equivalence(ours: Summary, published: Summary, margin: float) -> tuple[str, Estimate]:
    """Two one-sided tests: the verdict, and the 90% interval of the difference."""
    gap = _welch(ours, published, 1 - 2 * ALPHA)
    if -margin < gap.low and gap.high < margin:
        return "reproduced", gap
    return "differs" if gap.high < -margin or gap.low > margin else "inconclusive", gap


def seeds_needed(ours: Summary, published: Summary, margin: float) -> int | None:
    """The fewest seeds that would give a verdict if the mean and spread held, if any would."""

    def decides(n: int) -> bool:
        return equivalence(ours._replace(n=n), published, margin)[0] != "inconclusive"

    if not decides(MOST_SEEDS):
        return None
    return next(n for n in range(ours.n, MOST_SEEDS + 1) if decides(n))


def sampling_error(accuracy: float, nodes: int) -> float:
    """The standard error, in points, of an accuracy measured on this many nodes."""
    return math.sqrt(accuracy * (100 - accuracy) / nodes)


def chance_ceiling(baseline: float, nodes: int) -> float:
    """The best accuracy that a one-sided binomial test cannot tell from `baseline`, in percent."""
    return 100 * float(stats.binom.ppf(1 - ALPHA, nodes, baseline / 100)) / nodes


def beats(accuracy: float, baseline: float, nodes: int) -> bool:
    """Seeds share their test nodes, so a mean over seeds is held to the bar for a single run."""
    return accuracy > chance_ceiling(baseline, nodes) + 1e-9


def paired_ratio(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """a over b, from rounds that were measured side by side."""
    return _exponentiated(estimate(np.log(np.divide(a, b)).tolist()))


def independent_ratio(a: Sequence[float], b: Sequence[float]) -> Estimate:
    logs = [summarise(np.log(values).tolist()) for values in (a, b)]
    return _exponentiated(_welch(logs[0], logs[1], 1 - ALPHA))


def _exponentiated(log: Estimate) -> Estimate:
    return Estimate(math.exp(log.value), math.exp(log.low), math.exp(log.high), log.p)
