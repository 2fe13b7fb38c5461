"""What must hold in a module's real train(), with all its dropouts, wherever they are."""

from collections.abc import Iterator

import torch

from harness.agreement.blame import layers_work
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import Values
from harness.agreement.classes.understanding import GRAPH
from harness.agreement.dropout import SIGMAS
from harness.agreement.ladder import seeded
from harness.agreement.matching import near
from impls.contract import Graph

CALLS, CLIQUE = 24, 40
LINEAR_WHERE_POSITIVE = ("none", "ELU", "ReLU", "LeakyReLU")


def train_mode_flaws(reading: Reading) -> Iterator[str]:
    specimen = reading.specimen
    values, x = specimen.random(), specimen.random_x(GRAPH.num_nodes)
    leaves = [tensor.requires_grad_() for tensor in (x, *values.values())]
    with torch.enable_grad():
        output = reading.run(values, x, GRAPH, training=True)
        if not output.isfinite().all():
            yield "its output is not finite"
        with layers_work():
            gradients = torch.autograd.grad(output.sum(), leaves, materialize_grads=True)
    if not all(gradient.isfinite().all() for gradient in gradients):
        yield "its gradients are not finite"
    if not reading.operator.is_quadratic and _hears_strangers(reading, values, x):
        yield "a node's output depends on nodes that send it no edge"
    if reading.frame.activation.startswith(LINEAR_WHERE_POSITIVE) and (mean := _bias(reading)):
        yield f"its output is {mean:.2g} times that of eval() on average: dropout is not rescaled"


def _hears_strangers(reading: Reading, values: Values, x: torch.Tensor) -> bool:
    source, target = GRAPH.edge_index
    for node in range(0, GRAPH.num_nodes, 3):
        is_neighbour = torch.isin(torch.arange(len(x)), source[target == node])
        outputs = []
        for given in (x, x * is_neighbour[:, None]):
            with seeded(node):
                outputs.append(reading.run(values, given, GRAPH, training=True)[node])
        if not near(*outputs).all():
            return True
    return False


def _bias(reading: Reading) -> float | None:
    """Its mean output over that of eval(), unless that is 1 but for chance."""
    graph = Graph(torch.ones(CLIQUE, CLIQUE).nonzero().T.contiguous(), CLIQUE)
    x = torch.ones(CLIQUE, reading.size.inputs) / reading.size.inputs
    values: Values = {}
    reading.places["weight"].write(values, torch.ones(reading.size), reading.size)
    means = torch.stack([reading.run(values, x, graph, training=True).mean() for _ in range(CALLS)])
    ratios = means / reading.run(values, x, graph).mean()
    error = max(float(ratios.std()) / CALLS**0.5, 1e-3)
    return float(ratios.mean()) if abs(float(ratios.mean()) - 1) > SIGMAS * error else None
