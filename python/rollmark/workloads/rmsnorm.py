import torch
from torch import Tensor

from rollmark import ModelProfile, Workload


class RmsNorm(Workload):
    name = "rmsnorm"
    title = "RMSNorm"

    def inputs(self, model: ModelProfile, batch: int, seq_len: int) -> tuple[Tensor, Tensor, float]:
        # Far from a mean square of 1, which would pass without being normalised.
        x = torch.empty(batch, seq_len, model.hidden_size).normal_(0.5, 3)
        return x, torch.empty(model.hidden_size).normal_(1, 0.25), 1e-6

    def reference(self, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        return torch.nn.functional.rms_norm(x, [x.shape[-1]], weight, eps)
