"""A class is judged as its author wrote it: conventions pass, and every fault is named."""

import inspect
import json
import os
import random

import numpy as np
import pytest
import torch
from conftest import EXAMPLE_GRAPH, ROOT, settings, toy
from generated_layers import Style, layer_class, random_style
from torch import nn
from torch.nn import functional

import gat_bench
from examples.attention_layer import GraphAttention
from harness.adapters.implementation import Implementation
from harness.agreement.classes.training import as_function, mapping
from harness.agreement.oracle import oracle
from harness.check import assert_correct, check_layer
from harness.errors import InputError
from harness.training.plain import plain_trainer


@pytest.mark.parametrize("seed", range(int(os.environ.get("GENERATED_LAYERS", "9"))))
def test_a_layer_of_any_style_gets_its_true_verdict(seed):
    style = random_style(random.Random(seed), faults=seed % 3)
    result = check_layer(layer_class(style))
    truth = "wrong" if style.faults else "right", style.model, style.faults
    assert (result.verdict, result.model, set(result.faults)) == truth, style


@pytest.mark.parametrize(
    ("spec", "model"),
    [
        ("torch_geometric.nn:GATConv(6, 4, heads=4, concat=False, residual=True)", "gat"),
        ("torch_geometric.nn:GATConv(7, 5, heads=2, negative_slope=0.01, dropout=0.3)", "gat"),
        ("torch_geometric.nn:GATv2Conv(7, 5, heads=3, share_weights=True)", "gatv2"),
        ("torch_geometric.nn:TransformerConv", "dot"),
        pytest.param("dgl.nn:GATConv((6, 6), 3, 2, residual=True)", "gat", marks=pytest.mark.dgl),
    ],
)
def test_a_librarys_layer_is_right_under_its_options(spec, model):
    result = check_layer(spec)
    assert (result.verdict, result.model) == ("right", model), result


def test_conventions_are_described():
    style = Style(graph="columns", merge="mean", slope=0.1, loops="always", score_bias=True)
    style = Style(**vars(style) | {"activation": nn.ELU, "residual": "after", "drops": "input"})
    said = check_layer(layer_class(style)).computes
    assert said["model"].startswith("gat, 3 heads of 5 features, averaged, slope 0.1")
    assert (said["biases"], said["activation"], said["residual"]) == ("score", "ELU", "learned")
    assert said["edges"] == "columns are targets; it adds self-loops"
    assert said["dropout"] == "the input (0.6)"


def test_each_fault_has_its_line_and_a_small_graph():
    result = gat_bench.check(ROOT / "examples/faulty_layer.py")
    assert result.faults == ["default-slope", "dropout-when-evaluating"]
    slope, dropout = result.mistakes
    assert "faulty_layer.py, line 18: score = functional.leaky_relu" in slope.line
    assert "line 20: alpha = functional.dropout" in dropout.line
    assert all(len(each.counterexample.inputs["x"]) <= 2 for each in result.mistakes)
    with pytest.raises(AssertionError, match="Pass training=self"):
        assert_correct(f"{ROOT}/examples/faulty_layer.py:DenseAttention")


class Dense(nn.Module):
    """Right, in steps for a subclass to change."""

    def __init__(self, in_features, out_features, dropout=0.0):
        super().__init__()
        self.rate = dropout
        self.w = nn.Linear(in_features, out_features, bias=False)
        self.a = nn.Parameter(torch.randn(2, out_features))

    def scores(self, z):
        return functional.leaky_relu((z @ self.a[0])[:, None] + z @ self.a[1], 0.2)

    def weights(self, e, adj):
        return e.masked_fill(adj == 0, -9e15).softmax(1)

    def forward(self, x, adj):
        z = self.w(x)
        return self.weights(self.scores(z), adj) @ z


def changed(**methods):
    return type("Changed", (Dense,), methods)


def _dropped_by_hand(scale):
    def weights(self, e, adj):
        alpha = Dense.weights(self, e, adj)
        return alpha * (torch.rand_like(alpha) > 0.5) * scale if self.training else alpha

    return changed(weights=weights)


def _drops_masked_scores(self, e, adj):
    return functional.dropout(e.masked_fill(adj == 0, -9e15), self.rate, self.training).softmax(1)


def _drops_in_train_the_wrong_way(self, e, adj):
    return functional.dropout(Dense.weights(self, e, adj), self.rate, self.training) * (
        0.4 if self.training else 1
    )


UNNAMED = {  # with the rung that fails first, and the step
    "scaled": (changed(scores=lambda self, z: Dense.scores(self, z) / 2), "probes", "scores"),
    "tanh": (changed(scores=lambda self, z: Dense.scores(self, z.tanh())), "probes", "scores"),
    "masked late": (changed(weights=lambda self, e, adj: e.softmax(1) * adj), "probes", "softmax"),
    "no softmax": (changed(weights=lambda self, e, adj: e * adj), "outputs", "softmax"),
    "dropout lifts the mask": (changed(weights=_drops_masked_scores), "dropout", None),
    "dropout scaled back": (changed(weights=_drops_in_train_the_wrong_way), "dropout", None),
    "dropout unscaled": (_dropped_by_hand(scale=1), "dropout", None),
}


@pytest.mark.parametrize("name", UNNAMED)
def test_a_departure_with_no_name_differs(name):
    layer, rung, step = UNNAMED[name]
    result = check_layer(layer)
    assert (result.verdict, result.failures[0].name, result.step) == ("differs", rung, step)


class Global(Dense):
    def forward(self, x):
        return self.scores(self.w(x)).softmax(1) @ self.w(x)


class WithOutputMatrix(Dense):
    def __init__(self, in_features, out_features):
        super().__init__(in_features, out_features)
        self.out = nn.Sequential(nn.Linear(out_features, out_features), nn.PReLU())

    def forward(self, x, adj):
        return self.out(super().forward(x, adj))


class Unscaled(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.qkv = nn.Linear(in_features, 3 * out_features)

    def forward(self, x, adj):
        query, key, value = self.qkv(x).chunk(3, 1)
        return (query @ key.T).masked_fill(adj == 0, -torch.inf).softmax(1) @ value


@pytest.mark.parametrize(
    ("layer", "model"),
    [
        (Global, "global"),
        (WithOutputMatrix, "gat"),
        (Unscaled, "dot"),
        (_dropped_by_hand(2), "gat"),
    ],
)
def test_an_unusual_right_layer_passes(layer, model):
    result = check_layer(layer)
    assert (result.verdict, result.model) == ("right", model), result


class GivenItsActivation(nn.Module):
    """GATv2, if it is given a LeakyReLU."""

    def __init__(self, in_features, out_features, activation):
        super().__init__()
        self.w, self.a = nn.Linear(in_features, out_features), nn.Linear(out_features, 1)
        self.activation = activation

    def forward(self, x, adj):
        z = self.w(x)
        e = self.a(self.activation(z[:, None] + z))[..., 0]
        return e.masked_fill(adj == 0, -torch.inf).softmax(1) @ z


class GivenItsActivationsClass(GivenItsActivation):
    def __init__(self, in_features, out_features, activation):
        super().__init__(in_features, out_features, activation())


class EndsInItsActivation(Unscaled):
    def __init__(self, in_features, out_features, activation):
        super().__init__(in_features, out_features)
        self.activation = activation

    def forward(self, x, adj):
        return self.activation(super().forward(x, adj))


@pytest.mark.parametrize(
    ("layer", "model"),
    [
        (GivenItsActivation, "gatv2"),
        (GivenItsActivationsClass, "gatv2"),
        (EndsInItsActivation, "dot"),
    ],
)
def test_a_required_activation_is_a_leaky_relu_only_if_it_is_for_the_scores(layer, model):
    result = check_layer(layer)
    assert (result.verdict, result.model) == ("right", model), result
    assert result.computes["activation"] == "none"


class HeadsInAList(nn.Module):
    def __init__(self, in_features, out_features, heads):
        super().__init__()
        self.parts = [Dense(in_features, out_features) for _ in range(heads)]
        self.bias = nn.Parameter(torch.zeros(heads * out_features))

    def forward(self, x, adj):
        return torch.cat([part(x, adj) for part in self.parts], 1) + self.bias


class CountsNodesByEdges(GraphAttention):
    def forward(self, x, edge_index):
        loops = torch.arange(int(edge_index.max()) + 1).repeat(2, 1)
        return super().forward(x, torch.cat([edge_index, loops], 1))


def _divided_by_degree(self, e, adj):
    return Dense.weights(self, e, adj) / adj.sum(1, keepdim=True)


def _forgets_the_mask(self, e, adj):
    e.masked_fill(adj == 0, -9e15)
    return e.softmax(1)


@pytest.mark.parametrize(
    ("layer", "fault"),
    [
        (HeadsInAList, "no-gradient"),
        (CountsNodesByEdges, "node-count-from-edges"),
        (changed(weights=_forgets_the_mask), "unused-mask"),
        (changed(weights=_divided_by_degree), "averaged-messages"),
        (
            changed(scores=lambda self, z: (z @ self.a[0])[:, None].expand(-1, len(z))),
            "no-attention",
        ),
    ],
)
def test_a_fault_of_modules_is_named(layer, fault):
    assert check_layer(layer).faults == [fault]


class WithTemperature(Dense):
    def __init__(self, in_features, out_features):
        super().__init__(in_features, out_features)
        self.sharpness = nn.Parameter(torch.ones(()))

    def scores(self, z):
        return super().scores(z) * self.sharpness


def test_a_layer_that_is_not_understood_gets_no_verdict():
    with pytest.raises(InputError, match="WithTemperature could not be judged"):
        check_layer(WithTemperature)


class WithTemperatureAndOneMaximum(WithTemperature):
    def weights(self, e, adj):
        powers = (e - e[adj > 0].max()).masked_fill(adj == 0, -torch.inf).exp()
        return powers / (powers.sum(1, keepdim=True) + 1e-16)


class WithTemperatureAndCentred(WithTemperature):
    def forward(self, x, adj):
        output = super().forward(x, adj)
        return output - output.mean(0)


def test_a_layer_that_is_not_understood_differs_if_only_large_strangers_reach_a_node():
    result = check_layer(WithTemperatureAndOneMaximum)
    assert (result.verdict, result.step) == ("differs", "softmax")
    assert "large features in one component" in result.failures[0].detail
    with pytest.raises(InputError, match="could not be judged"):
        check_layer(WithTemperatureAndCentred)


def test_a_file_gives_one_json_object_with_all_its_layers(shell):
    sources = [(ROOT / f"examples/{name}_layer.py").read_text() for name in ("attention", "faulty")]
    (shell.folder / "both.py").write_text("\n".join(sources))
    found = json.loads(shell("check", "both.py", "--json", status=1))
    assert (found["verdict"], found["model"], found["passed"]) == ("wrong", "gat", False)
    assert found["faults"] == ["default-slope", "dropout-when-evaluating"]
    assert found["fault"]["name"] == "default-slope"
    verdicts = {layer["impl"]: layer["verdict"] for layer in found["layers"]}
    assert verdicts == {"both.py:GraphAttention": "right", "both.py:DenseAttention": "wrong"}


@pytest.mark.parametrize(
    "style", [Style(output_bias=True, loops="always"), Style(heads="one", graph="columns")]
)
def test_a_class_that_maps_trains_as_the_oracle_does(style):
    found, recipe = Implementation.of(layer_class(style)).module_class, settings()
    assert not mapping(found).obstacle(recipe)
    impls = as_function(found), Implementation(oracle)
    trainers = [plain_trainer(impl, toy(30), recipe, 0, torch.float64) for impl in impls]
    own, right = ([trainer.epoch()[1] for _ in range(5)] for trainer in trainers)
    np.testing.assert_allclose(own, right, rtol=1e-10)


@pytest.mark.parametrize(
    ("style", "changes", "obstacle"),
    [
        (Style(score_bias=True), {}, "score bias"),
        (Style(norm=True), {}, "parameters are not those of gat"),
        (Style(faults=frozenset({"shared-vector"})), {}, "parameters are not those of gat"),
        (Style(output_bias=True, slope=0.2), {"output_bias": False}, "output bias"),
        (Style(slope=0.2), {"negative_slope": 0.3}, "slope is fixed"),
    ],
)
def test_lockstep_never_freezes_or_overrides_a_part_of_a_class(style, changes, obstacle):
    found = Implementation.of(layer_class(style)).module_class
    assert obstacle in mapping(found).obstacle(settings(**changes))


def test_a_report_says_how_each_class_trains(shell):
    (shell.folder / "mine.py").write_text(
        "import torch\nfrom torch import nn\nfrom torch.nn import functional\n"
        + "".join(map(inspect.getsource, [Dense, WithTemperature]))
    )
    layers = [
        "fused",
        f"{ROOT}/examples/attention_layer.py:GraphAttention",
        "mine.py:WithTemperature",
    ]
    options = ["--seeds=1", "--set=max_epochs=5", "--only=accuracy", "--only=agreement", "--name=a"]
    shell("run", "--dataset", EXAMPLE_GRAPH, *options, *(f"--impl={layer}" for layer in layers))
    report = " ".join(shell.report("a").split())
    assert "GraphAttention trains in lockstep" in report
    assert shell.results("a")[0][1:] == shell.results("a")[1][1:]
    assert "WithTemperature trains its own parameters" in report
    assert "Agreement of mine.py:WithTemperature: WithTemperature could not be judged" in report


class Forgets(GraphAttention):
    def __init__(self, in_features, out_features):
        super().__init__(in_features, out_features)
        self.offset = nn.Parameter(torch.zeros(out_features))


class Skips(GraphAttention):
    def __init__(self, in_features, out_features, skip=False):
        super().__init__(in_features, out_features, heads=1)
        self.skip, self.w_skip = skip, nn.Parameter(torch.randn(in_features, out_features))

    def side(self, x):
        return x @ self.w_skip

    def forward(self, x, adjacency):
        return super().forward(x, adjacency) + (self.side(x) if self.skip else 0)


class SkipsInVain(Skips):
    def side(self, x):
        return x @ torch.ones_like(self.w_skip)


@pytest.mark.parametrize(
    ("layer", "faults"), [(Forgets, ["no-gradient"]), (Skips, []), (SkipsInVain, ["no-gradient"])]
)
def test_an_idle_parameter_is_a_fault_unless_another_option_needs_it(layer, faults):
    result = check_layer(layer)
    assert (result.passed, result.faults) == (not faults, faults)
