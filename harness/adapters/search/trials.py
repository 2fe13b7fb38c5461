"""Trying one way to build and call a class, and measuring how well it fits.

A wrong way may run without an error, as a 0/1 adjacency does where a 0/-inf mask is wanted. The
right one shows in who listens to whom: on the probe graph, neighbours do and strangers do not.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from harness.adapters.behaviour import are_alike, influence, scramble, seeded
from harness.adapters.building.construction import construct
from harness.adapters.building.constructors import Constructor
from harness.adapters.calling.conventions import Convention
from harness.adapters.calling.graphs import ADJACENCY, Family
from harness.adapters.calling.outputs import Output
from harness.adapters.calling.roles import family_of
from harness.adapters.calling.surroundings import surroundings
from harness.adapters.modules import PROBE, PROBE_SIZES, ModuleClass

_IS_EDGE = ADJACENCY.make(PROBE).bool()
NEIGHBOURS = _IS_EDGE & ~torch.eye(PROBE.nodes, dtype=torch.bool)
STRANGERS = torch.matrix_power(_IS_EDGE.float(), PROBE.nodes) == 0  # no path joins them
ROUNDING = 1e-4  # of the neighbours' influence; a maximum over the whole graph leaks this little
FAINT = 0.4  # likewise; a sum over the whole graph leaks less


class Fit(IntEnum):
    ALONE = 0  # no node listens to another
    IGNORED = 1  # the graph makes no difference
    UNCLEAR = 2  # it does, but strangers count as much as neighbours
    LEAKY = 3
    LOCAL = 4


@dataclass
class Trial:
    found: ModuleClass
    module: nn.Module
    x: Tensor
    width: int  # of its output
    fit: Fit
    hears_neighbours: bool  # most of them
    leak: float  # strangers' influence over neighbours', where the fit is leaky

    def run(self) -> Tensor:
        return self.found.call(self.module, self.x, PROBE.index)

    @property
    def is_confirmed(self) -> bool:
        return self.fit >= Fit.LEAKY and self.hears_neighbours

    @property
    def is_settled(self) -> bool:
        """No other convention could do better."""
        return self.fit == Fit.LOCAL and self.hears_neighbours

    @property
    def rank(self) -> tuple[bool, Fit, float]:
        return self.is_confirmed, self.fit, -round(self.leak, 2)


def attempt(
    constructor: Constructor, module: nn.Module, convention: Convention, inputs: int
) -> Trial:
    """Raises whatever the module does. `module` is for a first look; a new one is measured."""
    torch.default_generator.manual_seed(0)  # so that two forms with one effect tie
    x = torch.randn(PROBE.nodes, inputs)
    with surroundings(constructor.name):
        returned = convention.apply(module, x.clone(), convention.graph(PROBE), PROBE)
    copies = 2 if convention.x_axes[0] == "2" else 1
    output = Output.find(returned, PROBE.nodes, PROBE_SIZES.heads, copies)

    found = ModuleClass(constructor, convention, output)
    module = construct(constructor, PROBE_SIZES, PROBE).eval()
    ready = sum(not is_lazy(parameter) for parameter in module.parameters())
    function = partial(found.call, module, edge_index=PROBE.index)
    width = function(x).shape[1]
    found = replace(found, is_lazy=len(list(module.parameters())) > ready)
    scramble(module.eval())
    moves = influence(function, x)
    if not moves.isfinite().all():
        raise FloatingPointError("its output is not finite")
    if _has_its_mask_inverted(convention, moves):
        return Trial(found, module, x, width, Fit.LOCAL, hears_neighbours=True, leak=0)
    fit, hears = _fit(found, module, x, moves), bool((moves[NEIGHBOURS] > 0).float().mean() > 0.5)
    leak = float(moves[STRANGERS].mean() / moves[NEIGHBOURS].mean()) if fit == Fit.LEAKY else 0
    return Trial(found, module, x, width, fit, hears, leak)


def _fit(found: ModuleClass, module: nn.Module, x: Tensor, moves: Tensor) -> Fit:
    near, far = moves[NEIGHBOURS].mean(), moves[STRANGERS].mean()
    if max(near, far) <= ROUNDING * moves.diagonal().mean():
        return Fit.ALONE
    if far <= ROUNDING * near:
        return Fit.LOCAL
    first, second = (
        seeded(partial(found.call, module, edge_index=index), x)
        for index in (PROBE.index, PROBE.nodes - 1 - PROBE.index)
    )
    if are_alike(first, second):
        return Fit.IGNORED
    return Fit.LEAKY if far <= FAINT * near else Fit.UNCLEAR


def _has_its_mask_inverted(convention: Convention, moves: Tensor) -> bool:
    """It asks for an adjacency and hears all but the neighbours. A mask would hide that mistake."""
    is_asked_for = family_of(convention.graph_name) == Family.ADJACENCY
    is_given = convention.form is not None and convention.form.family == Family.ADJACENCY
    deaf = moves[NEIGHBOURS].mean() < ROUNDING * moves[STRANGERS].mean()
    return is_asked_for and is_given and bool(deaf)
