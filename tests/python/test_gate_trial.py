"""scripts/gate_trial.py, over runs whose changes are known."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/gate_trial.py"


def write_runs(folder, latencies):
    folder.mkdir()
    for index, ms in enumerate(latencies):
        record = {"schema": 1, "workload": "a|b", "provider": "c", "status": "pass"}
        record |= {"latency_ms": ms, "samples_ms": [ms] * 10}
        (folder / f"{index}.jsonl").write_text(json.dumps(record) + "\n")
    return folder


def test_counts_false_alarms_and_catches(program, tmp_path):
    same = write_runs(tmp_path / "same", [1.0, 1.0, 1.08])
    slower = write_runs(tmp_path / "slower", [1.1])
    command = [sys.executable, SCRIPT, same, slower, "--rollmark", program]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "One build: 2 of 6 (33.3%) comparisons failed" in said
    assert "Slowed down: 2 of 3 (66.7%) comparisons failed" in said
    assert r"| a\|b-c | +10.0% | +10.0% | 2 of 3 (66.7%) | 0 of 3 (0.0%) | 0 of 3 (0.0%) |" in said
