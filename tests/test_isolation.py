"""What is judged is the user's own code: no other layer's, and none that they did not mean."""

import subprocess
import sys
from functools import partial
from itertools import groupby
from pathlib import Path

import pytest
import torch
from conftest import ROOT
from studies import study, timed, write, write_layer

from examples.plain_layer import layer as plain
from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.check import assert_correct
from harness.errors import InputError
from harness.study import machine
from impls.contract import Graph, Params

CALLS = """\
import os, ops
with open("calls", "a") as log:
    print(os.path.basename(os.path.dirname(__file__)), ops.NAME, os.getpid(), file=log)
graph = type(graph)(ops.edges(graph.edge_index), graph.num_nodes)"""


@pytest.fixture
def twins(tmp_path, monkeypatch):
    """Two files that are the same but for the helper that each imports."""
    monkeypatch.chdir(tmp_path)
    write("old/ops.py", "NAME, edges = 'old', lambda edges: edges")
    write("new/ops.py", "NAME, edges = 'new', lambda edges: edges.flip(0)")
    return [write_layer(f"{folder}/gat.py", CALLS) for folder in ("old", "new")]


def calls():
    return [tuple(line.split()) for line in Path("calls").read_text().splitlines()]


def assert_kept_apart():
    assert {call[:2] for call in calls()} == {("old", "old"), ("new", "new")}
    assert len({pid for *_, pid in calls()}) == len(set(calls()))


def test_each_layer_is_checked_and_trained_with_its_own_helper(twins):
    results = study(*twins, stages=("agreement", "accuracy"))
    old, new = (results.agreements[arm.agreement_key].findings for arm in results.study.arms)
    assert (old.passed, new.passed) == (True, False)
    assert new.fault.name == "reversed-edges"
    assert_kept_apart()


def test_layers_are_timed_in_turns_in_their_own_processes(twins):
    assert [len(found.samples) for found in timed(*twins).measurements] == [2, 2]
    assert_kept_apart()
    turns = [call for call, _ in groupby(calls())]
    assert turns[-1] == turns[-3] != turns[-2]  # a process waited while the other had its turn


def test_a_layer_that_dies_in_its_turn_costs_the_others_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(machine, "free_memory", lambda: 0)  # so each turn needs a new process
    dies = write_layer(
        "dies.py", "import os, sys\nif 'pytest_benchmark' in sys.modules: os._exit(3)"
    )
    found = timed(dies, write_layer("lives.py")).measurements
    assert [(len(each.samples), each.not_run) for each in found] == [
        (0, "its process exited with status 3"),
        (2, ""),
    ]


def test_one_process_can_check_layers_whose_helpers_share_a_name(twins, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    graph, params = (
        Graph(torch.tensor([[0], [0]]), 1),
        Params(*torch.ones(1, 1, 1, 1), *torch.ones(2, 1, 1)),
    )
    for spec in (*twins, twins[0]):
        load_layer(spec).layer(torch.ones(1, 1), graph, params)
    del sys.modules["ops"]
    assert [helper for _, helper, _ in calls()] == ["old", "new", "old"]


class Tempered(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.temperature = torch.nn.Parameter(torch.ones(()))

    def forward(self, x, graph, params):
        return plain(x, graph, params) * self.temperature


@pytest.mark.parametrize("form", [lambda module: module, lambda module: module.forward, partial])
def test_a_module_whose_parameters_would_stay_frozen_is_refused(form):
    with pytest.raises(InputError, match=r"Tempered has trainable parameters .*\(temperature\)"):
        Implementation.of(form(Tempered()))
    assert Implementation.of(form(Tempered().requires_grad_(False))).supports == set()


def test_so_is_one_behind_a_function():
    module = Tempered()
    with pytest.raises(InputError, match=r"a trainable parameter of its own, of shape \[\]"):
        assert_correct(lambda x, graph, params: module(x, graph, params))


def test_only_built_in_layers_are_replayed():
    ours, theirs = load_layer("fused"), load_layer("impls.fused:layer")
    assert ours.supports - theirs.supports == {"replay"}


def test_a_users_file_may_import_dgl_and_others_do_not_pay_for_it(tmp_path):
    pytest.importorskip("impls.dgl", exc_type=ImportError)
    spec = write_layer(tmp_path / "mine.py", top="import dgl")
    program = (
        "import sys, harness.check as check\n"
        "print([name for name in sys.modules if name.startswith('dgl')])\n"
        "from harness.adapters.loading import load_layer\n"
        "print(load_layer(sys.argv[1]).layer.__name__)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, spec], cwd=ROOT, capture_output=True, text=True
    )
    assert done.stdout == "[]\nlayer\n", done.stderr
