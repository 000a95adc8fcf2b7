"""Model profiles for people's own scripts. Needs no PyTorch."""

import json
import os
from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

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
    logit_scale: float | None
    num_experts: int | None
    experts_per_token: int | None
    notes: list[str]

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.__dict__ = self


@runtime_checkable
class _Config(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def model_profile(
    name_or_path: str | os.PathLike[str] | Mapping[str, Any] | _Config,
) -> ModelProfile:
    """The dimensions of a model; None where a field does not apply to it.

    Takes a built-in name such as "llama-3-8b", a `config.json` or `params.json`, a folder that
    holds one, the id of a model in the local Hugging Face cache, a configuration as a dict, or a
    transformers configuration. Raises ValueError, naming the cause, if that cannot be read.
    """
    model = name_or_path.to_dict() if isinstance(name_or_path, _Config) else name_or_path
    if isinstance(model, Mapping):
        # What JSON cannot hold, such as a dtype, is nothing that a profile reads.
        text = _C.config_profile_json(json.dumps(dict(model), default=str))
    else:
        text = _C.profile_json(os.fsencode(model))
    return ModelProfile(json.loads(text))
