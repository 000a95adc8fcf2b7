"""The real Python worker over a stand-in for a vendor's PyTorch device module.

Tensors stay on the CPU, and times and memory figures are made up. This shows that the rig makes
the right calls in the right order, and nothing about any device. STAND_IN holds JSON: `kind`, and
`old` for a release that lacks the newer calls. The functions at the end are providers.
"""

import importlib
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

from rollmark.bench import addresses, device, runtime, vendors
from rollmark.providers import native

GIB = 1 << 30
PROPERTIES = {
    "cuda": {"name": "Stand-in H100", "major": 9, "minor": 0},
    "rocm": {"name": "Stand-in MI300X", "major": 9, "minor": 4, "gcnArchName": "gfx942:xnack-"},
    "xpu": {"name": "Stand-in GPU Max 1100", "driver_version": "1.6.33578"},
    "npu": {"name": "Ascend910B3 stand-in"},
}
MEMORY_GIB = {"cuda": 80, "rocm": 192, "xpu": 48, "npu": 64}  # A target is matched by it.


class StandInEvent:
    """What lies between two of them takes 1 ms, unless a provider says otherwise."""

    def __init__(self, enable_timing=False):
        assert enable_timing
        self.ms = None

    def record(self):
        self.ms, self.waited_for = float(os.environ.pop("STAND_IN_MS", 1)), False

    def synchronize(self):
        self.waited_for = True

    def elapsed_time(self, end):
        assert self.ms is not None and end.waited_for
        return end.ms


def stand_in_module(kind, old):
    def allocated():
        return sum(tensor.nbytes for tensor in addresses._known.values())

    def cannot_tell(device):
        raise RuntimeError("The device doesn't support querying the available free memory.")

    total = MEMORY_GIB[kind] * GIB
    module = SimpleNamespace(
        Event=StandInEvent,
        is_available=lambda: True,
        device_count=lambda: 2,
        set_device=lambda device: None,
        synchronize=lambda device: None,
        get_device_properties=lambda _: SimpleNamespace(total_memory=total, **PROPERTIES[kind]),
        mem_get_info=cannot_tell if old else lambda device: (7 * GIB, total),
        empty_cache=lambda: None,
        memory_allocated=allocated,
        memory_reserved=allocated,
        reset_peak_memory_stats=lambda: None,
        max_memory_allocated=lambda: allocated() + GIB // 4,
        _sleep=lambda cycles: Path("held").write_text(str(cycles)),
    )
    if not old:
        module.set_per_process_memory_fraction = lambda share: None
        module.utils = SimpleNamespace(get_cann_version={"CANN": "8.2.RC1", "DRIVER": "25.2"}.get)
    return module


class StandInTorch:
    def __init__(self, kind, module):
        self.version = SimpleNamespace(
            cuda="13.0" if kind == "cuda" else None,
            hip="6.4.43482" if kind == "rocm" else None,
            xpu="20250302" if kind == "xpu" else None,
        )
        self._module = module
        if kind != "npu":
            setattr(self, "cuda" if kind == "rocm" else kind, module)

    def add_npu(self):
        """What importing torch_npu does."""
        self.npu = self._module
        return self.npu

    def device(self, *words):
        return torch.device("cpu")

    def __getattr__(self, name):
        return getattr(torch, name)


def main():
    settings = json.loads(os.environ["STAND_IN"])
    module = stand_in_module(settings["kind"], settings.get("old"))
    device.torch = vendors.torch = StandInTorch(settings["kind"], module)
    vendors.AMDGPU, vendors.ASCEND_DRIVER = Path("amdgpu"), Path("version.info")
    runtime.LEAST_CACHE_BYTES = 0
    sys.path.append(os.getcwd())
    module = sys.argv[2]  # After -m.
    del sys.argv[1:3]
    importlib.import_module(module).main()


def a_little_quicker(logits, ids):
    os.environ["STAND_IN_MS"] = "0.7"
    return native.logp(logits, ids)


def impossibly_quick(logits, ids):
    os.environ["STAND_IN_MS"] = "0.3"
    return native.logp(logits, ids)


def alters_last_logit(logits, ids):
    answer = native.logp(logits, ids)
    logits[-1, -1, -1] += 1
    return answer


def keeps_its_inputs(logits, ids):
    torch.save((logits, ids), "inputs.pt")
    return native.logp(logits, ids)


def runs_out(logits, ids):
    raise RuntimeError("UR backend failed: 39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)")


if __name__ == "__main__":
    main()
