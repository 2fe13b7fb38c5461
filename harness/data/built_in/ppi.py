"""The protein-protein interaction graphs of Zitnik and Leskovec (2017), as the paper uses them."""

import json
import zipfile
from pathlib import Path

import numpy as np

from harness.data.dataset import Dataset, assemble
from harness.data.finding import levels
from harness.data.splits import Split
from harness.errors import InputError

PARTS = ("train", "valid", "test")


def load(data_dir: Path | None) -> Dataset:
    found = next((found for found in levels(data_dir, "ppi.zip") if found), []) if data_dir else []
    if not found:
        raise InputError("put ppi.zip in a folder, and pass that as --data-dir")
    with zipfile.ZipFile(found[0]) as archive:
        features, labels, ids = (
            [np.load(archive.open(f"{part}_{kind}.npy")) for part in PARTS]
            for kind in ("feats", "labels", "graph_id")
        )
        starts = np.cumsum([0, *map(len, ids)])
        edges = []
        for part, start in zip(PARTS, starts, strict=False):
            links = json.loads(archive.read(f"{part}_graph.json"))["links"]
            edges.append(
                start + np.array([[x[end] for x in links] for end in ("source", "target")])
            )
    return assemble(
        "ppi",
        np.concatenate(features),
        np.hstack(edges),
        np.concatenate(labels),
        fixed_splits=(Split(*np.split(np.arange(starts[-1]), starts[1:-1])),),
        published=True,
        graphs=np.concatenate(ids) - 1,
    )
