"""Answers the supervisor's questions about workloads and users' code, in a process of its own.

It is started only when there is such a question, and imports PyTorch only for workloads.
"""

import argparse
import contextlib
import dataclasses
import importlib
import json
import re
import socket
from typing import TYPE_CHECKING, Any

from .._profile import ModelProfile
from .definition import mistake, workloads_in
from .errors import Mistake, missing_pytorch
from .user_code import identify

if TYPE_CHECKING:
    from .case import Case
    from .tracing import Trace

# Of a case that is run in earnest, because its workload needs the values of its tensors.
_FEW_TOKENS = 8
# A user's case is rehearsed on real values if it takes no more than this.
_FEW_BYTES = 16 << 20


class _WatchedModel(ModelProfile):
    """Notes the fields that are read."""

    __slots__ = ("read",)

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.read.setdefault(name, super().__getitem__(name))

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in self else super().__getattribute__(name)


def declarations(file: str) -> list[dict[str, object]]:
    _require_pytorch(file)
    return [
        {"name": name, "decode": bool(each.decode), "train": bool(each.train)}
        | {"settings": [_declared(*setting) for setting in each.settings.items()]}
        for name, each in workloads_in(file).items()
    ]


def sizes(job: dict[str, Any]) -> dict[str, object]:
    """The `sizes` that a case takes from its model, or the `absence` of such a step."""
    case = _case_of(job)
    with case.blaming():
        if absence := case.workload.absent_from(case.model):
            return {"absence": str(absence)}
        if (own := case.workload.sizes(case.model)) is not None:
            if not all(type(size) is int and size > 0 for size in own.values()):
                raise mistake(case.workload, "sizes", "`sizes` must give whole numbers above 0")
            return {"sizes": dict(own)}
        model = _WatchedModel(case.model)
        try:
            _draw(dataclasses.replace(case, model=model))
        except TypeError:
            if lacking := [field for field, value in model.read.items() if value is None]:
                return {"absence": f"{model.name} has no {lacking[-1]}."}
            raise
    read = {field: size for field, size in model.read.items() if type(size) is int}
    return {"sizes": {f.removeprefix("num_").removesuffix("_size"): n for f, n in read.items()}}


def memory(job: dict[str, Any]) -> dict[str, object]:
    case = _case_of(job)
    from . import tracing

    with case.blaming():
        whole = tracing.trace_on_fakes(case)
        trace = whole or tracing.trace_on(tracing.CPU, _small(case))
        _require_one_device(case)
        if job["workload_file"]:
            tracing.trace_on_fakes(case)  # A second trace meets any tensor that the first cached.
            _rehearse(case if whole else _small(case), trace)
    native = max(trace.peak_bytes, trace.least_bytes)
    return {"native": float(native), "least": float(trace.least_bytes), "traced": bool(whole)}


def _declared(name: str, default: float | tuple[str, ...]) -> dict[str, object]:
    if isinstance(default, tuple):
        return {"name": name, "words": default}
    return {"name": name, "default": default, "whole": isinstance(default, int)}


def _require_pytorch(what: str) -> None:
    try:
        importlib.import_module("torch")
    except Exception as error:
        raise Mistake(f"{what} is planned in Python, and {missing_pytorch(error)}") from None


def _case_of(job: dict[str, Any]) -> "Case":
    _require_pytorch(job["what"]["workload"])
    from .case import Case

    return Case.of_job(job)


def _small(case: "Case") -> "Case":
    return dataclasses.replace(case, batch=1, seq_len=min(case.seq_len, _FEW_TOKENS))


def _require_one_device(case: "Case") -> None:
    """A tensor that is made on the CPU would otherwise show only on a GPU. The meta device, which
    holds no values, stands in for one."""
    import torch

    try:
        case.forward(_small(case).draw(torch.device("meta")))
    except Exception as error:  # Any other is for want of values.
        if re.search("expected device meta|two devices", str(error)):
            complaint = "a tensor here is on the CPU whatever the device: give it an input's device"
            raise RuntimeError(complaint).with_traceback(error.__traceback__) from None


def _rehearse(case: "Case", trace: "Trace") -> None:
    """Does what the judge will, so that a mistake there shows before anything is measured."""
    import torch

    from .case import is_real
    from .judge import in_float64, widened
    from .tracing import CPU, NEEDS_VALUES, fake_tensors

    has_values = trace.peak_bytes <= _FEW_BYTES
    tensors = contextlib.nullcontext() if has_values else fake_tensors()
    with contextlib.suppress(*NEEDS_VALUES), tensors:
        arguments = case.draw(CPU)
        upstream = [torch.ones(x.shape, dtype=torch.float64) for x in trace.upstream]
        try:
            results = in_float64(case.evaluate, widened(arguments, CPU), upstream)
        except RuntimeError as error:
            if isinstance(error, NEEDS_VALUES):
                raise
            complaint = f"in float64, as the judge runs it: {error}"
            raise RuntimeError(complaint).with_traceback(error.__traceback__) from None
        if has_values and any(x.isnan().any() for x in results):
            raise mistake(case.workload, "reference", "`reference` gives NaN on these inputs")
        first = next(filter(is_real, arguments))
        for about, probe in case.workload.probes.items():
            if getattr(probe(first), "shape", None) != first.shape:
                complaint = f"the probe '{about}' must return a tensor of its argument's shape"
                raise mistake(case.workload, "probes", complaint)


def _draw(case: "Case") -> None:
    from . import tracing

    try:
        with tracing.fake_tensors():
            case.draw(tracing.CPU)
    except tracing.NEEDS_VALUES:
        _small(case).draw(tracing.CPU)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rollmark.bench.planner", description=__doc__)
    parser.add_argument("--fd", type=int, required=True, help="the socket to the supervisor")
    topics: dict[str, Any] = {f.__name__: f for f in (declarations, sizes, memory, identify)}
    with socket.socket(fileno=parser.parse_args().fd) as channel:
        for line in channel.makefile(encoding="utf-8"):
            ((topic, subject),) = json.loads(line)["planning"].items()
            try:
                reply = {"answer": topics[topic](subject)}
            except Mistake as error:
                reply = {"refusal": str(error)}
            channel.sendall(json.dumps({"planning": reply}).encode() + b"\n")


if __name__ == "__main__":
    main()
