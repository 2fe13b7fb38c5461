"""From `--dataset` and `--split` to a Dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from harness.data import planetoid
from harness.data.arrays import read_npz
from harness.data.dataset import Dataset, assemble
from harness.data.limits import check_limit
from harness.data.text import read_csv, read_linqs
from harness.errors import InputError, suggest

BUNDLED_CORA = Path(__file__).with_name("linqs_cora.npz")


def load_dataset(
    source: str, split: str | None = None, data_dir: Path | None = None, directed: bool = False
) -> tuple[Dataset, str | None]:
    """The data set, and a notice if random splits had to stand in for the public one."""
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
    dataset = _read(path, directed)
    if dataset.num_classes < 2:
        raise InputError(f"{path} needs labels of two classes or more")
    check_limit(path, "classes", dataset.num_classes)
    if split == "random":
        dataset.fixed_split = None
    elif split == "public" and dataset.fixed_split is None:
        raise InputError(f"{path} has no split of its own; leave out --split to draw random ones")
    for part, nodes in dataset.split(0)._asdict().items():
        if not len(nodes):
            raise InputError(f"{path}: the {part} split is empty; fill it or pass --split random")
    return dataset


def _read(path: Path, directed: bool) -> Dataset:
    if path.is_file() and path.suffix.lower() == ".npz":
        return read_npz(path.stem, path, directed)
    folder = path if path.is_dir() else path.parent
    files = {file.name.lower(): file for file in sorted(folder.glob("*")) if file.is_file()}

    def beside(name: str) -> Path:
        if name not in files:
            raise InputError(f"{folder / name} is missing")
        return files[name]

    tables = {"nodes.csv", "edges.csv"}
    if tables & (files.keys() if path.is_dir() else {path.name.lower()}):
        return read_csv(folder.resolve().name, beside("nodes.csv"), beside("edges.csv"), directed)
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
