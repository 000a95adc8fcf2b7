"""Made-up records for the dashboard's tests, and a way to report on them."""

import json
import subprocess

HOSTILE = "=a|b </script><script>alert(1)</script> <img src=x> `*x*` \\| {{title}} \"'&amp;\nend"


def record(provider, batch, latency, *, environment=(), **changes):
    return {
        "schema": 1,
        "workload": "logp",
        "provider": provider,
        "backend": "cuda" if provider == "fused" else "pytorch-eager",
        "status": "pass",
        "model": "llama-3-8b",
        "shape": {"batch": batch, "seq_len": 512, "vocab": 128256},
        "dtype": "bfloat16",
        "params": {},
        "latency_ms": latency,
        "samples_ms": [latency],
        "timer": "events",
        "tokens_per_sec": batch * 512e3 / latency,
        "floor_ms": batch / 2,
        "peak_vram_gb": 3,
        "extra_vram_gb": 1,
        "max_error": 1e-6,
        "verified_rows": 64,
        "command": f"rollmark run --workloads logp-{provider} --batch-sizes {batch}",
        "environment": {
            "id": "hopper",
            "device": "NVIDIA H100 80GB HBM3",
            "architecture": "Hopper",
            "memory_gb": 79.2,
            "driver": "580.1",
            "runtime": "CUDA 13.0",
            "pytorch": "2.11.0",
            "commit": "bbbbbbb",
            "dirty": False,
            "date": "2026-02-01T00:00:00Z",
            **dict(environment),
        },
        **changes,
    }


def sweep(batches=(2, 8, 128), **changes):
    speeds = {"fused": 1, "native": 10}
    return [record(name, b, b * ms, **changes) for b in batches for name, ms in speeds.items()]


def varied():
    older = {"commit": "aaaaaaa", "date": "2026-01-01T00:00:00Z"}
    h200 = {"id": "bigger", "device": "NVIDIA H200", "memory_gb": 139.8}
    return [
        *sweep(),
        record("native", 256, 1, status="oom", limitation="Needs 90 GiB."),
        record("fused", 8, 16, environment=older),
        record("fused", 8, 6, environment=h200),
    ]


def hostile():
    environment = dict.fromkeys(["id", "device", "driver", "runtime", "pytorch"], HOSTILE)
    texts = dict.fromkeys(["workload", "model", "dtype", "limitation", "command"], HOSTILE)
    return [record(HOSTILE, 8, 8, environment=environment, params={HOSTILE: HOSTILE}, **texts)]


def report(program, folder, records, *flags):
    (folder / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    command = [program, "report", "in.jsonl", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
