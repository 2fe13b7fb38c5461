"""Text columns of nodes.csv: categories become one-hot, and nothing else does."""

import csv

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from harness.data import limits
from harness.data.load import load_dataset
from harness.errors import InputError

N = 24


def cycle(*values):
    return [values[node % len(values)] for node in range(N)]


NODES = pd.DataFrame(
    {
        "id": [f"n{node}" for node in range(N)],
        "colour": cycle(None, "red", "green", "blue, dark"),
        "label": cycle("p", "q", "r"),
        "size": cycle(0.5, 1.5, -2, 4, 7),
    }
)


@pytest.fixture
def read(tmp_path):
    def read(nodes=NODES, **options):
        text = nodes if isinstance(nodes, str) else nodes.to_csv(index=False)
        (tmp_path / "nodes.csv").write_text(text, encoding="utf-8")
        (tmp_path / "edges.csv").write_text("source,target\nn0,n1\nn2,n23\n")
        return load_dataset(tmp_path, **options)[0]

    return read


@pytest.mark.parametrize("nodes", [NODES, NODES.drop(columns="size")], ids=["mixed", "only text"])
def test_categories_are_encoded_as_pandas_does_and_named(nodes, read):
    data = read("My nodes\n" + nodes.to_csv(index=False))
    assert data.fingerprint == read(pd.get_dummies(nodes, columns=["colour"])).fingerprint
    assert data.facts()["one_hot"] == {"colour": ["blue, dark", "green", "red"]}


@pytest.mark.parametrize("missing", ["NA", "#N/A", "nan", "?", " "])
def test_a_missing_category_has_no_column(missing, read):
    assert read(NODES.fillna(missing)).fingerprint == read().fingerprint


@pytest.mark.parametrize(
    "names",
    [
        ("AS", "EU", "NA"),
        ("", "Asia", "NA"),
        ("mild", "none"),
        ("+", "-"),
        ("no", "yes"),
        ("18-25", "26-35", "65+"),
        ("1st", "2nd", "3rd"),
        ("<=50K", ">50K"),
        ("Q1", "Q2"),
        ("bus", "car", "train"),
    ],
    ids=str,
)
def test_these_are_categories(names, read):
    assert read(NODES.assign(colour=cycle(*names))).one_hot["colour"] == list(filter(None, names))


@pytest.mark.parametrize("row", [0, 9])
@pytest.mark.parametrize("stray", ["l.5", "unknown", "none", "3 kg", "ture"])
@pytest.mark.parametrize("values", [(1, 2), (True, False)], ids=str)
def test_a_stray_word_among_numbers_is_refused(row, stray, values, read):
    cells = cycle(*values)
    cells[row] = stray
    with pytest.raises(InputError, match=f"line {row + 2}: the feature 'size' is '{stray}', not a"):
        read(NODES.assign(size=cells))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (("low", "high", "high", 3), "line 5: .* '3', a number among names"),
        (("red", "blue", "Red"), "line 4: .* 'Red', which is nearly 'red'"),
        (("Joe's", "Ann's", "Joe\u2019s"), "line 4: .* which is nearly"),
        (("red", "blue", "#REF!"), "line 4: .* a spreadsheet's error"),
        *[
            ((form.format(1), form.format(2)), "line 2: .* leave out units and grouping")
            for form in ("{} kg", "${}", "{}%", "{} 000", "1,00{}.5", "EUR {}", "({})", "'{}")
        ],
        *[
            ((form.format(1), form.format(2)), "line 2: .* a date or time")
            for form in ("2024-01-0{}", "{}/3/24", "{} Mar 2024", "March {}, 2024", "{}:30")
        ],
    ],
    ids=str,
)
def test_text_that_is_no_category_is_refused(values, message, read):
    with pytest.raises(InputError, match=message):
        read(NODES.assign(other=cycle(*values)))


@pytest.mark.parametrize(
    "cells",
    [
        [f"user {node}" for node in range(N)],
        [*(f"title {node}" for node in range(N - 1)), "1984"],
        ["check this", *[""] * (N - 1)],
        cycle("it was the best of times, it was", "the worst of times,\nit was the age"),
    ],
    ids=["names", "titles", "a note", "sentences"],
)
def test_identifiers_and_free_text_are_left_out_and_named(cells, read):
    data = read(NODES.assign(other=cells))
    assert data.fingerprint == read().fingerprint
    assert data.unused == ["the identifiers or free text in the column 'other' of nodes.csv"]
    with pytest.raises(InputError, match=r"no feature columns; .* the column 'other'"):
        read(NODES[["id", "label"]].assign(other=cells))


@pytest.mark.parametrize(
    "column",
    [{"set": cycle("Train", "dev", "test")}, {"used_for_training": cycle("yes", "no")}],
    ids=lambda column: next(iter(column)),
)
def test_a_split_under_another_name_is_no_feature(column, read):
    with pytest.raises(InputError, match="looks like a split"):
        read(NODES.assign(**column))
    assert read(NODES.assign(**column), split="random").fingerprint == read().fingerprint


def test_one_word_throughout_is_no_feature(read):
    data = read(NODES.assign(status="checked"))
    assert data.fingerprint == read().fingerprint
    assert data.unused == ["the one value of the column 'status' of nodes.csv"]


def test_a_copy_of_the_labels_is_no_feature(read):
    data = read(NODES.assign(class_name=cycle("Pear", "Quince", "Rowan")))
    assert data.fingerprint == read().fingerprint
    assert data.unused == ["the labels over again in the column 'class_name' of nodes.csv"]
    assert "class" in read(NODES.assign(**{"class": cycle("first", "second")})).one_hot


def test_a_totals_row_adds_no_category(read):
    text = NODES.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    assert read(f"{text}Total,18,,{NODES['size'].sum()}\n").fingerprint == read().fingerprint


def test_many_categories_stay_sparse_and_within_the_limit(read, monkeypatch):
    nodes = NODES.assign(colour=cycle(*"abcdefghijkl"))
    features = read(nodes).features
    assert sparse.issparse(features)
    np.testing.assert_array_equal(features[:, 1:].toarray(), np.tile(np.eye(12), (2, 1)))
    monkeypatch.setitem(limits.LIMITS, "feature values", 100)
    with pytest.raises(InputError, match="312 feature values"):
        read(nodes)
