"""The rig that is all PyTorch: over stand-ins for the vendors' modules, and on a real CUDA card."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import torch
from sweeps import Sweeps, column

from rollmark.bench.errors import explain

STAND_INS = Path(__file__).with_name("stand_in_devices.py")
SUSPECTS = Path(__file__).with_name("suspect_providers.py")
ROOT = Path(__file__).parents[2]
SMALL = "--batch-sizes 3 --seq-lens 5 --vocab-sizes 1001 --warmup 0 --repeat 2"
WORKLOADS = ["logp", "logp-train", "sampling", "rmsnorm", "swiglu", "rope", "attention"]
WORKLOADS += ["linear-logp", "linear-logp-train"]
NATIVE = ",".join(f"{workload}-native" for workload in WORKLOADS)
TORCH_NPU = "from rollmark.bench import device\nnpu = device.torch.add_npu()\n"


@pytest.fixture
def sweeps(program, tmp_path):
    sweeps = Sweeps(program, tmp_path, [sys.executable, STAND_INS])
    sweeps.variables["OMP_NUM_THREADS"] = "1"
    (sweeps.folder / "amdgpu").mkdir()
    (sweeps.folder / "amdgpu/version").write_text("6.12.12\n")
    (sweeps.folder / "torch_npu.py").write_text(TORCH_NPU)
    return sweeps


def providers(file, *names):
    flags = [f"--provider {shlex.quote(f'{file}:{name}')}" for name in names]
    return f"{' '.join(flags)} --workloads {','.join(f'logp-{name}' for name in names)}"


def pending_commands(sweeps, records):
    sweeps.call(f"report {records} --output all.md")
    page = (sweeps.folder / "all.md").read_text()
    return re.findall(r"rollmark run --device \w+ --output-dir results/[\w-]+", page)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "architecture", "driver", "runtime", "memory"),
    [
        ("rocm", "CDNA 3", "6.12.12", "ROCm 6.4.43482", 192),
        ("xpu", "Xe-HPC", "1.6.33578", "oneAPI 2025.3.2", 48),
        ("npu", "Ascend 910B", "25.2", "CANN 8.2.RC1", 64),
    ],
)
def test_the_owners_command_fills_a_stand_ins_row(
    sweeps, kind, architecture, driver, runtime, memory
):
    sweeps.run("--smoke --device cpu --workloads logp-fused", kind=kind)
    (command,) = [line for line in pending_commands(sweeps, "reports") if kind in line]
    assert f"`{command}`" in (ROOT / "docs/devices.md").read_text()

    rows = sweeps.run(f"{command.removeprefix('rollmark run')} {SMALL}", kind=kind)
    assert column(rows, "status") == ["pass", "blocked"] * 2
    native, fused = rows[:2]
    assert kind in fused["limitation"]
    assert native["timer"] == "torch-events-unheld-cold-cache"
    assert not (sweeps.folder / "held").exists()
    assert (native["latency_ms"], native["floor_ms"]) == (1, 1)
    assert native["extra_vram_gb"] == pytest.approx(0.25, abs=1e-6)
    expected = {"architecture": architecture, "driver": driver, "runtime": runtime}
    expected |= {"device_kind": kind, "compute_capability": None, "memory_gb": memory}
    assert native["environment"].items() >= expected.items()
    assert command not in pending_commands(sweeps, "results")


@pytest.mark.slow
def test_every_workload_passes_on_an_old_stand_in(sweeps):
    (sweeps.folder / "version.info").write_text("Version=24.1.rc2\nascendhal_version=7.35\n")
    flags = f"--device npu:1 --model llama-3.2-1b {SMALL} --workloads {NATIVE}"
    rows = sweeps.run(flags, kind="npu", old=True)
    assert column(rows, "status") == ["pass"] * len(WORKLOADS)
    assert "no library here for the bare products" in rows[-1]["limitation"]
    environment = rows[0]["environment"]
    assert (environment["driver"], environment["device_index"]) == ("24.1.rc2", 1)


@pytest.mark.slow
def test_providers_are_judged_on_a_stand_in(sweeps):
    names = ["a_little_quicker", "runs_out", "impossibly_quick", "alters_last_logit"]
    flags = f"--device cuda {SMALL} {providers(STAND_INS, *names)}"
    quicker, *others = sweeps.run(flags, status=1, kind="rocm")
    assert quicker["environment"]["device_kind"] == "rocm"
    assert (quicker["status"], quicker["floor_ms"]) == ("pass", None)
    assert "beat PyTorch's plain pass (1 ms)" in quicker["limitation"]
    assert column(others, "status") == ["oom", "fail", "fail"]
    assert "skips work" in others[1]["limitation"]
    assert "altered its input logits" in others[2]["limitation"]


@pytest.mark.slow
def test_a_stand_in_gets_the_inputs_that_a_cpu_does(sweeps):
    inputs = []
    for device in "xpu", "cpu":
        if device == "cpu":
            sweeps.use_pytorch()
        flags = f"--device {device} {SMALL} {providers(STAND_INS, 'keeps_its_inputs')}"
        sweeps.run(flags, kind="xpu")
        inputs.append(torch.load(sweeps.folder / "inputs.pt"))
    torch.testing.assert_close(*inputs, rtol=0, atol=0)


@pytest.mark.slow
def test_a_forced_rig_holds_the_stream_of_nvidias_stand_in(sweeps):
    sweeps.variables["ROLLMARK_RIG"] = "torch"
    (row,) = sweeps.run(f"--device cuda {SMALL} --workloads logp-native", kind="cuda")
    assert row["timer"] == "torch-events-held-cold-cache"
    assert row["command"].startswith("ROLLMARK_RIG=torch rollmark run")
    assert int((sweeps.folder / "held").read_text()) > 0


def test_an_npu_without_torch_npu_is_blocked_and_pytorch_is_named(sweeps):
    (sweeps.folder / "torch_npu.py").write_text("raise ImportError('no libascendcl.so')")
    native, fused = sweeps.run(
        f"--device npu {SMALL} --workloads logp-native,logp-fused", kind="npu"
    )
    assert column([native, fused], "status") == ["blocked"] * 2
    assert "libascendcl.so" in native["limitation"] and "set_env.sh" in native["limitation"]
    assert "no kernels for npu" in fused["limitation"]
    assert native["environment"]["pytorch"] == torch.__version__


def test_an_unknown_rig_is_refused(sweeps):
    sweeps.variables["ROLLMARK_RIG"] = "other"
    assert "ROLLMARK_RIG takes torch" in sweeps.refusal("run --smoke")


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (torch.OutOfMemoryError("Tried to allocate 2 GiB"), "oom"),
        (RuntimeError("HIP out of memory. Tried to allocate 2.00 GiB"), "oom"),
        (RuntimeError("HIP error: hipErrorOutOfMemory"), "oom"),
        (RuntimeError("HIPBLAS_STATUS_ALLOC_FAILED when calling hipblasCreate"), "oom"),
        (RuntimeError("UR backend returns:40 (UR_RESULT_ERROR_OUT_OF_RESOURCES)"), "oom"),
        (RuntimeError("NPU out of memory. Tried to allocate 2.00 GiB"), "oom"),
        (RuntimeError("call aclnnSort failed, error code is 207001"), "oom"),
        (RuntimeError("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"), "fail"),
        (RuntimeError("UR_RESULT_ERROR_DEVICE_LOST"), "fail"),
    ],
)
def test_running_out_of_memory_is_told_from_other_errors(error, status):
    assert explain(error)[0] == status


def test_the_forced_rig_on_a_real_card(sweeps, cuda):
    sweeps.use_pytorch()
    sweeps.variables["ROLLMARK_RIG"] = "torch"
    flags = f"--device {cuda} --model llama-3.2-1b --tokens 256"
    rows = sweeps.run(f"{flags} --workloads {NATIVE},logp-compiled")
    assert column(rows, "status") == ["pass"] * (len(WORKLOADS) + 1)
    assert set(column(rows, "timer")) == {"torch-events-held-cold-cache"}

    names = ["side_stream_joined", "side_stream_left_running"]
    suspects = sweeps.run(f"{flags} {providers(SUSPECTS, *names)}", status=1)
    assert column(suspects, "status") == ["pass", "fail"]

    del sweeps.variables["ROLLMARK_RIG"]
    (usual,) = sweeps.run(f"{flags} --workloads logp-native")
    assert usual["timer"] == "device-events-cold-cache"
    assert rows[0]["peak_vram_gb"] == pytest.approx(usual["peak_vram_gb"], rel=0.02)


def test_what_pytorch_says_of_a_real_card_is_what_our_back_end_does(sweeps, cuda):
    from rollmark.bench.vendors import identify

    sweeps.use_pytorch()
    (row,) = sweeps.run(f"--device {cuda} --smoke --workloads logp-fused")
    identity = identify("cuda", torch.cuda.get_device_properties(0))
    for key in "architecture", "driver", "compute_capability":
        assert getattr(identity, key) == row["environment"][key]
