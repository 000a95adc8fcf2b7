"""Finds providers: rollmark/providers/NAME.py, or a user's file.py:function."""

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import pkgutil
import sys
from pathlib import Path
from types import ModuleType

import torch

from .. import providers
from ..providers import Kernel
from .errors import Unavailable, WrongAnswer
from .garbage import importing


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
def load(workload: str, provider: str, source: str, device: torch.device, seed: int) -> Kernel:
    torch.manual_seed(seed)
    if source:
        return _users_kernel(source)
    if cause := obstacle(provider, device):
        raise Unavailable(cause)
    kernel: Kernel = _built_in(provider).load(workload)
    return kernel


def _built_in(provider: str) -> ModuleType:
    return importlib.import_module(f"rollmark.providers.{provider}")


def _users_kernel(source: str) -> Kernel:
    file, _, name = source.rpartition(":")
    function = getattr(_users_module(Path(file).resolve()), name, None)
    if not callable(function):
        raise WrongAnswer(f"was not found: {Path(file).name} has no function {name}")
    return Kernel(
        function,
        str(getattr(function, "backend", "user-function")),
        mutates_inputs=bool(getattr(function, "mutates_inputs", False)),
    )


@functools.cache
def _users_module(path: Path) -> ModuleType:
    # Not under the file's own name, which may be that of a package.
    name = f"rollmark_provider_{len(sys.modules)}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # For the files beside it.
    loader.exec_module(module)
    return module
