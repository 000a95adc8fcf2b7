"""What each vendor's PyTorch says of a device, in the words of a record."""

import contextlib
import ctypes
import importlib
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

AMDGPU = Path("/sys/module/amdgpu")
ASCEND_DRIVER = Path("/usr/local/Ascend/driver/version.info")

_NVIDIA = {8: "Ampere", 9: "Hopper", 10: "Blackwell", 11: "Blackwell", 12: "Blackwell"}
_AMD = {"gfx90a": "CDNA 2", "gfx942": "CDNA 3", "gfx950": "CDNA 4"}


@dataclass(frozen=True)
class Identity:
    """Empty text is unknown."""

    architecture: str
    driver: str
    runtime: str
    compute_capability: str = ""


def identify(kind: str, properties: Any) -> Identity:
    return {"cuda": _nvidia, "rocm": _amd, "xpu": _intel, "npu": _ascend}[kind](properties)


def _nvidia(properties: Any) -> Identity:
    driver = ctypes.create_string_buffer(96)
    with contextlib.suppress(OSError):
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        nvml.nvmlInit_v2()
        nvml.nvmlSystemGetDriverVersion(driver, len(driver))
    capability = f"{properties.major}.{properties.minor}"
    architecture = "Ada Lovelace" if capability == "8.9" else _NVIDIA.get(properties.major, "")
    return Identity(architecture, driver.value.decode(), f"CUDA {torch.version.cuda}", capability)


def _amd(properties: Any) -> Identity:
    # Its compute capability is left out: an MI300X's, 9.4, would pass for Hopper's.
    target = properties.gcnArchName.partition(":")[0]
    driver = _text_of(AMDGPU / "version")
    if not driver and AMDGPU.exists():
        driver = f"Linux {platform.release()}"  # The driver that comes with it has no other.
    version = getattr(torch.version, "rocm", None) or torch.version.hip
    return Identity(_AMD.get(target, target), driver, f"ROCm {version}")


def _intel(properties: Any) -> Identity:
    version = str(getattr(torch.version, "xpu", None) or "")
    if parts := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", version):  # 20250302 is 2025.3.2.
        version = ".".join(str(int(part)) for part in parts.groups())
    architecture = "Xe-HPC" if "GPU Max" in properties.name else ""
    return Identity(architecture, properties.driver_version, version and f"oneAPI {version}")


def _ascend(properties: Any) -> Identity:
    chip = re.match(r"Ascend ?(\d+[A-Z]?)", properties.name)
    installed = re.search(r"^Version=(\S+)", _text_of(ASCEND_DRIVER), re.MULTILINE)
    driver = installed[1] if installed else _ascend_version("DRIVER")
    cann = _ascend_version("CANN")
    return Identity(f"Ascend {chip[1]}" if chip else "", driver, cann and f"CANN {cann}")


def _ascend_version(part: str) -> str:
    # Older releases of torch_npu or of CANN cannot tell.
    with contextlib.suppress(AttributeError, RuntimeError):
        return str(importlib.import_module("torch_npu").npu.utils.get_cann_version(part))
    return ""


def _text_of(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace").strip()
    return ""
