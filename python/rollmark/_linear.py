"""`linear_logp`: the public function, its two ops and the gradient that joins them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import torch
from torch import Tensor

from . import _C, _shards
from ._arguments import LOGP_OPTIONS_SCHEMA, LogpKeywords, integer, logp_options, tensor
from ._library import LIBRARY, define, is_plain, refuse_gradient, refuse_tangent
from ._outputs import (
    OUTPUTS_SCHEMA,
    UPSTREAM_SCHEMA,
    Outputs,
    allocate_outputs,
    mark_outputs,
    split_upstream,
    upstream_of,
    with_placeholders,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Head(NamedTuple):
    """LinearInputs in rollmark/linear.h."""

    hidden: Tensor
    weight: Tensor
    bias: Tensor | None


class Gradients(NamedTuple):
    """LinearGradients in rollmark/linear.h. None stands for one that is not wanted."""

    hidden: Tensor | None
    weight: Tensor | None
    bias: Tensor | None


class _Keywords(LogpKeywords, total=False):
    bias: Tensor | None
    reduce_hidden_grad: bool
    workspace_bytes: int | None


@overload
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: Literal[False] = False,
    **options: "Unpack[_Keywords]",
) -> Tensor: ...
@overload
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: Literal[True],
    **options: "Unpack[_Keywords]",
) -> tuple[Tensor, Tensor]: ...
@overload
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    return_entropy: bool,
    **options: "Unpack[_Keywords]",
) -> Tensor | tuple[Tensor, Tensor]: ...
def linear_logp(
    hidden: Tensor,
    weight: Tensor,
    token_ids: Tensor,
    *,
    bias: Tensor | None = None,
    temperature: float | Tensor = 1.0,
    scale: float = 1.0,
    mask: Tensor | None = None,
    ignore_index: int = -100,
    softcap: float | None = None,
    vocab_size: int | None = None,
    return_entropy: bool = False,
    group: "torch.distributed.ProcessGroup | None" = None,
    vocab_start: int = 0,
    reduce_hidden_grad: bool = True,
    workspace_bytes: int | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`selected_logp(hidden @ weight.T + bias, token_ids)`, with no logits stored.

    Logits stay in float32, and each gradient is summed in float32 and rounded once. The options
    that are not listed here are those of `selected_logp`.

    Args:
        hidden: [..., H] in float16, bfloat16 or float32, with any strides.
        weight: [V, H] in the same type. Autocast casts both, as it does for `F.linear`.
        token_ids: [...] in int32 or int64.
        bias: [V] in any of the three types.
        reduce_hidden_grad: With `group`, sum the hidden gradient over the processes, in float32.
            Turn it off if the layer before does that itself.
        workspace_bytes: The most scratch memory that each pass may take. Too little is refused,
            with the least that would do.
    """
    tensor("token_ids", token_ids)
    for name, value in (("hidden", hidden), ("weight", weight), ("bias", bias)):
        if name != "bias" or value is not None:
            refuse_tangent(name, tensor(name, value))
    if workspace_bytes is not None:
        workspace_bytes = integer("workspace_bytes", workspace_bytes)
        if workspace_bytes <= 0:
            raise ValueError(f"workspace_bytes must be above 0, got {workspace_bytes}")
    sharded = group is not None
    options = logp_options(
        temperature, scale, mask, ignore_index, softcap, vocab_size, vocab_start, sharded
    )
    results = _FORWARD(
        _autocast("hidden", hidden),
        _autocast("weight", weight),
        bias,
        token_ids,
        bool(return_entropy),
        bool(reduce_hidden_grad),
        _shards.name_of(group) if sharded else None,
        workspace_bytes,
        *options,
    )
    outputs = Outputs(*results)
    return (outputs.logp, outputs.entropy) if return_entropy else outputs.logp


def linear_logp_path(hidden: Tensor, weight: Tensor) -> str:
    """What `linear_logp` runs for these inputs: "cuda-wgmma", "cuda-cublaslt", "cpu-avx2-mkl"..."""
    hidden = _autocast("hidden", tensor("hidden", hidden))
    weight = _autocast("weight", tensor("weight", weight))
    return _C.linear_logp_path(_readable(hidden, weight, None))


def _autocast(name: str, operand: Tensor) -> Tensor:
    kind = operand.device.type
    if kind == "meta" or not torch.is_autocast_enabled(kind):
        return operand
    if not operand.is_floating_point() or operand.dtype == torch.float64:
        return operand
    if is_plain(operand):
        _C.check_storage("linear_logp", name, operand)  # PyTorch's cast would crash.
    return operand.to(torch.get_autocast_dtype(kind))


def _readable(*inputs: Tensor | None) -> Head:
    """A parameter that is mapped from a checkpoint file may start in the middle of an element."""
    return Head._make(
        each.clone() if each is not None and each.data_ptr() % each.element_size() else each
        for each in inputs
    )


def _reserver(hidden: Tensor, limit: int | None) -> Callable[[int], Tensor]:
    """Makes the workspace, once the library has said how much it would like."""
    return lambda wanted: hidden.new_empty(min(wanted, limit or wanted), dtype=torch.bool)


def _forward(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    token_ids: Tensor,
    with_entropy: bool,
    _reduce_hidden_grad: bool,
    group: str | None,
    workspace_bytes: int | None,
    *options: Any,
) -> tuple[Tensor, ...]:
    outputs = allocate_outputs(hidden, with_entropy)
    reserve, threads = _reserver(hidden, workspace_bytes), torch.get_num_threads()
    _C.linear_logp(_readable(hidden, weight, bias), token_ids, outputs, options, reserve, threads)
    if group is not None:
        outputs = _shards.merge_across(group, outputs, len(weight), token_ids, options)
    return with_placeholders(outputs)


_FORWARD = define(
    "linear_logp(Tensor hidden, Tensor weight, Tensor? bias, Tensor token_ids, bool with_entropy, "
    f"bool reduce_hidden_grad, str? group, SymInt? workspace_bytes, {LOGP_OPTIONS_SCHEMA}) "
    f"-> {OUTPUTS_SCHEMA}",
    _forward,
    lambda hidden, _weight, _bias, _ids, with_entropy, *_: with_placeholders(
        allocate_outputs(hidden, with_entropy)
    ),
)


def _allocate_gradients(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    wanted: list[bool],
    hidden_dtype: torch.dtype | None = None,
) -> list[Tensor]:
    """Dense, and empty where none is wanted."""
    inputs = (hidden, hidden_dtype), (weight, None), (weight if bias is None else bias, None)
    return [
        like.new_empty(like.shape if needed else 0, dtype=dtype)
        for (like, dtype), needed in zip(inputs, wanted, strict=True)
    ]


def _backward(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    wanted: list[bool],
    token_ids: Tensor,
    summary: Tensor,
    group: str | None,
    workspace_bytes: int | None,
    *rest: Any,
) -> tuple[Tensor, ...]:
    upstream, options = split_upstream(rest)
    summed = torch.float32 if group is not None else None
    gradients = _allocate_gradients(hidden, weight, bias, wanted, summed)
    _C.linear_logp_backward(
        _readable(hidden, weight, bias),
        token_ids,
        summary,
        upstream,
        Gradients._make(x if needed else None for x, needed in zip(gradients, wanted, strict=True)),
        options,
        _reserver(hidden, workspace_bytes),
        torch.get_num_threads(),
    )
    if group is not None and wanted[0]:
        torch.distributed.all_reduce(gradients[0], group=_shards.process_group(group))
    return gradients[0].to(hidden.dtype), *gradients[1:]


_BACKWARD = define(
    "linear_logp_backward(Tensor hidden, Tensor weight, Tensor? bias, bool[3] wanted, "
    "Tensor token_ids, Tensor summary, str? group, SymInt? workspace_bytes, "
    f"{UPSTREAM_SCHEMA}, {LOGP_OPTIONS_SCHEMA}) -> "
    "(Tensor grad_hidden, Tensor grad_weight, Tensor grad_bias)",
    _backward,
    lambda *arguments: tuple(_allocate_gradients(*arguments[:4])),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *tensors, with_entropy, reduce_hidden_grad, group, ctx.workspace_bytes = inputs[:8]
    mask, temperatures, *ctx.scalars = inputs[8:]
    outputs = Outputs(*output)
    ctx.save_for_backward(*tensors, outputs.summary, mask, temperatures)
    mark_outputs(ctx, outputs, with_entropy)
    ctx.group = group if reduce_hidden_grad else None


def _gradient(ctx: Any, *by_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
    hidden, weight, bias, token_ids, summary, mask, temperatures = ctx.saved_tensors
    wanted = ctx.needs_input_grad[:3]
    upstream = upstream_of(ctx, by_outputs)
    rest = ctx.group, ctx.workspace_bytes, *upstream, mask, temperatures, *ctx.scalars
    gradients = _BACKWARD(hidden, weight, bias, wanted, token_ids, summary, *rest)
    return tuple(gradients[i] if needed else None for i, needed in enumerate(ctx.needs_input_grad))


torch.library.register_autograd(_FORWARD, _gradient, setup_context=_save, lib=LIBRARY)
refuse_gradient(_BACKWARD)
