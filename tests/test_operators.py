"""Each oracle against a library's own layer. A new operator is found, and held to the rest."""

import numpy as np
import pytest
import torch
from conftest import settings

from harness.adapters.loading import load_layer
from harness.agreement import probes
from harness.agreement.ladder import climb
from harness.agreement.oracle import oracle
from harness.operators import OPERATORS
from harness.operators.operator import Reach
from impls.contract import Graph

every_operator = pytest.mark.parametrize("operator", OPERATORS.values(), ids=lambda op: op.name)


def probe_for(attention, kind="directed"):
    rng = np.random.default_rng(0)
    return probes.for_operator(rng, probes.drawn(rng, "", kind, 30, 7, 3, 5), OPERATORS[attention])


@every_operator
def test_a_built_in_layer_passes_the_ladder_under_its_recipe(operator):
    recipe = settings(operator.recipe, max_epochs=5)
    assert recipe.operator is operator
    layers = map(load_layer, ["pyg", "dense", "fused"])
    findings = climb(
        next(i for i in layers if recipe.needs().keys() <= i.supports), settings=recipe
    )
    assert findings.failures == []
    assert findings.rungs[-1].status == "passed"


@every_operator
def test_its_reach_is_what_it_says(operator):
    probe = probe_for(operator.attention)
    source, target = probe.edge_index
    whole = oracle(probe.x, probe.graph, probe.params)[0]

    def is_enough(edges):
        """Whether node 0's output needs no other edge, and no feature beyond their ends."""
        x = probe.x * torch.isin(torch.arange(30), source[edges])[:, None]
        graph = Graph(probe.edge_index[:, edges | (source == target)], 30)
        return torch.allclose(oracle(x, graph, probe.params)[0], whole)

    reach = Reach.NEIGHBOURS if is_enough(target == 0) else Reach.WHOLE_GRAPH
    assert operator.reach == (Reach.ITSELF if is_enough((target == 0) & (source == 0)) else reach)


@pytest.mark.dgl
def test_dot_with_one_matrix_is_dgls():
    import dgl

    probe = probe_for("dot")
    weight = probe.params.weight
    conv = dgl.nn.DotGatConv(7, 5, 3).double()
    conv.fc.weight.data = weight.flatten(1).T
    ours = oracle(
        probe.x, probe.graph, probe.changed(weight_target=weight, weight_key=weight).params
    )
    torch.testing.assert_close(ours, conv(dgl.graph(tuple(probe.edge_index)), probe.x))


@pytest.mark.dgl
def test_gcn_on_an_undirected_graph_is_dgls():
    import dgl

    probe = probe_for("gcn", "undirected")
    conv = dgl.nn.GraphConv(7, 15, bias=False).double()
    conv.weight.data = probe.params.weight.flatten(1)
    ours = oracle(probe.x, probe.graph, probe.params).flatten(1)
    torch.testing.assert_close(ours, conv(dgl.graph(tuple(probe.edge_index)), probe.x))


@pytest.mark.parametrize("shared", [False, True])
def test_fused_dot_passes_gradcheck_through_its_attention_too(shared):
    rng, layer = np.random.default_rng(0), load_layer("fused").layer
    probe = probes.for_operator(
        rng, probes.drawn(rng, "", "directed", 6, 3, 2, 3), OPERATORS["dot"]
    )
    keep = probes.keep(rng, 0.3, probe.edge_index.shape[1], 2)

    def dot(x, values, queries, keys):
        matrices = {"weight": values, "weight_target": queries, "weight_key": keys}
        if shared:
            matrices = dict.fromkeys(matrices, values)
        out, attention = layer(
            x, probe.graph, probe.changed(**matrices, keep=keep, return_attention=True).params
        )
        return out, attention, out.sum() * attention

    inputs = probe.x, probe.params.weight, probe.params.weight_target, probe.params.weight_key
    assert torch.autograd.gradcheck(dot, [tensor.requires_grad_() for tensor in inputs])
