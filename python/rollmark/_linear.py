"""`linear_logp`: log-probabilities straight from hidden states."""

from typing import TYPE_CHECKING, Literal, overload

import torch
from torch import Tensor

from . import _C, _shards
from ._arguments import LogpKeywords, integer, logp_options, tensor
from ._head import autocast, readable, workspace_limit
from ._library import is_plain, refuse_tangent
from ._linear_cache import ALL
from ._linear_ops import FORWARD
from ._outputs import Outputs

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
    bias: Tensor | None = None,
    temperature: float | Tensor = 1.0,
    scale: float = 1.0,
    mask: Tensor | None = None,
    ignore_index: int = -100,
    softcap: float | None = None,
    vocab_size: int | None = None,
    return_entropy: bool = False,
    group: "torch.distributed.ProcessGroup | None" = None,
    vocab_start: int = 0,
    reduce_hidden_grad: bool = True,
    workspace_bytes: int | None = None,
    cache_bytes: int | Literal["all"] | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`selected_logp(hidden @ weight.T + bias, token_ids)`, without a tensor of logits.

    Logits stay in float32, and each gradient is summed in float32 and rounded once. The options
    that are not listed here are those of `selected_logp`.

    Args:
        hidden: [..., H] in float16, bfloat16 or float32, with any strides.
        weight: [V, H] in the same type. Autocast casts both, as it does for `F.linear`.
        token_ids: [...] in int32 or int64.
        bias: [V] in any of the three types.
        reduce_hidden_grad: With `group`, sum the hidden gradient over the processes, in float32.
            Turn it off if the layer before does that itself.
        workspace_bytes: The most scratch memory that each pass may take. Too little is refused,
            with the least that would do.
        cache_bytes: The most memory that the forward pass may hold, so that the backward need not
            compute logits again. "all" is whatever that takes. The default holds what it can
            without raising the peak of the two passes.
    """
    tensor("token_ids", token_ids)
    for name, value in (("hidden", hidden), ("weight", weight), ("bias", bias)):
        if name != "bias" or value is not None:
            refuse_tangent(name, tensor(name, value))
    sharded = group is not None
    options = logp_options(
        temperature, scale, mask, ignore_index, softcap, vocab_size, vocab_start, sharded
    )
    head = (
        autocast("linear_logp", "hidden", hidden),
        autocast("linear_logp", "weight", weight),
        bias,
    )
    results = FORWARD(
        *head,
        token_ids,
        [x is not None and x.requires_grad and torch.is_grad_enabled() for x in head],
        is_plain(*head),
        bool(return_entropy),
        _cache_limit(cache_bytes),
        workspace_limit(workspace_bytes),
        _shards.name_of(group) if sharded else None,
        bool(reduce_hidden_grad),
        *options,
    )
    outputs = Outputs(*results[: len(Outputs._fields)])
    return (outputs.logp, outputs.entropy) if return_entropy else outputs.logp


def linear_logp_path(hidden: Tensor, weight: Tensor) -> str:
    """What `linear_logp` runs for these inputs: "cuda-wgmma", "cuda-cublaslt", "cpu-avx2-mkl"..."""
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
