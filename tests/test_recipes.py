import pytest
import torch
from conftest import logits, settings, toy, weights
from torch.nn.functional import normalize
from torch_geometric.nn import GATv2Conv

from harness.adapters.loading import load_layer
from harness.errors import InputError
from harness.training.fast import fast_trainer
from harness.training.recipe import load_recipe
from harness.training.settings import Settings


@pytest.mark.parametrize("data", ["citeseer", "pubmed"])
@pytest.mark.parametrize(
    ("name", "rate"), [("pyg-example", 0.005), ("dgl-example", 0.005), ("blog", 0.01)]
)
def test_the_scripts_have_one_setting_for_all_data_sets(name, rate, data):
    found = load_recipe(name, data).settings
    assert (found.output_heads, found.learning_rate, found.weight_decay) == (1, rate, 5e-4)
    assert found == load_recipe(name, "cora").settings


def test_dgls_figures():
    figures = [load_recipe("dgl-example", data).published for data in ("citeseer", "pubmed")]
    assert [figure and figure.mean for figure in figures] == [71.0, 78.0]


@pytest.mark.parametrize("name", ["handwritten", "pyg", "dense"])
def test_gatv2_with_one_matrix_is_pygs(name):
    data, recipe = toy(), settings("v2-shared", layers=1)
    trainer = fast_trainer(load_layer(name), data, recipe, 0, torch.float64)
    (learned,) = weights(trainer)
    assert learned.keys() == {"weight", "att_source", "bias"}
    conv = GATv2Conv(20, 3, share_weights=True, bias=False).double()
    conv.lin_l.weight.data = learned["weight"].detach().flatten(1).T
    conv.att.data = learned["att_source"].detach()[None]
    nodes = data.split(0).train
    x = normalize(torch.tensor(data.features.toarray()).double(), p=1)
    ours, theirs = logits(trainer, nodes), conv(x, torch.tensor(data.edges))[nodes]
    (ours.sin().sum() + theirs.sin().sum()).backward()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(learned["weight"].grad.flatten(1).T, conv.lin_l.weight.grad)


def test_v2_has_two_matrices_also_where_it_was_stored_without_the_key():
    stored = Settings.model_validate(settings("v2").model_dump(exclude={"share_weights"}))
    assert stored == settings("v2") == settings("v2-shared", share_weights=False)
    assert "weight_target" in weights(fast_trainer(load_layer("dense"), toy(), stored, 0))[0]


@pytest.mark.parametrize(
    ("change", "spelled"),
    [
        ("learning_rate=.01", "learning_rate=0.01"),
        ("learning_rate = 5.E-3", "learning_rate=0.005"),
        ("weight_decay=0.", "weight_decay=0.0"),
        ("patience=08", "patience=8"),
        ("normalize_features=Standardize", "normalize_features=standardize"),
    ],
)
def test_values_as_people_type_them(change, spelled):
    assert load_recipe("paper", changes=[change, change]).changes == [spelled]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["learning_rate=0.1", "Learning-Rate=0.2"], "given twice, as 0.1 and as 0.2"),
        (["patience=5\nlayers=3"], "valid integer"),
        (["share_weights=true"], "needs attention = v2"),
        (["attention=gtav2"], "did you mean"),
        (["attention=mlp"], "attention_dropout = 0, as in the recipe mlp"),
        (['residual=["learned"]'], "one kind for each of 2 layers"),
        (["residual=learned", "per_head_dropout=true"], "a skip takes one input"),
        (["normalize_features=rows"], '"standardize" or "auto"'),
    ],
)
def test_a_change_that_would_be_lost_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_recipe("paper", changes=changes)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("patience = 5\nPatience = 6", "patience is given twice"),
        ("[published]\ncora = { mean = 80.0 }\npatience = 5", "keys go above the first table"),
    ],
)
def test_a_key_in_a_file_that_would_be_lost_is_refused(lines, message, tmp_path):
    (tmp_path / "mine.toml").write_text(f'extends = "paper"\n{lines}\n')
    with pytest.raises(InputError, match=message):
        load_recipe(str(tmp_path / "mine.toml"))
