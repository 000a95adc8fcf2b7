"""Runs the `rollmark` program in a folder of its own, beside a stand-in worker or PyTorch."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

CASE_KEYS = ("workload", "provider", "model", "shape", "dtype", "params")
STAND_IN = Path(__file__).with_name("stand_in_worker.py")


def case_of(row):
    return {key: row[key] for key in CASE_KEYS}


def read_rows(stream):
    return [json.loads(line) for line in stream.read_text().splitlines()]


def column(rows, key):
    return [row[key] for row in rows]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Sweeps:
    def __init__(self, program, folder, worker=(sys.executable, "-S", STAND_IN)):
        self.program = program
        self.folder = folder / "work"
        self.folder.mkdir()
        self.interpreter = folder / "python"
        command = shlex.join(map(str, worker))
        self.interpreter.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.interpreter.chmod(0o755)
        self.variables = {**os.environ, "ROLLMARK_PYTHON": str(self.interpreter)}
        self.variables["TMPDIR"] = str(folder)  # So that tests do not take turns on the CPU.
        self.variables.pop("OMP_NUM_THREADS", None)

    def use_pytorch(self):
        self.variables["ROLLMARK_PYTHON"] = sys.executable

    def start(self, line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **stand_in):
        """`line` follows `rollmark` on a command line; `stand_in` sets up the stand-in worker."""
        return subprocess.Popen(
            [self.program, *shlex.split(line)],
            cwd=self.folder,
            env={**self.variables, "STAND_IN": json.dumps(stand_in)},
            stdout=stdout,
            stderr=stderr,
            text=True,
        )

    def call(self, line, status=0, **stand_in):
        process = self.start(line, **stand_in)
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(line, status, stdout, stderr)

    def run(self, flags, status=0, **stand_in):
        """The rows that `rollmark run` streams to a new file."""
        earlier = self.streams()
        self.last = self.call(f"run {flags}", status, **stand_in)
        (stream,) = self.streams() - earlier
        return read_rows(stream)

    def plan(self, flags):
        return json.loads(self.call(f"plan --json {flags}").stdout)

    def refusal(self, line, **stand_in):
        """The one sentence with which the command is refused, with nothing measured or changed."""
        earlier = self.contents()
        done = self.call(line, status=2, **stand_in)
        assert (done.stdout, self.contents()) == ("", earlier)
        (sentence,) = done.stderr.splitlines()
        return sentence

    def streams(self):
        return set(self.folder.rglob("*.jsonl"))

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def jobs(self):
        """The batch and the process id of each job that a stand-in was given."""
        lines = (self.folder / "jobs").read_text().splitlines()
        return [tuple(map(int, line.split())) for line in lines]


def tiny(batches, workloads="logp-native"):
    """Flags for one small case on the CPU at each batch size."""
    shape = f"--batch-sizes {batches} --seq-lens 2 --vocab-sizes 64"
    return f"--device cpu --workloads {workloads} {shape} --warmup 0 --repeat 2"
