"""The two ops of `linear_score`, and the gradient that joins them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _C
from ._arguments import LOGP_OPTIONS_SCHEMA, SUPPORT, refuse_learned_temperature
from ._head import Head, readable, reserver
from ._library import define, differentiate, is_plain_backward, refuse_gradient, returns
from ._linear_cache import Cache, Training, allocate_cache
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
from ._shards import Shards, process_group

SAVED_WEIGHT = 1
"""The weight's place among the forward op's saved tensors."""


class Gradients(NamedTuple):
    """LinearGradients in rollmark/linear.h. None stands for one that is not wanted."""

    hidden: Tensor | None
    weight: Tensor | None
    bias: Tensor | None


class _Request(NamedTuple):
    """The forward op's arguments between the head and the options."""

    token_ids: Tensor
    also: list[str]
    trained: list[bool]
    eager: bool
    cache_bytes: int | None
    workspace_bytes: int | None
    group: str | None
    reduce_hidden_grad: bool


def _allocate_forward(head: Head, request: _Request, options: Any) -> tuple[Scores, Saved, Cache]:
    # A graph that was traced with no gradient may yet be run with one. Shards must all send
    # each other messages of one length.
    saves = any(request.trained) or not request.eager or request.group is not None
    outputs = allocate_outputs(head.hidden, request.token_ids, request.also, options, saves)
    if options[SUPPORT] is not None:
        return *outputs, Cache()  # Over a support, logp's gradient needs no dense product.
    hidden, weight, bias = request.trained
    training = Training(hidden, weight, bias, request.cache_bytes, request.workspace_bytes)
    return *outputs, allocate_cache(head, training, request.eager, saves)


def forward(*arguments: Any) -> tuple[Tensor | None, ...]:
    given, request, options = split(arguments, Head, _Request)
    head, ids, shards = readable(*given), request.token_ids, None
    scores, saved, cache = _allocate_forward(head, request, options)
    if request.group is not None:
        columns = len(head.weight) if head.weight.ndim else 0
        shards = Shards(request.group, columns, ids, options, scores, saved, cache.complement)
    reserve, threads = reserver(head.hidden, request.workspace_bytes), torch.get_num_threads()
    _C.linear_score(head, ids, scores, saved, cache, options, shards, reserve, threads)
    return *scores, *saved, *cache


FORWARD = define(
    "linear_logp(Tensor hidden, Tensor weight, Tensor? bias, Tensor token_ids, str[] also, "
    "bool[3] trained, bool eager, SymInt? cache_bytes, SymInt? workspace_bytes, str? group, "
    f"bool reduce_hidden_grad, {LOGP_OPTIONS_SCHEMA}) -> {returns(OUTPUTS + Cache._fields)}",
    forward,
    lambda *arguments: sum(_allocate_forward(*split(arguments, Head, _Request)), ()),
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
    group: str | None,
    workspace_bytes: int | None,
    *rest: Any,
    spends_cache: bool = False,
) -> tuple[Tensor, ...]:
    head = readable(hidden, weight, bias)
    saved, cache, upstream, options = split(rest, Saved, Cache, Upstream)
    summed = torch.float32 if group is not None else None
    gradients = _allocate_gradients(
        head, [wanted[0], wanted[1] and not spends_cache, wanted[2]], summed
    )
    if spends_cache:
        # `data` has a version counter of its own, so later sums into it leave the graph usable.
        gradients[1] = cache.lent.data.view(weight.dtype).view(weight.shape)
    _C.linear_score_backward(
        head,
        token_ids,
        saved,
        cache,
        upstream,
        Gradients._make(x if needed else None for x, needed in zip(gradients, wanted, strict=True)),
        options,
        reserver(hidden, workspace_bytes),
        torch.get_num_threads(),
    )
    if group is not None and wanted[0]:
        torch.distributed.all_reduce(gradients[0], group=process_group(group))
    return gradients[0].to(hidden.dtype), *gradients[1:]


# It may overwrite rows of the cache, but marks them there, so any later call gives the same values.
_BACKWARD = define(
    "linear_logp_backward(Tensor hidden, Tensor weight, Tensor? bias, bool[3] wanted, "
    f"Tensor token_ids, str? group, SymInt? workspace_bytes, {optional_tensors(Saved)}, "
    f"{optional_tensors(Cache)}, {optional_tensors(Upstream, 'grad_')}, {LOGP_OPTIONS_SCHEMA}) -> "
    "(Tensor grad_hidden, Tensor grad_weight, Tensor grad_bias)",
    _backward,
    lambda *arguments: tuple(_allocate_gradients(Head(*arguments[:3]), arguments[3])),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    head, request, (mask, support, temperatures, *ctx.scalars) = split(inputs, Head, _Request)
    refuse_learned_temperature(temperatures)  # An exported graph has skipped the first check.
    # The cache is saved like any tensor, so that checkpointing and the backward's end free it.
    kept = output[len(Scores._fields) :]
    ctx.save_for_backward(*head, *kept, request.token_ids, mask, support, temperatures)
    mark_outputs(ctx, output)
    ctx.trained, ctx.workspace_bytes = list(request.trained), request.workspace_bytes
    ctx.group = request.group if request.reduce_hidden_grad else None
    ctx.spent = False


def _gradient(ctx: Any, *by_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
    head, saved, cache, (token_ids, *per_row) = split(ctx.saved_tensors, Head, Saved, Cache)
    upstream, _ = split(by_outputs, Upstream)
    wanted = list(ctx.needs_input_grad[:3])
    # A frozen head has multiplied early, for a loss that leaves the entropy out.
    mispredicted = cache.sums is not None and upstream.entropy is not None
    if ctx.spent or mispredicted or wanted != ctx.trained:
        cache = Cache(cache.complement)
    arguments: Any = *head, wanted, token_ids, ctx.group, ctx.workspace_bytes
    rest = *saved, *cache, *upstream, *per_row, *ctx.scalars
    if is_plain_backward(*head, *saved, *cache, *upstream, token_ids, *per_row):
        # Only around the dispatcher can the lent memory become the gradient.
        spends = cache.lent is not None
        ctx.spent |= spends
        gradients = _backward(*arguments, *rest, spends_cache=spends)
    else:
        gradients = _BACKWARD(*arguments, *rest)
    return tuple(gradients[i] if needed else None for i, needed in enumerate(ctx.needs_input_grad))


PLAIN_FORWARD = differentiate(FORWARD, forward, _save, _gradient)
refuse_gradient(_BACKWARD)
