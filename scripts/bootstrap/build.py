"""Configures and builds for this machine: its GPU if it has one, and its Python."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from .common import BUILD, PYTHON, ROOT, SEARCH_PATH, offline, output_of, run, say, start
from .environment import ask, missing_packages

MIN_COMPUTE_CAPABILITY = 80
MIN_NVCC = (12, 8)
SECONDS_OF_SILENCE = 3

Options = dict[str, str]
Warn = Callable[[str], None]


def _read_cache() -> Options:
    cache = BUILD / "CMakeCache.txt"
    text = cache.read_text(errors="replace") if cache.exists() else ""
    return dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))


def _find_nvcc() -> str | None:
    homes = [os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
    folders = [SEARCH_PATH, *(f"{home}/bin" for home in homes if home)]
    return shutil.which(os.environ.get("CUDACXX", "nvcc"), path=os.pathsep.join(folders))


def _is_too_old(nvcc: str) -> bool:
    release = re.search(r"release (\d+)\.(\d+)", output_of(nvcc, "--version") or "")
    return release is not None and (int(release[1]), int(release[2])) < MIN_NVCC


def _architectures(nvcc: str, gpus: list[int]) -> str:
    """Machine code for each GPU that nvcc knows. For another, PTX, which the driver compiles."""
    listing = output_of(nvcc, "--list-gpu-arch") or ""
    known = {int(sm) for sm in re.findall(r"^compute_(\d+)$", listing, re.MULTILINE)}
    # Only the first of each generation: a later one may be an embedded chip that was renumbered.
    generations = {MIN_COMPUTE_CAPABILITY, *(sm for sm in known if sm % 10 == 0)}

    def code_for(gpu: int) -> str:
        nearest = max(sm for sm in generations if sm <= gpu)
        return f"{gpu}-real" if gpu in known else f"{nearest}-virtual"

    return ";".join(dict.fromkeys(map(code_for, gpus)))


def _cuda_options(cache: Options, warn: Warn) -> Options:
    listing = output_of("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader") or ""
    present = {int(a + b) for a, b in re.findall(r"^(\d+)\.(\d)$", listing, re.MULTILINE)}
    usable = sorted(sm for sm in present if sm >= MIN_COMPUTE_CAPABILITY)
    chosen = os.environ.get("CUDAARCHS")
    if not present and not chosen:
        return {"ROLLMARK_CUDA": "OFF"}
    nvcc = cache.get("CMAKE_CUDA_COMPILER", "")
    nvcc = nvcc if os.path.isfile(nvcc) else _find_nvcc() or ""
    if not usable and not chosen:
        cause = "this GPU is older than sm_80"
    elif not nvcc:
        cause = "nvcc is not on the PATH"
    elif _is_too_old(nvcc):
        cause = "nvcc is older than 12.8"
    else:
        return {
            "ROLLMARK_CUDA": "ON",
            "CMAKE_CUDA_COMPILER": nvcc,
            "CMAKE_CUDA_ARCHITECTURES": chosen or _architectures(nvcc, usable),
        }
    warn(f"building without the CUDA back end, since {cause}.")
    return {"ROLLMARK_CUDA": "OFF"}


def _python_options(warn: Warn) -> Options:
    include = ask("import sysconfig; print(sysconfig.get_path('include'))") or ""
    if ask("import sys; assert sys.version_info >= (3, 10)") is None:
        cause = "Python is older than 3.10"
    elif not Path(include, "Python.h").exists():
        cause = "Python's headers are missing (Debian's python3-dev)"
    elif missing_packages("nanobind"):
        cause = "nanobind is missing"
    else:
        return {"ROLLMARK_PYTHON": "ON", "Python_EXECUTABLE": str(PYTHON)}
    warn(f"building the program without the Python package, since {cause}.")
    return {"ROLLMARK_PYTHON": "OFF"}


def _configure(*, tests: bool, warn: Warn) -> None:
    cache = _read_cache()
    # A build folder that was made elsewhere and copied here cannot be used as it is.
    fresh = Path(cache.get("CMAKE_CACHEFILE_DIR", "/")).resolve() != BUILD.resolve()
    cache = {} if fresh else cache
    options = {**_cuda_options(cache, warn), **_python_options(warn)}
    options["FETCHCONTENT_FULLY_DISCONNECTED"] = "ON" if offline() else "OFF"
    if tests:
        options["ROLLMARK_TESTS"] = "ON"
    if fresh and shutil.which("ccache"):
        options["CMAKE_CXX_COMPILER_LAUNCHER"] = options["CMAKE_CUDA_COMPILER_LAUNCHER"] = "ccache"
    generated = (BUILD / "build.ninja").exists() or (BUILD / "Makefile").exists()
    if generated and options.items() <= cache.items():
        return
    flags = [f"-D{name}={value}" for name, value in options.items()]
    if fresh:
        flags += ["--fresh", *(["-GNinja"] if shutil.which("ninja", path=SEARCH_PATH) else [])]
    run("cmake", "-S", ROOT, "-B", BUILD, "--no-warn-unused-cli", *flags)


def _run_quietly(*command: str | Path) -> None:
    process = start(*command, stdout=subprocess.PIPE)
    try:
        output, _ = process.communicate(timeout=SECONDS_OF_SILENCE)
    except subprocess.TimeoutExpired:
        say("bringing the build up to date")
        output, _ = process.communicate()
    if process.returncode != 0:
        say(output)
        raise subprocess.CalledProcessError(process.returncode, command)


def build(*, tests: bool, quiet: bool) -> None:
    _configure(tests=tests, warn=(lambda _: None) if quiet else say)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    target = "all" if tests else "product"
    (_run_quietly if quiet else run)("cmake", "--build", BUILD, "--target", target, "-j", jobs)
