"""When `inplace_backward` may write the gradient over the logits.

PyTorch's version counters would turn some overwrites into errors, and miss others: a compiled
graph saves its outputs under counters of their own. So this looks at who else holds the memory.
"""

import torch
from torch import Tensor


def hooks_are_saving() -> bool:
    """Under checkpointing or offloading, saved tensors go to hooks and cannot be counted."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def is_checkpointing() -> bool:
    """Whether the hooks that take saved tensors are those of `torch.utils.checkpoint`."""
    _, unpack = torch._C._autograd._top_saved_tensors_default_hooks(True) or (None, None)
    return getattr(unpack, "__module__", None) == "torch.utils.checkpoint"


def can_overwrite(logits: Tensor) -> bool:
    """Called in a plain backward pass."""
    # A graph that is kept for another pass needs the logits again.
    if torch._C._autograd._get_current_graph_task_keep_graph():
        return False
    return not _may_overlap(logits) and _is_spare(logits)


def _may_overlap(logits: Tensor) -> bool:
    """Whether two elements might share an address, as in an expanded or unfolded view."""
    extent = 1
    for stride, size in sorted(zip(logits.stride(), logits.shape, strict=True)):
        if size > 1 and stride < extent:
            return True
        extent += stride * (size - 1)
    return False


def _is_spare(logits: Tensor) -> bool:
    """Whether the logits are an intermediate result that no other op has saved.

    An op that saves an input holds that tensor, and one that saves an output holds another tensor
    on the same storage. Either lets go once its own backward has run.
    """
    holders = [logits] if logits._base is None else [logits, logits._base]
    if holders[-1].is_leaf:
        return False
    # Each count includes one for its Python object. This op holds the logits, and they their base.
    storage = logits.untyped_storage()
    return (
        all(each._use_count() <= 2 for each in holders)
        and torch._C._storage_Use_Count(storage._cdata) <= len(holders) + 1
    )
