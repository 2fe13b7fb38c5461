"""Which settings a table's methods are tried with. Nothing here trains."""

import pytest
from conftest import EXAMPLE_GRAPH

from harness.errors import InputError
from harness.table import TableOptions


def arms(*methods, **options):
    options = {"dataset": EXAMPLE_GRAPH, "method": methods} | options
    return {arm.method: arm for arm in TableOptions.parse(options).spec().arms}


def values(arm, key):
    """In the drawn trials."""
    return [getattr(recipe.settings, key) for recipe in arm.trials[1:]]


def recipe_file(folder, lines, name="mine"):
    file = folder / f"{name}.toml"
    file.write_text(f'extends = "paper"\n{lines}\n')
    return str(file)


def test_the_first_trial_is_the_published_recipe_and_more_trials_only_add():
    few, many = (arms("gcn", trials=count)["gcn"] for count in (4, 20))
    assert (few.trials[0].label, len(few.trials), len(many.trials)) == ("gcn", 4, 20)
    assert many.trials[:4] == few.trials
    assert not arms("gcn", trials=0)["gcn"].trials


def test_every_operator_gets_the_same_draws_widths_and_stopping():
    gat, gcn = arms("gat", "gcn").values()
    for key in ("learning_rate", "weight_decay", "input_dropout", "stop_on", "max_epochs"):
        assert values(gat, key) == values(gcn, key)
    assert [8 * each for each in values(gat, "hidden_features")] == values(gcn, "hidden_features")
    assert set(values(gcn, "hidden_features")) == {16, 32, 64, 128}
    assert set(values(gcn, "attention_dropout")) == {0}


def test_a_drawn_trial_has_a_cap_where_the_paper_has_none():
    gat = arms("gat", dataset="cora", split="random")["gat"]
    assert gat.trials[0].settings.max_epochs == 100_000
    assert set(values(gat, "max_epochs")) == {1000}


def test_a_pinned_key_holds_in_every_trial_and_shifts_no_other():
    pins = {"width": 32, "attention_dropout": 0.25, "max_epochs": 5000}
    free, pinned = arms("gat", "gcn"), arms("gat", "gcn", set=pins)
    for name, features, rate in (("gat", 4, 0.25), ("gcn", 32, 0)):
        settings = [recipe.settings for recipe in pinned[name].trials]
        found = {(s.hidden_features, s.attention_dropout, s.max_epochs) for s in settings}
        assert found == {(features, rate, 5000)}
        assert values(pinned[name], "hidden_dropout") == values(free[name], "hidden_dropout")
        assert "width" not in pinned[name].space


def test_a_control_without_attention_dropout_stays_one():
    (arm,) = arms("no-attention-dropout").values()
    assert set(values(arm, "attention_dropout")) == {0}


def test_a_recipes_search_table_replaces_the_space(tmp_path):
    search = '[search]\nlayers = { low = 1, high = 3 }\nnorm = ["none", "layer"]'
    (arm,) = arms(recipe_file(tmp_path, search)).values()
    assert set(values(arm, "layers")) == {1, 2, 3}
    assert set(values(arm, "norm")) == {"none", "layer"}
    assert set(values(arm, "learning_rate")) == {0.005}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learning_rat = [0.1]", "did you mean learning_rate"),
        ("patience = 5", "goes above the first table"),
        ("learning_rate = { low = 0, high = 1, log = true }", "above 0 if it is log"),
        ("dropout = [0.5, 1.5]", "less than 1"),
        ("width = [0.5]", "whole number"),
        ('metric = ["auc"]', "cannot be compared"),
    ],
)
def test_a_bad_space_is_refused_before_anything_trains(line, message, tmp_path):
    with pytest.raises(InputError, match=message):
        arms(recipe_file(tmp_path, f"[search]\n{line}"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gatv3"}, "did you mean gatv2"),
        ({"method": "missing.py:Layer"}, "does not exist"),
        ({"baseline": "dot"}, "not among the methods"),
        ({"set": {"attention": "v2"}}, "use --method"),
        ({"recipe": "blog"}, "for your own layers"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        arms(**options)


def test_all_methods_are_scored_in_the_baselines_metric():
    found = arms("gat", "tuned-gnn", baseline="tuned-gnn", trials=2)
    assert {r.settings.metric for arm in found.values() for r in arm.trials} == {"auc"}


def test_a_users_recipe_cannot_pass_for_an_operator(tmp_path):
    assert list(arms("gat", recipe_file(tmp_path, "", "gat"), "GAT")) == ["gat", "gat.toml"]
