"""A class whose parameters map onto ours, as a contract function of any size."""

from dataclasses import dataclass, field, replace
from functools import cache

import torch
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.adapters.memory import refuse_too_large
from harness.adapters.modules import ModuleClass
from harness.adapters.stacking import stacking
from harness.agreement.blame import LayerError
from harness.agreement.classes.checks.eval_mode import is_random
from harness.agreement.classes.dropout_sites import Dropouts, Dropped
from harness.agreement.classes.mapping import Mapping
from harness.agreement.classes.specimen import NotUnderstood, Specimen
from harness.agreement.classes.understanding.extras import Kind
from harness.agreement.classes.understanding.understand import (
    Understanding,
    understand,
    with_an_effect,
)
from harness.agreement.ladder import seeded
from harness.agreement.matching import Behaviour
from harness.agreement.probes import AXES
from harness.errors import InputError
from harness.training.architecture import Shape
from impls.contract import Graph, Params

TRIED_SIZES = [Shape(9, 8, 8), Shape(64, 1, 7), Shape(8, 1, 8), Shape(16, 2, 8)]
OTHER_SLOPE = 0.37


@dataclass
class InLockstep:
    """Builds the module for each size that it meets, and sees that it is read the same way."""

    understanding: Understanding
    _built: dict[tuple[Shape, float], Dropouts | None] = field(default_factory=dict)
    _fits: set[tuple[Shape, int]] = field(default_factory=set)  # in memory, with so many nodes

    def __call__(self, x: Tensor, graph: Graph, params: Params) -> Tensor:
        size = Shape(*params.weight.shape)
        if not (module := self.module(size, params.negative_slope)):
            raise InputError(f"with {size.heads} heads of {size.features}, it is another layer")
        if (size, graph.num_nodes) not in self._fits:
            module_class, own = module.reading.specimen.module_class, module.reading.size
            refuse_too_large(module_class, own, size.heads // own.heads, graph)
            self._fits.add((size, graph.num_nodes))
        if module.reading.size == size:
            return module.run(x, graph, params)
        return torch.cat([module.run(x, graph, _of_head(params, h)) for h in range(size.heads)], 1)

    def module(self, size: Shape, slope: float) -> Dropouts | None:
        """None if, at this size and slope, it does not compute what was understood."""
        if self.understanding.reading.size.heads == 1:  # it is called once for each head
            size = size._replace(heads=1)
        if (size, slope) not in self._built:
            with seeded(0), torch.no_grad():
                self._built[size, slope] = self._build(size, slope)
        return self._built[size, slope]

    def _build(self, size: Shape, slope: float) -> Dropouts | None:
        known, steps = self.understanding.reading, self.understanding.steps
        specimen = Specimen(known.specimen.module_class, size, slope)
        reading = replace(known, specimen=specimen).framed(size=size, slope=slope)
        assert steps
        if not Behaviour.of(reading.layer, reading.operator, reading.frame).is_like(steps):
            return None
        explained = known.groups | {extra.place.group for extra in self.understanding.extras}
        if set(with_an_effect(specimen)) - explained:
            return None
        return Dropouts.of(reading)


def mapping(module_class: ModuleClass) -> Mapping:
    return _examined(module_class)[0]


def as_function(module_class: ModuleClass) -> Implementation:
    found, layer = _examined(module_class)
    if layer is None:
        raise InputError(f"{module_class.name} cannot train in lockstep, since {found.leftover}")
    return Implementation(layer, frozenset([found.attention]))


@cache
def _examined(module_class: ModuleClass) -> tuple[Mapping, InLockstep | None]:
    if not {"inputs", "features"} <= module_class.takes:
        return Mapping("it cannot be built at every size"), None
    with seeded(0), torch.no_grad():
        try:
            specimen = Specimen(stacking(module_class).module_class)
            if is_random(specimen):
                return Mapping("it is random in eval()"), None
            understanding = understand(specimen)
            dropouts = Dropouts.of(understanding.reading)
        except (NotUnderstood, LayerError):
            return Mapping("what it computes was not understood"), None

    reading, layer = understanding.reading, InLockstep(understanding)
    attention, slope = reading.operator.attention, reading.frame.slope
    assert slope is not None
    leftover = _leftover(understanding, dropouts)
    if not leftover and not all(layer.module(size, slope) for size in TRIED_SIZES):
        leftover = "it is another layer at other sizes"
    if leftover:
        return Mapping(leftover, attention), None
    found = Mapping(
        attention=attention,
        has_one_matrix=bool(reading.frame.ties),
        has_output_bias=bool(understanding.extras),
        fixed_slope=None if layer.module(reading.size, OTHER_SLOPE) else slope,
        takes_keep=dropouts.takes_keep,
    )
    return found, layer


def _leftover(understanding: Understanding, dropouts: Dropouts) -> str:
    """What it has that lockstep would freeze, or leave out."""
    reading = understanding.reading
    specimen, frame, places = reading.specimen, reading.frame, reading.places
    if understanding.steps is None:
        return f"it differs from {reading.operator.name}"
    kinds = {extra.kind for extra in understanding.extras}
    if frame.skip or Kind.RESIDUAL in kinds:
        return "it has a residual"
    for kind in (Kind.PROJECTION_BIAS, Kind.SCORE_BIAS):
        if kind in kinds:
            return f"it has a {kind.value} bias"
    if frame.activation != "none":
        return f"it ends in {frame.activation}"
    if frame.query_scale != 1:
        return "it does not divide its scores by sqrt(features)"
    if frame.merge != "concat":
        return "it merges its heads"
    if other := [site.on for site in dropouts.sites if site.on != Dropped.ATTENTION]:
        return f"it drops {other[0]}"
    if dropouts.draws_by_hand:
        return "it draws random numbers of its own"

    weights = [weight for group in specimen.groups.values() for weight in group.members]
    unseen = {id(each) for each in specimen.module.parameters()} - {id(w.original) for w in weights}
    ours = set(reading.operator.learns) - {"score_bias", *frame.ties}
    is_one_to_one = places.keys() == ours and len(set(places.values())) == len(places)
    has_own_heads = all("h" in place.order for place in places.values())
    if unseen or specimen.held or not (is_one_to_one and has_own_heads):
        return f"its parameters are not those of {reading.operator.name}"
    if not all(
        weight.learns for p in places.values() for weight in specimen.groups[p.group].members
    ):
        return "some of its weights are not trainable"
    return ""


def _of_head(params: Params, head: int) -> Params:
    changes = {
        name: tensor.narrow(AXES[name].index("h"), head, 1)
        for name, tensor in vars(params).items()
        if isinstance(tensor, Tensor)
    }
    return replace(params, **changes)  # type: ignore[arg-type]
