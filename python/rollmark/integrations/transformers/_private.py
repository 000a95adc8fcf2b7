"""The private methods of transformers that this adapter calls."""

from typing import Any

import transformers

from .._known import require_parameters

_TESTED = "5.17 and 5.27"
_PARAMETERS = {
    "_extract_generation_mode_kwargs": (
        "self, custom_generate, kwargs, synced_gpus, assistant_model, streamer"
    ),
    "_prepare_position_ids_for_generation": "self, inputs_tensor, model_kwargs",
    "_sample": (
        "self, input_ids, logits_processor, stopping_criteria, generation_config, synced_gpus, "
        "streamer, model_kwargs"
    ),
}


def private_method(model: object, name: str) -> Any:
    require_parameters(transformers, _TESTED, type(model), name, _PARAMETERS[name])
    return getattr(model, name)
