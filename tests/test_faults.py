"""The checker catches wrong layers, names the known ones, and passes right ones."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import dropout, elu, leaky_relu, relu

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.agreement import probes, steps
from harness.agreement.candidate import Candidate
from harness.agreement.dropout import revealing as dropout_probe
from harness.agreement.faults import FAULTS
from harness.agreement.ladder import climb
from harness.agreement.matching import together
from harness.agreement.steps import Steps
from harness.check import assert_correct

RIGHT = Steps()
P = "two linked nodes"
PUBLISHED = {  # what each shipped fault gives on its smallest input
    "softmax-by-source": (P, [1.171749, -0.171749]),
    "one-vector": (P, [1.222325, 1.713952]),
    "negated-scores": (P, [-0.713952, 0.168082]),
    "swapped-vectors": (P, [-0.069923, -0.792585]),
    "no-leaky-relu": (P, [1.713952, 1.713952]),
    "default-slope": (P, [1.713952, 0.516874]),
    "no-self-attention": (P, [2, -1]),
    "self-loops-twice": (P, [1.477704, 1.274771]),
    "no-attention": (P, [0.5, 0.5]),
    "reversed-edges": ("one directed edge", [1.5, 2]),
    "no-maximum": ("scores near 100", [np.nan, np.nan]),
    "global-maximum": ("scores far apart", [0.000005, 50]),
    "clipped-scores": ("scores above 2", [4, 4]),
    "reshaped-heads": ("two heads", [1, 2, 10, 20]),
    "shared-vector": ("two attention vectors", [1.5] * 4),
    "assumes-sorted-edges": ("unsorted edges", [2, 1]),
    "node-count-from-edges": ("an isolated last node", [1.5, 1.5, 0]),
}


def check(layer, *supports, seed=0):
    return climb(Implementation(layer, frozenset(supports)), seed)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_fault_gives_its_known_values(name):
    (probe,) = (probe for probe in probes.hand_checked() if probe.name == PUBLISHED[name][0])
    output = Candidate(FAULTS[name]).run(probe)["output"]
    np.testing.assert_allclose(output.flatten(), PUBLISHED[name][1], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "form"), [(n, f) for n, fault in FAULTS.items() for f in fault.forms]
)
def test_a_known_fault_is_caught_and_named(name, form):
    findings = check(form, *FAULTS[name].supports & {"v2"})
    assert (findings.verdict, findings.faults, findings.fault.name) == ("wrong", [name], name)
    assert len(findings.counterexample.inputs["x"]) <= 3


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_makes_its_tensors_where_its_inputs_are(name):
    probe = dropout_probe(np.random.default_rng(0), rate=0.5, cliques=2)
    for form in FAULTS[name].forms:
        expected = form(probe.x, probe.graph, probe.params)
        with torch.device("meta"):  # as on a GPU, the default device is not the inputs'
            assert {part.device.type for part in form.edges_of(probe.graph, probe.params)} == {
                "cpu"
            }
            actual = form(probe.x, probe.graph, probe.params)
        torch.testing.assert_close(actual, expected)


def _altered(x=lambda x: x, **changes):
    def layer(given, graph, params):
        return RIGHT(x(given), graph, replace(params, **{k: f(params) for k, f in changes.items()}))

    return layer


def _own_mask(mask):
    def layer(x, graph, params):
        ones = x.new_ones(graph.edge_index.shape[1], params.weight.shape[1])
        return RIGHT(x, graph, replace(params, keep=mask(ones, params.dropout, *graph.edge_index)))

    return layer


def _caps_degree(edges, most=4096):
    order = edges[1].argsort(stable=True)
    rank = torch.arange(len(order)) - torch.searchsorted(edges[1][order], edges[1][order])
    return tuple(part[order[rank < most]] for part in edges)


def _symmetrised(x, graph, params):
    return dense(
        x,
        replace(graph, edge_index=torch.cat([graph.edge_index, graph.edge_index.flip(0)], 1)),
        replace(params, keep=None),
    )


def _caches_by_size(x, graph, params, cache={}):  # noqa: B006
    return dense(x, cache.setdefault((len(x), x.shape[1]), graph), replace(params, keep=None))


def dense(x, graph, params, masked=-torch.inf):
    source, target = graph.edge_index
    z = torch.einsum("ni,ihf->hnf", x, params.weight)
    e = (z @ params.att_target[..., None]) + (z @ params.att_source[..., None]).mT
    edge = torch.zeros(len(x), len(x), dtype=torch.bool).index_put(
        (target, source), torch.tensor(True)
    )
    alpha = torch.where(edge, leaky_relu(e, params.negative_slope), masked).softmax(-1)
    return (dropout(alpha, params.dropout) @ z).transpose(0, 1)


UNLISTED = {  # each with the first rung that must catch it
    "relu": (Steps(relu=lambda r, k: relu(r)), "probes"),
    "elu for leaky_relu": (Steps(relu=lambda r, k: elu(r)), "probes"),
    "clipped to 50": (Steps(relu=lambda r, k: leaky_relu(r, k).clamp(-50, 50)), "probes"),
    "scaled by sqrt(features)": (
        lambda x, g, p: Steps(relu=lambda r, k: leaky_relu(r, k) / p.weight.shape[2] ** 0.5)(
            x, g, p
        ),
        "outputs",
    ),
    "activation on the output": (Steps(arrange=elu), "outputs"),
    "half-precision input": (_altered(x=lambda x: x.half().to(x.dtype)), "outputs"),
    "slope 0 taken as unset": (
        _altered(negative_slope=lambda p: p.negative_slope or 0.2),
        "outputs",
    ),
    "large epsilon": (Steps(epsilon=1e-3), "probes"),
    "maximum starts at zero": (
        Steps(shift=lambda *grouped: steps.group_maximum(*grouped).clamp(min=0), epsilon=1e-16),
        "outputs",
    ),
    "at most 4096 neighbours": (Steps(edges=_caps_degree), "outputs"),
    "at most 16 heads": (
        _altered(att_source=lambda p: p.att_source[torch.arange(len(p.att_source)) % 16]),
        "outputs",
    ),
    "mask of -1e4": (lambda x, g, p: dense(x, g, p, masked=-1e4), "outputs"),
    "graph made undirected": (_symmetrised, "probes"),
    "graph cached by its size": (_caches_by_size, "probes"),
    "detached input": (_altered(x=torch.Tensor.detach), "gradients"),
    "detached norm": (
        Steps(total=lambda *grouped: steps.group_total(*grouped).detach()),
        "gradients",
    ),
    "keep scaled twice": (
        _altered(keep=lambda p: p.keep if p.keep is None else p.keep / (1 - p.dropout)),
        "dropout",
    ),
    "keep in another order": (
        _altered(keep=lambda p: p.keep if p.keep is None else p.keep.flip(0)),
        "dropout",
    ),
    "keep and dropout both": (
        _altered(keep=lambda p: p.keep if p.keep is None else dropout(p.keep, p.dropout)),
        "dropout",
    ),
    "own mask unscaled": (_own_mask(lambda ones, p, j, i: dropout(ones, p) * (1 - p)), "dropout"),
    "own mask at a fixed rate": (
        _own_mask(lambda ones, p, j, i: dropout(ones, 0.6 * (p > 0))),
        "dropout",
    ),
    "own mask shared by heads": (
        _own_mask(lambda ones, p, j, i: dropout(ones[:, :1], p)),
        "dropout",
    ),
    "own mask per source": (_own_mask(lambda ones, p, j, i: dropout(ones, p)[j]), "dropout"),
    "own mask per target": (_own_mask(lambda ones, p, j, i: dropout(ones, p)[i]), "dropout"),
    "own mask spares loops": (
        _own_mask(
            lambda ones, p, j, i: dropout(ones, p).masked_fill((i == j)[:, None], 1 / (1 - p))
        ),
        "dropout",
    ),
    "wrong at one graph size": (
        lambda x, g, p: RIGHT(x, g, p) * (1 + 1e-3 * (len(x) == 40)),
        "lockstep",
    ),
}


@pytest.mark.parametrize("name", UNLISTED)
def test_an_unlisted_fault_is_caught_and_not_misnamed(name):
    layer, rung = UNLISTED[name]
    findings = check(layer)
    assert findings.failures[0].name == rung
    assert (findings.verdict, findings.faults) == ("differs", [])


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("half-precision input", "projection"),
        ("scaled by sqrt(features)", "scores"),
        ("maximum starts at zero", "softmax"),
        ("mask of -1e4", "softmax"),
        ("activation on the output", "sum"),
    ],
)
def test_an_unlisted_fault_is_traced_to_its_step(name, step):
    assert check(UNLISTED[name][0]).step == step


@pytest.mark.parametrize(
    "names",
    [
        ["negated-scores", "no-maximum"],
        ["default-slope", "reversed-edges", "no-attention-dropout"],
        ["one-vector", "no-gradient"],
    ],
)
def test_each_of_several_faults_is_named_with_its_own_graph(names):
    findings = check(together(FAULTS[name].forms[0] for name in names))
    assert findings.faults == names
    assert all(len(mistake.counterexample.inputs["x"]) <= 3 for mistake in findings.mistakes)


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("gatv2", {"attention": "v2"}),
        ("gatv2", {"attention": "v2", "weight_target": None}),
        ("global", {"attention": "global"}),
    ],
)
def test_a_function_that_computes_only_a_variant_passes_as_that(model, changes):
    findings = check(lambda x, graph, params: RIGHT(x, graph, replace(params, **changes)))
    assert (findings.verdict, findings.model) == ("right", model)


def test_a_right_variant_does_not_excuse_a_wrong_gat():
    def layer(x, graph, params):
        return (RIGHT if params.attention == "v2" else FAULTS["one-vector"])(x, graph, params)

    assert check(layer, "v2").faults == ["one-vector"]


def test_wrong_attention_fails_its_rung_alone():
    def layer(x, graph, params):
        answer = load_layer("handwritten").layer(x, graph, params)
        return (answer[0], answer[1].flip(0)) if params.return_attention else answer

    assert [rung.name for rung in check(layer, "return_attention").failures] == ["attention"]


def test_an_unknown_fault_is_shrunk():
    inputs = check(UNLISTED["scaled by sqrt(features)"][0]).counterexample.inputs
    assert (len(inputs["x"]), np.shape(inputs["weight"])) == (2, (1, 1, 2))


def _node_by_node(x, graph, params):
    source, target = graph.edge_index
    z, rows = torch.einsum("ni,ihf->nhf", x, params.weight), []
    for node, edges in enumerate(target.argsort().split(target.bincount().tolist())):
        e = (z[node] * params.att_target + z[source[edges]] * params.att_source).sum(2)
        alpha = (torch.maximum(e, params.negative_slope * e)).log_softmax(0).exp()
        alpha = alpha if params.keep is None else alpha * params.keep[edges]
        rows.append((alpha[..., None] * z[source[edges]]).flip(0).cumsum(0)[-1])
    return torch.stack(rows)


def _in_float32(x, graph, params):
    tensors = {k: v.float() for k, v in vars(params).items() if isinstance(v, torch.Tensor)}
    return RIGHT(x.float(), graph, replace(params, **tensors))


OTHER_STYLES = {
    "steps": RIGHT,
    "node by node": _node_by_node,
    "dense with a finite mask and its own dropout": lambda x, g, p: dense(x, g, p, masked=-9e15),
    "own dropout": _own_mask(lambda ones, p, j, i: dropout(ones, p)),
    "returns float32": _in_float32,
    "float32 inside": lambda x, g, p: _in_float32(x, g, p).to(x.dtype),
    "raises in float64": _altered(x=torch.Tensor.float),
    "small epsilon": Steps(epsilon=1e-8),
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROBE_SEEDS", "1"))))
@pytest.mark.parametrize("name", OTHER_STYLES)
def test_a_right_layer_passes_however_it_is_written(name, seed):
    assert_correct(OTHER_STYLES[name], seed)


def test_a_layer_that_declares_float64_is_held_to_it():
    assert not check(OTHER_STYLES["float32 inside"], "float64").passed


@pytest.mark.parametrize(
    ("layer", "finding"),
    [
        (lambda x, g, p: x.missing, r"raised AttributeError.*test_faults.py, line \d+"),
        (lambda x, g, p: RIGHT(x, g, p).flatten(1), r"shape \[2, 1\], but must be"),
        (lambda x, g, p: None, "returned NoneType"),
        (lambda x, g, p: RIGHT(x, g, p).detach(), "has no gradient"),
        (lambda x, g, p: RIGHT(x.data.mul_(2) / 2, g, p), "changed its input x"),
        (
            lambda x, g, p: (RIGHT(x, g, p), g.edge_index.data.zero_())[0],
            "changed its input edge_index",
        ),
        (FAULTS["swapped-vectors"], "What to change: Use att_source on the sender"),
    ],
)
def test_a_misbehaving_layer_gets_a_clear_finding(layer, finding):
    with pytest.raises(AssertionError, match=finding):
        assert_correct(layer)
