"""A provider's function with its arguments in place."""

import functools
import inspect
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..providers import Kernel
from .errors import Unavailable, WrongAnswer

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class BoundCall:
    """`run()` is what is timed: the function and, if anything is differentiated, its backward."""

    def __init__(
        self,
        kernel: Kernel,
        arguments: list[object],
        keywords: dict[str, object],
        differentiated: list[Tensor],
        upstream: list[Tensor],
    ) -> None:
        function = kernel.function
        _require_keywords(function, keywords)
        inputs = [x for x in (*arguments, *keywords.values(), *upstream) if isinstance(x, Tensor)]
        self._device = inputs[0].device
        self._mutates_inputs = kernel.mutates_inputs
        self._input_memory = {x.untyped_storage().data_ptr() for x in inputs}
        for tensor in differentiated:
            tensor.requires_grad_()
        if differentiated and kernel.mutates_inputs:
            function = functools.partial(_on_aliases, function)
        self.run: Callable[[], object] = functools.partial(function, *arguments, **keywords)
        if differentiated:
            self.run = functools.partial(_with_gradients, self.run, differentiated, upstream)

    def outputs(self, result: object) -> list[Tensor]:
        """The result of `run` as tensors that the harness can read."""
        tensors = _tensors(result)
        for tensor in tensors:
            if tensor.device != self._device:
                raise WrongAnswer(f"returned a tensor on the wrong device: {tensor.device}")
        return [tensor.detach().resolve_neg().contiguous() for tensor in tensors]

    @torch.inference_mode()
    def poison(self, result: object, byte: int) -> list[Tensor]:
        """Returns what now stands for the result. An input in it, such as the upstream gradient of
        a sum, is spared, and a poisoned element takes its place."""
        poisoned = []
        for tensor in _tensors(result):
            is_input = tensor.untyped_storage().data_ptr() in self._input_memory
            if is_input and not self._mutates_inputs:
                tensor = tensor.new_empty(()).expand(tensor.shape)
            size = tensor.element_size()
            tensor.view(_INTEGERS[size]).fill_(int.from_bytes([byte] * size, "little"))
            poisoned.append(tensor)
        return poisoned


class _Alias(torch.autograd.Function):
    """The same memory as a tensor that is no leaf, since PyTorch refuses to overwrite a leaf."""

    @staticmethod
    def forward(_: object, leaf: Tensor) -> Tensor:
        return leaf.data

    @staticmethod
    def backward(_: object, *gradients: Tensor) -> Tensor:
        return gradients[0]


def _on_aliases(function: Callable[..., object], *arguments: object, **keywords: object) -> object:
    alias: Callable[[Tensor], Tensor] = _Alias.apply
    aliases = [alias(x) if isinstance(x, Tensor) and x.requires_grad else x for x in arguments]
    return function(*aliases, **keywords)


def _require_keywords(function: Callable[..., object], keywords: dict[str, object]) -> None:
    """A function that lacks a setting has not given a wrong answer, so its row is blocked."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # A compiled function has no signature, and the call will tell.
        return
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if not takes_any and (missing := [name for name in keywords if name not in parameters]):
        raise Unavailable(
            f"the provider does not take {', '.join(missing)}: choose another, or another setting"
        )


def _tensors(result: object) -> Sequence[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    if isinstance(result, (tuple, list)) and all(isinstance(item, Tensor) for item in result):
        return result
    raise WrongAnswer(f"returned the wrong type: {type(result).__name__} instead of a tensor")


def _with_gradients(
    forward: Callable[[], object], inputs: list[Tensor], upstream: list[Tensor]
) -> tuple[Tensor, ...]:
    results = _tensors(forward())
    # Those past the upstream gradients have none of their own, like an entropy that is only logged.
    driven = [result for result in results if result.is_floating_point()][: len(upstream)]
    got, wanted = ([list(tensor.shape) for tensor in each] for each in (driven, upstream))
    if got != wanted:
        is_, should = (", ".join(map(str, shapes)) or "no real tensor" for shapes in (got, wanted))
        raise WrongAnswer(f"returned the wrong shape: {is_} instead of {should}")
    if not all(result.requires_grad for result in driven):
        raise WrongAnswer("returned a result that has no gradient")
    # To autograd a missing gradient is zero. The judge then names the input that lacks it.
    gradients = torch.autograd.grad(driven, inputs, upstream, materialize_grads=True)
    return *(result.detach() for result in results), *gradients
