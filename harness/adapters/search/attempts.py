"""Trying one way to build and call a class, and measuring how local the module then is.

A wrong way may run without an error, as a 0/1 adjacency does where a 0/-inf mask is wanted. The
right one shows in the influence between nodes: neighbours have some, and strangers have none.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from harness.adapters.behaviour import are_alike, influence, scramble, seeded_output
from harness.adapters.building.construction import construct
from harness.adapters.building.constructors import Constructor
from harness.adapters.calling.conventions import Convention
from harness.adapters.calling.graphs import Family
from harness.adapters.calling.outputs import Output
from harness.adapters.calling.roles import family_of
from harness.adapters.calling.surroundings import surroundings
from harness.adapters.modules import PROBE_SIZES, ModuleClass
from harness.adapters.probe_graph import NEIGHBOURS, PROBE, RENUMBERED, STRANGERS

ROUNDING = 1e-4  # of the neighbours' influence; a maximum over the whole graph leaks this little
FAINT = 0.4  # likewise; a sum over the whole graph leaks less


class Locality(IntEnum):
    NO_MESSAGES = 0  # no node influences another
    GRAPH_IGNORED = 1  # the graph makes no difference
    UNCLEAR = 2  # it does, but strangers count as much as neighbours
    LEAKY = 3  # they count less
    LOCAL = 4


@dataclass
class Attempt:
    module_class: ModuleClass
    module: nn.Module
    x: Tensor
    width: int  # of its output
    locality: Locality
    hears_neighbours: bool  # most of them
    leak: float  # strangers' influence over neighbours', where it is leaky

    def run(self) -> Tensor:
        return self.module_class.call(self.module, self.x, PROBE.index)

    @property
    def is_confirmed(self) -> bool:
        return self.locality >= Locality.LEAKY and self.hears_neighbours

    @property
    def is_settled(self) -> bool:
        """No other convention could do better."""
        return self.locality == Locality.LOCAL and self.hears_neighbours

    @property
    def rank(self) -> tuple[bool, Locality, float]:
        return self.is_confirmed, self.locality, -round(self.leak, 2)


def try_call(
    constructor: Constructor, module: nn.Module, convention: Convention, inputs: int
) -> Attempt:
    """Raises whatever the module does. `module` is for a first look; a new one is measured."""
    torch.default_generator.manual_seed(0)  # so that two forms with one effect tie
    x = torch.randn(PROBE.nodes, inputs)
    with surroundings(constructor.name):
        returned = convention.apply(module, x.clone(), convention.graph(PROBE), PROBE)
    output = Output.find(returned, PROBE.nodes, PROBE_SIZES.heads, convention.copies)

    module_class = ModuleClass(constructor, convention, output)
    module = construct(constructor, PROBE_SIZES, PROBE).eval()
    ready = sum(not is_lazy(parameter) for parameter in module.parameters())
    function = partial(module_class.call, module, edge_index=PROBE.index)
    width = function(x).shape[1]
    module_class = replace(module_class, is_lazy=len(list(module.parameters())) > ready)
    scramble(module.eval())
    moves = influence(function, x)
    if not moves.isfinite().all():
        raise FloatingPointError("its output is not finite")
    if _has_its_mask_inverted(convention, moves):
        return Attempt(
            module_class, module, x, width, Locality.LOCAL, hears_neighbours=True, leak=0
        )
    locality = _locality(module_class, module, x, moves)
    hears_neighbours = bool((moves[NEIGHBOURS] > 0).float().mean() > 0.5)
    leak = 0.0
    if locality == Locality.LEAKY:
        leak = float(moves[STRANGERS].mean() / moves[NEIGHBOURS].mean())
    return Attempt(module_class, module, x, width, locality, hears_neighbours, leak)


def _locality(module_class: ModuleClass, module: nn.Module, x: Tensor, moves: Tensor) -> Locality:
    near, far = moves[NEIGHBOURS].mean(), moves[STRANGERS].mean()
    if max(near, far) <= ROUNDING * moves.diagonal().mean():
        return Locality.NO_MESSAGES
    if far <= ROUNDING * near:
        return Locality.LOCAL
    first, second = (
        seeded_output(partial(module_class.call, module, edge_index=index), x)
        for index in (PROBE.index, RENUMBERED.index)
    )
    if are_alike(first, second):
        return Locality.GRAPH_IGNORED
    return Locality.LEAKY if far <= FAINT * near else Locality.UNCLEAR


def _has_its_mask_inverted(convention: Convention, moves: Tensor) -> bool:
    """It asks for an adjacency and hears all but the neighbours. A mask would hide that mistake."""
    is_asked_for = family_of(convention.graph_name) == Family.ADJACENCY
    is_given = convention.form is not None and convention.form.family == Family.ADJACENCY
    deaf = moves[NEIGHBOURS].mean() < ROUNDING * moves[STRANGERS].mean()
    return is_asked_for and is_given and bool(deaf)
