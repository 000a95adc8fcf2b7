"""The files that `run` writes, and what it prints."""

import csv
import json
import os
import pty
import re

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
        ("config.json", '{"hidden_size": 8}'),
        ("prompts.jsonl", '{"text": "hello"}\n'),
    ],
)
def test_somebody_elses_file_is_refused_untouched(sweeps, name, content):
    (sweeps.folder / name).write_text(content)
    assert "--output" in sweeps.refusal(f"run {tiny(1)} --output {name}")
    assert "--resume" in sweeps.refusal(f"run {tiny(1)} --resume {name}")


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
