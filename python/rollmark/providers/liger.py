"""Liger Kernel's Triton kernels, from the optional package liger-kernel (0.8.7)."""

import importlib
import os
from typing import Any

import torch
from torch import Tensor

from ..bench.errors import Unavailable, summary
from . import Kernel, Scratch, function_for, peer_obstacle

PACKAGE = "liger-kernel"
WORKLOADS = {
    "logp": Scratch(),
    "logp-train": Scratch(),
    "linear-logp": Scratch(),
    "linear-logp-train": Scratch(logits=1, rows=1024),
    "rmsnorm": Scratch(),
    "rmsnorm-train": Scratch(),
    "layernorm": Scratch(),
    "layernorm-train": Scratch(),
    "swiglu": Scratch(),
    "swiglu-train": Scratch(),
    "rope": Scratch(),
    "rope-train": Scratch(),
    "kl-div": Scratch(),
    "kl-div-train": Scratch(),
}

_ROWS_A_LAUNCH = 65520  # A grid holds 65535, and a multiple of 16 keeps the pointers aligned.
_IN_PLACE = ("logp-train", "rmsnorm-train", "swiglu-train", "rope", "rope-train")
_CAVEATS = {"rope": "Liger first copies head-major tensors, such as these, to token-major order."}


def obstacle(device: torch.device) -> str:
    return peer_obstacle(PACKAGE, "liger_kernel", device)


def load(workload: str) -> Kernel:
    if workload.startswith("linear-logp"):
        return _linear_logp(trains=workload.endswith("train"))
    layer = workload.removesuffix("-train")
    try:
        functions = _functions(
            importlib.import_module("liger_kernel.transformers.functional"),
            importlib.import_module("liger_kernel.ops.grpo_loss")._selective_log_softmax_kernel,
        )
    except Exception as error:
        raise Unavailable(
            f"liger-kernel does not import ({summary(error)}): pip install liger-kernel==0.8.7"
        ) from None
    function = function_for(workload if workload == "logp-train" else layer, functions)
    return Kernel(function, "liger-triton", _CAVEATS.get(layer, ""), workload in _IN_PLACE)


def _linear_logp(trains: bool) -> Kernel:
    """The Hopper kernel itself. Elsewhere its public entry falls back to plain PyTorch."""
    if torch.cuda.get_device_capability() != (9, 0):
        raise Unavailable("Liger's fused linear log-probability is measured on Hopper only")
    try:
        hopper = importlib.import_module(
            "liger_kernel.ops.cutedsl.ops.fused_scaled_cross_entropy_sm90"
        )
    except Exception as error:
        raise Unavailable(
            f"Liger's Hopper kernel does not import ({summary(error)}): "
            "pip install 'liger-kernel[cutedsl]==0.8.7'"
        ) from None
    # Its check of the ids would wait for the device, and put host time into the figure.
    os.environ["LIGER_SCALED_CE_SM90_VALIDATE_TARGETS"] = "0"

    def linear_logp(hidden: Tensor, weight: Tensor, token_ids: Tensor) -> Tensor:
        if hidden.dtype != torch.bfloat16:
            raise Unavailable("Liger's Hopper kernel takes bfloat16 alone: use --dtype bfloat16")
        loss: Tensor = hopper.LigerFusedScaledCrossEntropySM90Function.apply(
            hidden.flatten(0, -2), weight, token_ids.flatten()
        )
        return -loss.view(token_ids.shape)

    return Kernel(
        linear_logp,
        "liger-cutedsl",
        "Liger sums the weight gradient in bfloat16." if trains else "",
    )


def _functions(liger: Any, logp_kernel: Any) -> dict[str, Any]:
    def logp(logits: Tensor, token_ids: Tensor, *, softcap: float | None = None) -> Tensor:
        if softcap is not None:  # Only the cross-entropy takes one.
            return cross_entropy(logits, token_ids, softcap=softcap)
        # fused_selective_log_softmax leaves out the last position of each sequence. This launches
        # its kernel, with its settings, on every row as part of one long sequence.
        vocab = logits.shape[-1]
        result = torch.empty_like(token_ids, dtype=torch.float32)
        flat = logits.view(-1, vocab), token_ids.view(-1), result.view(-1)
        for start in range(0, result.numel(), _ROWS_A_LAUNCH):
            rows, ids, out = (tensor[start : start + _ROWS_A_LAUNCH] for tensor in flat)
            logp_kernel[1, len(ids)](
                rows, ids, out, MASK=None, TEMPERATURE=1.0,
                stride_input_ids_b=0, stride_input_ids_l=1, stride_mask_b=0, stride_mask_l=0,
                L=0, N=vocab, BLOCK_N=2048, num_stages=4, num_warps=1,
            )  # fmt: skip
        return result

    def cross_entropy(logits: Tensor, token_ids: Tensor, *, softcap: float | None = None) -> Tensor:
        loss: Tensor = liger.liger_cross_entropy(
            logits.flatten(0, -2),
            token_ids.flatten(),
            reduction="none",
            softcap=softcap,
            loss_dtype=torch.float32,
            in_place=True,
        )
        return -loss.view(token_ids.shape)

    def kl_div(student: Tensor, teacher: Tensor) -> Any:
        rows = student.flatten(0, -2), teacher.flatten(0, -2)
        return liger.liger_kl_div(*rows, reduction="batchmean", log_target=True)

    return {
        "logp": logp,
        "logp_train": cross_entropy,
        "rmsnorm": liger.liger_rms_norm,
        "layernorm": liger.liger_layer_norm,
        "swiglu": liger.liger_swiglu,
        "rope": liger.liger_rope,
        "kl_div": kl_div,
    }
