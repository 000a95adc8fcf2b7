import math

import torch
from torch import Tensor

from rollmark import ModelProfile, Workload


class KlDiv(Workload):
    name = "kl-div"
    title = "KL Divergence"
    description = "From a teacher's log-probabilities to a student's, averaged over the tokens."
    constants = ("teacher",)

    def inputs(self, model: ModelProfile, batch: int, seq_len: int) -> tuple[Tensor, Tensor]:
        def logp() -> Tensor:
            logits = torch.empty(batch, seq_len, model.vocab_size).normal_(0, 2)
            # With a twentieth of the mass each, a kernel cannot skip these columns unseen.
            for end in (0, -1):
                logits[..., end] += math.log(model.vocab_size / 20)
            for rows in logits.view(-1, model.vocab_size).chunk(4):  # A copy might not fit.
                rows.copy_(rows.log_softmax(-1))
            return logits

        return logp(), logp()

    def reference(self, student: Tensor, teacher: Tensor) -> Tensor:
        student, teacher = student.flatten(0, -2).float(), teacher.flatten(0, -2).float()
        return torch.nn.functional.kl_div(student, teacher, reduction="batchmean", log_target=True)
