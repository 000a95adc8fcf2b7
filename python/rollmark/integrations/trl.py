"""Puts `linear_score` behind the one function through which TRL's trainers score tokens."""

import contextlib
import dataclasses
import math
import warnings
from typing import Any, Literal

import torch
import trl
from torch import Tensor
from trl.trainer import utils

import rollmark

from ._known import require_parameters, require_series

__all__ = ["disable", "enable"]

_TESTED = "1.20.0"
_NAME = "_ChunkedLogProbFunction"
_PARAMETERS = (
    "ctx, hidden, weight, bias, targets, temperature, chunk_size, final_logit_softcapping, "
    "logit_scale, outputs, support_ids, score_ids"
)
_FIELDS = {  # From TRL's optional outputs to those of `Scores`.
    "entropy": "entropy",
    "log_sum_sq_probs": "log_sum_sq_probs",
    "mean_logits": "mean_logit",
    "is_top1": "top_token",
}
_MOST_IDS = 1023  # In a row, beside its target.
_PADDING = -1


def enable(*, cache_bytes: int | Literal["all"] | None = None) -> None:
    """From now on every trainer in this process scores with Rollmark, whenever it was made.

    Args:
        cache_bytes: As for `linear_score`. "all" spends memory to save a matrix product.
    """
    disable()
    require_series(trl, _TESTED)
    require_parameters(trl, _TESTED, utils, f"{_NAME}.forward", _PARAMETERS)
    setattr(utils, _NAME, _Head(getattr(utils, _NAME), cache_bytes))


def disable() -> None:
    """Gives TRL its own function back."""
    if isinstance(head := getattr(utils, _NAME, None), _Head):
        setattr(utils, _NAME, head.original)


@dataclasses.dataclass
class _Head:
    original: Any
    cache_bytes: int | Literal["all"] | None

    def apply(
        self,
        hidden: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        temperature: float,
        chunk_size: int,
        softcap: float | None = None,
        scale: float = 1.0,
        outputs: tuple[str, ...] = tuple(_FIELDS),
        support_ids: Tensor | None = None,
        score_ids: Tensor | None = None,
    ) -> tuple[Tensor | None, ...]:
        id_lists = [ids for ids in (support_ids, score_ids) if ids is not None]
        if any(ids.shape[1] > _MOST_IDS for ids in id_lists):
            warnings.warn(
                f"A token has more than {_MOST_IDS} candidates, so TRL's own head scores its batch "
                "and not Rollmark. A top_k of at most 1000 avoids that.",
                stacklevel=2,
            )
            settings = temperature, chunk_size, softcap, scale, outputs, support_ids, score_ids
            return tuple(self.original.apply(hidden, weight, bias, targets, *settings))

        with _gathering_again(weight, bias):
            # TRL multiplies in the type of the hidden states, even under a wider head.
            narrows = weight.element_size() > hidden.element_size()
            if narrows and not torch.is_autocast_enabled(hidden.device.type):
                weight = weight.to(hidden.dtype)
            # A frozen head gives TRL no float32 gradient to hold, so there is no memory to spare.
            is_tight = self.cache_bytes is None and not weight.requires_grad and not id_lists
            scores = rollmark.linear_score(
                hidden,
                weight,
                _after(targets, score_ids) if score_ids is not None else targets,
                bias=bias,
                also=[_FIELDS[name] for name in outputs if name != "log_probs"],
                # TRL counts a target among its own candidates, whether or not it is listed.
                support=_after(targets, support_ids) if support_ids is not None else None,
                temperature=temperature,
                scale=scale,
                softcap=softcap,
                ignore_index=_PADDING,
                cache_bytes=self.cache_bytes,
                workspace_bytes=_trls_workspace(hidden, chunk_size) if is_tight else None,
            )
        logp, others = scores.logp, None
        if score_ids is not None:
            logp, others = logp[:, 0], logp[:, 1:]
            # TRL multiplies the score of an id outside the support by 0, so it must be finite.
            others = others.masked_fill(others == -math.inf, 0)
        is_top = scores.top_token == targets if "is_top1" in outputs else None
        return logp, scores.entropy, scores.log_sum_sq_probs, scores.mean_logit, is_top, others


def _after(targets: Tensor, ids: Tensor) -> Tensor:
    return torch.cat([targets[:, None], ids], dim=1)


def _trls_workspace(hidden: Tensor, chunk_size: int) -> int | None:
    """The bytes of TRL's 16-bit tile of logits, unless Rollmark's own passes need more."""
    if not hidden.is_cuda:
        return None
    tile = 2 * min(len(hidden), 4096) * chunk_size
    # The products' scratch, the narrowest chunk, and the hidden gradient's float32 sum.
    return max(tile, 2**26 + 2048 * len(hidden) + 4 * hidden.numel())


def _gathering_again(weight: Tensor, bias: Tensor | None) -> contextlib.AbstractContextManager[Any]:
    """DeepSpeed's ZeRO-3 empties the head between the passes, so the backward must gather it."""
    if not hasattr(weight, "ds_status"):
        return contextlib.nullcontext()

    def pack(saved: Tensor) -> Tensor:
        return saved if saved is weight or saved is bias else saved.detach()

    def unpack(saved: Tensor) -> Tensor:
        if saved is not weight and saved is not bias:
            return saved
        with utils.maybe_gather_lm_head_ctx(saved):
            return saved.detach()  # Keeps the gathered memory when the parameter lets go of it.

    return torch.autograd.graph.saved_tensors_hooks(pack, unpack)
