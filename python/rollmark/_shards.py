"""Log-probabilities over a vocabulary that is split among processes."""

import math

import torch
import torch.distributed as dist
from torch import Tensor

from ._arguments import LogpOptions, wrong_type
from ._outputs import Outputs


def name_of(group: object) -> str:
    """An op's schema has no type for a process group, so it travels by name."""
    if not (dist.is_available() and isinstance(group, dist.ProcessGroup)):
        raise wrong_type("group", "a torch.distributed.ProcessGroup", group)
    return group.group_name


def process_group(name: str) -> "dist.ProcessGroup":
    return dist.distributed_c10d._resolve_process_group(name)  # type: ignore[attr-defined, arg-type]


def merge_across(
    group: str,
    own: Outputs,
    columns: int,
    token_ids: Tensor,
    options: LogpOptions,
    complement: Tensor | None = None,
) -> Outputs:
    """The whole vocabulary's outputs, from those of this shard, which has `columns` columns.

    The one collective moves four floats per row, and the range of ids that each shard holds. Every
    process then does the same arithmetic on the same numbers, and so gets the same bits.
    `complement`, of LinearCache in rollmark/linear.h, is a fifth float, and is merged in place.
    """
    *_, vocab_size, vocab_start, _ = options
    start = vocab_start or 0
    end = min(start + columns, vocab_size or 2**63 - 1)
    bounds = own.summary.new_zeros(2, dtype=torch.int64)
    if start < end:
        bounds[0].fill_(start)
        bounds[1].fill_(end)
    header = bounds.view(torch.float32)
    rows = (
        own.summary if complement is None else torch.cat([own.summary, complement[..., None]], -1)
    )
    message = torch.cat([header, rows.flatten()])

    peers = process_group(group)
    messages = message.new_empty((peers.size(), len(message)))
    dist.all_gather(list(messages.unbind()), message, group=peers)
    headers, summaries = messages.tensor_split([len(header)], 1)
    fit = _cover_once(headers.flatten().view(torch.int64).view(-1, 2), vocab_size)
    whole = _merge(
        summaries.reshape(len(summaries), *rows.shape), fit, token_ids, options, complement
    )
    return whole._replace(entropy=None) if own.entropy is None else whole


def _cover_once(bounds: Tensor, vocab_size: int | None) -> Tensor:
    """Whether these [start, end) pairs leave no gap and do not overlap. An empty one is [0, 0).

    The answer stays on the device, since reading it would wait for the collective.
    """
    starts, ends = bounds.sort(0).values.unbind(1)
    fit = (starts[0] == 0) & (starts[1:] == ends[:-1]).all()
    return fit if vocab_size is None else fit & (ends[-1] == vocab_size)


def _merge(
    summaries: Tensor,
    fit: Tensor,
    token_ids: Tensor,
    options: LogpOptions,
    complement: Tensor | None,
) -> Outputs:
    """Merges [shard, ..., 4] summaries; RowSummary in rollmark/logp.h defines their fields."""
    mask, temperatures, scalar, ignore_index, *_, scale = options
    if temperatures is None:
        divisor: float | Tensor = (scalar or 1) / scale
    else:
        divisor = temperatures.double().masked_fill(temperatures.float() == 0, 1) / scale
    maxima, sums, weighteds, selecteds, *complements = summaries.double().unbind(-1)

    largest = maxima.amax(0)
    # A shard of nothing but padding or -inf has a sum of 0, and adds nothing.
    drop = ((maxima - largest) / divisor).masked_fill(sums == 0, 0)
    factor = drop.exp()
    total = (factor * sums).sum(0)
    weighted = (factor * (weighteds + drop * sums)).sum(0)
    if complement is not None:
        complement.copy_((factor * sums * complements[0]).sum(0) / total)
    # Shards that do not fit spoil every row's sum, wherever its id lies.
    spoilt = selecteds.isnan().all(0) | ~fit
    selected = selecteds.nansum(0).masked_fill(spoilt, math.nan)

    log_total = total.log()
    logp = (selected - largest) / divisor - log_total
    entropy = (log_total - weighted / total).masked_fill(spoilt, math.nan)
    skipped = token_ids.long() == ignore_index
    if mask is not None:
        skipped |= mask == 0
    return Outputs(
        logp=logp.masked_fill(skipped, 0).float().contiguous(),
        entropy=entropy.masked_fill(skipped, 0).float().contiguous(),
        summary=torch.stack((largest, total, weighted, selected), -1).float().contiguous(),
    )
