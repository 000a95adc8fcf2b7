"""What an exception means for a row. This module works without PyTorch."""

import traceback
from collections.abc import Iterator

_LONGEST_SUMMARY = 300
# Drivers and libraries raise a plain RuntimeError where PyTorch's allocator has a type of its own.
_OUT_OF_MEMORY = (
    *("out of memory", "can't allocate memory", "cannot allocate memory", "bad_alloc"),
    *("_status_alloc_failed", "erroroutofmemory"),  # NVIDIA and AMD
    *("out_of_device_memory", "out_of_host_memory", "ur_result_error_out_of_resources"),  # Intel
    *("memory_allocation_failure", "error code is 207001"),  # Ascend
)
# torch.compile's own errors, by name: importing them would take seconds.
_NO_COMPILER = ("InvalidCxxCompiler", "TritonMissing", "GPUTooOldForTriton")


class Unavailable(Exception):
    """Hardware or a dependency is missing. The message gives the cause and the remedy."""


class WrongAnswer(Exception):
    """A provider broke the rules. The message follows "The provider "."""


class Mistake(Exception):
    """Something is wrong with a user's file. The message says where."""


def missing_pytorch(error: BaseException) -> str:
    return (
        f"PyTorch cannot be imported ({summary(error)}): install it with `pip install torch`, "
        "or name a Python that has it in ROLLMARK_PYTHON"
    )


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    said = str(error).lower()
    return isinstance(error, (RuntimeError, OSError)) and any(s in said for s in _OUT_OF_MEMORY)


def summary(error: BaseException) -> str:
    """The error's type and the start of its message, on one line."""
    text = " ".join(str(error).split()).encode(errors="replace").decode()
    if len(text) > _LONGEST_SUMMARY:
        text = text[:_LONGEST_SUMMARY] + "..."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def explain(error: BaseException) -> tuple[str, str]:
    """The status of a row that ended in `error`, and why."""
    for cause in _causes(error):
        if isinstance(cause, Unavailable):
            return "blocked", str(cause)
        if isinstance(cause, Mistake):
            return "blocked", f"the workload cannot judge this case: {cause}"
        if isinstance(cause, WrongAnswer):
            return "fail", str(cause)
        if is_out_of_memory(cause):
            # The rest is advice on the allocator, and a list of the machine's processes.
            return "oom", summary(cause).split(". GPU ")[0]
        if type(cause).__name__ in _NO_COMPILER or "python.h: no such file" in str(cause).lower():
            return "blocked", (
                "compiling needs a C++ compiler, Python's headers and, on a GPU, Triton "
                f"({summary(cause)}): install what is missing"
            )
    if isinstance(error, ModuleNotFoundError):
        return "blocked", f"the provider needs the module {error.name}: install it"
    traceback.print_exception(error)
    return "fail", f"raised {summary(error)}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or getattr(error, "inner_exception", None)
