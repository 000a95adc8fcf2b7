"""Puts Rollmark's ops behind verl's fused heads and its functions on logits."""

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import rollmark
from rollmark import compat

from ._known import require_parameters, require_series

__all__ = ["disable", "enable"]

_TESTED = "0.9.1"
_OPT_IN = "ROLLMARK_VERL"
_ON_LOGITS = "verl.utils.torch_functional"
_TORCH_HEAD = "verl.utils.experimental.torch_functional"
_TRITON_HEAD = "verl.utils.kernel.linear_cross_entropy"
_SIGNATURES = [
    (_ON_LOGITS, "logprobs_from_logits", "logits, labels, inplace_backward"),
    (_ON_LOGITS, "entropy_from_logits", "logits"),
    (_ON_LOGITS, "entropy_from_logits_with_chunking", "logits, chunk_size"),
    (_ON_LOGITS, "calculate_sum_pi_squared_from_logits", "logits"),
    (
        _TORCH_HEAD,
        "FusedLinearForPPO.forward",
        "self, hidden_states, vocab_weights, input_ids, temperature",
    ),
    (
        _TRITON_HEAD,
        "LinearCrossEntropy.forward",
        "ctx, hidden, weight, labels, temperature, reduction, dist_process_group",
    ),
]

_undo: list[Callable[[], None]] = []


def enable() -> None:
    """Covers this process, and those that inherit its environment, as a local Ray cluster does."""
    # Not at the top: importing verl loads its plugins, and ours imports this module.
    verl = importlib.import_module("verl")
    if _undo:
        return
    require_series(verl, _TESTED)
    for module, path, parameters in _SIGNATURES:
        require_parameters(verl, _TESTED, importlib.import_module(module), path, parameters)

    _replace(_ON_LOGITS, "logprobs_from_logits", _logprobs)
    _replace(_ON_LOGITS, "entropy_from_logits", _entropy)
    _replace(_ON_LOGITS, "entropy_from_logits_with_chunking", _entropy)
    _replace(_ON_LOGITS, "calculate_sum_pi_squared_from_logits", _sum_of_squares)
    _replace(_TRITON_HEAD, "linear_cross_entropy", _linear_cross_entropy)
    head = sys.modules[_TORCH_HEAD].FusedLinearForPPO
    forward, head.forward = head.forward, _fused_forward
    _undo.append(lambda: setattr(head, "forward", forward))
    os.environ[_OPT_IN] = "1"


def disable() -> None:
    """Gives verl its own functions back."""
    while _undo:
        _undo.pop()()
    os.environ.pop(_OPT_IN, None)


def _replace(home: str, name: str, ours: object) -> None:
    theirs = getattr(sys.modules[home], name)
    _rebind(name, theirs, ours)
    _undo.append(lambda: _rebind(name, ours, theirs))


def _rebind(name: str, old: object, new: object) -> None:
    """verl's engines import these functions by name, so each holds a reference of its own."""
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get(name) is old:
            setattr(module, name, new)


def _logprobs(logits: Tensor, labels: Tensor, inplace_backward: bool = True) -> Tensor:
    return compat.logprobs_from_logits(logits, labels, inplace_backward)


def _entropy(logits: Tensor, chunk_size: int = 2048) -> Tensor:
    return compat.entropy_from_logits(logits)


def _sum_of_squares(logits: Tensor) -> Tensor:
    """verl uses it in a baseline for advantages, which takes no gradient."""
    any_id = logits.new_zeros(logits.shape[:-1], dtype=torch.int64)
    scores = rollmark.score(logits.detach(), any_id, also=["log_sum_sq_probs"])
    return torch.exp(scores.log_sum_sq_probs)


def _linear_cross_entropy(*arguments: Any) -> tuple[Tensor, Tensor]:
    # An object of its own, so that disable() leaves `compat` and those who import from it alone.
    return compat.linear_cross_entropy(*arguments)


def _fused_forward(
    self: object,
    hidden_states: Tensor,
    vocab_weights: Tensor,
    input_ids: Tensor,
    temperature: float = 1.0,
) -> tuple[Tensor, Tensor]:
    flat = compat.linear_cross_entropy(hidden_states, vocab_weights, input_ids, temperature)
    logp, entropy = (values.view(hidden_states.shape[:-1]) for values in flat)
    return logp, entropy
