"""Two studies side by side: what differs in their set-up, and in what they measured."""

from collections import defaultdict
from collections.abc import Iterator

from harness.reporting import agreement, statistics, timing
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.reporting.samples import Sample, contrasts, samples
from harness.study.store import Results
from harness.timing.plan import MEASURES, Measurement
from harness.training.recipe import spell


class Comparison:
    def __init__(self, a: Results, b: Results, max_drop: float, max_slowdown: float) -> None:
        self.a, self.b, self.max_drop, self.max_slowdown = a, b, max_drop, max_slowdown
        self.regressions: list[str] = []
        self.incomparable = ""
        self.sections = {"Set-up": self._set_up()}
        if any(a.study.data[key] != b.study.data[key] for key in ("fingerprint", "split")):
            self.incomparable = "the studies use different data or splits, so nothing was paired"
            return
        self.sections |= {"Accuracy": self._accuracy(), "Timing": self._timing()}
        before, after = agreement.collect(a), agreement.collect(b)
        for label, findings in after.items():
            if not findings.passed and (label not in before or before[label].passed):
                self.regressions.append(f"{label} fails the agreement ladder")
        measured = any(self.sections[title].startswith("|") for title in ("Accuracy", "Timing"))
        if not (measured or self.regressions or before.keys() & after.keys()):
            self.incomparable = "the studies have no result in common"

    def text(self) -> str:
        parts = [f"A is {self.a.study.name} and B is {self.b.study.name}."]
        parts += [f"{title}\n\n{body}" for title, body in self.sections.items()]
        if self.regressions:
            parts.append("\n".join(f"Regression: {line}." for line in self.regressions))
        elif not self.incomparable:
            limits = f"{self.max_drop:g} points of accuracy or {self.max_slowdown:g}% of time"
            parts.append(f"No regression that is both significant and past {limits}.")
        return "\n\n".join(parts)

    def _set_up(self) -> str:
        a, b = _facts(self.a), _facts(self.b)
        shared = [key for key in a | b if not key.startswith("code of") or (key in a and key in b)]
        rows: Rows = [
            [key, a.get(key, "none"), b.get(key, "none")]
            for key in shared
            if a.get(key) != b.get(key)
        ]
        return (
            md.table([["", "A", "B"], *rows], escape=False)
            if rows
            else "The same versions, code, recipe, data and machine."
        )

    def _accuracy(self) -> str:
        groups = {"A": samples(self.a), "B": samples(self.b)}
        pairs = list(_pairs(*groups.values()))
        for after, before in pairs:
            failed = sum(seed in before.scores for seed in after.runs.keys() - after.scores.keys())
            if failed or (before.scores and after.arm.not_run):
                what = (
                    f"fails on {failed} of the seeds that finished before"
                    if failed
                    else "no longer runs"
                )
                self.regressions.append(f"{after.label} {what}")
        rows: Rows = [
            ["", "Seeds", "A", "B", "B minus A (95%)", "p (Holm)", "Predictions that differ"]
        ]
        for c in contrasts(pairs):
            label = (
                c.sample.label
                if c.sample.arm.impl == c.base.arm.impl
                else f"{c.base.label}, then {c.sample.label}"
            )
            a, b = c.base.shared_with(c.sample), c.sample.shared_with(c.base)
            rows.append([label, len(a.runs), a.figure, b.figure, *c.cells, c.changed_predictions])
            if c.significant and -c.estimate.value > self.max_drop:
                self.regressions.append(f"{label} lost {-c.estimate.value:.2f} points")
        parts = [md.table(rows, escape=False) if rows[1:] else "No runs to pair."]
        paired = {id(sample) for pair in pairs for sample in pair}
        for name, group in groups.items():
            if alone := [s.label for s in group if s.scores and id(s) not in paired]:
                parts.append(f"Only in {name}, so not compared: {md.listing(alone)}.")
        return "\n\n".join(parts)

    def _timing(self) -> str:
        (a, where_a), (b, where_b) = _measurements(self.a), _measurements(self.b)
        if not (cases := [case for case in a if case in b]):
            return "No timings in common."
        if where_a != where_b:
            return "Not compared: the timings come from different machines or devices."
        ratios = [
            statistics.independent_ratio(timing.rounds(b[case]), timing.rounds(a[case]))
            for case in cases
        ]
        rows: Rows = [["", "A", "B", "B over A (95%)", "p (Holm)"]]
        for case, ratio, p in zip(
            cases, ratios, statistics.holm([r.p for r in ratios]), strict=True
        ):
            rows.append(
                [
                    case,
                    *(md.seconds(timing.typical(m[case])) for m in (a, b)),
                    md.ratio(ratio),
                    md.p_value(p),
                ]
            )
            if p < statistics.ALPHA and ratio.value > 1 + self.max_slowdown / 100:
                self.regressions.append(f"{case} takes {md.figures(ratio.value)}× as long")
        return md.table(rows, escape=False)


def _pairs(a: list[Sample], b: list[Sample]) -> Iterator[tuple[Sample, Sample]]:
    """B's arms with A's of the same layer and recipe. A lone layer or recipe pairs with another."""
    mains = [[sample for sample in group if sample.arm.role == "main"] for group in (a, b)]
    one_impl = all(len({s.arm.impl for s in group}) == 1 for group in mains)
    one_recipe = all(len({s.arm.recipe.name for s in group}) == 1 for group in mains)

    def identity(sample: Sample) -> tuple:
        arm, main = sample.arm, sample.arm.role == "main"
        return arm.role, (main and one_impl) or arm.impl, (main and one_recipe) or arm.recipe.name

    before = {identity(sample): sample for sample in a}
    return ((sample, before[identity(sample)]) for sample in b if identity(sample) in before)


def _facts(results: Results) -> dict[str, str]:
    data, found = results.study.data, defaultdict(set)
    found["data"].add(f"{data['split']} split of {data['fingerprint']}")
    for provenance in results.provenances():
        facts = {"machine": f"{provenance.cpu} ({provenance.machine})", "device": provenance.device}
        for key, value in (provenance.versions | facts | {"commit": provenance.commit}).items():
            found[key].add(value)
    for sample in samples(results):
        for run in sample.runs.values():
            found[f"code of {sample.arm.impl}"].add(run.provenance.code)
    for arm in results.study.arms:
        if arm.role != "published":
            for key, setting in arm.recipe.settings:
                found[key].add(spell(setting))
    return {key: ", ".join(sorted(values)) for key, values in found.items()}


def _measurements(results: Results) -> tuple[dict[str, Measurement], set[tuple[str, str]]]:
    """By label, and the machines and devices that they were taken on."""
    sessions = timing.collect(results)
    found = {
        f"{m.impl}, {MEASURES.get(m.measure, m.measure).lower()}"
        + f", {title}" * (len(sessions) > 1): m
        for title, session in sessions.items()
        for m in session
        if len(m.samples) > 1 and not m.not_run
    }
    records = [results.timings[results.study.timing_keys[title]] for title in sessions]
    return found, {(record.provenance.machine, record.provenance.device) for record in records}
