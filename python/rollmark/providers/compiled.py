"""torch.compile of the native provider."""

import torch

from ..bench.errors import Unavailable
from . import Kernel, native


def load(workload: str) -> Kernel:
    eager = native.load(workload).function

    def traced(*arguments: object, **keywords: object) -> object:
        # PyTorch runs the plain function when it is switched off or told to hide its errors.
        if not torch.compiler.is_compiling():
            raise Unavailable(
                "torch.compile ran the function eagerly: unset TORCH_COMPILE_DISABLE, "
                "TORCHDYNAMO_DISABLE and TORCHDYNAMO_SUPPRESS_ERRORS"
            )
        return eager(*arguments, **keywords)

    # Each case starts afresh, so none meets the limit on recompiling or inherits dynamic shapes.
    torch.compiler.reset()
    return Kernel(torch.compile(traced, fullgraph=True, dynamic=False), "pytorch-inductor")
