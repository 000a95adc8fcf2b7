"""`linear_sample`: tokens straight from hidden states."""

from typing import TYPE_CHECKING, Literal, overload

import torch
from torch import Tensor

from . import _C
from ._head import operands, readable, reserver, workspace_limit
from ._sample import (
    Options,
    RankedSample,
    Sample,
    Settings,
    allocate,
    define_sampler,
    sample_options,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Settings(Settings, total=False):
    bias: Tensor | None
    workspace_bytes: int | None


@overload
def linear_sample(
    hidden: Tensor,
    weight: Tensor,
    *,
    max_support: Literal[0] = 0,
    top_n: Literal[0] = 0,
    **settings: "Unpack[_Settings]",
) -> Sample: ...
@overload
def linear_sample(
    hidden: Tensor,
    weight: Tensor,
    *,
    max_support: int = 0,
    top_n: int = 0,
    **settings: "Unpack[_Settings]",
) -> RankedSample: ...
def linear_sample(
    hidden: Tensor,
    weight: Tensor,
    *,
    bias: Tensor | None = None,
    temperature: float | Tensor = 1.0,
    top_k: int | Tensor | None = 0,
    top_p: float | Tensor | None = 1.0,
    min_p: float | Tensor | None = 0.0,
    seed: int | Tensor | None = None,
    offset: int | Tensor | None = None,
    scale: float = 1.0,
    softcap: float | None = None,
    vocab_size: int | None = None,
    max_support: int = 0,
    top_n: int = 0,
    workspace_bytes: int | None = None,
) -> Sample | RankedSample:
    """`sample(hidden @ weight.T + bias)`, on logits that are never rounded below float32.

    `unfiltered_logp` and `top_logp` are what `linear_logp` gives for those ids: to the bit, at any
    two batch sizes, where `linear_logp_path` is "cuda-wgmma", and within 1e-5 elsewhere. The
    settings that are not listed here are those of `sample`.

    Args:
        hidden: [..., H] in float16, bfloat16 or float32, with any strides.
        weight: [V, H]. Types and autocast are as for `linear_logp`. A DTensor is gathered whole at
            each call, as is a `bias` that is one.
        bias: [V] in any of the three types.
        workspace_bytes: The most scratch memory that the call may take. With less than it would
            like, it takes the rows in turns. Too little is refused, with the least that would do.
    """
    head = operands("linear_sample", hidden, weight, bias)
    limit = workspace_limit(workspace_bytes)
    options, plain = sample_options(
        "linear_sample", head,
        temperature, top_k, top_p, min_p, seed, offset, scale, softcap, vocab_size,
        max_support, top_n,
    )  # fmt: skip
    return _draw(*head, limit, options) if plain else _DISPATCH(*head, limit, options)


def _draw(
    hidden: Tensor, weight: Tensor, bias: Tensor | None, limit: int | None, options: Options
) -> Sample | RankedSample:
    head, outputs = readable(hidden, weight, bias), allocate(hidden, options)
    _C.linear_sample(head, outputs, options, reserver(hidden, limit), torch.get_num_threads())
    return outputs


_DISPATCH = define_sampler(
    "linear_sample", "Tensor hidden, Tensor weight, Tensor? bias, SymInt? workspace_bytes", _draw
)
