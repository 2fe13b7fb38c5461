"""What only a GPU can show. The arithmetic that it uses for masks runs anywhere."""

import numpy as np
import pytest
import torch
from conftest import EXAMPLE_GRAPH, settings, toy
from hypothesis import given
from hypothesis import strategies as st
from several import narrow_ppi, toy_graphs
from test_resume import assert_same_weights, read, written
from torch.utils._python_dispatch import TorchDispatchMode

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.agreement import probes
from harness.agreement.candidate import Candidate
from harness.agreement.ladder import climb
from harness.operators import OPERATORS
from harness.study.processes import shared_imports
from harness.timing import graphs
from harness.timing.plan import Synthetic
from harness.training.fast import fast_trainer
from harness.training.fast.compiled_masks import CompiledMasks
from harness.training.fit import fit
from harness.training.masks import Masks, places
from harness.training.plain import plain_trainer

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@given(st.integers(0, 2**31), st.floats(0, 0.99), st.sampled_from([torch.float32, torch.float64]))
def test_a_devices_masks_are_the_cpus(seed, rate, dtype):
    where = places(np.arange(0, 2**29, 2**20), 8)
    ours, theirs = Masks(seed, dtype, DEVICE), CompiledMasks(seed, dtype, "cpu")
    for _ in range(3):
        drawn = ours.draw("a", where.to(DEVICE), rate)
        assert torch.equal(drawn.cpu(), theirs.draw("a", where, rate))
        ours.advance()
        theirs.advance()


def test_workers_on_a_gpu_are_not_forked_after_importing_pyg():
    assert "torch_geometric.nn" in shared_imports(["pyg"], "cpu")
    assert shared_imports(["pyg"], "cuda") == ["torch"]


@gpu
@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        *((name, "paper") for name in ("fused", "handwritten", "pyg", "dense")),
        *((name, "v2") for name in ("fused", "handwritten", "pyg", "dense")),
        ("fused", "official"),
        ("dense", "global"),
        ("examples/plain_layer.py:layer", "paper"),
    ],
)
def test_passes_the_ladder(name, recipe):
    findings = climb(load_layer(name), settings=settings(recipe, output_heads=2), device="cuda")
    assert findings.failures == []
    assert findings.rungs[-1].status == "passed"


@gpu
def test_a_known_fault_is_named():
    assert (
        climb(load_layer("fault:self-loops-twice"), device="cuda").fault.name == "self-loops-twice"
    )


@gpu
@pytest.mark.parametrize("attention", ["masked", "v2"])
def test_fused_repeats_its_bits_on_a_graph_with_hubs(attention):
    rng = np.random.default_rng(0)
    probe = probes.on_graph(
        rng, "", *graphs.generate(Synthetic(kind="power-law", edges=50_000)), 8, 8
    )
    probe = probes.for_operator(rng, probe, OPERATORS[attention])
    candidate = Candidate(load_layer("fused").layer, torch.float64, "gradients", "cuda", exact=True)
    first, second = candidate.run(probe), candidate.run(probe)
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert candidate.gap(probe, first).ok


@gpu
def test_a_cuda_graph_gives_the_same_bits():
    impl, recipe = load_layer("fused"), settings("official", max_epochs=9)
    eager = Implementation(impl.layer, impl.supports - {"replay"})
    replayed, plain = (
        fast_trainer(each, toy(), recipe, 3, device="cuda") for each in (impl, eager)
    )
    assert replayed.fit() == plain.fit()


@gpu
def test_a_step_moves_no_mask_or_logit_between_devices():
    moved = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **(kwargs or {}))
            tensors = [t for t in (*args, result) if isinstance(t, torch.Tensor)]
            if len({tensor.device for tensor in tensors}) > 1:
                moved.append(min(tensor.numel() for tensor in tensors))
            return result

    trainer = fast_trainer(load_layer("pyg"), toy(), settings(), 0, device="cuda")
    trainer.epoch()
    with Watch():
        trainer.epoch()
    assert max(moved) == 2  # the keys of a mask, and the validation score and loss


@gpu
@pytest.mark.parametrize("name", ["fused", "pyg"])
def test_the_plain_and_fast_paths_agree(name):
    recipe = settings(norm="batch", residual="learned", metric="auc", max_epochs=5)
    plain, fast = (
        make(load_layer(name), toy(), recipe, 0, torch.float64, "cuda").fit()
        for make in (plain_trainer, fast_trainer)
    )
    assert fast.loss == pytest.approx(plain.loss, rel=0, abs=1e-12)


@gpu
@pytest.mark.parametrize("recipe", ["paper", "pyg-example-uniform"])
def test_batches_of_graphs_train_as_on_the_cpu(recipe):
    data, recipe = toy_graphs(labels=121), narrow_ppi(recipe, hidden_features=256, max_epochs=2)
    expected = plain_trainer(load_layer("handwritten"), data, recipe, 0, torch.float64).fit()
    actual = fast_trainer(load_layer("fused"), data, recipe, 0, torch.float64, "cuda").fit()
    assert actual.loss == pytest.approx(expected.loss, rel=0, abs=1e-9)
    assert actual.score == pytest.approx(expected.score)


@gpu
@pytest.mark.parametrize("several", [False, True], ids=["replayed", "batches"])
def test_a_resumed_run_ends_the_same(several):
    data, recipe = toy(), settings(max_epochs=8)
    if several:
        data, recipe = toy_graphs(), narrow_ppi("pyg-example", max_epochs=8)
    fused, states = load_layer("fused"), []

    def save(fitted):
        torch.rand(1, device="cuda")  # as a user's layer might
        states.append(written(fitted.snapshot()))

    whole = fit(fused, data, recipe, 0, "cuda", after_epoch=save)
    generator = torch.cuda.get_rng_state()
    resumed = fit(fused, data, recipe, 0, "cuda", read(states[3]), save)
    assert resumed.history == whole.history
    assert_same_weights(resumed.trainer, whole.trainer)
    assert torch.equal(torch.cuda.get_rng_state(), generator)


@gpu
def test_a_study_runs_and_its_seeds_repeat(shell):
    study = "--dataset", EXAMPLE_GRAPH, "--device", "cuda", "--seeds", 2, "--only", "accuracy"
    for name in "ab":
        shell("run", *study, "--impl", "pyg", "--impl", "fused", "--name", name)
    assert [row[2] for row in shell.results("a")] == ["ok"] * 4
    assert shell.results("a") == shell.results("b")
    assert torch.cuda.get_device_name() in " ".join(shell.report("a").split())
