"""The `rollmark::` operator library, and when a call may go around PyTorch's dispatcher."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from . import _C

_C.attach(Tensor)

LIBRARY = torch.library.Library("rollmark", "DEF")  # type: ignore[no-untyped-call]
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_is_tracing = getattr(torch._C, "_is_tracing", lambda: False)  # TorchScript is on its way out.


def define(schema: str, run: Callable[..., Any], allocate: Callable[..., Any]) -> Any:
    """Registers an op, and returns it. `allocate` makes its outputs without filling them."""
    name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))  # type: ignore[no-untyped-call]

    def fake(*arguments: Any) -> Any:
        # One meta tensor among real ones leads here too, and must not give unwritten outputs.
        devices = {argument.device for argument in arguments if isinstance(argument, Tensor)}
        if len(devices) > 1:
            names = " and ".join(sorted(map(str, devices)))
            raise ValueError(f"{name}: every tensor must be on one device, got {names}")
        return allocate(*arguments)

    LIBRARY.impl(name, run, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
    torch.library.register_fake(f"rollmark::{name}", fake, lib=LIBRARY)
    return getattr(torch.ops.rollmark, name).default


def returns(names: tuple[str, ...]) -> str:
    """The part of a schema that lists an op's outputs. One that was not asked for may be None.

    As in PyTorch's own ops it is still a `Tensor` there, since `vmap` takes no `Tensor?`.
    """
    return "(" + ", ".join(f"Tensor {name}" for name in names) + ")"


def differentiate(
    op: Any, run: Callable[..., Any], save: Callable[..., None], gradient: Callable[..., Any]
) -> Callable[..., Any]:
    """Gives an op its gradient. Returns the same op for plain calls, less the dispatcher's time."""
    torch.library.register_autograd(op, gradient, setup_context=save, lib=LIBRARY)

    def forward(ctx: Any, *inputs: Any) -> Any:
        outputs = run(*inputs)
        save(ctx, inputs, outputs)
        return outputs

    passes = {"forward": staticmethod(forward), "backward": staticmethod(gradient)}
    function: Any = type(op.name().replace("::", "_"), (torch.autograd.Function,), passes)
    return function.apply  # type: ignore[no-any-return]


def refuse_gradient(op: Any) -> None:
    """Makes differentiating through a backward op an error, where PyTorch would only warn."""

    def refuse(*_: object) -> NoReturn:
        raise RuntimeError(f"{op.name()} has no gradient: double backward is not supported")

    torch.library.register_autograd(op, refuse, lib=LIBRARY)


def refuse_tangent(name: str, tensor: Tensor) -> None:
    """PyTorch would drop a forward-mode tangent at a library op without a word."""
    if forward_ad._current_level < 0:
        return
    if forward_ad.unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
        raise RuntimeError(f"{name} has a tangent: forward-mode differentiation is not supported")


def is_plain(*tensors: Tensor | None) -> bool:
    """Whether nothing traces this call, and each tensor's memory holds its values.

    The dispatcher then adds nothing but host time, which can exceed the kernel's own.
    """
    if (
        is_compiling()
        or _len_torch_dispatch_stack()
        or _are_functorch_transforms_active()
        or _is_tracing()
    ):
        return False
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN_TYPES or tensor.is_neg() or tensor.is_meta
        ):
            return False
    return True


def is_plain_backward(*tensors: Tensor | None) -> bool:
    """As `is_plain`, for a backward pass of which no graph is being made.

    Autograd has two more kinds of tensor with no memory: batched gradients, and lazy zeros.
    """
    if torch.is_grad_enabled() or not is_plain(*tensors):
        return False
    return all(x is None or (torch._C._has_storage(x) and not x._is_zerotensor()) for x in tensors)
