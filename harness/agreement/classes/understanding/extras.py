"""The weights that the contract has no name for: biases and residuals."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial

import torch
from torch import Tensor

from harness.agreement.classes.places import Place, layouts
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import NotUnderstood, Weights
from harness.agreement.frame import Added
from harness.agreement.matching import near
from harness.agreement.probes import Probe
from harness.agreement.steps import Steps
from harness.operators.operator import MATRICES, VECTORS
from impls.contract import Graph, Params


class Kind(Enum):
    OUTPUT_BIAS = "output"
    PROJECTION_BIAS = "projection"
    SCORE_BIAS = "score"
    RESIDUAL = "residual"


KINDS = {  # by the axes that a weight of that kind may have
    "hf": [Kind.OUTPUT_BIAS, Kind.PROJECTION_BIAS],
    "f": [Kind.OUTPUT_BIAS, Kind.PROJECTION_BIAS],
    "h": [Kind.SCORE_BIAS],
    "": [Kind.SCORE_BIAS],
    "ihf": [Kind.RESIDUAL],
    "if": [Kind.RESIDUAL],
}


@dataclass(frozen=True)
class Extra:
    kind: Kind
    place: Place
    joins: str = ""  # a matrix of Params, or a field of Added


def expected(
    reading: Reading, steps: Steps, extras: list[Extra], weights: Weights, x: Tensor, graph: Graph
) -> Tensor:
    """What the module should give with these weights, all of them in play."""
    size = reading.size
    tensors = {role: place.read(weights, size) for role, place in reading.places.items()}
    # A projection's bias is one more row of its matrix, for an input that is always 1.
    rows = {role: x.new_zeros(1, *size[1:]) for role in MATRICES if role in tensors}
    score_bias, added = x.new_zeros(size.heads), {side: list[Tensor]() for side in Added._fields}
    for extra in extras:
        tensor = extra.place.read(weights, size)
        if extra.kind == Kind.PROJECTION_BIAS:
            rows[extra.joins] = rows[extra.joins] + tensor
        elif extra.kind == Kind.SCORE_BIAS:
            score_bias = score_bias + tensor.flatten()
        elif extra.kind == Kind.OUTPUT_BIAS:
            added[extra.joins].append(tensor)
        else:
            added[extra.joins].append(torch.einsum("ni,ihf->nhf", x, tensor))

    given: dict = {role: torch.cat([tensors[role], row]) for role, row in rows.items()}
    given |= {role: tensors.get(role, x.new_zeros(1, 1, 1))[0].expand(size[1:]) for role in VECTORS}
    params = Params(**given, score_bias=score_bias, attention=reading.operator.attention)
    params = reading.frame.scaled(reading.frame.followed(params))
    heads = steps(torch.cat([x, x.new_ones(len(x), 1)], 1), graph, params)
    return reading.frame.finish(heads, x, Added(*map(tuple, added.values())))


def find_extras(reading: Reading, steps: Steps, probe: Probe, used: list[str]) -> list[Extra]:
    """A role for every weight in the groups `used` that the reading leaves over."""
    explainer, extras = _Explainer(reading, steps, probe), []
    for name in used:
        if taken := [place for place in reading.places.values() if place.group == name]:
            found = explainer.explain([place for place in taken[0].siblings if place not in taken])
        else:
            group = reading.specimen.groups[name]
            firsts = (first for axes in KINDS for first in layouts(group, axes, reading.size))
            explained = (explainer.explain([first, *first.siblings]) for first in firsts)
            found = next(filter(None, explained), None)
        if found is None:
            raise NotUnderstood(f"the role of its weight {name} was not found")
        extras += found
    return extras


class _Explainer:
    """Sets one more part beside the weights that have a role, and sees what changes."""

    def __init__(self, reading: Reading, steps: Steps, probe: Probe) -> None:
        self.reading, self.steps, self.x, self.graph = reading, steps, probe.x.float(), probe.graph
        self.core = {name: value.float() for name, value in reading.weights(probe.params).items()}
        self.plain = reading.run(self.core, self.x, self.graph)

    def explain(self, parts: list[Place]) -> list[Extra] | None:
        """Parts with no effect need no role."""
        found = []
        for place in parts:
            tries = self._both_signs(place)
            actual = torch.stack([self.reading.run(each, self.x, self.graph) for each in tries])
            if near(actual, self.plain).all():
                continue
            fits = {extra: self._outputs(extra, tries) for extra in _roles(self.reading, place)}
            errors = {extra: float(actual.dist(outputs)) for extra, outputs in fits.items()}
            best = min(errors, key=errors.__getitem__)
            if not near(actual, fits[best]).all():
                return None
            found.append(best)
        return found

    def _both_signs(self, place: Place) -> list[Weights]:
        """Far from zero, and of both signs: many an activation leaves what is positive alone."""
        tensor = torch.randn(self.reading.size)[: None if "i" in place.order else 1]
        tries = [dict(self.core), dict(self.core)]
        for weights, sign in zip(tries, (1, -1), strict=True):
            place.write(weights, sign * (tensor + tensor.sign()), self.reading.size)
        return tries

    def _outputs(self, extra: Extra, tries: list[Weights]) -> Tensor:
        outputs = partial(expected, self.reading, self.steps, [extra], x=self.x, graph=self.graph)
        return torch.stack([outputs(weights) for weights in tries])


def _roles(reading: Reading, place: Place) -> Iterator[Extra]:
    for kind in KINDS[place.axes]:
        if kind == Kind.SCORE_BIAS:
            yield Extra(kind, place)
        elif kind == Kind.PROJECTION_BIAS:
            yield from (Extra(kind, place, role) for role in MATRICES if role in reading.places)
        else:
            yield from (Extra(kind, place, side) for side in Added._fields)
