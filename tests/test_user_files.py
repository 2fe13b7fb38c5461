"""Files as pandas, R and spreadsheets write them: read rightly or refused, with nothing lost."""

import csv
import os

import numpy as np
import pandas as pd
import pytest

from harness.data.built_in.bundled import bundled_cora
from harness.data.load import load_dataset
from harness.data.readers import files
from harness.errors import InputError
from harness.training.evaluate import majority

N = 24
RNG = np.random.default_rng(0)
CLASSES = [*np.arange(N - 3) % 3, -1, -1, -1]
NODES = pd.DataFrame(
    {
        "id": [f"n{node}" for node in range(N)],
        "label": [["red", "green", "blue", None][number] for number in CLASSES],
        "a": RNG.normal(size=N).round(2),
        "b": RNG.integers(2, size=N),
    }
)
EDGES = pd.DataFrame({"source": NODES.id[:-1].tolist(), "target": NODES.id[1:].tolist()})
SPLIT = {"train": range(6), "val": range(6, 12), "test": range(12, 20)}
MASKS = {part: np.isin(np.arange(N), nodes) for part, nodes in SPLIT.items()}
WORDS = np.select(list(MASKS.values()), list(MASKS), "")


def text(table, **options):
    return table if isinstance(table, str) else table.to_csv(**{"index": False} | options)


@pytest.fixture
def read(tmp_path):
    def read(nodes=NODES, edges=EDGES, **options):
        (tmp_path / "nodes.csv").write_text(text(nodes), encoding="utf-8")
        (tmp_path / "edges.csv").write_text(text(edges), encoding="utf-8")
        return load_dataset(str(tmp_path), **options)[0]

    return read


@pytest.fixture
def read_npz(tmp_path):
    def read(split_option=None, **arrays):
        chain = np.stack([np.arange(N - 1), np.arange(1, N)])
        graph = {"x": NODES[["a", "b"]].to_numpy(), "edge_index": chain, "y": CLASSES}
        np.savez(tmp_path / "g.npz", **graph | arrays)
        return load_dataset(str(tmp_path / "g.npz"), split_option)[0]

    return read


@pytest.fixture
def read_linqs(tmp_path):
    def read(more_citations, header=False):
        nodes = NODES[["id", "a", "b", "label"]].set_axis(range(4), axis=1)
        (tmp_path / "g.content").write_text(text(nodes, sep="\t", header=header))
        (tmp_path / "g.cites").write_text(text(EDGES, sep="\t", header=False) + more_citations)
        return load_dataset(str(tmp_path / "g.content"))[0]

    return read


def labelled(*names):
    """The last name is for the last three nodes."""
    return NODES.assign(label=[names[number] for number in CLASSES])


def as_r_writes(table, separator=",", row_names_title=True):
    table = table.set_axis([str(row + 1) for row in range(len(table))])
    written = table.fillna("<none>").to_csv(sep=separator, quoting=csv.QUOTE_NONNUMERIC)
    written = written.replace('"<none>"', "NA")
    return written if row_names_title else written.removeprefix(f'""{separator}')


def parts(data):
    return {part: nodes.tolist() for part, nodes in data.split(0)._asdict().items()}


GIVEN = {part: list(nodes) for part, nodes in SPLIT.items()}


def test_the_facts_name_and_count_the_classes(read):
    split = ["train", "train", "val", "val", "", *["test"] * 5, *[""] * (N - 10)]
    data = read(NODES.assign(split=split))
    facts = data.facts()
    assert (facts["class_names"], facts["class_counts"]) == (["red", "green", "blue"], [7, 7, 7])
    assert facts["untrained_classes"] == ["blue"]
    assert majority(data) == {"class": "red", "accuracy": 40, "counts": [2, 1, 2]}
    assert bundled_cora().facts()["class_names"] == list("0123456")


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        ({3: '"big'}, "line 5: a quote opens in this row and never closes"),
        ({N - 2: '"big'}, f"line {N}: a quote opens"),
        ({3: '"big', 9: 'small"'}, "line 5: .* closes only on line 11"),
        ({3: '"big', 4: '"small"'}, "line 5: .* closes only on line 6"),
    ],
)
def test_an_open_quote_hides_no_edges(notes, message, read):
    rows = [f"n{row},n{row + 1},{notes.get(row, 'x')}\n" for row in range(N - 1)]
    with pytest.raises(InputError, match=f"edges.csv, {message}"):
        read(edges="source,target,note\n" + "".join(rows))


@pytest.mark.parametrize("closed", ["", '"'])
def test_an_open_quote_hides_no_nodes(closed, read):
    nodes = text(NODES[["id", "a", "b", "label"]]) + f'p,1,1,"red\nq,1,1,red{closed}\n'
    with pytest.raises(InputError, match=f"nodes.csv, line {N + 2}: a quote opens"):
        read(nodes)


def test_other_edge_columns_are_named_and_may_hold_any_text(read):
    data = read(edges=EDGES.assign(Weight=0.5, note='5" tall,\nsee n1, n2, n3', empty=""))
    assert data.fingerprint == read().fingerprint
    assert data.unused == ["the column 'weight' of edges.csv", "the column 'note' of edges.csv"]


def test_a_header_sorted_into_the_rows_is_refused(read):
    with pytest.raises(InputError, match="line 1: this row of data lies above the header"):
        read(edges="n0,n5\n" + text(EDGES))


@pytest.mark.parametrize(
    "names",
    [
        *[
            (0, 1, 2, none)
            for none in (-1, "\u22121", "-1.0", -999, "nan", "NA", "NULL", "None", "?")
        ],
        *[("red", "green", "blue", none) for none in ("#N/A", "<NA>", "\\N")],
    ],
    ids=str,
)
def test_a_missing_label_is_not_a_class(names, read):
    assert read(labelled(*names)).labels.tolist() == CLASSES


@pytest.mark.parametrize(
    "names",
    [
        ("EU", "AS", "SA", "NA"),
        ("Europe", "", "Asia", "NA"),
        ("mild", "bad", "worst", "None"),
        ("+", "o", "++", "-"),
        ("-1", "0", "1", "-2"),
        ("-1", "0", "1", ""),
        ("007", "7", "07", "8"),
    ],
    ids=str,
)
def test_a_name_that_looks_like_a_missing_label_is_kept(names, read):
    assert read(labelled(*names)).class_names == [name for name in names if name]


def test_r_tells_namibia_from_no_label_by_quotes(read):
    data = read(as_r_writes(labelled("NA", "Chad", "Mali", None)))
    assert (data.class_names, data.labels.tolist()) == (["NA", "Chad", "Mali"], CLASSES)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("red", "green", "blue", "NA"), f"line {N - 1}: the label 'NA' could be a class or"),
        (("red", "green", "blue", "nan"), "'nan' could be a class or"),
        ((0, 1, 1, -1), "'-1' could be a class or"),
        (("1.1", "1.2", "1.3", "1.10"), "'1.10' is nearly '1.1'"),
        (("red", "green", "blue", "red\u200b"), "is nearly 'red'"),
        (("red", "green", "blue", "red\0"), "is nearly 'red'"),
        (("red", "green", "blue", "<b>red</b>"), "is nearly 'red'"),
        (("red", "green", "blue", "#REF!"), "a spreadsheet's error"),
    ],
)
def test_a_label_that_could_mean_two_things_is_refused(names, message, read):
    with pytest.raises(InputError, match=message):
        read(labelled(*names))


@pytest.mark.parametrize("form", ["{}.0", "+{}", "{},0", "{:.18e}"])
def test_a_whole_number_is_one_class_however_it_is_written(form, read):
    labels = [form.format(number) if row % 2 else number for row, number in enumerate(CLASSES)]
    data = read(NODES.assign(label=[*labels[:-3], "", "", ""]))
    assert (data.labels.tolist(), data.facts()["classes"]) == (CLASSES, 3)


def test_minus_one_and_one_are_two_classes(read, read_npz):
    signs = np.arange(N) % 2 * 2 - 1
    for data in (read_npz(y=signs), read(NODES.assign(label=signs))):
        assert data.labels.tolist() == [0, 1] * (N // 2)


def saved_again(table, title):
    return text(table.set_axis(RNG.permutation(len(table))), index=True, index_label=title)


WRITERS = {
    "pandas": lambda table: text(table, index=True),
    "pandas, twice": lambda table: saved_again(table, "Unnamed: 0"),
    "reset_index": lambda table: text(table.reset_index().reset_index()),
    "write.csv": as_r_writes,
    "write.csv2": lambda table: as_r_writes(table, ";").replace(".", ","),
    "write.table": lambda table: as_r_writes(table, " ", row_names_title=False),
    "read.csv, then write.csv": lambda table: saved_again(table, "X"),
    "a running number": lambda table: text(table.assign(nr=np.arange(len(table)) + 1)),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_row_names_are_not_features(writer, read):
    data = read(WRITERS[writer](NODES), WRITERS[writer](EDGES))
    assert data.fingerprint == read().fingerprint
    assert {phrase.split()[-1] for phrase in data.unused} == {"nodes.csv", "edges.csv"}


def test_points_that_may_group_thousands_are_refused(read):
    grouped = NODES.assign(a=["950", "76.630"] * (N // 2))
    with pytest.raises(InputError, match=r"line 3: .* could mark decimals or thousands"):
        read(text(grouped, sep=";"))
    assert read(grouped).features[1, 0] == np.float32(76.63)


def test_truth_values_are_indicators(read):
    assert read(NODES.astype({"b": bool})).fingerprint == read().fingerprint


SUMS = f"{NODES.a.sum():.2f},{NODES.b.sum()}"


@pytest.mark.parametrize(
    "row", [f"Total,,{SUMS}", f"Yhteensä,-,{SUMS}", f"24,Total,{SUMS}", "Average,,0.1,0.5"]
)
@pytest.mark.parametrize("first", [False, True])
def test_a_totals_row_is_not_a_node(row, first, read):
    header, rows = text(NODES).split("\n", 1)
    data = read(f"{header}\n{row}\n{rows}" if first else f"{header}\n{rows}{row}\n")
    assert data.fingerprint == read().fingerprint
    assert data.unused[0].endswith(f"on line {2 if first else N + 2} of nodes.csv")


def test_a_totals_row_with_gaps_is_refused_as_one(read):
    with pytest.raises(InputError, match="'b' is missing; remove this row if it holds totals"):
        read(text(NODES) + "Total,,1.5,\n")


def test_a_node_may_be_called_total(read):
    assert read(text(NODES) + "Total,red,1,1\n").ids[-1] == "Total"
    assert read(text(NODES) + f"Total,,{SUMS}\n", text(EDGES) + "Total,n0\n").ids[-1] == "Total"
    assert "totals row" in read(edges=text(EDGES.assign(weight=1)) + "Total,,23\n").unused[-1]


@pytest.mark.parametrize(
    "columns",
    [
        {f"{part}_mask": mask.astype(int) for part, mask in MASKS.items()},
        {f"{part}.mask": np.where(mask, "TRUE", "") for part, mask in MASKS.items()},
        {f"is_{part}": mask for part, mask in MASKS.items()},
        {part: mask.astype(float) for part, mask in MASKS.items()},
        {"split": np.where(WORDS == "", "NA", WORDS)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_a_split_in_columns_is_used(columns, read):
    data = read(NODES.assign(**columns))
    assert (parts(data), data.features.shape) == (GIVEN, (N, 2))
    assert read(NODES.assign(**columns), split="random").fingerprint == read().fingerprint


def test_words_and_scores_are_not_masks(read):
    words = {"test": MASKS["test"], "toy": 1, "train": MASKS["train"], "tree": 0, "val_1": 7}
    data = read(NODES.assign(**words))
    assert (data.split_name, data.features.shape) == ("random", (N, 7))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"train_mask": MASKS["train"] * 1, "test_mask": MASKS["test"] * 1}, "lacks val_mask"),
        ({"train_idx": np.arange(N) * 2}, "train_idx must hold only True and False"),
        ({"split": WORDS, "train_mask": MASKS["val"] * 1}, "train split and train_mask differ"),
    ],
)
def test_columns_that_are_no_whole_split_are_refused(columns, message, read):
    with pytest.raises(InputError, match=message):
        read(NODES.assign(**columns))


def test_a_split_in_a_file_of_its_own_is_not_replaced(read, tmp_path):
    np.save(tmp_path / "train_idx.npy", SPLIT["train"])
    with pytest.raises(InputError, match=r"train_idx\.npy looks like a split"):
        read()
    assert read(split="random").split_name == "random"


@pytest.mark.parametrize(
    "arrays",
    [
        {f"{part}_idx": nodes for part, nodes in SPLIT.items()},
        {f"idx_{part}": nodes[::-1] for part, nodes in SPLIT.items()},
        {f"{part}_masks": mask[None] for part, mask in MASKS.items()},
        {"train": SPLIT["train"], "valid": MASKS["val"], "testNodes": SPLIT["test"]},
        {"split": WORDS},
    ],
    ids=lambda arrays: next(iter(arrays)),
)
def test_a_split_in_arrays_is_used(arrays, read_npz):
    assert parts(read_npz(**arrays)) == GIVEN


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"train_idx": [0, 1]}, "lacks val_mask"),
        ({"train_idx": [0, N]}, rf"train_idx\[1\] is {N}"),
        ({"train_idx": [1, 1]}, "lists a node twice"),
        ({"split": np.arange(N) % 3}, "split must be train, val, test"),
        ({"nodes_to_train_on": [0, 1]}, "looks like a split"),
    ],
)
def test_arrays_that_are_no_whole_split_are_refused(arrays, message, read_npz):
    with pytest.raises(InputError, match=message):
        read_npz(**arrays)
    assert len(read_npz("random", **arrays).unused) == len(arrays)


def test_other_arrays_are_named(read_npz):
    data = read_npz(edge_weight=np.ones(N - 1), edge_attr=np.array([{}]))
    assert data.unused == ["the array 'edge_weight' of g.npz", "the array 'edge_attr' of g.npz"]


@pytest.mark.parametrize("dtype", ["datetime64[D]", "timedelta64[s]", "complex64"])
def test_labels_of_another_type_are_refused(dtype, read_npz):
    with pytest.raises(InputError, match="y must be numbers or text"):
        read_npz(y=np.array(CLASSES).astype(dtype))


def test_citations_of_absent_papers_are_dropped_and_counted(read, read_linqs):
    data = read_linqs("n0\tghost\nphantom\tn3\n")
    assert data.fingerprint == read().fingerprint
    assert data.cleaned["citations with an unknown id"] == 2


@pytest.mark.parametrize(
    ("citations", "header", "message"),
    [
        ("N3\tn0\n", False, "the id 'N3' is not in g.content, which has 'n3'"),
        ("n0\t\n", False, f"line {N}: an id is missing"),
        ("p\tq\n" * N, False, "most lines have such an id"),
        ("", True, "a header of column numbers"),
    ],
)
def test_linqs_files_that_do_not_fit_are_refused(citations, header, message, read_linqs):
    with pytest.raises(InputError, match=message):
        read_linqs(citations, header)


def test_a_first_line_of_17_megabytes(read):
    assert read("x" * 17_000_000 + "\n" + text(NODES)).fingerprint == read().fingerprint


def test_a_latin_1_folder_name_gives_a_name_that_can_be_stored(read, tmp_path):
    read()
    try:
        (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only Unicode names")
    for file in tmp_path.glob("*.csv"):
        file.rename(folder / file.name)
    assert load_dataset(str(folder))[0].name == "caf?"


def test_no_memory_while_loading(read, monkeypatch):
    monkeypatch.setattr(files, "read_csv", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(InputError, match="not enough memory to load"):
        read()


@pytest.mark.parametrize(
    "names", ["train dev test", "train_flag val_flag test_flag", "for_training for_val for_testing"]
)
def test_masks_under_other_names_are_the_split(names, read):
    data = read(NODES.assign(**dict(zip(names.split(), MASKS.values(), strict=True))))
    assert data.fingerprint == read(NODES.assign(split=WORDS)).fingerprint


def test_a_lone_test_mask_is_refused(read):
    with pytest.raises(InputError, match="has is_test but lacks train_mask"):
        read(NODES.assign(is_test=MASKS["test"]))


@pytest.mark.parametrize(("name", "step"), [("anything", 1), ("index", 3)])
def test_shuffled_row_numbers_are_no_feature(name, step, read):
    data = read(NODES.assign(**{name: step * np.random.default_rng(0).permutation(N)}))
    assert data.fingerprint == read().fingerprint
    assert data.unused == [f"the row numbers in the column {name!r} of nodes.csv"]


def test_unknown_among_numbers_is_no_label(read):
    labels = [number if number >= 0 else "unknown" for number in CLASSES]
    assert read(NODES.assign(label=labels)).labels.tolist() == CLASSES
