"""The report of `harness.explain`: what each difference between two recipes is worth."""

import numpy as np

from harness.console import plural
from harness.reporting import accuracy, baseline, data_section, metrics, plots, statistics
from harness.reporting import markdown as md
from harness.reporting.contrasts import Contrast, contrasts
from harness.reporting.markdown import Rows
from harness.reporting.page import Page
from harness.reporting.samples import Sample, samples
from harness.study.enums import Role
from harness.study.store import Results
from harness.training.recipe import spell

QUESTION = "What explains the gap?"
Factor = tuple[str, ...]  # recipe keys that change together
Effects = dict[Factor, list[Contrast | None]]  # from each of the two ends


def page(results: Results) -> Page:
    arms = {(sample.arm.role, tuple(sample.arm.factor)): sample for sample in samples(results)}
    start, goal = arms[Role.recipe, ()], arms[Role.against, ()]
    a, b = start.arm.recipe.name, goal.arm.recipe.name
    data = results.study.data
    title = ", ".join([f"{a} against {b} on {data_section.name(data)}", *start.arm.recipe.changes])
    first = baseline.first_answer(data, [start, goal])
    limits = data_section.caveat(data) | baseline.limits(data, [start, goal])
    about = data_section.notes(data, [start.arm.recipe, goal.arm.recipe])
    if not (gaps := contrasts([(goal, start)])):
        reason = "did not both run"
        if start.metric != goal.metric:
            reason = "have different metrics; give both one with --set metric=NAME"
        unknown = {QUESTION: f"Not known: the two recipes {reason}."}
        return Page(title, first | unknown | limits, about_data=about)

    ends = _effects(arms)
    heads = [f"changed in {a}", f"changed back in {b}"]
    rows: Rows = [["Key", a, b, f"Changed in {a}", "p (Holm)", f"Changed back in {b}", "p (Holm)"]]
    for factor, both in ends.items():
        values = [_values(sample, factor) for sample in (start, goal)]
        cells = [cell for c in both for cell in (c.cells if c else ["not run", ""])]
        rows.append([", ".join(factor), *values, *cells])
    rest = [_unexplained(gaps[0], [both[end] for both in ends.values()]) for end in (0, 1)]
    rows += [["Unexplained", "", "", rest[0], "", rest[1], ""]]

    seeds = plural(len(goal.differences(start)), "paired seed")
    size = f"{a} scores {start.figure}% and {b} {metrics.percent(goal.figure, goal.metric)}. "
    size += f"Over {seeds}, {b} minus {a} is {gaps[0].cells[0]}. "
    size += baseline.sentence(data, start.metric)
    series = {
        head: [c.estimate if (c := both[end]) else None for both in ends.values()]
        for end, head in enumerate(heads)
    }
    metric = metrics.NAMES[start.metric]
    axis = f"Points of {metric} gained with the setting of {b}, with 95% intervals"
    table = accuracy.score_table(results.study, [start, goal])
    return Page(
        title,
        first | {"How large is the gap?": size, QUESTION: _what_matters(ends, a, b)} | limits,
        {"a": a, "b": b, "effects": rows, "accuracy": table, "metric": metric},
        {"effects": plots.effects([", ".join(factor) for factor in ends], series, axis)},
        about,
    )


def _effects(arms: dict[tuple[Role, Factor], Sample]) -> Effects:
    """The largest first."""
    start, goal = arms[Role.recipe, ()], arms[Role.against, ()]
    factors = list(dict.fromkeys(factor for _, factor in arms if factor))
    pairs = [(sample, start) for (role, _), sample in arms.items() if role is Role.forward]
    pairs += [(goal, sample) for (role, _), sample in arms.items() if role is Role.backward]
    tested = {}
    for contrast in contrasts(pairs):
        changed = contrast.base if contrast.sample is goal else contrast.sample
        tested[changed.arm.role, tuple(changed.arm.factor)] = contrast
    ends = {f: [tested.get((role, f)) for role in (Role.forward, Role.backward)] for f in factors}
    factors.sort(key=lambda f: -abs(np.mean([c.estimate.value for c in ends[f] if c] or [0])))
    return {factor: ends[factor] for factor in factors}


def _values(sample: Sample, factor: Factor) -> str:
    return ", ".join(spell(getattr(sample.arm.recipe.settings, key)) for key in factor)


def _what_matters(ends: Effects, a: str, b: str) -> str:
    matter = [factor for factor, both in ends.items() if any(c and c.significant for c in both)]
    if not matter:
        return "No single key has a significant effect."
    forward, backward = (
        md.listing(
            f"{sign * c.estimate.value:+.2f}" if (c := ends[f][end]) else "?" for f in matter
        )
        for end, sign in enumerate((1, -1))
    )
    return (
        f"What matters is {md.listing(map(', '.join, matter))}. "
        f"Taken alone from {a}, {'they move' if matter[1:] else 'it moves'} {b} by {backward} "
        f"points; taken from {b}, {'they move' if matter[1:] else 'it moves'} {a} by {forward}."
    )


def _unexplained(gap: Contrast, effects: list[Contrast | None]) -> str:
    """The gap minus the sum of the single changes, seed by seed."""
    if not all(
        c and len(c.sample.differences(c.base)) == gap.sample.study.seeds for c in [gap, *effects]
    ):
        return "not known"
    explained = np.sum([c.sample.differences(c.base) for c in effects if c], axis=0)
    return md.difference(
        statistics.estimate((gap.sample.differences(gap.base) - explained).tolist(), gap.base.step)
    )
