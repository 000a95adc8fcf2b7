#!/usr/bin/env python3
"""Fails if a hot kernel of the HIP plug-in spills, uses scratch memory or has too much LDS."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

HOT_KERNELS = (
    *("logp_kernel", "short_rows_kernel", "backward_kernel", "sample_kernel"),
    *("places_kernel", "statistics_kernel"),
)
LIMITS = {
    "vgpr_spill_count": 0,
    "sgpr_spill_count": 0,
    "private_segment_fixed_size": 0,
    "group_segment_fixed_size": 64 * 1024,
}
AMD_CODE_OBJECT = re.compile(rb"\x7fELF\x02\x01\x01\x40")


def kernels_in(plugin: Path, readelf: str) -> list[dict[str, str]]:
    """What the compiler noted of each kernel, in the code objects that the library carries."""
    library = plugin.read_bytes()
    kernels = []
    for found in AMD_CODE_OBJECT.finditer(library):
        notes = subprocess.check_output([readelf, "--notes", "-"], input=library[found.start() :])
        for entry in notes.decode().split("\n  - ")[1:]:
            kernels.append(dict(re.findall(r"^    \.(\w+): +(\S+)$", entry, re.MULTILINE)))
    return kernels


def faults_of(name: str, versions: list[dict[str, str]]) -> list[str]:
    if not versions:
        return [f"{name} is not in the library"]
    faults = [
        f"{kernel['name']}: {key} is {kernel[key]}, over {limit}"
        for kernel in versions
        for key, limit in LIMITS.items()
        if int(kernel[key]) > limit
    ]
    if any(kernel["uses_dynamic_stack"] != "false" for kernel in versions):
        faults.append(f"{name} has a stack")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path, help="librollmark_rocm.so")
    parser.add_argument("--readelf", default="llvm-readelf")
    arguments = parser.parse_args()
    kernels = kernels_in(arguments.plugin, arguments.readelf)
    faults = []
    for name in HOT_KERNELS:
        versions = [kernel for kernel in kernels if name in kernel.get("name", "")]
        worst = {
            key: max((int(kernel[key]) for kernel in versions), default=0)
            for key in ("vgpr_count", *LIMITS)
        }
        print(f"{name}: {len(versions)} versions, at most {worst}")
        faults += faults_of(name, versions)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
