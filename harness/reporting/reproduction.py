"""Scores in sentences: is each figure reproduced, and how do the other models score?"""

from harness.console import plural
from harness.reporting import baseline, metrics, verdicts
from harness.reporting import markdown as md
from harness.reporting.samples import Sample
from harness.reporting.statistics import Equivalence
from harness.reporting.verdicts import Origin, Reference, Verdict
from harness.study.enums import Stage
from harness.study.records import Study
from impls import BUILT_IN

QUESTIONS = {
    Origin.CLAIM: "Is the claim reproduced?",
    Origin.RECIPE: "Is the recipe's own figure reproduced?",
    Origin.PAPER: "Is the paper reproduced?",
    Origin.CONTROL: "Is the paper's control with constant attention reproduced?",
}
ITS_SCORE, THE_OTHERS = "How does it score?", "How do the others score?"
NEAR = 0.25  # points; layers whose means are this close share a sentence
LEADS = {
    Equivalence.REPRODUCED: "Yes.",
    Equivalence.DIFFERS: "No.",
    Equivalence.INCONCLUSIVE: "Not settled.",
    None: "No verdict.",
}
Held = list[tuple[Sample, Reference | None]]  # None: the paper's model, where it has no figure


def answers(study: Study, group: list[Sample]) -> dict[str, str]:
    trained = [sample for sample in group if sample.scores]
    if not trained:
        reason = "no run finished" if Stage.accuracy in study.stages else "accuracy was not run"
        asked = _origins(group)
        return {QUESTIONS[asked[0]] if asked else ITS_SCORE: f"Not known: {reason}."}

    found, others = {}, trained
    for origin in _origins(trained):
        held = _held_against(origin, trained)
        wrong = [s for s in trained if s.wrong] if origin is not Origin.CLAIM else []
        found[QUESTIONS[origin]] = [_lead(origin, held, wrong), *_sentences(held)]
        others = [other for other in others if all(other is not s for s, _ in held)]
    if others:
        found[THE_OTHERS if found else ITS_SCORE] = _sentences([(s, None) for s in others])
    next(iter(found.values())).append(baseline.sentence(study.data, trained[0].metric))
    return {question: " ".join(sentences) for question, sentences in found.items()}


def _origins(group: list[Sample]) -> list[Origin]:
    """The questions that arise, in the order of the recipes."""
    arising = [origin for each in group for origin in Origin if _held_against(origin, [each])]
    return list(dict.fromkeys(arising))


def _held_against(origin: Origin, group: list[Sample]) -> Held:
    """Only the paper's model is asked whether it reproduces the paper."""
    held: Held = []
    for sample in group:
        references = verdicts.references(sample)
        if origin is Origin.PAPER and sample.departure:
            continue
        if origin is Origin.PAPER and not references:
            held.append((sample, None))
        held += [(sample, each) for each in references if each.origin is origin]
    return held


def _lead(origin: Origin, held: Held, wrong: list[Sample]) -> str:
    references = list(dict.fromkeys(reference for _, reference in held if reference))
    if not references:
        return "No verdict: the paper has no figure for this data and split."
    outcomes = {_verdict(sample, reference).outcome for sample, reference in held}
    lead = LEADS[next(iter(outcomes))] if len(outcomes) == 1 else "It depends."
    if outcomes == {Equivalence.DIFFERS} and all(sample.capped for sample, _ in held):
        lead = "Not within the cap on epochs."
    if outcomes == {Equivalence.REPRODUCED} and origin is not Origin.CLAIM:
        unchecked = [s for s, _ in held if not s.findings and s.arm.impl not in BUILT_IN]
        whose = "the paper's" if origin is Origin.PAPER else "the recipe's"
        if unchecked:
            lead = f"In score only: no check shows {_impls(unchecked)} to be {whose} layer."
        elif wrong:
            lead = f"Not by {_impls(wrong)}, but by the rest."
    return " ".join([lead, *map(_statement, references)])


def _statement(reference: Reference) -> str:
    figure = reference.figure
    if reference.origin in (Origin.PAPER, Origin.CONTROL):
        return f"The paper reports {metrics.percent(str(figure), figure.metric)}."
    runs = f" over {plural(figure.runs, 'run')}" if figure.runs else ""
    spread = ", with no spread" if figure.sd is None else ""
    subject = "The claim" if reference.origin is Origin.CLAIM else reference.name
    return f"{subject} is {figure}%{runs}{spread}."


def _impls(group: list[Sample]) -> str:
    return md.listing(dict.fromkeys(sample.arm.impl for sample in group))


def _verdict(sample: Sample, reference: Reference | None) -> Verdict:
    return verdicts.judge(sample, reference) if reference else Verdict()


def _sentences(held: Held) -> list[str]:
    clusters: list[tuple[list[Sample], Reference | None]] = []
    for sample, reference in held:
        like = [group for group, _ in clusters if _alike(group[0], sample, reference)]
        if like:
            like[0].append(sample)
        else:
            clusters.append(([sample], reference))
    return [_sentence(group, reference) for group, reference in clusters]


def _alike(a: Sample, b: Sample, reference: Reference | None) -> bool:
    ours, theirs = (
        (s.arm.recipe.label, _verdict(s, reference).outcome, s.wrong, len(s.scores), s.capped)
        for s in (a, b)
    )
    return ours == theirs and abs(a.summary.mean - b.summary.mean) <= NEAR


def _sentence(group: list[Sample], reference: Reference | None) -> str:
    first, *others = group
    score = metrics.percent(first.figure, first.metric)
    words = f"With the recipe {first.arm.recipe.label}, {first.arm.impl} scores {score}"
    words += f" over {plural(len(first.scores), 'seed')}"
    if missing := first.study.seeds - len(first.scores):
        words += f" ({missing} missing)"
    if remarks := _remarks(first, reference):
        words += f" ({'; '.join(remarks)})"
    if not others:
        return f"{words}."
    spread = max(abs(other.summary.mean - first.summary.mean) for other in others)
    nearness = f"within {spread:.2f} of that" if spread > 0.005 else "the same"
    return f"{words}; {_impls(others)} {'score' if others[1:] else 'scores'} {nearness}."


def _remarks(sample: Sample, reference: Reference | None) -> list[str]:
    if not reference:
        is_news = sample.wrong or (sample.departure and sample.study.paper)
        return [sample.departure] if is_news else []
    verdict = verdicts.judge(sample, reference)
    if not verdict.outcome:
        return [f"no verdict: {verdict.remark}", *_cap(sample)]
    remarks = [str(verdict), sample.departure] if sample.wrong else [str(verdict)]
    return remarks + _cap(sample)


def _cap(sample: Sample) -> list[str]:
    return [f"{sample.cap_note}, not by the recipe's stopping rule"] if sample.capped else []
