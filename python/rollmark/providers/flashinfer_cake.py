"""FlashInfer's `cake_sampling`: top-k and top-p in two kernels, after its softmax."""

from typing import Any

from torch import Tensor

from ..bench.errors import Unavailable
from . import Kernel, Scratch, function_for
from .flashinfer import PACKAGE, built, obstacle

__all__ = ["PACKAGE", "WORKLOADS", "load", "obstacle"]

WORKLOADS = {"sampling": Scratch(float32_logits=2)}


def load(workload: str) -> Kernel:
    softmax = built("sampling", "get_sampling_module").softmax
    cake = built("cake_sampling", "load_cake_sampling_module")

    def sampling(logits: Tensor, *, temperature: float, top_k: int, top_p: float) -> Any:
        if temperature == 0:
            temperature, top_k = 1, 1
        probs = softmax(logits, temperature)
        # It would run FlashInfer's usual sampler, under this one's name.
        if (route := cake.cake_sampling_route(probs, top_k)) != "pipeline":
            raise Unavailable(f"cake_sampling does not serve this case ({route}): use flashinfer")
        return cake.top_k_top_p_sampling_from_probs(probs, top_k, top_p)

    return Kernel(function_for(workload, {"sampling": sampling}), "flashinfer-cake")
