"""Talks to a real Python worker as the program does, one case at a time."""

import contextlib
import json
import os
import socket
import subprocess
import sys

SHAPES = {
    "logp": {"batch": 2, "seq_len": 8, "vocab": 1001},
    "logp-train": {"batch": 2, "seq_len": 8, "vocab": 1001},
    "linear-logp": {"batch": 2, "seq_len": 8, "hidden": 64, "vocab": 1001},
    "linear-logp-train": {"batch": 2, "seq_len": 8, "hidden": 64, "vocab": 1001},
    "sampling": {"batch": 8, "vocab": 1001},
    "linear-sampling": {"batch": 8, "hidden": 64, "vocab": 1001},
}
SETTINGS = {"temperature": 0.8, "top_k": 20, "top_p": 0.9}
# PyTorch's threads wait for each other, which is very slow on a busy machine.
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1", "ROLLMARK_PYTHON": sys.executable}


class Worker(contextlib.AbstractContextManager):
    def __init__(self, device, python_arguments=("-m", "rollmark.worker"), **variables):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            words = ["--fd", str(theirs.fileno()), "--device", device]
            self.process = subprocess.Popen(
                [sys.executable, *python_arguments, *words],
                pass_fds=[theirs.fileno()],
                env={**ENVIRONMENT, **variables},
            )
            self.lines = ours.makefile("rw")
        self.greeting = json.loads(self.lines.readline())["greeting"]

    def __exit__(self, *error):
        self.lines.close()
        assert self.process.wait(60) == 0

    def measure(self, workload, provider, *, file=None, limit=None, **case):
        what = {"workload": workload, "provider": provider, "dtype": "bfloat16"}
        what |= {"shape": SHAPES[workload], "params": SETTINGS if "sampling" in workload else {}}
        job = {"what": what | case, "source": f"{file}:{provider}" if file else "", "seed": 0}
        job |= {"warmup": 0, "repeat": 3} | ({"memory_limit_bytes": limit} if limit else {})
        return self.record_of(job)

    def record_of(self, job):
        print(json.dumps({"job": job}), file=self.lines, flush=True)
        return json.loads(self.lines.readline())["record"]


def assert_ended(record, status, words):
    assert record["status"] == status, record["limitation"]
    assert words in record["limitation"], record["limitation"]
    assert record["latency_ms"] is None


def assert_passed(record, backend=""):
    assert record["status"] == "pass", record["limitation"]
    assert record["backend"].startswith(backend), record
    assert record["latency_ms"] >= 0.9 * record["floor_ms"] > 0, record
    assert record["verified_rows"] == record["shape"]["batch"] * record["shape"].get("seq_len", 1)
