"""Forward passes that Rollmark runs to learn about a model."""

import contextlib
from collections.abc import Iterator

import torch
from torch import nn


@contextlib.contextmanager
def trial(model: nn.Module) -> Iterator[None]:
    """With no dropout, a pass is repeatable and uses none of the caller's random numbers."""
    training = [module for module in model.modules() if module.training]
    try:
        for module in training:
            module.training = False
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True
        # Older releases of PyTorch would reuse these casts, which lead no gradient to a weight.
        torch.clear_autocast_cache()
