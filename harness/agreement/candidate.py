"""A layer under check: calling it on one probe, and comparing that with the oracle."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from harness.agreement.blame import LayerError, call, layers_work, refuse_frozen_parameters
from harness.agreement.frame import BARE, Frame
from harness.agreement.oracle import oracle, solve
from harness.agreement.probes import Probe
from impls.contract import Graph, Params

MARGIN = 16  # how many times the float32 oracle's own error a layer may have
FLOAT64_GAIN = 1e-5  # float64 must be this much closer; rounding alone would give 2e-9
EPSILON = torch.finfo(torch.float32).eps
Quantities = dict[str, Tensor]  # "output", then "attention" or each "gradient of NAME"


@dataclass
class Gap:
    """The quantity that came nearest to its tolerance, or went furthest past it."""

    quantity: str
    expected: Tensor
    actual: Tensor
    error: float  # relative to the quantity's scale
    tolerance: float

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance


@dataclass(frozen=True)
class Candidate:
    layer: Callable[..., Any]
    dtype: torch.dtype = torch.float32
    wants: str = "output"  # or "attention", or "gradients"
    device: str = "cpu"
    exact: bool = False  # hold the layer to float64 accuracy
    frame: Frame = BARE  # what the layer does around its attention, and so the oracle must too

    @property
    def oracle(self) -> "Candidate":
        return Candidate(oracle, torch.float64, self.wants, frame=self.frame)

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def run(self, probe: Probe) -> Quantities:
        """Call the layer on copies, and see that it answers in form and leaves them alone."""
        tensors = {k: v for k, v in vars(probe.params).items() if isinstance(v, Tensor)}
        tensors = {k: v.to(self.device, self.dtype) for k, v in {"x": probe.x, **tensors}.items()}
        tensors["edge_index"] = probe.edge_index.to(self.device)
        given = {k: v.clone(memory_format=torch.contiguous_format) for k, v in tensors.items()}
        learned = {}
        if self.wants == "gradients":
            names = _learned(probe) if probe.sparse else ["x", *_learned(probe)]
            learned = {name: given[name].requires_grad_() for name in names}

        graph = Graph(given["edge_index"], len(probe.x), probe.targets)
        fields: dict[str, Any] = {k: v for k, v in given.items() if k not in ("x", "edge_index")}
        params = replace(probe.params, **fields, return_attention=self.wants == "attention")
        is_oracle, x = self.layer is oracle, given["x"]
        layer = self.frame.around(oracle) if is_oracle else self.layer
        if not is_oracle:
            params.attention = probe.operator.computed_as
            x = _sparse(x) if probe.sparse else x
        with nullcontext() if is_oracle else layers_work():
            with torch.set_grad_enabled(bool(learned)):
                values = answer(layer, x, graph, params)
            if learned:
                refuse_frozen_parameters(values["output"])
                values |= _gradients(values["output"], learned)
            # A GPU reports a kernel's error only when its result is fetched.
            values = {k: v.detach().to("cpu", torch.float64) for k, v in values.items()}

        after = {**vars(params), "x": given["x"], "edge_index": graph.edge_index}
        for name, before in tensors.items():
            now = after[name]
            if not isinstance(now, Tensor) or not torch.equal(now.to(before.device), before):
                raise LayerError(f"it changed its input {name}; work on a copy")
        return values

    def gap(self, probe: Probe, actual: Quantities | None = None) -> Gap:
        actual = actual or self.run(probe)
        gaps = []
        for name, (expected, scale, tolerance) in _reference(probe, self.oracle).items():
            error = float((actual[name] - expected).abs().nan_to_num(torch.inf, torch.inf).max())
            allowed = tolerance * (FLOAT64_GAIN if self.exact else 1)
            gaps.append(Gap(name, expected, actual[name], error / scale, allowed / scale))
        if not gaps[0].ok:  # a wrong output explains wrong gradients
            return gaps[0]
        return max(gaps, key=lambda gap: gap.error / gap.tolerance)


def answer(layer: Callable[..., Any], x: Any, graph: Graph, params: Params) -> Quantities:
    """The layer's output, and its attention if that is asked for, in the contract's form."""
    heads, features = params.weight.shape[1:]
    forms: dict[str, Any] = {
        "output": ("nodes, heads, features", (graph.num_targets, heads, features))
    }
    if params.return_attention:
        forms["attention"] = "edges, heads", (graph.edge_index.shape[1], heads)
    returned = call(layer, x, graph, params)
    if len(forms) == 1:
        returned = (returned,)
    elif not isinstance(returned, tuple) or len(returned) != 2:
        raise LayerError("it did not return (output, attention) when asked to")
    values = dict(zip(forms, returned, strict=True))
    for name, (meaning, shape) in forms.items():
        value = values[name]
        if not isinstance(value, Tensor) or not value.is_floating_point():
            kind = value.dtype if isinstance(value, Tensor) else type(value).__name__
            raise LayerError(f"it returned {kind}, not a floating-point tensor")
        if value.shape != shape:
            found = f"its {name} has shape {list(value.shape)}"
            raise LayerError(f"{found}, but must be [{meaning}] = {list(shape)}")
    return values


def _learned(probe: Probe) -> list[str]:
    return [name for name in probe.operator.learns if getattr(probe.params, name) is not None]


def _gradients(output: Tensor, learned: Quantities) -> Quantities:
    if not output.requires_grad:
        raise LayerError("its output has no gradient: it is detached from the inputs")
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(output)
    found = torch.autograd.grad(output, [*learned.values()], direction, materialize_grads=True)
    return {f"gradient of {name}": value for name, value in zip(learned, found, strict=True)}


def _sparse(x: Tensor) -> Any:
    from impls.features import SparseRows
    from impls.kernels.sparse import Pattern

    by_head = x if x.dim() == 3 else x[:, None]
    rows, columns = by_head.any(1).nonzero().T
    pattern = Pattern(rows.numpy(), columns.numpy(), (len(x), x.shape[-1]))
    return SparseRows(pattern, by_head[rows, :, columns])


def _reference(probe: Probe, reference: Candidate) -> dict[str, tuple[Tensor, float, float]]:
    """For each quantity: its float64 value, its scale, and the error allowed in float32."""
    if reference not in probe.memo:
        right, in_float32 = reference.run(probe), replace(reference, dtype=torch.float32)
        # One float32 result can be lucky. Inputs that are off by a rounding give more samples.
        generator = torch.Generator().manual_seed(0)
        rounded = [in_float32.run(_jitter(probe, generator)) for _ in range(3)]
        sizes = {name: float(value.abs().max()) or 1e-30 for name, value in right.items()}
        gradient_size = max((v for k, v in sizes.items() if k.startswith("gradient")), default=0)

        probe.memo[reference] = {}
        for name, value in right.items():
            scale, floor = sizes[name], EPSILON
            if name.startswith("gradient"):
                # A saturated softmax cancels to exactly zero here, but only to rounding elsewhere.
                scores = solve(probe.x, probe.graph, probe.params).raw_scores
                largest = 0 if scores is None else float(scores.abs().max())
                scale, floor = gradient_size, EPSILON * (1 + largest)
            own_error = max(float((sample[name] - value).abs().max()) for sample in rounded)
            probe.memo[reference][name] = value, scale, MARGIN * max(own_error, floor * scale)
    return probe.memo[reference]


def _jitter(probe: Probe, generator: torch.Generator) -> Probe:
    def nudged(tensor: Tensor) -> Tensor:
        return tensor * (1 + EPSILON * (torch.rand(tensor.shape, generator=generator) * 2 - 1))

    changed = probe.changed(**{k: nudged(getattr(probe.params, k)) for k in _learned(probe)})
    return replace(changed, x=nudged(probe.x))
