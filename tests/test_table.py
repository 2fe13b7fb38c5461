"""A table from start to finish, and what its report says of results that are made up."""

import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import FACTS, NOISE, results, together

from harness.frontend.launch import launch
from harness.reporting import statistics, writer
from harness.reporting.table import latex
from harness.reporting.table.ranking import short_names
from harness.study.records import pack
from harness.study.store import Store
from harness.table import TableOptions
from harness.training.recipe import load_recipe

MEAN_LAYER = """
import torch

class Mean(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        source, target = edge_index
        h = self.linear(x)
        return torch.zeros_like(h).index_add(0, target, h[source]) / target.bincount()[:, None]
"""
GIVEN = FACTS | {"split": "given"}


def save_graph(file, shuffle_test_labels):
    rng = np.random.default_rng(0)
    labels, part = np.arange(120) % 3, np.arange(120) // 40
    x = np.eye(3, 6)[labels] + rng.normal(size=(120, 6))
    edges = rng.integers(120, size=(2, 200))
    if shuffle_test_labels:
        labels[part == 2] = rng.permutation(labels[part == 2])
    masks = {f"{name}_mask": part == n for n, name in enumerate(("train", "val", "test"))}
    Path(file).parent.mkdir()
    np.savez(file, x=x, edge_index=edges, y=labels, **masks)
    return file


def run_table(**options):
    options = {"seeds": 2, "set": {"max_epochs": 8}, "jobs": 1, "name": "t"} | options
    launched = launch(TableOptions.parse(options).spec())
    runs, trials = (pd.read_csv(f"reports/t/{name}.csv") for name in ("runs", "trials"))
    return launched, runs, trials


def test_a_table_never_looks_at_test_labels_and_reuses_its_trials(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    graphs = [save_graph("a/g.npz", False), save_graph("b/g.npz", True)]
    launched, runs, trials = run_table(dataset=graphs, method=["gcn", "mlp"], trials=4)
    assert launched.passed
    assert not [name for name in trials if "test" in name]
    assert trials.groupby(["dataset", "method"]).chosen.sum().tolist() == [1] * 4

    def both(frame, columns):
        return [frame[frame.dataset == name][columns].values.tolist() for name in ("g", "g-2")]

    real, shuffled = both(trials, ["method", "changes", "val_score", "chosen"])
    assert real == shuffled
    real, shuffled = both(runs, ["method", "seed", "changes", "val_score"])
    assert real == shuffled
    real, shuffled = both(runs, ["test_score"])
    assert real != shuffled

    winners = trials.loc[trials.groupby(["dataset", "method"]).val_score.idxmax()]
    assert winners.chosen.all()
    assert set(runs.changes) == set(winners.changes)
    stored = Store("t").load()
    assert not {seed for _, seed in stored.trials} & {seed for _, seed in stored.runs}
    for name, content in writer.build(stored)[1].items():
        assert Path("reports/t", name).read_bytes() == content, name

    run_table(dataset=graphs, method=["gcn", "mlp"], trials=5)
    assert "Reused 48 stored trial fits; 12 to fit." in capsys.readouterr().out


def test_a_new_model_passes_and_a_trial_that_diverges_is_only_a_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MEAN_LAYER)
    Path("wild.toml").write_text('extends = "paper"\n[search]\nlearning_rate = [1e30]')
    graph = save_graph("a/g.npz", False)
    launched, runs, trials = run_table(
        dataset=graph, method="mine.py:Mean", recipe="wild.toml", trials=2
    )
    assert launched.passed
    assert trials.status.tolist() == ["ok", "diverged"]
    assert runs[["method", "status"]].values.tolist() == [["mine.py:Mean", "ok"]] * 2
    assert "1 of the trials of mine.py:Mean diverged" in launched.report.read_text()


def made_up(scores, **study):
    """An untuned table, whose baseline is its first method."""
    parts = []
    for name, values in scores.items():
        run = {"parameters": 9, "predictions": pack(np.arange(50) % (3 + len(parts)))}
        recipe = load_recipe("gcn" if name == "gcn" else "v2")
        part = results(values, name, recipe=recipe, run=run, passes=name != "broken")
        part.study.arms[0].method = name
        parts.append(part)
    stored = together(*parts)
    fields = {"kind": "table", "baseline": next(iter(scores)), "data": GIVEN} | study
    stored.study = stored.study.model_copy(update=fields)
    return stored


@pytest.fixture
def report(monkeypatch):
    monkeypatch.setattr("harness.reporting.plots.image", lambda *_: b"")

    def build(stored):
        page, files = writer.build(stored)
        return page.answers, " ".join(files["README.md"].decode().split()), files

    return build


def test_only_what_cannot_be_told_from_the_best_is_bold(report):
    # By themselves, the intervals of `close` and `best` overlap; paired, they are far apart.
    scores = {"best": 83 + NOISE, "noisy": 82.8 - NOISE, "close": 82.8 + NOISE}
    answers, readme, files = report(made_up(scores))
    assert "| best | **83.00 ± 0.26** | | noisy | **82.80 ± 0.26** | | close | 82.80 ±" in readme
    assert answers["Which is best?"].endswith("but cannot be told from noisy.")
    real = answers["Is the difference real?"]
    assert "close (-0.20) is significantly worse; noisy (-0.20) is not significantly" in real
    assert "For close, other test nodes could give another answer." in real
    assert files["table.tex"].count(rb"\textbf") == 2


def test_a_difference_that_holms_correction_removes_is_not_real(report):
    alone = {"base": 80 + NOISE, "other": 80.3 + 2 * NOISE}
    many = alone | {f"like{n}": 80 - NOISE for n in range(3)}
    found = [report(made_up(scores))[0]["Is the difference real?"] for scores in (alone, many)]
    assert ["is significantly better" in answer for answer in found] == [True, False]


def test_one_seed_marks_no_winner(report):
    answers, readme, _ = report(made_up({"a": [83.0], "b": [70.0]}))
    assert "**83" not in readme
    assert "too few seeds" in answers["Which is best?"]


def test_an_untuned_result_stands_beside_its_published_figure(report):
    readme = report(made_up({"gcn": 81.4 + NOISE}))[1]
    assert "| gcn | 81.5 | 81.40 ± 0.26 | -0.10 (-0.31 to +0.11) | reproduced" in readme


def test_a_failed_check_and_missing_seeds_show_in_the_table(report):
    answers, readme, files = report(made_up({"a": [*80 + NOISE[:5], None], "broken": 90 + NOISE}))
    assert "(5 of 6 seeds)" in readme
    assert b"(fails its checks)" in files["table.tex"]
    assert "broken (which fails its checks) has the highest" in answers["Which is best?"]
    assert pd.read_csv(io.BytesIO(files["trials.csv"])).empty


def test_a_librarys_class_has_a_short_name_where_that_is_clear():
    methods = ["pyg.nn:SAGE", "pyg.nn:GAT", "dgl.nn:GAT", "mine.py:layer", "gat"]
    assert list(short_names(methods).values()) == ["SAGE", *methods[1:]]


@given(st.integers(0, 1000))
def test_the_test_set_error_bounds_that_of_any_labels(seed):
    rng = np.random.default_rng(seed)
    ours, theirs, labels = rng.integers(3, size=(4, 30)), *rng.integers(3, size=(2, 4, 30))
    gains = (ours == labels[0]).mean(0) - (theirs == labels[0]).mean(0)
    assert statistics.paired_sampling_error(ours, theirs) >= 100 * gains.std() / 30**0.5
    assert statistics.paired_sampling_error(ours, ours) == 0


def test_users_names_stay_text_in_latex():
    assert latex.text("a_b & 5% \\x{}") == r"a\_b \& 5\% \textbackslash{}x\{\}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("file", ["table.tex", "paper.tex"])
def test_the_table_compiles_alone_and_in_a_paper(file, report, tmp_path):
    scores = {"[x]_$#%&~^\\bad{": 83 + NOISE, "*<é|α`图>": 80 + NOISE}  # noqa: RUF001
    (tmp_path / "table.tex").write_bytes(report(made_up(scores))[2]["table.tex"])
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", file]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-800:]
