"""What the ops that start from hidden states share: their operands and their workspace."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from . import _C
from ._arguments import integer, local_tensor, tensor
from ._dtensor import gathered
from ._library import is_plain


class Head(NamedTuple):
    """LinearInputs in rollmark/linear.h."""

    hidden: Tensor
    weight: Tensor
    bias: Tensor | None


def operands(op: str, hidden: object, weight: object, bias: object) -> Head:
    """A caller's head, cast as autocast asks. A weight or bias that is a DTensor is gathered."""
    return Head(
        autocast(op, "hidden", local_tensor("hidden", hidden)),
        gathered(autocast(op, "weight", tensor("weight", weight))),
        None if bias is None else gathered(tensor("bias", bias)),
    )


def readable(*inputs: Tensor | None) -> Head:
    """A parameter that is mapped from a checkpoint file may start in the middle of an element."""
    return Head._make(
        each.clone() if each is not None and each.data_ptr() % each.element_size() else each
        for each in inputs
    )


def reserver(hidden: Tensor, limit: int | None) -> Callable[[int], Tensor]:
    """Makes the workspace, once the library has said how much it would like."""
    return lambda wanted: hidden.new_empty(min(wanted, limit or wanted), dtype=torch.bool)


def workspace_limit(workspace_bytes: object) -> int | None:
    if workspace_bytes is None:
        return None
    limit = integer("workspace_bytes", workspace_bytes)
    if limit <= 0:
        raise ValueError(f"workspace_bytes must be above 0, got {limit}")
    return limit


def autocast(op: str, name: str, operand: Tensor) -> Tensor:
    """The operand as autocast would give it to `F.linear`."""
    kind = operand.device.type
    if kind == "meta" or not torch.is_autocast_enabled(kind):
        return operand
    if not operand.is_floating_point() or operand.dtype == torch.float64:
        return operand
    if is_plain(operand):
        _C.check_storage(op, name, operand)  # PyTorch's cast would crash.
    return operand.to(torch.get_autocast_dtype(kind))
