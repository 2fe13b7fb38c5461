"""Whose doing an exception is. Only the layer's own may fail a rung."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

import harness
import impls
from harness.adapters.behaviour import parameters_behind
from harness.adapters.tracebacks import users_line
from harness.errors import HarnessError, InputError, describe, is_external

HARNESS = Path(harness.__file__).parent
KERNELS = Path(impls.__file__).with_name("kernels")  # layers reach them through sparse features
AUTOGRAD = Path(torch.autograd.__file__).parent


class LayerError(Exception):
    """The layer gave no usable answer."""


@contextmanager
def layers_work() -> Iterator[None]:
    """What is raised in here is the layer's doing, unless our kernels or the machine failed."""
    try:
        yield
    except (LayerError, HarnessError, InputError):
        raise
    except (Exception, SystemExit) as error:
        if is_external(error) or any(file.is_relative_to(KERNELS) for file in _files(error)):
            raise HarnessError(describe(error)) from error
        raise LayerError(f"it raised {describe(error)}{users_line(error)}") from error


@contextmanager
def harness_work() -> Iterator[None]:
    """What is raised in here is ours."""
    try:
        yield
    except (HarnessError, InputError):
        raise
    except Exception as error:
        raise HarnessError(describe(error)) from error


@contextmanager
def training() -> Iterator[None]:
    """What is raised in here is ours, unless it comes out of a layer's call or backward pass."""
    try:
        yield
    except Exception as error:
        blame = layers_work if _is_layers(error) else harness_work
        with blame():
            raise


def call(layer: Callable[..., Any], *arguments: Any) -> Any:
    """A function that does not take the contract's arguments is bad input, not a wrong layer."""
    try:
        return layer(*arguments)
    except TypeError:
        if signature := _unfit_signature(layer, arguments):
            raise InputError(
                f"a layer is called as layer(x, graph, params), but this one takes {signature}; "
                "wrap it, as examples/wrapped_module.py does"
            ) from None
        raise


def refuse_frozen_parameters(output: Any) -> None:
    """The harness's tensors are never a Parameter, so one behind the output would not train."""
    if isinstance(output, torch.Tensor) and (parameters := parameters_behind(output)):
        raise InputError(
            "the layer uses a trainable parameter of its own, of shape "
            f"{list(parameters[0].shape)}, but the harness trains only those in `params`; if it is "
            "meant to stay fixed, call requires_grad_(False) on it"
        )


def _unfit_signature(layer: Callable[..., Any], arguments: tuple) -> str:
    layer = inspect.unwrap(layer)
    try:
        signature = inspect.signature(getattr(layer, "forward", layer))
    except ValueError:  # compiled code may have none
        return ""
    try:
        signature.bind(*arguments)
    except TypeError:
        return f"({', '.join(signature.parameters)})"
    return ""


def _is_layers(error: BaseException) -> bool:
    if isinstance(error, LayerError):
        return True
    # A layer's backward pass leaves no frame of its own: the harness's last is followed by torch's.
    files = _files(error)
    last = max(number for number, file in enumerate(files) if file.is_relative_to(HARNESS))
    return any(file.is_relative_to(AUTOGRAD) for file in files[last + 1 :])


def _files(error: BaseException) -> list[Path]:
    return [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]
