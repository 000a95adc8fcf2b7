"""Workers that crash, hang or are missing; runs that are interrupted and resumed."""

import json
import signal
from pathlib import Path

import pytest
from sweeps import Sweeps, column, read_rows, tiny, wait_until


@pytest.fixture
def sweeps(program, tmp_path):
    return Sweeps(program, tmp_path)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def hanging_processes(sweeps):
    """A hanging stand-in and the child that it started."""
    wait_until((sweeps.folder / "hanging").exists)
    return (sweeps.folder / "hanging").read_text().split()


def children_of(process):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if stat.read_text().rpartition(") ")[2].split()[1] == str(process.pid):
                found.append(stat.parent.name)
        except OSError:
            continue
    return found


def test_one_worker_serves_until_a_case_fails(sweeps):
    rows = sweeps.run(tiny("1,2,3,4"), status=1, acts={3: "fail"})
    assert column(rows, "status") == ["pass", "pass", "fail", "pass"]
    first, second, third, fourth = (pid for _, pid in sweeps.jobs())
    assert first == second == third != fourth


def test_a_crash_costs_one_row(sweeps):
    rows = sweeps.run(tiny("1,2,3"), status=1, acts={2: "crash"})
    assert column(rows, "status") == ["pass", "fail", "pass"]
    assert "signal 9" in rows[1]["limitation"]
    assert "a fault in kernel.py" in rows[1]["limitation"]
    assert rows[1]["environment"] == rows[0]["environment"]


def test_a_hang_costs_one_row_and_leaves_no_process(sweeps):
    rows = sweeps.run(f"{tiny('1,2')} --timeout 1.5", status=1, acts={1: "hang"})
    assert column(rows, "status") == ["fail", "pass"]
    assert "timed out after 1.5 s" in rows[0]["limitation"]
    wait_until(lambda: not any(map(is_running, hanging_processes(sweeps))))


def test_printing_is_harmless_and_shown_on_request(sweeps):
    assert column(sweeps.run(tiny(1), acts={1: "print"}), "status") == ["pass"]
    assert "chatter" not in sweeps.last.stdout + sweeps.last.stderr
    assert "chatter" in sweeps.call(f"run {tiny(1)} --verbose", acts={1: "print"}).stderr


def test_only_a_failure_points_to_verbose(sweeps):
    assert "--verbose" not in sweeps.call(f"run {tiny(1)}").stderr
    assert "--verbose" in sweeps.call(f"run {tiny(1)}", status=1, acts={1: "fail"}).stderr


def test_without_python_ours_still_runs(sweeps):
    sweeps.interpreter.unlink()
    native, fused = sweeps.run(tiny(1, "logp-native,logp-fused"))
    assert (native["status"], fused["status"]) == ("blocked", "pass")
    assert "ROLLMARK_PYTHON" in native["limitation"]
    assert str(sweeps.folder.parent) not in native["limitation"]
    sweeps.run(f"{tiny(1)} --strict", status=1)


def test_a_worker_that_crashes_as_it_starts_is_a_failure(sweeps):
    sweeps.interpreter.write_text("#!/bin/sh\nkill -TERM $$\n")
    rows = sweeps.run(tiny(1, "logp-native,logp-fused"), status=1)
    assert column(rows, "status") == ["fail", "pass"]
    assert "did not start" in rows[0]["limitation"]


def test_the_python_beside_the_program_is_found_through_a_link(sweeps):
    link = sweeps.interpreter.with_name("rollmark")
    link.symlink_to(sweeps.program)
    del sweeps.variables["ROLLMARK_PYTHON"]
    sweeps.variables["PATH"] = f"{link.parent}:{sweeps.variables['PATH']}"
    for sweeps.program in (link, "rollmark"):
        assert column(sweeps.run(tiny(1)), "backend") == ["stand-in"]


def test_a_bare_workload_is_every_provider_that_can_run(sweeps):
    assert sorted(column(sweeps.run(tiny(1, "logp")), "provider")) == ["fused", "native"]
    assert "Left out: logp-compiled" in sweeps.last.stderr
    rows = sweeps.run(tiny(1, "logp,logp-compiled"))
    assert "No compiler: install one." in column(rows, "limitation")
    rows = sweeps.run(tiny(1, "logp"), greeting={"obstacle": "Install PyTorch."})
    assert column(rows, "provider") == ["fused"]
    assert "Left out: logp-native" in sweeps.last.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_its_rows_leaves_no_process_and_resumes(sweeps, number):
    flags = f"run {tiny('1,2,3', 'logp-fused,logp-native')} --output out.csv"
    process = sweeps.start(flags, acts={2: "hang"})
    family = hanging_processes(sweeps) + children_of(process)
    process.send_signal(number)
    _, said = process.communicate()
    wait_until(lambda: not any(map(is_running, family)))
    (stream,) = sweeps.streams()
    kept = read_rows(stream)
    assert column(kept, "status") == ["pass"] * 3
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert f"--resume reports/{stream.name}" in said
        assert len((sweeps.folder / "out.csv").read_text().splitlines()) == 1 + 3

    with stream.open("a") as file:
        file.write(json.dumps(kept[0])[:100])
    (sweeps.folder / "jobs").unlink()
    assert "6 rows: 6 pass" in sweeps.call(f"{flags} --resume {stream}").stdout
    assert [batch for batch, _ in sweeps.jobs()] == [2, 3]
    assert (len(read_rows(stream)), read_rows(stream)[:3]) == (6, kept)
    assert len((sweeps.folder / "out.csv").read_text().splitlines()) == 1 + 6
    assert sweeps.streams() == {stream}


def test_resume_keeps_an_earlier_failure(sweeps):
    sweeps.call(f"run {tiny(1)} --output a.jsonl", status=1, acts={1: "fail"})
    sweeps.call(f"run {tiny('1,2')} --resume a.jsonl --output b.jsonl", status=1)
    for stream in ("a.jsonl", "b.jsonl"):
        assert column(read_rows(sweeps.folder / stream), "status") == ["fail", "pass"]


def test_resume_passes_over_other_runs_in_the_file(sweeps):
    sweeps.call(f"run {tiny(7)} --output a.jsonl", status=1, acts={7: "fail"})
    sweeps.call(f"run {tiny(1)} --output a.jsonl")
    sweeps.call(f"run {tiny('1,2')} --output a.jsonl --resume a.jsonl")
    assert [row["shape"]["batch"] for row in read_rows(sweeps.folder / "a.jsonl")] == [7, 1, 2]


def test_resume_refuses_another_environment_or_other_flags(sweeps):
    sweeps.call(f"run {tiny(1)} --output a.jsonl")
    upgraded = {"pytorch": "0.2"}
    assert "0.2" in sweeps.refusal(f"run {tiny('1,2')} --resume a.jsonl", environment=upgraded)
    assert "flags" in sweeps.refusal(f"run {tiny(2)} --resume a.jsonl")


@pytest.mark.parametrize(
    ("flags", "then", "now"),
    [
        ("--seed 10", "--seed 0", "--seed 10"),
        ("--repeat 20", "--repeat 2", "--repeat 20"),
        ("--warmup 1", "--warmup 0", "--warmup 1"),
        ("--memory-limit 1GiB", "no --memory-limit", "--memory-limit 1GiB"),
    ],
)
def test_resume_names_the_flag_that_differs(sweeps, flags, then, now):
    sweeps.call(f"run {tiny(1)} --output a.jsonl")
    sentence = sweeps.refusal(f"run {tiny('1,2')} --resume a.jsonl {flags}")
    assert f"had {then}, and this one has {now};" in sentence


def test_resume_refuses_other_code(sweeps):
    for name in ("one.py", "two.py"):
        (sweeps.folder / name).write_text("f = print\n")
    flags = f"run {tiny(1, 'logp-f')} --provider"
    sweeps.call(f"{flags} one.py:f --output a.jsonl", environment={"peers": {"triton": "3.6"}})
    assert "--provider two.py:f" in sweeps.refusal(f"{flags} two.py:f --resume a.jsonl")
    again = f"{flags} one.py:f --resume a.jsonl"
    assert "triton 3.7" in sweeps.refusal(again, environment={"peers": {"triton": "3.7"}})
    sweeps.call(f"{again} --timeout 5", environment={"peers": {"another": "1"}})

    (sweeps.folder / "one.py").write_text("f = len\n")
    assert "one.py:f has changed" in sweeps.refusal(again)
    sweeps.variables["TRITON_INTERPRET"] = "1"
    assert "TRITON_INTERPRET=1" in sweeps.refusal(again)
    (row,) = read_rows(sweeps.folder / "a.jsonl")
    row["environment"]["commit"] = "0123abc"
    (sweeps.folder / "a.jsonl").write_text(json.dumps(row) + "\n")
    assert "had commit 0123abc" in sweeps.refusal(again)


def test_resume_does_not_count_an_older_runs_rows_of_another_seed(sweeps):
    sweeps.call(f"run {tiny('1,2')} --output a.jsonl --seed 5")
    sweeps.call(f"run {tiny(1)} --output a.jsonl")
    sweeps.call(f"run {tiny('1,2')} --resume a.jsonl")
    assert [batch for batch, _ in sweeps.jobs()] == [1, 2, 1, 2]


def test_cuda_under_a_rocm_pytorch_is_the_amd_card(sweeps):
    amd = {"environment": {"device": "AMD", "device_kind": "rocm"}, "greeting": {"obstacle": ""}}
    native, fused = sweeps.run("--smoke --device cuda:99 --workloads logp-native,logp-fused", **amd)
    assert (native["environment"]["device"], native["status"]) == ("AMD", "pass")
    assert "--device rocm:99" in fused["command"]
    assert "rocm" in fused["limitation"].lower()


def test_devices_says_what_can_run_and_why_not(sweeps):
    shown = sweeps.call("devices").stdout
    label = "  native          ready: "
    native = next(line for line in shown.splitlines() if line.startswith(label))
    assert {"logp", "sampling", "rmsnorm"} < set(native.replace(",", "").split())
    assert "fused           ready: " in shown
    assert "flashinfer_cake blocked: " in shown
    assert "No compiler: install one." in shown
    kinds = [line.split(":")[0] for line in shown.splitlines() if line[:1].isalpha()]
    assert kinds == ["cpu", "cuda", "rocm", "xpu", "npu"]
