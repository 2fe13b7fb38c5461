"""The commands, run as users run them."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from conftest import EXAMPLE_GRAPH, ROOT

from impls import BUILT_IN

QUICK = ("--dataset", EXAMPLE_GRAPH, "--set", "max_epochs=8", "--name", "s")
ACCURACY = (*QUICK, "--only", "accuracy")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.dgl
def test_a_whole_study_its_report_and_its_reuse(shell):
    output = shell("run", *QUICK, "--seeds", 2)
    assert "Yes. handwritten, pyg, dgl, dense and fused pass" in output
    assert output.endswith("Report: reports/s/README.md\n")
    first = shell.results("s")
    assert [row[:3] for row in first] == [(impl, seed, "ok") for impl in BUILT_IN for seed in "01"]
    assert len({row[1:] for row in first}) == 2  # in lockstep
    for text in ("Speed against stock PyG", "identical on 2 seeds", "Everything ran."):
        assert text in shell.report("s")
    stored = files(shell.folder / "results/s")
    assert not [name for name, text in stored.items() if str(ROOT).encode() in text]

    report = files(shell.folder / "reports/s")
    (shell.folder / "reports/s/README.md").unlink()
    shell("report", "s")
    assert files(shell.folder / "reports/s") == report

    assert "Reused 10 stored runs; 5 to train" in shell("run", *QUICK, "--seeds", 3, "--jobs", 1)
    assert set(first) < set(shell.results("s"))
    assert files(shell.folder / "results/s")["timing.jsonl"] == stored["timing.jsonl"]
    assert "No regression" in shell("compare", "s", "results/s/")


def test_without_data_or_network_it_goes_on_with_random_splits(shell):
    shell.env["XDG_CACHE_HOME"] = str(shell.folder / "cache")
    output = shell(
        "run", "--impl", "fused", "--seeds", 2, "--only", "accuracy", "--set", "max_epochs=3"
    )
    name = "cora-random-paper-max_epochs=3"
    assert output.startswith("The public split of Cora could not be had")
    assert shell.report(name).split("\n\n")[1].startswith("**Not the public split.**")
    assert "No verdict" in output
    assert "--split random" in shell.report(name)
    assert "--data-dir" in shell("run", "--split", "public", status=2)


def test_a_broken_dgl_is_not_run_and_the_others_go_on(shell):
    (shell.folder / "dgl.py").write_text("raise OSError('/opt/lib/libdgl.so: undefined symbol')")
    output = shell("run", *ACCURACY, "--seeds", 1)
    assert "Not run: dgl: DGL does not load (libdgl.so: undefined symbol); use Python" in output
    assert [row["status"] for row in shell.rows("s")] == ["ok", "ok", "not run", "ok", "ok"]
    shell("run", *ACCURACY, "--seeds", 1, "--impl", "dgl", "--impl", "fused", status=1)


def test_a_layer_never_runs_a_recipe_that_it_cannot_express(shell):
    recipes = ("--recipe", "official", "--recipe", "global", "--recipe", "v2")
    output = shell("run", *ACCURACY, *recipes, "--seeds", 1, "--train", "fastest")
    assert "official on pyg: it cannot express score_biases, value_dropout" in output
    assert "handwritten and dense under official: not trained" in output
    trained = [(row["recipe"], row["impl"]) for row in shell.rows("s") if row["status"] == "ok"]
    assert trained == [("official", "fused"), ("global", "dense"), ("v2", "fused")]


def test_a_users_layer_and_edits_to_its_helper(shell):
    (shell.folder / "helper.py").write_text("SIGN = 1")
    spec = shell.write_layer("import helper\nprint('noise')\nx = x * helper.SIGN")
    command = (
        "run",
        *ACCURACY,
        "--only",
        "agreement",
        "--seeds",
        2,
        "--impl",
        spec,
        "--impl",
        "fused",
    )
    output = shell(*command)
    assert "can opt in to the shortcuts" in output
    assert "noise" not in output
    assert len({row[1:] for row in shell.results("s")}) == 2

    (shell.folder / "helper.py").write_text("SIGN = -1")
    output = shell(*command, status=1)
    assert "Reused 2 stored runs; 2 to train. 2 other stored runs are kept" in output
    assert "No. mine.py:layer fails the probes rung" in shell.report("s")
    assert len((shell.folder / "results/s/runs.jsonl").read_text().splitlines()) == 6


def test_explain_finds_the_key_that_matters(shell, planetoid):
    (shell.folder / "mine.toml").write_text(
        'extends = "paper"\nlearning_rate = 1e-5\noutput_bias = false'
    )
    output = shell(
        "explain",
        "--recipe",
        "mine.toml",
        "--seeds",
        6,
        "--set",
        "max_epochs=15",
        "--name",
        "s",
        "--data-dir",
        planetoid,
    )
    assert "output_bias: false in mine, true in paper" in output
    assert "What matters is learning_rate. Taken alone from mine, it moves paper by -" in output
    assert len(shell.rows("s")) == 6 * 6
    assert len((shell.folder / "results/s/runs.jsonl").read_text().splitlines()) == 6 * 4


def test_attention_sums_to_one_at_each_node(shell):
    shell("attention", *QUICK, "--node", "007")
    table = pd.read_csv(
        shell.folder / "reports/s/attention.csv", dtype={"source": str, "target": str}
    )
    sums = table.groupby(["layer", "head", "target"]).weight.sum()
    assert sums.tolist() == pytest.approx([1] * 90 * 9, abs=1e-5)
    assert "majority-class baseline" in shell.report("s")
    assert len(table.query("source == '007' and target == '007'")) == 9


def test_check_gives_json(shell):
    found = json.loads(shell("check", shell.write_layer("print('noise')"), "--json"))
    assert found["passed"]
    assert found["conventions"]["A repeated edge"] == "counts twice"
    found = json.loads(shell("check", "fault:no-maximum", "--json", status=1))
    assert (found["fault"]["name"], found["counterexample"]["actual"]) == (
        "no-maximum",
        ["NaN"] * 2,
    )


@pytest.mark.parametrize(
    ("line", "finding"),
    [
        ("while True: pass", "no answer within"),
        ("import ctypes; ctypes.string_at(0)", "died of SIGSEGV"),
    ],
)
def test_check_points_to_the_line_that_hangs_or_crashes(line, finding, shell):
    output = shell("check", shell.write_layer(line), "--timeout", 2, status=1)
    assert finding in output
    assert f"(mine.py, line 10: {line})" in output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check missing.py:layer", "does not exist"),
        ("check broken.py:layer", "broken.py, line 2"),
        ("check empty.py:layer", "there is none to choose from"),
        ("run --split random --impl unfit.py:layer", "but this one takes (x, edge_index)"),
        ("check fault:no-maximun", "did you mean no-maximum"),
        ("check fused --device cuda:99", "finds no such device"),
        ("run --impl pgy", "did you mean pyg"),
        ("run --set patients=3", "did you mean patience"),
        ("run --recipe offical", "did you mean official"),
        ("run --dataset citseer", "did you mean citeseer"),
        ("run --name ../outside", "cannot name a study"),
        ("run --data-dir nowhere", "does not exist"),
        ("run --split random --device cuda:99", "finds no such device"),
        ("explain --recipe paper", "no gap to explain"),
        ("report nothing", "there is no study nothing"),
    ],
)
def test_bad_input_gets_one_plain_message(command, message, shell):
    (shell.folder / "broken.py").write_text("def layer(x, graph, params): ...\n1 / 0")
    (shell.folder / "empty.py").touch()
    (shell.folder / "unfit.py").write_text("def layer(x, edge_index): return x")
    last = shell(*command.split(), status=2).splitlines()[-1]
    assert last.startswith("Error: ")
    assert message in last


@pytest.mark.parametrize(
    "command",
    ["run --help", "run --seeds 0", "run --set x=1", "check --help", "report reference-cora"],
)
def test_it_answers_without_torch(command, shell):
    (shell.folder / "results").symlink_to(ROOT / "results")
    name, *arguments = command.split()
    call = [sys.executable, "-X", "importtime", "-m", f"harness.{name}", *arguments]
    imports = subprocess.run(
        call, cwd=shell.folder, env=shell.env, capture_output=True, text=True
    ).stderr
    modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in modules
    assert "torch" not in modules
