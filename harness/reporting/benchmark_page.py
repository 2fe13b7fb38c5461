"""The report of `harness.benchmark`: epochs against stock PyG, and layers against graph size."""

from itertools import pairwise

from matplotlib.figure import Figure

from harness.reporting import markdown as md
from harness.reporting import plots, timing
from harness.reporting.markdown import Rows
from harness.reporting.page import Page, data_name
from harness.reporting.statistics import Estimate
from harness.study.store import Results
from harness.timing.plan import Measurement, Synthetic

LARGE = 100_000  # edges
Series = dict[str, dict[str, dict[int, Measurement]]]  # by kind of graph, layer and edges


def page(results: Results) -> Page:
    sessions = timing.collect(results)
    layers = {title: session for title, session in sessions.items() if session[0].graph}
    epochs = {title: session for title, session in sessions.items() if title not in layers}
    measurements = [m for session in layers.values() for m in session]
    impls = list(dict.fromkeys(m.impl for m in measurements))

    times: Rows = [["Graph", *impls, "fused against the fastest peer"]]
    memory: Rows = [["Graph", *impls, "fused / pyg"]]
    leads: dict[bool, list[float]] = {}  # on large graphs, by whether the heads are the paper's
    series: Series = {}
    for title, session in layers.items():
        found, graph = timing.timed(session, "layer"), session[0].graph
        assert graph
        usual = graph == Synthetic(kind=graph.kind, edges=graph.edges)
        peer, lead = _lead(found)
        seconds = {impl: md.seconds(timing.typical(m)) for impl, m in found.items()}
        sizes = {impl: md.megabytes(m.peak_bytes) for impl, m in found.items()}
        versus = f"{md.ratio(lead)}, {peer}" if lead else ""
        share = _memory_ratio(found.get("fused"), found.get("pyg"), "{:.0%}")
        times.append([title, *(seconds.get(impl, "not run") for impl in impls), versus])
        memory.append([title, *(sizes.get(impl, "not run") for impl in impls), share])
        if lead and graph.edges >= LARGE:
            leads.setdefault(usual, []).append(lead.value)
        if usual and results.timings[results.study.timing_keys[title]].provenance.threads == 1:
            for impl, measurement in found.items():
                series.setdefault(graph.kind, {}).setdefault(impl, {})[graph.edges] = measurement

    answers = {"Which trains fastest?": timing.answer(epochs)}
    if leads:
        spans = [
            f"{md.figures(min(ratios))}× to {md.figures(max(ratios))}× with "
            + ("the paper's 8 heads of 8 features" if usual else "other head shapes")
            for usual, ratios in leads.items()
        ]
        answers["How fast is the fused layer alone?"] = (
            f"Against its fastest peer, from {LARGE:,} edges up: {md.listing(spans)}."
        )
    parts = {
        "epochs": timing.epoch_table(next(iter(epochs.values()))) if epochs else [],
        "times": times if layers else [],
        "memory": memory,
        "growth": _growth(series),
        "too_large": sorted({m.impl for m in measurements if m.not_run and not m.failed}),
    }
    images = {"scaling": _scaling(series)} if series else {}
    return Page(f"Speed on {data_name(results)}, and on generated graphs", answers, parts, images)


def _lead(found: dict[str, Measurement]) -> tuple[str, Estimate | None]:
    """The fastest peer, and its time over that of fused."""
    peers = [measurement for impl, measurement in found.items() if impl != "fused"]
    if not peers or "fused" not in found:
        return "", None
    peer = min(peers, key=timing.typical)
    return peer.impl, timing.ratio(peer, found["fused"])


def _memory_ratio(a: Measurement | None, b: Measurement | None, form: str) -> str:
    known = a and b and a.peak_bytes and b.peak_bytes and a.peak_bytes / b.peak_bytes
    return form.format(known) if known else "?"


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
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure
