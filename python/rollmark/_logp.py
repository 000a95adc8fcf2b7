"""`selected_logp`: the public function, its two ops and the gradient that joins them."""

from typing import TYPE_CHECKING, Any, Literal, overload

import torch
from torch import Tensor

from . import _C, _shards
from ._arguments import (
    LOGP_OPTIONS_SCHEMA,
    LogpKeywords,
    logp_options,
    refuse_learned_temperature,
    tensor,
)
from ._library import LIBRARY, define, is_plain, refuse_gradient, refuse_tangent
from ._outputs import (
    OUTPUTS_SCHEMA,
    UPSTREAM_SCHEMA,
    Outputs,
    allocate_outputs,
    mark_outputs,
    split_upstream,
    upstream_of,
    with_placeholders,
)
from ._overwriting import can_overwrite, hooks_are_saving

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Keywords(LogpKeywords, total=False):
    inplace_backward: bool


@overload
def selected_logp(
    logits: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: Literal[False] = False,
    **options: "Unpack[_Keywords]",
) -> Tensor: ...
@overload
def selected_logp(
    logits: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: Literal[True],
    **options: "Unpack[_Keywords]",
) -> tuple[Tensor, Tensor]: ...
@overload
def selected_logp(
    logits: Tensor, token_ids: Tensor, *, return_entropy: bool, **options: "Unpack[_Keywords]"
) -> Tensor | tuple[Tensor, Tensor]: ...
def selected_logp(
    logits: Tensor,
    token_ids: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    scale: float = 1.0,
    mask: Tensor | None = None,
    ignore_index: int = -100,
    softcap: float | None = None,
    vocab_size: int | None = None,
    return_entropy: bool = False,
    inplace_backward: bool = False,
    group: "torch.distributed.ProcessGroup | None" = None,
    vocab_start: int = 0,
) -> Tensor | tuple[Tensor, Tensor]:
    """`log_softmax(logits)[token_ids]` in float32, in one read of the logits.

    On one device, a row's result has the same bits whatever the batch around it.

    Args:
        logits: [..., V] in float16, bfloat16 or float32, with any strides.
        token_ids: [...] in int32 or int64. An id outside the vocabulary gives NaN for its row.
        temperature: A number, or a tensor with one value per row. 0, for greedy, scores as 1.
        scale: The model's factor on its logits, above 0. It comes before the soft cap.
        mask: [...], non-zero for rows that count. The others give 0 and a zero gradient.
        ignore_index: A row with this id is treated as masked.
        softcap: Logits become `softcap * tanh(logits / softcap)`, before the temperature.
        vocab_size: Columns from here on are padding.
        return_entropy: Return `(logp, entropy)`. Both have gradients.
        inplace_backward: Let the backward pass overwrite the logits with their gradient, if they
            are an intermediate result that autograd no longer needs.
        group: The processes among which the vocabulary is split. All must call, with the same
            global ids and options, and all get the whole result.
        vocab_start: With `group`, the global id of this process's first column.
    """
    tensor("logits", logits)
    tensor("token_ids", token_ids)
    refuse_tangent("logits", logits)
    sharded = group is not None
    options = logp_options(
        temperature, scale, mask, ignore_index, softcap, vocab_size, vocab_start, sharded
    )
    peers = _shards.name_of(group) if sharded else None
    with_entropy = bool(return_entropy)
    training = logits.requires_grad and torch.is_grad_enabled()
    if not training and is_plain(logits, token_ids, options[0], options[1]):
        outputs = _forward(logits, token_ids, with_entropy, sharded, peers, options)
    else:
        inplace = bool(inplace_backward)
        outputs = Outputs(*_FORWARD(logits, token_ids, with_entropy, inplace, peers, *options))
    return (outputs.logp, outputs.entropy) if with_entropy else outputs.logp


def _forward(
    logits: Tensor,
    token_ids: Tensor,
    with_entropy: bool,
    with_summary: bool,
    group: str | None,
    options: Any,
) -> Outputs:
    outputs = allocate_outputs(logits, with_entropy, with_summary)
    _C.selected_logp(logits, token_ids, outputs, options, torch.get_num_threads())
    if group is None:
        return outputs
    return _shards.merge_across(group, outputs, logits.shape[-1], token_ids, options)


# The op always gives the summary: a graph that was traced with no gradient may be run with one.
_FORWARD = define(
    "selected_logp(Tensor logits, Tensor token_ids, bool with_entropy, bool inplace_backward, "
    f"str? group, {LOGP_OPTIONS_SCHEMA}) -> {OUTPUTS_SCHEMA}",
    lambda logits, token_ids, with_entropy, _, group, *options: with_placeholders(
        _forward(logits, token_ids, with_entropy, True, group, options)
    ),
    lambda logits, _ids, with_entropy, *_: with_placeholders(
        allocate_outputs(logits, with_entropy)
    ),
)


def _backward_into(
    grad_logits: Tensor, logits: Tensor, token_ids: Tensor, summary: Tensor, *rest: Any
) -> Tensor:
    upstream, options = split_upstream(rest)
    _C.selected_logp_backward(
        logits, token_ids, summary, upstream, grad_logits, options, torch.get_num_threads()
    )
    return grad_logits


_BACKWARD = define(
    "selected_logp_backward(Tensor logits, Tensor token_ids, Tensor summary, "
    f"{UPSTREAM_SCHEMA}, {LOGP_OPTIONS_SCHEMA}) -> Tensor",
    lambda logits, *rest: _backward_into(torch.empty_like(logits), logits, *rest),
    lambda logits, *_: torch.empty_like(logits),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    logits, token_ids, with_entropy, inplace, _, mask, temperatures, *ctx.scalars = inputs
    refuse_learned_temperature(temperatures)  # An exported graph has skipped the first check.
    outputs = Outputs(*output)
    ctx.save_for_backward(logits, token_ids, outputs.summary, mask, temperatures)
    mark_outputs(ctx, outputs, with_entropy)
    ctx.inplace = inplace and not hooks_are_saving()


def _gradient(ctx: Any, *by_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
    logits, token_ids, summary, mask, temperatures = ctx.saved_tensors
    others = token_ids, summary, *upstream_of(ctx, by_outputs), mask, temperatures
    if ctx.inplace and can_overwrite(logits, others):
        torch.autograd.graph.increment_version(logits)
        grad_logits = _backward_into(logits.detach(), logits, *others, *ctx.scalars)
    else:
        grad_logits = _BACKWARD(logits, *others, *ctx.scalars)
    return grad_logits, *(None for _ in ctx.needs_input_grad[1:])


torch.library.register_autograd(_FORWARD, _gradient, setup_context=_save, lib=LIBRARY)
refuse_gradient(_BACKWARD)
