"""The report of `harness.explain`: what each difference between two recipes is worth."""

import numpy as np

from harness.console import plural
from harness.reporting import accuracy, plots, statistics
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.reporting.page import Page, data_name
from harness.reporting.samples import Contrast, contrasts, samples
from harness.study.store import Results
from harness.training.recipe import spell

QUESTION = "What explains the gap?"


def page(results: Results) -> Page:
    study = results.study
    arms = {sample.arm.role: sample for sample in samples(results)}
    start, goal = arms["recipe"], arms["against"]
    a, b = start.arm.recipe, goal.arm.recipe
    title = f"{a.label} against {b.label} on {data_name(results)}"
    if not (gaps := contrasts([(goal, start)])):
        return Page(title, {QUESTION: "Not known: the two recipes did not both run."})

    factors = list(dict.fromkeys(role.split(":")[1] for role in arms if ":" in role))
    pairs = [(arms[f"forward:{f}"], start) for f in factors if f"forward:{f}" in arms]
    pairs += [(goal, arms[f"backward:{f}"]) for f in factors if f"backward:{f}" in arms]
    tested = {(c.base if c.sample is goal else c.sample).arm.role: c for c in contrasts(pairs)}
    ends = {f: [tested.get(f"{end}:{f}") for end in ("forward", "backward")] for f in factors}
    factors.sort(key=lambda f: -abs(np.mean([c.estimate.value for c in ends[f] if c] or [0])))

    rows: Rows = [
        [
            "Key",
            a.label,
            b.label,
            f"Changed in {a.label}",
            "p (Holm)",
            f"Changed back in {b.label}",
            "p (Holm)",
        ]
    ]
    for factor in factors:
        values = [
            ", ".join(spell(getattr(r.settings, key)) for key in factor.split(", ")) for r in (a, b)
        ]
        rows.append(
            [
                factor,
                *values,
                *(cell for c in ends[factor] for cell in (c.cells if c else ["not run", ""])),
            ]
        )
    rest = [_unexplained(gaps[0], [ends[f][end] for f in factors]) for end in (0, 1)]
    rows += [["Unexplained", "", "", rest[0], "", rest[1], ""]]

    matter = [factor for factor in factors if any(c and c.significant for c in ends[factor])]
    sentence = "No single key has a significant effect."
    if matter:
        gains, costs = (
            md.listing(f"{c.estimate.value:+.2f}" if (c := ends[f][end]) else "?" for f in matter)
            for end in (0, 1)
        )
        sentence = (
            f"What matters is {md.listing(matter)}: with the setting of {b.label}, worth {costs} "
            f"points when the rest is as in {b.label}, and {gains} when it is as in {a.label}."
        )
    seeds = plural(len(goal.differences(start)), "paired seed")
    size = f"{a.label} scores {start.figure}% and {b.label} {goal.figure}%. "
    size += f"The difference over {seeds}: {gaps[0].cells[0]}."
    series = {
        name: [c.estimate if (c := ends[factor][end]) else None for factor in factors]
        for end, name in enumerate([f"changed in {a.label}", f"changed back in {b.label}"])
    }
    image = plots.effects(
        factors, series, f"Points gained with the setting of {b.label}, with 95% intervals"
    )
    parts = {
        "a": a.label,
        "b": b.label,
        "effects": rows,
        "accuracy": accuracy.accuracy_table(study, [start, goal]),
    }
    return Page(
        title, {"How large is the gap?": size, QUESTION: sentence}, parts, {"effects": image}
    )


def _unexplained(gap: Contrast, effects: list[Contrast | None]) -> str:
    """The gap minus the sum of the single changes, seed by seed."""
    if not all(
        c and len(c.sample.differences(c.base)) == gap.sample.study.seeds for c in [gap, *effects]
    ):
        return "not known"
    explained = np.sum([c.sample.differences(c.base) for c in effects if c], axis=0)
    return md.difference(
        statistics.estimate((gap.sample.differences(gap.base) - explained).tolist())
    )
