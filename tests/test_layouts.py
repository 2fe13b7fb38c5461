"""One graph as PyG objects and as the files that papers publish."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT, SHARED
from scipy import sparse
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.io import read_npz

from harness.data.load import load_dataset
from harness.errors import InputError

N, SPLITS = 30, 4
RNG = np.random.default_rng(0)
X = (RNG.integers(1, 4, (N, 12)) * (RNG.random((N, 12)) < 0.15)).astype(np.float32)
Y = RNG.permutation(N) % 3
EDGES = np.stack([np.arange(N - 1), np.arange(1, N)])
ADJACENCY = sparse.csr_array((np.ones(N - 1), EDGES), (N, N))
ORDERS = np.array([RNG.permutation(N) for _ in range(SPLITS)])
INDEXES = dict(zip(["train", "val", "test"], np.split(ORDERS, [15, 18], axis=1), strict=True))
MASKS = {part: np.eye(N, dtype=bool)[nodes].any(1) for part, nodes in INDEXES.items()}
WORDS = np.select(list(MASKS.values()), list(MASKS), "")  # like each mask, [SPLITS, N]
GRAPH = {"x": X, "y": Y, "edge_index": EDGES}


@pytest.fixture
def read(tmp_path):
    def read(arrays, name="g", **options):
        np.savez(tmp_path / f"{name}.npz", **arrays)
        return load_dataset(tmp_path / f"{name}.npz", **options)[0]

    return read


@pytest.fixture
def graphs():
    if not (SHARED / "graphs/minesweeper.npz").exists():
        pytest.skip("the published graphs are not here")
    return SHARED / "graphs"


def csr(prefix, matrix):
    matrix = sparse.csr_array(matrix)
    return {prefix + key: getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}


def as_data(arrays=GRAPH, **changes):
    return Data(**{key: torch.as_tensor(value) for key, value in arrays.items()} | changes)


def as_data_set(*graphs):
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    return dataset


LAYOUTS = {
    "heterophilous-graphs": {"node_features": X, "node_labels": Y, "edges": EDGES.T},
    "wikipedia": {"features": X, "target": Y, "edges": EDGES.T},
    "edges in rows": GRAPH | {"edge_index": EDGES.T},
    "gnn-benchmark": csr("adj_", ADJACENCY) | csr("attr_", X) | {"labels": Y},
    "attr_matrix": csr("adj_", ADJACENCY) | {"attr_matrix": X} | csr("labels_", np.eye(3)[Y]),
    "dotted": csr("adj_matrix.", ADJACENCY) | csr("attr_matrix.", X) | {"labels": Y},
    "dense": {"adj": ADJACENCY.toarray(), "features": X, "labels": np.eye(3)[Y]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_one_graph(layout, read):
    data = read(LAYOUTS[layout], directed=True)
    assert data.fingerprint == read(GRAPH, directed=True).fingerprint
    assert sparse.issparse(data.features)
    assert data.unused == []


def test_the_fingerprint_of_a_stored_study_still_matches(read):
    masks = {f"{part}_mask": mask[0] for part, mask in MASKS.items()}
    assert read(GRAPH | masks).fingerprint == "fe3891ee25a772fa"


def test_pickles_and_weights_are_left_out_and_named(read):
    pickles = {"class_names": np.array(["a", "b", "c"], object), "metadata": np.array({})}
    data = read(LAYOUTS["gnn-benchmark"] | pickles | csr("adj_", 2 * ADJACENCY))
    assert data.fingerprint == read(GRAPH).fingerprint
    assert [phrase.split("'")[1] for phrase in data.unused] == ["adj", "class_names", "metadata"]


def test_classes_take_the_names_that_are_given(read):
    data = read(GRAPH | {"class_names": ["a", "b", "c"]})
    assert [data.class_names[number] for number in data.labels] == ["abc"[y] for y in Y]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attr_indices": np.full(np.count_nonzero(X), 12)}, "attr are not a CSR matrix"),
        ({"adj_indptr": np.r_[0, 500, np.zeros(N - 1, int)]}, "adj are not a CSR matrix"),
        ({"attr_shape": [N, 10**12]}, "feature values or more"),
        ({"attr_data": np.full(np.count_nonzero(X), np.nan)}, r"attr\[\d+, \d+\] is nan"),
        (csr("adj_", ADJACENCY[:5]), rf"adj must be numbers of \[{N}, {N}\]"),
        ({"labels": np.full((N, 3), 0.3)}, "is not one-hot"),
    ],
)
def test_a_damaged_layout_is_refused(changes, message, read):
    with pytest.raises(InputError, match=message):
        read(LAYOUTS["gnn-benchmark"] | changes)


def numbered(name, rows):
    return {f"{name}_{number}": row for number, row in enumerate(rows)}


SEVERAL = {
    "masks in rows": {f"{part}_masks": mask for part, mask in MASKS.items()},
    "masks in columns": {f"{part}_mask": mask.T * 1 for part, mask in MASKS.items()},
    "indexes in rows": {f"{part}_idx": nodes for part, nodes in INDEXES.items()},
    "indexes in columns": {f"idx_{part}": nodes.T for part, nodes in INDEXES.items()},
    "numbered words": numbered("split", WORDS),
    "numbered masks": {
        key: row for part in MASKS for key, row in numbered(f"{part}_mask", MASKS[part]).items()
    },
}


@pytest.mark.parametrize("form", SEVERAL)
def test_seeds_cycle_through_the_splits(form, read):
    data = read(GRAPH | SEVERAL[form])
    assert data.facts()["splits"] == SPLITS
    for seed in range(SPLITS + 2):
        expected = [sorted(nodes[seed % SPLITS]) for nodes in INDEXES.values()]
        assert [part.tolist() for part in data.split(seed)] == expected
        assert data.for_fitting(seed).split(0).train.tolist() == expected[0]
    assert read(GRAPH | SEVERAL[form], split="random").fingerprint == read(GRAPH).fingerprint


@pytest.mark.parametrize("form", ["numbered words", "numbered masks"])
def test_several_splits_in_columns(form, read, tmp_path):
    nodes = pd.DataFrame(X).add_prefix("f").assign(label=Y, **SEVERAL[form])
    nodes.to_csv(tmp_path / "nodes.csv", index_label="id")
    pd.DataFrame(EDGES.T, columns=["source", "target"]).to_csv(tmp_path / "edges.csv")
    assert load_dataset(tmp_path)[0].fingerprint == read(GRAPH | SEVERAL[form]).fingerprint


def test_one_test_mask_may_serve_every_split(read):
    test = np.arange(N) < 5
    masks = {f"{part}_mask": (MASKS[part] & ~test).T for part in ("train", "test")}
    data = read(GRAPH | masks | {"val_mask": masks["test_mask"], "test_mask": test})
    assert [split.test.tolist() for split in data.fixed_splits] == [[0, 1, 2, 3, 4]] * SPLITS


@pytest.mark.parametrize(
    ("val", "message"),
    [
        (MASKS["val"][:2], "4 splits are numbered, but the val part has 2"),
        (MASKS["val"] * [[1], [1], [0], [1]], "the val split 2 is empty"),
        (MASKS["val"][[0, 1, 2, 0]], "masks 3 overlap at node"),
        (MASKS["val"][:, 1:], "must be a mask of"),
        (np.eye(N), "is square"),
    ],
)
def test_splits_that_do_not_fit_are_refused(val, message, read):
    with pytest.raises(InputError, match=message):
        read(GRAPH | SEVERAL["masks in rows"] | {"val_masks": val})


def test_no_test_label_has_a_say_in_what_is_fitted(read):
    split = {"test_idx": np.arange(10), "val_idx": np.arange(10, 20), "train_idx": np.arange(20, N)}
    shuffled = np.r_[(Y[:10] + 1) % 3, Y[10:]]
    first, second = (read(GRAPH | split | {"y": y}) for y in (Y, shuffled))
    np.testing.assert_array_equal(first.for_fitting(0).labels, second.for_fitting(0).labels)
    assert [int(second.class_names[number]) for number in second.labels] == shuffled.tolist()


@pytest.mark.parametrize(
    ("y", "with_split", "metric"),
    [
        (np.arange(N) % 2, False, "accuracy"),
        (np.arange(N) % 5 == 0, False, "auc"),
        (np.minimum(np.arange(N), 2), False, "accuracy"),
        (np.isin(np.arange(N), INDEXES["train"][0, :7]), True, "accuracy"),
        (np.isin(np.arange(N), ORDERS[0, 12:27]), True, "auc"),
    ],
)
def test_two_imbalanced_classes_suit_auc(y, with_split, metric, read):
    split = SEVERAL["masks in rows"] if with_split else {}
    data = read(GRAPH | split | {"y": y})
    assert data.suitable_metric == metric
    for derived in (data.for_fitting(1), data.within(12, 100)):
        assert derived.suitable_metric == metric


OBJECTS = {
    "plain": as_data,
    "gradients": lambda: as_data(x=torch.tensor(X, requires_grad=True) * 1),
    "bfloat16": lambda: as_data(x=torch.tensor(X).bfloat16()),
    "coo": lambda: as_data(x=torch.tensor(X).to_sparse()),
    "csr": lambda: as_data(x=torch.tensor(X).to_sparse_csr()),
    "y in a column": lambda: as_data(y=torch.tensor(Y)[:, None].float()),
    "numpy": lambda: Data(x=sparse.csr_matrix(X), y=list(Y), edge_index=EDGES, num_nodes=N),
    "EdgeIndex": lambda: as_data(edge_index=EdgeIndex(torch.tensor(EDGES))),
    "adj_t": lambda: as_data(
        edge_index=None, adj_t=torch.tensor(ADJACENCY.T.toarray()).to_sparse()
    ),
    "a data set": lambda: as_data_set(as_data()),
    "a batch": lambda: Batch.from_data_list([as_data()]),
}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("form", OBJECTS)
def test_a_pyg_object_is_the_graph_of_its_arrays(form, read):
    data, _ = load_dataset(OBJECTS[form](), directed=True)
    assert data.fingerprint == read(GRAPH, directed=True).fingerprint
    assert (data.name, data.split_name, data.unused) == ("data", "random", [])


@pytest.mark.parametrize("form", ["masks in columns", "indexes in rows"])
def test_a_pyg_objects_splits_are_used(form, read):
    data, _ = load_dataset(as_data(GRAPH | SEVERAL[form], name="mine", pos=torch.zeros(N, 2)))
    assert data.fingerprint == read(GRAPH | SEVERAL["masks in rows"]).fingerprint
    assert (data.name, data.unused) == ("mine", ["the array 'pos' of the Data object"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_pyg_object_on_a_gpu(read):
    assert load_dataset(as_data().cuda())[0].fingerprint == read(GRAPH).fingerprint


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HeteroData(paper={"x": torch.tensor(X)}), "HeteroData .* to_homogeneous"),
        (lambda: [], "holds 0 graphs"),
        (lambda: as_data(y=torch.ones(1)), "a label for each node"),
        (lambda: as_data(x=None), "no array 'x' of node features"),
        (lambda: as_data(x=torch.empty(N, 2, device="meta")), "x cannot be read"),
        (lambda: torch.tensor(X), "a name, a path, a PyG Data or several, not this Tensor"),
    ],
)
def test_an_object_that_is_not_one_labelled_graph_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        load_dataset(make())


def test_loading_needs_no_torch():
    code = "import sys, harness.data.load; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_a_name_is_found_under_the_data_folder(read, tmp_path):
    for folder in ("a/raw", "b/raw"):
        (tmp_path / folder).mkdir(parents=True)
    fingerprint = read(GRAPH, "a/raw/roman_empire").fingerprint
    assert load_dataset("Roman-empire", data_dir=tmp_path)[0].fingerprint == fingerprint
    assert load_dataset("graph", data_dir=ROOT / "examples")[0].num_nodes == 90
    with pytest.raises(InputError, match=r"and is not in .*; put minesweeper\.npz in a folder"):
        load_dataset("minesweeper", data_dir=tmp_path)
    read(GRAPH, "b/raw/roman_empire")
    with pytest.raises(InputError, match=r"could be .* or .*; give its path"):
        load_dataset("roman-empire", data_dir=tmp_path)


def test_minesweeper_is_known_by_its_content(graphs, read):
    data, _ = load_dataset("minesweeper", data_dir=graphs.parent)
    assert (data.known_as, data.suitable_metric, data.edges.shape) == (
        "minesweeper",
        "auc",
        (2, 78804),
    )
    with np.load(graphs / "minesweeper.npz") as file:
        arrays = dict(file)
    assert load_dataset(as_data(arrays))[0].known_as == "minesweeper"
    assert read(arrays, "minesweeper", split="random").known_as is None
    arrays["val_masks"], arrays["test_masks"] = arrays["test_masks"], arrays["val_masks"]
    assert read(arrays, "minesweeper").known_as is None


def test_gnn_benchmarks_cora_is_read_as_pyg_reads_it(graphs):
    path = graphs / "gnn-benchmark-cora.npz"
    data, _ = load_dataset(path)
    assert data.fingerprint == load_dataset(read_npz(path))[0].fingerprint
    assert (data.ids[0], data.class_names[0], data.unused) == ("1000012", "Rule_Learning", [])
