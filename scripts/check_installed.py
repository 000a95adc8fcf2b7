#!/usr/bin/env python3
"""Checks the Rollmark that pip installed for this interpreter. Run it outside the checkout.

Usage: check_installed.py COMMIT [--cuda]
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import torch

import rollmark

PACKAGE = Path(rollmark.__file__).parent
PROGRAM = Path(sys.executable).with_name("rollmark")
ON_EVERY_LINUX = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")


def check_libraries(*, cuda: bool) -> None:
    assert PACKAGE.is_relative_to(sys.prefix), f"{PACKAGE} is not the installed package"
    assert (PACKAGE / "py.typed").exists()
    assert (PACKAGE / "lib/librollmark_cuda.so").exists() == cuda
    for binary in [PACKAGE / "bin/rollmark", *PACKAGE.rglob("*.so")]:
        listing = subprocess.check_output(["ldd", binary], text=True)
        for name, place in re.findall(r"(\S+) => (\S+)", listing):
            bundled = Path(place).is_relative_to(PACKAGE)
            assert bundled or ON_EVERY_LINUX.match(name), f"{binary} needs {name} from outside"


def check_program(commit: str) -> None:
    subprocess.run([PROGRAM, "run", "--smoke", "--strict", "--output", "smoke.jsonl"], check=True)
    records = [json.loads(line) for line in Path("smoke.jsonl").read_text().splitlines()]
    assert {record["provider"] for record in records} == {"fused", "native"}
    assert {record["environment"]["commit"] for record in records} == {commit}
    assert not any(record["environment"]["dirty"] for record in records)
    subprocess.run([PROGRAM, "report", "smoke.jsonl", "--output", "smoke.html"], check=True)
    assert "Selected LogP Results" in Path("smoke.html").read_text()


def check_ops() -> None:
    logits = torch.randn(8, rollmark.model_profile("gpt2").vocab_size)
    drawn = rollmark.sample(logits, top_k=50, seed=1)
    expected = logits.log_softmax(-1).gather(-1, drawn.token[:, None])[:, 0]
    torch.testing.assert_close(rollmark.selected_logp(logits, drawn.token), expected)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    check_libraries(cuda="--cuda" in sys.argv)
    check_program(sys.argv[1])
    check_ops()
    print(f"{PACKAGE} works.")
