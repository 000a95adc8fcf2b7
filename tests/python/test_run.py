"""Whole runs, with our real kernels."""

import getpass
import json
import re
import socket

import pytest
from sweeps import Sweeps, case_of, column, tiny

HEADLINE = (
    "--dtype float16 --batch-sizes 8,16,32 --seq-lens 128,512 --vocab-sizes 4096,128256"
    " --workloads logp-native,logp-fused --output reports/logp_profile.csv"
)


@pytest.fixture
def sweeps(program, tmp_path):
    return Sweeps(program, tmp_path)


def test_a_device_that_is_not_there_gives_blocked_rows(sweeps):
    rows = sweeps.run(f"--device cuda:99 {HEADLINE}")
    assert column(rows, "status") == ["blocked"] * 24
    assert len((sweeps.folder / "reports/logp_profile.csv").read_text().splitlines()) == 25
    for row in rows:
        assert "--device cpu" in row["limitation"]
        assert (row["latency_ms"], row["environment"]["device"]) == (None, "no cuda device")
    sweeps.run(f"--device cuda:99 {HEADLINE} --strict", status=1)


def test_every_row_has_the_whole_environment_and_no_private_name(sweeps):
    native, fused = sweeps.run(tiny(1, "logp-native,logp-fused"))
    (alone,) = sweeps.run(tiny(1, "logp-fused"))
    environment = fused["environment"]
    assert native["environment"] == environment
    assert alone["environment"]["id"] == environment["id"]
    assert (environment["device_kind"], environment["pytorch"]) == ("cpu", "0.1")
    assert all(environment[key] for key in ("device", "os", "cpu", "compiler", "date"))
    assert fused["backend"].startswith("cpu")
    words = set(re.split(r'[\s"/@]', json.dumps(fused)))
    assert not words & {getpass.getuser(), socket.gethostname(), sweeps.folder.parent.name}


def test_a_rows_command_measures_that_case_alone(sweeps):
    flags = "--workloads logp-fused,sampling-fused --model gpt2 --tokens 3 --top-k 7 --seed 5"
    for row in sweeps.run(f"--device cpu {flags} --repeat 2"):
        (again,) = sweeps.run(row["command"].removeprefix("rollmark run"))
        assert case_of(again) == case_of(row)
        assert (again["max_error"], len(again["samples_ms"])) == (row["max_error"], 2)


def test_our_kernels_pass_with_min_p_and_a_soft_cap(sweeps, device):
    flags = f"--device {device} --batch-sizes 4 --seq-lens 2 --vocab-sizes 5003 --repeat 1"
    rows = sweeps.run(f"{flags} --workloads logp-fused,logp-train-fused --softcap off,2,1000")
    assert [row["params"].get("softcap") for row in rows] == [None, 2, 1000] * 2
    assert set(column(rows, "status")) == {"pass"}
    rows = sweeps.run(f"{flags} --workloads sampling-fused --min-p 0,0.05,1 --top-k 0 --top-p 1")
    assert [row["params"].get("min_p") for row in rows] == [None, 0.05, 1]
    assert set(column(rows, "status")) == {"pass"}


def test_our_head_passes_at_each_setting_and_peers_are_not_measured_twice(sweeps, device):
    flags = f"--device {device} --model gpt2 --batch-sizes 2 --seq-lens 24 --vocab-sizes 2309"
    flags += " --dtype bf16 --warmup 0 --repeat 1 --workloads linear-logp-train-fused"
    for settings in (
        "--cache-bytes default,0,all --weight trained,frozen",
        "--masked 0.5 --zero-gradient 0,0.25 --entropy off,on --softcap 30",
    ):
        rows = sweeps.run(f"{flags} {settings}")
        assert set(column(rows, "status")) == {"pass"}, column(rows, "limitation")
    cases = sweeps.plan(f"{flags},linear-logp-train-native --cache-bytes all,1MiB")
    assert [(case["provider"], case["params"]) for case in cases] == [
        ("fused", {"cache_bytes": "all"}),
        ("native", {}),
        ("fused", {"cache_bytes": 2**20}),
    ]


def test_a_switch_is_in_the_command_and_a_doubtful_one_blocks(sweeps):
    sweeps.variables["ROLLMARK_PORTABLE"] = "no thanks"
    (row,) = sweeps.run("--device cuda --workloads logp-fused --smoke")
    assert row["command"].startswith("ROLLMARK_PORTABLE='no thanks' rollmark run ")
    assert row["status"] == "blocked"
    assert "ROLLMARK_PORTABLE must be 0 or 1" in row["limitation"]


def test_a_shape_too_large_for_the_host_is_one_oom_row(sweeps):
    flags = "--device cpu --workloads logp-fused --model gpt2 --tokens 1000000000,1 --repeat 1"
    huge, small = sweeps.run(flags)
    assert (huge["status"], small["status"]) == ("oom", "pass")
    assert "Predicted" in huge["limitation"]
    assert huge["shape"]["batch"] * huge["shape"]["seq_len"] == 10**9
    sweeps.run(f"{flags} --strict", status=1)


def test_the_memory_limit_stands_in_for_a_smaller_card(sweeps):
    flags = "--device cpu --workloads logp-fused --model gpt2 --tokens 1,4096 --repeat 1"
    small, large = sweeps.run(f"{flags} --memory-limit 256MiB")
    assert (small["status"], large["status"]) == ("pass", "oom")
    assert "--memory-limit" in large["limitation"]


def test_a_sampling_row_is_one_token_whatever_the_sequence_length(sweeps):
    shapes = "--batch-sizes 2,4 --seq-lens 128,512 --vocab-sizes 256"
    rows = sweeps.run(f"--device cpu --workloads sampling-fused {shapes} --repeat 2")
    for row, batch in zip(rows, (2, 4), strict=True):
        assert row["tokens_per_sec"] == pytest.approx(batch / row["latency_ms"] * 1000)


def test_a_cpu_says_that_it_takes_the_low_rungs(sweeps):
    rows = sweeps.run("--device cpu --workloads sampling-native")
    assert [row["shape"]["batch"] for row in rows] == [1, 8, 32]
    assert "small sizes only" in sweeps.last.stderr


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "MKL_NUM_THREADS"])
def test_pytorch_and_ours_have_the_threads_that_the_record_names(sweeps, variable):
    (sweeps.folder / "mine.py").write_text(
        "import torch\ndef threads(*_): raise ValueError(f'{torch.get_num_threads()} threads')\n"
    )
    sweeps.use_pytorch()
    sweeps.variables[variable] = "1"
    fused, mine = sweeps.run(f"{tiny(1, 'logp-fused')} --provider mine.py:threads", status=1)
    threads = fused["environment"]["cpu_threads"]
    assert f" {threads} threads" in mine["limitation"]
    assert f" {threads} thread" in fused["environment"]["runtime"]
    if variable == "OMP_NUM_THREADS":
        assert threads == 1
        assert fused["command"].startswith("OMP_NUM_THREADS=1 rollmark run")


@pytest.mark.slow
def test_ours_runs_beside_pytorch(sweeps, device):
    sweeps.use_pytorch()
    rows = sweeps.run(f"--device {device} --smoke")
    assert column(rows, "status") == ["pass"] * 4
    assert column(rows, "backend")[::2] == ["pytorch-eager"] * 2
    assert rows[1]["environment"]["device_kind"] == device
    assert rows[1]["environment"]["pytorch"]


@pytest.mark.slow
def test_the_default_device_is_the_gpu(sweeps, cuda):
    (row,) = sweeps.run("--smoke --workloads logp-fused")
    assert (row["status"], row["environment"]["device_kind"]) == ("pass", cuda)


@pytest.mark.slow
def test_a_users_function_may_crash_or_print(sweeps):
    (sweeps.folder / "mine.py").write_text(
        "import os\n"
        "def crashes(logits, ids):\n"
        "    os._exit(3)\n"
        "def prints(logits, ids):\n"
        "    print('{}')\n"
        "    return logits.float().log_softmax(-1).gather(-1, ids[..., None])[..., 0]\n"
    )
    sweeps.use_pytorch()
    providers = "--provider mine.py:crashes --provider mine.py:prints"
    rows = sweeps.run(f"{tiny(1, 'logp-fused')} {providers}", status=1)
    outcomes = [(row["provider"], row["status"]) for row in rows]
    assert outcomes == [("fused", "pass"), ("crashes", "fail"), ("prints", "pass")]
