from typing import Any

import torch
from torch import Tensor

from rollmark import ModelProfile, Workload

_BASE = 10000


class Rope(Workload):
    name = "rope"
    title = "RoPE"
    constants = ("cos", "sin")

    def absent_from(self, model: ModelProfile) -> str | None:
        if not (model.num_q_heads and model.num_kv_heads and model.head_dim):
            return f"{model.name} has no attention."
        if model.head_dim % 2:
            return f"{model.name} has an odd head size, which cannot be rotated by halves."
        return None

    def inputs(self, model: Any, batch: int, seq_len: int) -> tuple[Tensor, ...]:
        q = torch.randn(batch, model.num_q_heads, seq_len, model.head_dim)
        k = torch.randn(batch, model.num_kv_heads, seq_len, model.head_dim)
        # Position 0 would turn nothing. Both halves are alike, as transformers lays them out.
        positions = torch.arange(1, seq_len + 1, dtype=torch.float32)
        exponents = torch.arange(0, model.head_dim, 2, dtype=torch.float32) / model.head_dim
        angles = positions.outer(_BASE**-exponents).repeat(1, 1, 2)
        return q, k, angles.cos().to(q.dtype), angles.sin().to(q.dtype)

    def reference(self, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        def rotate(x: Tensor) -> Tensor:
            first, second = x.chunk(2, dim=-1)
            return x * cos + torch.cat((-second, first), dim=-1) * sin

        return rotate(q), rotate(k)
