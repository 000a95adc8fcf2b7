"""Tensors and memory figures from PyTorch."""

import gc

import torch

from .errors import Unavailable

# The allocator reserves whole segments. The harness holds the measured peak to the exact limit.
_SEGMENT_SLACK = 64 << 20


class TorchDevice:
    def __init__(self, kind: str, index: int) -> None:
        # A ROCm PyTorch calls AMD cards "cuda".
        if kind == "cuda" and torch.version.hip:
            kind = "rocm"
        self.name = f"{kind}:{index}"
        self.device = torch.device("cpu")
        self._resident = 0
        if kind == "cpu":
            return
        torch_kind = "cuda" if kind == "rocm" and torch.version.hip else kind
        self._module = getattr(torch, torch_kind, torch.cpu)
        count = 0 if self._module is torch.cpu else self._module.device_count()
        if index >= count or not self._module.is_available():
            raise Unavailable(
                f"PyTorch {torch.__version__} finds no device {self.name}: check the driver and "
                f"that this PyTorch is built for {kind}, or use --device cpu"
            )
        self.device = torch.device(torch_kind, index)
        self._module.set_device(self.device)

    def stream(self) -> int:
        """The vendor's handle of the current stream."""
        return torch.cuda.current_stream().cuda_stream if self.device.type == "cuda" else 0

    def allocate(self, dtype: str, shape: list[int]) -> torch.Tensor:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self.device)

    def reset_memory(self, limit: int | None) -> None:
        """Frees what earlier cases left, and counts and limits memory from what then remains."""
        gc.collect()
        if self.device.type == "cpu":
            return
        self._module.empty_cache()
        self._resident = self._module.memory_allocated()
        share = 1.0
        if limit is not None:
            allowed = self._module.memory_reserved() + limit + _SEGMENT_SLACK
            share = min(allowed / self._module.mem_get_info()[1], share)
        self._module.set_per_process_memory_fraction(share)

    def reset_peak(self) -> None:
        self._module.reset_peak_memory_stats()

    def peak_bytes(self) -> int:
        return int(self._module.max_memory_allocated()) - self._resident
