"""What the forward pass of `linear_score` keeps, so that the backward need not repeat its work."""

import bisect
import math
import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _C
from ._allocation import per_row
from ._head import Head
from ._overwriting import hooks_are_saving

# Integers, since a hook that compresses saved activations would take floats for its business.
_RAW = torch.int32
_STEP = 64  # A whole cache grows by the same bytes with each so many tokens.

ALL = 2**62
"""What `cache_bytes="all"` stands for."""

_WAITING: "weakref.WeakValueDictionary[torch.device, torch.UntypedStorage]" = (
    weakref.WeakValueDictionary()
)
"""Each device's latest cache of exponentials, for as long as a graph holds it."""


class Training(NamedTuple):
    """LinearTraining in rollmark/linear.h."""

    hidden: bool
    weight: bool
    bias: bool
    cache_bytes: int | None
    workspace_bytes: int | None
    can_lend: bool


class Cache(NamedTuple):
    """LinearCache in rollmark/linear.h. A tensor that is not in use is None, or empty."""

    complement: Tensor | None = None
    exponentials: Tensor | None = None
    sums: Tensor | None = None
    """The memory of a frozen head, in place of `exponentials`."""
    lent: Tensor | None = None
    """Becomes the weight's gradient."""


def allocate_cache(head: Head, training: Training, with_complement: bool) -> Cache:
    """In eager mode `training.can_lend` is set. Else the number of tokens may be a symbol."""
    hidden, weight, _ = head
    empty, rows, strides = per_row(hidden)
    complement = empty(rows, strides, torch.float32) if with_complement else None
    if not (training.hidden or training.weight or training.bias):
        return Cache(complement)
    if training.can_lend:
        size, lends, frozen = _eager_plan(head, training)
        if size == 0:
            return Cache(complement)
    elif _may_cache(hidden, weight):
        size, lends, frozen = _traced_plan(hidden, weight, training)
    else:
        return Cache(complement)
    try:
        memory = empty((size // _RAW.itemsize,), (1,), _RAW)
        lent = empty((weight.numel() // 2,), (1,), _RAW) if lends else None
    except torch.OutOfMemoryError as error:
        total = size + (weight.numel() * weight.element_size() if lends else 0)
        raise torch.OutOfMemoryError(
            f"linear_score has no room for a cache of {total / 2**20:,.0f} MiB: "
            f"lower cache_bytes, which may be 0. {error}"
        ) from None
    if frozen:
        return Cache(complement, sums=memory)
    if training.can_lend:
        _WAITING[hidden.device] = memory.untyped_storage()
    return Cache(complement, exponentials=memory, lent=lent)


def _eager_plan(head: Head, training: Training) -> tuple[int, bool, bool]:
    whole_words = head.weight.numel() % 2 == 0
    size, lends, frozen = _C.plan_linear_cache(head, training._replace(can_lend=whole_words))
    # One cache is free, since its backward pass would take as much. A loss that is summed over many
    # calls would hold one for each. Checkpointing holds none, and its two runs must save alike.
    is_extra = head.hidden.device in _WAITING and not hooks_are_saving()
    if training.cache_bytes is None and is_extra and not frozen:
        return 0, False, False
    return size, lends, frozen


def _may_cache(hidden: Tensor, weight: Tensor) -> bool:
    """Whether `_traced_plan` applies. The op itself will name a shape that is wrong."""
    # A fake tensor may name a GPU that is not there, and ROCm calls its own "cuda".
    on_nvidia = hidden.is_cuda and torch.version.hip is None and torch.cuda.is_available()
    well_formed = hidden.dim() > 0 and weight.dim() == 2 and weight.numel() > 0
    return on_nvidia and well_formed and hidden.dtype == weight.dtype == torch.bfloat16


def _traced_plan(hidden: Tensor, weight: Tensor, training: Training) -> tuple[Any, bool, bool]:
    """As `_eager_plan`, with no guard on the number of tokens.

    A graph's ops may not hand one's memory on as another's result, so nothing is lent.
    """
    vocab, size = map(int, weight.shape)
    limit, workspace = training.cache_bytes, training.workspace_bytes
    training = training._replace(workspace_bytes=None if workspace is None else int(workspace))

    def plan(steps: int, cache_bytes: int | None) -> tuple[int, bool, bool]:
        asked = training._replace(cache_bytes=cache_bytes)
        return _C.plan_dense_linear_cache(hidden.device.index, steps * _STEP, vocab, size, asked)

    (one, _, frozen), (two, _, _) = plan(1, ALL), plan(2, ALL)
    steps = math.prod(hidden.shape[:-1]) // _STEP + 1
    whole = one + (two - one) * (steps - 1)
    if limit is not None:
        return torch.sym_min(whole, limit), False, frozen
    if frozen:
        return whole, False, True
    # With no loan the default is all or nothing, by the number of tokens.
    most = bisect.bisect(range(1, 1024), False, key=lambda count: plan(count, None)[0] == 0)
    return whole * torch.sym_min(most // steps, 1), False, False
