"""From `--dataset` and `--split` to a Dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from harness.data import planetoid
from harness.data.arrays import read_npz
from harness.data.csv_pair import read_csv
from harness.data.dataset import Dataset, assemble
from harness.data.given_split import OR_RANDOM, part_named
from harness.data.limits import check_limit
from harness.data.linqs import read_linqs
from harness.errors import InputError, suggest

BUNDLED_CORA = Path(__file__).with_name("linqs_cora.npz")
DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".npy", ".npz", ".pt", ".pkl"}


def load_dataset(
    source: str, split: str | None = None, data_dir: Path | None = None, directed: bool = False
) -> tuple[Dataset, str | None]:
    """The data set, and a notice if random splits had to stand in for the public one."""
    try:
        return _load(source, split, data_dir, directed)
    except MemoryError:
        raise InputError(f"there is not enough memory to load {source}") from None


def _load(
    source: str, split: str | None, data_dir: Path | None, directed: bool
) -> tuple[Dataset, str | None]:
    name = source.lower()
    if name not in planetoid.NAMES:
        return _own_graph(Path(source).expanduser(), split, directed), None
    if directed:
        raise InputError(f"--directed is for your own graphs; {name} is undirected")
    if (name, split) == ("cora", "random"):
        return bundled_cora(), None
    try:
        dataset = planetoid.load(name, data_dir)
    except planetoid.UnavailableError as error:
        trouble = f"The public split of {name.title()} could not be had: {error}."
        if name != "cora" or split == "public":
            raise InputError(f"{trouble} {planetoid.HOW_TO_GET}") from None
        instead = "This study uses random splits, so it has no verdict against the paper."
        return bundled_cora(), f"{trouble} {instead} {planetoid.HOW_TO_GET}"
    return replace(dataset, fixed_split=None) if split == "random" else dataset, None


def bundled_cora() -> Dataset:
    with np.load(BUNDLED_CORA) as stored:
        rows, columns = stored["words"].astype(np.int64)
        features = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
        return assemble("cora", features, stored["edges"], stored["labels"], published=True)


def _own_graph(path: Path, split: str | None, directed: bool) -> Dataset:
    dataset = _read(path, directed, use_split=split != "random")
    dataset.name, dataset.unused = _printable(dataset.name), list(map(_printable, dataset.unused))
    if dataset.num_classes < 2:
        raise InputError(f"{path} needs labels of two classes or more")
    check_limit(path, "classes", dataset.num_classes)
    if split != "random" and dataset.fixed_split is None and path.suffix.lower() != ".npz":
        _refuse_split_files(path if path.is_dir() else path.parent)
    if split == "public" and dataset.fixed_split is None:
        raise InputError(f"{path} has no split of its own; leave out --split to draw random ones")
    for part, nodes in dataset.split(0)._asdict().items():
        if not len(nodes):
            raise InputError(f"{path}: the {part} split is empty; fill it {OR_RANDOM}")
    return dataset


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which no report or record can."""
    return text.encode(errors="replace").decode()


def _refuse_split_files(folder: Path) -> None:
    for file in sorted(folder.iterdir()):
        stem = file.stem.lower()
        is_named_so = stem in ("split", "splits", "split_idx", "masks") or part_named(stem)
        if is_named_so and file.suffix.lower() in DATA_SUFFIXES:
            raise InputError(
                f"{file} looks like a split, but only a column of nodes.csv or an array of an "
                f".npz file is read as one; move it there, {OR_RANDOM}"
            )


def _read(path: Path, directed: bool, use_split: bool) -> Dataset:
    if path.is_file() and path.suffix.lower() == ".npz":
        return read_npz(path.stem, path, directed, use_split)
    folder = path if path.is_dir() else path.parent
    files = {file.name.lower(): file for file in sorted(folder.glob("*")) if file.is_file()}

    def beside(name: str) -> Path:
        if name not in files:
            raise InputError(f"{folder / name} is missing")
        return files[name]

    tables = {"nodes.csv", "edges.csv"}
    if tables & (files.keys() if path.is_dir() else {path.name.lower()}):
        nodes, edges = beside("nodes.csv"), beside("edges.csv")
        return read_csv(folder.resolve().name, nodes, edges, directed, use_split)
    pairs = {file.stem for file in files.values() if file.suffix.lower() in (".content", ".cites")}
    if not path.is_dir():
        pairs &= {path.stem, path.name}
    if len(pairs) == 1:
        name = pairs.pop()
        content, cites = (beside(f"{name.lower()}.{end}") for end in ("content", "cites"))
        return read_linqs(name, content, cites, directed)
    if not path.exists():
        hint = suggest(path.name, planetoid.NAMES)
        raise InputError(f"the data set {path} is neither a built-in name nor a path; {hint}")
    raise InputError(
        f"{path} is not a graph: give a folder with nodes.csv and edges.csv, an .npz file, "
        "or one .content file with its .cites file beside it"
    )
