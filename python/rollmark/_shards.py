"""Scores over a vocabulary that is split among processes."""

import math

import torch
import torch.distributed as dist
from torch import Tensor

from ._arguments import LogpOptions, wrong_type
from ._outputs import Saved, Scores

_SUMMARY = ("max", "sum", "weighted", "selected")  # RowSummary in rollmark/logp.h.


def name_of(group: object) -> str:
    """An op's schema has no type for a process group, so it travels by name."""
    if not (dist.is_available() and isinstance(group, dist.ProcessGroup)):
        raise wrong_type("group", "a torch.distributed.ProcessGroup", group)
    return group.group_name


def process_group(name: str) -> "dist.ProcessGroup":
    return dist.distributed_c10d._resolve_process_group(name)  # type: ignore[attr-defined, arg-type]


class Shards:
    """Shards in rollmark/logp.h: turns one call's outputs, in place, into the whole vocabulary's.

    Every process does the same arithmetic on the same numbers, and so gets the same bits. Nothing
    is read on the host, which would wait for the collectives.
    """

    def __init__(
        self,
        group: str,
        columns: int,
        token_ids: Tensor,
        options: LogpOptions,
        scores: Scores,
        saved: Saved,
        complement: Tensor | None = None,
    ) -> None:
        """`columns` is this shard's width. `complement` is that of the head's cache."""
        self._peers = process_group(group)
        self._columns, self._token_ids = columns, token_ids
        self._scores, self._saved, self._complement = scores, saved, complement
        self._mask, _, self._temperatures, self._temperature, self._ignore_index = options[:5]
        _, self._vocab_size, vocab_start, self._scale = options[5:]
        self._start = vocab_start or 0

    def sum_gathered(self) -> None:
        gathered = self._saved.gathered
        bounds, _ = self._exchange(gathered.new_empty(0))
        dist.all_reduce(gathered, group=self._peers)
        gathered.masked_fill_(~self._cover_once(bounds), math.nan)

    def merge_summary(self) -> None:
        scores, summary = self._scores, self._saved.summary
        bounds, parts = self._exchange_rows()
        maxima, sums, weighteds, selecteds = (parts[name].double() for name in _SUMMARY)
        divisor = self._divisor()

        largest = maxima.amax(0)
        # A shard of nothing but padding or -inf has a sum of 0, and adds nothing.
        drop = ((maxima - largest) / divisor).masked_fill(sums == 0, 0)
        factor = drop.exp()
        total = (factor * sums).sum(0)
        weighted = (factor * (weighteds + drop * sums)).sum(0)
        shares = factor * sums / total
        # Shards that do not fit spoil every row's sum, wherever its id lies.
        misfit = ~self._cover_once(bounds)
        spoilt = selecteds.isnan().all(0) | misfit
        selected = selecteds.nansum(0).masked_fill(spoilt, math.nan)
        summary.copy_(torch.stack((largest, total, weighted, selected), -1))
        if self._complement is not None:
            self._complement.copy_((shares * parts["complement"]).sum(0))

        skipped = self._skipped(largest.ndim)

        def write(output: Tensor, value: Tensor, invalid: Tensor) -> None:
            output.copy_(value.masked_fill(invalid, math.nan).masked_fill(skipped, 0))

        log_total = total.log()
        starts, ends = bounds.view(-1, *[1] * largest.ndim, 2).unbind(-1)
        if self._saved.gathered is None:
            write(scores.logp, (selected - largest) / divisor - log_total, spoilt)
        if scores.entropy is not None:
            write(scores.entropy, log_total - weighted / total, spoilt)
        if scores.logsumexp is not None:
            write(scores.logsumexp, largest / divisor + log_total, spoilt)
        if scores.log_sum_sq_probs is not None:
            squares = (shares**2 * parts["log_sum_sq_probs"].exp()).masked_fill(sums == 0, 0)
            write(scores.log_sum_sq_probs, squares.sum(0).log(), misfit | ~(total > 0))
        if scores.mean_logit is not None:
            widths = ends - starts
            totals = (parts["mean_logit"].double() * widths).masked_fill(widths == 0, 0)
            write(scores.mean_logit, totals.sum(0) / widths.sum(), misfit)
        if scores.top_token is not None:
            tops = parts["top_token"].view(torch.int32) + starts
            tops.masked_fill_((maxima < largest) | (sums == 0), 2**63 - 1)
            scores.top_token.copy_(tops.amin(0).masked_fill(skipped | misfit | ~(total > 0), -1))

    def _exchange_rows(self) -> tuple[Tensor, dict[str, Tensor]]:
        """The shards' bounds, and a [shard, ...] tensor for each value of a row that is merged."""
        scores = self._scores
        own = dict(zip(_SUMMARY, self._saved.summary.unbind(-1), strict=True))
        own["complement"] = self._complement
        own["log_sum_sq_probs"], own["mean_logit"] = scores.log_sum_sq_probs, scores.mean_logit
        if scores.top_token is not None:
            own["top_token"] = (scores.top_token - self._start).int().view(torch.float32)
        own = {name: values for name, values in own.items() if values is not None}
        bounds, everyones = self._exchange(torch.stack(list(own.values())))
        return bounds, dict(zip(own, everyones.unbind(1), strict=True))

    def _exchange(self, floats: Tensor) -> tuple[Tensor, Tensor]:
        """Each shard's [start, end) and its `floats`, in one collective. An empty one is [0, 0)."""
        end = min(self._start + self._columns, self._vocab_size or 2**63 - 1)
        bounds = floats.new_zeros(2, dtype=torch.int64)
        if self._start < end:
            bounds[0].fill_(self._start)
            bounds[1].fill_(end)
        header = bounds.view(torch.float32)
        message = torch.cat([header, floats.flatten()])
        count = self._peers.size()
        messages = message.new_empty((count, len(message)))
        dist.all_gather(list(messages.unbind()), message, group=self._peers)
        headers, rest = messages.tensor_split([len(header)], 1)
        return headers.flatten().view(torch.int64).view(-1, 2), rest.reshape(count, *floats.shape)

    def _cover_once(self, bounds: Tensor) -> Tensor:
        """Whether the shards leave no gap and do not overlap."""
        starts, ends = bounds.sort(0).values.unbind(1)
        fit = (starts[0] == 0) & (starts[1:] == ends[:-1]).all()
        return fit if self._vocab_size is None else fit & (ends[-1] == self._vocab_size)

    def _divisor(self) -> float | Tensor:
        temperatures = self._temperatures
        if temperatures is None:
            return (self._temperature or 1) / self._scale
        return temperatures.double().masked_fill(temperatures.float() == 0, 1) / self._scale

    def _skipped(self, row_dims: int) -> Tensor:
        skipped = self._token_ids.long() == self._ignore_index
        if skipped.ndim > row_dims:
            skipped = skipped.all(-1)
        return skipped if self._mask is None else skipped | (self._mask == 0)
