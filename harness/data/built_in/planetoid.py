"""Cora, Citeseer and Pubmed with the public split of Yang, Cohen and Salakhutdinov (2016)."""

import hashlib
import pickle
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from harness.data.built_in.cache import UnavailableError, cache_folder, fill
from harness.data.dataset import Dataset, assemble
from harness.data.finding import levels
from harness.data.splits import VALIDATION_NODES, Split
from harness.errors import InputError

PARTS = ("y", "ty", "ally", "tx", "allx", "graph", "test.index")  # the smallest first
COMMIT = "af6abf468a772cc055bec88c52e4d6f51b7c37e3"
URL = f"https://raw.githubusercontent.com/kimiyoung/planetoid/{COMMIT}/data"
PATIENCE_SECONDS = 5
HOW_TO_GET = (
    "To get the public split, copy the data/ind.* files of github.com/kimiyoung/planetoid into a "
    "folder and pass it as --data-dir or GAT_BENCH_DATA."
)

_LISTING = Path(__file__).with_name("planetoid.sha256").read_text().split()
CHECKSUMS = dict(zip(_LISTING[1::2], _LISTING[::2], strict=True))


def load(name: str, data_dir: Path | None) -> Dataset:
    files = [f"ind.{name}.{part}" for part in PARTS]
    folder = _find(name, data_dir) if data_dir else None
    if folder is None:
        try:
            folder = _cached(files)
        except UnavailableError as error:
            lacking = f"the data folder has no ind.{name}.* files, and " if data_dir else ""
            raise UnavailableError(f"{lacking}{error}") from None
    *pickles, test_index = (_verified(folder / file) for file in files)
    with warnings.catch_warnings(action="ignore"):  # the pickles name modules that have since moved
        y, ty, ally, tx, allx, graph = (pickle.loads(p, encoding="latin1") for p in pickles)

    test = np.array(test_index.split(), np.int64)
    count = int(test.max()) + 1
    # The files' rows belong to these nodes. Citeseer has a few more, with no row at all.
    nodes = np.concatenate([np.arange(len(ally)), test])
    rows = sparse.vstack([allx, tx]).tocoo()
    features = sparse.csr_array((rows.data, (nodes[rows.row], rows.col)), (count, rows.shape[1]))
    labels = np.full(count, -1)
    labels[nodes] = np.vstack([ally, ty]).argmax(1)
    edges = np.array([(source, target) for source in graph for target in graph[source]]).T
    split = Split(np.arange(len(y)), len(y) + np.arange(VALIDATION_NODES), np.sort(test))
    return assemble(name, features, edges, labels, fixed_splits=(split,), published=True)


def _find(name: str, data_dir: Path) -> Path | None:
    """The nearest folder with the files: `data_dir` itself, or one under it."""
    return next((found[0].parent for found in levels(data_dir, f"ind.{name}.*") if found), None)


def _verified(path: Path) -> bytes:
    """Unpickling runs code, so only the known bytes get that far."""
    if not path.is_file():
        raise InputError(f"{path} is missing. {HOW_TO_GET}")
    content = path.read_bytes()
    if not _is_known(path.name, content):
        page = content.lstrip().startswith(b"<")
        cause = "it is a saved web page" if page else "it is cut off or changed"
        raise InputError(f"{path} fails its SHA-256 check: {cause}. Fetch the raw file again.")
    return content


def _cached(files: list[str]) -> Path:
    cache = cache_folder("planetoid")
    missing = [file for file in files if not _is_intact(cache / file)]
    if missing:
        fill(cache, URL, {file: partial(_is_known, file) for file in missing}, PATIENCE_SECONDS)
    return cache


def _is_intact(path: Path) -> bool:
    return path.is_file() and _is_known(path.name, path.read_bytes())


def _is_known(file: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == CHECKSUMS[file]
