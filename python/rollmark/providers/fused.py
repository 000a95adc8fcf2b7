"""Rollmark's kernels through its PyTorch ops."""

from typing import Any

import rollmark

from . import Kernel, function_for


def load(workload: str) -> Kernel:
    def linear_logp(*tensors: Any, entropy: str = "off", **settings: Any) -> Any:
        if entropy == "off":
            return rollmark.linear_logp(*tensors, **settings)
        logp, entropies = rollmark.linear_logp(*tensors, return_entropy=True, **settings)
        return logp, entropies if entropy == "on" else entropies.detach()

    def sampling(*tensors: Any, support: int = 0, **settings: Any) -> Any:
        *operands, seeds = tensors
        sampler: Any = rollmark.sample if workload == "sampling" else rollmark.linear_sample
        drawn = sampler(*operands, seed=seeds, offset=0, max_support=support, **settings)
        return [output for output in drawn if output is not None]

    functions = {
        "logp": rollmark.selected_logp,
        "logp_train": rollmark.selected_logp,
        "linear_logp": linear_logp,
        "linear_logp_train": linear_logp,
        "sampling": sampling,
        "linear_sampling": sampling,
    }
    return Kernel(function_for(workload, functions), backend=None)
