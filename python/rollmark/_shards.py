"""Log-probabilities over a vocabulary that is split among processes."""

import math

import torch
import torch.distributed as dist
from torch import Tensor

from ._arguments import LogpOptions, wrong_type


def name_of(group: object) -> str:
    """An op's schema has no type for a process group, so it travels by name."""
    if not (dist.is_available() and isinstance(group, dist.ProcessGroup)):
        raise wrong_type("group", "a torch.distributed.ProcessGroup", group)
    return group.group_name


def process_group(name: str) -> "dist.ProcessGroup":
    return dist.distributed_c10d._resolve_process_group(name)  # type: ignore[attr-defined, arg-type]


def merge_across(
    group: str, summary: Tensor, token_ids: Tensor, options: LogpOptions
) -> tuple[Tensor, Tensor, Tensor]:
    """The whole vocabulary's (logp, entropy, summary), from this shard's summary.

    The one collective moves four floats per row. Every process then does the same arithmetic on
    the same numbers, and so gets the same bits.
    """
    peers = process_group(group)
    shards = summary.new_empty((peers.size(), *summary.shape))
    dist.all_gather(list(shards.unbind()), summary, group=peers)
    return merge(shards, token_ids, options)


def merge(shards: Tensor, token_ids: Tensor, options: LogpOptions) -> tuple[Tensor, Tensor, Tensor]:
    """Merges [shard, ..., 4] summaries; RowSummary in rollmark/logp.h defines their fields."""
    mask, temperatures, scalar, ignore_index, *_ = options
    temperature = scalar if temperatures is None else temperatures
    maxima, sums, weighteds, selecteds = shards.double().unbind(-1)

    largest = maxima.amax(0)
    # A shard of nothing but padding or -inf has a sum of 0, and adds nothing.
    drop = ((maxima - largest) / temperature).masked_fill(sums == 0, 0)
    scale = drop.exp()
    total = (scale * sums).sum(0)
    weighted = (scale * (weighteds + drop * sums)).sum(0)
    # An id that no shard holds, or that shards with a wrong vocab_start both claim, gives NaN.
    unclaimed = selecteds.isnan().logical_not().sum(0) != 1
    selected = selecteds.nansum(0).masked_fill(unclaimed, math.nan)

    log_total = total.log()
    logp = (selected - largest) / temperature - log_total
    entropy = (log_total - weighted / total).masked_fill(unclaimed, math.nan)
    skipped = token_ids.long() == ignore_index
    if mask is not None:
        skipped |= mask == 0
    return (
        logp.masked_fill(skipped, 0).float().contiguous(),
        entropy.masked_fill(skipped, 0).float().contiguous(),
        torch.stack((largest, total, weighted, selected), -1).float().contiguous(),
    )
