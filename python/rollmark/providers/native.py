"""Eager PyTorch, as a competent user writes it. The planner's memory figures follow this code."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from . import Kernel, function_for


def load(workload: str) -> Kernel:
    return Kernel(function_for(workload, globals()), "pytorch-eager")


def _capped(logits: Tensor, softcap: float | None) -> Tensor:
    return logits.float() if softcap is None else (logits.float() / softcap).tanh_() * softcap


def _scaled(logits: Tensor, scale: float, softcap: float | None) -> Tensor:
    return _capped(logits if scale == 1 else logits.float() * scale, softcap)


def _selected(logp: Tensor, token_ids: Tensor) -> Tensor:
    return logp.gather(-1, token_ids.view(*logp.shape[:-1], -1)).view(token_ids.shape)


def _over_support(logits: Tensor, support: Tensor, token_ids: Tensor) -> Tensor:
    """`logits` are those of the support's places."""
    logp = logits.masked_fill(support < 0, -torch.inf).log_softmax(-1)
    matches = token_ids.view(*support.shape[:-1], -1, 1) == support.unsqueeze(-2)
    return _selected(logp, matches.byte().argmax(-1).view(token_ids.shape))


def logp(
    logits: Tensor,
    token_ids: Tensor,
    *,
    support: Tensor | None = None,
    scale: float = 1,
    softcap: float | None = None,
) -> Tensor:
    if support is None:
        return _selected(_scaled(logits, scale, softcap).log_softmax(-1), token_ids)
    logits = logits.gather(-1, support.clamp(min=0).long())
    return _over_support(_scaled(logits, scale, softcap), support, token_ids)


logp_train = logp


def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    mask: Tensor | None = None,
    support: Tensor | None = None,
    entropy: str = "off",
    scale: float = 1,
    softcap: float | None = None,
) -> list[Tensor]:
    if support is not None and entropy == "off":
        rows = functional.embedding(support.clamp(min=0), weight)
        logits = (rows @ hidden.unsqueeze(-1)).squeeze(-1)
        results = [_over_support(_scaled(logits, scale, softcap), support, token_ids)]
    else:
        logits = functional.linear(hidden, weight)
        if support is None:
            every = _scaled(logits, scale, softcap).log_softmax(-1)
            results = [_selected(every, token_ids)]
        else:
            every = _scaled(logits.detach(), scale, softcap).log_softmax(-1)
            results = [logp(logits, token_ids, support=support, scale=scale, softcap=softcap)]
        if entropy != "off":
            every = every if entropy == "on" else every.detach()
            results.append(-(every.exp() * every).sum(-1))
    if mask is None:
        return results
    return [x.where(mask if x.dim() == mask.dim() else mask.unsqueeze(-1), 0) for x in results]


linear_logp_train = linear_logp


def _padded(values: Tensor, length: int, filler: float) -> Tensor:
    missing = length - values.shape[-1]
    return functional.pad(values, (0, missing), value=filler) if missing else values


def sampling(
    logits: Tensor,
    *,
    temperature: float,
    top_k: int,
    top_p: float,
    min_p: float = 0,
    scale: float = 1,
    softcap: float | None = None,
    support: int = 0,
    top_n: int = 0,
) -> Tensor | list[Tensor]:
    def tempered(values: Tensor) -> Tensor:
        values = _scaled(values, scale, softcap)
        return values if temperature in (0, 1) else values / temperature

    vocab, top = logits.shape[-1], []
    if top_n:
        likeliest = logits.topk(min(top_n, vocab)).indices
        logps = tempered(logits).log_softmax(-1).gather(-1, likeliest)
        top = [_padded(likeliest, top_n, -1), _padded(logps, top_n, -torch.inf)]
    if temperature == 0:
        token = logits.argmax(-1)
        lists = [_padded(token[:, None], support, -1), *top] if support else top
        return [token, *lists] if lists else token

    ids = None
    if 0 < top_k < vocab:
        logits, ids = logits.topk(top_k, sorted=top_p < 1 or support > 0)
    elif top_p < 1:
        logits, ids = logits.sort(descending=True)
    elif support:
        logits, ids = logits.topk(min(support, vocab))
    probs = tempered(logits).softmax(-1)
    # A dropped token is marked by -1, since the probability of one that stays may round to 0.
    if top_p < 1:
        probs.masked_fill_(probs.cumsum(-1).sub_(probs) > top_p, -1)
    if min_p > 0:
        probs.masked_fill_(probs < min_p * probs.amax(-1, keepdim=True), -1)
    lists = top
    if support and ids is not None:
        probs = probs[:, :support]
        lists = [_padded(ids[:, :support].where(probs >= 0, -1), support, -1), *top]
    # The draw of torch.multinomial, without its passes to validate the probabilities.
    choice = probs.div_(torch.empty_like(probs).exponential_()).argmax(-1, keepdim=True)
    token = (choice if ids is None else ids.gather(-1, choice)).squeeze(-1)
    return [token, *lists] if lists else token


def linear_sampling(hidden: Tensor, weight: Tensor, **settings: Any) -> Tensor | list[Tensor]:
    return sampling(functional.linear(hidden, weight), **settings)
