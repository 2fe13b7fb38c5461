"""What must hold in a module's real train(), with all its dropouts, wherever they are."""

from collections.abc import Iterator

import torch

from harness.adapters.probe_graph import complete_graph
from harness.agreement.blame import layers_work
from harness.agreement.classes.reading import GRAPH, Reading
from harness.agreement.classes.specimen import Weights
from harness.agreement.dropout import SIGMAS
from harness.agreement.frame import ACTIVATIONS
from harness.agreement.ladder import seeded
from harness.agreement.matching import near
from impls.contract import Graph

CALLS, CLIQUE = 24, 40


def train_mode_flaws(reading: Reading) -> Iterator[str]:
    specimen = reading.specimen
    weights, x = specimen.random_case()
    leaves = [tensor.requires_grad_() for tensor in (x, *weights.values())]
    with torch.enable_grad():
        output = reading.run(weights, x, GRAPH, training=True)
        if not output.isfinite().all():
            yield "its output is not finite"
        with layers_work():
            gradients = torch.autograd.grad(output.sum(), leaves, materialize_grads=True)
    if not all(gradient.isfinite().all() for gradient in gradients):
        yield "its gradients are not finite"
    if not reading.operator.is_quadratic and _depends_on_strangers(reading, weights, x):
        yield "a node's output depends on nodes that send it no edge"
    if _passes_positives(reading.frame.activation) and (mean := _mean_ratio(reading)):
        yield f"its output is {mean:.2g} times that of eval() on average: dropout is not rescaled"


def _depends_on_strangers(reading: Reading, weights: Weights, x: torch.Tensor) -> bool:
    source, target = GRAPH.edge_index
    for node in range(0, GRAPH.num_nodes, 3):
        is_neighbour = torch.isin(torch.arange(len(x)), source[target == node])
        outputs = []
        for given in (x, x * is_neighbour[:, None]):
            with seeded(node):
                outputs.append(reading.run(weights, given, GRAPH, training=True)[node])
        if not near(*outputs).all():
            return True
    return False


def _passes_positives(activation: str) -> bool:
    """Unchanged, so that a mean over masks comes through it."""
    positives = torch.tensor([[0.5, 2.0]])
    return torch.equal(ACTIVATIONS[activation](positives), positives)


def _mean_ratio(reading: Reading) -> float | None:
    """Its mean output over that of eval(), unless that is 1 but for chance."""
    graph = Graph(complete_graph(CLIQUE).index, CLIQUE)
    x = torch.ones(CLIQUE, reading.size.inputs) / reading.size.inputs
    weights: Weights = {}
    reading.places["weight"].write(weights, torch.ones(reading.size), reading.size)
    means = torch.stack(
        [reading.run(weights, x, graph, training=True).mean() for _ in range(CALLS)]
    )
    ratios = means / reading.run(weights, x, graph).mean()
    error = max(float(ratios.std()) / CALLS**0.5, 1e-3)
    return float(ratios.mean()) if abs(float(ratios.mean()) - 1) > SIGMAS * error else None
