"""Statistics, and what reports and comparisons say, on stored results made up for the purpose."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from conftest import toy
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats

from harness.agreement.findings import Findings, Rung
from harness.reporting import agreement, markdown, statistics, writer
from harness.reporting.attention_page import relative_entropy
from harness.reporting.comparison import Comparison
from harness.reporting.samples import samples
from harness.reporting.statistics import Summary
from harness.study.records import Agreement, Arm, Provenance, Run, Scores, Study, Timing, pack
from harness.study.store import Results
from harness.timing.plan import Measurement
from harness.training.recipe import load_recipe

PAPER = Summary(83.0, 0.7, 100)
NOISE = np.array([0.3, -0.2, 0.1, -0.4, 0.2, 0.0])


@pytest.mark.parametrize(
    ("ours", "low", "high", "verdict"),
    [
        ((83.2, 0.6, 10), -0.161, 0.561, "reproduced"),
        ((82.3, 0.9, 10), -1.231, -0.169, "inconclusive"),
        ((81.0, 0.7, 10), -2.417, -1.583, "differs"),
    ],
)
def test_verdicts(ours, low, high, verdict):
    found, gap = statistics.equivalence(Summary(*ours), PAPER, 1.0)
    assert (found, gap.low, gap.high) == (
        verdict,
        pytest.approx(low, abs=1e-3),
        pytest.approx(high, abs=1e-3),
    )


@given(st.floats(80, 86), st.floats(0.1, 2), st.integers(2, 200))
def test_reproduced_means_both_one_sided_tests_reject(mean, sd, n):
    def p(shift, side):
        return stats.ttest_ind_from_stats(
            mean + shift, sd, n, *PAPER, equal_var=False, alternative=side
        ).pvalue

    verdict, _ = statistics.equivalence(Summary(mean, sd, n), PAPER, 1.0)
    assert (verdict == "reproduced") == (max(p(1, "greater"), p(-1, "less")) < 0.05)


def test_seeds_needed_is_the_fewest():
    needed = statistics.seeds_needed(Summary(82.3, 0.9, 10), PAPER, 1.0)
    verdicts = [
        statistics.equivalence(Summary(82.3, 0.9, n), PAPER, 1.0)[0] for n in (needed - 1, needed)
    ]
    assert verdicts == ["inconclusive", "reproduced"]
    assert statistics.seeds_needed(Summary(82.05, 0.9, 10), PAPER, 1.0) is None


def test_small_statistics():
    assert statistics.holm([0.04, 0.01, 0.03, math.nan]) == pytest.approx([0.09, 0.04, 0.09, 1])
    assert statistics.estimate([1, 2, 3]) == pytest.approx((2, -0.4841, 4.4841, 0.0742), abs=1e-4)
    assert statistics.paired_ratio([2, 4, 8], [1, 2, 4])[:3] == pytest.approx((2, 2, 2))
    assert statistics.sampling_error(83, 1000) == pytest.approx(1.19, abs=0.01)
    weights = np.array([[0.5, 1], [0.5, 0], [1, 1]])
    assert relative_entropy(np.array([0, 0, 1]), weights).tolist() == [[1, 0]]


@given(st.text("ab_*`[]()<>|\\#&!~$-+.:1 \n", min_size=1).filter(str.strip))
def test_users_text_stays_text_in_a_table(name):
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(markdown.table([["h"], [name]]))
    )
    cell = [token for token in tokens if token.type == "inline"][1]
    assert {child.type for child in cell.children} == {"text"}
    assert "".join(child.content for child in cell.children) == " ".join(name.split())


def results(accuracies, impl="pyg", seconds=1.0, machine="m", passes=True, **study):
    """A study of one arm; None stands for a run that failed."""
    recipe, origin = (
        load_recipe("paper"),
        Provenance(versions={"torch": "2"}, cpu="a CPU", machine=machine),
    )
    curves = {
        "curve_stride": 1,
        "val_accuracy": [1],
        "val_loss": [1],
        "predictions": pack(np.zeros(3)),
    }
    runs = {}
    for seed, accuracy in enumerate(accuracies):
        scores = accuracy and Scores(
            test_accuracy=accuracy, epochs=1, kept_epoch=0, train_seconds=1, **curves
        )
        status = "ok" if scores else "timeout"
        runs["k", seed] = Run(
            key="k",
            status=status,
            provenance=origin,
            impl=impl,
            recipe=recipe,
            seed=seed,
            scores=scores,
        )
    findings = Findings(
        rungs=[Rung(name="outputs", status="passed" if passes else "failed", detail="off")]
    )
    rounds = [[seconds * (1 + noise / 20)] for noise in NOISE]
    timing = Timing(
        key="t",
        provenance=origin,
        measurements=[Measurement(impl=impl, measure="epoch", samples=rounds)],
    )
    fields = {
        "name": "s",
        "command": "c",
        "data": toy().facts() | {"split_sizes": [140, 500, 1000]},
        "paper": recipe.published,
        "seeds": len(runs),
    }
    arms = [Arm(impl=impl, recipe=recipe, key="k", agreement_key="a")]
    return Results(
        Study(**fields | study, arms=arms, timing_keys={"paper": "t"}, stages=["accuracy"]),
        runs,
        {"a": Agreement(key="a", provenance=origin, impl=impl, recipe="paper", findings=findings)},
        {"t": timing},
    )


@pytest.mark.parametrize(
    ("stored", "start", "words"),
    [
        (results(83 + NOISE), "Yes.", "83.00 ± 0.26% over 6 seeds (reproduced)"),
        (results(80 + NOISE), "No.", "(differs)"),
        (results([83.0]), "No verdict.", "one run"),
        (results([*83 + NOISE, None]), "No verdict.", "6 seeds (1 missing)"),
        (results(83 + NOISE, paper=None), "No verdict:", "no figure for this data and split"),
    ],
)
def test_the_answer_on_reproduction(stored, start, words):
    answer = writer.build(stored)[0].answers["Is the paper reproduced?"]
    assert answer.startswith(start)
    assert words in answer


def test_a_failed_rung_leads_the_report():
    readme = writer.build(results([83.0], passes=False))[1]["README.md"].decode()
    assert readme.split("\n\n")[1].startswith(
        "**Do the layers agree?** No. pyg fails the outputs rung"
    )


def test_a_hostile_name_stays_text():
    name = "=1+1|<b>$\\frac$[x](y).py:f"
    files = writer.build(results(83 + NOISE, impl=name))[1]
    html = MarkdownIt("commonmark").enable("table").render(files["README.md"].decode())
    assert "<b>" not in html
    assert 'href="y"' not in html
    assert pd.read_csv(io.BytesIO(files["runs.csv"])).impl[0] == f"'{name}"


@pytest.mark.parametrize(
    ("after", "regression"),
    [
        (results(83 + NOISE), None),
        (results(82 + NOISE * 1.1), "pyg lost 1.00 points"),
        (results(82.8 + NOISE * 1.1), None),  # significant, but small
        (results(82 + NOISE * 20), None),  # large, but not significant
        (results([None, *83 + NOISE[1:]]), "fails on 1 of the seeds"),
        (results(83 + NOISE, passes=False), "fails the agreement ladder"),
        (results(83 + NOISE, seconds=2), "takes 2.00× as long"),
        (results(83 + NOISE, seconds=1.1), None),
        (results(83 + NOISE, seconds=2, machine="another"), None),
    ],
)
def test_what_counts_as_a_regression(after, regression):
    found = Comparison(results(83 + NOISE), after, 0.5, 25).regressions
    assert [regression in line for line in found] == [True] * bool(regression)


def test_a_chance_tie_between_few_seeds_is_no_regression():
    data = toy().facts() | {"split_sizes": [10, 10, 50]}  # a test node is worth two points
    before, after = results([80.0, 70.0], data=data), results([78.0, 68.0], data=data)
    assert not Comparison(before, after, 0.5, 25).regressions


def test_an_interval_of_accuracy_stays_in_range():
    assert samples(results([30.0, 90.0]))[0].mean[:3] == (60, 0, 100)


def test_a_comparison_shows_shared_seeds_and_names_what_is_left_out():
    before, after = results([80.0, 82.0]), results([80.0, 82.0, 10.0])
    after.study.arms.append(after.study.arms[0].model_copy(update={"impl": "dgl"}))
    text = Comparison(before, after, 0.5, 25).text()
    assert "| 2     | 81.00 ± 1.41 | 81.00 ± 1.41 | identical on 2 seeds" in text
    assert "Only in B, so not compared: dgl." in text


def test_different_data_is_not_paired():
    comparison = Comparison(
        results(83 + NOISE), results(70 + NOISE, data=toy(seed=1).facts()), 0.5, 25
    )
    assert "different data" in comparison.incomparable
    assert "B minus A" not in comparison.text()


@pytest.mark.parametrize(
    ("noted", "whom"), [("abcde", ""), ("abcd", "All but e: "), ("abc", "a, b and c: ")]
)
def test_a_remark_names_the_layers_that_it_holds_for(noted, whom):
    checked = {name: Findings(notes=["Noted."] * (name in noted)) for name in "abcde"}
    assert agreement.remarks(checked) == [f"{whom}Noted."]
