"""The outputs that both scoring ops give, and their part in the ops' gradients."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _C
from ._allocation import per_row
from ._arguments import SUPPORT, VOCAB_START, LogpOptions, wrong_type


class Scores(NamedTuple):
    """A field that `also` does not name is None.

    All but `logp` are of the whole vocabulary, whatever the support, with one value per row.
    """

    logp: Tensor
    """float32, shaped like `token_ids`. It has a gradient."""
    entropy: Any = None
    """float32, in nats. It has a gradient."""
    logsumexp: Any = None
    """float32, of the logits after temperature. It has a gradient, for a z-loss."""
    log_sum_sq_probs: Any = None
    """float32: the log of the sum of squared probabilities."""
    mean_logit: Any = None
    """float32, after temperature."""
    top_token: Any = None
    """int64: the largest logit's id, lowest first."""


class Upstream(NamedTuple):
    """LogpUpstream in rollmark/logp.h: the loss's gradient by the first fields of Scores."""

    logp: Tensor | None
    entropy: Tensor | None
    logsumexp: Tensor | None


class Saved(NamedTuple):
    """LogpSaved in rollmark/logp.h: what the forward pass writes for the backward."""

    summary: Any = None
    gathered: Any = None
    places: Any = None


OUTPUTS = Scores._fields + Saved._fields
_STATISTICS = {
    name: (place, torch.int64 if name == "top_token" else torch.float32)
    for place, name in enumerate(Scores._fields)
    if name != "logp"
}
_new_tuple = tuple.__new__  # Makes a named tuple in a third of its constructor's time.
_NOTHING_SAVED = Saved()


def statistics(also: Any) -> list[str]:
    """The fields beside `logp` that a caller's `also` names."""
    if isinstance(also, str):
        also = (also,)
    elif type(also) is not tuple and not isinstance(also, Collection):
        raise wrong_type("also", "a tuple of field names", also)
    names = []
    for name in also:
        if not isinstance(name, str):
            raise wrong_type("each name in also", "a str", name)
        if name in _STATISTICS:
            names.append(name)
        elif name != "logp":
            raise ValueError(f"also must name some of {', '.join(_STATISTICS)}, got {name!r}")
    return names


def allocate_outputs(
    matrix: Tensor, token_ids: Tensor, also: Sequence[str], options: LogpOptions, training: bool
) -> tuple[Scores, Saved]:
    """For the rows of `matrix`, which is the logits or the hidden states."""
    empty, rows, strides = per_row(matrix)
    support, sharded = options[SUPPORT], options[VOCAB_START] is not None
    several = token_ids.ndim == len(rows) + 1
    if several:
        ids = _list_length("token_ids", token_ids, rows)
        logp = matrix.new_empty((*rows, ids), dtype=torch.float32)
    else:
        ids, logp = 1, empty(rows, strides, torch.float32)
    fields: list[Any] = [logp, None, None, None, None, None]
    for name in also:
        place, dtype = _STATISTICS[name]
        fields[place] = empty(rows, strides, dtype)
    scores = _new_tuple(Scores, fields)
    if not (several or training or sharded) and support is None:
        return scores, _NOTHING_SAVED

    new = logp.new_empty
    width = ids if support is None else _list_length("support", support, rows)
    # Over a support a summary costs a pass over the vocabulary, which logp does without.
    summarises = support is None or any(
        sharded or (training and name in Upstream._fields) for name in also
    )
    summary = new((*rows, _C.SUMMARY_FLOATS)) if summarises else None
    if support is None and not several:
        return scores, Saved(summary)
    places = new((*rows, width + ids + 1), dtype=torch.int32)
    return scores, Saved(summary, new((*rows, 2 * width)), places)


def _list_length(name: str, ids: Tensor, rows: Sequence[int]) -> int:
    """Checked here, since it sizes the outputs before C++ sees it."""
    if ids.ndim != len(rows) + 1 or not 1 <= ids.shape[-1] <= _C.MAX_IDS:
        raise ValueError(
            f"{name} must list from 1 to {_C.MAX_IDS} ids for each of {list(rows)} rows, "
            f"got shape {list(ids.shape)}"
        )
    return ids.shape[-1]


def split(values: Sequence[Any], *kinds: Any) -> list[Any]:
    """An op's flat values as one named tuple of each kind in turn, and then a tuple of the rest."""
    parts, start = [], 0
    for kind in kinds:
        parts.append(kind._make(values[start : start + len(kind._fields)]))
        start += len(kind._fields)
    return [*parts, tuple(values[start:])]


def optional_tensors(kind: Any, prefix: str = "") -> str:
    """The part of a schema that takes the fields of a named tuple."""
    return ", ".join(f"Tensor? {prefix}{name}" for name in kind._fields)


def mark_outputs(ctx: Any, outputs: Sequence[Tensor | None]) -> None:
    """Tells autograd which outputs have a gradient, and to pass None for one that is not used."""
    ctx.mark_non_differentiable(*(x for x in outputs[len(Upstream._fields) :] if x is not None))
    ctx.set_materialize_grads(False)
