"""Which reader a path needs."""

from pathlib import Path

from harness.data.dataset import Dataset
from harness.data.parsing.given_split import OR_RANDOM, part_named
from harness.data.readers import ppi_layout
from harness.data.readers.csv_pair import read_csv
from harness.data.readers.linqs import read_linqs
from harness.data.readers.npz import read_npz
from harness.errors import InputError

DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".npy", ".npz", ".pt", ".pkl"}


def read_path(path: Path, directed: bool, use_split: bool) -> Dataset | None:
    """None if there is nothing at the path, nor a pair of files that it is the stem of."""
    if path.is_file() and path.suffix.lower() == ".npz":
        return read_npz(path.stem, path, directed, use_split)
    folder = path if path.is_dir() else path.parent
    dataset = _read_pair(path, folder, directed, use_split)
    if dataset is None and (found := ppi_layout.locate(path)):
        return ppi_layout.read(found, directed, use_split)
    if dataset is None and path.exists():
        raise InputError(
            f"{path} is not a graph: give a folder with nodes.csv and edges.csv, an .npz file, "
            "one .content file with its .cites file beside it, or a zip or folder like ppi.zip"
        )
    if dataset and use_split and not dataset.fixed_splits:
        _refuse_split_files(folder)
    return dataset


def _read_pair(path: Path, folder: Path, directed: bool, use_split: bool) -> Dataset | None:
    files = {file.name.lower(): file for file in sorted(folder.glob("*")) if file.is_file()}

    def beside(name: str) -> Path:
        if name not in files:
            raise InputError(f"{folder / name} is missing")
        return files[name]

    named = files.keys() if path.is_dir() else {path.name.lower()}
    if "nodes.csv" in named or "edges.csv" in named:
        nodes, edges = beside("nodes.csv"), beside("edges.csv")
        return read_csv(folder.resolve().name, nodes, edges, directed, use_split)
    stems = {file.stem for file in files.values() if file.suffix.lower() in (".content", ".cites")}
    if not path.is_dir():
        stems &= {path.stem, path.name}
    if len(stems) != 1:
        return None
    name = stems.pop()
    content, cites = beside(f"{name.lower()}.content"), beside(f"{name.lower()}.cites")
    return read_linqs(name, content, cites, directed)


def _refuse_split_files(folder: Path) -> None:
    for file in sorted(folder.iterdir()):
        stem = file.stem.lower()
        is_named_so = stem in ("split", "splits", "split_idx", "masks") or part_named(stem)
        if is_named_so and file.suffix.lower() in DATA_SUFFIXES:
            raise InputError(
                f"{file} looks like a split, but only a column of nodes.csv or an array of an "
                f".npz file is read as one; move it there, {OR_RANDOM}"
            )
