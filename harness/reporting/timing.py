"""Times and their ratios."""

from collections.abc import Collection
from typing import Any

import numpy as np

from harness.reporting import markdown as md
from harness.reporting import statistics
from harness.reporting.markdown import Rows
from harness.study.records import Provenance, Timing
from harness.study.store import Results
from harness.timing.plan import BASELINE, MAX_EDGES, MEASURES, WHOLE_EPOCH, Measurement
from harness.training.recipe import load_recipe
from harness.training.settings import Settings

PEER = "pyg"  # what like-for-like ratios are taken against
LIKE_FOR_LIKE = {"step": "a stock training step", "layer": "the layer alone"}
NO_BEARING_ON_AN_EPOCH = {
    "normalize_features",
    "init",
    "negative_slope",
    "learning_rate",
    "weight_decay",
    "decay_on",
    "stop_on",
    "patience",
    "max_epochs",
    "keep",
}
OTHER_MODEL = "what was stored is the time of the paper's 8 × 8 Cora model, not of this recipe's"


def records(results: Results) -> dict[str, Timing]:
    """By title, for each timing session that finished."""
    found = {title: results.timings.get(key) for title, key in results.study.timing_keys.items()}
    return {title: record for title, record in found.items() if record and record.measurements}


def collect(results: Results) -> dict[str, list[Measurement]]:
    """Each session's measurements. A baseline that timed another model counts as not run."""
    sessions = {}
    for title, record in records(results).items():
        sessions[title] = record.measurements
        # In format 1 the baseline was the same model whatever the recipe.
        if record.format == 1 and model(results, title) != _model(load_recipe("paper").settings):
            unlike = Measurement(impl=BASELINE, measure="epoch", not_run=OTHER_MODEL)
            sessions[title] = [unlike if m.impl == BASELINE else m for m in record.measurements]
    return sessions


def model(results: Results, title: str) -> dict[str, object]:
    """The recipe keys that decide what an epoch of that session costs."""
    arms = results.study.arms
    return _model(next((a for a in arms if a.recipe.label == title), arms[0]).recipe.settings)


def _model(settings: Settings) -> dict[str, object]:
    return settings.model_dump(exclude=NO_BEARING_ON_AN_EPOCH)


def gpu(origin: Provenance) -> str:
    return f"{origin.gpu or 'a GPU'} ({origin.device})"


def hardware(results: Results) -> str:
    """What the study was timed on, to follow the word "on"."""
    for record in records(results).values():
        if record.provenance.device != "cpu":
            return gpu(record.provenance)
    return "one CPU thread"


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
                versus = f"{md.ratio(ratio(found[impl], best))} as long as {best.impl}"
                versus = "fastest" if found[impl] is best else versus
                cells.append(
                    md.seconds(typical(found[impl])) + (f", {versus}" if len(found) > 1 else "")
                )
        step = timed(session, "step").get(impl)
        rows.append([impl, *cells, md.megabytes(step.peak_bytes) if step else "not run"])
    return rows


def epoch_table(session: list[Measurement]) -> Rows:
    return _against_stock(timed(session, "epoch", "run"), "Epoch")


def whole_epoch_table(session: list[Measurement]) -> Rows:
    """Empty if none was timed."""
    found = timed(session, WHOLE_EPOCH)
    return _against_stock(found, "Epoch on all the data") if found else []


def _against_stock(found: dict[str, Measurement], heading: str) -> Rows:
    rows: Rows = [["", heading, "Speed against stock PyG", "Peak memory of its worker"]]
    stock = found.get(BASELINE)
    if not stock:
        rows.append([BASELINE, "not run", "", ""])
    for impl, m in found.items():
        versus = md.ratio(ratio(stock, m)) if stock and m is not stock else ""
        rows.append([impl, md.seconds(typical(m)), versus, md.megabytes(m.peak_bytes)])
    return md.without_empty_columns(rows)


def scope(session: list[Measurement], data: dict[str, Any]) -> str:
    """What it was timed on, where that is not all of the data with these facts."""
    cut = "The data is too large to time every layer on, so these figures are of a part:"
    sentences = []
    if part := session[0].part:
        graphs = f", from {part.graphs} graphs" if part.graphs > 1 else ""
        sentences.append(f"{cut} {part.nodes:,} nodes and {part.edges:,} edges{graphs}.")
    elif max(data["edges"], data["nodes"]) > MAX_EDGES:  # its record does not say
        sentences.append(f"{cut} at most {MAX_EDGES:,} edges.")
    if data.get("graphs"):
        sentences.append("A stock step is on the first batch.")
    return " ".join(sentences)


def answer(
    sessions: dict[str, list[Measurement]], on: str = "", wrong: Collection[str] = ()
) -> str:
    """Which is fastest in the first session? `on` is the hardware; `wrong` layers fail a rung."""
    title, session = next(iter(sessions.items()), ("", []))
    found = timed(session, "epoch", "run")
    found.pop(BASELINE, None)
    if not found:
        return "Not known: timing was not run."
    best, *others = sorted(found.values(), key=typical)
    epoch = timed(session, WHOLE_EPOCH).get(best.impl, best)
    first = "" if others else "Only one was timed: "
    first += f"{best.impl} (which fails the agreement ladder)" if best.impl in wrong else best.impl
    first += f", at {md.seconds(typical(epoch))} an epoch"
    first += " of a part of the data" if epoch.part else ""
    first += f" in the harness on {on}" if on else " in the harness"
    first += f", under the recipe {title}." if len(sessions) > 1 else "."
    sentences = [first, _lead_over_stock(session, epoch)]
    if epoch is not best:
        sentences.append("All else was timed on a part of the data.")
    sentences.append(_like_for_like(session, best.impl))
    if others:
        sentences.append(_lead_over_next(best, others[0]))
    return " ".join(filter(None, sentences))


def stock_beside(session: list[Measurement], ours: Measurement) -> Measurement | None:
    """Stock PyG's epoch on the same data."""
    return timed(session, WHOLE_EPOCH if ours.measure == WHOLE_EPOCH else "epoch").get(BASELINE)


def _lead_over_stock(session: list[Measurement], epoch: Measurement) -> str:
    if stock := stock_beside(session, epoch):
        return (
            f"That is {md.figures(ratio(stock, epoch).value)}× the speed of stock PyG, "
            "a ratio that counts the harness's shortcuts as well as the layer."
        )
    reason = next((m.not_run for m in session if m.impl == BASELINE and m.not_run), "")
    return f"There is no ratio to stock PyG: {reason}." if reason else ""


def _lead_over_next(best: Measurement, runner_up: Measurement) -> str:
    lead = ratio(runner_up, best)
    if lead.low > 1:
        slower = md.figures(lead.value)
        return f"In the harness the next, {runner_up.impl}, takes {slower}× as long."
    return f"In the harness its lead over {runner_up.impl} is within the noise."


def _like_for_like(session: list[Measurement], impl: str) -> str:
    if impl == PEER or not timed(session, *LIKE_FOR_LIKE):
        return ""
    ratios = []
    for measure, what in LIKE_FOR_LIKE.items():
        found = timed(session, measure)
        if impl in found and PEER in found:
            ratios.append(f"{md.figures(ratio(found[PEER], found[impl]).value)}× for {what}")
    if not ratios:
        return f"There is no like-for-like ratio, which needs stock timings of it and of {PEER}."
    return (
        "Like for like, where both get the whole graph and dense features and no shortcut, "
        f"its speed against {PEER} is {md.listing(ratios)}."
    )
