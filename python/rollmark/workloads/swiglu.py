import torch
from torch import Tensor

from rollmark import ModelProfile, Workload


class SwiGlu(Workload):
    name = "swiglu"
    title = "SwiGLU"

    def absent_from(self, model: ModelProfile) -> str | None:
        if self.sizes(model)["intermediate"]:
            return None
        return f"{model.name} has no MLP, so it has no intermediate size."

    def sizes(self, model: ModelProfile) -> dict[str, int]:
        return {"intermediate": model.expert_intermediate_size or model.intermediate_size or 0}

    def inputs(self, model: ModelProfile, batch: int, seq_len: int) -> tuple[Tensor, Tensor]:
        shape = batch, seq_len, self.sizes(model)["intermediate"]
        return torch.randn(shape), torch.randn(shape)

    def reference(self, gate: Tensor, up: Tensor) -> Tensor:
        return torch.nn.functional.silu(gate) * up
