"""The clock, the waits and the plain passes, with nothing but a PyTorch device module."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from .addresses import bytes_at
from .device import TorchDevice
from .vendors import identify

# PyTorch tells of the L2 cache at best, and an MI300X has this much behind that.
LEAST_CACHE_BYTES = 256 << 20
# Above any card's clock, so that a hold is never too short.
_CYCLES_PER_MS = 3_000_000
_ROW_VALUES = 4096


class ModuleRuntime:
    """The Python half of python/bench/module_rig.cpp."""

    def __init__(self, device: TorchDevice) -> None:
        self._module = device.module
        self._device = device.device
        self._start = self._module.Event(enable_timing=True)
        self._stop = self._module.Event(enable_timing=True)
        # Made once, since without a hold the host's work on a pass would be timed with it.
        self._passes: dict[tuple[int, ...], Callable[[], object]] = {}

        properties = self._module.get_device_properties(self._device)
        self.name: str = properties.name
        self.identity = identify(device.kind, properties)
        self.uuid = str(getattr(properties, "uuid", "")).replace("-", "")
        self.memory_bytes: int = properties.total_memory
        self.cache_bytes = max(getattr(properties, "L2_cache_size", 0), LEAST_CACHE_BYTES)
        self.device_count: int = self._module.device_count()
        # Other modules lack the sleep kernel, or count its cycles by a clock that we do not know.
        self.can_hold = device.kind == "cuda"

    def free_bytes(self) -> int:
        try:
            return int(self._module.mem_get_info(self._device)[0])
        except (AttributeError, RuntimeError):  # Some of Intel's drivers cannot tell.
            return self.memory_bytes - int(self._module.memory_reserved())

    def synchronize(self) -> None:
        self._module.synchronize(self._device)

    def copy(self, to: int, source: int, count: int) -> None:
        self.synchronize()
        bytes_at(to, count).copy_(bytes_at(source, count))
        self.synchronize()

    def fill(self, address: int, byte: int, count: int) -> None:
        bytes_at(address, count).fill_(byte)

    def read_pass(self, address: int, count: int) -> None:
        if (address, count) not in self._passes:
            # By rows it is one kernel, where a sum of everything may take two.
            values = _floats(address, count)
            width = max(min(len(values), _ROW_VALUES), 1)
            rows = values[: len(values) // width * width].view(-1, width)
            sums = rows.new_empty(len(rows))
            self._passes[address, count] = functools.partial(torch.sum, rows, 1, out=sums)
        self._passes[address, count]()

    def copy_pass(self, to: int, source: int, count: int) -> None:
        if (to, source, count) not in self._passes:
            # Tensor.copy_ may go to a copy engine, which is slower than a kernel.
            self._passes[to, source, count] = functools.partial(
                torch.neg, _floats(source, count), out=_floats(to, count)
            )
        self._passes[to, source, count]()

    def forget_passes(self) -> None:
        """Lets go of their memory."""
        self._passes.clear()

    def hold(self, milliseconds: float) -> None:
        if self.can_hold:
            self._module._sleep(int(milliseconds * _CYCLES_PER_MS))

    def start_timer(self) -> None:
        self._start.record()

    def stop_timer(self) -> None:
        self._stop.record()

    def elapsed_ms(self) -> float:
        self._stop.synchronize()
        return float(self._start.elapsed_time(self._stop))


def _floats(address: int, count: int) -> Tensor:
    return bytes_at(address, count)[: count // 4 * 4].view(torch.float32)
