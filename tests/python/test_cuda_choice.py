"""Whether the CUDA back end is built, and for which GPUs, with stand-ins for NVIDIA's tools."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

# What `nvcc --list-gpu-arch` gives, from sm_75 on.
KNOWN_TO_NVCC = {
    "12.4": [75, 80, 86, 87, 89, 90],
    "12.8": [75, 80, 86, 87, 89, 90, 100, 101, 120],
    "13.0": [75, 80, 86, 87, 88, 89, 90, 100, 110, 103, 120, 121],
}
PRINT_OPTIONS = """
from bootstrap import build
options = build._cuda_options({}, print)
print(options["ROLLMARK_CUDA"], options.get("CMAKE_CUDA_ARCHITECTURES", "-"))
"""
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(tiny NONE)
include("{ROOT}/cmake/Cuda.cmake")
option(ROLLMARK_CUDA "" OFF)
message(NOTICE "cuda=${{ROLLMARK_CUDA}} set=${{CMAKE_CUDA_ARCHITECTURES}} env=$ENV{{CUDAARCHS}}.")
"""


def write_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def write_nvcc(folder, release):
    banner = f"Cuda compilation tools, release {release}, V{release}.1"
    known = " ".join(f"compute_{sm}" for sm in KNOWN_TO_NVCC[release])
    script = f'if [ "$1" = --version ]; then echo {banner}; else printf "%s\\n" {known}; fi'
    write_program(folder / "nvcc", script)
    return folder / "nvcc"


def output_of(*command, cwd, **variables):
    variables = {**os.environ, "PATH": SEARCH_PATH, "CUDAARCHS": "", **variables}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def make_chooses(tmp_path):
    def choose(release, gpus, **variables):
        write_program(tmp_path / "nvidia-smi", f'printf "%s\\n" {gpus}')
        variables |= {"CUDACXX": write_nvcc(tmp_path, release), "PATH": f"{tmp_path}:{SEARCH_PATH}"}
        said = output_of(sys.executable, "-c", PRINT_OPTIONS, cwd=ROOT / "scripts", **variables)
        return said.splitlines()

    return choose


@pytest.fixture
def pip_chooses(tmp_path):
    def choose(release, *flags, **variables):
        (tmp_path / "CMakeLists.txt").write_text(PROJECT)
        nvcc = write_nvcc(tmp_path, release) if release else "NOTFOUND"
        command = ["cmake", "-S.", "-Bbuild", "-DSKBUILD=2", f"-DCMAKE_CUDA_COMPILER={nvcc}"]
        return output_of(*command, *flags, cwd=tmp_path, **variables)

    return choose


@pytest.mark.parametrize(
    ("release", "gpus", "architectures"),
    [
        ("12.8", "9.0 8.6 9.0 7.5", "86-real;90-real"),
        ("12.8", "10.3", "100-virtual"),
        ("12.8", "12.1", "120-virtual"),
        ("12.8", "9.0 10.3 11.0", "90-real;100-virtual"),
        ("13.0", "10.3 12.1", "103-real;121-real"),
        ("13.0", "14.0", "120-virtual"),
    ],
)
def test_a_gpu_that_nvcc_does_not_know_gets_ptx(make_chooses, release, gpus, architectures):
    assert make_chooses(release, gpus) == [f"ON {architectures}"]


@pytest.mark.parametrize("gpus", ["9.0", "7.5", ""])
def test_make_obeys_cudaarchs_whatever_gpus_are_present(make_chooses, gpus):
    assert make_chooses("12.8", gpus, CUDAARCHS="86;89-real") == ["ON 86;89-real"]


@pytest.mark.parametrize(
    ("release", "gpus", "cause"),
    [("12.4", "9.0", "nvcc is older than 12.8"), ("12.8", "7.5", "this GPU is older than sm_80")],
)
def test_make_says_why_it_leaves_cuda_out(make_chooses, release, gpus, cause):
    warning = f"building without the CUDA back end, since {cause}."
    assert make_chooses(release, gpus) == [warning, "OFF -"]


def test_make_leaves_cuda_out_in_silence_where_there_is_no_gpu(make_chooses):
    assert make_chooses("12.8", "") == ["OFF -"]


@pytest.mark.parametrize(
    ("release", "cause"), [("12.4", "nvcc 12.4 is older than 12.8"), (None, "no working nvcc")]
)
def test_pip_says_why_it_leaves_cuda_out(pip_chooses, release, cause):
    said = pip_chooses(release)
    assert "cuda=OFF" in said and f"without the CUDA back end, since {cause}" in said


@pytest.mark.parametrize(
    ("flags", "cudaarchs", "expected"),
    [
        ([], "", "set=80;90 env=."),
        ([], "86;89", "set= env=86;89."),
        (["-DCMAKE_CUDA_ARCHITECTURES=120"], "", "set=120 env=."),
    ],
)
def test_default_architectures_give_way_to_the_users(pip_chooses, flags, cudaarchs, expected):
    said = pip_chooses("12.8", *flags, CUDAARCHS=cudaarchs)
    assert f"cuda=ON {expected}" in said and "Warning" not in said
