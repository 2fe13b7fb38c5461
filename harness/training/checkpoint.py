"""All that a run's later epochs depend on, as values that `torch.load(weights_only=True)` takes.

The stopping rule is not among them, since it follows from the history.
"""

import json
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.training.loop import History, Trainer
from harness.training.module_layer import ModuleLayer

State = dict[str, Any]
GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


def snapshot(trainer: Trainer, history: History) -> State:
    """After an epoch. It shares the trainer's tensors, so write it out before the next."""
    return {
        "history": vars(history),
        "weights": trainer.network.state_dict(),
        "optimizer": trainer.optimizer_state(),
        "step": trainer.network.masks.step,
        "attributes": {name: _attributes(module) for name, module in _users_modules(trainer)},
        "generators": {name: _state_of(each) for name, each in _generators(trainer).items()},
    }


def restore(trainer: Trainer, state: State) -> History:
    """Into a trainer that has not trained. What a replay may hold is changed in place."""
    for name, module in _users_modules(trainer):
        for attribute, value in state["attributes"].get(name, {}).items():
            setattr(module, attribute, value)
    trainer.network.load_state_dict(state["weights"])
    trainer.load_optimizer_state(state["optimizer"])
    for _ in range(state["step"]):
        trainer.network.masks.advance()
    for name, generator in _generators(trainer).items():
        _set_state(generator, state["generators"][name])
    return History(**state["history"])


def _users_modules(trainer: Trainer) -> Iterator[tuple[str, nn.Module]]:
    for depth, layer in enumerate(trainer.network.find(ModuleLayer)):
        yield from layer.parts.named_modules(prefix=str(depth))


def _attributes(module: nn.Module) -> State:
    """Counters, flags and running values, which a class often keeps outside its `state_dict`."""
    held = vars(module) | dict(module.named_buffers(recurse=False))
    return {
        name: value
        for name, value in held.items()
        if type(value) in (bool, int, float) or (type(value) is Tensor and not value.requires_grad)
    }


def _generators(trainer: Trainer) -> dict[str, Any]:
    """The global ones, and those that a user's modules hold."""
    found: dict[str, Any] = {"torch": torch.default_generator, "numpy": np.random, "python": random}
    device = torch.device(trainer.batches.device)
    if device.type == "cuda":
        found["cuda"] = torch.cuda.default_generators[device.index or 0]
    for name, module in _users_modules(trainer):
        for attribute, value in vars(module).items():
            if type(value) in GENERATORS:
                found[f"{name}.{attribute}"] = value
    return found


def _state_of(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return generator.get_state()
    if generator is random or isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.Generator):
        return json.dumps(generator.bit_generator.state, default=np.ndarray.tolist)
    return json.dumps(generator.get_state(legacy=False), default=np.ndarray.tolist)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        generator.set_state(state)
    elif generator is random or isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = json.loads(state)
    else:
        generator.set_state(json.loads(state))
