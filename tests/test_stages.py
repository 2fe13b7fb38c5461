"""Agreement, timing and the other commands, on several graphs with several labels a node."""

import re
from dataclasses import replace

import made_up
import numpy as np
import pytest
from conftest import settings, toy
from several import narrow_ppi, toy_graphs

from harness.adapters.loading import load_layer
from harness.agreement import lockstep
from harness.agreement.ladder import climb
from harness.agreement.suites import lockstep_data
from harness.benchmark import BenchmarkOptions
from harness.errors import InputError
from harness.explain import _factors
from harness.faults import FaultsOptions
from harness.reporting import timing
from harness.study.jobs import Shared
from harness.study.measuring import measure
from harness.timing import sizes
from harness.timing.plan import BASELINE, WHOLE_EPOCH, Case, Part, Plan
from harness.timing.suite import whole_epochs
from harness.training.attention import read_attention
from harness.training.fast import fast_trainer
from harness.training.recipe import load_recipe


def test_a_wide_model_is_checked_on_less_data_and_a_narrow_one_on_all_of_cora(cora):
    assert lockstep_data(cora, settings(hidden_features=32)) is cora
    assert 100 < lockstep_data(cora, settings(hidden_features=128)).num_nodes <= 250


def test_lockstep_needs_no_second_class_among_the_validation_nodes():
    data = toy_graphs(labels=None)
    data.labels[data.split(0).val] = 0
    recipe = narrow_ppi(metric="auc", max_epochs=2)
    epochs, difference = lockstep.lockstep(load_layer("fused"), data, recipe, "cpu")
    assert epochs == 2
    assert difference <= lockstep.TOLERANCE


def test_lockstep_on_batches_of_graphs_passes_a_right_layer_and_fails_a_faulty_one():
    data, recipe = toy_graphs(), narrow_ppi()
    epochs, difference = lockstep.lockstep(load_layer("fused"), data, recipe, "cpu")
    assert lockstep.extent(epochs, data, recipe, whole=True) == "17 epochs of 3 batches on toys"
    assert difference <= lockstep.TOLERANCE
    # Its outputs are right, so only training can show it.
    _, difference = lockstep.lockstep(load_layer("fault:no-gradient"), data, recipe, "cpu")
    assert difference > 1000 * lockstep.TOLERANCE


def test_a_layer_that_is_wrong_only_at_the_recipes_width_fails():
    right = load_layer("examples/plain_layer.py:layer")

    def layer(x, graph, params):
        return right.layer(x, graph, params) * (1.001 if params.weight.shape[2] == 150 else 1)

    recipe = narrow_ppi(hidden_heads=2, hidden_features=150, max_epochs=2, graphs_per_batch=200)
    found = climb(replace(right, layer=layer), 0, toy_graphs(graphs=400), recipe)
    details = {rung.name: rung.detail for rung in found.failures}
    assert "2 heads of 150" in details["outputs"]
    assert re.search(r"2 epochs of 2 batches on 2,9\d\d nodes from \d+ graphs", details["lockstep"])


def test_whole_epochs_are_added_only_where_graphs_are_cut_and_fused_is_timed(monkeypatch):
    def whole(impls, data, recipe):
        return [c.impl for c in sizes.cases_of_run(impls, data, recipe) if c.measure == WHOLE_EPOCH]

    assert not whole(["fused"], toy_graphs(), narrow_ppi())
    monkeypatch.setattr(sizes, "PART_EDGE_FEATURES", 5000)
    assert whole(["pyg", "fused"], toy_graphs(), narrow_ppi()) == [BASELINE, "fused"]
    assert not whole(["pyg"], toy_graphs(), narrow_ppi())
    assert not whole(["fused"], toy(), settings())


def test_a_measurement_says_what_it_was_taken_on(monkeypatch):
    monkeypatch.setattr(sizes, "PART_EDGE_FEATURES", 5000)
    cases = [Case("fused", "inference"), Case("fused", WHOLE_EPOCH)]
    plan, data = Plan(cases=cases, settings=narrow_ppi(), rounds=2), toy_graphs()
    on_part, on_whole = measure(plan, Shared(data), 1).value
    assert on_part.part.edges <= 5000 // 48 < data.edges.shape[1]
    assert on_whole.part is None
    assert len(on_part.samples) == len(on_whole.samples) == 2
    assert on_whole.peak_bytes > 100e6  # torch alone takes that


def session(*cases):
    part = Part(nodes=900, edges=9000, graphs=4)
    return [
        made_up.measured(*case).model_copy(update={"part": None if WHOLE_EPOCH in case else part})
        for case in cases
    ]


def test_the_answer_is_of_whole_epochs_and_a_part_is_never_passed_off_as_them():
    on_part = session((BASELINE, "epoch", 0.6), ("fused", "epoch", 0.2))
    assert "200 ms an epoch of a part of the data" in timing.answer({"paper": on_part})
    assert "900 nodes and 9,000 edges, from 4 graphs" in timing.scope(on_part, made_up.FACTS)
    both = on_part + session((BASELINE, WHOLE_EPOCH, 32), ("fused", WHOLE_EPOCH, 4))
    answer = timing.answer({"paper": both})
    assert "4.00 s an epoch in the harness" in answer
    assert "8.00× the speed" in answer


def test_the_benchmark_of_a_data_set_gives_ratios_memory_and_what_did_not_run():
    (title, plan), *_ = whole_epochs(narrow_ppi(), 2, "cpu").items()
    stock, drop_in, fused = session(*((*c, s) for c, s in zip(plan.cases, (32, 8, 4), strict=True)))
    fused.peak_bytes, drop_in.samples, drop_in.not_run = 1_500_000_000, [], "it has no such layer"
    stored = made_up.results([], kind="benchmark", timing_keys={title: "t"})
    stored.timings["t"].measurements = [stock, drop_in, fused]
    answers, text = made_up.report(stored)
    assert "1,500 MB. That is 8.00× the speed" in answers["How fast is fused in the harness?"]
    assert "it has no such layer" in text


@pytest.mark.parametrize("given", [{"recipe": "v2"}, {"dataset": "lookup", "max_edges": 9}])
def test_the_benchmark_refuses_an_option_that_it_would_ignore(given):
    with pytest.raises(InputError, match="--dataset"):
        BenchmarkOptions.parse(given)


def test_attention_is_the_same_a_batch_at_a_time_as_in_one_go():
    data, impl, found = toy_graphs(), load_layer("fused"), []
    for graphs_per_batch in (0, 2):
        recipe = narrow_ppi(graphs_per_batch=graphs_per_batch, linear_before=1)
        edges, layers = read_attention(impl, fast_trainer(impl, data, recipe, 0))
        order = np.lexsort(edges)
        assert (
            edges[:, order] == data.edges_with_loops[:, np.lexsort(data.edges_with_loops)]
        ).all()
        found.append(np.hstack(layers)[order])
        np.testing.assert_allclose(np.bincount(edges[1], layers[2][:, 5]), 1, rtol=1e-5)
    np.testing.assert_allclose(*found, atol=1e-6)


def test_faults_refuses_at_once_what_would_take_days(monkeypatch):
    monkeypatch.setattr("harness.faults.MOST_EDGE_FEATURES", 1000)
    with pytest.raises(InputError, match="edge by edge"):
        FaultsOptions.parse({"dataset": "lookup"}).spec()
    assert FaultsOptions.parse({"dataset": "lookup", "device": "cuda"}).spec().arms


def test_explain_changes_a_list_of_skips_together_with_the_depth():
    paper = load_recipe("paper", "ppi")
    assert _factors(paper, paper.changed({"layers": 2, "residual": "none"})) == [
        ["layers", "residual"]
    ]
