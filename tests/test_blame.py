"""Each rung speaks only of what it tested, and only a layer's own doing fails one."""

import errno
import importlib.util
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import ROOT, settings, toy
from torch.nn.functional import dropout

from harness.adapters.implementation import Implementation
from harness.agreement import candidate, lockstep, probes
from harness.agreement.faults import FAULTS
from harness.agreement.frame import BARE
from harness.agreement.ladder import climb
from harness.agreement.oracle import oracle
from harness.agreement.steps import Steps
from harness.errors import HarnessError, InputError
from harness.training.fast.lean_step import LeanStep
from harness.training.loop import Trainer
from impls.kernels import sparse

RIGHT = Steps()
LOCKSTEP_NODES = 40


def check(layer, *supports, **options):
    return climb(Implementation(layer, frozenset(supports)), **options)


def statuses(findings):
    return {rung.name: rung.status for rung in findings.rungs}


def with_own_mask(inner):
    def layer(x, graph, params):
        ones = x.new_ones(graph.edge_index.shape[1], params.weight.shape[1])
        return inner(x, graph, replace(params, keep=dropout(ones, params.dropout)))

    return layer


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def in_lockstep(other):
    return lambda x, g, p: (other if len(x) == LOCKSTEP_NODES else RIGHT)(x, g, p)


@pytest.mark.parametrize("probe", probes.hand_checked(), ids=lambda probe: probe.name)
def test_the_oracle_gives_what_was_worked_out_by_hand(probe):
    output = oracle(probe.x, probe.graph, probe.params)
    np.testing.assert_allclose(output.flatten(), np.ravel(probe.by_hand), rtol=0, atol=1e-6)


def test_the_wrapping_example_shows_dropout_that_ignores_eval():
    found = importlib.util.spec_from_file_location("example", ROOT / "examples/wrapped_module.py")
    example = importlib.util.module_from_spec(found)
    found.loader.exec_module(example)

    class AlwaysTraining(example.DenseGATConv):
        def forward(self, *inputs):
            self.training = True  # as when F.dropout is not given `training`
            return super().forward(*inputs)

    example.DenseGATConv = AlwaysTraining
    findings = check(example.layer)
    assert not findings.passed
    assert findings.fault.name == "dropout-when-evaluating"


def detached(x, graph, params):
    return RIGHT(x.detach(), graph, params)


@pytest.mark.parametrize("masking", [lambda layer: layer, with_own_mask], ids=["keep", "own"])
@pytest.mark.parametrize(
    ("layer", "status"), [(FAULTS["swapped-vectors"], "not run"), (detached, "passed")]
)
def test_another_mistake_is_not_laid_on_a_right_mask(layer, status, masking):
    findings = check(masking(layer))
    assert not findings.passed
    assert statuses(findings)["dropout"] == status


class TwoArguments(torch.nn.Module):
    def forward(self, x, edge_index):
        return x


@pytest.mark.parametrize(
    "layer", [lambda x, edge_index: x, torch.no_grad()(lambda x, edge_index: x), TwoArguments()]
)
def test_another_signature_is_bad_input(layer):
    with pytest.raises(InputError, match=r"layer\(x, graph, params\).* takes \(x, edge_index\)"):
        check(layer)


def test_a_type_error_inside_a_layer_is_a_finding():
    assert "raised TypeError" in check(lambda x, g, p: len(x, g)).failures[0].detail


@pytest.mark.parametrize(
    "layer",
    [
        lambda x, g, p: torch.empty(1 << 50),
        raising(MemoryError()),
        raising(OSError(errno.ENOSPC, "No space left on device")),
        in_lockstep(lambda x, g, p: torch.empty(1 << 50)),
    ],
)
def test_a_shortage_is_no_verdict(layer):
    with pytest.raises(HarnessError, match=r"(?i)memory|space"):
        check(layer)


@pytest.mark.parametrize(
    ("owner", "name"),
    [(Trainer, "step"), (LeanStep, "step"), (candidate, "solve"), (sparse, "over_blocks")],
)
def test_trouble_in_the_harness_is_no_verdict(owner, name, monkeypatch):
    monkeypatch.setattr(owner, name, raising(EOFError("Ran out of input")))
    with pytest.raises(HarnessError, match="Ran out of input"):
        check(RIGHT, "sparse_features")


def spoils_its_backward_pass(x, graph, params):
    output = RIGHT(x, graph, params).exp()
    return output.mul_(2)


@pytest.mark.parametrize(
    ("layer", "detail"),
    [
        (raising(KeyError("mine")), "raised KeyError"),
        (lambda x, g, p: None, "returned NoneType"),
        (spoils_its_backward_pass, "modified by an inplace operation"),
    ],
)
def test_a_layers_own_trouble_in_training_fails_lockstep(layer, detail):
    (failure,) = check(in_lockstep(layer)).failures
    assert failure.name == "lockstep"
    assert detail in failure.detail


@pytest.mark.parametrize(
    ("variant", "not_run"),
    [("global", {"probes", "attention", "dropout"}), ("v2", {"probes", "attention"})],
)
def test_a_variant_is_checked_on_that_variant_alone(variant, not_run):
    seen = set()

    def layer(x, graph, params):
        seen.add(params.attention)
        return (oracle if variant == "global" else with_own_mask(oracle))(x, graph, params)

    recipe = settings(variant, max_epochs=2)
    findings = check(layer, variant, "target_rows", dataset=toy(), settings=recipe)
    assert findings.passed
    assert seen == {variant}
    assert {name for name, status in statuses(findings).items() if status == "not run"} == not_run


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def layer(x, edge_index): pass", "takes (x, edge_index)"),
        ("def layer(x, graph, params): bytearray(1 << 60)", "could not check mine.py:layer"),
    ],
)
def test_check_exits_with_2_when_it_has_no_verdict(source, message, shell):
    (shell.folder / "mine.py").write_text(source)
    assert message in shell("check", "mine.py:layer", status=2)


def test_a_recipe_that_magnifies_rounding_fails_no_right_layer():
    recipe = settings(
        layers=15, norm="batch", residual="learned", learning_rate=0.1, weight_decay=0.0
    )
    oracles = [
        lockstep._oracles_losses(toy(), recipe.model_dump_json(), 20, BARE, r) for r in (0, 1)
    ]
    assert np.ptp(oracles, axis=0).max() > lockstep.TOLERANCE
    assert lockstep.lockstep(Implementation(RIGHT), toy(), recipe, "cpu")[1] <= lockstep.TOLERANCE


def test_a_layer_that_is_off_only_in_training_fails_every_epoch_of_lockstep():
    (failure,) = check(in_lockstep(lambda x, g, p: RIGHT(x, g, p) * (1 + 1e-6))).failures
    assert failure.name == "lockstep"
    assert "in 20 epochs" in failure.detail
