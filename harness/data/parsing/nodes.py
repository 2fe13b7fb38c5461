"""The rows of a text file of nodes, and the graph that they make with some edges."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from harness.data.dataset import Dataset, assemble
from harness.data.limits import check_limit
from harness.data.parsing import bookkeeping, given_split
from harness.data.parsing.cells import Numbers
from harness.data.parsing.labels import classes_of_text
from harness.data.parsing.tables import Table, fail
from harness.data.splits import Split
from harness.errors import InputError

Node = tuple[int, str, str, str, list[str]]  # line, id, label, split, the other cells


class Nodes:
    def __init__(self, rows: Iterable[Node], numbers: Numbers, table: Table | None = None) -> None:
        self.path, self._names, self._table = numbers.path, numbers.names, table
        if not numbers.names:
            raise InputError(f"{self.path} has no feature columns")
        self.index: dict[str, int] = {}
        self._labels: list[str] = []
        self._splits: list[str] = []
        for line, node, label, split, cells in rows:
            node = node.strip()
            if not node or node in self.index:
                problem = f"the id {node!r} is repeated" if node else "the id is missing"
                raise fail(self.path, line, problem)
            self.index[node] = len(self.index)
            check_limit(self.path, "nodes", len(self.index))
            self._labels.append(label.strip())
            self._splits.append(split)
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
        classes = classes_of_text(self._labels, self._place, self._quoted)
        columns = given_split.mask_columns(self._names, self._values)
        splits: tuple[Split, ...] = ()
        if use_split:
            masks = given_split.masks_of_words("split", self._splits, self._place)
            masks |= {self._names[column]: self._values[:, column] for column in columns}
            splits = given_split.splits_of_masks(
                self.path, masks, classes.numbers, self._ids, self._place
            )
        return assemble(
            name,
            self._features(columns),
            edges,
            classes.numbers,
            directed=directed,
            fixed_splits=splits,
            ids=self._ids,
            class_names=classes.names,
            unused=self._unused,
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
        self._ids, self._labels, self._splits = (
            list(compress(column, kept)) for column in (self._ids, self._labels, self._splits)
        )
        self._values, self._lines = self._values[kept], self._lines[kept]
        return (kept.cumsum() - 1)[edges]

    def _features(self, mask_columns: list[int]) -> np.ndarray:
        header = self._table.header if self._table else ["id"]
        before_id = len(set(header[: header.index("id")]) & set(self._names))
        counting = bookkeeping.row_number_columns(self._names, self._values, before_id)
        if len(counting) + len(mask_columns) == len(self._names):
            counting = []  # a file's only features were meant as features
        for column in counting:
            where = f"the column {self._names[column][:40]!r} of {self.path.name}"
            self._unused.append(f"the row numbers in {where}")
        if len(mask_columns) == len(self._names):
            raise InputError(f"{self.path} has no feature columns")
        dropped = [*mask_columns, *counting]
        return np.delete(self._values, dropped, axis=1) if dropped else self._values

    def _place(self, node: int) -> str:
        return f"{self.path}, line {self._lines[node]}"

    def _quoted(self, nodes: set[int]) -> set[int]:
        if self._table is None:  # quotes mean nothing in a .content file, and stay in the label
            return {node for node in nodes if self._labels[node].startswith('"')}
        lines = {int(self._lines[node]): node for node in nodes}
        column = self._table.header.index("label")
        return {lines[line] for line in self._table.quoted(column, set(lines))}
