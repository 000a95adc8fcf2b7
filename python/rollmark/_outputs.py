"""The outputs that both log-probability ops give, and their part in the ops' gradients."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _C
from ._allocation import per_row
from ._library import returns


class Outputs(NamedTuple):
    """LogpOutputs in rollmark/logp.h. None stands for one that was not asked for."""

    logp: Tensor
    entropy: Any
    summary: Any


class Upstream(NamedTuple):
    """LogpUpstream in rollmark/logp.h: the loss's gradient by each output that has one."""

    logp: Tensor | None
    entropy: Tensor | None


OUTPUTS_SCHEMA = returns(Outputs._fields)
UPSTREAM_SCHEMA = ", ".join(f"Tensor? grad_{name}" for name in Upstream._fields)


def allocate_outputs(matrix: Tensor, with_entropy: bool, with_summary: bool = True) -> Outputs:
    empty, size, stride = per_row(matrix)
    logp = empty(size, stride, torch.float32)
    return Outputs(
        logp,
        empty(size, stride, torch.float32) if with_entropy else None,
        logp.new_empty((*logp.shape, _C.SUMMARY_FLOATS)) if with_summary else None,
    )


def with_placeholders(outputs: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """An op's outputs are always tensors: one that was not asked for is empty."""
    return tuple(outputs[0].new_empty(0) if output is None else output for output in outputs)


def mark_outputs(
    ctx: Any, outputs: Outputs, with_entropy: bool, others: tuple[Tensor, ...] = ()
) -> None:
    """Tells autograd which outputs have a gradient, and to pass None for one that is not used."""
    ctx.mark_non_differentiable(
        outputs.summary, *others, *(() if with_entropy else (outputs.entropy,))
    )
    ctx.set_materialize_grads(False)
    ctx.with_entropy = with_entropy


def split_upstream(arguments: tuple[Any, ...]) -> tuple[Upstream, tuple[Any, ...]]:
    """Those of a backward op's arguments that UPSTREAM_SCHEMA names, and those after them."""
    count = len(Upstream._fields)
    return Upstream(*arguments[:count]), arguments[count:]


def upstream_of(ctx: Any, by_outputs: tuple[Any, ...]) -> Upstream:
    gradients = Outputs(*by_outputs)
    return Upstream(gradients.logp, gradients.entropy if ctx.with_entropy else None)
