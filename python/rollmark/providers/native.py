"""Eager PyTorch, as a competent user writes it. The planner's memory figures follow this code."""

import torch
from torch import Tensor
from torch.nn import functional

from . import Kernel, function_for


def load(workload: str) -> Kernel:
    return Kernel(function_for(workload, globals()), "pytorch-eager")


def _capped(logits: Tensor, softcap: float | None) -> Tensor:
    return logits.float() if softcap is None else (logits.float() / softcap).tanh_() * softcap


def logp(logits: Tensor, token_ids: Tensor, *, softcap: float | None = None) -> Tensor:
    return _capped(logits, softcap).log_softmax(-1).gather(-1, token_ids.unsqueeze(-1)).squeeze(-1)


logp_train = logp


def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    mask: Tensor | None = None,
    entropy: str = "off",
    softcap: float | None = None,
) -> list[Tensor]:
    logits = functional.linear(hidden, weight)
    every = _capped(logits, softcap).log_softmax(-1)
    results = [every.gather(-1, token_ids.unsqueeze(-1)).squeeze(-1)]
    if entropy == "on":
        results.append(-(every.exp() * every).sum(-1))
    return results if mask is None else [result.where(mask, 0) for result in results]


linear_logp_train = linear_logp


def sampling(
    logits: Tensor,
    *,
    temperature: float,
    top_k: int,
    top_p: float,
    min_p: float = 0,
    softcap: float | None = None,
) -> Tensor:
    if temperature == 0:
        return logits.argmax(-1)
    ids = None
    if 0 < top_k < logits.shape[-1]:
        logits, ids = logits.topk(top_k, sorted=top_p < 1)
    elif top_p < 1:
        logits, ids = logits.sort(descending=True)
    probs = (
        _capped(logits, softcap) if temperature == 1 else _capped(logits, softcap) / temperature
    ).softmax(-1)
    if top_p < 1:
        probs.masked_fill_(probs.cumsum(-1).sub_(probs) > top_p, 0)
    if min_p > 0:
        probs.masked_fill_(probs < min_p * probs.amax(-1, keepdim=True), 0)
    # The draw of torch.multinomial, without its passes to validate the probabilities.
    choice = probs.div_(torch.empty_like(probs).exponential_()).argmax(-1, keepdim=True)
    return (choice if ids is None else ids.gather(-1, choice)).squeeze(-1)


def rmsnorm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return functional.rms_norm(x, [x.shape[-1]], weight, eps)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    def rotate(x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=-1)
        return x * cos + torch.cat((-second, first), dim=-1) * sin

    return rotate(q), rotate(k)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    if q.dtype != torch.float32:
        return functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)
    # No fused float32 kernel takes grouped heads, so each group goes in as one head's queries.
    grouped = q.view(k.shape[0], k.shape[1], -1, k.shape[3])
    return functional.scaled_dot_product_attention(grouped, k, v).reshape(q.shape)
