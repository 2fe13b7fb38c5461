"""Where a module drops in train(), and how to hand it our own attention mask."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import torch
from torch import Tensor

from harness.agreement.blame import LayerError
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import undropped
from harness.agreement.matching import mild_probes, near
from impls.contract import Graph, Layer, Params

FAINT = 1e-10  # features this small pass any activation in proportion


class Dropped(StrEnum):
    ATTENTION = "attention"
    INPUT = "the input"
    PROJECTION = "the projection"
    OUTPUT = "the output"
    OTHER = "another tensor"


class Site(NamedTuple):
    on: Dropped
    rate: float


class Entries(NamedTuple):
    """Of a tensor that a module drops: where it has attention weights, and whose they are."""

    where: Tensor
    edge_and_head: Tensor  # places in a flat [edges, heads]


@dataclass(frozen=True, eq=False)
class Dropouts:
    reading: Reading
    sites: list[Site]
    takes_keep: bool  # one mask for each edge and head can stand in for its attention dropout
    draws_by_hand: bool  # it is random even without torch's dropouts

    @classmethod
    def of(cls, reading: Reading) -> "Dropouts":
        probe = mild_probes(reading.operator, reading.frame)[0]
        weights, x = reading.weights(probe.params), probe.x.float()
        seen: list[tuple[Tensor, float]] = []

        def record(number: int, tensor: Tensor, rate: float) -> Tensor:
            seen.append((tensor.clone(), rate))
            return tensor

        output = reading.run(weights, x, probe.graph, True, record)
        again = reading.run(weights, x, probe.graph, True, undropped)
        draws_by_hand = not near(output, again).all()
        entries = {} if draws_by_hand or not seen else _locate(reading, probe.graph, x)
        z = torch.einsum("ni,ihf->nhf", probe.x, probe.params.weight)
        known = {Dropped.INPUT: x, Dropped.PROJECTION: z, Dropped.OUTPUT: output}
        sites = [
            Site(Dropped.ATTENTION if number in entries else _recognised(tensor, known), rate)
            for number, (tensor, rate) in enumerate(seen)
        ]
        return cls(reading, list(dict.fromkeys(sites)), bool(entries), draws_by_hand)

    @property
    def layer(self) -> Layer:
        """The module, in train() when it is given `keep`. That is then its only dropout."""
        return self.reading.frame.padded(self.run)

    def run(self, x: Tensor, graph: Graph, params: Params) -> Tensor:
        weights, keep = self.reading.weights(params), params.keep
        if keep is None or self.draws_by_hand:
            return self.reading.run(weights, x, graph)
        entries = graph.prepared(self._entries) if self.takes_keep else {}

        def dropper(number: int, tensor: Tensor, rate: float) -> Tensor:
            if number not in entries:
                return tensor
            mask = tensor.new_ones(tensor.numel())
            mask[entries[number].where] = keep.flatten()[entries[number].edge_and_head].to(mask)
            return tensor * mask.view(tensor.shape)

        return self.reading.run(weights, x, graph, True, dropper)

    def _entries(self, graph: Graph) -> dict[int, Entries]:
        like = torch.zeros(0, device=graph.edge_index.device)
        if not (entries := _locate(self.reading, graph, like)):
            raise LayerError("on this graph, it does not drop each attention weight once")
        return entries


def _recognised(tensor: Tensor, known: dict[Dropped, Tensor]) -> Dropped:
    """By its values, in whatever order."""
    values = tensor.flatten()
    for dropped, other in known.items():
        if ((values[:, None] - other.flatten()).abs().amin(1) < 1e-5).all():
            return dropped
    return Dropped.ATTENTION if 0 <= values.min() <= values.max() <= 1 else Dropped.OTHER


@torch.enable_grad()
def _locate(reading: Reading, graph: Graph, like: Tensor) -> dict[int, Entries]:
    """By dropout call; empty unless the calls hold each attention weight exactly once.

    An attention weight's gradient is its source's value times its target's gradient. Numbering the
    sources, the heads or the targets therefore multiplies it by the number that is its own.
    """
    if not reading.operator.has_attention:
        return {}
    nodes, heads = graph.num_nodes, reading.size.heads
    by_node, by_head = (torch.arange(1, count + 1).to(like) for count in (nodes, heads))

    def gradients(
        source: Tensor | int = 1, head: Tensor | int = 1, target: Tensor | int = 1
    ) -> list[Tensor]:
        x, weight = like.new_zeros(nodes, reading.size.inputs), like.new_zeros(reading.size)
        # Two inputs and features, so that nothing else has just one entry for a node and head.
        x.T[:2], weight.transpose(1, 2)[:2, :2] = FAINT * source, head
        weights: dict[str, Tensor] = {}
        reading.places["weight"].write(weights, weight, reading.size)
        masks: list[Tensor] = []

        def dropper(number: int, tensor: Tensor, rate: float) -> Tensor:
            masks.append(torch.ones_like(tensor, requires_grad=True))
            return tensor * masks[-1]

        total = (reading.run(weights, x, graph, True, dropper)[..., :2].sum((1, 2)) * target).sum()
        if not total.requires_grad:
            return []
        return [g.flatten() for g in torch.autograd.grad(total, masks, materialize_grads=True)]

    # An edge's code is its place in a flat [sources, targets].
    codes, order = (graph.edge_index[0] * nodes + graph.edge_index[1]).sort()
    numbered = gradients(source=by_node), gradients(head=by_head), gradients(target=by_node)
    found = {}
    for number, (plain, *others) in enumerate(zip(gradients(), *numbered, strict=True)):
        where = plain.nonzero()[:, 0]
        if not len(where) or len(where) % len(codes):
            continue
        ratios = torch.stack([other[where] / plain[where] for other in others])
        source, head, target = ratios.round().long() - 1
        edge = torch.searchsorted(codes, source * nodes + target).clamp(max=len(codes) - 1)
        is_whole = ((ratios - ratios.round()).abs() < 0.1).all()
        entries = Entries(where, order[edge] * heads + head)
        is_distinct = len(entries.edge_and_head.unique()) == len(where)
        if is_whole and is_distinct and torch.equal(codes[edge], source * nodes + target):
            found[number] = entries
    covered = torch.cat([codes[:0], *(entries.edge_and_head for entries in found.values())])
    is_each_once = torch.equal(covered.sort().values.cpu(), torch.arange(len(codes) * heads))
    return found if is_each_once else {}
