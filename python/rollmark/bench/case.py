"""One case of a Python workload: draws its inputs, and runs its reference."""

import contextlib
import inspect
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._profile import ModelProfile
from .._workload import Workload
from .definition import TRAIN, blaming, find_workload, mistake, settings_of

REAL = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_MOST_DIMENSIONS = 8


def is_real(value: object) -> bool:
    return isinstance(value, Tensor) and value.dtype in REAL


@dataclass(frozen=True)
class Case:
    workload: Workload
    trains: bool
    model: ModelProfile
    batch: int
    seq_len: int
    dtype: torch.dtype
    settings: dict[str, Any]
    seed: int

    @staticmethod
    def of_job(job: dict[str, Any]) -> "Case":
        """From the job of src/bench/protocol.h."""
        what = job["what"]
        workload = find_workload(what["workload"], job["workload_file"])
        given = what["params"]
        settings = {
            name: given.get(name, default[0])
            if isinstance(default, tuple)
            else type(default)(given.get(name, default))
            for name, default in workload.settings.items()
        }
        return Case(
            workload,
            what["workload"].endswith(TRAIN),
            ModelProfile(json.loads(job["model"])),
            what["shape"]["batch"],
            what["shape"].get("seq_len", 1),
            getattr(torch, what["dtype"]),
            settings,
            job["seed"],
        )

    def blaming(self) -> contextlib.AbstractContextManager[None]:
        return blaming(inspect.getfile(type(self.workload)))

    def keywords(self, member: str = "reference") -> dict[str, Any]:
        return {name: self.settings[name] for name in settings_of(self.workload, member)}

    def draw(self, device: torch.device) -> list[Any]:
        """The arguments of a call."""
        sizes = self.model, self.batch, self.seq_len
        self._require_takes("inputs", sizes, "model, batch and seq_len")
        torch.manual_seed(self.seed)
        with device, default_dtype(self.dtype):
            drawn = self.workload.inputs(*sizes, **self.keywords("inputs"))
        arguments = list(drawn) if isinstance(drawn, (tuple, list)) else [drawn]
        plain = (Tensor, int, float, str, torch.dtype, type(None))
        if not (all(isinstance(x, plain) for x in arguments) and any(map(is_real, arguments))):
            raise mistake(
                self.workload,
                "inputs",
                "`inputs` must return a tuple of tensors and numbers, with a floating-point tensor",
            )
        self._require_takes("reference", arguments, f"the {len(arguments)} values from `inputs`")
        return [x.detach() if isinstance(x, Tensor) else x for x in arguments]

    def names(self, count: int) -> list[str]:
        """Of that many arguments."""
        parameters = inspect.signature(self.workload.reference).parameters.values()
        named = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        return [named[i] if i < len(named) else f"input {i + 1}" for i in range(count)]

    def differentiated(self, arguments: Sequence[object]) -> list[int]:
        """Which arguments get a gradient."""
        return [
            i
            for i, name in enumerate(self.names(len(arguments)))
            if self.trains and is_real(arguments[i]) and name not in self.workload.constants
        ]

    def forward(self, arguments: Sequence[object]) -> list[Tensor]:
        versions = [getattr(x, "_version", 0) for x in arguments]
        result = self.workload.reference(*arguments, **self.keywords())
        outputs = list(result) if isinstance(result, (tuple, list)) else [result]
        if not outputs or not all(map(_is_output, outputs)):
            raise mistake(
                self.workload,
                "reference",
                "`reference` must return a tensor or a tuple of them, none empty, each of "
                f"floating point, int32 or int64, with up to {_MOST_DIMENSIONS} dimensions",
            )
        for name, x, version in zip(self.names(len(arguments)), arguments, versions, strict=True):
            if getattr(x, "_version", 0) != version:
                raise mistake(self.workload, "reference", f"`reference` overwrites {name}")
        return outputs

    def evaluate(self, arguments: Sequence[Any], upstream: Sequence[Tensor]) -> list[Tensor]:
        """The outputs, and then the gradients. Each real output has an upstream gradient."""
        if not self.trains:
            return self.forward(arguments)
        wanted = self.differentiated(arguments)
        leaves = [
            x.detach().requires_grad_() if i in wanted else x for i, x in enumerate(arguments)
        ]
        outputs = self.forward(leaves)
        driven = [output for output in outputs if is_real(output)]
        if not driven or not all(output.requires_grad for output in driven):
            complaint = "an output of `reference` has no gradient: set `train = False`"
            raise mistake(self.workload, "reference", complaint)
        found = torch.autograd.grad(
            driven, [leaves[i] for i in wanted], upstream, allow_unused=True
        )
        for i, gradient in zip(wanted, found, strict=True):
            if gradient is None:
                complaint = f"{self.names(i + 1)[i]} gets no gradient: list it in `constants`"
                raise mistake(self.workload, "reference", complaint)
        return [*(output.detach() for output in outputs), *found]

    def _require_takes(self, member: str, arguments: Sequence[object], these: str) -> None:
        try:
            signature = inspect.signature(getattr(self.workload, member))
            signature.bind(*arguments, **self.keywords(member))
        except TypeError as error:
            complaint = f"`{member}` must take self and {these} ({error})"
            raise mistake(self.workload, member, complaint) from None


def _is_output(value: object) -> bool:
    return (
        isinstance(value, Tensor)
        and value.dtype in (*REAL, torch.int32, torch.int64)
        and value.numel() > 0
        and value.dim() <= _MOST_DIMENSIONS
    )


@contextlib.contextmanager
def default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)
