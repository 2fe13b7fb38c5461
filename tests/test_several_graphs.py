"""Users' data of several graphs, or of several labels a node."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Batch, Data, InMemoryDataset

from harness.data.load import load_dataset
from harness.errors import InputError
from harness.training.recipe import load_recipe

SIZES = [9, 12, 7, 10, 2, 11, 8]
PART_OF_GRAPH = np.array(["train"] * 5 + ["val", "test"])
GRAPH_OF_NODE = np.repeat(np.arange(len(SIZES)), SIZES)
PARTS = ("train", "val", "test")


def graph(size, seed, multi_label=True):
    rng = np.random.default_rng(seed)
    y = (rng.random((size, 4)) < 0.5) * 1.0 if multi_label else rng.permutation(size) % 3
    path = np.stack([np.arange(size - 1), np.arange(1, size)])
    arrays = {"x": rng.normal(size=(size, 5)), "y": y, "edge_index": path}
    return Data(**{key: torch.as_tensor(value) for key, value in arrays.items()})


def graphs(multi_label=True):
    return [graph(size, seed, multi_label) for seed, size in enumerate(SIZES)]


def each_with(attributes):
    """`attributes` takes a graph's size and its part."""
    return [
        data.update(attributes(size, str(part)))
        for data, size, part in zip(graphs(), SIZES, PART_OF_GRAPH, strict=True)
    ]


def with_change(number, **changes):
    every = graphs()
    every[number].update(changes)
    return every


def as_data_set(every):
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(every)
    return dataset


def as_parts(every):
    return {"test": every[6], "valid": every[5:6], "train": as_data_set(every[:5])}


def union(every=None):
    batch = Batch.from_data_list(every or graphs())
    return {key: batch[key].numpy() for key in ("x", "y", "edge_index")}


def load(source, **options):
    return load_dataset(source, **options)[0]


@pytest.fixture
def read(tmp_path):
    def read(**arrays):
        np.savez(tmp_path / "g.npz", **union() | arrays)
        return load(tmp_path / "g.npz")

    return read


@pytest.mark.parametrize(
    "hold",
    [
        list,
        tuple,
        as_data_set,
        Batch.from_data_list,
        lambda every: as_data_set(every[:3]) + as_data_set(every[3:]),
        lambda every: [Batch.from_data_list(every[:4]), *every[4:]],
        lambda every: [data.update({"graph_id": 7}) for data in every],
        lambda every: [every[0].update({"x": every[0].x.to_sparse()}), *every[1:]],
    ],
)
def test_every_holder_gives_the_union(hold, read):
    data = load(hold(graphs()))
    assert data.fingerprint == read(graph_id=GRAPH_OF_NODE).fingerprint != read().fingerprint
    np.testing.assert_array_equal(data.graphs, GRAPH_OF_NODE)
    np.testing.assert_array_equal(data.labels, union()["y"])
    assert (data.is_multi_label, data.num_classes, data.suitable_metric) == (True, 4, "micro-f1")


@pytest.mark.parametrize(
    ("key", "ids"),
    [
        ("batch", [5, -3, 10**12, 0, 2, 1, 4]),
        ("Graph", list("gfedcba")),
        ("graph_ids", np.arange(7.0)),
    ],
)
def test_the_spelling_of_graph_ids_does_not_matter(key, ids, read):
    data = read(**{key: np.array(ids)[GRAPH_OF_NODE]})
    assert (data.fingerprint, data.unused) == (load(graphs()).fingerprint, [])


def test_the_nodes_of_a_graph_may_lie_apart(read):
    order, whole = np.random.default_rng(0).permutation(sum(SIZES)), union()
    ids = GRAPH_OF_NODE[order]
    edges = order.argsort()[whole["edge_index"]]
    data = read(x=whole["x"][order], y=whole["y"][order], edge_index=edges, graph_id=ids)
    for nodes in data.split(3):
        assert len(nodes) == np.isin(ids, ids[nodes]).sum()


@pytest.fixture
def read_table(tmp_path):
    def read_table(columns):
        whole = union()
        nodes = pd.DataFrame(whole["x"]).add_prefix("f").assign(**columns)
        nodes.to_csv(tmp_path / "nodes.csv", index_label="id")
        edges = pd.DataFrame(whole["edge_index"].T, columns=["source", "target"])
        edges.to_csv(tmp_path / "edges.csv")
        return load(tmp_path)

    return read_table


CLASSES, LABELS = union(graphs(multi_label=False))["y"], union()["y"]


def test_a_table_may_have_graph_ids(read_table):
    found = read_table({"label": CLASSES, "Graph ID": GRAPH_OF_NODE})
    every = [one.update({"x": other.x}) for one, other in zip(graphs(False), graphs(), strict=True)]
    assert found.fingerprint == load(every).fingerprint


@pytest.mark.parametrize("spelling", [(0, 1), (0.0, 1.0), (False, True), ("No", "Yes")])
def test_a_table_may_have_a_column_for_each_label(spelling, read_table):
    cells = np.array(spelling)[LABELS.astype(int)]
    columns = dict(zip(["label_a", "Label b", "label.c", "label_d"], cells.T, strict=True))
    found = read_table(columns | {"graph_id": GRAPH_OF_NODE})
    assert found.fingerprint == load(graphs()).fingerprint
    assert found.class_names == ["a", "b", "c", "d"]


def test_one_hot_columns_are_named_classes(read_table):
    found = read_table(
        {f"label_{name}": (number == CLASSES) * 1 for number, name in enumerate("abc")}
    )
    assert [found.class_names[label] for label in found.labels] == ["abc"[n] for n in CLASSES]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": LABELS[:, 0], "label_b": LABELS[:, 1]}, "'label_b' .* a label or a feature"),
        ({"label": CLASSES, "label_b": np.where(CLASSES, "Yes", "No")}, "a label or a feature"),
        ({"label_a": LABELS[:, 0], "label_b": CLASSES}, r"line \d+: label_b is '2', not 0 or 1"),
        ({"label_a": LABELS[:, 0], "label_b": ""}, "line 2 is not one-hot or multi-label"),
        ({"label": np.array(["a", "b", "a|b"])[CLASSES]}, "'a.b' looks like a list"),
        ({"label": CLASSES, "graph": GRAPH_OF_NODE}, "'graph' .* looks like graph ids"),
        ({"label": GRAPH_OF_NODE % 2, "graph_id": GRAPH_OF_NODE}, "labels of whole graphs"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(columns, message, read_table):
    with pytest.raises(InputError, match=message):
        read_table(columns)


def test_a_batch_that_edges_cross_is_a_feature(read_table):
    assert read_table({"label": CLASSES, "batch": np.arange(sum(SIZES)) % 3}).features.shape[1] == 6


def test_own_graphs_train_without_dropout_and_keep_their_figure(tmp_path):
    (tmp_path / "r.toml").write_text('extends = "paper"\n[published]\nown = { mean = 50.0 }')
    table = load(graphs()).recipe_table
    recipe = load_recipe(str(tmp_path / "r.toml"), table)
    assert (recipe.settings.input_dropout, recipe.settings.metric) == (0, "auto")
    assert recipe.published.mean == 50
    assert load_recipe("paper", load(graphs()[1]).recipe_table).settings.input_dropout == 0.6


def overlapping(every):
    return {"train": every[:5], "val": every[5:6], "test": every[4:]}


def test_each_seed_draws_whole_graphs():
    data = load(graphs())
    drawn = [[set(GRAPH_OF_NODE[nodes]) for nodes in data.split(seed)] for seed in range(8)]
    assert all([len(part) for part in parts] == [5, 1, 1] for parts in drawn)
    assert len({min(test) for _, _, test in drawn}) > 1
    assert sorted(np.concatenate(data.split(0))) == list(range(sum(SIZES)))
    assert (data.split_name, data.facts()["graphs"]) == ("random", [5, 1, 1])


GIVEN_IN_OBJECTS = {
    "a dict": lambda: as_parts(graphs()),
    "a word": lambda: each_with(lambda _, part: {"split": part}),
    "words in a batch": lambda: Batch.from_data_list(GIVEN_IN_OBJECTS["a word"]()),
    "flags": lambda: each_with(lambda _, part: {f"is_{each}": each == part for each in PARTS}),
    "one mask": lambda: each_with(lambda n, part: {f"{part}_mask": torch.ones(n, dtype=bool)}),
    "indexes": lambda: each_with(
        lambda n, part: {f"{each}_idx": list(range(n * (each == part))) for each in PARTS}
    ),
}
GIVEN_IN_ARRAYS = {
    "node masks": {f"{part}_mask": PART_OF_GRAPH[GRAPH_OF_NODE] == part for part in PARTS},
    "graph masks": {f"{part}_mask": part == PART_OF_GRAPH for part in PARTS},
    "graph ids": {f"{part}_graphs": np.flatnonzero(part == PART_OF_GRAPH) for part in PARTS},
}


@pytest.mark.parametrize("form", [*GIVEN_IN_OBJECTS, *GIVEN_IN_ARRAYS])
def test_a_given_split_of_graphs_is_used(form, read):
    if form in GIVEN_IN_OBJECTS:
        data = load(GIVEN_IN_OBJECTS[form]())
        assert load(GIVEN_IN_OBJECTS[form](), split="random").split_name == "random"
    else:
        data = read(graph_id=GRAPH_OF_NODE, **GIVEN_IN_ARRAYS[form])
    expected = [np.flatnonzero(PART_OF_GRAPH[GRAPH_OF_NODE] == part).tolist() for part in PARTS]
    assert [nodes.tolist() for nodes in data.split(1)] == expected
    assert (data.split_name, data.unused) == ("given", [])


def test_masks_may_cut_through_each_graph():
    def thirds(size, _):
        return {f"{part}_mask": torch.arange(size) % 3 == at for at, part in enumerate(PARTS)}

    data = load(each_with(thirds))
    assert data.facts()["graphs"] == [7, 7, 6]
    assert all(map(len, data.within(20, 40).split(0)))


@pytest.mark.parametrize("missing", [np.nan, -1])
def test_unlabelled_nodes_of_a_graph_are_in_no_part(missing):
    every = graphs()
    every[0].y[2], every[0].y[3] = missing, 0
    for data in (load(every), load(as_parts(every))):
        assert data.labels[2:4].tolist() == [[-1] * 4, [0] * 4]
        assert set(range(sum(SIZES))) - set(np.concatenate(data.split(0))) == {2}


@pytest.mark.parametrize("multi_label", [True, False])
@pytest.mark.parametrize(("hold", "seed"), [(as_parts, 0), (list, 0), (list, 1)])
def test_held_out_graphs_have_no_say_in_training(hold, seed, multi_label):
    def training_inputs(every):
        data = load(hold(every)).for_fitting(seed)
        train = data.split(0).train
        x = data.scaled_features(train, "auto")
        labels = data.labels[train] if multi_label or seed == 0 else None
        places = np.flatnonzero(np.isin(data.edges_with_loops, train).any(0))
        edges = np.vstack([places, data.edges_with_loops[:, places]])
        return sparse.issparse(x), x.tolist(), edges.tolist(), np.asarray(labels).tolist()

    plain, changed = graphs(multi_label), graphs(multi_label)
    for data in (*plain, *changed):
        data.x = (data.x > 0).float()  # indicators, which are scaled by rows
    _, val, test = load(hold(plain)).split(seed)
    for number in set(GRAPH_OF_NODE[[*val, *test]]):
        data = changed[number]
        data.x, data.edge_index = 100 * data.x - 7, data.edge_index[:, :1]
        data.y = 1 - data.y if multi_label else (data.y + 1) % 3
    assert training_inputs(changed) == training_inputs(plain)


def test_columns_are_standardised_by_the_training_graphs_of_each_seed():
    data = load(graphs())
    for seed in range(3):
        x = data.for_fitting(seed).scaled_features(data.split(seed).train, "standardize")
        np.testing.assert_allclose([x.mean(0), x.std(0) - 1], 0, atol=1e-12)


@pytest.mark.parametrize(("nodes", "edges"), [(57, 1000), (30, 1000), (50, 24)])
def test_a_part_is_again_several_graphs(nodes, edges):
    data = load(as_parts(graphs()))
    part = data.within(nodes, edges)
    assert part.num_nodes <= nodes
    assert 0 < part.edges.shape[1] <= edges
    assert part.facts()["graphs"] == [4, 1, 1]
    assert np.array_equal(*part.graphs[part.edges])
    in_whole = [data.features.tolist().index(row) for row in part.features.tolist()]
    np.testing.assert_array_equal(part.labels, data.labels[in_whole])
    np.testing.assert_array_equal(
        part.for_fitting(0).scaled_features(np.arange(part.num_nodes), "auto"),
        data.scaled_features(in_whole, "auto"),
    )
    if nodes == 57:
        assert np.bincount(part.graphs).tolist() == [9, 12, 7, 10, 11, 8]


def test_a_part_takes_as_many_small_graphs_as_fit():
    part = load([graph(5, seed) for seed in range(40)]).within(103, 1000)
    assert (part.num_nodes, part.facts()["graphs"]) == (100, [18, 1, 1])


def test_one_graph_may_be_multi_label():
    data = load(graph(40, 0).update({"class_names": list("abcd")}))
    facts = data.facts()
    assert (facts["graphs"], facts["multi_label"], facts["split_sizes"]) == (None, True, [32, 4, 4])
    assert facts["class_names"] == list("abcd")
    assert facts["class_counts"] == graph(40, 0).y.sum(0).tolist()
    assert (data.for_fitting(0).labels[data.split(0).test] == -1).all()
    assert data.within(20, 100).labels.shape == (20, 4)
    thin = graph(40, 0).update({"y": graph(40, 0).y.to_sparse()})
    assert load(thin).fingerprint == data.fingerprint


def test_one_hot_rows_are_classes_whatever_a_test_node_has():
    every = graphs(multi_label=False)
    expected = load(as_parts(every)).fingerprint
    for data in every:
        data.y = torch.eye(3)[data.y]
    assert load(as_parts(every)).fingerprint == expected
    every[6].y[4] = 1
    with pytest.raises(InputError, match=r"test part: y\[4\] has several labels, but no training"):
        load(as_parts(every))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: graphs()[:2], "2 labelled graphs are too few"),
        (lambda: with_change(1, x=torch.ones(12, 6)), r"graph 1 .* \(12, 6\), but graph 0"),
        (lambda: with_change(1, y=torch.ones(12)), "as many labels"),
        (lambda: with_change(0, y=torch.ones(1, 4)), "labels of whole graphs"),
        (lambda: with_change(2, x=torch.ones(0, 5)), "graph 2 .* needs a node"),
        (lambda: with_change(4, edge_index=[[0], [2]]), "graph 4 .* nodes are 0 to 1"),
        (lambda: with_change(4, y=[[0] * 4, [1, np.nan, 0, 1]]), r"graph 4 .* y\[1\] is not one"),
        (lambda: with_change(3, split="train"), "graph 3 .* has a split, but graph 0"),
        (lambda: [graphs(), graphs(), graphs()], 'graph 0 .* is a list.*"train"'),
        (lambda: [*graphs(), "cora"], "graph 7 .* is a str, not a PyG Data$"),
        (lambda: {"train": graphs(), "test": graphs()}, "this one has 'train', 'test'"),
        (lambda: as_parts(graphs()) | {"valid": []}, "the val part holds 0 graphs"),
        (lambda: overlapping(graphs()), "graph 0 of the test part is also graph 4 of the train"),
        (lambda: overlapping(as_data_set(graphs())), "test part is also graph 4 of the train"),
    ],
)
def test_objects_that_do_not_fit_together_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        load(make())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"edge_index": [[8], [9]]}, "joins node 8 of graph 0 and node 9 of graph 1"),
        ({"graph_id": GRAPH_OF_NODE[1:]}, "a graph id for each node"),
        ({"graph_id": np.where(GRAPH_OF_NODE == 1, np.nan, 0)}, r"graph_id\[9\]: .* is missing"),
        ({"y": np.arange(7)}, "labels of whole graphs"),
        ({"train_idx": range(5), "val_idx": [5], "test_idx": [6]}, "seem to list graphs"),
        (GIVEN_IN_ARRAYS["graph ids"] | {"test_graphs": [7]}, "no node has the id 7"),
        (GIVEN_IN_ARRAYS["graph masks"] | {"graph_id": -GRAPH_OF_NODE}, "unsorted ids"),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(arrays, message, read):
    with pytest.raises(InputError, match=message):
        read(**{"graph_id": GRAPH_OF_NODE} | arrays)
