"""torch.compile of the native provider."""

import torch

from ..bench.errors import Unavailable
from . import Function, Kernel, native


def load(workload: str) -> Kernel:
    return of(native.load(workload).function)


def of(eager: Function) -> Kernel:
    def traced(*arguments: object, **keywords: object) -> object:
        # PyTorch runs the plain function when it is switched off or told to hide its errors.
        if not torch.compiler.is_compiling():
            raise Unavailable(
                "torch.compile ran the function eagerly: unset TORCH_COMPILE_DISABLE, "
                "TORCHDYNAMO_DISABLE and TORCHDYNAMO_SUPPRESS_ERRORS"
            )
        return eager(*arguments, **keywords)

    return Kernel(torch.compile(traced, fullgraph=True, dynamic=False), "pytorch-inductor")
