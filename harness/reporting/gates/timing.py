"""Is B slower than A, once the host's drift between the two is taken out?"""

from dataclasses import dataclass

import numpy as np

from harness.reporting import markdown as md
from harness.reporting import statistics, timing
from harness.reporting.gates.gate import Gate, Name, Pairing
from harness.reporting.markdown import Rows
from harness.study.enums import Stage
from harness.study.records import Provenance
from harness.study.store import Results
from harness.timing.plan import BASELINE, MEASURES, Measurement

BASELINE_LIBRARIES = ("torch", "torch-geometric")
SUSPECT = 2  # after a change, a slowdown by this factor does not pass, however noisy the rounds


@dataclass
class Timed:
    """A measurement, with what it may be held against."""

    label: str
    measurement: Measurement
    origin: Provenance
    model: dict[str, object]
    baseline: Measurement | None

    @property
    def usable(self) -> bool:
        return len(self.measurement.samples) > 1 and not self.measurement.not_run

    @property
    def host(self) -> tuple[str, str, str]:
        return self.origin.machine, self.origin.device, self.origin.gpu

    def shares_baseline(self, other: "Timed") -> bool:
        """A baseline that itself changed would cancel the very slowdown that is looked for."""
        ours, theirs = self.origin.versions, other.origin.versions
        same_code = all(ours.get(name) == theirs.get(name) for name in BASELINE_LIBRARIES)
        return bool(self.baseline and other.baseline) and same_code and self.model == other.model

    def repeats(self, other: "Timed") -> bool:
        ours, theirs = ((t.origin.code, t.origin.versions, t.model) for t in (self, other))
        return ours == theirs

    def rounds(self, relative: bool) -> list[float]:
        rounds = timing.rounds(self.measurement)
        if not (relative and self.baseline):
            return rounds
        yardstick = timing.rounds(self.baseline)
        # A slow baseline sits out the later rounds.
        yardstick += [timing.typical(self.baseline)] * (len(rounds) - len(yardstick))
        return np.divide(rounds, yardstick[: len(rounds)]).tolist()


def gate(a: Results, b: Results, pairing: Pairing, max_slowdown: float) -> Gate:
    before, after, found = _timed(a), _timed(b), Gate()
    partners = pairing(before, after)
    earlier = {partner: before[name] for name, partner in partners.items()}
    for name, now in after.items():
        if now.measurement.failed and not (name in earlier and earlier[name].measurement.failed):
            found.regressions.append(f"the timing of {now.label} fails")

    pairs, lacking = [], []
    for name, was in before.items():
        if was.usable and name in partners and after[partners[name]].usable:
            pairs.append((was, after[partners[name]]))
        elif was.usable:
            lacking.append(was.measurement.impl)
    if lacking:
        found.untested.append(f"A has timings of {md.listing(dict.fromkeys(lacking))} that B lacks")
    for study, results in (("A", a), ("B", b)):
        unfinished = results.study.timing_keys.keys() - timing.records(results).keys()
        if unfinished and Stage.timing in results.study.stages:
            found.untested.append(f"{study}'s timing did not finish; run {study}'s command again")

    if any(was.host != now.host for was, now in pairs):
        found.untested.append("the timings come from different machines or devices")
        found.paragraphs = ["Not compared."]
    elif pairs:
        _test(found, pairs, 1 + max_slowdown / 100)
    else:
        found.paragraphs = ["No timings in common."]
    return found


def _test(found: Gate, pairs: list[tuple[Timed, Timed]], limit: float) -> None:
    relative = [was.shares_baseline(now) for was, now in pairs]
    ratios = [
        statistics.independent_ratio(now.rounds(divided), was.rounds(divided))
        for (was, now), divided in zip(pairs, relative, strict=True)
    ]
    adjusted = statistics.holm([ratio.p for ratio in ratios])
    rows: Rows = [["", "A", "B", "B over A (95%)", "Drift", "p (Holm)"]]
    for (was, now), divided, ratio, p in zip(pairs, relative, ratios, adjusted, strict=True):
        times = [md.seconds(timing.typical(each.measurement)) for each in (was, now)]
        drift = "cancelled" if divided else "included"
        rows.append([now.label, *times, md.ratio(ratio), drift, md.p_value(p)])
        slower = f"{now.label} takes {md.figures(ratio.value)}× as long"
        if ratio.value > limit and p < statistics.ALPHA:
            found.regressions.append(slower)
        elif ratio.value > max(limit, SUSPECT) and not now.repeats(was):
            found.untested.append(f"{slower}, in rounds too noisy to judge; use --retime")
    found.compared = len(pairs)
    found.paragraphs = [md.table(rows, escape=False)]
    if any(relative):
        found.paragraphs.append(
            "Drift cancelled: each time is divided by its own study's stock PyG epoch."
        )
    if not all(relative):
        found.paragraphs.append(
            "Drift included: the studies did not time the same stock PyG, so times are as measured."
        )


def _timed(results: Results) -> dict[Name, Timed]:
    sessions, records, found = timing.collect(results), timing.records(results), {}
    recipes = {arm.recipe.label: arm.recipe.name for arm in results.study.arms}
    for title, session in sessions.items():
        origin, model = records[title].provenance, timing.model(results, title)
        for m in session:
            if m.impl != BASELINE:
                label = f"{m.impl}, {MEASURES.get(m.measure, m.measure).lower()}"
                label += f", {title}" if len(sessions) > 1 else ""
                name = Name(m.impl, recipes.get(title, title), m.measure)
                found[name] = Timed(label, m, origin, model, timing.stock_beside(session, m))
    return found
