"""The top-level statements of a script or notebook, each with the names that it defines."""

import ast
import copy
import json
import linecache
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from pathlib import Path

from harness.errors import InputError, describe

DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MAGIC = re.compile(r"(\s*)(?:(?:\w+\s*=\s*)?[!%?]|(?:pip|conda|cd|ls) |[\w.]+\?+$)")
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun)")  # such as %%bash


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    file: str  # for a notebook, its path and cell
    binds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)  # as `table[key] = 1` changes `table`
    is_main: bool = False  # it stands under `if __name__ == "__main__"`
    error: SyntaxError | None = None  # it stands for a cell that cannot be read

    @property
    def may_be_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef) or self.error is not None


def read_statements(path: Path) -> list[Statement]:
    """Without loops, which is where scripts train. An `if` is repeated for each line in it."""
    content = SourceFileLoader("", str(path)).get_data(str(path))  # opened as an import opens it
    try:
        if path.suffix == ".ipynb":
            return [each for cell in _cells(path, content) for each in _of_cell(*cell)]
        return _of_source(str(path), decode_source(content))
    except (SyntaxError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path.name} cannot be loaded: {describe(error)}") from None


def _cells(path: Path, content: bytes) -> Iterator[tuple[str, str]]:
    for number, cell in enumerate(json.loads(content)["cells"], start=1):
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and not _FOREIGN_CELL.match(source):
            yield f"{path}, cell {number}", source


def _of_cell(file: str, source: str) -> list[Statement]:
    """A broken cell matters only to those who need what it defines."""
    try:
        return _of_source(file, source)
    except SyntaxError as error:
        names = set(re.findall(r"^(?:class|def) +(\w+)", source, re.MULTILINE))
        return [Statement(ast.Pass(), file, names, error=error)]


def _of_source(file: str, source: str) -> list[Statement]:
    lines = [f"{line}\n" for line in source.split("\n")]
    linecache.cache[file] = 0, None, lines, file  # for tracebacks
    return list(_split(_parse(file, lines.copy()).body, file))


def _parse(file: str, lines: list[str]) -> ast.Module:
    """IPython's magics and shell lines are passed over, in scripts saved from notebooks too."""
    while True:
        try:
            return ast.parse("".join(lines), file)
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            if not (magic := _MAGIC.match(lines[index])):
                raise
            last = index
            while lines[last].endswith("\\\n") and last + 1 < len(lines):
                last += 1
            lines[index : last + 1] = [f"{magic[1]}pass\n"] + ["\n"] * (last - index)


def _split(body: list[ast.stmt], file: str) -> Iterator[Statement]:
    for node in body:
        if isinstance(node, ast.If):
            yield from _branches(node, file)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield from _imports(single, file)
        elif not any(isinstance(part, ast.For | ast.While) for part in _in_scope(node)):
            yield Statement(node, file, _bound(node), _changed(node))


def _imports(node: ast.Import | ast.ImportFrom, file: str) -> Iterator[Statement]:
    """`import a.b` is `import a`, and a change to it that may be needless."""
    alias = node.names[0]
    if isinstance(node, ast.ImportFrom) or alias.asname or "." not in alias.name:
        yield Statement(node, file, _bound(node))
        return
    top = ast.copy_location(ast.alias(alias.name.partition(".")[0]), alias)
    yield Statement(ast.copy_location(ast.Import([top]), node), file, {top.name})
    yield Statement(node, file, changes={top.name})


def _branches(node: ast.If, file: str) -> Iterator[Statement]:
    if re.fullmatch("__name__ == '__main__'|'__main__' == __name__", ast.unparse(node.test)):
        for statement in _split(node.body, file):
            statement.is_main = True
            yield statement
        yield from _split(node.orelse, file)
        return
    negated = ast.copy_location(ast.UnaryOp(ast.Not(), node.test), node.test)
    for test, body in (node.test, node.body), (negated, node.orelse):
        for statement in _split(body, file):
            statement.node = ast.copy_location(ast.If(test, [statement.node], []), node)
            yield statement


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _in_scope(child)


def _bound(node: ast.stmt) -> set[str]:
    names = set()
    for part in _in_scope(node):
        if isinstance(part, DEFINITIONS):
            names.add(part.name)
        elif isinstance(part, ast.alias):
            names.add(part.asname or part.name.partition(".")[0])
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
    return names


def _changed(node: ast.stmt) -> set[str]:
    """By `a.b = c`, `a[b] = c`, `a.b(c)`, `setattr(a, b, c)` or a decorator `@add_to(a)`."""
    targets: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        targets = [each for each in node.targets if not isinstance(each, ast.Name)]
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if isinstance(call.func, ast.Attribute):
            targets = [call.func]
        elif ast.unparse(call.func) == "setattr":
            targets = call.args[:1]
    elif isinstance(node, ast.FunctionDef):
        calls = [each for each in node.decorator_list if isinstance(each, ast.Call)]
        targets = [argument for each in calls for argument in each.args[:1]]
    names = set()
    for target in targets:
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            names.add(target.id)
    return names
