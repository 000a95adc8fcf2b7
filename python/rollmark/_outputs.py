"""The (logp, entropy, summary) that both log-probability ops give."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _shards
from ._library import empty_per_row

Outputs = tuple[Any, Any, Any]
"""None stands for one that was not asked for."""


def allocate_outputs(matrix: Tensor, with_entropy: bool, with_summary: bool) -> Outputs:
    logp = empty_per_row(matrix)
    return (
        logp,
        torch.empty_like(logp) if with_entropy else None,
        logp.new_empty((*logp.shape, 4)) if with_summary else None,
    )


def compute_outputs(
    run: Callable[[Outputs], None],
    matrix: Tensor,
    token_ids: Tensor,
    with_entropy: bool,
    with_summary: bool,
    group: str | None,
    options: Any,
) -> Outputs:
    """Has `run` fill them for the rows of `matrix`, and merges those of the group's shards."""
    outputs = allocate_outputs(matrix, with_entropy, with_summary or group is not None)
    run(outputs)
    if group is None:
        return outputs
    logp, entropy, summary = _shards.merge_across(group, outputs[2], token_ids, options)
    return logp, entropy if with_entropy else None, summary if with_summary else None


def with_placeholders(outputs: Outputs) -> tuple[Tensor, ...]:
    """An op's outputs are always tensors: one that was not asked for is empty."""
    return tuple(outputs[0].new_empty(0) if output is None else output for output in outputs)
