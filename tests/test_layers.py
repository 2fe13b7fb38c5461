"""The built-in layers: the ladder, the authors' own model, and `fused` in particular."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import SHARED, logits, settings, weights
from hypothesis import given
from hypothesis import strategies as st

from harness.adapters.loading import load_layer
from harness.agreement import probes
from harness.agreement.candidate import Candidate, LayerError
from harness.agreement.conventions import conventions
from harness.agreement.ladder import climb
from harness.operators import OPERATORS
from harness.timing import graphs
from harness.timing.plan import Synthetic
from harness.training.evaluate import evaluate
from harness.training.fast import fast_trainer
from harness.training.fast.biased_elu import biased_elu
from impls import BUILT_IN, fused
from impls.contract import Graph, Params

EXAMPLES = ("examples/plain_layer.py:layer", "examples/wrapped_module.py:layer")


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROBE_SEEDS", "1"))))
@pytest.mark.parametrize("name", BUILT_IN + EXAMPLES)
def test_passes_the_ladder(name, seed):
    findings = climb(load_layer(name), seed)
    assert findings.failures == []
    assert findings.rungs[-1].errors["float64"] <= 1e-9


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("fused", "official"),
        ("handwritten", "official"),
        ("dense", "official"),
        ("handwritten", "blog"),
        ("fused", "blog"),
        ("pyg", "uniform"),
        ("dgl", "v2"),
        ("fused", "v2-shared"),
        ("dense", "global"),
    ],
)
def test_passes_the_ladder_under_other_recipes(name, recipe):
    findings = climb(load_layer(name), settings=settings(recipe, output_heads=2))
    assert findings.failures == []
    assert findings.rungs[-1].status == "passed"


@pytest.mark.parametrize(
    ("name", "repeated", "bare"),
    [
        ("pyg", "counts twice", "gives zero"),
        ("dgl", "counts twice", "raises"),
        ("dense", "counts once", "gives NaN"),
    ],
)
def test_conventions(name, repeated, bare):
    found = conventions(load_layer(name).layer)
    assert (found["A repeated edge"], found["A node with no incoming edge"]) == (repeated, bare)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_authors_checkpoint(name, cora):
    if not (path := SHARED / "authors-checkpoint/cora.npz").exists():
        pytest.skip("the authors' checkpoint is not beside the checkout")
    saved, impl = np.load(path), load_layer(name)
    biased = "score_bias" in impl.supports
    assert biased or name in ("pyg", "dgl")
    trainer = fast_trainer(impl, cora, settings(score_biases=2 * biased), 0, torch.float64)

    def stored(prefix, key):
        if key == "score_biases":
            return np.stack([saved[f"{prefix}_score_bias_{end}"] for end in ("target", "source")])
        return saved[f"{prefix}_{key}"]

    learned = [
        (f"layer{n}", k, t) for n, layer in enumerate(weights(trainer), 1) for k, t in layer.items()
    ]
    for prefix, key, tensor in learned:
        tensor.data.copy_(torch.as_tensor(stored(prefix, key)))
    train = cora.split(0).train
    assert evaluate(trainer, cora, 0).accuracy == 84.4
    if biased:
        found = logits(trainer, np.arange(cora.num_nodes))
        np.testing.assert_allclose(found.detach(), saved["logits"], rtol=0, atol=1e-6)
        torch.nn.functional.cross_entropy(
            found[train], torch.as_tensor(cora.labels[train])
        ).backward()
        for prefix, key, tensor in learned:
            expected = stored(f"grad_{prefix}", key)
            # The score biases' gradients are small remainders of float32 sums: the authors' two,
            # equal in exact arithmetic, differ by more than 1e-6 of themselves.
            largest = stored(f"grad_{prefix}", "weight") if key == "score_biases" else expected
            atol = 1e-6 * abs(largest).max()
            np.testing.assert_allclose(tensor.grad, expected, rtol=0, atol=atol)


@given(
    st.integers(0, 999),
    st.integers(1, 30),
    st.integers(1, 20),
    st.integers(1, 140),
    st.sampled_from(["masked", "v2"]),
)
def test_fused_takes_any_shape(seed, nodes, heads, features, attention):
    rng = np.random.default_rng(seed)
    probe = probes.drawn(rng, "", "directed", nodes, 3, heads, features)
    probe = probes.off_kink(rng, probes.for_operator(rng, probe, OPERATORS[attention]))
    for dtype in (torch.float32, torch.float64):
        assert (
            Candidate(fused.layer, dtype, "gradients", exact=dtype == torch.float64).gap(probe).ok
        )


def test_fused_passes_gradcheck():
    rng = np.random.default_rng(0)
    probe = probes.drawn(rng, "", "directed", 6, 3, 2, 3)
    masks = {
        "keep": probes.keep(rng, 0.3, probe.edge_index.shape[1], 2),
        "value_keep": probes.keep(rng, 0.3, 6, 2, 3),
    }

    def layer(x, weight, target, source, bias):
        params = Params(weight, target, source, score_bias=bias, return_attention=True, **masks)
        out, attention = fused.layer(x, probe.graph, params)
        return out, attention, out.sum() * attention

    p = probe.params
    inputs = probe.x, p.weight, p.att_target, p.att_source, probes.exact([0.3, -0.2])
    assert torch.autograd.gradcheck(layer, [tensor.requires_grad_() for tensor in inputs])
    assert torch.autograd.gradgradcheck(layer, inputs, fast_mode=True)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("attention", sorted(OPERATORS))
def test_a_layer_computes_the_attention_asked_for_or_refuses(name, attention):
    rng, impl = np.random.default_rng(0), load_layer(name)
    probe = probes.for_operator(
        rng, probes.drawn(rng, "", "directed", 9, 3, 2, 3), OPERATORS[attention]
    )
    try:
        assert Candidate(impl.layer).gap(probe).ok
    except LayerError:
        assert OPERATORS[attention].computed_as not in {"masked", *impl.supports}


def test_fused_gives_the_same_bits_on_any_thread_count():
    x, edges = graphs.generate(Synthetic(kind="power-law", edges=100_000))
    probe = probes.on_graph(np.random.default_rng(0), "", x, edges, 8, 8)
    candidate = Candidate(fused.layer, torch.float64, "gradients", exact=True)
    alone = candidate.run(probe)
    torch.set_num_threads(3)
    try:
        together = candidate.run(probe)
    finally:
        torch.set_num_threads(1)
    assert all(torch.equal(alone[name], together[name]) for name in alone)
    assert candidate.gap(probe, together).ok


def test_fused_refuses_what_its_kernels_would_misread():
    probe = probes.drawn(np.random.default_rng(0), "", "directed", 6, 3, 2, 3)
    with pytest.raises(IndexError):
        fused.layer(probe.x, Graph(probe.edge_index + 1, 6), probe.params)
    with pytest.raises(ValueError, match="source must be"):
        fused.layer(probe.x[:5], probe.graph, probe.params)
    with pytest.raises(ValueError, match="keep"):
        fused.layer(probe.x, probe.graph, replace(probe.params, keep=torch.ones(1, 2).double()))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_activation_is_accurate_to_rounding(dtype):
    x = -torch.logspace(-12, 3, 70 * 100, dtype=dtype).view(100, 7, 10)
    x = torch.cat([x, -x])
    expected = torch.nn.functional.elu(x.double()).flatten(1)
    error = (biased_elu(None, x, None) - expected) / expected
    assert error.abs().max() <= 2 * torch.finfo(dtype).eps
