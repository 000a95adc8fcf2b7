"""PyTorch's `log_softmax` with no upcast: less memory and less accuracy than `native`.

rollmark run --workloads logp-native,logp-fused --provider examples/narrow_logp.py:narrow_logp
"""

import torch


def narrow_logp(logits: torch.Tensor, token_ids: torch.Tensor) -> torch.Tensor:
    return logits.log_softmax(-1).gather(-1, token_ids.unsqueeze(-1)).squeeze(-1)
