"""The attention layers in a file, told from its text alone: nothing in it is run."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.adapters.source.statements import DEFINITIONS, read_statements
from harness.adapters.specs import require_file
from harness.errors import InputError

Definitions = dict[str, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef]

_NORMALISES = re.compile(r"(?i)(?<!log_)(?<!log)softmax|^exp_?$|attention$")
_MAKES_WEIGHTS = re.compile(r"Linear|Parameter|Conv[12]d")
_ATTENDS = re.compile(r"GAT|Gat|Att(en|n|$|[A-Z])|Transformer")
_GRAPH_LAYER = re.compile(r"GAT|Gat(?!e)|Att(en|n|$|[A-Z])|Conv(olution)?$|GCN|SAGE")
_STACKS = re.compile(r"class|(n|num|of)_?layers?$|^layers$")


def layers_in(file: str) -> list[str]:
    """A spec for each, in the file's order. Networks that stack layers are left out."""
    file = os.path.expanduser(file)
    require_file(file)
    defined: Definitions = {}
    for statement in read_statements(Path(os.path.abspath(file))):
        node = statement.node
        while isinstance(node, ast.If):
            node = node.body[0]
        if isinstance(node, DEFINITIONS):
            defined[node.name] = node
    names = [name for name in defined if _is_attention_layer(name, defined)]
    names = names or [name for name, node in defined.items() if _is_in_contract(node)]
    if not names:
        classes = [name for name, node in defined.items() if isinstance(node, ast.ClassDef)]
        example = f"{file}:{classes[0] if classes else 'NAME'}"
        raise InputError(f"no attention layer was found in {file}; name one, as in {example}")
    return [f"{file}:{name}" for name in names]


def _is_in_contract(node: ast.AST) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.name.startswith("_"):
        return False
    return [argument.arg for argument in node.args.args][1:3] == ["graph", "params"]


def _is_attention_layer(name: str, defined: Definitions, inside: tuple[str, ...] = ()) -> bool:
    """It adapts a library's layer, holds such layers as heads, or has weights and a softmax.

    `inside` names the classes that hold it, which ends a circle.
    """
    lineage = list(_lineage(name, defined))
    if not lineage or not lineage[0].bases or name in inside:
        return False
    bases = [_last_name(base) for kind in lineage for base in kind.bases]
    imported = [base for base in bases if base not in defined]
    if any(_ATTENDS.search(base) and base.endswith(("Conv", "Layer")) for base in imported):
        return True
    methods = {
        node.name: node
        for kind in reversed(lineage)
        for node in kind.body
        if isinstance(node, ast.FunctionDef)
    }
    if "forward" not in methods or "__init__" not in methods:
        return False
    if any(_STACKS.search(argument.arg) for argument in methods["__init__"].args.args):
        return False
    calls = [call for kind in lineage for call in _calls(kind) if call != name]
    held = [call for call in calls if _is_graph_layer(call, defined, (*inside, name))]
    if held:  # as its heads, if it makes them in one place and they are not a sequence
        head = _is_attention_layer(held[0], defined, (*inside, name)) or _ATTENDS.search(held[0])
        return len(held) == 1 and bool(head) and "log_softmax" not in calls
    calls += [inner for call in calls if call in defined for inner in _calls(defined[call])]
    is_named_so = bool(_ATTENDS.search(name)) and any("leaky" in call.lower() for call in calls)
    attends = is_named_so or any(map(_NORMALISES.search, calls))
    return attends and any(map(_MAKES_WEIGHTS.search, calls))


def _is_graph_layer(name: str, defined: Definitions, inside: tuple[str, ...]) -> bool:
    """Whether a name that is called makes a layer with weights of its own."""
    if not (name[:1].isupper() and (_GRAPH_LAYER.search(name) or name in defined)):
        return False
    if name not in defined:
        return True
    has_weights = any(map(_MAKES_WEIGHTS.search, _calls(defined[name])))
    is_named_so = bool(_GRAPH_LAYER.search(name))
    return (has_weights and is_named_so) or _is_attention_layer(name, defined, inside)


def _lineage(name: str, defined: Definitions) -> Iterator[ast.ClassDef]:
    """A class, and those of its bases that the file defines."""
    if isinstance(node := defined.get(name), ast.ClassDef):
        yield node
        others = {other: it for other, it in defined.items() if other != name}
        for base in node.bases:
            yield from _lineage(ast.unparse(base), others)


def _calls(node: ast.AST) -> list[str]:
    return [_last_name(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)]


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
