"""Making a failing probe as small and as plain as it can be while it still fails."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.findings import Counterexample
from harness.agreement.probes import Probe, at_kink, exact
from harness.operators.operator import MATRICES, VECTORS

SECONDS = 1.5
# The axes of each of the layer's tensors, as n(odes), e(dges), i(nputs), h(eads) and f(eatures).
AXES = {
    **dict.fromkeys(MATRICES, "ihf"),
    **dict.fromkeys(VECTORS, "hf"),
    "score_bias": "h",
    "keep": "eh",
    "value_keep": "nhf",
}


def shrink(candidate: Candidate, probe: Probe) -> Probe:
    def fails(simpler: Probe) -> bool:
        if candidate.wants == "gradients" and at_kink(simpler):
            return False
        try:
            return not candidate.gap(simpler).ok
        except LayerError:
            return False

    deadline = time.monotonic() + SECONDS
    shrinking = probe.by_hand is None
    while shrinking:
        shrinking = False
        for simpler in _simpler(probe):
            if time.monotonic() > deadline:
                return probe
            if fails(simpler):
                probe, shrinking = simpler, True
                break
    return probe


def _simpler(probe: Probe) -> Iterator[Probe]:
    source, target = probe.edge_index
    if probe.targets < 0:
        for kept in _subsets(len(probe.x)):
            smaller = _select(_select(probe, "e", kept[source] & kept[target]), "n", kept)
            yield replace(smaller, edge_index=(kept.cumsum(0) - 1)[smaller.edge_index])
    for axis, size in zip("ihf", probe.params.weight.shape, strict=True):
        yield from (_select(probe, axis, kept) for kept in _subsets(size))
    for kept in _subsets(len(source)):
        if not (kept | (source == target)).all():
            yield _select(probe, "e", kept | (source == target))
    for decimals in (0, 1, 2):
        for name in ("x", "weight", "att_target", "att_source"):
            value = probe.x if name == "x" else getattr(probe.params, name)
            if not torch.equal(plain := exact(value.round(decimals=decimals)), value):
                yield replace(probe, x=plain) if name == "x" else probe.changed(**{name: plain})


def _subsets(size: int) -> Iterator[Tensor]:
    """Masks that leave out a half, then a quarter, and so on down to one element."""
    step = size // 2
    while step:
        yield from (torch.arange(size) // step != part for part in range(-(-size // step)))
        step //= 2


def _select(probe: Probe, axis: str, kept: Tensor) -> Probe:
    def cut(tensor: Tensor | None, axes: str) -> Tensor | None:
        if tensor is None or axis not in axes:
            return tensor
        return tensor.index_select(axes.index(axis), kept.nonzero()[:, 0])

    smaller = probe.changed(**{k: cut(getattr(probe.params, k), axes) for k, axes in AXES.items()})
    x = cut(probe.x, "ni" if probe.x.dim() == 2 else "nhi")
    return replace(smaller, x=x, edge_index=cut(probe.edge_index, "-e"))  # type: ignore[arg-type]


def counterexample(rung: str, candidate: Candidate, probe: Probe) -> Counterexample | None:
    for _ in range(20):  # a layer that draws random numbers can be right by chance
        with suppress(LayerError):
            if not (gap := candidate.gap(probe)).ok:
                break
    else:
        return None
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
        actual=actual.flatten().tolist(),
    )
