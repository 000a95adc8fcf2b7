"""`generate`: the decoding loop of transformers, with Rollmark's sampler.

The loop runs as a greedy search. Its one logits processor draws a token, and returns scores in
which that token is the largest.
"""

import copy
import inspect
import math
from typing import Any

import torch
from torch import Tensor
from transformers import (
    GenerationMixin,
    LogitsProcessorList,
    MinPLogitsWarper,
    StoppingCriteriaList,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

import rollmark

from ._private import private_method

_SETTINGS = {  # In the order in which both transformers and `sample` apply them.
    TemperatureLogitsWarper: "temperature",
    TopKLogitsWarper: "top_k",
    TopPLogitsWarper: "top_p",
    MinPLogitsWarper: "min_p",
}
_ID_FIELDS = ("support", "top_tokens")


def generate(
    model: Any,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    generation_config: Any,
    seed: int | Tensor | None = None,
    max_support: int = 0,
    top_n: int = 0,
    **model_kwargs: Any,
) -> Any:
    """For `model.generate(..., custom_generate=generate)`, which passes on the last three.

    They are those of `rollmark.sample`. With `return_dict_in_generate=True` the result gains the
    fields of its sample, as [batch, new tokens, ...], and `mask`, which is False once a sequence
    has ended. `unfiltered_logp` is the model's own at the temperature, before any other processor.
    """
    loop = private_method(model, "_sample")
    call = _arguments_of_generate()
    usual = private_method(model, "_extract_generation_mode_kwargs")(
        None, {}, call["synced_gpus"], None, call["streamer"]
    )
    mode = generation_config.get_generation_mode(call["assistant_model"])
    if mode not in ("sample", "greedy_search"):
        raise ValueError(f"Rollmark's generate samples or is greedy, and cannot do {mode.value}")

    draws = _Draws(logits_processor, generation_config, seed, max_support, top_n)
    stops = _Stops(stopping_criteria, draws.scores)
    greedy = copy.copy(generation_config)
    greedy.do_sample = greedy.output_scores = False
    result = loop(input_ids, LogitsProcessorList([draws]), stops, greedy, **usual, **model_kwargs)

    sequences = result if isinstance(result, Tensor) else result.sequences
    steps = sequences.shape[1] - input_ids.shape[1]  # The loop may run a step more, and undo it.
    ended = torch.stack(stops.verdicts[:steps], 1).long()
    mask = ended.cumsum(1) - ended == 0
    fields = {name: torch.stack(values[:steps], 1) for name, values in draws.fields.items()}
    if (fields.pop("token")[mask] < 0).any():
        raise RuntimeError("no token could be drawn: the logits hold NaN or +inf, or are all -inf")
    if isinstance(result, Tensor):
        return result
    for name, values in fields.items():
        values[~mask] = -1 if name in _ID_FIELDS else 0
        result[name] = values
    result["mask"] = mask
    if draws.scores is not None:
        result["scores"] = tuple(draws.scores[:steps])
    return result


def _arguments_of_generate() -> dict[str, Any]:
    """transformers hands a custom loop neither `streamer` nor `synced_gpus`, even if it asks.

    Without them a stream's reader, or another process of FSDP, would wait for ever.
    """
    code = inspect.unwrap(GenerationMixin.generate).__code__
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    if frame is None:
        raise RuntimeError("call it as model.generate(..., custom_generate=generate)")
    return frame.f_locals


class _Draws:
    def __init__(
        self, processors: list[Any], config: Any, seed: Any, max_support: int, top_n: int
    ) -> None:
        self.settings: dict[str, Any] = {"seed": seed, "max_support": max_support, "top_n": top_n}
        # The sampler takes over the warpers at the end of the list. The others run before it.
        others = list(processors)
        for kind, name in reversed(_SETTINGS.items()):
            if others and type(others[-1]) is kind and _is_plain(others[-1]):
                self.settings[name] = getattr(others.pop(), name)
        self.others = LogitsProcessorList(others)
        self.replaced = LogitsProcessorList(processors[len(others) :])
        self.temperature = (config.temperature or 1.0) if config.do_sample else 1.0
        if not config.do_sample:
            self.settings["temperature"] = 0.0
        self.reports = config.return_dict_in_generate
        self.scores: list[Tensor] | None = [] if self.reports and config.output_scores else None
        self.fields: dict[str, list[Tensor]] = {}
        self.step = 0

    def __call__(self, input_ids: Any, logits: Any) -> Tensor:
        # A processor may write into its input.
        scores = self.others(input_ids, logits.clone()) if self.others else logits
        drawn = rollmark.sample(scores, offset=self.step, **self.settings)._asdict()
        self.step += 1
        token = drawn["token"].clamp(min=0)  # -1 is reported at the end, to spare a wait here.
        if not self.reports:
            drawn = {"token": drawn["token"]}
        elif self.others or self.settings.get("temperature", 1.0) != self.temperature:
            own = rollmark.selected_logp(logits, token, temperature=self.temperature)
            drawn["unfiltered_logp"] = own
        for name, value in drawn.items():
            if value is not None:
                self.fields.setdefault(name, []).append(value)
        if self.scores is not None:
            self.scores.append(self.replaced(input_ids, scores))
        return torch.zeros_like(logits).scatter_(1, token[:, None], 1.0)


def _is_plain(warper: object) -> bool:
    drops = getattr(warper, "filter_value", -math.inf) == -math.inf
    return drops and getattr(warper, "min_tokens_to_keep", 1) == 1


class _Stops(StoppingCriteriaList):  # type: ignore[misc]
    """Shows the criteria the real scores, and keeps what they say of each step."""

    def __init__(self, criteria: StoppingCriteriaList, scores: list[Tensor] | None) -> None:
        super().__init__(criteria)
        self.scores = scores
        self.verdicts: list[Tensor] = []

    def __call__(self, input_ids: Any, scores: Any, **keywords: Any) -> Any:
        real: Any = None if self.scores is None else tuple(self.scores)
        self.verdicts.append(super().__call__(input_ids, real, **keywords))
        return self.verdicts[-1]
