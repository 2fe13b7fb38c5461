"""A user's file as a module that runs a statement only when a name that it defines is used.

So a class comes with what it needs, and without the file's training, downloads and other imports.
"""

import __future__

import ast
import builtins
import io
import itertools
import linecache
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.adapters.source.statements import Statement, read_statements
from harness.adapters.tracebacks import LoadError, is_not_the_layers, load_error

_numbers = itertools.count()


class Script(dict[str, Any]):
    """It stands in for the module's builtins, where Python looks for a name that is not defined."""

    def __init__(self, path: Path, importer: Callable[..., Any]) -> None:
        self.path = path
        self.statements = read_statements(path) if path.is_file() else []
        bound = {name for statement in self.statements for name in statement.binds}
        super().__init__({name: it for name, it in vars(builtins).items() if name not in bound})
        self["__import__"] = importer
        self.module = ModuleType(f"gat_layer_{next(_numbers)}")
        vars(self.module).update(__file__=str(path), __builtins__=self)
        sys.modules[self.module.__name__] = self.module
        self._results: dict[Statement, dict[str, Any]] = {}  # the names that each has defined
        self._running: list[Statement] = []
        self._sought: set[tuple[Statement, str]] = set()  # star imports may form a circle

    def __missing__(self, name: str) -> Any:
        """The value that a name has where the running statement stands, or else at the end."""
        binders = self.binders(name)
        for binder in binders:
            if name in self._run(binder):
                value = self._results[binder][name]
                is_complete = self._complete(name, binder, value)
                if is_complete and len({ast.dump(each.node) for each in binders}) == 1:
                    vars(self.module)[name] = value  # every statement sees the same
                return value
        if hasattr(builtins, name):
            return getattr(builtins, name)
        return self._from_star_imports(name)

    def binders(self, name: str) -> list[Statement]:
        """The latest first, but a class keeps its name, and a script's main part comes last."""
        here = self._position()
        earlier, later = self.statements[:here][::-1], self.statements[here:]
        found = [statement for statement in earlier + later if name in statement.binds]
        if not self._running:
            found.sort(key=lambda statement: not statement.may_be_class)
        return sorted(found, key=lambda statement: statement.is_main)

    def is_function_or_instance(self, name: str) -> bool:
        """Not if it is a class, nor if it is misspelt: neither is worth running the file for."""
        binders = self.binders(name) or self.binders("*")
        if not binders:  # a loop may yet define it
            return name in re.findall(r"\w+", "".join(linecache.getlines(str(self.path))))
        node = binders[0].node
        if any(isinstance(each, ast.ClassDef) and each.name == name for each in ast.walk(node)):
            return False
        is_alias = isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute)
        return not (name[0].isupper() and (is_alias or isinstance(node, ast.ImportFrom)))

    def extend_path(self) -> list[Path]:
        """The folders that the file adds to `sys.path`, as if it were run where it lies."""
        before = sys.path.copy()
        for statement in self.statements:
            if "sys" in statement.changes and "sys.path" in ast.unparse(statement.node):
                with suppress(LoadError):
                    self._run(statement)
        added = [self.path.parent / entry for entry in sys.path if entry not in before]
        sys.path[:] = before
        return added

    def _position(self) -> int:
        return self.statements.index(self._running[-1]) if self._running else len(self.statements)

    def _complete(self, name: str, binder: Statement, value: Any) -> bool:
        """Run the changes to a value, up to the running statement. Says whether that was all."""
        changes = [statement for statement in self.statements if name in statement.changes]
        if isinstance(value, ModuleType):  # `torch.manual_seed(0)` is the script's own business
            for change in changes:
                if isinstance(change.node, ast.Import):
                    with suppress(LoadError):
                        self._run(change)
            return True
        for change in self.statements[self.statements.index(binder) : self._position()]:
            if change in changes and change.is_main == binder.is_main:
                self._run(change)
        return not (changes and self._running)

    def _from_star_imports(self, name: str) -> Any:
        failure: Exception = KeyError(name)
        for star in self.binders("*"):
            if isinstance(star.node, ast.ImportFrom) and (star, name) not in self._sought:
                self._sought.add((star, name))
                try:
                    source, level = star.node.module or "", star.node.level
                    return getattr(self["__import__"](source, None, None, ["*"], level), name)
                except AttributeError:
                    continue
                except ImportError as error:  # it matters only if no other has the name
                    failure = load_error(self.path.name, error)
                finally:
                    self._sought.remove((star, name))
        raise failure

    def _run(self, statement: Statement) -> dict[str, Any]:
        if statement in self._running:
            return {}
        if statement not in self._results:
            with self._inside(statement):
                try:
                    self._results[statement] = self._execute(statement)
                except LoadError:  # perhaps only a type hint needs what is missing
                    if not isinstance(statement.node, ast.ClassDef | ast.FunctionDef):
                        raise
                    hints_as_text = __future__.annotations.compiler_flag
                    self._results[statement] = self._execute(statement, hints_as_text)
        return self._results[statement]

    def _execute(self, statement: Statement, flags: int = 0) -> dict[str, Any]:
        names: dict[str, Any] = {}
        try:
            if statement.error:
                raise statement.error
            self._prepare_for_compilers(statement.node)
            code = compile(ast.Module([statement.node], []), statement.file, "exec", flags)
            exec(code, vars(self.module), names)
        except (Exception, SystemExit) as error:
            if is_not_the_layers(error):
                raise
            raise load_error(self.path.name, error) from None
        return names

    def _prepare_for_compilers(self, node: ast.stmt) -> None:
        """TorchScript and Numba read a function's globals without running it."""
        if any("jit" in ast.unparse(each) for each in getattr(node, "decorator_list", [])):
            for name in {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}:
                with suppress(KeyError):
                    vars(self.module)[name] = self[name]

    @contextmanager
    def _inside(self, statement: Statement) -> Iterator[None]:
        """Quietly, and with no options on the command line, for a file that parses it."""
        arguments, sys.argv = sys.argv, [str(self.path)]
        self._running.append(statement)
        try:
            with redirect_stdout(io.StringIO()):
                yield
        finally:
            sys.argv = arguments
            self._running.pop()
