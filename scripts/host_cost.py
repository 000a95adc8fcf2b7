"""Prints the host time of one eager call of each op, allocation of its outputs included.

On a GPU that is the time to queue the call. On the CPU it includes the kernel, on tiny rows.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch

import rollmark

ROWS = 8
BURSTS = 50
CALLS_PER_BURST = 200  # Few enough that a GPU's launch queue never fills and blocks the host.


def microseconds(call: Callable[[], object], device: torch.device) -> float:
    """The median over bursts of the mean time per call."""
    bursts = []
    for _ in range(BURSTS):
        torch.get_device_module(device).synchronize(device)
        start = time.perf_counter()
        for _ in range(CALLS_PER_BURST):
            call()
        bursts.append((time.perf_counter() - start) / CALLS_PER_BURST)
    return statistics.median(bursts) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(parser.parse_args().device)
    on_gpu = device.type == "cuda"
    vocab = 128256 if on_gpu else 64
    logits = torch.randn(ROWS, vocab, device=device, dtype=torch.bfloat16)
    ids = torch.arange(ROWS, device=device)
    calls: dict[str, Callable[[], object]] = {
        "sample, no seed": lambda: rollmark.sample(logits, top_k=50, top_p=0.9),
        "sample, one seed": lambda: rollmark.sample(logits, top_k=50, top_p=0.9, seed=1, offset=2),
        "sample, a seed per row": lambda: rollmark.sample(
            logits, top_k=50, top_p=0.9, seed=ids, offset=2
        ),
        "selected_logp": lambda: rollmark.selected_logp(logits, ids),
        "torch.neg, for scale": lambda: torch.neg(logits),
    }
    name = torch.cuda.get_device_name(device) if on_gpu else "CPU"
    print(f"{name}, PyTorch {torch.__version__}, bfloat16 logits [{ROWS}, {vocab}]")
    for label, call in calls.items():
        print(f"{label:24}{microseconds(call, device):6.1f} us")


if __name__ == "__main__":
    main()
