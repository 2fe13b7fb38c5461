"""Compiled kernels on disk. A damaged or missing file only costs a compilation.

Numba's own cache shares an index between a kernel's signatures, which two processes can corrupt,
and misses edits to inlined helpers. Here a file is named by all that it depends on, and is sealed
with its checksum, so it needs no index and no lock.
"""

import hashlib
import inspect
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

FOLDER = Path(numba.config.CACHE_DIR or user_cache_path("gat-bench"), "kernels")
SEAL_BYTES = 32
_HELPERS = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        named = [function.__globals__.get(name) for name in function.__code__.co_names]
        files = sorted({inspect.getfile(f) for f in [function, *named] if inspect.isfunction(f)})
        self._code = hashlib.sha256(_HELPERS + b"".join(Path(file).read_bytes() for file in files))

    def _path(self, signature: Any, context: Any) -> Path:
        digest = self._code.copy()
        target = sys.version, numba.__version__, context.codegen().magic_tuple()
        digest.update(repr((signature, target)).encode())
        return FOLDER / f"{self._name}-{digest.hexdigest()[:32]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature, context).read_bytes()
        except OSError:
            return None
        seal, pickled = content[:SEAL_BYTES], content[SEAL_BYTES:]
        if hashlib.sha256(pickled).digest() != seal:
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(pickled))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.target_context)
        draft = path.with_suffix(f".{secrets.token_hex(8)}")
        pickled = serialize.dumps(compiled._reduce())
        with suppress(OSError):  # a full or read-only disk: each process compiles for itself
            FOLDER.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(hashlib.sha256(pickled).digest() + pickled)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
