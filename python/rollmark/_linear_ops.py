"""The two ops of `linear_logp`, and the gradient that joins them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _C, _shards
from ._arguments import LOGP_OPTIONS_SCHEMA, refuse_learned_temperature
from ._head import Head, readable, reserver
from ._library import LIBRARY, define, has_memory, is_plain, refuse_gradient, returns
from ._linear_cache import Cache, Training, allocate_cache
from ._outputs import (
    UPSTREAM_SCHEMA,
    Outputs,
    Upstream,
    allocate_outputs,
    mark_outputs,
    split_upstream,
    upstream_of,
    with_placeholders,
)

_CACHE_SCHEMA = ", ".join(f"Tensor {name}" for name in Cache._fields)


class Gradients(NamedTuple):
    """LinearGradients in rollmark/linear.h. None stands for one that is not wanted."""

    hidden: Tensor | None
    weight: Tensor | None
    bias: Tensor | None


def _allocate_forward(
    head: Head,
    trained: list[bool],
    eager: bool,
    with_entropy: bool,
    cache_bytes: int | None,
    workspace_bytes: int | None,
    group: str | None,
) -> tuple[Outputs, Cache]:
    hidden, weight, bias = trained
    training = Training(hidden, weight, bias, with_entropy, cache_bytes, workspace_bytes, eager)
    # A graph that was traced with no gradient may yet be run with one. Shards must all send
    # each other messages of one length.
    with_complement = any(trained) or not eager or group is not None
    outputs = allocate_outputs(head.hidden, with_entropy)
    return outputs, allocate_cache(head, training, with_complement)


def _forward(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    token_ids: Tensor,
    trained: list[bool],
    eager: bool,
    with_entropy: bool,
    cache_bytes: int | None,
    workspace_bytes: int | None,
    group: str | None,
    _reduce_hidden_grad: bool,
    *options: Any,
) -> tuple[Tensor, ...]:
    head = readable(hidden, weight, bias)
    outputs, cache = _allocate_forward(
        head, trained, eager, with_entropy, cache_bytes, workspace_bytes, group
    )
    reserve, threads = reserver(hidden, workspace_bytes), torch.get_num_threads()
    _C.linear_logp(head, token_ids, outputs, cache, options, reserve, threads)
    if group is not None:
        outputs = _shards.merge_across(
            group, outputs, len(weight), token_ids, options, cache.complement
        )
    return *with_placeholders(outputs), *cache


def _fake_forward(*arguments: Any) -> tuple[Tensor, ...]:
    outputs, cache = _allocate_forward(Head(*arguments[:3]), *arguments[4:10])
    return *with_placeholders(outputs), *cache


FORWARD = define(
    "linear_logp(Tensor hidden, Tensor weight, Tensor? bias, Tensor token_ids, bool[3] trained, "
    "bool eager, bool with_entropy, SymInt? cache_bytes, SymInt? workspace_bytes, str? group, "
    f"bool reduce_hidden_grad, {LOGP_OPTIONS_SCHEMA}) -> "
    + returns(Outputs._fields + Cache._fields),
    _forward,
    _fake_forward,
)


def _allocate_gradients(
    head: Head, wanted: list[bool], hidden_dtype: torch.dtype | None = None
) -> list[Tensor]:
    """Dense, and empty where none is wanted."""
    hidden, weight, bias = head
    inputs = (hidden, hidden_dtype), (weight, None), (weight if bias is None else bias, None)
    return [
        like.new_empty(like.shape if needed else 0, dtype=dtype)
        for (like, dtype), needed in zip(inputs, wanted, strict=True)
    ]


def _backward(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    wanted: list[bool],
    token_ids: Tensor,
    summary: Tensor,
    group: str | None,
    workspace_bytes: int | None,
    *rest: Any,
    spends_cache: bool = False,
) -> tuple[Tensor, ...]:
    head, cache = readable(hidden, weight, bias), Cache(*rest[: len(Cache._fields)])
    upstream, options = split_upstream(rest[len(cache) :])
    summed = torch.float32 if group is not None else None
    gradients = _allocate_gradients(
        head, [wanted[0], wanted[1] and not spends_cache, wanted[2]], summed
    )
    if spends_cache:
        # `data` has a version counter of its own, so later sums into it leave the graph usable.
        gradients[1] = cache.lent.data.view(weight.dtype).view(weight.shape)
    _C.linear_logp_backward(
        head,
        token_ids,
        summary,
        cache,
        upstream,
        Gradients._make(x if needed else None for x, needed in zip(gradients, wanted, strict=True)),
        options,
        reserver(hidden, workspace_bytes),
        torch.get_num_threads(),
    )
    if group is not None and wanted[0]:
        torch.distributed.all_reduce(gradients[0], group=_shards.process_group(group))
    return gradients[0].to(hidden.dtype), *gradients[1:]


# It may overwrite rows of the cache, but marks them there, so any later call gives the same values.
_BACKWARD = define(
    "linear_logp_backward(Tensor hidden, Tensor weight, Tensor? bias, bool[3] wanted, "
    "Tensor token_ids, Tensor summary, str? group, SymInt? workspace_bytes, "
    f"{_CACHE_SCHEMA}, {UPSTREAM_SCHEMA}, {LOGP_OPTIONS_SCHEMA}) -> "
    "(Tensor grad_hidden, Tensor grad_weight, Tensor grad_bias)",
    _backward,
    lambda *arguments: tuple(_allocate_gradients(Head(*arguments[:3]), arguments[3])),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *tensors, ctx.trained, ctx.eager, with_entropy = inputs[:7]
    _, ctx.workspace_bytes, group, reduce_hidden_grad, mask, temperatures, *ctx.scalars = inputs[7:]
    refuse_learned_temperature(temperatures)  # An exported graph has skipped the first check.
    count = len(Outputs._fields)
    outputs, cache = Outputs(*output[:count]), output[count:]
    # Saved like any tensor, so that checkpointing and the end of the backward pass free the cache.
    ctx.save_for_backward(*tensors, outputs.summary, mask, temperatures, *cache)
    mark_outputs(ctx, outputs, with_entropy, cache)
    ctx.group = group if reduce_hidden_grad else None
    ctx.spent = False


def _can_spend(cache: Cache, head: Head, upstream: Upstream) -> bool:
    """Whether the lent memory can become the gradient, which takes going around the dispatcher."""
    if torch.is_grad_enabled() or not is_plain(*head, *cache, *upstream):
        return False
    return cache.lent.numel() > 0 and has_memory(*upstream)


def _gradient(ctx: Any, *by_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
    hidden, weight, bias, token_ids, summary, mask, temperatures, *kept = ctx.saved_tensors
    head, cache = Head(hidden, weight, bias), Cache(*kept)
    wanted = list(ctx.needs_input_grad[:3])
    upstream = upstream_of(ctx, by_outputs[: len(Outputs._fields)])
    if ctx.spent or wanted != list(ctx.trained):
        cache = cache.dropped()
    arguments = *head, wanted, token_ids, summary, ctx.group, ctx.workspace_bytes
    rest = *cache, *upstream, mask, temperatures, *ctx.scalars
    if ctx.eager and _can_spend(cache, head, upstream):
        ctx.spent = True
        gradients = _backward(*arguments, *rest, spends_cache=True)
    else:
        gradients = _BACKWARD(*arguments, *rest)
    return tuple(gradients[i] if needed else None for i, needed in enumerate(ctx.needs_input_grad))


torch.library.register_autograd(FORWARD, _gradient, setup_context=_save, lib=LIBRARY)
refuse_gradient(_BACKWARD)
