"""Drop-ins with the signatures of TRL's and verl's log-probability helpers.

They stand for `trl.trainer.utils` of TRL 1.20, and for `verl.utils.torch_functional` and
`verl.utils.kernel.linear_cross_entropy` of verl 0.9.
Results are float32 whatever the logits' type. `chunk_size` is accepted and has no effect, as
nothing of the logits' size is made.
"""

import math

import torch
from torch import Tensor

from . import _C
from ._arguments import tensor
from ._linear import linear_logp
from ._score import selected_logp

__all__ = [
    "entropy_from_logits",
    "entropy_from_logits_with_chunking",
    "linear_cross_entropy",
    "logprobs_from_logits",
    "selective_log_softmax",
    "selective_log_softmax_and_entropy",
]


def selective_log_softmax(
    logits: Tensor, index: Tensor, temperature: float = 1.0, row_mask: Tensor | None = None
) -> Tensor:
    """TRL: log-probabilities of `index`, which is [...] or [..., K]; 0 where `row_mask` is 0."""
    if tensor("index", index).ndim == tensor("logits", logits).ndim:
        return _several_per_row(logits, index, temperature, row_mask)
    return selected_logp(logits, index, temperature=temperature, mask=row_mask)


def selective_log_softmax_and_entropy(
    logits: Tensor,
    index: Tensor,
    entropy_requires_grad: bool = True,
    temperature: float = 1.0,
    row_mask: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """TRL: the log-probability of one id per row and the row's entropy, in one read."""
    logp, entropy = selected_logp(
        logits, index, temperature=temperature, mask=row_mask, return_entropy=True
    )
    return logp, entropy if entropy_requires_grad else entropy.detach()


def entropy_from_logits(logits: Tensor, chunk_size: int = 128) -> Tensor:
    """TRL and verl: each row's entropy, in nats."""
    any_id = torch.zeros((), dtype=torch.int64, device=tensor("logits", logits).device)
    return selected_logp(logits, any_id.expand(logits.shape[:-1]), return_entropy=True)[1]


def entropy_from_logits_with_chunking(logits: Tensor, chunk_size: int = 2048) -> Tensor:
    """verl: each row's entropy, in nats."""
    return entropy_from_logits(logits)


def logprobs_from_logits(logits: Tensor, labels: Tensor, inplace_backward: bool = False) -> Tensor:
    """verl: log-probabilities of `labels`. It overwrites the logits only if asked to."""
    labels = _one_per_row("labels", labels, tensor("logits", logits))
    return selected_logp(logits, labels, inplace_backward=inplace_backward)


def linear_cross_entropy(
    hidden: Tensor,
    weight: Tensor,
    labels: Tensor,
    temperature: float | Tensor = 1.0,
    reduction: str = "none",
    dist_process_group: "torch.distributed.ProcessGroup | None" = None,
) -> tuple[Tensor, Tensor]:
    """verl: the log-probabilities (not their negative) and entropies of all tokens, flattened.

    `reduction` applies to the log-probabilities alone. With a group, each process holds an equal
    shard of the weight and, as in verl, gets only its own part of the hidden gradient.
    """
    reduce = {"none": None, "sum": torch.sum, "mean": torch.mean}
    if str(reduction).lower() not in reduce:
        raise ValueError(f'reduction must be "none", "sum" or "mean", got {reduction!r}')
    labels = _one_per_row("labels", labels, tensor("hidden", hidden))
    if isinstance(temperature, Tensor) and temperature.ndim > 0:
        temperature = _one_per_row("temperature", temperature, hidden)
    rank = 0 if dist_process_group is None else torch.distributed.get_rank(dist_process_group)
    logp, entropy = linear_logp(
        hidden,
        weight,
        labels,
        temperature=temperature,
        return_entropy=True,
        group=dist_process_group,
        vocab_start=rank * len(tensor("weight", weight)),
        reduce_hidden_grad=False,
    )
    chosen = reduce[reduction.lower()]
    return logp.flatten() if chosen is None else chosen(logp), entropy.flatten()


def _one_per_row(name: str, values: Tensor, matrix: Tensor) -> Tensor:
    """verl flattens its tensors, so only the count of values must match."""
    rows = matrix.shape[:-1]
    if tensor(name, values).numel() != math.prod(rows):
        raise ValueError(f"{name} must have shape {list(rows)}, got {list(values.shape)}")
    return values.reshape(rows)


def _several_per_row(
    logits: Tensor, index: Tensor, temperature: float, mask: Tensor | None
) -> Tensor:
    """TRL masks each id, and takes any number of them."""
    if index.shape[:-1] != logits.shape[:-1]:
        raise ValueError(
            f"index must have the logits' leading shape {list(logits.shape[:-1])}, "
            f"got {list(index.shape)}"
        )
    if index.shape[-1] == 0:
        return logits[..., :0].float()
    if mask is not None:
        index = index.masked_fill((mask == 0).expand_as(index), -100)
    parts = torch.split(index, _C.MAX_IDS, -1)
    return torch.cat([selected_logp(logits, ids, temperature=temperature) for ids in parts], -1)
