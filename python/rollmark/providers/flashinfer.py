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


def _one_call_is_faster(rows: int, vocab: int, top_k: int) -> bool:
    """Whether FlashInfer's sampler for both filters beats its top_k and then its top-p, on an H100.

    It sorts the k logits, which top-p does not need. And with a smaller vocabulary or a larger k,
    it does not narrow the row first.
    """
    return rows > 256 and vocab >= 65536 and top_k <= 256


def load(workload: str) -> Kernel:
    kernels = built("sampling", "get_sampling_module")
    select = built("topk", "get_topk_module").top_k

    # deterministic=False draws from the same distribution, but need not repeat a seeded draw.
    def nucleus(probs: Tensor, top_p: float) -> Any:
        return kernels.top_p_sampling_from_probs(probs, top_p, deterministic=False)

    def sampling(logits: Tensor, *, temperature: float, top_k: int, top_p: float) -> Any:
        if temperature == 0:
            temperature, top_k = 1, 1
        narrowed = 0 < top_k < logits.shape[-1]
        if top_p < 1 and not narrowed:
            return nucleus(kernels.softmax(logits, temperature), top_p)
        if narrowed and not _one_call_is_faster(len(logits), logits.shape[-1], top_k):
            largest, ids = select(logits, top_k)
            scaled = largest if temperature == 1 else largest.float() / temperature
            places = nucleus(scaled.softmax(-1, dtype=torch.float32), top_p)
            return ids.gather(1, places[:, None].long()).squeeze(1)
        scaled = logits if temperature == 1 else logits / temperature  # These two take none.
        if narrowed:  # Here deterministic=False is the slower: it sorts with PyTorch.
            return kernels.top_k_top_p_sampling_from_logits(scaled, top_k, top_p)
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
