#!/usr/bin/env python3
"""Installs the HIP and SYCL toolchains, and checks those back ends as far as a CPU can."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bootstrap import system
from bootstrap.common import ROOT, SEARCH_PATH, Purpose, run, say

TOOLCHAINS = ROOT / ".toolchains"
HIP = TOOLCHAINS / "hip"
SYCL = TOOLCHAINS / "sycl"
BUILD = ROOT / "build-ports"

# This mix of HIP versions is good for compiling and linking, and not for running.
CONDA_PACKAGES = {
    HIP: "hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3 "
    "clangxx=19 clang-tools=19 llvm-tools=19 lld=19",
    SYCL: "dpcpp_linux-64=2025.3.2 intel-opencl-rt=2025.3.2",
}
DEBIAN_13 = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
    "http://deb.debian.org/debian trixie main\n"
)


def install_from_conda(prefix: Path, packages: str) -> None:
    installed = prefix / "installed.txt"
    if installed.exists() and installed.read_text() == packages:
        return
    conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if conda is None:
        sys.exit("rollmark: the toolchains come from conda-forge: install micromamba or conda.")
    say(f"installing {packages}")
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    run(conda, "create", "--quiet", "--yes", "--prefix", prefix, *channel, *packages.split())
    installed.write_text(packages)


def install_hip_headers() -> None:
    """conda-forge's runtime comes without them. The system's own package lists stay as they are."""
    if (HIP / "share/hip/version").exists():
        return
    say("unpacking Debian 13's HIP headers")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "sources.list").write_text(DEBIAN_13)
        settings = {
            "Dir::Etc::sourcelist": folder / "sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::State::lists": folder / "lists",
            "Dir::Cache": folder,
            "Acquire::Languages": "none",
        }
        apt_get = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        run(*apt_get, "update")
        subprocess.run([*apt_get, "download", "libamdhip64-dev"], cwd=folder, check=True)
        run("dpkg", "--extract", next(folder.glob("*.deb")), folder / "unpacked")
        for part in ("include/hip", "share/hip"):
            shutil.copytree(folder / "unpacked/usr" / part, HIP / part, dirs_exist_ok=True)


def build() -> None:
    options = {
        "ROLLMARK_TESTS": "ON",
        "ROLLMARK_ROCM": "ON",
        "CMAKE_HIP_COMPILER": HIP / "bin/clang++",
        "CMAKE_HIP_COMPILER_ROCM_ROOT": HIP,
        "CMAKE_HIP_FLAGS": f"--rocm-path={HIP} --rocm-device-lib-path={HIP}/lib/amdgcn/bitcode",
        "ROLLMARK_XPU": "ON",
        "ROLLMARK_SYCL_COMPILER": SYCL / "bin/icpx",
        # The CPU runtime needs a newer C++ library than Debian 12 has, and that is loaded first.
        "CMAKE_BUILD_RPATH": SYCL / "lib",
    }
    if shutil.which("ccache", path=SEARCH_PATH):
        options["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    run("cmake", "-S", ROOT, "-B", BUILD, "-GNinja", *(f"-D{k}={v}" for k, v in options.items()))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    run("cmake", "--build", BUILD, "--target", "product", "test_kernels", "-j", jobs)


def check_hip() -> None:
    checker, plugin = ROOT / "scripts/check_amd_kernels.py", BUILD / "lib/librollmark_rocm.so"
    run(sys.executable, checker, plugin, "--readelf", HIP / "bin/llvm-readelf")


def check_sycl(lanes: int) -> None:
    say(f"the SYCL back end on the CPU, with sub-groups of {lanes}")
    switches = ["ROLLMARK_SYCL_CPU=1", f"ROLLMARK_SYCL_LANES={lanes}"]
    suite = [str(BUILD / "bin/test_kernels"), "--gtest_filter=*xpu*", "--gtest_brief=1"]
    report = BUILD / "suite.json"
    run("env", *switches, "ROLLMARK_REQUIRE_GPU=1", *suite, f"--gtest_output=json:{report}")
    if json.loads(report.read_text())["tests"] == 0:
        sys.exit("rollmark: no test ran on the SYCL back end.")

    records = BUILD / f"sycl-cpu-{lanes}.jsonl"
    records.unlink(missing_ok=True)
    flags = "--device xpu --workloads logp-fused,logp-train-fused,sampling-fused --strict"
    sizes = "--model gpt2 --tokens 16"
    run(
        "env",
        *switches,
        BUILD / "bin/rollmark",
        "run",
        *f"{flags} {sizes}".split(),
        "--output",
        records,
    )
    backends = {json.loads(line)["backend"] for line in records.read_text().splitlines()}
    if backends != {"sycl-cpu"}:
        sys.exit(f"rollmark: the rows should name sycl-cpu, and name {backends}.")


def main() -> None:
    system.install_missing(Purpose.TEST)
    for prefix, packages in CONDA_PACKAGES.items():
        install_from_conda(prefix, packages)
    install_hip_headers()
    build()
    check_hip()
    for lanes in (16, 32):
        check_sycl(lanes)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"rollmark: this failed: {' '.join(map(str, error.cmd))}")
