"""FlashInfer's samplers, from the optional package flashinfer-python (0.7.8)."""

import importlib
from typing import Any

import torch
from torch import Tensor

from ..bench.errors import Unavailable, summary
from . import Kernel, Scratch, function_for, peer_obstacle

PACKAGE = "flashinfer-python"
WORKLOADS = {"sampling": Scratch(float32_logits=2)}


def obstacle(device: torch.device) -> str:
    return peer_obstacle(PACKAGE, "flashinfer", device)


def load(workload: str) -> Kernel:
    kernels = built("sampling", "get_sampling_module")
    built("topk", "get_topk_module")

    # Its faster kernels draw from the same distribution, but need not repeat a seeded draw.
    def sampling(logits: Tensor, *, temperature: float, top_k: int, top_p: float) -> Any:
        if temperature == 0:
            temperature, top_k = 1, 1
        narrowed = 0 < top_k < logits.shape[-1]
        if top_p < 1 and not narrowed:
            probs = kernels.softmax(logits, temperature)
            return kernels.top_p_sampling_from_probs(probs, top_p, deterministic=False)
        # These two take no temperature.
        scaled = logits if temperature == 1 else logits / temperature
        if narrowed:
            return kernels.top_k_top_p_sampling_from_logits(
                scaled, top_k, top_p, deterministic=False
            )
        return kernels.sampling_from_logits(scaled)

    return Kernel(function_for(workload, {"sampling": sampling}), "flashinfer-cuda")


def built(module: str, builder: str) -> Any:
    """FlashInfer compiles on first use. Doing it here tells a missing compiler from a fault."""
    try:
        kernels = importlib.import_module(f"flashinfer.{module}")
    except Exception as error:
        raise Unavailable(
            f"flashinfer-python does not import ({summary(error)}): "
            "pip install flashinfer-python==0.7.8"
        ) from None
    try:
        getattr(kernels, builder)()
    except Exception as error:
        raise Unavailable(
            f"FlashInfer cannot build its kernels ({summary(error)}): it needs nvcc and ninja"
        ) from None
    return kernels
