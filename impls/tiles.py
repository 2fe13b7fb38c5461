"""An adjacency matrix cut into small dense tiles: a few targets by the columns they touch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from impls.contract import Graph

TILE_ROWS = 4


@dataclass
class Tiles:
    """A batch of tiles of one shape. Padding repeats node 0 and is masked out."""

    rows: Tensor  # [tiles, rows]: target nodes
    columns: Tensor  # [tiles, columns]: source nodes
    mask: Tensor  # [tiles, 1, rows, columns]: True where there is no edge
    edges: Tensor  # which of the graph's edges lie here,
    cells: Tensor  # and the tile, row and column of each


@dataclass
class Tiling:
    batches: list[Tiles]
    place: Tensor  # each target's position among the batches' rows


def _batch(
    graph: Graph, rows: np.ndarray, columns: np.ndarray, edges: np.ndarray, cells: np.ndarray
) -> Tiles:
    mask = np.ones((*rows.shape, columns.shape[1]), bool)
    mask[tuple(cells)] = False
    mask[rows < 0, 0] = False  # a padding row needs an edge, or its softmax is NaN
    parts = np.maximum(rows, 0), columns, mask[:, None], edges, cells
    tensors = [torch.as_tensor(part, device=graph.edge_index.device) for part in parts]
    return Tiles(*tensors)


def whole(graph: Graph) -> Tiling:
    """The textbook form: one N x N tile."""
    source, target = graph.edge_index.cpu().numpy()
    rows, columns = np.arange(graph.num_targets)[None], np.arange(graph.num_nodes)[None]
    cells = np.stack([np.zeros_like(target), target, source])
    batch = _batch(graph, rows, columns, np.arange(len(source)), cells)
    return Tiling([batch], batch.rows[0])


def tiled(graph: Graph) -> Tiling:
    """Targets of like degree share a tile, and tiles of like width share a batch."""
    source, target = graph.edge_index.cpu().numpy()
    by_degree = np.argsort(np.bincount(target, minlength=graph.num_targets), kind="stable")
    rows = np.pad(by_degree, (0, -len(by_degree) % TILE_ROWS), constant_values=-1)
    rows = rows.reshape(-1, TILE_ROWS)
    tile, row = np.divmod(np.argsort(by_degree)[target], TILE_ROWS)

    pairs, pair = np.unique(tile * graph.num_nodes + source, return_inverse=True)
    widths = np.bincount(pairs // graph.num_nodes, minlength=len(rows))
    column = pair - (widths.cumsum() - widths)[tile]

    kinds = np.ceil(np.log2(np.maximum(widths, 16)))
    batches, placed = [], []
    for kind in np.unique(kinds):
        members, edges = np.flatnonzero(kinds == kind), np.flatnonzero(kinds[tile] == kind)
        cells = np.stack([np.searchsorted(members, tile[edges]), row[edges], column[edges]])
        # torch's softmax is several times slower on rows shorter than a SIMD register.
        columns = np.zeros((len(members), max(widths[members].max(), 16)), np.int64)
        columns[cells[0], cells[2]] = source[edges]
        batches.append(_batch(graph, rows[members], columns, edges, cells))
        placed.append(rows[members].ravel())
    place = np.argsort(np.concatenate(placed))[-graph.num_targets :]  # padding sorts first
    return Tiling(batches, torch.as_tensor(place, device=graph.edge_index.device))
