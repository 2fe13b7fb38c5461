"""The source files behind a result, found by following imports."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

PROJECT = Path(__file__).parents[2]
_PACKAGES = {"harness": PROJECT, "impls": PROJECT}


@dataclass
class Sources:
    files: dict[str, Path] = field(default_factory=dict)  # by their path under an import root
    libraries: set[str] = field(default_factory=set)  # what they import from elsewhere

    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, path in sorted(self.files.items()):
            text = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
            digest.update(f"{name} {len(text)} ".encode() + text)
        return digest.hexdigest()[:16]


def harness_sources(module: str) -> Sources:
    sources = Sources()
    _follow(module, sources, [], _PACKAGES)
    return sources


def all_project_sources() -> Sources:
    paths = (path for package in _PACKAGES for path in (PROJECT / package).rglob("*.py"))
    return Sources({path.relative_to(PROJECT).as_posix(): path for path in paths})


def layer_sources(module: ModuleType, from_file: bool) -> Sources:
    """A loaded layer's file, the rest of its package, and local modules that they import."""
    path, sources = Path(str(module.__file__)), Sources()
    roots = [Path(entry).resolve() for entry in sys.path]
    installed = (Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve() / "lib")
    roots = [
        r for r in roots if r.name != "site-packages" and not any(map(r.is_relative_to, installed))
    ]
    if from_file:
        _read(path.name, path, sources, [path.parent, *roots], _PACKAGES)
    else:
        depth = module.__name__.count(".") + (path.stem == "__init__")
        packages = {module.__name__.partition(".")[0]: path.parents[depth]}
        _follow(module.__name__, sources, roots, _PACKAGES | packages)
    return sources


def _follow(module: str, sources: Sources, roots: list[Path], packages: dict[str, Path]) -> None:
    parts = module.split(".")
    for root in [packages[parts[0]]] if parts[0] in packages else roots:
        stems = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
        names = [stem + end for stem in stems for end in ("/__init__.py", ".py")]
        if found := [name for name in names if (root / name).is_file()]:
            for name in found:
                _read(name, root / name, sources, roots, packages)
            return
    sources.libraries.add(parts[0])


def _read(
    name: str, path: Path, sources: Sources, roots: list[Path], packages: dict[str, Path]
) -> None:
    if name not in sources.files:
        sources.files[name] = path
        for module in _imports(path, name.split("/")[:-1]):
            _follow(module, sources, roots, packages)


def _imports(path: Path, package: list[str]) -> Iterator[str]:
    """Every import in a file, wherever it stands, and `import_module` of a literal name."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # so it was never imported
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                base = package[: len(package) - level + 1] if level else []
                yield from (".".join([*base, *filter(None, [module, a.name])]) for a in names)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")) and name:
                    yield name.lstrip(".")
