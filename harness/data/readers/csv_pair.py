"""Graphs in a nodes.csv and an edges.csv."""

from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from harness.data.dataset import Dataset
from harness.data.limits import LIMITS, check_limit
from harness.data.parsing import bookkeeping, graph_ids
from harness.data.parsing.cells import MISSING, Numbers, is_number
from harness.data.parsing.given_split import holds_words, names_a_split
from harness.data.parsing.label_columns import COLUMN as LABEL_COLUMN
from harness.data.parsing.nodes import Node, Nodes
from harness.data.parsing.tables import Table, fail, read_table
from harness.errors import InputError


def read_csv(
    name: str, nodes_path: Path, edges_path: Path, directed: bool, use_split: bool = True
) -> Dataset:
    node_table = read_table(nodes_path, {"id", "label"}, partial(LABEL_COLUMN.sub, "label"))
    edge_table = read_table(edges_path, {"source", "target"})
    unused = node_table.unused_titles() + edge_table.unused_titles()
    nodes = _read_nodes(node_table, unused)
    dataset = nodes.graph(name, _read_edges(edge_table, nodes, unused), directed, use_split)
    dataset.unused += unused
    return dataset


def _read_nodes(table: Table, unused: list[str]) -> Nodes:
    header, indexes = table.header, bookkeeping.index_columns(table.header)
    id_ = header.index("id")
    label = header.index("label") if "label" in header else None  # else a column for each
    others = [column for column in range(len(header)) if column not in (id_, label)]
    named = [column for column in others if header[column] and column not in indexes]
    texts = _text_columns(table, named)
    numeric = [column for column in named if column not in texts]
    empty_so_far = set(others) - set(named)

    def is_row(cells: list[str]) -> bool:
        if numeric:
            return all(is_number(cells[column]) for column in numeric)
        return all(cells[column].strip() for column in (id_, label, *texts) if column is not None)

    def rows() -> Iterator[Node]:
        for line, cells in table.rows(is_row):
            if empty_so_far:
                for column in _newly_filled(cells, empty_so_far):
                    if column not in indexes:
                        problem = f"column {column + 1} holds {cells[column]!r} but has no name"
                        raise fail(table.path, line, f"{problem}; name it or remove it")
                    unused.append(table.describe(column))
            numbers = [cells[column] for column in numeric]
            its_label = "" if label is None else cells[label]
            yield Node(line, cells[id_], its_label, numbers, [cells[column] for column in texts])

    names = [header[column] for column in numeric]
    masks = [column for column, name in enumerate(names) if names_a_split(name)]
    numbers = Numbers(table.path, names, masks, table.separator)
    return Nodes(rows(), numbers, table, [header[column] for column in texts])


def _text_columns(table: Table, columns: list[int]) -> list[int]:
    """Splits in words, graph ids, labels, and the columns whose first value is no number."""
    texts = {column for column in columns if holds_words(table.header[column])}
    texts |= {column for column in columns if graph_ids.COLUMN.fullmatch(table.header[column])}
    if "label" not in table.header:
        texts |= {column for column in columns if LABEL_COLUMN.fullmatch(table.header[column])}
    undecided = {column for column in columns if not names_a_split(table.header[column])} - texts
    for _, cells in table.rows(is_row=lambda _: False):
        filled = {column for column in undecided if cells[column].strip().lower() not in MISSING}
        texts.update(column for column in filled if not is_number(cells[column]))
        undecided -= filled
        if not undecided:
            break
    return sorted(texts)


def _read_edges(table: Table, nodes: Nodes, unused: list[str]) -> np.ndarray:
    path, index, ends = table.path, nodes.index, array("i")
    source, target = table.header.index("source"), table.header.index("target")
    empty_so_far = set(range(len(table.header))) - {source, target}
    most_ends = 2 * LIMITS["edges"]

    def is_row(cells: list[str]) -> bool:
        return cells[source].strip() in index and cells[target].strip() in index

    for line, cells in table.rows(is_row):
        try:
            ends.extend((index[cells[source].strip()], index[cells[target].strip()]))
        except KeyError as unknown:
            if cells[target].strip() or not bookkeeping.TOTAL.fullmatch(cells[source].strip()):
                problem = f"the id {unknown.args[0][:80]!r} is not in {nodes.path.name}"
                raise fail(path, line, problem) from None
            unused.append(f"the totals row on line {line} of {path.name}")
        if empty_so_far:
            unused += map(table.describe, _newly_filled(cells, empty_so_far))
        if len(ends) > most_ends:
            check_limit(path, "edges", len(ends) // 2)
    if not ends:  # as a failed export leaves it
        raise InputError(f"{path} has no edges")
    return np.array(ends, np.int64).reshape(-1, 2).T


def _newly_filled(cells: list[str], empty_so_far: set[int]) -> list[int]:
    """Those of the columns that hold something in this row. They leave the set."""
    filled = sorted(column for column in empty_so_far if cells[column].strip())
    empty_so_far.difference_update(filled)
    return filled
