"""TRL's Triton kernels, from the optional package trl (1.20): the one on logits, and its head."""

import contextlib
import functools
import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ..bench.errors import Unavailable, summary
from . import Kernel, Scratch, peer_obstacle

PACKAGE = "trl"
WORKLOADS = {
    "logp": Scratch(),
    "logp-train": Scratch(),
    # Right for Llama 3's head, and rough for others. A tile is 4096 x 32768, and the weight's
    # gradient is summed in float32.
    "linear-logp": Scratch(logits=0.25, rows=4096),
    "linear-logp-train": Scratch(logits=0.25, float32_logits=1, rows=4096),
}

_CHUNK_COLUMNS = 32768  # As TRL's trainers call it.


def obstacle(device: torch.device) -> str:
    return peer_obstacle(PACKAGE, "trl", device)


def load(workload: str) -> Kernel:
    try:
        kernels = _kernels()
        if workload.startswith("linear-logp"):
            return Kernel(functools.partial(_head, kernels.ChunkedLogProbFunction), "trl-triton")
        on_logits = kernels.selective_log_softmax_and_entropy
    except Exception as error:
        raise Unavailable(
            f"trl's kernels do not import ({summary(error)}): pip install trl==1.20.0"
        ) from None

    def logp(logits: Tensor, token_ids: Tensor, *, scale: float = 1) -> Tensor:
        result: Tensor = on_logits(logits, token_ids, 1 / scale)[0]
        return result

    return Kernel(logp, "trl-triton", "TRL's kernel always computes the entropy too.")


@functools.cache
def _kernels() -> Any:
    """trl.kernels, under a name of its own, so that it needs nothing but transformers.

    The head's backward imports TRL's trainers, and so pandas and datasets, for one function that
    does nothing without DeepSpeed. This copy of the package has that function alone.
    """
    spec = importlib.util.find_spec("trl")
    assert spec is not None and spec.submodule_search_locations is not None
    package: Any = ModuleType("_rollmark_trl")
    package.__path__ = list(spec.submodule_search_locations)
    utils: Any = ModuleType("_rollmark_trl.trainer.utils")
    utils.maybe_gather_lm_head_ctx = lambda *tensors: contextlib.nullcontext()
    sys.modules.update({module.__name__: module for module in (package, utils)})
    return importlib.import_module("_rollmark_trl.kernels")


def _head(
    function: Any,
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    mask: Tensor | None = None,
    support: Tensor | None = None,
    entropy: str = "off",
    scale: float = 1,
    softcap: float | None = None,
) -> list[Tensor]:
    rows = hidden.shape[:-1]
    # As TRL does, masked rows are left out. Finding them waits for the device.
    kept = None if mask is None else mask.flatten().nonzero().squeeze(1)

    def flat(tensor: Tensor) -> Tensor:
        matrix = tensor.view(rows.numel(), -1)
        return matrix if kept is None else matrix.index_select(0, kept)

    def shaped(result: Tensor, shape: torch.Size) -> Tensor:
        if kept is not None:
            result = result.new_zeros(rows.numel(), *result.shape[1:]).index_copy(0, kept, result)
        return result.view(shape)

    ids = flat(token_ids)
    logp, entropies, *_, more = function.apply(
        flat(hidden), weight, None, ids[:, 0].contiguous(), 1.0, _CHUNK_COLUMNS, softcap, scale,
        () if entropy == "off" else ("entropy",),
        None if support is None else flat(support).long(),
        ids[:, 1:] if ids.shape[1] > 1 else None,
    )  # fmt: skip
    results = [
        shaped(logp if more is None else torch.cat([logp[:, None], more], 1), token_ids.shape)
    ]
    if entropy != "off":
        results.append(shaped(entropies if entropy == "on" else entropies.detach(), rows))
    return results
