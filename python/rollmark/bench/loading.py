"""Finds providers: rollmark/providers/NAME.py, or a user's function."""

import contextlib
import importlib
import importlib.metadata
import pkgutil
import sys
from pathlib import Path
from types import ModuleType

import torch

from .. import providers
from ..providers import Kernel, compiled
from .definition import find_workload
from .errors import Unavailable, WrongAnswer
from .garbage import importing
from .user_code import load_module


def peer_versions() -> dict[str, str]:
    modules = [_built_in(found.name) for found in pkgutil.iter_modules(providers.__path__)]
    peers = [module.PACKAGE for module in modules if hasattr(module, "PACKAGE")]
    versions = {}
    for package in ("triton", "torch-npu", *peers):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def obstacle(provider: str, device: torch.device) -> str:
    """Why a built-in provider cannot run, as far as can be told quickly; empty if it can."""
    module = _built_in(provider)
    return str(module.obstacle(device)) if hasattr(module, "obstacle") else ""


@importing()
def load(
    workload: str, file: str | None, provider: str, source: str, device: torch.device, seed: int
) -> Kernel:
    """`file` is None for a C++ workload, and empty for a built-in one in Python."""
    torch.manual_seed(seed)
    _forget_what_was_compiled()
    if source:
        return _users_kernel(source)
    if file is not None and provider in ("native", "compiled"):
        reference = find_workload(workload, file).reference
        return (
            Kernel(reference, "pytorch-eager") if provider == "native" else compiled.of(reference)
        )
    if cause := obstacle(provider, device):
        raise Unavailable(cause)
    kernel: Kernel = _built_in(provider).load(workload)
    return kernel


def _forget_what_was_compiled() -> None:
    """Each case runs as if alone: with no limit on recompiling met, no dynamic shape inherited,
    and no configuration that Triton tuned for another shape."""
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()
    if tuning := sys.modules.get("triton.runtime.autotuner"):
        for module in [each for each in sys.modules.values() if type(each) is ModuleType]:
            for value in list(vars(module).values()):
                while type(value) in (tuning.Autotuner, tuning.Heuristics):
                    getattr(value, "cache", {}).clear()
                    value = value.fn


def _built_in(provider: str) -> ModuleType:
    return importlib.import_module(f"rollmark.providers.{provider}")


def _users_kernel(source: str) -> Kernel:
    place, _, name = source.rpartition(":")
    function = getattr(load_module(place), name, None)
    if not callable(function):
        raise WrongAnswer(f"was not found: {Path(place).name} has no function {name}")
    return Kernel(
        function,
        str(getattr(function, "backend", "user-function")),
        mutates_inputs=bool(getattr(function, "mutates_inputs", False)),
    )
