"""Sweeps that several ranks share: under torchrun, under srun, and by hand."""

import json
import shlex
import subprocess
import sys

import pytest
from sweeps import Sweeps, case_of, column, read_rows, tiny, wait_until

SWEEP = tiny("1,2,3,4,5", "logp-native,logp-fused")


@pytest.fixture
def sweeps(program, tmp_path):
    return Sweeps(program, tmp_path)


def torchrun(rank, ranks, job="job"):
    return {"RANK": rank, "WORLD_SIZE": ranks, "LOCAL_RANK": rank, "TORCHELASTIC_RUN_ID": job}


def srun(rank, ranks):
    return {"SLURM_PROCID": rank, "SLURM_NTASKS": ranks, "SLURM_LOCALID": rank, "SLURM_STEP_ID": 0}


def under(sweeps, variables):
    for name in (*torchrun(0, 1), *srun(0, 1)):
        sweeps.variables.pop(name, None)
    sweeps.variables.update({name: str(value) for name, value in variables.items()})
    return sweeps


def cases(rows):
    return sorted(json.dumps(case_of(row), sort_keys=True) for row in rows)


def gaps(sweeps):
    """What `report` says is missing."""
    told = sweeps.call("report reports --output all.md").stderr
    found = [line for line in told.splitlines() if "incomplete" in line]
    assert (sweeps.folder / "all.md").read_text().count("is incomplete") == len(found)
    return "\n".join(found)


@pytest.mark.parametrize("launcher", [torchrun, srun])
def test_the_shares_are_the_sweep_with_each_case_once(sweeps, launcher):
    whole = sweeps.plan(SWEEP)
    shares = [under(sweeps, launcher(rank, 3)).run(SWEEP) for rank in range(3)]
    assert cases(row for share in shares for row in share) == cases(whole)
    for rank, rows in enumerate(shares):
        assert cases(under(sweeps, launcher(rank, 3)).plan(SWEEP)) == cases(rows)
        assert column(rows, "shape")[::2] == column(rows, "shape")[1::2]
        for share in column(rows, "share"):
            assert (share["rank"], share["ranks"], share["rows"]) == (rank, 3, len(rows))
    assert gaps(sweeps) == ""


def test_the_split_does_not_depend_on_what_a_rank_finds(sweeps):
    flags = f"{tiny('1,2,3,4', 'logp')} --share"
    first = sweeps.run(f"{flags} 0/2")
    second = sweeps.run(f"{flags} 1/2", greeting={"obstacle": "No PyTorch."})
    assert column(second, "provider") == ["fused"] * 2
    batches = [row["shape"]["batch"] for row in first + second if row["provider"] == "fused"]
    assert sorted(batches) == [1, 2, 3, 4]
    assert gaps(sweeps) == ""


def test_report_names_what_is_missing_and_resume_makes_it_up(sweeps):
    for rank in (0, 3):
        under(sweeps, torchrun(rank, 5)).run(SWEEP)
    (cut,) = sweeps.folder.glob("reports/*_rank3.jsonl")
    cut.write_text(cut.read_text().splitlines(keepends=True)[0])
    assert (
        "the shares of ranks 1 to 2 are missing; rank 3 has 1 of its 2 rows; "
        "the share of rank 4 is missing."
    ) in gaps(sweeps)

    for rank in range(4):
        under(sweeps, torchrun(rank, 5, "another job")).call(f"run {SWEEP} --resume reports")
    assert "incomplete: the share of rank 4 is missing." in gaps(sweeps)
    under(sweeps, {}).call(f"run {SWEEP} --resume reports --share 4/5")
    assert gaps(sweeps) == ""
    rows = [row for stream in sweeps.streams() for row in read_rows(stream)]
    assert cases(rows) == cases(sweeps.plan(SWEEP))
    assert "as many ranks" in sweeps.refusal(f"run {SWEEP} --resume reports --share 0/2")


def test_an_earlier_launch_does_not_hide_a_missing_share(sweeps):
    for variables in torchrun(0, 2), torchrun(1, 2), torchrun(1, 2, "another job"):
        under(sweeps, variables).run(SWEEP)
    assert "the share of rank 0 is missing" in gaps(sweeps)


def test_a_csv_tells_of_shares_too(sweeps):
    sweeps.run(f"{SWEEP} --share 1/2 --output out.csv")
    assert "rank 0 is missing" in sweeps.call("report out_rank1.csv --summary").stderr


@pytest.mark.parametrize("flags", [tiny("1,2"), "--workloads logp-native,sampling-native"])
def test_an_empty_share_is_not_missing(sweeps, flags):
    told = [sweeps.call(f"run {flags} --share {rank}/8").stderr for rank in range(8)]
    assert len(sweeps.streams()) == 8 - sum("has none of the rows" in text for text in told) < 8
    assert gaps(sweeps) == ""


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".html", ""])
def test_ranks_write_no_file_in_common(sweeps, suffix):
    written = []
    for rank in range(2):
        sweeps.call(f"run {SWEEP} --share {rank}/2 --csv --json --output out{suffix}")
        written.append({path for path in sweeps.folder.rglob("*") if "rank" in path.name})
        assert (sweeps.folder / f"out_rank{rank}{suffix}").exists()
    assert len(written[1]) == 2 * len(written[0])
    assert {path.name for path in sweeps.contents().keys() - written[1]} == {"reports", "jobs"}


@pytest.mark.parametrize(
    ("variables", "flags"),
    [
        (torchrun(1, 2), "--share off"),
        ({"RANK": "first", "WORLD_SIZE": 2}, "--share off"),
        (torchrun(0, 1), ""),
        ({"RANK": 1}, ""),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_LOCALID": 0}, ""),  # A batch script.
        ({**srun(0, 4), "SLURM_STEP_ID": 4294967290}, ""),  # The shell of salloc.
        ({**srun(0, 4), "SLURM_PTY_PORT": 1}, ""),
        ({**srun(0, 4), "SLURM_STEP_NUM_TASKS": 1}, ""),
        ({**srun(1, 4), **torchrun(0, 1)}, ""),
    ],
)
def test_a_process_that_is_alone_takes_every_case(sweeps, variables, flags):
    assert column(under(sweeps, variables).run(f"{tiny('1,2')} {flags}"), "share") == [None] * 2


def test_a_command_measures_its_row_under_a_launcher(sweeps):
    (row,) = sweeps.run(tiny(1))
    flags = row["command"].removeprefix("rollmark run")
    assert cases(under(sweeps, torchrun(1, 2)).run(flags)) == cases([row])


@pytest.mark.parametrize(
    ("variables", "flags", "words"),
    [
        (torchrun(2, 2), "", "RANK must be a whole number from 0 to 1"),
        (srun(0, "many"), "", "SLURM_NTASKS must be"),
        *[({}, f"--share={text}", "--share takes") for text in ("2/2", "-1/2", "1", "a/b", "0/0")],
    ],
)
def test_a_wrong_rank_is_refused(sweeps, variables, flags, words):
    assert words in under(sweeps, variables).refusal(f"run {tiny(1)} {flags}")


@pytest.mark.parametrize(
    ("launcher", "asked", "present", "taken", "status"),
    [
        (torchrun, "npu", 4, "npu:3", "pass"),
        (torchrun, "npu:1", 4, "npu:1", "pass"),
        (torchrun, "npu", 1, "npu:3", "blocked"),
        (srun, "npu", 4, "npu:3", "pass"),
        (srun, "npu", 2, "npu:1", "pass"),
        (srun, "npu", 1, "npu", "pass"),
    ],
)
def test_a_rank_takes_its_own_device(sweeps, launcher, asked, present, taken, status):
    flags = f"{tiny('1,2,3,4')} --device {asked}"
    (row,) = under(sweeps, launcher(3, 4)).run(flags, devices=present)
    assert (row["command"].split()[3], row["status"]) == (taken, status)


@pytest.mark.parametrize(
    ("devices", "uuid"), [(("cpu", "cpu"), ""), (("npu", "npu"), ""), (("npu:0", "npu:1"), "one")]
)
def test_ranks_on_one_device_take_turns(sweeps, devices, uuid):
    stand_in = {"devices": 2, "greeting": {"device_uuid": uuid}}
    stand_in["acts"] = dict.fromkeys(range(1, 5), "occupy")
    ranks = [
        sweeps.start(f"run {tiny('1,2,3,4')} --device {device} --share {rank}/2", **stand_in)
        for rank, device in enumerate(devices)
    ]
    for process in ranks:
        process.communicate()
    statuses = [row["status"] for stream in sweeps.streams() for row in read_rows(stream)]
    assert statuses == ["pass"] * 4


def test_ranks_on_different_devices_do_not_wait_for_each_other(sweeps):
    first = sweeps.start(f"run {tiny(1)} --device npu:0", devices=2, acts={1: "hang"})
    try:
        wait_until((sweeps.folder / "hanging").exists)
        sweeps.call(f"run {tiny(2)} --device npu:1", devices=2)
        assert first.poll() is None
    finally:
        first.kill()
        first.communicate()


def test_a_missing_share_is_not_made_up_under_other_conditions(sweeps):
    sweeps.run(f"{SWEEP} --share 0/2")
    again = f"run {SWEEP} --share 1/2 --resume reports"
    assert "had --seed 0, and this one has --seed 4" in sweeps.refusal(f"{again} --seed 4")
    assert "had --repeat 2, and this one has --repeat 9" in sweeps.refusal(f"{again} --repeat 9")


def launch(sweeps, flags, **stand_in):
    """Two ranks under the real torchrun, which meet on the loopback interface."""
    meeting = "--rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"
    line = f"-m torch.distributed.run {meeting} --nproc-per-node 2 --no-python"
    done = subprocess.run(
        [sys.executable, *line.split(), sweeps.program, "run", *shlex.split(flags)],
        cwd=sweeps.folder,
        env={**sweeps.variables, "STAND_IN": json.dumps(stand_in)},
        timeout=300,
    )
    return done.returncode, [read_rows(stream) for stream in sweeps.streams()]


@pytest.mark.slow
def test_two_ranks_under_torchrun_measure_what_one_run_does(sweeps):
    sweeps.use_pytorch()
    flags = tiny("1,2,3", "logp-native,logp-fused,sampling-fused")
    status, (first, second) = launch(sweeps, f"{flags} --csv --json")
    assert (status, set(column(first + second, "status"))) == (0, {"pass"})
    assert gaps(sweeps) == ""
    assert cases(first + second) == cases(sweeps.run(flags))


@pytest.mark.slow
def test_a_failed_row_does_not_cut_the_other_ranks_short(sweeps):
    status, shares = launch(sweeps, tiny("1,2"), acts={"1": "fail", "2": "dawdle"})
    assert status == 1
    assert sorted(row["status"] for rows in shares for row in rows) == ["fail", "pass"]
