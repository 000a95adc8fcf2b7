"""Tensors and memory figures from PyTorch."""

import contextlib
import gc
import importlib
from collections.abc import Iterator

import torch

from .errors import Unavailable, summary

# The allocator reserves whole segments. The harness holds the measured peak to the exact limit.
_SEGMENT_SLACK = 64 << 20


class TorchDevice:
    def __init__(self, kind: str, index: int) -> None:
        # A ROCm PyTorch calls AMD cards "cuda".
        if kind == "cuda" and torch.version.hip:
            kind = "rocm"
        self.kind = kind
        self.name = f"{kind}:{index}"
        self.device = torch.device("cpu")
        self._resident = 0
        if kind == "cpu":
            return
        if kind == "npu":
            _import_torch_npu()
        torch_kind = "cuda" if kind == "rocm" and torch.version.hip else kind
        self.module = getattr(torch, torch_kind, torch.cpu)
        count = 0 if self.module is torch.cpu else self.module.device_count()
        if index >= count or not self.module.is_available():
            raise Unavailable(
                f"PyTorch {torch.__version__} finds no device {self.name}: check the driver and "
                f"that this PyTorch is built for {kind}, or use --device cpu"
            )
        self.device = torch.device(torch_kind, index)
        self.module.set_device(self.device)

    def stream(self) -> int:
        """The vendor's handle of the current stream."""
        if self.device.type == "xpu":
            return int(self.module.current_stream().sycl_queue)
        return torch.cuda.current_stream().cuda_stream if self.device.type == "cuda" else 0

    def allocate(self, dtype: str, shape: list[int]) -> torch.Tensor:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self.device)

    def reset_memory(self, limit: int | None) -> None:
        """Frees what earlier cases left, and counts and limits memory from what then remains."""
        gc.collect()
        if self.kind == "cpu":
            return
        self.module.empty_cache()
        self._resident = self.module.memory_allocated()
        # Intel's came late. Without it, the harness still holds the measured peak to the limit.
        if not hasattr(self.module, "set_per_process_memory_fraction"):
            return
        share = 1.0
        if limit is not None:
            allowed = self.module.memory_reserved() + limit + _SEGMENT_SLACK
            total = self.module.get_device_properties(self.device).total_memory
            share = min(allowed / total, share)
        self.module.set_per_process_memory_fraction(share)

    @property
    def for_float64(self) -> torch.device:
        """This device, unless it lacks that type."""
        if self.kind == "xpu":
            has_it = getattr(self.module.get_device_properties(self.device), "has_fp64", True)
        else:
            has_it = self.kind != "npu"
        return self.device if has_it else torch.device("cpu")

    @contextlib.contextmanager
    def off_the_books(self, but_for: int = 0) -> Iterator[None]:
        """Keeps out of the peak what the harness leaves behind, such as a library's workspace.
        `but_for` that many bytes, which are the case's."""
        if self.kind == "cpu":
            yield
            return
        before = self.module.memory_allocated()
        try:
            yield
        finally:
            self._resident += self.module.memory_allocated() - before - but_for

    def lift_limit(self) -> None:
        if self.kind != "cpu" and hasattr(self.module, "set_per_process_memory_fraction"):
            self.module.set_per_process_memory_fraction(1.0)

    def reset_peak(self) -> None:
        self.module.reset_peak_memory_stats()

    def peak_bytes(self) -> int:
        return int(self.module.max_memory_allocated()) - self._resident


def _import_torch_npu() -> None:
    """Only then is there a torch.npu."""
    try:
        importlib.import_module("torch_npu")
    except Exception as error:
        raise Unavailable(
            f"torch_npu cannot be imported ({summary(error)}): install CANN and the torch-npu for "
            f"PyTorch {torch.__version__}, and source CANN's set_env.sh"
        ) from None
