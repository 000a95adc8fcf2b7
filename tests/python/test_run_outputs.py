"""The files that `run` writes, and what it prints."""

import csv
import json
import os
import pty
import re
import resource
import subprocess

import pytest
from sweeps import Sweeps, column, read_rows, tiny


@pytest.fixture
def sweeps(program, tmp_path):
    return Sweeps(program, tmp_path)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_runs_never_overwrite_each_other(sweeps):
    for process in [sweeps.start(f"run {tiny(batch)}") for batch in (1, 2, 3)]:
        process.communicate()
    assert {stream.parent.name for stream in sweeps.streams()} == {"reports"}
    batches = [[row["shape"]["batch"] for row in read_rows(file)] for file in sweeps.streams()]
    assert sorted(batches) == [[1], [2], [3]]


def test_rows_are_added_to_a_csv_of_ours(sweeps):
    sweeps.run(f"{tiny('1,2')} --output new/out.csv")
    sweeps.run(f"{tiny(3)} --output new/out.csv")
    assert column(read_csv(sweeps.folder / "new/out.csv"), "batch_size") == ["1", "2", "3"]


def test_a_jsonl_output_is_the_stream_and_grows(sweeps):
    for batch in (1, 2):
        sweeps.call(f"run {tiny(batch)} --output out.jsonl")
    assert sweeps.streams() == {sweeps.folder / "out.jsonl"}
    assert len(read_rows(sweeps.folder / "out.jsonl")) == 2


@pytest.mark.parametrize(
    ("flags", "mark"),
    [
        ("--output out.JSON", '"report_version"'),
        ("--output out.md", "Selected LogP Results"),
        ("--output out.html", "</html>"),
        ("--output out.txt --format json", '"report_version"'),
        ("--output out", "benchmark_name"),
    ],
)
def test_an_output_has_the_format_of_its_name(sweeps, flags, mark):
    for _ in range(2):
        sweeps.run(f"{tiny(1)} {flags}")
        assert mark in (sweeps.folder / flags.split()[1]).read_text()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("budget.csv", "item,cost\nGPU,30000\n"),
        ("README.md", "# My project\n"),
        ("notes.md", "# Notes\n\n## Reporting Rules\n\nOurs are stricter.\n"),
        ("index.html", "<html><h2>Reporting Rules</h2></html>\n"),
        ("config.json", '{"hidden_size": 8}'),
        ("prompts.jsonl", '{"text": "hello"}\n'),
    ],
)
def test_somebody_elses_file_is_replaced_only_by_force(sweeps, name, content):
    sweeps.call(f"run {tiny(1)} --output a.jsonl")
    file = sweeps.folder / name
    file.write_text(content)
    assert "--resume" in sweeps.refusal(f"run {tiny(1)} --resume {name}")
    for command in (f"run {tiny(1)}", "report a.jsonl --output new.md"):
        file.write_text(content)
        assert "--force" in sweeps.refusal(f"{command} --output {name}")
        sweeps.call(f"{command} --output {name} --force")
        assert "logp" in file.read_text() and content not in file.read_text()


@pytest.mark.parametrize("name", ["train.py", "README.md", "Makefile"])
def test_compare_replaces_only_a_page_of_ours_or_an_empty_file(sweeps, name):
    sweeps.call(f"run {tiny(1)} --output a.jsonl")
    file, line = sweeps.folder / name, f"compare a.jsonl a.jsonl --output {name}"
    file.write_text("import torch\n")
    assert "--force" in sweeps.refusal(line)
    for flags, emptied in (("--force", False), ("", False), ("", True)):
        if emptied:
            file.write_text("")
        printed, _ = sweeps.start(f"{line} {flags}").communicate()
        assert file.read_text() == printed != ""


@pytest.mark.parametrize("name", ["all.csv", "all.json", "all.jsonl"])
def test_report_replaces_records_only_if_none_is_lost(sweeps, name):
    for batch in (1, 2):
        sweeps.call(f"run {tiny(batch, 'logp-fused')} --output {batch}.jsonl")
    sweeps.call(f"report 1.jsonl --output {name}")
    sweeps.call(f"report 1.jsonl 2.jsonl --output {name}")
    assert "1 of the records" in sweeps.refusal(f"report 2.jsonl --output {name}")


def test_run_replaces_a_json_only_while_its_records_are_in_a_stream(sweeps):
    line = f"run {tiny(1, 'logp-fused')} --output out.json"
    sweeps.call(line)
    sweeps.call(line)
    for stream in sweeps.streams():
        stream.unlink()
    assert "1 of the records" in sweeps.refusal(line)


@pytest.mark.parametrize(
    "line",
    [
        f"run {tiny(1)} --output out.csv",
        "compare a.jsonl a.jsonl --output out.md",
        "report a.jsonl --summary --output out.md",
        *("check a.jsonl", "plan", "plan --json", "models", "devices", "--help", "--version"),
    ],
)
def test_standard_output_on_a_full_disk_is_an_error_and_loses_no_file(sweeps, line):
    sweeps.call(f"run {tiny(1)} --output a.jsonl")
    with open("/dev/full", "w") as full:
        process = sweeps.start(line, stdout=full)
    assert "cannot write to standard output: No space left" in process.communicate()[1]
    assert process.returncode == 3
    assert len([*sweeps.folder.glob("out.*")]) == line.count("--output")


def test_running_out_of_memory_is_a_sentence(sweeps):
    with (sweeps.folder / "big.jsonl").open("w") as file:
        file.truncate(512 << 20)
    done = subprocess.run(
        [sweeps.program, "report", sweeps.folder / "big.jsonl", "--summary"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (128 << 20, 128 << 20)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 3
    assert done.stderr.startswith("rollmark: out of memory")


def test_rl_kernels_report_flags_give_its_file_names(sweeps):
    flags = "--smoke --workloads logp-native,sampling-native --device cpu --no-summary"
    rows = sweeps.run(f"{flags} --output-dir runs/smoke --csv --json")
    assert rows[0]["shape"] == {"batch": 2, "seq_len": 4, "vocab": 32}
    assert {(row["dtype"], row["smoke"]) for row in rows} == {("float32", True)}
    assert "Latency" not in sweeps.last.stdout
    (table,) = sweeps.folder.glob("runs/smoke/perf_report_*.csv")
    (report,) = sweeps.folder.glob("runs/smoke/perf_report_*.json")
    assert column(read_csv(table), "benchmark_name") == ["logp_native", "sampling_native"]
    assert len(json.loads(report.read_text())["metrics"]) == 2


def test_the_closing_table_has_the_speed_up_and_the_share_of_the_floor(sweeps):
    (sweeps.folder / "mine.py").write_text("mine = print\n")
    sweeps.run(f"{tiny('1,2')} --provider mine.py:mine", status=1, acts={2: "fail"})
    assert re.search(r"batch=1 +mine +stand-in +8\.00 .* 1\.0+x +25% +pass", sweeps.last.stdout)
    assert sweeps.last.stdout.count("fail [1]") == 2
    assert sweeps.last.stdout.count("[1] A wrong answer.") == 1
    assert "4 rows: 2 pass, 2 fail" in sweeps.last.stdout


def test_a_row_with_a_setting_of_ours_alone_is_set_against_the_one_native_row(sweeps):
    workloads = "linear-logp-train-native,linear-logp-train-fused"
    sweeps.run(f"{tiny(1, workloads)} --model gpt2 --cache-bytes all")
    assert re.search(r"cache_bytes=all +fused .* [\d.,]+x ", sweeps.last.stdout)


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(sweeps):
    lines = sweeps.call(f"run {tiny('1,2')}").stderr
    assert "[2/2] logp-native" in lines
    assert "\x1b" not in lines

    sweeps.variables["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    sweeps.start(f"run {tiny('1,2')}", stderr=terminal).communicate()
    os.write(terminal, b"<end>")
    shown = b""
    while not shown.endswith(b"<end>"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"\r\x1b[K[##########----------] 1/2" in shown


def test_a_reader_that_goes_away_loses_no_file(sweeps):
    process = sweeps.start(f"run {tiny('1,2')} --output out.csv")
    process.stdout.close()
    process.stderr.close()
    assert process.wait() == 0
    assert len(read_csv(sweeps.folder / "out.csv")) == 2
