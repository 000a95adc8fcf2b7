"""docs/adding-a-workload.md, followed to the letter. tests/worker/example builds its C++."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/adding-a-workload.md").read_text()
CODE = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL))


def test_the_workload_takes_under_60_lines():
    assert 0 < len((CODE["cpp"] + CODE["python"]).splitlines()) < 60


def test_the_workload_is_measured(program, tmp_path):
    build = program.resolve().parents[1]
    if not (build / "example/_bench.so").exists():
        pytest.skip("the program is not that of a build with the tests")
    package = tmp_path / "rollmark"
    shutil.copytree(ROOT / "python/rollmark", package)
    shutil.copy(build / "example/_bench.so", package)
    with (package / "providers/native.py").open("a") as native:
        native.write(CODE["python"])
    variables = {"PYTHONPATH": str(tmp_path), "ROLLMARK_PYTHON": sys.executable}
    variables["LD_LIBRARY_PATH"] = str(build / "lib")  # For the module, which has been moved.

    subprocess.run(
        [build / "example/bin/rollmark", *shlex.split(CODE["sh"])[1:], "--device", "cpu"],
        cwd=tmp_path,
        env={**os.environ, **variables},
        check=True,
    )

    (file,) = tmp_path.glob("reports/*.jsonl")
    record = json.loads(file.read_text())
    assert (record["workload"], record["status"]) == ("entropy", "pass"), record["limitation"]
    assert record["verified_rows"] == 16
