"""PPI and data in its layout. All but the last test use a small stand-in."""

import dataclasses
import functools
import hashlib
import http.server
import json
import shutil
import threading

import numpy as np
import pytest
from conftest import SHARED
from torch_geometric.datasets import PPI

from harness.data.built_in import cache, download, ppi
from harness.data.load import load_dataset
from harness.errors import InputError


def write_files(folder, seed=0):
    """Two graphs to each part, of four nodes each."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    pairs = [(a, b) for a in range(8) for b in range(8) if a // 4 == b // 4 and abs(a - b) < 2]
    graph = {
        "directed": True,
        "multigraph": False,
        "nodes": [{"id": node} for node in range(8)],
        "links": [{"source": source, "target": target} for source, target in pairs],
    }
    for number, part in enumerate(["train", "valid", "test"]):
        np.save(folder / f"{part}_feats.npy", rng.normal(size=(8, 3)))
        np.save(folder / f"{part}_labels.npy", rng.integers(2, size=(8, 5)))
        np.save(folder / f"{part}_graph_id.npy", 2 * number + np.repeat([1, 2], 4))
        (folder / f"{part}_graph.json").write_text(json.dumps(graph))
    return folder


def zipped(folder, path):
    shutil.make_archive(path.with_suffix(""), "zip", folder)
    return path


def load(*arguments, **options):
    return load_dataset(*arguments, **options)[0]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """They pass for the published data, and the cache is empty."""
    folder = write_files(tmp_path / "source/tissues")
    known = {split: load(folder, split).fingerprint for split in ("public", "random")}
    monkeypatch.setattr(ppi, "FINGERPRINTS", known)
    monkeypatch.setattr(cache, "user_cache_path", lambda _: tmp_path / "cache")
    return folder


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder of a loopback mirror."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GAT_BENCH_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "PAUSES_SECONDS", ())
        yield folder
        server.shutdown()


COPIES = {
    "a zip": lambda files, to: zipped(files, to / "ppi.zip"),
    "a zip's folder": lambda files, to: zipped(files, to / "ppi/ppi.zip").parent,
    "a folder in a zip": lambda files, to: zipped(files.parent, to / "PPI.zip"),
    "unpacked": shutil.copytree,
    "one of the files": lambda files, to: shutil.copytree(files, to) / "test_feats.npy",
    "PyG's": lambda files, to: shutil.copytree(files, to / "data/PPI/raw").parent,
    "DGL's": lambda files, to: shutil.copytree(files, to / "ppi_4b14ad03"),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_is_known_by_name_and_by_path(copy, files, tmp_path):
    path = COPIES[copy](files, tmp_path / "data")
    for data in (load("ppi", data_dir=tmp_path / "data"), load(path)):
        assert (data.name, data.known_as, data.recipe_table) == ("ppi", "ppi", "ppi")
        assert (data.split_name, data.facts()["graphs"]) == ("public", [2, 2, 2])


def test_pygs_data_sets_are_known(files, tmp_path):
    shutil.copytree(files, tmp_path / "PPI/raw")
    parts = {part: PPI(tmp_path / "PPI", part) for part in ("train", "val", "test")}
    assert load(parts).known_as == "ppi"


def test_random_splits_have_the_recipe_but_no_figure(files):
    for data in (load("ppi", "random", files), load(files, "random")):
        assert (data.known_as, data.recipe_table, data.facts()["graphs"]) == (
            None,
            "ppi",
            [4, 1, 1],
        )
    with pytest.raises(InputError, match="ppi is undirected"):
        load("ppi", data_dir=files, directed=True)


def test_an_altered_copy_is_only_ever_own_data(files, tmp_path):
    altered = write_files(tmp_path / "data/ppi", seed=1)
    with pytest.raises(InputError, match=r"is not the published PPI.*as your own data"):
        load("ppi", data_dir=altered.parent)
    data = load(altered)
    assert (data.known_as, data.recipe_table, data.split_name) == (None, "graphs", "given")
    zipped(files, altered / "deeper/ppi.zip")
    assert load("ppi", data_dir=altered.parent).known_as == "ppi"


def test_own_data_in_the_layout_is_found_by_its_name(files, tmp_path):
    folder = write_files(tmp_path / "data/mine", seed=1)
    expected = load(folder, directed=True).fingerprint
    graph = json.loads((folder / "test_graph.json").read_text())
    once = [link for link in graph["links"] if link["source"] < link["target"]]
    once[0] = {"source": "0", "target": 1.0}
    (folder / "test_graph.json").write_text(json.dumps({"directed": False, "edges": once}))
    assert load("mine", data_dir=folder.parent, directed=True).fingerprint == expected
    with pytest.raises(InputError, match=r"the data folder has no ppi\.zip .* cannot be reached"):
        load("ppi", data_dir=folder.parent)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("valid_labels.npy", None, "lacks valid_labels.npy"),
        ("test_feats.npy", "<html>Sign in</html>", "test_feats.npy cannot be read"),
        ("train_graph.json", '{"links": [{"sou', "train_graph.json cannot be read"),
        ("train_graph.json", '{"links": [[0, 1]]}', "each with a source and a target"),
        ("train_graph.json", '{"links": [{"source": "a", "target": 1}]}', "two row numbers"),
        ("train_graph.json", '{"links": [{"source": NaN, "target": 1}]}', "ends at nan"),
        ("valid_graph.json", '{"links": [{"source": 0, "target": 8}]}', "valid part .* 0 to 7"),
        ("valid_graph.json", '{"links": [{"source": 0, "target": 7}]}', "node 7 of graph 4"),
    ],
)
def test_a_damaged_file_is_named(file, content, message, files):
    (files / file).unlink()
    if content:
        (files / file).write_text(content)
    with pytest.raises(InputError, match=message):
        load("ppi", data_dir=files)


def test_a_download_is_cached_and_a_damaged_cache_is_mended(files, served, tmp_path):
    content = zipped(files, served / "ppi.zip").read_bytes()
    assert load("ppi").known_as == "ppi"
    (tmp_path / "cache/ppi/ppi.zip").write_bytes(content[:-40])
    with pytest.raises(InputError, match="cut off"):
        load(tmp_path / "cache/ppi/ppi.zip")
    assert load("ppi").known_as == "ppi"
    (served / "ppi.zip").unlink()
    assert load("ppi").known_as == "ppi"


def test_a_download_needs_the_known_content_or_checksum(files, served, tmp_path, monkeypatch):
    content = zipped(write_files(tmp_path / "other", seed=1), served / "ppi.zip").read_bytes()
    with pytest.raises(InputError, match=r"ppi\.zip failed its SHA-256 check"):
        load("ppi")
    assert not (tmp_path / "cache").exists()
    monkeypatch.setattr(ppi, "OFFICIAL_SHA256", hashlib.sha256(content).hexdigest())
    assert load("ppi").known_as == "ppi"


@pytest.mark.skipif(not (SHARED / "ppi/ppi.zip").exists(), reason="the PPI data is not here")
def test_the_published_data_has_the_published_counts():
    data = load("ppi", data_dir=SHARED / "ppi")
    facts, split = data.facts(), data.split(0)
    assert (facts["features"], facts["classes"], facts["graphs"]) == (50, 121, [20, 2, 2])
    assert facts["split_sizes"] == [44_906, 6_514, 5_524]
    edges = [np.isin(data.edges_with_loops[1], nodes).sum() for nodes in split]
    assert edges == [1_271_274, 205_434, 167_500]
    assert ppi.is_ppi(dataclasses.replace(data, fixed_splits=()))
