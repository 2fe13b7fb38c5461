"""Does attention matter? Recipes that differ only in learned against uniform attention."""

import math
from enum import StrEnum
from itertools import product

from harness.console import plural
from harness.operators import GAT
from harness.reporting import markdown as md
from harness.reporting import metrics, paper, statistics
from harness.reporting.contrasts import Contrast, contrasts
from harness.reporting.samples import Sample
from harness.reporting.statistics import Summary
from harness.study.records import Study

QUESTION = "Does attention matter?"


class Size(StrEnum):
    LESS = "less than"
    ALIKE = "not told apart from"
    MORE = "more than"


def answer(study: Study, group: list[Sample]) -> dict[str, str]:
    """Nothing unless the study trained such a pair."""
    if not (gaps := contrasts(_pairs([s for s in group if s.scores and not s.wrong]))):
        return {}
    theirs = _papers_gap(study)
    sentences = [_lead(gaps, theirs)]
    if theirs:
        sentences.append(
            f"In the paper, learned attention gains {theirs.mean:.1f} points over uniform "
            f"({study.paper}% against {paper.uniform_figure(study)}%)."
        )
    sentences += [_sentence(gap, theirs) for gap in gaps]
    if not all(map(_is_untested, gaps)):
        sentences.append("Gaps are paired by seed, with 95% intervals.")
    return {QUESTION: " ".join(sentences)}


def _pairs(group: list[Sample]) -> list[tuple[Sample, Sample]]:
    """One for each recipe that has a control, on the same layer if that trained both."""
    by_recipe: dict[str, list[tuple[Sample, Sample]]] = {}
    for sample, control in product(group, group):
        if control.is_control_of(sample):
            by_recipe.setdefault(sample.arm.recipe.label, []).append((sample, control))
    return [
        next(((a, b) for a, b in pairs if a.arm.impl == b.arm.impl), pairs[0])
        for pairs in by_recipe.values()
    ]


def _papers_gap(study: Study) -> Summary | None:
    """As a sample of differences between independent runs."""
    learned, uniform = study.paper, paper.uniform_figure(study)
    if not (learned and learned.sd and learned.runs and uniform and uniform.sd):
        return None
    return Summary(learned.mean - uniform.mean, math.hypot(learned.sd, uniform.sd), learned.runs)


def _is_untested(gap: Contrast) -> bool:
    return len(gap.sample.differences(gap.base)) < 2


def _lead(gaps: list[Contrast], theirs: Summary | None) -> str:
    if not (tested := [gap for gap in gaps if not _is_untested(gap)]):
        return "Not known: a test needs two seeds."
    gains = [gap.estimate.value > 0 for gap in tested if gap.significant]
    if not gains:
        return "These runs do not show it."
    if len(gains) < len(tested) or len(set(gains)) > 1:
        return "It depends on the recipe."
    if not gains[0]:
        return "Yes, for the worse."
    smaller = [_beside(gap, theirs) is Size.LESS for gap in tested]
    if any(smaller):
        return f"Yes, but {'' if all(smaller) else 'under some recipes '}less than in the paper."
    return "Yes."


def _sentence(gap: Contrast, theirs: Summary | None) -> str:
    sample, control = gap.sample, gap.base
    words = f"With the recipe {sample.arm.recipe.label}, learned minus uniform attention is "
    words += f"{md.difference(gap.estimate)} points of {metrics.NAMES[sample.metric]} "
    words += f"over {plural(len(sample.differences(control)), 'seed')}"
    remarks = []
    if not (gap.significant or _is_untested(gap)):
        remarks.append("not significant")
    if size := _beside(gap, theirs):
        remarks.append(f"{size} the paper's gap")
    if capped := sample.capped + control.capped:
        remarks.append(f"{plural(capped, 'run')} ended by a cap on epochs")
    return f"{words} ({'; '.join(remarks)})." if remarks else f"{words}."


def _beside(gap: Contrast, theirs: Summary | None) -> Size | None:
    """None if it cannot be held against the paper's gap."""
    sample, figure = gap.sample, gap.sample.study.paper
    if not (theirs and figure) or _is_untested(gap):
        return None
    if sample.arm.recipe.settings.operator is not GAT or sample.metric != figure.metric:
        return None
    ours = statistics.summarise(sample.differences(gap.base))
    excess = statistics.welch(ours, theirs, most_freedom=ours.n - 1)
    if excess.p >= statistics.ALPHA:
        return Size.ALIKE
    return Size.MORE if excess.value > 0 else Size.LESS
