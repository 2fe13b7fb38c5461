"""The protein-protein interaction graphs of Zitnik and Leskovec (2017), as the paper uses them."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.data.built_in.cache import UnavailableError, cache_folder, fill
from harness.data.dataset import Dataset
from harness.data.finding import levels
from harness.data.readers import ppi_layout
from harness.data.readers.ppi_layout import FILES, ZIP
from harness.errors import InputError

URL = "https://data.dgl.ai/dataset"
OFFICIAL_SHA256 = "1f5b2b09ac0f897fa6aa1338c64ab75a5473674cbba89380120bede8cddb2a6a"
# Copies are unpacked, zipped anew or loaded by PyG, so they are known by their content.
FINGERPRINTS = {"public": "bd4b92d1653fc046", "random": "3cb311088d401d64"}
PATIENCE_SECONDS = 600  # for 7 MB; nothing could stand in for it
HOW_TO_GET = f"Put {URL}/{ZIP} in a folder, and pass that as --data-dir or GAT_BENCH_DATA."


def load(data_dir: Path | None) -> Dataset:
    """From the data folder, the cache or a download."""
    dataset = _from_folder(data_dir) if data_dir else None
    if dataset is None:
        try:
            dataset = _from_cache()
        except UnavailableError as error:
            lacking = f"the data folder has no {ZIP} or its files, and " if data_dir else ""
            raise InputError(f"PPI could not be had: {lacking}{error}. {HOW_TO_GET}") from None
    return as_published(dataset)


def is_ppi(dataset: Dataset) -> bool:
    return dataset.is_multi_label and dataset.fingerprint in FINGERPRINTS.values()


def as_published(dataset: Dataset) -> Dataset:
    return replace(dataset, name="ppi", published=True, class_names=None)


def _from_folder(data_dir: Path) -> Dataset | None:
    """The nearest true copy. Other data in this layout is a fault only where PPI should be."""
    faults = []
    for path in _candidates(data_dir):
        try:
            return _verified(path)
        except InputError as fault:
            if path == data_dir or "ppi" in str(path.relative_to(data_dir)).lower():
                faults.append(fault)
    if faults:
        raise faults[0]
    return None


def _candidates(data_dir: Path) -> Iterator[Path]:
    for paths in levels(data_dir, "*"):
        yield from (path for path in paths if path.name.lower() == ZIP)
        yield from dict.fromkeys(path.parent for path in paths if path.name in FILES)


def _from_cache() -> Dataset:
    path = cache_folder("ppi") / ZIP
    if path.is_file():
        with suppress(InputError):  # a damaged one is fetched again
            return _verified(path)
    fill(path.parent, URL, {ZIP: _is_ppi_zip}, PATIENCE_SECONDS)
    return _verified(path)


def _verified(path: Path) -> Dataset:
    dataset = ppi_layout.read(path)
    if is_ppi(dataset) or (path.is_file() and _is_official(path.read_bytes())):
        return dataset
    raise InputError(
        f"{path} is not the published PPI: its graphs, features or labels differ. Fetch "
        f"{URL}/{ZIP} again, or give this path as --dataset to use it as your own data."
    )


def _is_ppi_zip(content: bytes) -> bool:
    try:
        return _is_official(content) or is_ppi(ppi_layout.read(Path(ZIP), content=content))
    except InputError:
        return False


def _is_official(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == OFFICIAL_SHA256
