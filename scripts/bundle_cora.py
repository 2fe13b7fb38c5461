"""Make harness/data/built_in/linqs_cora.npz from the LINQS release of Cora.

Usage: python scripts/bundle_cora.py FOLDER, where FOLDER holds cora.content and cora.cites.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np

from harness.data.built_in.bundled import BUNDLED_CORA
from harness.data.readers.linqs import read_linqs

CHECKSUMS = {
    "cora.content": "0955f03baddbea9911f53814d7781129b71b066e5b442d0a5bd51f439c442082",
    "cora.cites": "316d45e0e48387392c70cc3e3915e43f6f5c147ea45c973971e2c9140aaadacf",
}


def main(folder: Path) -> None:
    content, cites = (folder / name for name in CHECKSUMS)
    for path in (content, cites):
        if hashlib.sha256(path.read_bytes()).hexdigest() != CHECKSUMS[path.name]:
            sys.exit(f"{path} is not the expected file")
    cora = read_linqs("cora", content, cites, directed=True)
    np.savez_compressed(
        BUNDLED_CORA,
        words=np.array(cora.features.nonzero(), np.uint16),
        edges=cora.edges.astype(np.uint16),
        labels=cora.labels.astype(np.uint8),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
