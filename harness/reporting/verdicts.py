"""Is a figure reproduced? It may be the paper's, a recipe's own, or someone's claim."""

from dataclasses import dataclass
from enum import Enum, auto

from harness.data.names import PLANETOID
from harness.reporting import metrics, statistics
from harness.reporting.paper import uniform_figure
from harness.reporting.samples import Sample
from harness.reporting.statistics import MOST_SEEDS, Equivalence, Estimate, Summary
from harness.study.records import Study
from harness.training.figures import Figure

PAPERS_RECIPES = ("paper", "official")  # their own figure is the paper's


class Origin(Enum):
    CLAIM = auto()
    RECIPE = auto()
    PAPER = auto()
    CONTROL = auto()  # the paper's, for constant attention


@dataclass(frozen=True)
class Reference:
    """A figure that results are held against."""

    origin: Origin
    name: str  # as a sentence has it
    figure: Figure


@dataclass(frozen=True)
class Verdict:
    outcome: Equivalence | None = None  # None if there is no verdict
    gap: Estimate | None = None  # ours minus theirs, with its 90% interval
    remark: str = ""  # why there is no verdict, or what would settle it

    def __str__(self) -> str:
        outcome = self.outcome or "none"
        return f"{outcome}: {self.remark}" if self.remark else outcome


def paper(study: Study) -> Reference | None:
    return Reference(Origin.PAPER, "the paper", study.paper) if study.paper else None


def references(sample: Sample) -> list[Reference]:
    """The most specific first. A claim takes the paper's place."""
    study, recipe, found = sample.study, sample.arm.recipe, []
    if study.claim:
        found.append(Reference(Origin.CLAIM, "the claim", study.claim))
    own = recipe.published
    is_the_papers = recipe.name in PAPERS_RECIPES or (own == study.paper and not sample.departure)
    if own and own == uniform_figure(study):
        found.append(Reference(Origin.CONTROL, "the paper's control", own))
    elif own and not is_the_papers:
        found.append(Reference(Origin.RECIPE, f"{recipe.name}'s own figure", own))
    papers = paper(study)
    if papers and not study.claim and not (found and sample.departure):
        found.append(papers)
    return found


def leading(sample: Sample) -> Verdict:
    """Against the most specific figure."""
    found = references(sample)
    return judge(sample, found[0]) if found else Verdict()


def judge(sample: Sample, reference: Reference) -> Verdict:
    if reason := inapplicable(sample, reference) or _too_few_runs(sample):
        return Verdict(remark=reason)
    ours, figure, margin = sample.summary, reference.figure, sample.study.margin
    if figure.sd is None or figure.runs is None or not figure.has_spread:
        return _against_a_bare_mean(ours, figure, margin)
    theirs = Summary(figure.mean, figure.sd, figure.runs)
    outcome, gap = statistics.equivalence(ours, theirs, margin)
    if outcome is not Equivalence.INCONCLUSIVE:
        return Verdict(outcome, gap)
    return Verdict(outcome, gap, _what_would_settle(ours, theirs, margin))


def _what_would_settle(ours: Summary, theirs: Summary, margin: float) -> str:
    if needed := statistics.seeds_needed(ours, theirs, margin):
        return f"about {needed} seeds needed"
    doubt = statistics.equivalence(theirs._replace(sd=0, n=MOST_SEEDS), theirs, margin)[1].high
    if doubt >= margin:
        return "the figure is less certain than the margin"
    if doubt > margin / 2:
        return f"the figure is itself uncertain by ±{doubt:.2f}"
    return "too near the margin"


def inapplicable(sample: Sample, reference: Reference) -> str:
    """Why the figure is not one of this model, data and metric. A claim is of whatever was run."""
    if reference.origin is Origin.CLAIM:
        return ""
    if sample.departure and (sample.wrong or reference.origin is Origin.PAPER):
        return sample.departure
    data = sample.study.data
    if (metric := metrics.in_force(reference.figure.metric, data)) != sample.metric:
        return f"the figure is in {metrics.NAMES[metric]}"
    is_resplit = data["name"] in (*PLANETOID, "ppi") and data["split"] == "random"
    if reference.origin is Origin.RECIPE and is_resplit:
        return "the figure is for the public split"
    return ""


def _too_few_runs(sample: Sample) -> str:
    if len(sample.scores) < sample.study.seeds:
        return "seeds are missing"
    return "one run" if len(sample.scores) < 2 else ""


def _against_a_bare_mean(ours: Summary, figure: Figure, margin: float) -> Verdict:
    """It is reproduced if the number itself is, but differs only if chance in it cannot be why.

    For that, it is taken to have our spread, and to be a single run unless it says otherwise.
    """
    exact = Summary(figure.mean, sd=0, n=2)  # without spread, its number of runs has no effect
    outcome, gap = statistics.equivalence(ours, exact, margin)
    if outcome is Equivalence.REPRODUCED:
        return Verdict(outcome, gap, "taking the figure as exact")
    if statistics.differs_from_few_runs(ours, figure.mean, figure.runs or 1, margin):
        return Verdict(Equivalence.DIFFERS, gap)
    if abs(gap.value) < margin:
        return Verdict(Equivalence.INCONCLUSIVE, gap, _what_would_settle(ours, exact, margin))
    return Verdict(Equivalence.INCONCLUSIVE, gap, "the figure has no spread")
