"""What a node with no features of its own gives, when its neighbours all have the same."""

from dataclasses import dataclass, replace
from math import exp

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from harness.adapters.probe_graph import complete_graph
from harness.agreement.classes.groups import Group
from harness.agreement.classes.places import Place
from harness.agreement.classes.specimen import Specimen, Weights
from harness.agreement.frame import ACTIVATIONS, Frame
from harness.agreement.matching import near

NODES = 4
COMPLETE = complete_graph(NODES).index.flip(0)  # sorted by target, which some modules assume


def response(specimen: Specimen, weights: Weights, row: Tensor, edges: Tensor = COMPLETE) -> Tensor:
    """The output of a node with no features, whose neighbours all have these."""
    x = torch.cat([row * 0, row.expand(NODES - 1, -1)])
    return specimen.run(weights, x, edges)[0]


@dataclass
class Responses:
    """To several rows of features, with all weights zero but the projection's.

    Where a method takes `is_reshaped`, it asks of a module with the fault reshaped-heads.
    """

    weights: Weights
    rows: Tensor  # [samples, inputs]
    outputs: Tensor  # [samples, outputs]

    @classmethod
    def of(cls, specimen: Specimen, projection: Group, edges: Tensor, signed: bool) -> "Responses":
        weights, rows = specimen.random_weights(projection.name), specimen.random_x(6)
        if signed:
            rows = 4 * torch.cat([rows, -rows])
        else:  # few inputs, or all columns would have much the same sum
            weights = {projection.name: weights[projection.name].abs()}
            rows = (rows == rows.amax(1, keepdim=True)) * 0.5
        return cls(
            weights,
            rows,
            torch.stack([response(specimen, weights, row[None], edges) for row in rows]),
        )

    def rises_with(self, frame: Frame, place: Place, is_reshaped: bool) -> bool:
        """Whether its outputs are in the order of this projection's, as under any activation."""
        order = frame.finish(self._mean(frame, place, is_reshaped), self.rows).flatten(1).argsort()
        outputs = frame.by_head(self.outputs).flatten(1).gather(1, order)
        return bool((outputs.diff() >= -1e-5).all())

    def finishing(self, frame: Frame, place: Place, is_reshaped: bool) -> Frame | None:
        """The merge and activation that give its outputs, from the mean or a multiple of it."""
        mean, actual = self._mean(frame, place, is_reshaped), frame.by_head(self.outputs)
        frames = [replace(frame, activation=name) for name in ACTIVATIONS]
        if frame.merge != "concat":
            frames += [replace(each, activates_each_head=True) for each in frames]
            frames += [replace(each, merge="sum") for each in frames]

        def best_factor(finish: Frame) -> float:
            def error(log: float) -> float:
                return float((finish.finish(mean * exp(log), self.rows) - actual).square().sum())

            return exp(minimize_scalar(error, bounds=(-4, 3), method="bounded").x)

        for factor in (lambda _: 1.0, best_factor):
            for each in frames:
                if near(actual, each.finish(mean * factor(each), self.rows)).all():
                    return each
        return None

    def _mean(self, frame: Frame, place: Place, is_reshaped: bool) -> Tensor:
        assert frame.size
        weight = place.read(self.weights, frame.size)
        mean = torch.einsum("si,ihf->shf", self.rows, weight) * (NODES - 1) / NODES
        if is_reshaped:  # the first node then gets the first rows of [heads, nodes, features]
            return mean[:, torch.arange(frame.size.heads) // NODES]
        return mean
