"""Graphs in text files: a nodes.csv and edges.csv pair, or a LINQS .content and .cites pair."""

from array import array
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path

import numpy as np

from harness.data.dataset import Dataset, assemble
from harness.data.labels import class_numbers
from harness.data.limits import LIMITS, check_limit
from harness.data.splits import Split
from harness.data.tables import Numbers, Row, fail, lines, read_table
from harness.errors import InputError

Node = tuple[int, str, str, str, list[str]]  # line, id, label, split, features
SPLIT_WORDS = {"": -1, "train": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}


def read_csv(name: str, nodes_path: Path, edges_path: Path, directed: bool) -> Dataset:
    header, rows = read_table(nodes_path, {"id", "label"})
    column = {title: index for index, title in enumerate(header)}
    features = [
        index for index, title in enumerate(header) if title not in ("id", "label", "split", "")
    ]
    unnamed = [index for index, title in enumerate(header) if not title]

    def nodes() -> Iterator[Node]:
        for line, cells in rows:
            for index in unnamed:  # often a saved row index, which must not become a feature
                if cells[index].strip():
                    problem = f"column {index + 1} holds {cells[index]!r} but has no name"
                    raise fail(nodes_path, line, f"{problem}; name it or remove it")
            split = cells[column["split"]] if "split" in column else ""
            values = [cells[index] for index in features]
            yield line, cells[column["id"]], cells[column["label"]], split, values

    edge_header, edge_rows = read_table(edges_path, {"source", "target"})
    ends = itemgetter(edge_header.index("source"), edge_header.index("target"))
    edges = ((line, ends(cells)) for line, cells in edge_rows)
    numbers = Numbers(nodes_path, [header[index] for index in features])
    return _build(name, numbers, nodes(), edges_path, edges, directed)


def read_linqs(name: str, content: Path, cites: Path, directed: bool) -> Dataset:
    """`id features... label` and `cited citing`. A directed edge runs from citing to cited."""
    width = max(len(next(_words(content), (0, []))[1]), 2)
    nodes = ((line, row[0], row[-1], "", row[1:-1]) for line, row in _words(content, width))
    edges = ((line, row[::-1]) for line, row in _words(cites, 2))
    numbers = Numbers(content, [f"number {index + 1}" for index in range(width - 2)])
    return _build(name, numbers, nodes, cites, edges, directed)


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


def _build(
    name: str,
    numbers: Numbers,
    nodes: Iterable[Node],
    edges_path: Path,
    edges: Iterable[tuple[int, Iterable[str]]],
    directed: bool,
) -> Dataset:
    path = numbers.path
    if not numbers.names:
        raise InputError(f"{path} has no feature columns")
    index: dict[str, int] = {}
    labels, parts = [], []
    for line, *words, values in nodes:
        node, label, split = (word.strip() for word in words)
        if not node or node in index:
            raise fail(path, line, f"the id {node!r} is repeated" if node else "the id is missing")
        if split.lower() not in SPLIT_WORDS:
            raise fail(path, line, f"the split {split!r} is not train, val, test or empty")
        if split and not label:
            raise fail(path, line, f"node {node!r} is in the {split} split but has no label")
        index[node] = len(index)
        check_limit(path, "nodes", len(index))
        labels.append(label)
        parts.append(SPLIT_WORDS[split.lower()])
        numbers.add(line, values)
    if not index:
        raise InputError(f"{path} has no nodes")
    features = numbers.finish()
    classes = class_numbers(np.array(labels, "T"), lambda n: f"{path}, line {numbers.lines[n]}")

    ends = array("i")
    for line, (source, target) in edges:
        try:
            ends.extend((index[source.strip()], index[target.strip()]))
        except KeyError as unknown:
            raise fail(edges_path, line, f"the id {unknown} is not in {path.name}") from None
        if len(ends) > 2 * LIMITS["edges"]:
            check_limit(edges_path, "edges", len(ends) // 2)
    if not ends:  # as a failed export leaves it
        raise InputError(f"{edges_path} has no edges")

    given = Split(*(np.flatnonzero(np.equal(parts, part)) for part in range(3)))
    return assemble(
        name,
        features,
        np.array(ends, np.int64).reshape(-1, 2).T,
        classes,
        directed=directed,
        fixed_split=given if max(parts) >= 0 else None,
        ids=list(index),
    )
