"""Brings what callers pass into the form that the ops' schemas take.

Only Python types are checked here. Ranges, shapes, dtypes and devices are checked once, in C++.
Each function tries the usual type first: these run on every call.
"""

import numbers
from typing import Any, Final, TypedDict

import torch
from torch import Tensor

from ._dtensor import replicated

_MASK_DTYPES = (torch.bool, torch.int32, torch.int64)

LOGP_OPTIONS_SCHEMA = (
    "Tensor? mask, Tensor? support, Tensor? temperatures, float temperature, int ignore_index, "
    "float? softcap, SymInt? vocab_size, SymInt? vocab_start, float scale"
)
LogpOptions = tuple[
    Tensor | None, Tensor | None, Tensor | None, float, int,
    float | None, int | None, int | None, float,
]  # fmt: skip
# Places in LogpOptions. It is a plain tuple, since a named one takes time to make.
MASK: Final = 0
SUPPORT: Final = 1
TEMPERATURES: Final = 2
VOCAB_START: Final = 7


class LogpKeywords(TypedDict, total=False):
    """The keywords that both short forms pass on."""

    support: Tensor | None
    temperature: float | Tensor
    scale: float
    mask: Tensor | None
    ignore_index: int
    softcap: float | None
    vocab_size: int | None
    group: "torch.distributed.ProcessGroup | None"
    vocab_start: int


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, got {type(value).__name__}")


def tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise wrong_type(name, "a torch.Tensor", value)
    if value.is_nested:
        raise ValueError(f"{name} must not be nested: pass {name}.values(), which holds every row")
    return value


def local_tensor(name: str, value: object) -> Tensor:
    """For an argument that every process has whole: a replicated DTensor gives its own copy."""
    if type(value) is Tensor and not value.is_nested:
        return value
    local: Tensor = replicated(name, tensor(name, value))
    return local


def real(name: str, value: Any, expected: str = "a number") -> float:
    if type(value) is float:
        return value
    if isinstance(value, bool) or not isinstance(value, int | numbers.Real | torch.SymFloat):
        raise wrong_type(name, expected, value)
    if isinstance(value, int) and not -1e308 < value < 1e308:
        raise ValueError(f"{name} must fit in a float, got an integer that does not")
    return float(value)


def integer(name: str, value: Any, expected: str = "an integer") -> int:
    if type(value) is not int:
        if isinstance(value, torch.SymInt):
            return value  # type: ignore[return-value]
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise wrong_type(name, expected, value)
        value = int(value)
    if not -(2**63) <= value <= 2**63 - 1:
        raise ValueError(f"{name} must fit in int64, got an integer that does not")
    return value  # type: ignore[no-any-return]


def real_per_row(name: str, value: object) -> tuple[Tensor | None, float]:
    """A tensor and a scalar, of which the scalar counts only if the tensor is None."""
    if type(value) is float:
        return None, value
    if isinstance(value, Tensor):
        return local_tensor(name, value), 0.0
    return None, real(name, value, "a number or a torch.Tensor")


def integer_per_row(name: str, value: object) -> tuple[Tensor | None, int]:
    if type(value) is int and -(2**63) <= value <= 2**63 - 1:
        return None, value
    if isinstance(value, Tensor):
        return local_tensor(name, value), 0
    return None, integer(name, value, "an integer or a torch.Tensor")


def refuse_learned_temperature(temperatures: Tensor | None) -> None:
    if temperatures is not None and temperatures.requires_grad:
        raise ValueError("temperature gets no gradient: detach it, or divide the logits by it")


def logp_options(
    support: object,
    temperature: object,
    scale: object,
    mask: object,
    ignore_index: object,
    softcap: object,
    vocab_size: object,
    vocab_start: object,
    sharded: bool,
) -> LogpOptions:
    """The options of a scoring op, in the order of LOGP_OPTIONS_SCHEMA."""
    flags = None if mask is None else local_tensor("mask", mask)
    if flags is not None and flags.dtype not in _MASK_DTYPES:
        flags = flags != 0
    temperatures, scalar = real_per_row("temperature", temperature)
    if temperatures is not None and torch.is_grad_enabled():
        refuse_learned_temperature(temperatures)
    start = integer("vocab_start", vocab_start)
    if not sharded and start != 0:
        raise ValueError("vocab_start needs group, the processes that hold the other shards")
    return (
        flags,
        None if support is None else local_tensor("support", support),
        temperatures,
        scalar,
        integer("ignore_index", ignore_index),
        None if softcap is None else real("softcap", softcap),
        None if vocab_size is None else integer("vocab_size", vocab_size),
        start if sharded else None,
        real("scale", scale),
    )
