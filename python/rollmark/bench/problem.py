"""A case of a Python workload, as python/bench/python_problem.cpp gives it to the harness."""

import dataclasses
import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ..providers import Kernel
from .call import BoundCall
from .case import Case, is_real
from .device import TorchDevice
from .errors import Mistake, WrongAnswer, is_out_of_memory
from .garbage import importing
from .judge import (
    Comparison,
    Joined,
    Split,
    find_split,
    in_float64,
    part_of,
    require_written,
    widened,
)
from .tracing import tensors_in, trace_on, trace_on_fakes

# The most values of inputs that float64 takes at once, where the batch can be split.
MOST_AT_ONCE = 1 << 26
# The most values of inputs that a probe takes, since it may need room for several copies.
MOST_TO_PROBE = 1 << 30
_DECOY_ELEMENTS = 1 << 19
_TOKENS_TO_TRY_A_SPLIT = 16
_ROWS_WITH_A_GRADIENT = 8
_DRAWN_AT_ONCE = 1 << 20
_WIDE_BOUND = 0.1
_SMALLER = "fewer tokens"
_SPARSE = "upstream gradients of the other sign, most of them zero"


@importing()
def open_problem(job: str, device: TorchDevice, poison: int) -> "Problem":
    return Problem(Case.of_job(json.loads(job)), device, poison)


class Problem:
    """The harness holds each input as a flat tensor, and the upstream gradients come last."""

    def __init__(self, case: Case, device: TorchDevice, poison: int, about: str = "") -> None:
        self.about = about
        """What sets a companion's inputs apart. Empty for the timed ones."""
        self._case = case
        self._device = device
        self._poison = poison
        self._drawn: list[Tensor] = []
        self._companions: list[Problem] = []
        self._is_verified = True
        self._widest = 0.0, ""  # The largest bound so far, and its result's name.
        with case.blaming(), device.off_the_books():
            self._trace = trace = trace_on_fakes(case) or trace_on(device.device, case)
        self._outlines = list(tensors_in([trace.arguments, trace.upstream]))
        self._first_real = next(i for i, x in enumerate(trace.arguments) if is_real(x))
        self._differentiated = case.differentiated(trace.arguments)

        names = case.names(len(trace.arguments))
        count = len(trace.results) - len(self._differentiated)
        self._names = [f"output {i + 1}" if count > 1 else "output" for i in range(count)]
        self._names += [f"gradient of {names[i]}" for i in self._differentiated]
        names = [n for n, x in zip(names, trace.arguments, strict=True) if isinstance(x, Tensor)]
        names += ["upstream gradient"] * len(trace.upstream)

        # Each a name, a dtype and a shape. Inputs of types that the harness lacks are bytes to it.
        self.inputs = [
            (name, str(x.dtype), [x.numel()]) if is_real(x) else (name, "torch.bool", [x.nbytes])
            for name, x in zip(names, self._outlines, strict=True)
        ]
        self.outputs = [
            (name, str(x.dtype), list(x.shape))
            for name, x in zip(self._names, trace.results, strict=True)
        ]
        self.rows = case.batch * case.seq_len
        self.read_bytes = 0 if case.workload.sparse else trace.read_bytes
        self.written_bytes = trace.written_bytes

    def make(self, which: int) -> Tensor:
        """That input, flat. Where it can be, it is the very memory that was drawn, since a case
        that fits a card need not leave room for a copy."""
        like, device = self._outlines[which], self._device.device
        with self._case.blaming(), self._device.off_the_books(but_for=like.nbytes):
            if which == 0:
                self._drawn = self._draw()
            x = self._drawn.pop(0)
            if not (x.device == device and _is_alone_in_its_memory(x, like)):
                x = torch.empty_like(like, device=device).copy_(x)
        flat = x.as_strided([x.numel()], [1])
        return flat if is_real(x) else flat.view(torch.bool)

    def toggle_decoy(self, flats: list[Tensor]) -> None:
        """Reverses the first rows of an input, which keeps what each row sums to."""
        x = self._unpack(flats)[0][self._first_real]
        while x.dim() > 1 and x[0].numel() > _DECOY_ELEMENTS:
            x = x[0]
        if x.dim() > 0 and x.numel() > 0:
            head = x[: _DECOY_ELEMENTS // x[0].numel()]
            head.copy_(head.flip(-1))

    def bind(self, kernel: Kernel, flats: list[Tensor]) -> BoundCall:
        arguments, upstream = self._unpack(flats)
        leaves = [arguments[i] for i in self._differentiated]
        return BoundCall(kernel, arguments, self._case.keywords(), leaves, upstream)

    def judge(
        self, flats: list[Tensor], got: list[Tensor], in_full: bool
    ) -> tuple[str, float, int]:
        """The fault if there is one, the largest error, and the rows that were verified."""
        try:
            with self._device.off_the_books():
                if self._is_verified:
                    try:
                        return "", self._compare(flats, got, in_full), self.rows
                    except Exception as error:
                        if not is_out_of_memory(error) or self.about == _SMALLER:
                            raise
                self._is_verified = False
                if not self.about:
                    self._search(got)
                return "", 0, 0
        except WrongAnswer as wrong:
            return str(wrong), 0, 0

    def companions(self) -> list["Problem"]:
        """The same case with each probe. A smaller one, if it is very large or float64 did not
        fit it."""
        case = self._case
        abouts = [*case.workload.probes, *([_SPARSE] if case.trains else [])]
        most = MOST_TO_PROBE
        if not self._is_verified:
            most = min(MOST_AT_ONCE, self._elements()) // 4
            abouts.insert(0, _SMALLER)
        if self._elements() > most:
            tokens = max(self.rows * most // self._elements(), 1)
            seq_len = min(case.seq_len, tokens)
            case = dataclasses.replace(case, batch=tokens // seq_len, seq_len=seq_len)
        self._companions = [Problem(case, self._device, self._poison, about) for about in abouts]
        return self._companions

    def verified(self) -> str:
        done = [each for each in self._companions if each._is_verified and each.about != _SMALLER]
        words = f"{', '.join(self._names)}, on "
        if self._is_verified:
            words += f"{self.rows} of {self.rows} timed rows"
        else:
            words += (
                f"a case of {self._companions[0].rows} rows, since float64 did not fit the timed "
                "one, which was only searched for NaN and unwritten values"
            )
        if self._is_verified and done and done[0].rows < self.rows:
            words += f", and on a case of {done[0].rows} rows"
        return words + "".join(f"; with {each.about}" for each in done)

    def caveat(self) -> str:
        bound, name = self._widest
        if bound <= max(_WIDE_BOUND, self._case.workload.tolerance or 0):
            return ""
        return (
            f"Plain PyTorch errs so much on these inputs that the {name} may be off by {bound:.2g} "
            "of its norm: scale the inputs, or compute the reference in float32."
        )

    def _draw(self) -> list[Tensor]:
        arguments = self._case.draw(self._device.device)
        upstream = [_normal_like(x, self._device.device) for x in self._trace.upstream]
        if probe := self._case.workload.probes.get(self.about):
            arguments[self._first_real] = probe(arguments[self._first_real])
            # One that is near zero by chance would hide what an outlier does in its place.
            upstream = [x.add_(x.sign()) for x in upstream]
        if self.about == _SPARSE:
            upstream = [_few_rows_of(-x) for x in upstream]
        return list(tensors_in([arguments, upstream]))

    def _unpack(self, flats: list[Tensor]) -> tuple[list[Any], list[Tensor]]:
        tensors = map(_shaped, flats, self._outlines)
        arguments = [next(tensors) if isinstance(x, Tensor) else x for x in self._trace.arguments]
        return arguments, list(tensors)

    def _elements(self) -> int:
        return sum(x.numel() for x in self._outlines)

    @functools.cached_property
    def _split(self) -> Split | None:
        if self._elements() <= MOST_AT_ONCE or self._case.batch == 1:
            return None
        case, device = self._case, self._device
        # A workload may refuse the trial's sizes, as one that works on chunks of tokens does.
        for seq_len in sorted({min(case.seq_len, _TOKENS_TO_TRY_A_SPLIT), case.seq_len}):
            small = (dataclasses.replace(case, batch=b, seq_len=seq_len) for b in (1, 2))
            try:
                one, two = (widened(c.draw(device.device), device.for_float64) for c in small)
                return find_split(case, one, two)
            except Exception as error:
                if is_out_of_memory(error):
                    raise
        return None

    def _compare(self, flats: list[Tensor], got: list[Tensor], in_full: bool) -> float:
        batch = self._case.batch
        split = self._split
        if split is None:
            versions = self._references(*self._unpack(flats))
            return max(self._check(i, got[i], each, 0) for i, each in enumerate(versions))

        joins = split.outputs + [
            Joined.END_TO_END if split.batched[i] else Joined.SUM for i in self._differentiated
        ]
        step = max(batch * MOST_AT_ONCE // self._elements(), 1)
        errors = [0.0]
        totals: dict[int, Tensor] = {}
        for start in range(0, batch if in_full else 1, step):
            stop = min(start + step, batch)
            share = (stop - start) / batch
            arguments, upstream = self._unpack(flats)
            driven = [join for join, x in zip(split.outputs, got, strict=False) if is_real(x)]
            for i, join in enumerate(driven if upstream else ()):
                if join is Joined.END_TO_END:
                    upstream[i] = part_of(upstream[i], start, stop, batch)
                elif join is Joined.MEAN:
                    upstream[i] = upstream[i] * share
            versions = self._references(split.cut(arguments, start, stop, batch), upstream)
            for i, each in enumerate(versions):
                if joins[i] is Joined.END_TO_END:
                    part = part_of(got[i], start, stop, batch)
                    errors.append(self._check(i, part, each, len(got[i]) // batch * start))
                else:
                    terms = torch.stack(widened(each, self._device.for_float64))
                    terms = terms * share if joins[i] is Joined.MEAN else terms
                    totals[i] = totals[i] + terms if i in totals else terms
        if in_full:
            errors += [self._check(i, got[i], list(each), 0) for i, each in totals.items()]
        return max(errors)

    def _search(self, got: list[Tensor]) -> None:
        for name, result in zip(self._names, got, strict=True):
            for at in range(0, result.numel(), MOST_AT_ONCE):
                require_written(name, result.view(-1)[at : at + MOST_AT_ONCE], self._poison, at)

    def _references(self, arguments: list[Any], upstream: list[Tensor]) -> Iterator[list[Tensor]]:
        """For each result: that in float64, and then those of plain PyTorch."""
        evaluate, wide = self._case.evaluate, self._device.for_float64
        with self._case.blaming():
            runs = [in_float64(evaluate, widened(arguments, wide), widened(upstream, wide))]
            runs.append(evaluate(arguments, upstream))
            if self.about in self._case.workload.probes:
                # A probe may make the job ill-conditioned. A kernel that rounds its input once
                # more, as one that scales it first does, is still right.
                nudged = list(arguments)
                nudged[self._first_real] = _rounded_again(arguments[self._first_real])
                runs.append(evaluate(nudged, upstream))
        return map(list, zip(*runs, strict=True))

    def _check(self, which: int, got: Tensor, versions: Sequence[Tensor], first: int) -> float:
        name = self._names[which]
        exact, *plain = versions
        comparison = Comparison(exact, plain, got.dtype, self._case.workload.tolerance)
        if self.about in self._case.workload.probes and not comparison.is_well_posed:
            # Rounding decides the values here, but is no excuse for an overflow.
            self._is_verified = False
            comparison.check_finite(name, got, first, self._poison)
            return 0
        if comparison.has_nan:
            raise Mistake(f"its reference gives NaN in the {name}")
        self._widest = max(self._widest, (comparison.row_bound, name))
        return comparison.check(name, got, first, self._poison)


def _shaped(flat: Tensor, like: Tensor) -> Tensor:
    return flat.data.view(like.dtype).as_strided(like.shape, like.stride()).detach()


def _is_alone_in_its_memory(x: Tensor, like: Tensor) -> bool:
    """And is laid out like `like`. Not if the workload has kept it, or returned it twice."""
    storage = x.untyped_storage()
    return (
        (x.dtype, x.shape, x.stride()) == (like.dtype, like.shape, like.stride())
        and storage.nbytes() == like.nbytes
        and storage.resizable()  # Or the memory is NumPy's.
        and torch._C._storage_Use_Count(storage._cdata) == 2  # x, and `storage`.
    )


def _normal_like(like: Tensor, device: torch.device) -> Tensor:
    if device.type != "cpu":
        return torch.randn_like(like, device=device)
    # Drawn in bfloat16 by PyTorch 2.11, one value in 256 would be exactly zero.
    x = torch.empty_like(like, device=device)
    for part in torch.split(x.as_strided([x.numel()], [1]), _DRAWN_AT_ONCE):
        part.copy_(torch.randn(len(part), dtype=torch.float32))
    return x


def _few_rows_of(x: Tensor) -> Tensor:
    """With the first and the last. One row that a sum drops is then a large part of it."""
    rows = x.reshape(-1, x.shape[-1] if x.dim() > 1 else 1)
    count = max(min(_ROWS_WITH_A_GRADIENT, len(rows) // 2), 1)
    kept = [(len(rows) - 1) * (count - 1 - i) // max(count - 1, 1) for i in range(count)]
    few = torch.zeros_like(rows)
    few[kept] = rows[kept]
    return few.view(x.shape)


def _rounded_again(x: Tensor) -> Tensor:
    """With about half of its values moved to a neighbour."""
    noise = torch.rand_like(x, dtype=torch.float32).sub_(0.5).mul_(2 * torch.finfo(x.dtype).eps)
    return torch.addcmul(x, x, noise).to(x.dtype).where(x.isfinite(), x)
