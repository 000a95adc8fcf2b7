"""Holds a provider's tensors against the reference in float64 (docs/adding-a-workload.md)."""

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .case import REAL, Case, default_dtype, is_real
from .errors import WrongAnswer

_LEAST_BOUND = {
    torch.bfloat16: 1e-2,
    torch.float16: 1.5e-3,
    torch.float32: 1e-4,
    torch.float64: 1e-9,
}
_TIMES_PLAIN = 3
_LARGEST_BOUND = 0.5  # Zeros are off by 1.
_ELEMENT_TO_ROW = 4  # The worst of many roundings is this much above their mean.
_SMALLEST_ROW = 1 / 16  # Of the usual one. A row that cancels to less keeps the error of its terms.
_NARROWEST_ROW = 16


class Joined(enum.Enum):
    """How a result follows from those of parts of the batch."""

    END_TO_END = enum.auto()
    SUM = enum.auto()
    MEAN = enum.auto()


@dataclass(frozen=True)
class Split:
    """How a case falls into parts of its batch, which float64 can take one at a time."""

    batched: list[bool]
    """For each argument, whether its first dimension is a multiple of the batch."""
    outputs: list[Joined]

    def cut(self, arguments: Sequence[Any], start: int, stop: int, batch: int) -> list[Any]:
        pairs = zip(arguments, self.batched, strict=True)
        return [part_of(x, start, stop, batch) if batched else x for x, batched in pairs]


def part_of(x: Tensor, start: int, stop: int, batch: int) -> Tensor:
    return x[len(x) // batch * start : len(x) // batch * stop]


def find_split(case: Case, one: list[Any], two: list[Any]) -> Split | None:
    """Tries it, on float64 arguments for batches of 1 and 2. None if the parts are not apart."""
    batched = []
    for small, large in zip(one, two, strict=True):
        if not isinstance(small, Tensor):
            alike, doubles = small == large, False
        else:
            alike = small.shape == large.shape
            doubles = not alike and large.shape == (2 * len(small), *small.shape[1:])
        if not (alike or doubles):
            return None
        batched.append(doubles)
    split = Split(batched, [])
    parts = two, split.cut(two, 0, 1, 2), split.cut(two, 1, 2, 2)
    for whole, first, second in zip(*(in_float64(case.forward, x) for x in parts), strict=True):
        if whole.shape == first.shape:
            joins = {Joined.SUM: first + second, Joined.MEAN: (first + second) / 2}
        else:
            joins = {Joined.END_TO_END: torch.cat([first, second])}
        fitting = [
            join
            for join, joined in joins.items()
            if joined.shape == whole.shape and torch.allclose(joined.double(), whole.double(), 1e-9)
        ]
        if len(fitting) != 1:
            return None
        split.outputs.extend(fitting)
    return split


def widened(values: Sequence[Any], device: torch.device) -> list[Any]:
    moved = [x.to(device) if isinstance(x, Tensor) else x for x in values]
    return [x.double() if is_real(x) else x for x in moved]


def in_float64(function: Callable[..., list[Tensor]], *arguments: object) -> list[Tensor]:
    with default_dtype(torch.float64), _StayWide():
        return function(*arguments)


class _StayWide(TorchFunctionMode):
    """A reference's `.float()` is meant to widen. Here it would round."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        def wide(value: object) -> object:
            return torch.float64 if isinstance(value, torch.dtype) and value in REAL else value

        if func in (Tensor.float, Tensor.half, Tensor.bfloat16):
            func = Tensor.double
        return func(*map(wide, args), **{name: wide(x) for name, x in (kwargs or {}).items()})


class Comparison:
    """One result in float64, and what plain PyTorch's versions of it say that others may err by.

    A row is a vector along the last dimension. Its error is a share of its norm, and an element's
    a share of its own size plus the row's root mean square, so that neither few wrong rows nor few
    wrong columns are averaged away.
    """

    def __init__(
        self, exact: Tensor, plain: Sequence[Tensor], dtype: torch.dtype, tolerance: float | None
    ) -> None:
        self._dtype = dtype
        self._shape = exact.shape
        self._width = exact.shape[-1] if exact.dim() else 1
        if self._width < _NARROWEST_ROW:
            self._width = exact.numel()
        self._exact = exact = exact.reshape(-1, self._width)
        self._plain = plain
        self.has_nan = bool(exact.isnan().any())
        self.is_well_posed = not self.has_nan
        self.row_bound = 0.0
        if dtype not in REAL:
            return
        self._rounded = exact.to(dtype)  # Infinite, where the type cannot hold it.
        sizes = exact.abs().where(self._rounded.isfinite(), 0)
        rows = _root_mean_square(sizes)
        usual = float(rows.where(rows > 0, math.nan).nanmedian().nan_to_num())
        self._row_scale = rows.clamp(min=max(usual * _SMALLEST_ROW, torch.finfo(dtype).tiny))
        self._element_scale = sizes.add_(self._row_scale)

        self.row_bound = tolerance or _LEAST_BOUND[dtype]
        self._element_bound = _ELEMENT_TO_ROW * self.row_bound
        for version in plain:
            row, element = (_TIMES_PLAIN * float(errors.max()) for errors in self._errors(version))
            self.is_well_posed &= row <= _LARGEST_BOUND
            if math.isfinite(row):
                self.row_bound = max(self.row_bound, min(row, _LARGEST_BOUND))
                self._element_bound = max(self._element_bound, element)

    def check(self, name: str, got: Tensor, first: int, poison: int) -> float:
        """The worst row's error. Raises WrongAnswer. `first` is where this part starts."""
        got = got.to(self._exact.device).reshape(self._exact.shape)
        if self._dtype in REAL:
            rows, elements = self._errors(got)
            wrong, wrong_rows = elements > self._element_bound, rows > self.row_bound
        else:  # Rounding may decide between two answers, as in an argmax.
            rows = elements = wrong = got != self._exact
            for version in self._plain:
                wrong = wrong & (got != version.to(got.device).reshape(got.shape))
            wrong_rows = wrong.any(-1, keepdim=True)
        faulty = wrong_rows | wrong.any(-1, keepdim=True)
        if not faulty.any():
            return float(rows.max()) if self._dtype in REAL else 0

        require_written(name, got.where(wrong, 0), poison, first * self._per_slab())
        row = int(faulty.int().argmax())
        column = int(elements[row].double().where(wrong[row] | ~wrong[row].any(), 0).argmax())
        index = [
            int(i)
            for i in torch.unravel_index(torch.tensor(row * self._width + column), self._shape)
        ]
        at = f" at {[index[0] + first, *index[1:]]}" if index else ""
        words = (
            f"gave a wrong {name}{at}: {got[row, column].item():.5g}, where the reference has "
            f"{self._exact[row, column].item():.5g}"
        )
        if self._dtype in REAL and wrong_rows[row]:
            words += (
                f". That row is off by {float(rows[row]):.2g} of its norm, where the bound is "
                f"{self.row_bound:.2g}"
            )
        raise WrongAnswer(f"{words} ({int(faulty.sum())} of {len(faulty)} rows checked are bad)")

    def check_finite(self, name: str, got: Tensor, first: int, poison: int) -> None:
        """Raises WrongAnswer if the result is not finite, although plain PyTorch's is."""
        if not all(version.isfinite().all() for version in self._plain):
            return
        require_written(name, got, poison, first * self._per_slab())
        if got.isinf().any():
            raise WrongAnswer(f"returned an infinite value in the {name}")

    def _per_slab(self) -> int:
        return math.prod(self._shape[1:])

    def _errors(self, got: Tensor) -> tuple[Tensor, Tensor]:
        got = got.to(self._exact.device).reshape(self._exact.shape)
        off = (got - self._exact).abs_().nan_to_num_(math.inf, math.inf)
        off.masked_fill_(got.isinf() & (got == self._rounded), 0)
        return _root_mean_square(off) / self._row_scale, off.div_(self._element_scale)


def require_written(name: str, got: Tensor, poison: int, first: int = 0) -> None:
    unwritten = torch.full([got.element_size()], poison, dtype=torch.uint8).view(got.dtype).item()
    for found, words in (
        (got == unwritten, "left element {} of the {} unwritten"),
        (got.isnan(), "returned NaN in element {} of the {}"),
    ):
        if found.any():
            raise WrongAnswer(words.format(first + int(found.view(torch.uint8).argmax()), name))


def _root_mean_square(rows: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(rows, dim=-1, keepdim=True)
    return norms / math.sqrt(rows.shape[-1])
