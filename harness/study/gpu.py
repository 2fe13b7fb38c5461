"""A worker's GPU: its model, its deterministic mode, and whether it can still be used."""

import os
from dataclasses import replace

from harness.adapters.implementation import Implementation
from harness.errors import InputError


def model(device: str) -> str:
    import torch

    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {device}: torch {torch.__version__} finds no such device")
    return torch.cuda.get_device_name(device)


def on_device(name: str, impl: Implementation, device: str) -> Implementation:
    """What a built-in layer can do on this GPU. What it cannot is not run; it is not wrong."""
    import torch

    from impls.kernels.edges import NEEDS, kernels_for

    if "cuda" not in impl.supports:
        raise InputError(f"{name}, as installed, runs on the CPU only")
    # Beside a cluster, this machine may have no GPU to ask.
    if name == "fused" and torch.cuda.is_available() and not kernels_for(torch.device(device)):
        raise InputError(f"fused needs {NEEDS}")
    return replace(impl, supports=impl.supports - getattr(impl.layer, "cpu_only", set()))


def make_deterministic() -> None:
    """Make a seed repeat. cuBLAS reads its variable once, so call this before any work."""
    import torch

    if os.environ.get("CUBLAS_WORKSPACE_CONFIG") not in (":4096:8", ":16:8"):
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    # A layer is not wrong for using an operation that has no deterministic form; torch warns.
    torch.use_deterministic_algorithms(True, warn_only=True)


def is_sound(after_error: bool) -> bool:
    """A device error spoils every later call in its process, even if a job caught it."""
    import torch

    if not torch.cuda.is_initialized():
        return True
    try:
        for device in range(torch.cuda.device_count()):
            if torch.cuda.memory_reserved(device):  # waiting for an unused one would occupy it
                torch.cuda.synchronize(device)
    except RuntimeError:
        return False
    return not after_error
