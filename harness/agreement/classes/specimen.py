"""A built module, to be run with weights of our choosing."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from harness.adapters.modules import ModuleClass
from harness.adapters.probe_graph import PROBE
from harness.agreement.blame import call, layers_work
from harness.agreement.classes.groups import NORMS, groups_of
from harness.agreement.lines import line_that_defines
from harness.training.architecture import Shape

SIZE = Shape(inputs=7, heads=3, features=5)  # no two products of these are equal
SLOPE, RATE = 0.2, 0.6
Weights = dict[str, Tensor]  # flat, by group; a group that is missing is zero
Dropper = Callable[[int, Tensor, float], Tensor]  # stands in for the nth dropout, given its rate


class NotUnderstood(Exception):
    """The module's behaviour fits no layer that we know. That says nothing against it."""


def undropped(number: int, tensor: Tensor, rate: float) -> Tensor:
    return tensor


class Specimen:
    def __init__(
        self,
        module_class: ModuleClass,
        size: Shape = SIZE,
        slope: float = SLOPE,
        rate: float = RATE,
        before_call: Callable[[], None] = lambda: None,
    ) -> None:
        self.module_class, self.asked, self.before_call = module_class, size, before_call
        self.module = module_class.build(*size, slope, rate)
        self.inputs = module_class.input_width(*size)
        self.groups = groups_of(self.module)
        self.module.requires_grad_(False)  # gradients go to the weights that are swapped in
        self.held: Weights = {}  # groups that stay as they are here
        self.norms: list[str] = []  # the kinds that are bypassed
        self.in_eval: Dropper | None = None  # for a module whose dropout ignores eval()
        self._dtype_and_device = torch.float32, torch.device("cpu")

    def run(
        self,
        weights: Weights,
        x: Tensor,
        edge_index: Tensor,
        training: bool = False,
        dropper: Dropper | None = None,
    ) -> Tensor:
        """Its output, [nodes, outputs]. With a `dropper`, torch's dropouts draw nothing."""
        self.before_call()
        dropper = dropper or (None if training else self.in_eval)
        if training and not dropper:
            x = x.clone()  # its dropout may work in place
        with layers_work():
            if self._dtype_and_device != (x.dtype, x.device):
                self._dtype_and_device = x.dtype, x.device
                self.module.to(x.device, x.dtype)
            if training:
                self.module.train()
            else:
                self.module.eval()
            with (
                self._swapped_in(weights | self.held, x),
                _Dropouts(dropper) if dropper else nullcontext(),
            ):
                return call(self.module_class.call, self.module, x, edge_index)

    def random_weights(self, *names: str) -> Weights:
        return {name: torch.randn(self.groups[name].size) / 2 for name in names or self.groups}

    def random_x(self, nodes: int) -> Tensor:
        """Of a size that gives mild scores with `random_weights`."""
        return torch.randn(nodes, self.inputs) * 1.5 / self.inputs**0.5

    def random_case(self) -> tuple[Weights, Tensor]:
        """All its weights, and features for the nodes of PROBE."""
        return self.random_weights(), self.random_x(PROBE.nodes)

    def line_that_defines(self, group: str) -> str:
        return line_that_defines(self.groups[group].members[0].slots[0].owners)

    def bypass_norms(self) -> None:
        """Those of torch that act on the nodes' features; what they compute is not in doubt."""
        sizes: dict[nn.Module, int] = {}
        norms = [part for part in self.module.modules() if isinstance(part, NORMS)]
        hooks = [
            norm.register_forward_pre_hook(
                lambda part, given: sizes.update({part: given[0].numel()})
            )
            for norm in norms
        ]
        output = self.run({}, self.random_x(PROBE.nodes), PROBE.index)
        for hook in hooks:
            hook.remove()
        widths = {self.inputs, output.shape[1], output.shape[1] * self.asked.heads}
        for norm, size in sizes.items():
            if size / PROBE.nodes not in widths:
                raise NotUnderstood(f"its {type(norm).__name__} does not act on nodes' features")
            norm.register_forward_hook(lambda part, given, result: given[0])
            self.norms.append(type(norm).__name__)

    @contextmanager
    def _swapped_in(self, weights: Weights, like: Tensor) -> Iterator[None]:
        try:
            for name, group in self.groups.items():
                group.swap_in(
                    weights[name].to(like) if name in weights else like.new_zeros(group.size)
                )
            yield
        finally:
            for group in self.groups.values():
                group.restore()


class _Dropouts(TorchFunctionMode):
    """Hands each of torch's dropouts that would drop something to a stand-in."""

    def __init__(self, dropper: Dropper) -> None:
        super().__init__()
        self.dropper, self.count = dropper, 0

    def __torch_function__(
        self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if re.fullmatch(r"(feature_)?(alpha_)?dropout(\dd|_)?", getattr(func, "__name__", "")):
            given = dict(zip(("input", "p", "training"), args, strict=False)) | kwargs
            if given["p"] and given.get("training", given.get("train")):
                self.count += 1
                return self.dropper(self.count - 1, given["input"], given["p"])
        return func(*args, **kwargs)
