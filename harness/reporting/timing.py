"""Times and their ratios."""

import numpy as np

from harness.reporting import markdown as md
from harness.reporting import statistics
from harness.reporting.markdown import Rows
from harness.study.store import Results
from harness.timing.plan import BASELINE, MEASURES, Measurement


def collect(results: Results) -> dict[str, list[Measurement]]:
    """By title, for each timing session that finished."""
    records = {title: results.timings.get(key) for title, key in results.study.timing_keys.items()}
    return {
        title: record.measurements
        for title, record in records.items()
        if record and record.measurements
    }


def rounds(measurement: Measurement) -> list[float]:
    return [float(np.median(samples)) for samples in measurement.samples]


def typical(measurement: Measurement) -> float:
    """The geometric mean over rounds, in keeping with ratios taken on logarithms."""
    return float(np.exp(np.log(rounds(measurement)).mean()))


def ratio(slower: Measurement, faster: Measurement) -> statistics.Estimate:
    shared = min(len(slower.samples), len(faster.samples))  # a slow case sits out later rounds
    return statistics.paired_ratio(rounds(slower)[:shared], rounds(faster)[:shared])


def timed(session: list[Measurement], *measures: str) -> dict[str, Measurement]:
    return {m.impl: m for m in session if m.measure in measures and not m.not_run}


def stock_table(session: list[Measurement]) -> Rows:
    measures = [measure for measure in MEASURES if measure != "epoch"]
    rows: Rows = [["", *(MEASURES[measure] for measure in measures), "Peak memory of a step"]]
    for impl in dict.fromkeys(m.impl for m in session if m.impl != BASELINE):
        cells = []
        for measure in measures:
            found = timed(session, measure)
            best = min(found.values(), key=typical, default=None)
            if impl not in found or best is None:
                cells.append("not run")
            else:
                versus = "fastest" if found[impl] is best else md.ratio(ratio(found[impl], best))
                cells.append(
                    md.seconds(typical(found[impl])) + (f", {versus}" if len(found) > 1 else "")
                )
        step = timed(session, "step").get(impl)
        rows.append([impl, *cells, md.megabytes(step.peak_bytes) if step else "not run"])
    return rows


def epoch_table(session: list[Measurement]) -> Rows:
    found = timed(session, "epoch", "run")
    rows: Rows = [["", "Epoch", "Speed against stock PyG"]]
    for impl, measurement in found.items():
        versus = (
            md.ratio(ratio(found[BASELINE], measurement))
            if impl != BASELINE and BASELINE in found
            else ""
        )
        rows.append([impl, md.seconds(typical(measurement)), versus])
    return rows


def answer(sessions: dict[str, list[Measurement]]) -> str:
    """Which is fastest?"""
    found = timed(next(iter(sessions.values()), []), "epoch", "run")
    stock = found.pop(BASELINE, None)
    if not found:
        return "Not known: timing was not run."
    best, *others = sorted(found.values(), key=typical)
    sentence = f"{best.impl}, at {md.seconds(typical(best))} an epoch in the harness"
    sentence += (
        f": {md.figures(ratio(stock, best).value)}× the speed of stock PyG." if stock else "."
    )
    if not others:
        return f"Only one was timed: {sentence}"
    lead = ratio(others[0], best)
    if lead.low > 1:
        return f"{sentence} The next, {others[0].impl}, takes {md.figures(lead.value)}× as long."
    return f"{sentence} Its lead over {others[0].impl} is within the noise."
