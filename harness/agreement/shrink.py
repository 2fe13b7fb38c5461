"""Making a failing probe as small and as plain as it can be while it still fails."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.findings import Counterexample
from harness.agreement.probes import AXES, Probe, at_kink, exact, select
from harness.operators.operator import MATRICES, VECTORS

SECONDS = 1.5  # of CPU time


def fails(candidate: Candidate, probe: Probe) -> bool:
    """Whether it gives a wrong value."""
    if candidate.wants == "gradients" and at_kink(probe):
        return False
    try:
        return not candidate.gap(probe).ok
    except LayerError:
        return False


def shrink(probe: Probe, still_fails: Callable[[Probe], bool]) -> Probe:
    deadline = time.process_time() + SECONDS
    shrinking = probe.by_hand is None
    while shrinking:
        shrinking = False
        for simpler in _simpler(probe):
            if time.process_time() > deadline:
                return probe
            if still_fails(simpler):
                probe, shrinking = simpler, True
                break
    return probe


def _simpler(probe: Probe) -> Iterator[Probe]:
    source, target = probe.edge_index
    if probe.targets < 0:
        for kept in _subsets(len(probe.x)):
            smaller = select(select(probe, "e", kept[source] & kept[target]), "n", kept)
            yield replace(smaller, edge_index=(kept.cumsum(0) - 1)[smaller.edge_index])
    for axis, size in zip("ihf", probe.params.weight.shape, strict=True):
        yield from (select(probe, axis, kept) for kept in _subsets(size))
    for kept in _subsets(len(source)):
        if not (kept | (source == target)).all():
            yield select(probe, "e", kept | (source == target))
    for decimals in (0, 1, 2):
        for name in ("x", *MATRICES, *VECTORS):
            value = probe.x if name == "x" else getattr(probe.params, name)
            if value is None:
                continue
            if not torch.equal(plain := exact(value.round(decimals=decimals)), value):
                yield replace(probe, x=plain) if name == "x" else probe.changed(**{name: plain})


def _subsets(size: int) -> Iterator[Tensor]:
    """Masks that leave out a half, then a quarter, and so on down to one element."""
    step = size // 2
    while step:
        yield from (torch.arange(size) // step != part for part in range(-(-size // step)))
        step //= 2


def counterexample(rung: str, candidate: Candidate, probe: Probe) -> Counterexample | None:
    raised = ""
    for _ in range(20):  # a layer that draws random numbers can be right by chance
        try:
            gap = candidate.gap(probe)
        except LayerError as error:
            right = candidate.oracle.run(probe)
            gap = candidate.gap(probe, {name: value * torch.nan for name, value in right.items()})
            raised = str(error)
        if not gap.ok:
            break
    else:
        return None
    probe = candidate.frame.fit(probe)
    expected, actual = gap.expected, gap.actual
    index: list[int] = []
    while expected.numel() > 12 and expected.dim() > 1:
        worst = int((actual - expected).abs().nan_to_num(torch.inf).flatten(1).amax(1).argmax())
        expected, actual, index = expected[worst], actual[worst], [*index, worst]
    given = {k: v for k, v in vars(probe.params).items() if k in AXES and v is not None}
    inputs = {"x": probe.x, "edge_index": probe.edge_index} | given
    scalars = {
        key: getattr(probe.params, key) for key in ("negative_slope", "dropout", "attention")
    }
    return Counterexample(
        rung=rung,
        dtype=candidate.dtype_name,
        quantity=gap.quantity,
        inputs={name: value.tolist() for name, value in inputs.items()} | scalars,
        index=index,
        expected=expected.flatten().tolist(),
        actual=[] if raised else actual.flatten().tolist(),
        raised=raised,
    )
