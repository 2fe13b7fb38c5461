"""A report claims no more than its results show, and every figure says what it compares."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from made_up import FACTS, FORMAT_1_FACTS, NOISE, aborted, measured, report, results, together

from harness.errors import InputError
from harness.reporting import attention_page, page, seeds_plot
from harness.reporting.samples import samples
from harness.study.enums import Role
from harness.study.records import pack
from harness.study.store import Store
from harness.timing.plan import BASELINE, Measurement
from harness.training.figures import parse_claim
from harness.training.recipe import load_recipe

IMBALANCED = FACTS | {"majority": {"class": "ham", "accuracy": 96.0}}
REPRODUCED, FASTEST = "Is the paper reproduced?", "Which is fastest?"
draw_seeds = seeds_plot.seeds.__wrapped__


@pytest.fixture(autouse=True)
def no_images(monkeypatch):
    """Drawing them would take most of the time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **kwargs: None)


def paper(*changes):
    return load_recipe("paper", changes=changes)


def first(answers):
    return next(iter(answers.values()))


def study_of(kind, accuracies, **changes):
    """Of each kind, with two arms that score alike."""
    second = {"run": "dgl", "explain": "pyg", "faults": "fault:one-vector"}[kind]
    recipe = load_recipe("blog") if kind == "explain" else None
    stored = together(
        results(accuracies, kind=kind, **changes), results(accuracies, second, recipe=recipe)
    )
    if kind == "explain":
        start, goal = stored.study.arms
        start.role, goal.role = Role.recipe, Role.against
        stored.study.arms.append(goal.model_copy(update={"role": Role.forward, "factor": ["init"]}))
    return stored


@pytest.mark.parametrize("kind", ["run", "explain", "faults"])
def test_a_chance_node_or_two_does_not_beat_the_baseline(kind):
    answers, _ = report(study_of(kind, [96.2, 96.1] * 50, data=IMBALANCED))
    assert first(answers).startswith("No.")
    assert "not beat the majority-class baseline" in first(answers)
    assert "'ham' scores 96.00%" in first(answers)


@pytest.mark.parametrize("kind", ["run", "explain", "faults"])
def test_every_report_describes_the_data(kind):
    data = IMBALANCED | {"untrained_classes": ["eggs"], "unused": ["the column 'weight'"]}
    answers, readme = report(study_of(kind, 98 + NOISE, data=data))
    assert "not beat" not in readme
    assert "'ham' scores 96.00%" in " ".join(answers.values())
    assert "No training node has the class 'eggs'" in " ".join(answers.values())
    assert "'ham' (30), 'spam' (20) and 'eggs' (10)" in readme
    assert "not used: the column 'weight'" in readme


def test_attention_csv_keeps_odd_ids_and_every_bit():
    ids, edges = ["100%d", 'a,"b"\nc', "=1+1"], np.array([[0, 1, 2, 0], [0, 1, 2, 1]])
    weights = np.random.default_rng(0).random((4, 3), np.float32) ** 9
    scores = samples(results([83.0]))[0].scores[0].model_copy(update={"val_score": 80})
    _, files = attention_page.build("", ids, None, scores, edges, [weights[:, :2], weights[:, 2:]])
    rows = pd.read_csv(io.BytesIO(files["attention.csv"]), dtype={"weight": np.float32})
    assert rows.source.tolist() == ["100%d", 'a,"b"\nc', "'=1+1", "100%d"] * 3
    assert rows.weight.tolist() == weights.T.ravel().tolist()
    assert rows[["layer", "head"]][::4].to_numpy().tolist() == [[1, 0], [1, 1], [2, 0]]


def test_the_attention_report_has_the_baseline_and_the_cap():
    plain = page.Page("title", {"How far?": "Far."})
    built = attention_page.with_baseline(plain, IMBALANCED, paper("max_epochs=3"), 96.2, [3, 2, 1])
    assert first(built.answers).startswith("No. This run (96.20%) does not beat")
    assert "1 of 1 run hit the epoch cap" in built.answers["What limits the scores?"]
    assert "'ham' (30)" in built.about_data[1]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("true", "each row is divided"),
        ("false", "unscaled"),
        ("standardize", "each column is standardised"),
        ("auto", "each column is standardised"),
    ],
)
def test_a_report_says_how_features_were_scaled(value, words):
    assert words in report(results([83.0], recipe=paper(f"normalize_features={value}")))[1]


def test_a_long_list_of_classes_is_cut():
    data = FACTS | {"class_names": [f"c{n}" for n in range(500)], "class_counts": [*range(500)]}
    readme = report(results([83.0], data=data))[1]
    assert "nodes: 'c499' (499)," in readme
    assert "'c489' (489) and 489 more." in readme


def test_an_old_study_says_that_it_has_no_baseline():
    answers, _ = report(results(83 + NOISE, data=FORMAT_1_FACTS))
    assert answers[REPRODUCED].startswith("Yes.")
    assert "baseline was not stored" in answers[REPRODUCED]


def test_runs_still_improving_at_the_cap_are_counted():
    falling = np.linspace(2, 1, 40).tolist()
    run = {"epochs": 200, "curve_stride": 5, "val_loss": falling, "val_scores": [1] * 40}
    stored = results(83 + NOISE, recipe=paper("max_epochs=200"), run=run)
    runs = [run.scores for run in stored.runs.values()]
    runs[0].epochs = 199  # stopped by itself
    runs[1].val_loss = [*falling[:20], *[1.9] * 20]  # long past its best
    assert "4 of 6 runs hit the epoch cap while still improving" in report(stored)[1]


@pytest.mark.parametrize(
    "stored",
    [
        results(83 + NOISE, "mine.py:f", passes=False),
        results(83 + NOISE, recipe=load_recipe("v2")),
        results(83 + NOISE, recipe=load_recipe("uniform")),
        results(83 + NOISE, recipe=load_recipe("global")),
    ],
)
def test_only_the_papers_model_is_asked_whether_it_reproduces_it(stored):
    answers, readme = report(stored)
    assert "reproduced" not in readme
    assert "scores 83.00 ± 0.26%" in answers["How does it score?"]


def test_a_wrong_or_unchecked_layer_gets_no_plain_yes():
    mixed = together(results(83 + NOISE), results(83 + NOISE, "mine.py:f", passes=False))
    assert report(mixed)[0][REPRODUCED].startswith("Not by mine.py:f, but by the rest.")
    unchecked = results(83 + NOISE, "mine.py:f")
    unchecked.agreements.clear()
    assert report(unchecked)[0][REPRODUCED].startswith("In score only: no check shows mine.py:f")


def test_layers_far_apart_each_get_their_figure():
    answer = report(together(results(80 + NOISE), results(57.7 + NOISE, "dgl")))[0][REPRODUCED]
    assert "dgl scores 57.70 ± 0.26%" in answer
    assert "within" not in answer


def test_equal_accuracy_is_not_called_identical():
    other = results(83 + NOISE, "dgl", run={"predictions": pack(np.array([2, 1, 0]))})
    readme = report(together(results(83 + NOISE), other))[1]
    assert "| equal accuracy on 6 seeds | | 12 of 18 |" in readme


@pytest.mark.parametrize("status", ["aborted", "out of memory"])
def test_an_aborted_check_is_no_verdict_but_is_a_failure(status):
    stored = aborted(together(results([83.0]), results([83.0], "dgl")), status)
    answers, readme = report(stored)
    assert answers["Do the layers agree?"].startswith("Not known: dgl was not checked")
    assert "| dgl | not checked |" in readme
    assert page.failures(stored) == [f"dgl was not checked, {status}: the disk is full."]


def test_runs_csv_has_each_run_once():
    runs = pd.read_csv(io.BytesIO(page.runs_csv(Store("reference-cora", ROOT).load())))
    assert runs.groupby(["recipe", "impl"]).size().tolist() == [100] * 9


def timed(recipe=None, format=2):
    stored = results([83.0], "fused", recipe=recipe)
    seconds = {"epoch": (1, 8), "step": (50, 60), "layer": (10, 15)}
    stored.timings["t"].format = format
    stored.timings["t"].measurements = [
        measured(BASELINE, "epoch", 100),
        *(measured("fused", measure, fused) for measure, (fused, _) in seconds.items()),
        *(measured("pyg", measure, pyg) for measure, (_, pyg) in seconds.items()),
    ]
    return stored


def test_the_fastest_is_held_against_stock_pyg_and_like_for_like():
    answer = report(timed(format=1))[0][FASTEST]
    assert "100× the speed of stock PyG, a ratio that counts the harness's shortcuts" in answer
    assert "against pyg is 1.20× for a stock training step and 1.50× for the layer alone" in answer


def test_an_old_baseline_is_not_held_against_another_model():
    answers, readme = report(timed(paper("layers=1"), format=1))
    assert "100×" not in readme
    assert "no ratio to stock PyG" in answers[FASTEST]
    assert "100×" in report(timed(paper("layers=1")))[0][FASTEST]


def test_a_baseline_that_was_not_run_gives_its_reason():
    stored = timed()
    reason = "PyG cannot express value dropout"
    stored.timings["t"].measurements[0] = Measurement(
        impl=BASELINE, measure="epoch", not_run=reason
    )
    assert f"no ratio to stock PyG: {reason}." in report(stored)[0][FASTEST]


def test_timing_on_a_gpu_names_it():
    stored = timed()
    origin = stored.timings["t"].provenance
    origin.device, origin.gpu = "cuda:0", "NVIDIA H100"
    answers, readme = report(stored)
    assert "on NVIDIA H100 (cuda:0)" in answers[FASTEST]
    assert "thread" not in readme


def test_faults_that_never_trigger_are_not_counted_as_passing():
    answers, _ = report(Store("reference-faults", ROOT).load())
    dormant = first(answers).partition("not counted: ")[2].partition(".")[0]
    assert set(dormant.replace(" and ", ", ").split(", ")) == {
        "no-maximum",
        "global-maximum",
        "reversed-edges",
        "fixed-slope",
        "assumes-sorted-edges",
        "node-count-from-edges",
    }
    assert "of the 14 that are triggered" in answers["Would a broken layer reproduce the paper?"]


def test_a_collapsed_model_reads_as_such():
    run = {"predictions": pack(np.zeros(3))}
    answers, _ = report(results([31.9, 14.4], data=FORMAT_1_FACTS, run=run))
    assert "pyg (2 of 2 seeds) collapsed, giving every test node the same class" in first(answers)


def test_roc_auc_is_not_limited_by_the_predicted_class():
    run = {"predictions": pack(np.zeros(3)), "metric": "auc"}
    data = FACTS | {"majority": {"class": "ham", "accuracy": 80.0, "counts": [800, 200]}}
    recipe = load_recipe("paper").changed({"metric": "auc"})
    _, text = report(results([90.0, 91.0], data=data, run=run, recipe=recipe))
    assert "ROC-AUC" in text
    assert "collapsed" not in text


def test_runs_csv_has_no_rounding_noise_and_exact_accuracies():
    noisy = 68.41080000000001
    stored = results([noisy], run={"metric": "auc", "val_score": noisy})
    assert page.runs_csv(stored).endswith(b",auc,68.4108,68.4108\n")
    assert page.runs_csv(results([2400 / 37])).endswith(b",64.86486486486487\n")


def test_a_class_without_training_nodes_is_said_of_the_split_that_was_counted():
    _, text = report(results([80.0], data=FACTS | {"untrained_classes": ["eggs"], "splits": 10}))
    assert "In the first seed's split, no training node has the class 'eggs'" in text


def test_the_plot_shades_the_verdicts_margin():
    stored = results(83 + NOISE, margin=1.5)
    (band,) = draw_seeds(stored.study, samples(stored)).axes[0].patches
    assert (band.get_x(), band.get_width()) == (81.5, 3)


def test_an_outlier_is_shown_and_labelled_but_squashes_nothing():
    stored = together(results(49 + NOISE, "dgl"), results(83 + NOISE))
    *left, main = draw_seeds(stored.study, samples(stored)).axes
    assert main.get_xlim() == pytest.approx((81.9, 84.1))
    assert left[0].get_xlim()[0] < 48.6
    assert [text.get_text() for text in left[0].texts] == ["mean 49.00 ± 0.26"]


def test_a_row_with_one_bad_seed_is_not_split_from_its_mean():
    stored = results([65.2, 94.2, 95.9])
    low, high = draw_seeds(stored.study, samples(stored)).axes[-1].get_xlim()
    assert low < 65.2 < 95.9 < high


OWN, CLAIM = "Is the recipe's own figure reproduced?", "Is the claim reproduced?"
TWO_CLASSES = FACTS | {
    "majority": {"class": "ham", "accuracy": 80.0, "counts": [800, 200]},
    "suitable_metric": "auc",
}


@pytest.mark.parametrize(
    ("metric", "score", "words", "is_beaten"),
    [
        ("auto", 60, "scores 50.00% in ROC-AUC", True),  # though below the majority's accuracy
        ("auc", 53, "up to 53.76% is within chance", False),
        ("macro-f1", 60, "scores 44.44% in macro-F1", True),
        ("macro-f1", 44, "scores 44.44% in macro-F1", False),
        ("micro-f1", 81, "up to 82.10% is within chance", False),
    ],
)
def test_the_baseline_is_in_the_runs_metric(metric, score, words, is_beaten):
    stored = results(score + NOISE, recipe=paper(f"metric={metric}"), data=TWO_CLASSES)
    answers, readme = report(stored)
    assert words in " ".join(answers.values())
    assert ("not beat" not in readme) == is_beaten


def test_the_papers_accuracy_gives_no_verdict_on_another_metric():
    answers, readme = report(results(83 + NOISE, recipe=paper("metric=auc"), data=TWO_CLASSES))
    assert answers[REPRODUCED].startswith("No verdict.")
    assert "83.00 ± 0.26% in ROC-AUC over 6 seeds (no verdict: the figure is in accuracy)" in readme


def test_scores_in_two_metrics_are_never_paired():
    auc = results(90 + NOISE, recipe=paper("metric=auc"))
    readme = report(together(results(83 + NOISE, data=TWO_CLASSES), auc))[1]
    assert "## Accuracy" in readme
    assert "## ROC-AUC" in readme
    assert "Paired differences" not in readme


def test_the_validation_score_is_shown_where_every_run_has_it():
    stored = results(83 + NOISE, run={"val_score": 81.25})
    assert "| 81.25 |" in report(stored)[1]
    next(iter(stored.runs.values())).scores.val_score = None
    assert "| Validation |" not in report(stored)[1]


def test_several_splits_change_what_the_intervals_cover():
    readme = report(results(83 + NOISE, data=FACTS | {"split": "given", "splits": 10}))[1]
    assert "choice among these splits" in readme
    assert "adds a standard error" not in readme


@pytest.mark.parametrize("recipe", [paper(), load_recipe("v2"), paper("metric=auc")])
@pytest.mark.parametrize(("claim", "lead"), [("83.2,0.4,10", "Yes."), ("86,0.4,10", "No.")])
def test_a_claim_gets_a_verdict_for_any_operator_and_metric(recipe, claim, lead):
    stored = results(83 + NOISE, recipe=recipe, data=TWO_CLASSES, claim=parse_claim(claim))
    answers, _ = report(stored)
    assert answers[CLAIM].startswith(lead)
    assert REPRODUCED not in answers


@pytest.mark.parametrize(
    "claim", ["84.1", "84,1,2,3", "0.84,0.01,5", "84,-1,5", "84,1,0", "nan,1,3"]
)
def test_a_claim_that_is_no_figure_is_refused(claim):
    with pytest.raises(InputError, match="MEAN,SD,RUNS"):
        parse_claim(claim)


@pytest.mark.parametrize(
    ("score", "lead"),
    [
        (81.7, "Yes."),
        (80.1, "Not settled."),  # the interval is beyond the margin, but one lucky run could be
        (78.0, "No."),
    ],
)
def test_a_bare_mean_gives_only_a_cautious_verdict(score, lead):
    answers, readme = report(results(score + NOISE, recipe=load_recipe("gcn")))
    assert answers[OWN].startswith(f"{lead} gcn's own figure is 81.5%, with no spread.")
    assert readme.startswith("# gcn on ")
    assert REPRODUCED not in answers


def test_a_claim_that_no_result_could_reproduce_says_so():
    answers, _ = report(results(83 + NOISE, claim=parse_claim("83,2,3")))
    assert "inconclusive: the figure is less certain than the margin" in answers[CLAIM]


def test_a_recipes_figure_holds_on_a_users_data_and_in_its_metric(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('extends = "paper"\n[published]\nown = { mean = 90.0, sd = 0.3, runs = 5 }')

    def answer(*changes):
        recipe = load_recipe(str(file), "own", changes)
        return report(results(90 + NOISE, recipe=recipe, data=TWO_CLASSES, paper=None))[0][OWN]

    assert answer().startswith("Yes.")
    assert "no verdict: the figure is in ROC-AUC" in answer("metric=accuracy")
