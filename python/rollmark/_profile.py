"""Model profiles for people's own scripts. Needs no PyTorch."""

import json
import os
from typing import Any

from . import _C


class ModelProfile(dict[str, Any]):
    """The object that `rollmark models NAME --json` prints. Each key is an attribute too."""

    name: str
    hidden_size: int
    vocab_size: int
    num_q_heads: int | None
    num_kv_heads: int | None
    head_dim: int | None
    intermediate_size: int | None
    expert_intermediate_size: int | None
    num_layers: int | None
    context_length: int | None
    final_logit_softcap: float | None
    notes: list[str]

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.__dict__ = self


def model_profile(name_or_path: str | os.PathLike[str]) -> ModelProfile:
    """The dimensions of a model; None where a field does not apply to it.

    Takes a built-in name such as "llama-3-8b", a `config.json` or `params.json`, a folder that
    holds one, or the id of a model in the local Hugging Face cache. Raises ValueError, naming the
    cause, if that cannot be read.
    """
    return ModelProfile(json.loads(_C.profile_json(os.fsencode(name_or_path))))
