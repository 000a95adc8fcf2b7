"""Where the sequences of a padded or packed batch begin and end."""

import inspect
import weakref
from typing import Any

import torch
from torch import Tensor, nn

from ._private import private_method
from ._trial import trial

# For each model, the ways of marking a packed batch that were tried, and whether it obeyed.
_PACKS: "weakref.WeakKeyDictionary[nn.Module, dict[Any, bool]]" = weakref.WeakKeyDictionary()


def live_rows(model: nn.Module, core: Any, inputs: dict[str, Any], mask: Tensor | None) -> Tensor:
    """Those that `mask` keeps, and whose next token belongs to the same sequence."""
    input_ids, attention_mask = inputs["input_ids"], inputs["attention_mask"]
    live = torch.ones_like(input_ids[:, 1:], dtype=torch.bool)
    if attention_mask is not None:
        _require_shape("attention_mask", attention_mask, "input_ids", input_ids)
        live &= attention_mask[:, :-1].logical_and(attention_mask[:, 1:])

    positions = inputs.get("position_ids")
    if positions is not None and positions.dim() == 3:
        # Qwen-VL's three axes of an image, which the text's own positions may precede.
        positions = positions[0] if len(positions) == 4 else None
    if positions is not None and attention_mask is not None:
        if (live & (positions.diff() <= 0)).any():
            raise ValueError(
                "position_ids start again, as in a packed batch, but under an attention_mask each "
                "sequence would see those before it. Pass no attention_mask."
            )
    elif positions is not None:
        live &= positions.diff() == 1  # transformers takes any jump for the start of a sequence.
        # In this order every process of FSDP runs the trial, whatever its own batch holds.
        if not _keeps_apart(model, core, inputs) and not live.all():
            raise ValueError(
                f"position_ids start again, as in a packed batch, but {type(core).__name__} lets "
                "each sequence see those before it. Pad the sequences instead."
            )

    if mask is not None:
        _require_shape("mask", mask, "input_ids[:, 1:]", live)
        live &= mask.bool()
    return live


def positions_under_padding(core: Any, inputs: dict[str, Any]) -> dict[str, Tensor]:
    """The `position_ids` of `model.generate`, for a model that would count padding without them."""
    if inputs["attention_mask"] is None or inputs.get("position_ids") is not None:
        return {}
    # RoBERTa and its kin skip padding themselves, and do not count from 0.
    skips = any(hasattr(type(m), "create_position_ids_from_input_ids") for m in core.modules())
    if skips or "position_ids" not in inspect.signature(type(core).forward).parameters:
        return {}
    count = private_method(core, "_prepare_position_ids_for_generation")
    ones = inputs["attention_mask"].bool().long()
    return {"position_ids": count(inputs["input_ids"], {**inputs, "attention_mask": ones})}


def _require_shape(name: str, value: Tensor, other: str, like: Tensor) -> None:
    if value.shape != like.shape:
        shapes = f"{list(like.shape)}, got {list(value.shape)}"
        raise ValueError(f"{name} must have the shape of {other}, {shapes}")


def _keeps_apart(model: nn.Module, core: Any, inputs: dict[str, Any]) -> bool:
    """Whether a sequence that is packed after its copy gets the copy's logits.

    Recurrent layers and some kinds of attention ignore the positions, and say nothing.
    """
    axes = inputs["position_ids"].shape[:-2]
    way = core.config._attn_implementation, axes, frozenset(inputs)
    tried = _PACKS.setdefault(core, {})
    if way not in tried:
        new = inputs["input_ids"].new_tensor
        twice = {
            "input_ids": new([[3, 4, 3, 4]]),
            "position_ids": new([[0, 1, 0, 1]]).expand(*axes, 1, 4),
            "seq_idx": new([[0, 0, 1, 1]]).int(),
            **dict.fromkeys(["cu_seq_lens_q", "cu_seq_lens_k"], new([0, 2, 4]).int()),
            **dict.fromkeys(["max_length_q", "max_length_k"], 2),
        }
        given = {name: value for name, value in twice.items() if inputs.get(name) is not None}
        with trial(model):
            logits = model(**given, use_cache=False, return_dict=True).logits
        rounding = max(1e-4, *(2 * torch.finfo(each.dtype).eps for each in (core, logits)))
        first, second = logits[0, -4:].float().chunk(2)
        tried[way] = bool((first - second).std() <= rounding * first.std())
    return tried[way]
