"""What the forward pass of `linear_score` keeps, so that the backward need not repeat its work."""

import functools
import math
import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _C
from ._allocation import per_row
from ._head import Head
from ._overwriting import hooks_are_saving, is_checkpointing

# Integers, since a hook that compresses saved activations would take floats for its business.
_RAW = torch.int32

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


class Cache(NamedTuple):
    """LinearCache in rollmark/linear.h. A tensor that is not in use is None, or empty."""

    complement: Tensor | None = None
    exponentials: Tensor | None = None
    sums: Tensor | None = None
    """The memory of a frozen head, in place of `exponentials`."""
    lent: Tensor | None = None
    """Becomes the weight's gradient."""


class _Plan(NamedTuple):
    """LinearCachePlan in rollmark/linear.h."""

    bytes: Any = 0
    lends: bool = False
    frozen: bool = False


def allocate_cache(head: Head, training: Training, eager: bool, with_complement: bool) -> Cache:
    """Unless the call is `eager`, the number of tokens may be a symbol."""
    hidden, weight, _ = head
    empty, rows, strides = per_row(hidden)
    complement = empty(rows, strides, torch.float32) if with_complement else None
    if not (training.hidden or training.weight or training.bias):
        return Cache(complement)
    plan = _eager_plan(head, training) if eager else _traced_plan(head, training)
    if plan is None:
        return Cache(complement)
    loan = weight.nbytes if plan.lends else 0
    try:
        memory = empty((plan.bytes // _RAW.itemsize,), (1,), _RAW)
        lent = empty((loan // _RAW.itemsize,), (1,), _RAW) if plan.lends else None
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            f"linear_score has no room for a cache of {(plan.bytes + loan) / 2**20:,.0f} MiB: "
            f"lower cache_bytes, which may be 0. {error}"
        ) from None
    if plan.frozen:
        return Cache(complement, sums=memory)
    if eager and not hooks_are_saving():
        _WAITING[hidden.device] = memory.untyped_storage()
    return Cache(complement, exponentials=memory, lent=lent)


def _eager_plan(head: Head, training: Training) -> _Plan | None:
    can_lend = head.weight.numel() % 2 == 0  # The loan is made in words of two values.
    plan = _Plan(*_C.plan_linear_cache(head, training, can_lend))
    if plan.bytes == 0:
        return None
    return plan if plan.frozen or training.cache_bytes is not None or _is_free(head) else None


def _is_free(head: Head) -> bool:
    """Whether exponentials cost no more than the backward pass would take without them."""
    # Checkpointing holds none, and its two runs must save alike. Any other hook may copy them to
    # the host, which takes far longer than the product that they save.
    if hooks_are_saving():
        return is_checkpointing()
    # A loss that is summed over many calls would hold a cache for each.
    return head.hidden.device not in _WAITING


_growth = functools.lru_cache(_C.linear_cache_growth)


def _traced_plan(head: Head, training: Training) -> _Plan | None:
    """As `_eager_plan`, with no guard on the number of tokens.

    A graph's ops may not hand one's memory on as another's result, so nothing is lent.
    """
    if not _may_cache(head):
        return None
    limit, workspace = training.cache_bytes, training.workspace_bytes
    asked = training._replace(cache_bytes=None, workspace_bytes=workspace and int(workspace))
    fixed_bytes, token_bytes, default_tokens, frozen = _growth(
        head.hidden.device.index, *map(int, head.weight.shape), asked
    )
    if token_bytes == 0:
        return None
    tokens = math.prod(head.hidden.shape[:-1])
    if limit is not None:
        return _Plan(torch.sym_min(fixed_bytes + tokens * token_bytes, limit), frozen=frozen)
    # 1 or 0. A comparison would be a guard, and so would a size that may be 0.
    fits = torch.sym_min((default_tokens + 1) // (tokens + 1), 1)
    return _Plan(fixed_bytes + fits * tokens * token_bytes, frozen=frozen)


def _may_cache(head: Head) -> bool:
    """Whether `_growth` applies. The op itself will name a shape that is wrong."""
    hidden, weight, _ = head
    # A fake tensor may name a GPU that is not there, and ROCm calls its own "cuda".
    on_nvidia = hidden.is_cuda and torch.version.hip is None and torch.cuda.is_available()
    well_formed = hidden.dim() > 0 and weight.dim() == 2 and weight.numel() > 0
    return on_nvidia and well_formed and hidden.dtype == weight.dtype == torch.bfloat16
