"""A user's class on graphs that change from step to step: right, or refused with the cause."""

import gc

import numpy as np
import pytest
import styles
import torch
from conftest import logits, toy
from generated_layers import Style, layer_class
from several import narrow_ppi, toy_graphs
from styles import Core, Plain
from torch_geometric.nn.norm import GraphNorm

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.agreement import invariants
from harness.agreement.classes.training import as_function
from harness.agreement.oracle import oracle
from harness.errors import InputError
from harness.training.fast import fast_trainer
from harness.training.module_layer import ModuleLayer
from harness.training.plain import plain_trainer

RECIPE = narrow_ppi(hidden_heads=2, output_heads=2, graphs_per_batch=2, shuffle=True, max_epochs=3)


def trainer_of(layer, data=None, recipe=RECIPE, make=plain_trainer):
    impl = load_layer(layer) if isinstance(layer, str) else Implementation.of(layer)
    return make(impl, data or toy_graphs(), recipe, 0, torch.float64)


def losses(trainer):
    return [trainer.epoch()[1] for _ in range(3)]


class AddsLoopsInPlace(Plain):
    def forward(self, x, adj):
        adj += np.eye(len(x), dtype=adj.dtype)
        return self.on_adjacency(x, torch.from_numpy(adj))


@pytest.mark.parametrize(
    "layer",
    [
        *(styles.GraphInConstructor, styles.AlwaysAddsLoops, styles.Lazy, AddsLoopsInPlace),
        pytest.param(styles.DglGraphFirst, marks=pytest.mark.dgl),
    ],
)
def test_each_style_trains_as_the_plain_one_does_on_shuffled_batches(layer):
    np.testing.assert_allclose(losses(trainer_of(layer)), losses(trainer_of(Plain)), rtol=1e-10)


def test_a_class_in_lockstep_trains_as_the_oracle_does_on_shuffled_batches():
    impl = as_function(Implementation.of(layer_class(Style(loops="always"))).module_class)
    recipe = RECIPE.model_copy(update={"attention_dropout": 0.5})
    own, right = (
        losses(plain_trainer(each, toy_graphs(), recipe, 0, torch.float64))
        for each in (impl, Implementation(oracle))
    )
    np.testing.assert_allclose(own, right, rtol=1e-10)


@pytest.mark.parametrize("layer", [styles.AlwaysAddsLoops, styles.GraphInConstructor])
def test_no_past_batch_stays_in_memory(layer):
    def tensors_after_training():
        losses(trainer)
        gc.collect()
        return sum(type(each) is torch.Tensor for each in gc.get_objects())

    trainer = trainer_of(layer)
    assert tensors_after_training() >= tensors_after_training()


class Global(Plain):
    def forward(self, x):
        return self.attend(x, x.new_zeros(len(x), len(x)))


class NormalisesEachGraph(Plain):
    def __init__(self, in_dim, out_dim, heads):
        super().__init__(in_dim, out_dim, heads)
        self.norm = GraphNorm(heads * out_dim)

    def forward(self, x, edge_index, batch=None):
        return self.norm(super().forward(x, edge_index), batch)


@pytest.mark.parametrize("layer", [Global, NormalisesEachGraph])
@pytest.mark.parametrize("make", [plain_trainer, fast_trainer])
def test_a_graph_gets_the_same_logits_in_any_batch(layer, make):
    data = toy_graphs(density=0.1)
    trainer = trainer_of(layer, data, make=make)
    graphs = [np.flatnonzero(data.graphs == graph) for graph in range(3)]
    alone = torch.cat([logits(trainer, nodes) for nodes in graphs])
    torch.testing.assert_close(logits(trainer, np.concatenate(graphs)), alone)


class CountsItsSteps(styles.GraphInConstructor):
    def __init__(self, adj, c_in, c_out, n_nodes, K=8):
        super().__init__(adj, c_in, c_out, n_nodes, K)
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, x):
        self.steps += self.training
        return super().forward(x)


def test_a_new_graph_leaves_the_statistics_of_a_class_alone():
    trainer = trainer_of(CountsItsSteps)
    kept_epoch = trainer.fit().kept_epoch
    (module,) = trainer.network.find(ModuleLayer)[0].parts
    assert module.steps == (kept_epoch + 1) * len(trainer.batches.train)


class CachesBySize(Plain):
    def forward(self, x, adj):
        if getattr(self, "adj", torch.empty(0)).shape != adj.shape:
            self.adj = adj
        return self.on_adjacency(x, self.adj)


@pytest.mark.parametrize("layer", ["torch_geometric.nn:GCNConv(cached=True)", CachesBySize])
def test_a_class_that_caches_its_graph_trains_only_on_one(layer):
    with pytest.raises(InputError, match=r"keeps the first graph .* toys has several"):
        trainer_of(layer)
    assert np.isfinite(losses(trainer_of(layer, toy()))).all()


class EdgesInAClosure(Core):
    def __init__(self, in_dim, out_dim, edge_index):
        super().__init__(in_dim, 1, out_dim)
        self.propagate = lambda x: self.on_edges(x, *edge_index)

    def forward(self, x):
        return self.propagate(x)


@pytest.mark.parametrize(
    "layer", [EdgesInAClosure, "torch_geometric.nn:GCNConv(-1, features, cached=True)"]
)
def test_a_class_that_would_never_see_the_datas_graph_is_refused(layer):
    with pytest.raises(InputError, match="keeps the graph that it is built with"):
        trainer_of(layer, toy())


def test_a_last_relu_is_refused_only_where_it_gives_the_logits_of_several_labels():
    with pytest.raises(InputError, match=r"always ends in ReLU.*linear_after = 1"):
        trainer_of(styles.FixedRelu)
    with_linear = narrow_ppi(linear_after=1, residual="none", hidden_heads=2)
    for data, recipe in (toy_graphs(), with_linear), (toy_graphs(labels=None), RECIPE):
        assert np.isfinite(losses(trainer_of(styles.FixedRelu, data, recipe))).all()


@pytest.mark.parametrize("labels", [1, 4])
def test_the_invariants_hold_under_a_recipe_for_several_labels(labels):
    findings = invariants.check(Implementation.of(Plain), RECIPE, toy_graphs(labels=labels))
    assert [rung.status for rung in findings.rungs] == ["passed"] * 5
