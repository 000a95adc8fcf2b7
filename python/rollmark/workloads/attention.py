from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from rollmark import ModelProfile, Workload

_LONGEST_CONTEXT = 4096


class Attention(Workload):
    name = "attention"
    title = "Attention"
    description = "One decode step."
    decode = True
    train = False

    def absent_from(self, model: ModelProfile) -> str | None:
        return None if all(self.sizes(model).values()) else f"{model.name} has no attention."

    def sizes(self, model: Any) -> dict[str, int]:
        return {
            "q_heads": model.num_q_heads,
            "kv_heads": model.num_kv_heads,
            "head_dim": model.head_dim,
            "context": min(model.context_length or _LONGEST_CONTEXT, _LONGEST_CONTEXT),
        }

    def inputs(self, model: ModelProfile, batch: int, seq_len: int) -> tuple[Tensor, ...]:
        q_heads, kv_heads, head_dim, context = self.sizes(model).values()
        cache = batch, kv_heads, context, head_dim
        return torch.randn(batch, q_heads, 1, head_dim), torch.randn(cache), torch.randn(cache)

    def reference(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if q.element_size() == 2:
            return scaled_dot_product_attention(q, k, v, enable_gqa=True)
        # No fused kernel for wider types takes grouped heads, so each group goes in as the
        # queries of one head.
        grouped = q.view(k.shape[0], k.shape[1], -1, k.shape[3])
        return scaled_dot_product_attention(grouped, k, v).reshape(q.shape)
