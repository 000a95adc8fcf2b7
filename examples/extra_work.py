"""A provider with a slowdown that can be dialled in, for trying out `rollmark compare`.

It runs the fused kernel, and then runs it again on EXTRA_WORK (a share, default 0) of the rows:

    EXTRA_WORK=0.1 rollmark run --workloads logp-fused --provider examples/extra_work.py:logp

The second launch has a cost of its own, so the smallest cases slow down by more than that share.
"""

import os

import torch

import rollmark

EXTRA_WORK = float(os.environ.get("EXTRA_WORK", "0"))


def logp(logits: torch.Tensor, token_ids: torch.Tensor) -> torch.Tensor:
    result = rollmark.selected_logp(logits, token_ids)
    if rows := round(EXTRA_WORK * token_ids.numel()):
        # The first rows were read longest ago, so they are the least likely to be in the cache.
        rollmark.selected_logp(logits.flatten(0, -2)[:rows], token_ids.flatten()[:rows])
    return result
