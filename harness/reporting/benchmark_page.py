"""The report of `harness.benchmark`: epochs against stock PyG, and layers against graph size."""

from itertools import pairwise

from matplotlib.figure import Figure

from harness.reporting import data_section, plots, timing
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.reporting.page import Page
from harness.study.store import Results
from harness.timing.plan import BASELINE, DROP_IN, WHOLE_EPOCH, Measurement, Synthetic

LARGE = 100_000  # edges
TOO_LARGE = "one of its N x N tensors would be over 0.5 GiB"
OURS = ("fused", DROP_IN)
Series = dict[str, dict[str, dict[int, Measurement]]]  # by kind of graph, layer and edges


def page(results: Results) -> Page:
    sessions, hardware = timing.collect(results), timing.hardware(results)
    training = sessions.get("training", [])
    if any(m.measure == WHOLE_EPOCH for m in training):
        return _whole_epochs(results, training)
    layers = {title: session for title, session in sessions.items() if session[0].graph}
    epochs = {title: session for title, session in sessions.items() if title not in layers}
    measurements = [m for session in layers.values() for m in session]
    impls = list(dict.fromkeys(m.impl for m in measurements))
    ours = [impl for impl in OURS if impl in impls]

    leads: Rows = [["Graph", "Fastest peer", *ours]]
    times: Rows = [["Graph", *impls]]
    memory: Rows = [["Graph", *impls, *(f"{impl} / pyg" for impl in ours)]]
    spans: dict[str, dict[str, list[float]]] = {}  # by our layer, and the kind of case
    series: Series = {}
    for title, session in layers.items():
        found, graph = timing.timed(session, "layer"), session[0].graph
        assert graph
        blanks = {m.impl: "not run" for m in session}
        seconds = blanks | {impl: md.seconds(timing.typical(m)) for impl, m in found.items()}
        sizes = blanks | {impl: md.megabytes(m.peak_bytes) for impl, m in found.items()}
        shares = [_memory_ratio(found.get(impl), found.get("pyg"), "{:.0%}") for impl in ours]
        times.append([title, *(seconds.get(impl, "") for impl in impls)])
        if any(m.peak_bytes is not None for m in session):
            memory.append([title, *(sizes.get(impl, "") for impl in impls), *shares])

        if peers := [m for impl, m in found.items() if impl not in OURS]:
            peer = min(peers, key=timing.typical)
            ratios = {impl: timing.ratio(peer, found[impl]) for impl in ours if impl in found}
            leads.append(
                [title, peer.impl, *(md.ratio(ratios[i]) if i in ratios else "" for i in ours)]
            )
            for impl, ratio in ratios.items():
                spans.setdefault(impl, {}).setdefault(_case(graph), []).append(ratio.value)
        if graph.is_the_papers and timing.records(results)[title].provenance.threads == 1:
            for impl, measurement in found.items():
                series.setdefault(graph.kind, {}).setdefault(impl, {})[graph.edges] = measurement

    answers = {"Which trains fastest?": timing.answer(epochs, hardware)}
    for impl, cases in spans.items():
        words = md.listing(f"{_span(ratios)} {case}" for case, ratios in cases.items())
        answers[f"How fast is {impl} alone?"] = f"Like for like, against the fastest peer: {words}."
    too_large = sorted({m.impl for m in measurements if m.not_run and not m.failed})
    parts = {
        "whole_epochs": [],
        "hardware": hardware,
        "epochs": timing.epoch_table(next(iter(epochs.values()))) if epochs else [],
        "leads": leads,
        "times": times if layers else [],
        "memory": memory,
        "growth": _growth(series),
        "ruled_out": [f"{impl}, where the tables say so: {TOO_LARGE}." for impl in too_large],
    }
    data = data_section.name(results.study.data)
    images = {"scaling": _scaling(series)} if series else {}
    return Page(f"Speed on {data}, and on generated graphs", answers, parts, images)


def _whole_epochs(results: Results, session: list[Measurement]) -> Page:
    found, hardware = timing.timed(session, WHOLE_EPOCH), timing.hardware(results)
    answers, stock = {}, found.get(BASELINE)
    for impl, where in (("fused", "in the harness"), (DROP_IN, "in a stock PyG script")):
        words = "Not known: it was not timed."
        if ours := found.get(impl):
            words = f"An epoch takes {md.seconds(timing.typical(ours))} on {hardware}"
            if ours.peak_bytes:
                words += f", in {md.megabytes(ours.peak_bytes)}"
            words += "."
            if stock:
                speed = md.figures(timing.ratio(stock, ours).value)
                words += f" That is {speed}× the speed of stock PyG."
        answers[f"How fast is {impl} {where}?"] = words
    parts = {
        "hardware": hardware,
        "whole_epochs": timing.whole_epoch_table(session),
        "epochs": [],
        "times": [],
        "ruled_out": [f"{m.impl}: {m.not_run}." for m in session if m.not_run and not m.failed],
    }
    data, recipe = data_section.name(results.study.data), results.study.arms[0].recipe.label
    return Page(f"Speed on {data}, under the recipe {recipe}", answers, parts)


def _case(graph: Synthetic) -> str:
    if graph.kind == "cora":
        return "on Cora's dense features"
    if graph.fresh:
        return "with a new graph on each call"
    if graph.attention == "v2":
        return "for GATv2"
    if not graph.is_the_papers:
        return "with other head shapes"
    if graph.edges < LARGE:
        return f"with 8 heads of 8 under {LARGE:,} edges"
    return "with 8 heads of 8 on larger graphs"


def _span(ratios: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{md.figures(end(ratios))}×" for end in (min, max)))


def _memory_ratio(a: Measurement | None, b: Measurement | None, form: str) -> str:
    if not (a and b):
        return ""
    return form.format(a.peak_bytes / b.peak_bytes) if a.peak_bytes and b.peak_bytes else "?"


def _growth(series: Series) -> Rows:
    """Time and memory on the larger graph over the smaller, for each step up in size."""

    def cell(small: Measurement | None, large: Measurement | None) -> str:
        if not (small and large):
            return "not run"
        time = timing.typical(large) / timing.typical(small)
        return f"{time:.1f}× / {_memory_ratio(large, small, '{:.1f}×')}"

    grown = (i for by_impl in series.values() for i, sizes in by_impl.items() if len(sizes) > 1)
    impls = list(dict.fromkeys(grown))
    rows: Rows = [["Step", *impls]]
    for kind, by_impl in series.items():
        columns = [by_impl.get(impl, {}) for impl in impls]
        for small, large in pairwise(sorted({edges for sizes in columns for edges in sizes})):
            cells = [cell(sizes.get(small), sizes.get(large)) for sizes in columns]
            rows.append([f"{kind}, {small:,} to {large:,} edges", *cells])
    return rows if impls else []


@plots.png
def _scaling(series: Series) -> Figure:
    figure = Figure(figsize=(8, 6))
    grid = figure.subplots(2, len(series), sharex=True, sharey="row", squeeze=False)
    for (time, memory), (kind, by_impl) in zip(grid.T, series.items(), strict=True):
        for number, (impl, sizes) in enumerate(by_impl.items()):
            style = {"marker": "osD^v<>"[number % 7], "markersize": 4}
            time.plot(
                [*sizes], [1000 * timing.typical(m) for m in sizes.values()], label=impl, **style
            )
            memory.plot(
                [*sizes], [(m.peak_bytes or float("nan")) / 1e6 for m in sizes.values()], **style
            )
        time.set(title=f"{kind} graphs", ylabel="Forward and backward (ms)")
        memory.set(xlabel="Edges", ylabel="Peak memory (MB)")
        for axes in (time, memory):
            plots.log_scale(axes.xaxis, "{:,.0f}".format)
            plots.log_scale(axes.yaxis)
            axes.grid(alpha=0.2)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
