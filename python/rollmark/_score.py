"""`score`, and its short form `selected_logp`."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal, overload

import torch
from torch import Tensor

from . import _shards
from ._arguments import (
    MASK,
    SUPPORT,
    TEMPERATURES,
    LogpKeywords,
    local_tensor,
    logp_options,
    tensor,
)
from ._dtensor import is_dtensor, vocabulary_shard
from ._library import is_plain, refuse_tangent
from ._outputs import Scores, statistics
from ._score_ops import FORWARD, PLAIN_FORWARD, forward

if TYPE_CHECKING:
    from typing_extensions import Unpack


def score(
    logits: Tensor,
    token_ids: Tensor,
    *,
    also: Collection[str] = (),
    support: Tensor | None = None,
    temperature: float | Tensor = 1.0,
    scale: float = 1.0,
    mask: Tensor | None = None,
    ignore_index: int = -100,
    softcap: float | None = None,
    vocab_size: int | None = None,
    inplace_backward: bool = False,
    group: "torch.distributed.ProcessGroup | None" = None,
    vocab_start: int = 0,
) -> Scores:
    """`log_softmax(logits)[token_ids]` in float32, and the statistics that `also` names.

    On one device, a row's result has the same bits whatever the batch around it.

    Args:
        logits: [..., V] in float16, bfloat16 or float32, with any strides. A DTensor may be
            sharded by column, and every process then gets the whole result.
        token_ids: [...], or [..., K] with K up to 1024, in int32 or int64. An id outside the
            vocabulary gives NaN.
        also: The other fields of `Scores` to compute, such as `("entropy", "top_token")`.
        support: [..., S] with S up to 1024, in int32 or int64, and -1 for an empty place. `logp`
            is normalised over these ids alone. Any other id gives -inf and no gradient.
        temperature: A number, or a tensor with one value per row. 0, for greedy, scores as 1.
        scale: The model's factor on its logits, above 0. It comes before the soft cap.
        mask: [...], non-zero for rows that count. The others give 0 and a zero gradient.
        ignore_index: This id gives 0 and no gradient. A row with no other is treated as masked.
        softcap: Logits become `softcap * tanh(logits / softcap)`, before the temperature.
        vocab_size: Columns from here on are padding.
        inplace_backward: Let the backward pass overwrite the logits with their gradient, if they
            are an intermediate result that autograd no longer needs.
        group: The processes among which the vocabulary is split. All must call, with the same
            global ids and options, and all get the whole result.
        vocab_start: With `group`, the global id of this process's first column.
    """
    return _score(
        logits, token_ids, statistics(also), support, temperature, scale, mask, ignore_index,
        softcap, vocab_size, inplace_backward, group, vocab_start,
    )  # fmt: skip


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
    return_entropy: bool = False,
    support: Tensor | None = None,
    temperature: float | Tensor = 1.0,
    scale: float = 1.0,
    mask: Tensor | None = None,
    ignore_index: int = -100,
    softcap: float | None = None,
    vocab_size: int | None = None,
    inplace_backward: bool = False,
    group: "torch.distributed.ProcessGroup | None" = None,
    vocab_start: int = 0,
) -> Tensor | tuple[Tensor, Tensor]:
    """The `logp` of `score`, or with `return_entropy` its `(logp, entropy)`."""
    # Passing the options on by keyword would add a tenth to the host time of a call.
    scores = _score(
        logits, token_ids, ["entropy"] if return_entropy else [], support, temperature, scale,
        mask, ignore_index, softcap, vocab_size, inplace_backward, group, vocab_start,
    )  # fmt: skip
    return (scores.logp, scores.entropy) if return_entropy else scores.logp


def _score(
    logits: Tensor, token_ids: Tensor, also: list[str], support: object, temperature: object,
    scale: object, mask: object, ignore_index: object, softcap: object, vocab_size: object,
    inplace_backward: object, group: object, vocab_start: int,
) -> Scores:  # fmt: skip
    if type(logits) is not Tensor or logits.is_nested:
        tensor("logits", logits)
        if is_dtensor(logits):
            logits, group, vocab_start = vocabulary_shard("logits", logits, -1, group, vocab_start)
    token_ids = local_tensor("token_ids", token_ids)
    refuse_tangent("logits", logits)
    sharded = group is not None
    options = logp_options(
        support, temperature, scale, mask, ignore_index, softcap, vocab_size, vocab_start, sharded
    )
    peers = _shards.name_of(group) if sharded else None
    plain = is_plain(logits, token_ids, options[MASK], options[SUPPORT], options[TEMPERATURES])
    if plain and not (logits.requires_grad and torch.is_grad_enabled()):
        return forward(logits, token_ids, also, peers, options, False)[0]
    op = PLAIN_FORWARD if plain else FORWARD
    outputs = op(logits, token_ids, also, bool(inplace_backward), peers, *options)
    return Scores(*outputs[: len(Scores._fields)])
