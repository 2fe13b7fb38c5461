"""`compare` is a gate: it finds regressions, and does not pass what it could not test."""

import numpy as np
import pytest
from conftest import toy
from made_up import FACTS, NOISE, aborted, measured, results, together, unjudged

from harness.compare import compare
from harness.reporting.comparison import Comparison
from harness.study.records import pack
from harness.study.store import Store
from harness.timing.plan import BASELINE
from harness.training.recipe import load_recipe

OTHER_PREDICTIONS = {"predictions": pack(np.array([2, 1, 0]))}


@pytest.fixture
def gate(tmp_path, monkeypatch, capsys):
    """Stores two studies and runs the command: its exit status and its output."""
    monkeypatch.chdir(tmp_path)

    def run(a, b, **options):
        for name, stored in (("a", a), ("b", b)):
            store = Store(name)
            with store.locked(print):
                store.save(stored.study)
                for records in (stored.runs, stored.agreements, stored.timings):
                    for record in records.values():
                        store.append(record)
        return compare("a", "b", **options), capsys.readouterr().out

    return run


def usual(**changes):
    return results(83 + NOISE, **changes)


def without(stage):
    stored = usual(stages=[])
    getattr(stored, stage).clear()
    return stored


def timed(seconds, stock, **changes):
    stored = usual(seconds=seconds, **changes)
    stored.timings["t"].measurements.append(measured(BASELINE, "epoch", stock, NOISE[::-1] / 20))
    return stored


def noisily_timed(seconds, code):
    stored = usual()
    stored.timings["t"].measurements = [measured("pyg", "epoch", seconds, [-0.8, 0, 4])]
    stored.timings["t"].provenance.code = code
    return stored


@pytest.mark.parametrize(
    ("after", "regression"),
    [
        (usual(), None),
        (results(82 + NOISE * 1.1), "pyg lost 1.00 points"),
        (results(82.8 + NOISE * 1.1), None),  # significant, but small
        (results(82 + NOISE * 20), None),  # large, but not significant
        (results([None, *83 + NOISE[1:]]), "fails on 1 of the seeds"),
        (usual(passes=False), "fails the agreement ladder"),
        (usual(seconds=2), "takes 2.00× as long"),
        (usual(seconds=2, impl="mine.py:f"), "takes 2.00× as long"),
        (usual(seconds=1.1), None),
        (usual(seconds=2, machine="another"), None),
        (aborted(usual()), None),
    ],
)
def test_what_counts_as_a_regression(after, regression):
    found = Comparison(usual(), after, 0.5, 25).regressions
    assert [regression in line for line in found] == [True] * bool(regression)


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (results([81.5]), results([6.3]), "moved by -75.20 on 1 seed"),
        (results([81.5]), results([81.5], run=OTHER_PREDICTIONS), "cannot be tested"),
        (usual(), results([83.3], seeds=10), "B has only 1 of 10 seeds of pyg"),
        (results([83.3], seeds=10), usual(), "A has only 1 of 10 seeds of pyg"),
        (usual(), together(usual(), results([None] * 6, "new")), "new fails on 6 of the seeds"),
        (results([None] * 2), results([None] * 2), "fails on every seed in both"),
        (usual(), results(83 + NOISE * 20), "does not rule out a loss of 4.08 points"),
        (results([83.0, 83.0]), results([82.2, 82.4]), "moved by -0.70 on 2 seeds"),
        (together(usual(), usual(impl="dgl")), usual(), "A trained dgl, and B did not"),
        (usual(), without("runs"), "A trained pyg, and B did not"),
        (usual(), without("agreements"), "A checked pyg, and B did not"),
        (usual(), without("timings"), "A has timings of pyg that B lacks"),
        (usual(), unjudged(usual()), "Not tested: B's check could not judge pyg"),
        (usual(), aborted(usual()), "Not tested: B's check of pyg was cut off"),
        (usual(), usual(machine="another"), "Not tested: the timings come from different"),
        (noisily_timed(1, "old"), noisily_timed(3, "new"), "too noisy to judge"),
    ],
)
def test_what_could_not_be_tested_does_not_pass(before, after, words, gate):
    status, output = gate(before, after)
    assert status == 1
    assert words in output
    assert "No regression" not in output


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (usual(), usual()),
        (results([81.5]), results([81.5])),
        (results([81.5, None]), results([81.5, None])),
        (results([39.9, 39.0]), results([39.8, 38.6])),
        (usual(), together(usual(), usual(impl="new"))),
        (noisily_timed(1, "same"), noisily_timed(3, "same")),
    ],
)
def test_what_was_tested_and_is_no_worse_passes(before, after, gate):
    status, output = gate(before, after)
    assert (status, output.splitlines()[-1][:13]) == (0, "No regression")


def test_only_narrows_the_gate(gate):
    status, output = gate(usual(), usual(machine="another"), only=["accuracy"])
    assert (status, output.splitlines()[-1]) == (0, "No regression in accuracy (limit 0.5 points).")


@pytest.mark.parametrize(
    ("after", "regressions"),
    [
        (timed(2, stock=20), []),  # the host was half as fast
        (timed(1, stock=5), ["pyg, harness epoch takes 2.00× as long"]),  # or twice as fast
        (  # a larger model slows its own baseline, which is no drift
            timed(2, stock=20, recipe=load_recipe("paper", changes=["hidden_heads=16"])),
            ["pyg, harness epoch takes 2.00× as long"],
        ),
    ],
)
def test_the_hosts_drift_cancels(after, regressions):
    assert Comparison(timed(1, stock=10), after, 0.5, 25).regressions == regressions


def test_a_chance_tie_between_few_seeds_is_no_regression():
    data = FACTS | {"split_sizes": [10, 10, 50]}  # a test node is worth two points
    before, after = results([80.0, 70.0], data=data), results([78.0, 68.0], data=data)
    assert not Comparison(before, after, 0.5, 25).regressions


def test_a_comparison_shows_shared_seeds_and_names_what_is_left_out():
    after = together(results([80.0, 82.0, 10.0]), results([80.0] * 3, "dgl"))
    text = Comparison(results([80.0, 82.0]), after, 0.5, 25).text()
    assert "| 2     | 81.00 ± 1.41 | 81.00 ± 1.41 | identical on 2 seeds" in text
    assert "Only in B, so not compared: dgl." in text


def test_different_data_is_not_paired():
    comparison = Comparison(usual(), results(70 + NOISE, data=toy(seed=1).facts()), 0.5, 25)
    assert "different data" in comparison.incomparable
    assert "B minus A" not in comparison.text()
