"""Fused kernels for the vocabulary-sized steps of LLM reinforcement learning.

Each name is loaded on first use, so `import rollmark` alone does not import PyTorch.
"""

import importlib

_HOMES: dict[str, str] = {}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
    return globals()[name]
