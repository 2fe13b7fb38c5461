"""The copy of Cora that needs no download, and has no split. ../NOTICE credits it."""

from pathlib import Path

import numpy as np
from scipy import sparse

from harness.data.dataset import Dataset, assemble

BUNDLED_CORA = Path(__file__).with_name("linqs_cora.npz")


def bundled_cora() -> Dataset:
    with np.load(BUNDLED_CORA) as stored:
        rows, columns = stored["words"].astype(np.int64)
        features = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
        return assemble("cora", features, stored["edges"], stored["labels"], published=True)
