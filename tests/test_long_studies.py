"""Before and during long work: which layers train, on how many workers, and what is said of it."""

import re
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import settings, toy
from several import narrow_ppi, toy_graphs
from torch_geometric.data import Data

from harness import console
from harness.adapters.loading import load_layer
from harness.console import News
from harness.data.dataset import Dataset
from harness.data.splits import Split
from harness.errors import InputError
from harness.run import RunOptions
from harness.study import jobs, machine
from harness.study.cost import Cost
from harness.study.fastest import Fastest
from harness.study.jobs import monitor
from harness.study.recording import Job
from harness.study.records import Run
from harness.study.sizing import most_workers
from harness.study.spec import ArmSpec, Identity, StudySpec
from harness.study.worker import Outcome
from harness.table import TableOptions
from harness.training.fit import fit
from harness.training.recipe import load_recipe
from impls import BUILT_IN


def graphs(seed=0):
    torch.manual_seed(seed)
    return [
        Data(x=torch.rand(9, 4), edge_index=torch.randint(9, (2, 20)), y=torch.randint(2, (9, 3)))
        for _ in range(5)
    ]


class Answering:
    """An executor whose jobs give each layer's seconds."""

    def __init__(self, **seconds):
        self.seconds, self.calls = seconds, []

    def submit(self, call, owner):
        self.calls.append(call)
        future = Future()
        future.set_result(Outcome(value=self.seconds[call.impl]))
        return future


@pytest.mark.parametrize(
    ("options", "fastest_only"),
    [({}, True), ({"train": "all"}, False), ({"impl": ["pyg", "fused"]}, False)],
)
def test_on_several_graphs_only_the_fastest_trains_unless_asked(options, fastest_only):
    (arm,) = RunOptions.parse({"dataset": graphs()} | options).spec().arms
    assert (arm.train_fastest_only, arm.checked) == (fastest_only, True)


def test_a_list_of_graphs_is_one_data_set_which_its_content_identifies():
    first, again, other = (RunOptions(dataset=graphs(s)).spec().identity for s in (0, 0, 1))
    assert first == again and first.subject != other.subject
    assert first.command.endswith("gat_bench.run(seeds=10, dataset=data)")
    table = TableOptions(dataset=[graphs(0), graphs(1)], method="gat", trials=0).spec()
    assert len(table.datasets) == 2 and "dataset=[data1, data2]" in table.identity.command


def test_accuracy_on_several_labels_is_refused_before_any_run():
    with pytest.raises(InputError, match="several labels a node; use micro-f1"):
        RunOptions(dataset=graphs(), metric="accuracy").spec()


def test_recipes_on_several_graphs_share_one_race(tmp_path):
    executor = Answering(pyg=2.0, fused=1.0)
    fastest = Fastest(executor, tmp_path, [toy_graphs()])
    for name in ("paper", "uniform", "pyg-example"):
        entrants = {f"{name} on {impl}": impl for impl in ("pyg", "fused")}
        assert fastest.choose(entrants, narrow_ppi(name), 0) == "fused"
    assert len(executor.calls) == 2


@pytest.mark.parametrize(("fastest_only", "workers"), [(True, 2), (False, 1)])
def test_two_workers_of_fused_fit_a_small_machine_at_ppis_size(fastest_only, workers, monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 6.5e9)
    sizes = [3500, 3000, *[2300] * 22]
    graph_of = np.repeat(np.arange(24), sizes)
    nodes = np.arange(len(graph_of))
    split = Split(nodes[graph_of < 20], nodes[graph_of // 2 == 10], nodes[graph_of > 21])
    x, y = np.zeros((len(nodes), 50), np.float32), np.zeros((len(nodes), 121), np.int8)
    data = Dataset("big", x, np.tile(nodes, (2, 28)), y, (split,), graphs=graph_of)
    arm = ArmSpec(load_recipe("paper", "ppi"), BUILT_IN, train_fastest_only=fastest_only)
    assert most_workers(StudySpec(Identity("s", "run"), [data], [arm])) == workers


def announced(dataset, recipe, runs, capsys):
    inspection = Outcome(value=jobs.Inspection(frozenset({"target_rows"})))
    spec = SimpleNamespace(datasets=[dataset], seeds=runs)
    planner = SimpleNamespace(spec=spec, inspections={"fused": inspection})
    job = Job(jobs.Call(jobs.train, "fused", (), 0), Run, "", {"recipe": recipe}, "fused, paper")
    executor = Answering(fused=6.0)
    Cost(planner, executor, workers=2).announce([job] * runs)
    return len(executor.calls), capsys.readouterr().out


def test_the_cost_is_pace_times_epochs_times_runs_over_workers(capsys):
    measured, said = announced(toy_graphs(), load_recipe("pyg-example", "ppi"), 6, capsys)
    assert measured == 1
    assert "6 s an epoch, so about 10 min for a run of 100 epochs" in said
    assert "30 min for 6 runs, on 2 workers" in said
    assert "is a guess" in announced(toy_graphs(), load_recipe("paper", "ppi"), 6, capsys)[1]


def test_the_default_study_is_not_held_up_for_its_cost_but_a_long_one_is(cora, capsys):
    assert announced(cora, load_recipe("paper"), 100, capsys) == (0, "")
    assert announced(cora, load_recipe("paper"), 1000, capsys)[0] == 1


@pytest.mark.parametrize(("per_epoch", "renewals"), [(True, 3), (False, 0)])
def test_only_a_time_out_that_was_asked_for_ends_a_healthy_run(per_epoch, renewals, monkeypatch):
    deadlines, hours = [], iter(range(0, 10**6, 3600))
    monkeypatch.setattr(monitor, "deadline", deadlines.append)
    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: next(hours)))
    resources = RunOptions.parse({"timeout": None if per_epoch else 9}).resources
    shared = jobs.Shared(timeout_is_per_epoch=resources.timeout_is_per_epoch)
    beside = monitor.Monitor(shared, "", None)
    fit(load_layer("fused"), toy(), settings(max_epochs=3), 0, after_epoch=beside.after_epoch)
    assert len(deadlines) == renewals


def test_a_log_gets_each_runs_status_once_a_minute(capsys, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: second)
    monkeypatch.setattr(console, "time", clock)
    for second in range(100):
        console.show(News("seed 0", f"epoch {second}", is_status=True))
    console.show(News("seed 0", "", is_status=True))
    assert capsys.readouterr().err == "seed 0: epoch 0\nseed 0: epoch 61\n"


def test_a_terminal_shows_a_runs_status_under_the_bar(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    for _ in console.progress([1], 1, "Training"):
        console.show(News("[own] seed 0", "epoch 7", is_status=True))
    console.show(News("[own] seed 0", "", is_status=True))
    assert re.search(r"Training.*\n  \[own\] seed 0: epoch 7", capsys.readouterr().err)
