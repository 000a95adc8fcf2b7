"""`linear_score`, and its short form `linear_logp`: scores straight from hidden states."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Literal, overload

import torch
from torch import Tensor

from . import _C, _shards
from ._arguments import (
    MASK,
    SUPPORT,
    TEMPERATURES,
    LogpKeywords,
    integer,
    local_tensor,
    logp_options,
    tensor,
)
from ._dtensor import gather_again_for_backward, is_dtensor, tensor_parallel_head
from ._head import autocast, operands, readable, workspace_limit
from ._library import is_plain, refuse_tangent
from ._linear_cache import ALL
from ._linear_ops import FORWARD, PLAIN_FORWARD, SAVED_WEIGHT, forward
from ._outputs import Scores, statistics

if TYPE_CHECKING:
    from typing_extensions import Unpack


def linear_score(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    bias: Tensor | None = None,
    also: Collection[str] = (),
    support: Tensor | None = None,
    temperature: float | Tensor = 1.0,
    scale: float = 1.0,
    mask: Tensor | None = None,
    ignore_index: int = -100,
    softcap: float | None = None,
    vocab_size: int | None = None,
    group: "torch.distributed.ProcessGroup | None" = None,
    vocab_start: int = 0,
    reduce_hidden_grad: bool = True,
    workspace_bytes: int | None = None,
    cache_bytes: int | Literal["all"] | None = None,
) -> Scores:
    """`score(hidden @ weight.T + bias, token_ids)`, without a tensor of logits.

    Logits stay in float32, and gradients are summed in float32. With a `support` and no `also`,
    only the support's rows of the weight are read. The options that are not listed here are those
    of `score`.

    Args:
        hidden: [..., H] in float16, bfloat16 or float32, with any strides.
        weight: [V, H] in any of the three types. If the two differ, the product is in float32.
            Autocast casts both, as it does for `F.linear`. A DTensor under plain `hidden` (FSDP2)
            is gathered, and its gradient averaged over the mesh. Under a replicated DTensor
            `hidden`, its row shards are a sharded vocabulary.
        token_ids: [...] or [..., K], in int32 or int64.
        bias: [V] in any of the three types.
        reduce_hidden_grad: With `group`, sum the hidden gradient over the processes, in float32.
            Turn it off if the layer before does that itself.
        workspace_bytes: The most scratch memory that each pass may take. Too little is refused,
            with the least that would do.
        cache_bytes: The most memory that the forward pass may hold, so that the backward need not
            compute logits again. "all" is whatever that takes. The default holds what it can
            without raising the peak of the two passes.
    """
    if is_dtensor(hidden):
        hidden, weight, bias, group, vocab_start = tensor_parallel_head(
            hidden, weight, bias, group, vocab_start
        )
        reduce_hidden_grad = True  # The gradient of a replicated DTensor is replicated.
    token_ids = local_tensor("token_ids", token_ids)
    wanted = statistics(also)
    limits = _cache_limit(cache_bytes), workspace_limit(workspace_bytes)
    sharded = group is not None
    options = logp_options(
        support, temperature, scale, mask, ignore_index, softcap, vocab_size, vocab_start, sharded
    )
    peers = _shards.name_of(group) if sharded else None
    for name, value in (("hidden", hidden), ("weight", weight), ("bias", bias)):
        if isinstance(value, Tensor):
            refuse_tangent(name, value)
    head = operands("linear_score", hidden, weight, bias)
    trained = [x is not None and x.requires_grad and torch.is_grad_enabled() for x in head]
    eager = is_plain(*head, token_ids, options[MASK], options[SUPPORT], options[TEMPERATURES])
    reduces = bool(reduce_hidden_grad)
    op = (PLAIN_FORWARD if any(trained) else forward) if eager else FORWARD
    outputs = op(*head, token_ids, wanted, trained, eager, *limits, peers, reduces, *options)
    if is_dtensor(weight):
        gather_again_for_backward(outputs[0], SAVED_WEIGHT, weight, head.weight.dtype)
    return Scores(*outputs[: len(Scores._fields)])


class _Keywords(LogpKeywords, total=False):
    bias: Tensor | None
    reduce_hidden_grad: bool
    workspace_bytes: int | None
    cache_bytes: int | Literal["all"] | None


@overload
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: Literal[False] = False,
    **options: "Unpack[_Keywords]",
) -> Tensor: ...
@overload
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: Literal[True],
    **options: "Unpack[_Keywords]",
) -> tuple[Tensor, Tensor]: ...
@overload
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: bool,
    **options: "Unpack[_Keywords]",
) -> Tensor | tuple[Tensor, Tensor]: ...
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: bool = False,
    **options: Any,
) -> Tensor | tuple[Tensor, Tensor]:
    """The `logp` of `linear_score`, or with `return_entropy` its `(logp, entropy)`."""
    if return_entropy:
        return linear_score(hidden, weight, token_ids, also=("entropy",), **options)[:2]
    return linear_score(hidden, weight, token_ids, also=(), **options).logp


def linear_logp_path(hidden: Tensor, weight: Tensor) -> str:
    """What multiplies these inputs: "cuda-wgmma", "cuda-cublaslt", "cpu-avx2-mkl"..."""
    hidden = autocast("linear_logp", "hidden", tensor("hidden", hidden))
    weight = autocast("linear_logp", "weight", tensor("weight", weight))
    return _C.linear_logp_path(readable(hidden, weight, None))


def _cache_limit(cache_bytes: object) -> int | None:
    if cache_bytes is None:
        return None
    if isinstance(cache_bytes, str):
        if cache_bytes != "all":
            raise ValueError(f'cache_bytes must be a number of bytes or "all", got "{cache_bytes}"')
        return ALL
    limit = integer("cache_bytes", cache_bytes, 'an integer or "all"')
    if limit < 0:
        raise ValueError(f"cache_bytes must be at least 0, got {limit}")
    return limit
