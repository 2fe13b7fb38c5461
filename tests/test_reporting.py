"""Statistics, and what reports say, on stored results made up for the purpose."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import NOISE, results
from markdown_it import MarkdownIt
from scipy import stats

from harness.agreement.findings import Findings
from harness.reporting import agreement, markdown, statistics, writer
from harness.reporting.attention_page import relative_entropy
from harness.reporting.samples import samples
from harness.reporting.statistics import Summary

PAPER = Summary(83.0, 0.7, 100)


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


def test_an_interval_of_accuracy_stays_in_range():
    assert samples(results([30.0, 90.0]))[0].mean[:3] == (60, 0, 100)


@pytest.mark.parametrize(
    ("noted", "whom"),
    [("abcde", ""), ("abcd", "All but e: "), ("abd", "a, b and d: "), ("abc", "Under paper: ")],
)
def test_a_remark_names_the_layers_that_it_holds_for(noted, whom):
    checked = {name: Findings(notes=["Noted."] * (name in noted)) for name in "abcde"}
    recipes = dict.fromkeys("abc", "paper") | dict.fromkeys("de", "uniform")
    assert agreement.remarks(checked, recipes) == [f"{whom}Noted."]
