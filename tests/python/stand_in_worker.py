"""A stand-in for the Python worker, for tests of the supervisor. It measures nothing.

STAND_IN holds JSON: `acts` gives what to do at a batch size, `devices` how many accelerators there
are, and `environment` and `greeting` amend what it says of itself.
Each job's batch and process id are added to the file `jobs`.
"""

import argparse
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def greeting(device, settings):
    providers = [
        {"workload": workload, "provider": provider, "obstacle": obstacle}
        for workload in ("logp", "sampling")
        for provider, obstacle in (("native", ""), ("compiled", "No compiler: install one."))
    ]
    count = settings.get("devices", 0)
    exists = device == "cpu" or int(device.partition(":")[2] or 0) < count
    return {
        "obstacle": "" if exists else "The stand-in has no such device.",
        "device_count": max(count, 1),
        "free_bytes": 1 << 40,
        "environment": {"pytorch": "0.1", **settings.get("environment", {})},
        "providers": providers,
        **settings.get("greeting", {}),
    }


def answer(what, act):
    if act == "crash":
        print(f"a fault in {Path.cwd()}/kernel.py", file=sys.stderr)
        os.kill(os.getpid(), signal.SIGKILL)
    if act == "hang":
        grandchild = subprocess.Popen(["sleep", "600"])
        Path("hanging.part").write_text(f"{os.getpid()} {grandchild.pid}")
        Path("hanging.part").rename("hanging")
        time.sleep(600)
    if act == "dawdle":
        time.sleep(3)
    if act == "occupy":  # Crashes if another is measuring.
        Path("device").mkdir()
        time.sleep(0.3)
        Path("device").rmdir()
    if act == "print":
        for stream in (sys.stdout, sys.stderr):
            print('{"record": "chatter"}\n' * 50_000, file=stream)
    if act == "fail":
        return {**what, "schema": 1, "status": "fail", "limitation": "A wrong answer."}
    figures = {"latency_ms": 8.0, "floor_ms": 2.0}
    return {**what, "schema": 1, "status": "pass", "backend": "stand-in", **figures}


def main():
    if sys.argv[2] == "rollmark.bench.planner":  # The real one, which finds no PyTorch.
        del sys.argv[1:3]
        sys.path.append(os.getcwd())
        return runpy.run_module("rollmark.bench.planner", run_name="__main__")
    parser = argparse.ArgumentParser()
    parser.add_argument("--fd", type=int)
    parser.add_argument("--device")
    arguments, _ = parser.parse_known_args()
    settings = json.loads(os.environ["STAND_IN"])
    channel = socket.socket(fileno=arguments.fd)

    def send(message):
        channel.sendall(json.dumps(message).encode() + b"\n")

    send({"greeting": greeting(arguments.device, settings)})
    for line in channel.makefile():
        what = json.loads(line)["job"]["what"]
        batch = what["shape"]["batch"]
        with Path("jobs").open("a") as jobs:
            print(batch, os.getpid(), file=jobs)
        send({"record": answer(what, settings.get("acts", {}).get(str(batch)))})


if __name__ == "__main__":
    main()
