"""From a name, `FILE.py:FUNCTION` or `package.module:FUNCTION` to an implementation."""

import importlib
import importlib.util
import linecache
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import InputError, describe, is_external, suggest
from impls import BUILT_IN, graphbolt

FAULT_PREFIX = "fault:"
SHORTCUTS = {"sparse_features", "target_rows", "replay"}
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_layer_folders: list[Path] = []  # of the files that this process has loaded, in order

graphbolt.stand_in()  # a user's file may import DGL


@dataclass(frozen=True)
class Implementation:
    layer: Callable[..., Any]
    supports: frozenset[str] = frozenset()

    @classmethod
    def of(cls, layer: Callable[..., Any], built_in: bool = False) -> "Implementation":
        from impls.contract import CAPABILITIES

        if isinstance(layer, type):
            raise InputError(
                f"{layer.__name__} is a class; give a function or an instance that is called as "
                "layer(x, graph, params), like the one in examples/wrapped_module.py"
            )
        _refuse_own_parameters(layer)
        declared = getattr(layer, "supports", ())
        supports = frozenset([declared] if isinstance(declared, str) else declared)
        for name in sorted(supports - CAPABILITIES.keys()):
            raise InputError(f"the layer declares {name!r}; {suggest(name, CAPABILITIES)}")
        # A replay silently freezes whatever a layer does outside torch, so only ours get one.
        return cls(layer, supports if built_in else supports - {"replay"})

    def stock(self) -> "Implementation":
        """The layer as its users run it: its textbook form, whole graph, dense features."""
        layer = getattr(self.layer, "stock", self.layer)
        return Implementation(layer, self.supports - SHORTCUTS)


def _refuse_own_parameters(layer: Callable[..., Any]) -> None:
    """The harness trains its own tensors only, so these would stay frozen."""
    while isinstance(layer, partial):
        layer = layer.func
    module = getattr(layer, "__self__", layer)
    if not hasattr(module, "named_parameters"):
        return
    if names := [name for name, tensor in module.named_parameters() if tensor.requires_grad]:
        raise InputError(
            f"{type(module).__name__} has trainable parameters of its own "
            f"({', '.join(names[:5])}), but the harness trains only those in `params`; if they "
            "are meant to stay fixed or are never used, call requires_grad_(False) on the module"
        )


def split_spec(spec: str) -> tuple[str, str]:
    """The module or file, and the function."""
    if spec in BUILT_IN:
        return f"impls.{spec}", "layer"
    if spec.startswith(FAULT_PREFIX):
        return "harness.agreement.faults", spec.removeprefix(FAULT_PREFIX)
    where, _, function = spec.rpartition(":")
    if not where or not function.isidentifier():
        if spec.endswith(".py"):
            raise InputError(f"name the function too, as in {spec}:layer")
        forms = "FILE.py:FUNCTION or package.module:FUNCTION"
        raise InputError(
            f"unknown implementation {spec!r}: give {forms}, or {suggest(spec, BUILT_IN)}"
        )
    return where, function


def is_users(spec: str) -> bool:
    """Whether the layer is someone else's code, and not ours."""
    return ":" in spec and not spec.startswith(FAULT_PREFIX)


def check_spec(spec: str) -> str:
    """The spec in its usual spelling. Refuses what is plainly wrong, importing nothing."""
    spec = spec.lower() if spec.lower() in BUILT_IN else os.path.expanduser(spec)
    where, _ = split_spec(spec)
    if where.endswith(".py") and not Path(where).is_file():
        raise InputError(f"the layer file {where} does not exist")
    return spec


def import_source(where: str) -> ModuleType:
    if not where.endswith(".py"):
        return importlib.import_module(where)
    path = Path(where).absolute()
    name = f"gat_layer_{path.stem}_{abs(hash(path)):x}"  # two files may share a name
    _import_from(path.parent)
    if name not in sys.modules:
        loader = SourceFileLoader(name, str(path))
        found = importlib.util.spec_from_loader(name, loader)
        assert found is not None
        module = sys.modules[name] = importlib.util.module_from_spec(found)
        try:
            exec(compile(loader.get_data(str(path)), path, "exec"), vars(module))  # no bytecode
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _import_from(folder: Path) -> None:
    """As when a file there is run: its neighbours can be imported, and come first.

    A worker loads one user's layer, but a test suite may check several with like-named helpers.
    """
    if _layer_folders[-1:] == [folder]:
        return
    sys.path.insert(0, str(folder))
    if earlier := set(_layer_folders) - {folder}:
        for name, module in sys.modules.copy().items():
            top = name.partition(".")[0]
            file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
            was_a_neighbour = any(
                file == other / f"{top}.py" or file.is_relative_to(other / top) for other in earlier
            )
            if was_a_neighbour and PathFinder.find_spec(top, [str(folder)]):
                del sys.modules[name]
    _layer_folders.append(folder)


def load_layer(spec: str, copy: str | None = None) -> Implementation:
    """`copy` is a folder that holds the layer's files, in place of where `spec` says they are."""
    where, function = split_spec(spec)
    if copy and where.endswith(".py"):
        where = str(Path(copy, Path(where).name))
    elif copy and copy not in sys.path:
        sys.path.insert(0, copy)
    try:
        module = import_source(where)
    except (Exception, SystemExit) as error:
        if is_external(error):
            raise
        if spec in BUILT_IN:
            raise InputError(describe(error).partition(": ")[2]) from None
        raise InputError(
            f"{where} cannot be loaded: {describe(error)}{users_line(error)}"
        ) from None
    members = module.FAULTS if spec.startswith(FAULT_PREFIX) else vars(module)
    layer: Any = members.get(function)
    if not callable(layer):
        names = [name for name, value in members.items() if callable(value) and name[0] != "_"]
        raise InputError(f"{where} has no function {function!r}; {suggest(function, names)}")
    return Implementation.of(layer, built_in=spec in BUILT_IN)


def users_line(error: BaseException) -> str:
    """Where the user's own code last was when `error` arose, as words to append."""
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return place_in_users_code(frames[::-1])


def place_in_users_code(frames: list[tuple[str, int]]) -> str:
    """The first of these (file, line) pairs outside libraries, Python and the harness."""
    here = Path(__file__).parent
    foreign = Path(traceback.__file__).parent, here, here.with_name("impls") / "kernels"
    for file, line in frames:
        path = Path(file)
        generated = path.name.startswith(("torch_geometric.", "impls."))  # PyG's templates
        installed = generated or LIBRARY_FOLDERS & set(path.parts)
        if path.is_file() and not installed and not any(map(path.is_relative_to, foreign)):
            return f" ({path.name}, line {line}: {linecache.getline(file, line).strip()})"
    return ""
