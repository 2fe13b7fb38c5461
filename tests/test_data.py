import functools
import http.server
import io
import shutil
import socket
import threading
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.io import read_planetoid_data

from harness.data import limits
from harness.data.built_in import cache
from harness.data.built_in import planetoid as source
from harness.data.built_in.bundled import bundled_cora
from harness.data.dataset import assemble
from harness.data.load import load_dataset
from harness.data.splits import random_split
from harness.errors import InputError


@pytest.mark.parametrize(
    ("name", "edges"), [("cora", 10556), ("citeseer", 9104), ("pubmed", 88648)]
)
def test_the_loader_agrees_with_pygs(name, edges, planetoid):
    ours, theirs = source.load(name, planetoid), read_planetoid_data(str(planetoid), name)
    np.testing.assert_array_equal(ours.features.toarray(), theirs.x)
    assert sorted(ours.edges.T.tolist()) == sorted(theirs.edge_index.T.tolist())
    assert ours.edges.shape[1] == edges
    labelled = ours.labels >= 0
    assert (~labelled).sum() == (15 if name == "citeseer" else 0)
    np.testing.assert_array_equal(ours.labels[labelled], theirs.y[labelled])
    for part, nodes in ours.split(0)._asdict().items():
        np.testing.assert_array_equal(nodes, np.flatnonzero(theirs[f"{part}_mask"]))


def test_the_bundled_cora_is_planetoids_in_another_order(cora):
    def described(data):
        rows = [row.tobytes() for row in np.packbits(data.features.toarray() > 0, axis=1)]
        sizes = np.bincount(data.labels)[data.labels]
        return sorted((rows[j], rows[i], sizes[j], sizes[i]) for j, i in data.edges_with_loops.T)

    assert described(bundled_cora()) == described(cora)


def copy_of_cora(planetoid, folder):
    folder.mkdir(parents=True)
    for path in planetoid.glob("ind.cora.*"):
        shutil.copyfile(path, folder / path.name)
    return folder


def test_a_pyg_root_is_found(planetoid, cora, tmp_path):
    copy_of_cora(planetoid, tmp_path / "Cora/raw")
    assert source.load("cora", tmp_path).fingerprint == cora.fingerprint


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\x80\x02cut", "cut off"), (b"\n<!DOCTYPE html>", "web page")]
)
def test_a_damaged_file_is_refused_by_name(content, cause, planetoid, tmp_path):
    (copy_of_cora(planetoid, tmp_path / "data") / "ind.cora.graph").write_bytes(content)
    with pytest.raises(InputError, match=rf"ind\.cora\.graph fails its SHA-256 check: .*{cause}"):
        load_dataset("cora", None, tmp_path / "data")


@pytest.fixture
def mirror(planetoid, tmp_path, monkeypatch):
    """A loopback server with Cora, and an empty cache."""
    folder = copy_of_cora(planetoid, tmp_path / "served")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("GAT_BENCH_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(cache, "user_cache_path", lambda _: tmp_path / "cache")
        yield folder
        server.shutdown()


def test_a_download_is_checked_and_cached(mirror, cora):
    assert load_dataset("cora")[0].fingerprint == cora.fingerprint
    shutil.rmtree(mirror)
    assert load_dataset("cora", "public")[0].fingerprint == cora.fingerprint


def test_a_bad_download_is_not_kept(mirror, tmp_path):
    (mirror / "ind.cora.tx").write_text("<html>Sign in to this network</html>")
    with pytest.raises(InputError, match=r"ind\.cora\.tx failed its SHA-256 check"):
        load_dataset("cora", "public")
    assert not (tmp_path / "cache/planetoid/ind.cora.tx").exists()


def test_a_silent_server_leads_to_random_splits(mirror, monkeypatch):
    monkeypatch.setattr(source, "PATIENCE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("GAT_BENCH_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        data, notice = load_dataset("cora")
    assert data.split_name == "random"
    assert "--data-dir" in notice


def test_coras_random_splits():
    data = bundled_cora()
    assert np.bincount(data.labels[data.split(0).train]).tolist() == [20] * 7
    assert [len(part) for part in data.split(0)] == [140, 500, 1000]
    assert not np.array_equal(data.split(0).train, data.split(1).train)


@given(st.lists(st.integers(-1, 4), min_size=0, max_size=300), st.integers(0, 99))
def test_a_random_split_is_disjoint_and_trains_every_class(more, seed):
    labels = np.array([0, 0, 1, 1, *more])
    split = random_split(labels, seed)
    nodes = np.concatenate(split)
    assert len(set(nodes)) == len(nodes)
    assert min(map(len, split)) > 0
    assert set(labels[split.train]) == set(labels[nodes]) == set(labels) - {-1}


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7))), st.booleans())
def test_edges_are_normalised(pairs, directed):
    data = assemble(
        "", np.eye(8), np.array(pairs, int).reshape(-1, 2).T, np.arange(8), directed=directed
    )
    distinct = {(a, b) for a, b in pairs if a != b}
    expected = distinct if directed else distinct | {(b, a) for a, b in distinct}
    assert sorted(map(tuple, data.edges.T.tolist())) == sorted(expected)
    assert sum(data.cleaned.values()) == len(pairs) - len(distinct)


def test_a_part_of_a_graph_keeps_its_edges():
    data = assemble(
        "",
        np.arange(1.0, 401)[:, None],
        np.random.default_rng(0).integers(400, size=(2, 900)),
        np.arange(400) % 3,
    )
    part = data.within(300, 500)
    nodes = part.features[:, 0].astype(int) - 1
    assert 400 < part.edges.shape[1] <= 500
    assert sorted(nodes[part.edges].T.tolist()) == sorted(
        data.edges[:, np.isin(data.edges, nodes).all(0)].T.tolist()
    )


NODES = "id,label,a,b\n007,NA,0.5,-1\n7,x,1.25,0\nNA,NA,0,0\nq,x,2,3.5\nr,,1,1\n"
EDGES = "source,target\n007,7\n7,007\nNA,q\nq,q\nNA,q\n"
X = np.array([[0.5, -1], [1.25, 0], [0, 0], [2, 3.5], [1, 1]])
ARRAYS = {"x": X, "edge_index": np.array([[0, 2], [1, 3]]), "y": np.array([9, 2, 9, 2, -1])}


def load_csv(folder, nodes=NODES, edges=EDGES, **options):
    for name, text in (("nodes.csv", nodes), ("edges.csv", edges)):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_dataset(str(folder), **options)[0]


def load_npz(folder, **changes):
    np.savez(folder / "graph.npz", **ARRAYS | changes)
    return load_dataset(str(folder / "graph.npz"))[0]


def test_every_format_gives_the_same_graph(tmp_path):
    data = load_csv(tmp_path)
    assert (data.ids, data.labels.tolist()) == (["007", "7", "NA", "q", "r"], [0, 1, 0, 1, -1])
    assert data.edges.tolist() == [[1, 0, 3, 2], [0, 1, 2, 3]]
    assert data.cleaned == {"repeated edges": 1, "self-loops": 1}
    np.testing.assert_array_equal(data.features, X)

    content = "007\t0.5\t-1\tNA\r\n7\t1.25\t0\tx\r\nNA\t0\t0\tNA\r\nq\t2\t3.5\tx\r\nr\t1\t1\t\r\n"
    (tmp_path / "g.content").write_bytes(content.encode())
    (tmp_path / "g.cites").write_text("7 007\nq NA\n")
    others = load_npz(tmp_path), load_npz(tmp_path, y=np.array(["b", "a", "b", "a", ""]))
    for other in (*others, load_dataset(str(tmp_path / "g.content"))[0]):
        assert other.fingerprint == data.fingerprint
    assert load_csv(tmp_path, directed=True).edges.tolist() == [[1, 0, 2], [0, 1, 3]]
    assert load_csv(tmp_path, NODES.replace("3.5", "3.6")).fingerprint != data.fingerprint


SAVED_AS = {
    "semicolons": lambda t: t.replace(",", ";"),
    "tabs": lambda t: t.replace(",", "\t"),
    "decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "byte-order mark and CRLF": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "old Mac line ends": lambda t: t.replace("\n", "\r"),
    "header case": lambda t: t[: t.index("\n")].upper() + t[t.index("\n") :],
    "spaces": lambda t: t.replace(",", " , ").replace("\n", " \n "),
    "empty rows": lambda t: "\n" + t.replace("\n", "\n,,\n\n"),
    "title": lambda t: "My graph; version 2, final\nsep=,\n" + t,
    "trailing separators": lambda t: t.replace("\n", ",,\n"),
    "quotes": lambda t: "".join('"' + line.replace(",", '","') + '"\n' for line in t.split()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it(form, tmp_path):
    clean = load_csv(tmp_path).fingerprint
    assert load_csv(tmp_path, SAVED_AS[form](NODES), SAVED_AS[form](EDGES)).fingerprint == clean


SPLIT = "id,label,split,a\n007,p,Train,1\n7,q,val,2\nNA,p,test,3\nq,q,,4\n"


def test_a_given_split(tmp_path):
    assert [part.tolist() for part in load_csv(tmp_path, SPLIT).split(5)] == [[0], [1], [2]]
    assert load_csv(tmp_path, SPLIT, split="random").split_name == "random"


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, EDGES + "\n07,q\n", r"edges.csv, line 8: the id '07' is not in nodes.csv"),
        (NODES + "q,x,1,1\n", EDGES, r"nodes.csv, line 7: the id 'q' is repeated"),
        ("A title\n" + NODES.replace("3.5", ""), EDGES, r"line 6: the feature 'b' is missing"),
        (NODES.replace("1.25", "n/a"), EDGES, r"line 3: the feature 'a' is 'n/a', not a number"),
        (NODES.replace("1.25", "1_0"), EDGES, r"line 3: .*'1_0'"),
        (NODES.replace("1.25", "NaN"), EDGES, r"line 3: the feature 'a' is nan"),
        (NODES.replace("1.25", "1e99"), EDGES, r"line 3: the feature 'a' is inf"),
        (NODES.replace("3.5", "3,5"), EDGES, r"line 5: '5' lies past the header's 4 columns"),
        (NODES.replace("3.5", '"3,5"'), EDGES, r"line 5: '3,5' has a comma but '0.5' on line 2"),
        (SPLIT.replace(",4", ',"4,000"'), EDGES, r"line 5: .*decimals or thousands"),
        (SPLIT.replace("val", "spare"), EDGES, r"line 3: the split 'spare'"),
        (SPLIT.replace("val", ""), EDGES, r"the val split is empty"),
        (
            SPLIT.replace("7,q", "7,"),
            EDGES,
            r"line 3: node '7' is in the val split but has no label",
        ),
        ("id,,label,a\np,0,x,1\n", EDGES, r"line 2: column 2 holds '0' but has no name"),
        ("id,label,a,A\n", EDGES, r"'a' appears twice"),
        ("id,label,a\n", EDGES, r"has no nodes"),
        (NODES + "s,Red,1,1\nt,red.,1,1\n", EDGES, r"line 8: the label 'red.' is nearly 'Red'"),
        (NODES + "s,\xe9,1,1\nt,e\u0301,1,1\n", EDGES, r"line 8: the label '..' is nearly '.'"),
        (NODES, "source,target\n", r"edges.csv has no edges"),
        (NODES, "from,to\n", r"no header with the columns source and target"),
        (NODES.encode("utf-16"), EDGES, r"not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(nodes, edges, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_csv(tmp_path, nodes, edges)


ONE_HOT = np.eye(5, dtype=bool)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.array([{}] * 5)}, "pickled objects"),
        ({"edge_index": np.array([[0], [5]])}, r"edge_index\[1, 0\] is 5"),
        ({"y": np.array([b"a", b"b", b"A", b"", b"b"])}, r"y\[2\]: the label 'A' is nearly 'a'"),
        ({"x": X * np.nan}, r"x\[0, 0\] is nan"),
        ({"y": np.arange(4)}, r"y must have shape \(5,\)"),
        ({"train_mask": ONE_HOT[0]}, "lacks val_mask"),
        (
            {"train_mask": ONE_HOT[0], "val_mask": ONE_HOT[1], "test_mask": ONE_HOT[0]},
            "train_mask and test_mask overlap at node 0",
        ),
    ],
)
def test_a_bad_npz_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_npz(tmp_path, **changes)


def test_limits_hold_before_anything_is_allocated(tmp_path, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        for key in ARRAYS:
            archive.writestr(f"{key}.npy", header.getvalue())
    with pytest.raises(InputError, match="feature values or more; the limit is"):
        load_dataset(str(tmp_path / "huge.npz"))
    monkeypatch.setitem(limits.LIMITS, "edges", 3)
    with pytest.raises(InputError, match="4 edges or more"):
        load_csv(tmp_path)
