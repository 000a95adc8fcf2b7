"""The two ops of `score`, and the gradient that joins them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _C
from ._arguments import LOGP_OPTIONS_SCHEMA, refuse_learned_temperature
from ._head import reserver
from ._library import define, differentiate, is_plain_backward, refuse_gradient, returns
from ._outputs import (
    OUTPUTS,
    Saved,
    Scores,
    Upstream,
    allocate_outputs,
    mark_outputs,
    optional_tensors,
    split,
)
from ._overwriting import can_overwrite, hooks_are_saving
from ._shards import Shards


def forward(
    logits: Tensor,
    token_ids: Tensor,
    also: Sequence[str],
    group: str | None,
    options: Any,
    training: bool,
) -> tuple[Scores, Saved]:
    scores, saved = outputs = allocate_outputs(logits, token_ids, also, options, training)
    shards = None
    if group is not None:
        shards = Shards(group, logits.shape[-1] if logits.ndim else 0, token_ids, options, *outputs)
    _C.score(logits, token_ids, scores, saved, options, shards, torch.get_num_threads())
    return outputs


def _forward(logits: Tensor, token_ids: Tensor, also: list[str], *rest: Any) -> tuple[Any, ...]:
    """The op always saves: a graph that was traced with no gradient may be run with one."""
    _, group, *options = rest
    return sum(forward(logits, token_ids, also, group, options, True), ())


FORWARD = define(
    "selected_logp(Tensor logits, Tensor token_ids, str[] also, bool inplace_backward, "
    f"str? group, {LOGP_OPTIONS_SCHEMA}) -> {returns(OUTPUTS)}",
    _forward,
    lambda logits, ids, also, _, _group, *options: sum(
        allocate_outputs(logits, ids, also, options, True), ()
    ),
)


def _backward_into(grad_logits: Tensor, logits: Tensor, token_ids: Tensor, *rest: Any) -> Tensor:
    saved, upstream, options = split(rest, Saved, Upstream)
    reserve, threads = reserver(logits, None), torch.get_num_threads()
    _C.score_backward(logits, token_ids, saved, upstream, grad_logits, options, reserve, threads)
    return grad_logits


def _backward(logits: Tensor, *rest: Any) -> Tensor:
    return _backward_into(torch.empty_like(logits), logits, *rest)


_BACKWARD = define(
    f"selected_logp_backward(Tensor logits, Tensor token_ids, {optional_tensors(Saved)}, "
    f"{optional_tensors(Upstream, 'grad_')}, {LOGP_OPTIONS_SCHEMA}) -> Tensor",
    _backward,
    lambda logits, *_: torch.empty_like(logits),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    logits, token_ids, _, inplace, _, mask, support, temperatures, *ctx.scalars = inputs
    refuse_learned_temperature(temperatures)  # An exported graph has skipped the first check.
    saved = output[len(Scores._fields) :]
    ctx.save_for_backward(logits, token_ids, *saved, mask, support, temperatures)
    mark_outputs(ctx, output)
    ctx.inplace = inplace and not hooks_are_saving()


def _gradient(ctx: Any, *by_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
    logits, *kept, mask, support, temperatures = ctx.saved_tensors
    others: Any = *kept, *by_outputs[: len(Upstream._fields)], mask, support, temperatures
    if not is_plain_backward(logits, *others):
        grad_logits = _BACKWARD(logits, *others, *ctx.scalars)
    elif ctx.inplace and can_overwrite(logits):
        torch.autograd.graph.increment_version(logits)
        grad_logits = _backward_into(logits.detach(), logits, *others, *ctx.scalars)
    else:
        grad_logits = _backward(logits, *others, *ctx.scalars)
    return grad_logits, *(None for _ in ctx.needs_input_grad[1:])


PLAIN_FORWARD = differentiate(FORWARD, _forward, _save, _gradient)
refuse_gradient(_BACKWARD)
