"""What `import dgl` needs beside a recent torch. Nothing here imports DGL."""

import os
import sys
from types import ModuleType


class _BeforeDGL:
    """An import finder that finds nothing: it only learns that DGL is about to load."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "dgl":
            os.environ["DGLBACKEND"] = "pytorch"  # or DGL writes its choice to the home folder
            # DGL 2's sampler library loads only beside the torch it was built for. No layer of
            # DGL's uses it.
            sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))


def stand_in() -> None:
    if _BeforeDGL not in sys.meta_path:
        sys.meta_path.insert(0, _BeforeDGL)
