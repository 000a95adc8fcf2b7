"""Rollmark's kernels through its PyTorch ops."""

from .. import linear_logp, sample, selected_logp
from . import Kernel, function_for

_FUNCTIONS = {
    "logp": selected_logp,
    "logp_train": selected_logp,
    "linear_logp": linear_logp,
    "linear_logp_train": linear_logp,
    "sampling": lambda logits, seeds, **settings: sample(logits, seed=seeds, offset=0, **settings),
}


def load(workload: str) -> Kernel:
    return Kernel(function_for(workload, _FUNCTIONS), backend=None)
