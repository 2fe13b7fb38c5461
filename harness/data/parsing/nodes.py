"""The rows of a text file of nodes, and the graph that they make with some edges."""

import sys
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from harness.data.dataset import Dataset, assemble
from harness.data.limits import check_limit
from harness.data.parsing import bookkeeping, categories, given_split, graph_ids, label_columns
from harness.data.parsing.categories import OneHot
from harness.data.parsing.cells import Numbers
from harness.data.parsing.labels import Classes, classes_of_text
from harness.data.parsing.tables import Table, fail
from harness.data.scaling import Features
from harness.data.splits import Split
from harness.errors import InputError


class Node(NamedTuple):
    """The cells of one row."""

    line: int
    id: str
    label: str
    numbers: list[str]
    texts: Sequence[str] = ()


class Nodes:
    def __init__(
        self,
        rows: Iterable[Node],
        numbers: Numbers,
        table: Table | None = None,
        text_names: Sequence[str] = (),
    ) -> None:
        self.path, self._names, self._table = numbers.path, numbers.names, table
        self.index: dict[str, int] = {}
        self._labels: list[str] = []
        self._texts: dict[str, list[str]] = {name: [] for name in text_names}
        for line, node, label, cells, texts in rows:
            node = node.strip()
            if not node or node in self.index:
                problem = f"the id {node!r} is repeated" if node else "the id is missing"
                if node and any(map(graph_ids.COLUMN.fullmatch, text_names)):
                    problem += "; ids must differ across all graphs"
                raise fail(self.path, line, problem)
            self.index[node] = len(self.index)
            check_limit(self.path, "nodes", len(self.index))
            self._labels.append(label.strip())
            for column, text in zip(self._texts.values(), texts, strict=True):
                column.append(sys.intern(text.strip()))  # a category is stored once
            try:
                numbers.add(line, cells)
            except InputError as error:
                if bookkeeping.TOTAL.fullmatch(node):
                    raise InputError(f"{error}; remove this row if it holds totals") from None
                raise
        if not self.index:
            raise InputError(f"{self.path} has no nodes")
        self._values, self._lines = numbers.finish(), np.array(numbers.lines)
        self._ids = list(self.index)
        self._unused: list[str] = []

    def graph(self, name: str, edges: np.ndarray, directed: bool, use_split: bool) -> Dataset:
        """`edges` is [2, edges], in the numbers of `index`."""
        edges = self._drop_totals(edges)
        classes, graphs = self._classes(), self._graphs(edges)
        mask_columns = given_split.mask_columns(self._names, self._values)
        splits = self._splits(mask_columns, classes.numbers, graphs) if use_split else ()
        label_columns.refuse_untrained_multi_label(classes.numbers, splits, self._place)
        one_hot = self._one_hot(use_split)
        return assemble(
            name,
            self._features(mask_columns, [each.columns for each in one_hot.values()]),
            edges,
            classes.numbers,
            directed=directed,
            graphs=graphs,
            fixed_splits=splits,
            ids=self._ids,
            class_names=classes.names,
            unused=self._unused,
            one_hot={column: each.categories for column, each in one_hot.items()},
        )

    def _drop_totals(self, edges: np.ndarray) -> np.ndarray:
        """Returns the edges, renumbered."""
        totals = bookkeeping.total_rows(self._ids, self._labels, self._values, edges)
        if not totals:
            return edges
        for row in totals:
            where = f"line {self._lines[row]} of {self.path.name}"
            self._unused.append(f"the totals row {self._ids[row][:40]!r} on {where}")
        kept = ~np.isin(np.arange(len(self._ids)), totals)
        for column in (self._ids, self._labels, *self._texts.values()):
            column[:] = compress(column, kept)
        self._values, self._lines = self._values[kept], self._lines[kept]
        return (kept.cumsum() - 1)[edges]

    def _classes(self) -> Classes:
        is_labels = label_columns.COLUMN.fullmatch
        if self._table and "label" not in self._table.header:
            columns = {name: self._texts.pop(name) for name in list(filter(is_labels, self._texts))}
            classes = label_columns.classes_of_cells(columns, self.path, self._place)
            self._labels = list(map(" ".join, zip(*columns.values(), strict=True)))
            return classes
        for name, values in self._columns().items():
            if is_labels(name) and label_columns.are_yes_or_no(values):
                raise InputError(
                    f"{self._column(name)} could be a label or a feature; for several labels a "
                    "node, call each label_NAME and none label, and otherwise rename or remove it"
                )
        return classes_of_text(self._labels, self._place, self._quoted)

    def _graphs(self, edges: np.ndarray) -> np.ndarray:
        for name in self._texts:
            if graph_ids.COLUMN.fullmatch(name):
                graphs = graph_ids.graphs_of_ids(np.array(self._texts.pop(name)), self._place)
                graph_ids.refuse_edges_between(graphs, edges, self.path, name, self._ids)
                return graphs.numbers
        self._refuse_vague_graph_ids(edges)
        return np.zeros(len(self._ids), np.int64)

    def _refuse_vague_graph_ids(self, edges: np.ndarray) -> None:
        columns = self._columns()
        for name in sorted(columns.keys() & graph_ids.KEYS):
            values = np.asarray(columns[name])
            if len(np.unique(values)) > 2 and np.array_equal(*values[edges]):
                raise InputError(
                    f"{self._column(name)} looks like graph ids, as no edge joins two of its "
                    "values; call it graph_id if so, and give it another name if it is a feature"
                )

    def _splits(
        self, mask_columns: list[int], labels: np.ndarray, graphs: np.ndarray
    ) -> tuple[Split, ...]:
        masks: given_split.Masks = {}
        for name in filter(given_split.holds_words, self._texts):
            masks |= given_split.masks_of_words(name, self._texts[name], self._place)
        masks |= {self._names[column]: self._values[:, column] for column in mask_columns}
        return given_split.splits_of_masks(self.path, masks, labels, graphs, self._ids, self._place)

    def _one_hot(self, use_split: bool) -> dict[str, OneHot]:
        found = {}
        for name, cells in self._texts.items():
            if given_split.holds_words(name):
                continue
            if given_split.looks_like_a_split(name, cells):
                if use_split:
                    problem = f"{self._column(name)} looks like a split"
                    fix = "give a column named split, with train, val or test for each node"
                    raise InputError(f"{problem}; {fix}, {given_split.OR_RANDOM}")
                self._unused.append(f"the split in {self._column(name)}")
            elif len(set(cells)) == 1:
                self._unused.append(f"the one value of {self._column(name)}")
            elif categories.restates_labels(name, cells, self._labels):
                self._unused.append(f"the labels over again in {self._column(name)}")
            elif encoded := categories.one_hot(name, cells, self._place):
                found[name] = encoded
            else:
                self._unused.append(f"the identifiers or free text in {self._column(name)}")
        return found

    def _features(self, mask_columns: list[int], one_hot: list[sparse.csr_array]) -> Features:
        """The numbers, then the one-hot columns."""
        width = len(self._names) - len(mask_columns) + sum(each.shape[1] for each in one_hot)
        if not width:
            left_out = "".join(f"; it cannot use {phrase}" for phrase in self._unused)
            raise InputError(f"{self.path} has no feature columns{left_out}")
        check_limit(self.path, "feature values", len(self._ids) * width)
        header = self._table.header if self._table else ["id"]
        before_id = len(set(header[: header.index("id")]) & set(self._names))
        counting = bookkeeping.row_number_columns(self._names, self._values, before_id)
        if len(counting) == width:
            counting = []  # a file's only features were meant as features
        self._unused += [f"the row numbers in {self._column(self._names[at])}" for at in counting]
        dropped = [*mask_columns, *counting]
        numbers = np.delete(self._values, dropped, axis=1) if dropped else self._values
        return sparse.hstack([sparse.csr_array(numbers), *one_hot], "csr") if one_hot else numbers

    def _columns(self) -> dict[str, np.ndarray | list[str]]:
        return {**dict(zip(self._names, self._values.T, strict=True)), **self._texts}

    def _column(self, name: str) -> str:
        return f"the column {name[:40]!r} of {self.path.name}"

    def _place(self, node: int) -> str:
        return f"{self.path}, line {self._lines[node]}"

    def _quoted(self, nodes: set[int]) -> set[int]:
        if self._table is None:  # quotes mean nothing in a .content file, and stay in the label
            return {node for node in nodes if self._labels[node].startswith('"')}
        lines = {int(self._lines[node]): node for node in nodes}
        column = self._table.header.index("label")
        return {lines[line] for line in self._table.quoted(column, set(lines))}
