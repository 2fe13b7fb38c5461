"""What reports say of PPI, and of other data with several graphs or several labels a node."""

import numpy as np
import pytest
from made_up import FACTS, NOISE, PPI, SEVERAL, on_ppi, report, results, together
from several import toy_graphs
from sklearn.metrics import f1_score

from harness.reporting import curves_plot, metrics, seeds_plot, verdicts
from harness.reporting.comparison import Comparison
from harness.reporting.samples import samples
from harness.study.enums import Stage
from harness.study.records import pack
from harness.training.figures import default_margin
from harness.training.recipe import load_recipe

PAPER = "Is the paper reproduced?"
CONTROL = "Is the paper's control with constant attention reproduced?"
ATTENTION = "Does attention matter?"


def four_recipes():
    return together(
        on_ppi("paper", 97.3),
        on_ppi("uniform", 93.4, spread=1),
        on_ppi("pyg-example", 97.3),
        on_ppi("pyg-example-uniform", 96.8, spread=0.3),
    )


def verdict(stored):
    return str(verdicts.leading(samples(stored)[0]))


@pytest.fixture(scope="module")
def reported():
    return report(four_recipes())


def test_the_margin_is_at_most_a_fifth_of_the_error_that_the_paper_leaves():
    for data in ("cora", "citeseer", "pubmed", "ppi"):
        error = 100 - load_recipe("paper", data).published.mean
        assert default_margin(data) == pytest.approx(min(1, error / 5), abs=0.05)


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_a_few_seeds_tell_a_match_from_a_point_less(seeds):
    assert verdict(on_ppi("paper", 97.3, seeds)) == "reproduced"
    assert verdict(on_ppi("paper", 96.8, seeds)).startswith("inconclusive")
    assert verdict(on_ppi("paper", 96.3, seeds)) == "differs"


def test_two_seeds_that_agree_by_luck_settle_only_a_large_gap():
    assert verdict(on_ppi("paper", 97.1, 2, spread=0.01)).startswith("inconclusive")
    assert verdict(on_ppi("paper", 94.0, 2)) == "differs"
    assert verdict(on_ppi("paper", 97.3, 1)) == "none: one run"


def test_a_figure_too_loose_for_more_seeds_to_help_is_named():
    assert verdict(on_ppi("uniform", 93.7, 10)).endswith("itself uncertain by ±0.35")


def test_each_recipe_stands_beside_its_own_figure_or_none(reported):
    answers, text = reported
    assert answers[PAPER].startswith("Yes. The paper reports 97.3 ± 0.2% in micro-F1.")
    assert "93.4 ± 0.6" in answers[CONTROL]
    assert "pyg-example" not in answers[PAPER] + answers[CONTROL]
    assert "93.4 ± 0.6 (the paper's control, 10 runs)" in text
    assert "| no figure | | none: not the paper's skip connections |" in text
    stored = four_recipes()
    bands = seeds_plot.seeds.__wrapped__(stored.study, samples(stored)).axes[0].patches
    assert [tuple(band.get_center().round(6)) for band in bands] == [(97.3, 0), (93.4, 1)]


def test_another_kind_of_skip_in_the_papers_place_is_still_its_model():
    changes = ["residual=['none','identity','none']"]
    assert verdict(on_ppi("paper", 97.3, changes=changes)) == "reproduced"


def test_the_report_speaks_of_ppi_alone(reported):
    answers, text = reported
    assert not any(word in text.lower() for word in ("accura", "cora", "planetoid", "majority"))
    assert "5,490 are genes that also occur in training" in answers["Are the test nodes new?"]
    for words in ("graphs | 20 / 2 / 2", "Yes to every label | | 46.10", "| graphs_per_batch | 2"):
        assert words in text
    assert "standard error" not in text


def test_what_bears_only_on_ppi_or_on_batches_is_left_out_elsewhere():
    _, text = report(results(83 + NOISE))
    assert not any(word in text for word in ("genes", "graphs_per_batch", "shuffle", ATTENTION))


def test_each_gap_to_uniform_attention_stands_beside_the_papers(reported):
    answer = reported[0][ATTENTION]
    assert answer.startswith("Yes, but under some recipes less than in the paper.")
    assert "gains 3.9 points" in answer
    assert "+3.90 (+3.59 to +4.21) points of micro-F1 over 3 seeds (not told apart" in answer
    assert "+0.50 (+0.37 to +0.63) points of micro-F1 over 3 seeds (less than" in answer
    assert "| pyg-example-uniform on fused | pyg-example on fused | -0.50" in reported[1]


@pytest.mark.parametrize(
    ("control", "lead"),
    [
        (on_ppi("uniform", 97.2, spread=2, impl="pyg"), "These runs do not show it."),
        (on_ppi("uniform", 99.0), "Yes, for the worse."),
        (on_ppi("uniform", 93.4, seeds=1), "Not known"),
        (on_ppi("uniform", 93.4, changes=["learning_rate=0.1"]), "unasked"),
    ],
)
def test_attention_matters_only_where_a_pair_shows_it(control, lead):
    answers, _ = report(together(on_ppi("paper", 97.3), control))
    assert answers.get(ATTENTION, "unasked").startswith(lead)


def test_a_cap_on_epochs_is_stated_beside_the_verdict():
    answers, text = report(on_ppi("paper", 95.0, epochs=300, changes=["max_epochs=300"]))
    assert answers[PAPER].startswith("Not within the cap on epochs.")
    assert "(differs; 3 runs ended by a cap of 300 epochs, not by the recipe's" in answers[PAPER]
    assert "| differs | 3 runs ended by a cap of 300 epochs" in text


@pytest.mark.parametrize(
    ("recipe", "changes", "capped"),
    [
        ("paper", ["max_epochs=300"], 0),
        ("pyg-example", [], 0),
        ("pyg-example", ["max_epochs=9"], 3),
    ],
)
def test_a_recipes_own_way_to_stop_is_no_cap(recipe, changes, capped):
    assert samples(on_ppi(recipe, 95.0, epochs=100, changes=changes))[0].capped == capped


def test_the_curves_enlarge_the_top_few_points():
    curve = {"val_scores": [40, 90, 96], "val_loss": [3, 2, 1], "val_score": 96}
    top = curves_plot.curves.__wrapped__(samples(on_ppi("paper", 97.3, **curve))).axes[-1]
    assert top.get_ylim() == (93, 96.3)


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_the_all_yes_baseline_is_scikit_learns(average):
    data = toy_graphs()
    labels = data.labels[data.split(0).test]
    expected = 100 * f1_score(labels, np.ones_like(labels), average=average)
    assert metrics.constant_score(SEVERAL, f"{average}-f1") == pytest.approx(expected)


def test_a_run_that_gives_every_node_the_same_labels_has_collapsed():
    answers, _ = report(on_ppi("paper", 40.0, predictions=pack(np.tile([1, 0, 0, 1], 5))))
    answer = answers["Does the model beat the baseline?"]
    assert "does not beat the all-yes baseline" in answer
    assert "giving every test node the same labels" in answer


def test_independent_nodes_are_not_assumed_of_graphs_or_labels():
    assert metrics.sampling_error(80, FACTS, "micro-f1")
    assert metrics.sampling_error(80, FACTS | {"graphs": [3, 1, 1]}, "accuracy") is None
    assert metrics.sampling_error(80, PPI | {"graphs": None}, "micro-f1") is None


def test_a_layer_that_was_only_checked_says_why():
    stored = together(on_ppi("paper", 97.3), on_ppi("paper", 97.3, impl="pyg"))
    stored.study.arms[1].key = ""
    assert "pyg under paper: checked, but not trained, since only the fastest" in report(stored)[1]


def test_compare_speaks_of_micro_f1_and_leaves_less_doubt():
    def compared(mean, spread):
        before, after = on_ppi("paper", 97.3), on_ppi("paper", mean, spread=spread)
        return Comparison(before, after, 0.5, 25, [Stage.accuracy]).text()

    assert "No regression in micro-F1" in compared(97.3, 0.6)
    assert "accura" not in compared(97.3, 0.6).lower()
    assert "does not rule out a loss of 1.3" in compared(97.0, 3)


def test_changes_to_every_recipe_are_in_the_title_and_not_in_each_row():
    capped = [on_ppi(name, 95.0, changes=["max_epochs=300"]) for name in ("paper", "uniform")]
    _, text = report(together(*capped))
    assert text.startswith("# GAT on PPI, public split, with max_epochs=300 ")
    assert "| uniform on fused | 3 |" in text


def test_a_run_whose_f1_still_climbs_is_cut_short_though_its_loss_rises():
    curves = {"curve_stride": 50, "val_loss": [3, 1, 2], "val_scores": [40, 90, 96]}
    stored = on_ppi("paper", 96.0, epochs=101, changes=["max_epochs=101"], **curves)
    assert samples(stored)[0].notes == "3 runs ended by a cap of 101 epochs, 3 still improving"


def test_a_score_that_peaked_early_is_named_and_not_called_improving():
    curves = {"curve_stride": 50, "val_loss": [3, 2, 1], "val_scores": [52, 30, 25]}
    kept = {"val_score": 52, "kept_epoch": 3}
    stored = on_ppi("paper", 50.0, epochs=101, changes=["max_epochs=101"], **curves, **kept)
    limits = report(stored)[0]["What limits the scores?"]
    assert "(3 of 3 seeds) kept barely trained weights" in limits
    assert "still improving" not in limits


def test_a_recipe_that_repeats_the_papers_figure_is_held_against_it_once():
    stored = on_ppi("paper", 97.3)
    stored.study.arms[0].recipe.name = "mine"
    assert [found.name for found in verdicts.references(samples(stored)[0])] == ["the paper"]
