"""The built-in providers, one module each.

A module has `load(workload) -> Kernel` and, if there are machines where it cannot run,
`obstacle(device) -> str`. A provider never times or judges itself, and never falls back.

A peer's module also has `PACKAGE`, whose version is recorded, and `WORKLOADS`, a `Scratch` by the
name of each workload that it serves.
"""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..bench.errors import Unavailable

Function = Callable[..., Any]


@dataclass(frozen=True)
class Kernel:
    function: Function
    backend: str | None
    """What really runs. None stands for Rollmark's back end on the device, which names itself."""
    caveat: str = ""
    """A sentence that a reader needs in order to judge the figures."""
    mutates_inputs: bool = False
    """Whether it may overwrite its inputs, which are then restored outside the timed region."""


@dataclass(frozen=True, kw_only=True)
class Scratch:
    """What a peer allocates beyond the inputs and outputs, for the planner.

    The build reads these from the source, since planning needs no Python. So write plain numbers,
    in this order.
    """

    logits: float = 0
    """Tensors of [tokens, vocab] in the case's type."""
    float32_logits: float = 0
    rows: int | None = None
    """The most tokens that those hold at a time."""


def function_for(workload: str, functions: dict[str, Any]) -> Function:
    """The one of `functions` that is named after the workload, with "_" for "-"."""
    name = workload.replace("-", "_")
    if name not in functions:
        raise Unavailable(f"this provider has no {workload}: choose another")
    function: Function = functions[name]
    return function


def peer_obstacle(package: str, module: str, device: torch.device) -> str:
    """Why a package of GPU kernels cannot run on the device; empty if nothing says so yet."""
    if device.type != "cuda":
        return f"{package} has no kernels for the {device.type}: use --device cuda"
    if importlib.util.find_spec(module) is None:
        return f"{package} is not installed: pip install {package}"
    return ""
