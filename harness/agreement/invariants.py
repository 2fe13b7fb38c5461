"""What any graph layer should satisfy, whatever it computes. No oracle takes part.

The layer is checked where it will be trained: in the recipe's network, on small random graphs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from harness.adapters.behaviour import experimenting, scramble
from harness.adapters.implementation import Implementation
from harness.adapters.stacking import stacking
from harness.agreement.blame import LayerError, layers_work
from harness.agreement.findings import Findings, Rung
from harness.data.dataset import Dataset, assemble
from harness.training.batches import Batch, Subgraph
from harness.training.fast import fast_trainer
from harness.training.loop import Trainer
from harness.training.model import Block, Network
from harness.training.module_layer import ModuleLayer
from harness.training.plain import plain_trainer
from harness.training.settings import Settings
from impls.contract import Graph

CASES = 3
NODES = 61
# Of the largest output. Parts of a layer that runs in float64 may stay in float32.
TOLERANCE = {torch.float32: 1e-4, torch.float64: 1e-6}


def check(
    impl: Implementation, settings: Settings, dataset: Dataset | None = None, device: str = "cpu"
) -> Findings:
    """`dataset` gives only its numbers of features and classes."""
    module_class = impl.module_class
    findings = Findings(notes=stacking(module_class).notes() if module_class else [])
    with experimenting():
        checks = _Checks(impl, settings, _small_graph(dataset), device, findings.notes)
        rungs: dict[str, Callable[[], Rung]] = {
            "repeats": checks.repeats,
            "node order": checks.node_order,
            "edge order": checks.edge_order,
            "gradients": checks.gradients,
            "shortcuts": checks.shortcuts,
        }
        for name, run in rungs.items():
            try:
                with layers_work():
                    rung = run()
            except LayerError as error:
                rung = Rung(name=name, status="failed", detail=str(error))
            findings.rungs.append(rung)
    return findings


def _small_graph(like: Dataset | None) -> Dataset:
    """Directed, and with mostly zero features, so that every shortcut applies."""
    inputs, classes = (like.features.shape[1], like.num_classes) if like else (37, 4)
    nodes, rng = max(NODES, 5 * classes), np.random.default_rng(0)
    x = rng.normal(size=(nodes, inputs)) * (rng.random((nodes, inputs)) < 0.05)
    x[np.arange(nodes), rng.integers(inputs, size=nodes)] = rng.normal(size=nodes)
    edges = rng.integers(nodes, size=(2, 3 * nodes))
    return assemble("random", x, edges, np.arange(nodes) % classes, directed=True)


def _layers_parameters(network: Network) -> Iterator[tuple[str, nn.Parameter]]:
    """Under the names that their author gave them, which recur from block to block."""
    for block in network.find(Block):
        parts = block.layer.parts if isinstance(block.layer, ModuleLayer) else [block.layer]
        for part in parts:
            yield from part.named_parameters()


@dataclass
class _Checks:
    impl: Implementation
    settings: Settings
    dataset: Dataset
    device: str
    notes: list[str]

    def repeats(self) -> Rung:
        first = self._logits(seed=0)
        others = [self._logits(seed=case + 1) for case in range(CASES)]
        detail = "two evaluations differ, as when dropout ignores eval()"
        return self._compared("repeats", first, others, detail)

    def node_order(self) -> Rung:
        orders = [torch.randperm(len(self._x)).to(self.device) for _ in range(CASES)]
        outputs = [
            self._logits(self._x[order], order.argsort()[self._edges])[order.argsort()]
            for order in orders
        ]
        return self._reordered("node order", outputs, "numbering the nodes anew changes the output")

    def edge_order(self) -> Rung:
        orders = [torch.randperm(self._edges.shape[1]).to(self.device) for _ in range(CASES)]
        outputs = [self._logits(edges=self._edges[:, order]) for order in orders]
        return self._reordered("edge order", outputs, "shuffling the edges changes the output")

    def gradients(self) -> Rung:
        """One block may have no use for a parameter, and a softmax none for a bias."""
        network = self._trainer.network
        network.zero_grad()
        for case in range(CASES):
            logits = self._logits(seed=case, training=True)
            logits.backward(torch.randn_like(logits))
        reached: dict[str, bool] = {}
        for name, parameter in _layers_parameters(network):
            gradient = parameter.grad
            if not parameter.requires_grad:
                self._note(f"{name} is not trained, since its requires_grad is False.")
            elif gradient is not None and not gradient.isfinite().all():
                raise LayerError(f"the gradient of {name} is not finite")
            else:
                is_reached = gradient is not None and ("bias" in name or bool(gradient.any()))
                reached[name] = reached.get(name, False) or is_reached
        rung = Rung(name="gradients", cases=len(reached))
        if idle := [name for name in reached if not reached[name]]:
            rung.status, rung.detail = "failed", f"no gradient reaches {', '.join(idle)}"
        return rung

    def shortcuts(self) -> Rung:
        """The speed tricks that apply to it, against none, in both modes."""
        outputs = []
        for make in plain_trainer, fast_trainer:
            trainer = make(self.impl, self.dataset, self.settings, 0, self._dtype, self.device)
            torch.manual_seed(0)
            validation = trainer.logits(trainer.batches.val)
            training = trainer.network.train()(trainer.batches.train[0]).detach()
            outputs.append(torch.cat([validation, training]))
        return self._compared("shortcuts", outputs[0], outputs[1:], "a speed trick changes it")

    @cached_property
    def _dtype(self) -> torch.dtype:
        module_class = self.impl.module_class
        is_exact = module_class.runs_in_float64 if module_class else "float64" in self.impl.supports
        return torch.float64 if is_exact else torch.float32

    @cached_property
    def _trainer(self) -> Trainer:
        trainer = plain_trainer(self.impl, self.dataset, self.settings, 0, self._dtype, self.device)
        scramble(trainer.network)
        return trainer

    @cached_property
    def _x(self) -> Tensor:
        return torch.randn(self.dataset.features.shape, dtype=self._dtype).to(self.device)

    @cached_property
    def _edges(self) -> Tensor:
        return torch.as_tensor(self.dataset.edges_with_loops, device=self.device)

    def _logits(
        self,
        x: Tensor | None = None,
        edges: Tensor | None = None,
        seed: int = 0,
        training: bool = False,
    ) -> Tensor:
        x, edges = self._x if x is None else x, self._edges if edges is None else edges
        network = self._trainer.network.train(training)
        whole = Subgraph(Graph(edges, len(x)), np.arange(len(x)), np.arange(edges.shape[1]))
        with torch.random.fork_rng([]), torch.set_grad_enabled(training):
            torch.manual_seed(seed)
            return network(Batch(x, [whole] * len(network.blocks), None, torch.empty(0)))

    def _reordered(self, name: str, outputs: list[Tensor], detail: str) -> Rung:
        if self.repeats().status == "failed":
            return Rung(name=name, status="not run", detail="evaluation does not repeat")
        return self._compared(name, self._logits(), outputs, detail)

    def _compared(self, name: str, expected: Tensor, actual: list[Tensor], detail: str) -> Rung:
        if not all(each.isfinite().all() for each in [expected, *actual]):
            raise LayerError("its output is not finite")
        scale = expected.abs().max().clamp(min=1e-30)
        error = max(float((each - expected).abs().max() / scale) for each in actual)
        dtype = str(self._dtype).removeprefix("torch.")
        rung = Rung(name=name, cases=len(actual), errors={dtype: error})
        if error > TOLERANCE[self._dtype]:
            rung.status, rung.detail = "failed", f"{detail}, by {error:.1e} of its largest entry"
        return rung

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
