"""A model's head as a sum of linear layers: one, or under LoRA one more for each adapter."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

_LORA = "peft.tuners.lora.layer.Linear"


class Term(NamedTuple):
    """One call of a linear layer, and the factor on its output."""

    hidden: Tensor
    layer: nn.Linear
    factor: float


def refusal(core: nn.Module, reason: str) -> ValueError:
    return ValueError(
        f"score cannot reproduce the head of {type(core).__name__}: {reason}. "
        "Use rollmark.score on the model's logits."
    )


def heads(core: Any) -> list[nn.Module]:
    """The head; or under PEFT's `modules_to_save` its copies, of which one runs."""
    head = core.get_output_embeddings()
    saved = getattr(head, "modules_to_save", None)
    return [head] if saved is None else [head.original_module, *saved.values()]


def linear_layers(core: nn.Module, head: Any) -> dict[nn.Linear, float]:
    """The layers whose outputs the head may add up, each with its factor."""
    layers = {head: 1.0}
    # A variant such as DoRA gives LoRA's logits at first, but other gradients.
    if _kind(head) == _LORA and not head.lora_variant:
        adapters = {layer: head.scaling[name] for name, layer in head.lora_B.items()}
        layers = {head.base_layer: 1.0, **adapters}
    for layer in layers:
        # A wrapper's `weight` leaves its own work out, and a quantised one is not the matrix.
        if type(layer).forward is not nn.Linear.forward:
            reason = f"it is a {_kind(layer)}, not a plain linear layer or plain LoRA on one"
            raise refusal(core, reason)
    return layers


def operands(terms: list[Term]) -> tuple[Tensor, Tensor, Tensor | None]:
    """The hidden states, weight and bias of one product that equals the sum of the terms."""
    hidden, base, _ = terms[0]
    if len(terms) == 1:
        return hidden, base.weight, base.bias
    # Side by side: added to a 16-bit weight, a small adapter would be rounded away.
    states = torch.cat([(term.hidden * term.factor).to(hidden) for term in terms], -1)
    weight = torch.cat([term.layer.weight.to(base.weight) for term in terms], -1)
    biases = [layer.bias * factor for _, layer, factor in terms if layer.bias is not None]
    return states, weight, torch.stack(biases).sum(0) if biases else None


def _kind(layer: nn.Module) -> str:
    return f"{type(layer).__module__}.{type(layer).__name__}"
