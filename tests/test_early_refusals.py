"""What cannot work is refused once, before the data is read or anything trains."""

from pathlib import Path

import pytest
from studies import study

from harness.attention import AttentionOptions
from harness.errors import InputError
from harness.explain import ExplainOptions
from harness.faults import FaultsOptions
from harness.run import RunOptions
from harness.table import TableOptions


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "given", "message"),
    [
        (RunOptions, {"set": "lr=1"}, "unknown recipe key 'lr'"),
        (RunOptions, {"recipe": "papr"}, "no recipe or file papr"),
        (ExplainOptions, {"recipe": "papr"}, "no recipe or file papr"),
        (FaultsOptions, {"set": "layers=many"}, "layers = 'many'"),
        (AttentionOptions, {"recipe": "papr"}, "no recipe or file papr"),
        (TableOptions, {"set": "lr=1"}, "unknown recipe key 'lr'"),
    ],
)
def test_a_mistyped_recipe_is_refused_before_the_data_is_read(command, given, message):
    with pytest.raises(InputError, match=message):
        command(dataset="missing.npz", **given).execute()


def test_a_class_that_cannot_be_stacked_is_refused_before_any_run():
    with pytest.raises(InputError, match=r"cannot be trained: .*always takes 7 columns"):
        study("styles:Plain(7, 4)")
    assert not Path("results/s/runs.jsonl").exists()


def test_a_class_that_cannot_be_stacked_is_still_checked():
    assert study("styles:Plain(7, 4)", stages=["agreement"]).agreements


def test_a_class_is_given_its_cost_but_no_advice_that_only_a_function_can_take(capsys):
    study("styles:Plain")
    said = "".join(capsys.readouterr())
    assert "s an epoch" in said
    assert "shortcuts" not in said


def test_a_nickname_under_search_is_answered_with_its_key():
    Path("mine.toml").write_text('extends = "paper"\n[search]\nlr = [0.1, 0.01]')
    with pytest.raises(InputError, match="did you mean learning_rate"):
        TableOptions(dataset="missing.npz", method="mine.toml").execute()
