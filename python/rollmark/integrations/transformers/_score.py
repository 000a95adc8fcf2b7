"""`score`: a model's log-probabilities, without its logits.

The model's own forward runs, so PEFT, DDP and FSDP do all that they usually do. Two hooks on the
head call `linear_score` on its input, and let it compute logits for only a few positions. Known
logits are added to those, and what the model makes of them shows its scale and its soft cap.
"""

import contextlib
import inspect
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import TransformersKwargs

import rollmark

from ._layers import Term, heads, linear_layers, operands, refusal
from ._sequences import live_rows, positions_under_padding
from ._trial import trial

_POSITIONS = 2
_TINY = 2.0**-20  # No soft cap bends a logit this small,
_HUGE = 2.0**30  # and any cap flattens this one.


class _Steps(NamedTuple):
    """What a model does to its head's output."""

    scale: float
    softcap: float | None
    vocab_size: int | None  # None if nothing is cut, so that a head may be resized.

    def __call__(self, logits: Tensor) -> Tensor:
        logits = logits[..., : self.vocab_size] * self.scale
        return logits if self.softcap is None else self.softcap * (logits / self.softcap).tanh()


_MEASURED: "weakref.WeakKeyDictionary[nn.Module, _Steps]" = weakref.WeakKeyDictionary()


def score(
    model: nn.Module, input_ids: Tensor, attention_mask: Tensor | None = None, **keywords: Any
) -> rollmark.Scores:
    """The `Scores` of `input_ids[:, 1:]`. Raises ValueError for a head that it cannot reproduce.

    Args:
        model: A causal model, or a wrapper of one such as PEFT's or DDP.
        input_ids: [batch, length].
        attention_mask: Of the same shape. Padding, and a token that follows it, gives 0.
        keywords: Options of `linear_score`, for rows of [batch, length - 1]; and further inputs
            of the model, such as `pixel_values`, or the `position_ids` of packed sequences.
    """
    core = _causal_model(model)
    options, inputs = _split(core, keywords)
    if input_ids.dim() != 2 or input_ids.numel() == 0:
        raise ValueError(f"input_ids must be [batch, length], got {list(input_ids.shape)}")
    inputs.update(input_ids=input_ids, attention_mask=attention_mask)
    options["mask"] = live_rows(model, core, inputs, options.get("mask"))
    options.setdefault("token_ids", input_ids[:, 1:])
    inputs.update(positions_under_padding(core, inputs))

    # Put back only after a call that agrees with it, so a model that has changed is measured anew.
    steps = _MEASURED.pop(core, None) or _measure(model, core, input_ids.new_zeros(1, 4))
    options["vocab_size"] = options.get("vocab_size") or steps.vocab_size
    length = input_ids.shape[1]

    def score_head(hidden: Tensor, weight: Tensor, bias: Tensor | None) -> rollmark.Scores:
        added = hidden.shape[1] - length
        if len(hidden) != len(input_ids) or added not in (0, _virtual_tokens(model)):
            shapes = f"{list(hidden.shape)} for input_ids of {list(input_ids.shape)}"
            raise refusal(core, f"it gets hidden states of {shapes}")
        device = weight.device  # With a device_map, the inputs may be on another.
        placed: Any = {k: v.to(device) if torch.is_tensor(v) else v for k, v in options.items()}
        states = hidden[:, -length:-1].to(device)
        return rollmark.linear_score(
            states, weight, bias=bias, scale=steps.scale, softcap=steps.softcap, **placed
        )

    plain, own, scores = _run(model, core, inputs, score_head)
    _compare(core, steps(plain), own)
    if _reaches_a_parameter(own.grad_fn):
        raise refusal(core, "the model trains a parameter that acts after it")
    _MEASURED[core] = steps
    return rollmark.Scores(*_Join.apply(own, *scores)[1:])


def _causal_model(model: nn.Module) -> PreTrainedModel:
    core = next((each for each in model.modules() if isinstance(each, PreTrainedModel)), None)
    # A masked language model has a head too, but sees the token that it would score.
    decodes = core is not None and core.can_generate() and not core.config.is_encoder_decoder
    if core is None or not decodes or core.get_output_embeddings() is None:
        raise ValueError(f"model must be a causal language model, got {type(model).__name__}")
    return core


def _split(core: nn.Module, keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The op's keywords and the model's. A model would take a misspelt one without a word."""
    ours = inspect.signature(rollmark.linear_score).parameters.keys()
    theirs = {
        *inspect.signature(type(core).forward).parameters,
        *TransformersKwargs.__annotations__,
    }
    taken = {"hidden", "weight", "bias", "scale", "softcap", "labels", "logits_to_keep"}
    if unknown := keywords.keys() - ((ours | theirs) - taken):
        raise TypeError(f"score takes no {', '.join(sorted(unknown))} for {type(core).__name__}")
    options = {name: value for name, value in keywords.items() if name in ours}
    return options, {name: value for name, value in keywords.items() if name not in ours}


def _virtual_tokens(model: nn.Module) -> int:
    """How many positions PEFT's prompt tuning puts before the input, unless it is disabled."""
    config = getattr(getattr(model, "module", model), "active_peft_config", None)
    return getattr(config, "num_virtual_tokens", 0)


def _run(
    model: nn.Module,
    core: PreTrainedModel,
    inputs: dict[str, Any],
    score_head: Callable[[Tensor, Tensor, Tensor | None], tuple[Any, ...]],
) -> tuple[Tensor, Tensor, tuple[Any, ...]]:
    """A few rows of logits as a plain head gives them and as the model does, and the scores."""
    layers = {head: linear_layers(core, head) for head in heads(core)}
    states: dict[nn.Linear, Tensor] = {}
    results: list[tuple[Tensor, tuple[Any, ...]]] = []

    def before(layer: nn.Linear, arguments: tuple[Tensor, ...]) -> Tensor:
        states[layer] = arguments[0]
        return _few(arguments[0])

    def after(head: nn.Module, _arguments: object, logits: Tensor) -> Any:
        ran = [layer for layer in layers[head] if layer in states]
        terms = [Term(states.pop(layer), layer, layers[head][layer]) for layer in ran]
        if any(layer.weight.is_meta for layer in ran):
            raise refusal(core, "its weight is offloaded")
        with torch.no_grad():
            plain: Any = sum(
                nn.functional.linear(_few(x).to(layer.weight), layer.weight, layer.bias) * factor
                for x, layer, factor in terms
            )
            rounding = max(1e-4, 4 * torch.finfo(logits.dtype).eps)
            plain = logits.where(logits.isclose(plain.to(logits), rounding, rounding), plain)
            known = _known_logits(logits)
            plain, logits = (torch.cat([rows.to(known), known], 1) for rows in (plain, logits))
        logits, *scores = _Join.apply(logits, *score_head(*operands(terms)))
        results.append((plain, tuple(scores)))
        return logits

    eager: Any = torch.compiler.disable
    with contextlib.ExitStack() as hooks:
        # Inside the hooks with which FSDP and ZeRO gather the weight and let it go.
        for head in layers:
            for layer in layers[head]:
                hooks.enter_context(layer.register_forward_pre_hook(eager(before)))
            hooks.enter_context(head.register_forward_hook(eager(after), prepend=True))
        # With a cache, transformers would not keep packed sequences apart.
        own = model(**{**inputs, "use_cache": False, "return_dict": True}).logits
    if len(results) != 1:
        raise refusal(core, f"the model calls it {len(results)} times")
    plain, scores = results[0]
    if own.shape[:-1] != plain.shape[:-1] or own.shape[-1] > plain.shape[-1]:
        raise refusal(core, "the model changes the shape of its logits")
    return plain, own, scores


def _few(hidden: Tensor) -> Tensor:
    return hidden[:1, -_POSITIONS:].detach()


def _known_logits(like: Tensor) -> Tensor:
    ramp = torch.linspace(-64, 64, like.shape[-1], device=like.device, dtype=torch.float32)
    return torch.stack([ramp, torch.full_like(ramp, _TINY), torch.full_like(ramp, _HUGE)])[None]


def _measure(model: nn.Module, core: PreTrainedModel, input_ids: Tensor) -> _Steps:
    inputs = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
    with trial(model):
        plain, own, _ = _run(model, core, inputs, lambda *_: ())
    tiny, huge = own[0, -2:, 0].tolist()
    scale = tiny / _TINY
    if not (0 < scale < math.inf and huge > 0):
        raise refusal(core, "the model does more to its logits than scale and cap them")
    softcap = huge if huge < scale * _HUGE / 2 else None
    steps = _Steps(scale, softcap, own.shape[-1] if own.shape != plain.shape else None)
    _compare(core, steps(plain), own)
    return steps


def _compare(core: nn.Module, ours: Tensor, own: Tensor) -> None:
    tolerance = max(1e-5, 2 * torch.finfo(own.dtype).eps)
    if ours.shape != own.shape or not torch.allclose(
        own.detach().to(ours), ours, rtol=tolerance, atol=1e-5, equal_nan=True
    ):
        raise refusal(core, "the model does more to its logits than scale and cap them")


def _reaches_a_parameter(node: Any) -> bool:
    """Looks back from the model's logits, as far as `_Join`. Such a parameter would never learn."""
    if node is None or isinstance(node, torch.autograd.function.BackwardCFunction):
        return False
    return hasattr(node, "variable") or any(_reaches_a_parameter(n) for n, _ in node.next_functions)


class _Join(torch.autograd.Function):
    """Passes logits and scores through, so that a backward pass from either reaches both.

    FSDP, ZeRO and DDP hook a module's outputs to learn that its backward pass begins. The scores
    are no module's output, and without this they would meet a weight that is not gathered.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, *scores: Tensor | None) -> tuple[Tensor | None, ...]:
        ctx.set_materialize_grads(False)  # A gradient of zeros for the entropy is not free.
        ctx.zeros = torch.zeros_like(logits)
        copies = [None if each is None else each.clone() for each in scores]
        needs = zip(copies, ctx.needs_input_grad[1:], strict=True)
        ctx.mark_non_differentiable(*(x for x, needed in needs if x is not None and not needed))
        return logits.clone(), *copies

    @staticmethod
    def backward(ctx: Any, _logits: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        return ctx.zeros, *gradients
