"""A spec for a layer that is given as a Python object, so that another process can load it."""

import hashlib
import io
import linecache
import marshal
import pickle
import sys
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
from filelock import FileLock
from platformdirs import user_cache_path

from harness.adapters.specs import OBJECT_FILE
from harness.errors import InputError, describe

_LOADER = """\
import linecache as _linecache
import pickle as _pickle

_linecache.cache.update({sources!r})
{name} = _pickle.loads({pickled!r})
"""


def spec_of(layer: Any) -> str:
    """Its import path if it has one. Or else it is pickled, once for each state of its code."""
    if not callable(layer):
        raise InputError(f"a layer is a name, a function, a class or a module, not {layer!r:.60}")
    name, home = _name(layer), sys.modules.get(getattr(layer, "__module__", ""))
    if home and getattr(home, name, None) is layer and _is_importable(home):
        return f"{home.__name__}:{name}"
    try:
        pickler, fingerprint = _Pickler(layer), _Fingerprint(layer)
    except Exception as error:
        raise InputError(f"{name} cannot be sent to a worker: {describe(error)}") from error
    folder = user_cache_path("gat-bench") / "objects" / fingerprint.digest
    _write_once(folder, _LOADER.format(sources=pickler.sources, name=name, pickled=pickler.pickled))
    return f"{folder / OBJECT_FILE}:{name}"


def _name(layer: Any) -> str:
    while isinstance(layer, partial):
        layer = layer.func
    name = getattr(layer, "__name__", type(layer).__name__)
    return name if name.isidentifier() else "layer"


def _is_importable(module: ModuleType) -> bool:
    """Whether a new process would find it under its name."""
    top = module.__name__.partition(".")[0]
    if top == "__main__":
        return False
    return any(finder.find_spec(top, None) for finder in sys.meta_path)


def _write_once(folder: Path, text: str) -> None:
    """Pickles of the same code differ, and a changed file would make its stored runs stale."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / OBJECT_FILE).exists():
            (folder / "partial").write_text(text, encoding="utf-8")
            (folder / "partial").replace(folder / OBJECT_FILE)


class _Pickler(cloudpickle.Pickler):
    """Pickles by value whatever cannot be imported, and gathers that code's lines."""

    def __init__(self, layer: Any) -> None:
        self.sources: dict[str, tuple] = {}  # entries for linecache, by file name
        self._by_value: set[ModuleType] = set()
        self._seen = cloudpickle.list_registry_pickle_by_value()
        super().__init__(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        try:
            self.dump(layer)
        finally:
            for module in self._by_value:
                cloudpickle.unregister_pickle_by_value(module)
        self.pickled = buffer.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            file = obj.co_filename
            self.sources[file] = 0, None, linecache.getlines(file), file
            return marshal.loads, (marshal.dumps(obj),)  # cloudpickle would drop the file's name
        if isinstance(obj, type | FunctionType) and obj.__module__ not in self._seen:
            self._seen.add(obj.__module__)
            module = sys.modules.get(obj.__module__)
            if module and not _is_importable(module):
                cloudpickle.register_pickle_by_value(module)
                self._by_value.add(module)
        return super().reducer_override(obj)


class _Fingerprint(_Pickler):
    """A pickle without what differs between sessions: addresses, file names, the order of sets."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.pickled + sys.version.encode()).hexdigest()[:16]

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented:
            make, arguments, *state = reduced
            return make, arguments[:-2], *state  # those end in a random id for the class
        return reduced

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, str):
            return ascii(obj).encode()  # equal strings may or may not be one object
        if isinstance(obj, dict) and "__file__" in obj:  # a function's globals
            return [item for item in obj.items() if item[0] != "__file__"]
        if isinstance(obj, CodeType):
            names = obj.co_names, obj.co_varnames, obj.co_freevars
            return [obj.co_code, obj.co_exceptiontable, list(obj.co_consts), *map(list, names)]
        if isinstance(obj, set | frozenset):
            return sorted(obj, key=repr)
        torch = sys.modules.get("torch")
        if torch and isinstance(obj, torch.storage.TypedStorage):
            values = torch.empty(0, dtype=torch.uint8).set_(obj._untyped_storage.cpu())
            return [str(obj.dtype), values.numpy().tobytes()]
        return None
