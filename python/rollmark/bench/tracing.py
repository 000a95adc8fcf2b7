"""The shapes, memory and traffic of a case, from one run of its reference on fake tensors."""

import contextlib
import dataclasses
import re
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import fake_tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .case import Case, is_real

CPU = torch.device("cpu")
NEEDS_VALUES = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedOperatorException,
)
# These read only a few values of their first argument.
_LOOKUPS = ("embedding", "_embedding_bag", "gather", "index", "index_select", "nll_loss_forward")
# PyTorch tags these as random for a dropout or a noise that is usually off.
_SELDOM_RANDOM = re.compile("^dropout|attention|rnn|lstm|gru|rrelu")


@dataclasses.dataclass(frozen=True)
class Trace:
    """Its tensors are on the meta device."""

    arguments: list[Any]
    upstream: list[Tensor]
    results: list[Tensor]
    peak_bytes: int
    read_bytes: int
    written_bytes: int
    """Of the results, but for one that is an input or another result, as a sum's gradients are."""

    @property
    def least_bytes(self) -> int:
        """What any provider holds at the end of a call."""
        inputs = tensors_in([self.arguments, self.upstream])
        return sum(x.nbytes for x in inputs) + self.written_bytes


def tensors_in(values: object) -> Iterator[Tensor]:
    return (value for value in tree_leaves(values) if isinstance(value, Tensor))


@contextlib.contextmanager
def fake_tensors() -> Iterator[fake_tensor.FakeTensorMode]:
    with fake_tensor.FakeTensorMode(allow_non_fake_inputs=True) as mode:
        yield mode


def trace_on_fakes(case: Case) -> Trace | None:
    """None if the workload needs the values of its tensors."""
    try:
        with fake_tensors() as mode, _NothingKept(mode), _AsOnAGpu():
            found = _run(case, CPU)
    except NEEDS_VALUES:
        return None
    return _without_values(found)


def trace_on(device: torch.device, case: Case) -> Trace:
    return _without_values(_run(case, device))


def _run(case: Case, device: torch.device) -> Trace:
    arguments = case.draw(device)
    driven = filter(is_real, case.forward(arguments)) if case.trains else ()
    upstream = [output.new_ones(output.shape) for output in driven]
    meter = _Meter(list(tensors_in([arguments, upstream])))
    with meter:
        results = case.evaluate(arguments, upstream)
    traffic = meter.read_bytes(), meter.written_bytes(results)
    return Trace(arguments, upstream, results, meter.peak_bytes, *traffic)


def _without_values(trace: Trace) -> Trace:
    def outline(values: list[Any]) -> list[Any]:
        def one(x: Tensor) -> Tensor:
            strided = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
            return torch.empty_like(strided)  # Dense, with its dimensions in the same order.

        return [one(x) if isinstance(x, Tensor) else x for x in values]

    arguments, upstream, results = map(outline, (trace.arguments, trace.upstream, trace.results))
    return dataclasses.replace(trace, arguments=arguments, upstream=upstream, results=results)


class _NothingKept(TorchFunctionMode):
    """A tensor that a workload caches during a trace has no values, and would spoil real calls."""

    def __init__(self, mode: fake_tensor.FakeTensorMode) -> None:
        super().__init__()
        self._mode = mode

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        for x in tensors_in([args, kwargs]):
            if isinstance(x, fake_tensor.FakeTensor) and x.fake_mode is not self._mode:
                raise RuntimeError("a tensor is kept from an earlier call: make it in `inputs`")
        return func(*args, **(kwargs or {}))


class _AsOnAGpu(TorchFunctionMode):
    """A CPU builds rms_norm from float32 steps. A GPU has one kernel, with layer_norm's memory."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        is_rms_norm = func in (torch.nn.functional.rms_norm, torch.rms_norm)
        return (_like_rms_norm if is_rms_norm else func)(*args, **(kwargs or {}))


def _like_rms_norm(
    input: Tensor, normalized_shape: Any, weight: Any = None, eps: Any = 0
) -> Tensor:
    return torch.nn.functional.layer_norm(input, normalized_shape, weight)


class _Meter(TorchDispatchMode):
    """Follows the memory that is alive, and which parts of the inputs are read."""

    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._inputs = {id(x.untyped_storage()): x.untyped_storage() for x in inputs}
        self._parts_read: dict[int, dict[object, int]] = {key: {} for key in self._inputs}
        self._alive = {key: storage.nbytes() for key, storage in self._inputs.items()}
        self.peak_bytes = sum(self._alive.values())

    def read_bytes(self) -> int:
        return sum(
            min(sum(parts.values()), self._inputs[key].nbytes())
            for key, parts in self._parts_read.items()
        )

    def written_bytes(self, results: list[Tensor]) -> int:
        parts = {(id(x.untyped_storage()), x.storage_offset()): x for x in results}
        return sum(
            min(x.nbytes, x.untyped_storage().nbytes())
            for (key, _), x in parts.items()
            if key not in self._inputs
        )

    def __torch_dispatch__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        outputs = list(tensors_in(result))
        for output in outputs:
            storage = output.untyped_storage()
            if id(storage) not in self._alive:
                self._alive[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self._alive.pop, id(storage))
        self.peak_bytes = max(self.peak_bytes, sum(self._alive.values()))

        name = func.overloadpacket.__name__
        if torch.Tag.nondeterministic_seeded in func.tags and not _SELDOM_RANDOM.search(name):
            raise RuntimeError("no kernel can match random numbers: draw them in `inputs`")
        if outputs and not (func.is_view or name.endswith("_like") or name.startswith("new_")):
            for x in tensors_in([args[1:] if name in _LOOKUPS else args, kwargs]):
                parts = self._parts_read.get(id(x.untyped_storage()), {})
                parts[x.storage_offset(), x.numel()] = x.nbytes
        return result
