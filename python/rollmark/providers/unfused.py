"""The two steps that `linear_sample` joins: PyTorch's product, and then Rollmark's `sample`."""

from typing import Any

from torch import Tensor
from torch.nn import functional

import rollmark

from . import Kernel, Scratch, function_for

WORKLOADS = {"linear-sampling": Scratch(logits=1)}


def load(workload: str) -> Kernel:
    def linear_sampling(
        hidden: Tensor, weight: Tensor, *, support: int = 0, **settings: Any
    ) -> list[Tensor]:
        drawn = rollmark.sample(functional.linear(hidden, weight), max_support=support, **settings)
        lists = (getattr(drawn, name, None) for name in ("support", "top_tokens", "top_logp"))
        return [drawn.token, *(each for each in lists if each is not None)]

    function = function_for(workload, {"linear_sampling": linear_sampling})
    return Kernel(function, "pytorch-then-rollmark")
