"""Graphs in a LINQS .content and .cites pair."""

from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.data.dataset import Dataset
from harness.data.limits import LIMITS, check_limit
from harness.data.parsing.cells import Numbers
from harness.data.parsing.nodes import Node, Nodes
from harness.data.parsing.tables import Row, fail, lines
from harness.errors import InputError


def read_linqs(name: str, content: Path, cites: Path, directed: bool) -> Dataset:
    """`id features... label` and `cited citing`. A directed edge runs from citing to cited."""
    line, first = next(_words(content), (1, []))
    width = len(first)
    if width < 3:
        raise fail(content, line, "expected an id, features and a label, between tabs or spaces")
    if width > 3 and first == [str(column) for column in range(width)]:  # as pandas writes
        raise fail(content, line, "this is a header of column numbers; remove it")
    rows = (Node(line, row[0], row[-1], row[1:-1]) for line, row in _words(content, width))
    nodes = Nodes(rows, Numbers(content, [f"number {index + 1}" for index in range(width - 2)]))
    edges, dangling = _read_citations(cites, nodes)
    dataset = nodes.graph(name, edges, directed, use_split=False)
    if dangling:
        dataset.cleaned["citations with an unknown id"] = dangling
        dataset.unused.append(f"{dangling:,} of the lines of {cites.name}, for an unknown id")
    return dataset


def _read_citations(path: Path, nodes: Nodes) -> tuple[np.ndarray, int]:
    """The edges, and a count of those dropped: LINQS's own Citeseer cites papers that it lacks."""
    index, ends, dangling = nodes.index, array("i"), 0
    unknown: dict[str, int] = {}  # each such id's first line
    for line, words in _words(path, 2):
        try:
            ends.extend((index[words[1].strip()], index[words[0].strip()]))
        except KeyError:
            dangling += 1
            for word in map(str.strip, words):
                if not word:
                    raise fail(path, line, "an id is missing") from None
                if word not in index:
                    unknown.setdefault(word, line)
        if len(ends) // 2 + dangling > LIMITS["edges"]:
            check_limit(path, "edges", len(ends) // 2 + dangling)

    known = {_plain(node): node for node in index} if unknown else {}
    for word, line in unknown.items():
        problem = f"the id {word[:80]!r} is not in {nodes.path.name}"
        if _plain(word) in known:
            raise fail(path, line, f"{problem}, which has {known[_plain(word)]!r}")
        if dangling > len(ends) // 2:
            raise fail(path, line, f"{problem}, and most lines have such an id")
    if not ends:  # as a failed export leaves it
        raise InputError(f"{path} has no edges")
    return np.array(ends, np.int64).reshape(-1, 2).T, dangling


def _plain(node: str) -> str:
    """An id without what a spreadsheet or a script may have changed in only one file."""
    return node.strip("\"'\ufeff").casefold().removesuffix(".0").lstrip("0")


def _words(path: Path, width: int | None = None) -> Iterator[Row]:
    for line, text in enumerate(lines(path), 1):
        if text.strip():
            words = text.rstrip("\r\n").split("\t") if "\t" in text else text.split()
            while width and len(words) > width and not words[-1].strip():
                words.pop()
            if width and len(words) != width:
                problem = f"{text.strip()[:40]!r} has {len(words)} fields, not {width}"
                raise fail(path, line, f"{problem} (separated by tabs or spaces, with no header)")
            yield line, words
