#!/usr/bin/env python3
"""Checks `rollmark models` against a folder of real configuration files.

Usage: check_model_configs.py PROGRAM FOLDER

FOLDER holds NAME.json files and expected.tsv, with a `name` column and one for each field to check.
An empty cell means null. A built-in profile of the same name must agree too.
"""

import csv
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def models(program: str, *arguments: str) -> Any:
    return json.loads(subprocess.check_output([program, "models", *arguments, "--json"]))


def differences(row: dict[str, str], profile: dict[str, Any]) -> Iterator[str]:
    for key, cell in row.items():
        if key not in ("name", "note") and profile[key] != (float(cell) if cell else None):
            yield f"{row['name']}: {key} is {profile[key]}, not {cell or None}"
    if profile["name"] != row["name"]:
        yield f"{row['name']}: the built-in profile differs from the file"


def main(program: str, folder: Path) -> int:
    with (folder / "expected.tsv").open(newline="", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    faults = [
        fault
        for row in rows
        for fault in differences(row, models(program, str(folder / f"{row['name']}.json")))
    ]
    print(*faults, f"{len(rows)} files, {len(faults)} differences", sep="\n")
    return 1 if faults or not rows else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
