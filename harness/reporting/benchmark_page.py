"""The report of `harness.benchmark`: epochs against stock PyG, and layers against graph size."""

from itertools import pairwise

from matplotlib.figure import Figure

from harness.reporting import markdown as md
from harness.reporting import plots, timing
from harness.reporting.page import Page, data_name
from harness.study.store import Results
from harness.timing.plan import Measurement, Synthetic

Sessions = dict[str, list[Measurement]]
Series = dict[str, dict[str, dict[int, Measurement]]]  # by kind of graph, layer and edges


def page(results: Results) -> Page:
    sessions, keys = timing.collect(results), results.study.timing_keys
    layers = {title: session for title, session in sessions.items() if session[0].graph}
    epochs = {title: session for title, session in sessions.items() if title not in layers}
    impls = list(dict.fromkeys(m.impl for session in layers.values() for m in session))

    series: Series = {}
    for title, session in layers.items():
        graph = _graph(session)
        if (
            graph == Synthetic(kind=graph.kind, edges=graph.edges)
            and results.timings[keys[title]].provenance.threads == 1
        ):
            for impl, measurement in timing.timed(session, "layer").items():
                series.setdefault(graph.kind, {}).setdefault(impl, {})[graph.edges] = measurement

    times, memory, leads = (
        [["Graph", *impls, "fused against the fastest peer"]],
        [["Graph", *impls, "fused / pyg"]],
        [],
    )
    for title, session in layers.items():
        found = timing.timed(session, "layer")
        peer = min(
            (m for m in found.values() if m.impl != "fused"), key=timing.typical, default=None
        )
        lead = share = ""
        if peer and (fused := found.get("fused")):
            ratio = timing.ratio(peer, fused)
            lead = f"{md.ratio(ratio)}, {peer.impl}"
            leads += [ratio.value] * (_graph(session).edges >= 100_000)
            if "pyg" in found and found["pyg"].peak_bytes and fused.peak_bytes is not None:
                share = f"{fused.peak_bytes / found['pyg'].peak_bytes:.0%}"
        times.append(
            [
                title,
                *(md.seconds(timing.typical(found[i])) if i in found else "not run" for i in impls),
                lead,
            ]
        )
        memory.append(
            [
                title,
                *(md.megabytes(found[i].peak_bytes) if i in found else "not run" for i in impls),
                share,
            ]
        )

    answers = {"Which trains fastest?": timing.answer(epochs)}
    if leads:
        answers["How fast is the fused layer alone?"] = (
            f"From 100,000 edges up, {md.figures(min(leads))}× to "
            f"{md.figures(max(leads))}× the speed of its fastest peer."
        )
    parts = {
        "epochs": timing.epoch_table(next(iter(epochs.values()))) if epochs else [],
        "times": times if layers else [],
        "memory": memory,
        "growth": _growth(series),
        "too_large": sorted(
            {m.impl for session in layers.values() for m in session if m.not_run and not m.failed}
        ),
    }
    return Page(
        f"Speed on {data_name(results)}, and on generated graphs",
        answers,
        parts,
        {"scaling": _scaling(series)} if series else {},
    )


def _graph(session: list[Measurement]) -> Synthetic:
    assert session[0].graph
    return session[0].graph


def _growth(series: Series) -> list[list[str]]:
    """Time and memory on the larger graph over the smaller, for each step up in size."""
    impls = list(
        dict.fromkeys(
            impl for by_impl in series.values() for impl, sizes in by_impl.items() if len(sizes) > 1
        )
    )
    rows = [["Step", *impls]]
    for kind, by_impl in series.items():
        for small, large in pairwise(
            sorted({edges for sizes in by_impl.values() for edges in sizes})
        ):
            cells = []
            for impl in impls:
                a, b = (by_impl.get(impl, {}).get(edges) for edges in (small, large))
                memory = (
                    f"{b.peak_bytes / a.peak_bytes:.1f}×"
                    if a and b and a.peak_bytes and b.peak_bytes
                    else "?"
                )
                cells.append(
                    f"{timing.typical(b) / timing.typical(a):.1f}× / {memory}"
                    if a and b
                    else "not run"
                )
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
