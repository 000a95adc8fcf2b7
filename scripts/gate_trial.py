#!/usr/bin/env python3
"""Measures how often `rollmark compare` cries wolf, and how often it catches a real slowdown.

A run is one .jsonl file. Every ordered pair of the runs in SAME is compared, and then each of them
with each run in SLOWER.
"""

import argparse
import itertools
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Row:
    case: str
    change: float | None  # In percent.
    verdict: str


@dataclass
class Gate:
    failed: bool
    rows: list[Row]


def compare(command: list[str], base: Path, new: Path) -> Gate:
    done = subprocess.run([*command, base, new], capture_output=True, text=True, check=False)
    table = [line for line in done.stdout.splitlines() if line.startswith("| ")][1:]
    if done.returncode not in (0, 1) or not table:
        sys.exit(f"comparing {base} with {new}: {done.stderr.strip()}")
    rows = []
    for line in table:
        case, _, _, change, _, verdict = (cell.strip() for cell in line[1:-1].split(" | "))
        rows.append(Row(case, None if change == "-" else float(change.rstrip("%")), verdict))
    return Gate(done.returncode == 1, rows)


def runs_in(folder: Path, least: int) -> list[Path]:
    runs = sorted(folder.rglob("*.jsonl"))
    if len(runs) < least:
        sys.exit(f"{folder} holds {len(runs)} .jsonl files, and the trial needs {least} or more")
    return runs


def trials(command: list[str], same: Path, slower: Path | None) -> list[tuple[str, list[Gate]]]:
    runs = runs_in(same, 2)
    pairs = {"One build": [(base, new) for base, new in itertools.permutations(runs, 2)]}
    if slower:
        pairs["Slowed down"] = [(base, new) for base in runs for new in runs_in(slower, 1)]
    return [(title, [compare(command, *pair) for pair in pairs[title]]) for title in pairs]


def rate(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})"


def report(title: str, gates: list[Gate]) -> None:
    by_case = defaultdict(list)
    for gate in gates:
        for row in gate.rows:
            by_case[row.case].append(row)
    print(f"{title}: {rate([gate.failed for gate in gates])} comparisons failed the gate.\n")
    print("| Case | Median change | Largest change | Slower | Too noisy | Other failures |")
    print("|---|--:|--:|--:|--:|--:|")
    for case, rows in sorted(by_case.items()):
        changes = [row.change for row in rows if row.change is not None]
        cells = [
            case,
            f"{statistics.median(changes):+.1f}%" if changes else "-",
            f"{max(changes):+.1f}%" if changes else "-",
            rate([row.verdict.startswith("**slower") for row in rows]),
            rate(["too noisy" in row.verdict for row in rows]),
            rate(["**" in row.verdict.replace("**slower**", "") for row in rows]),
        ]
        print(f"| {' | '.join(cells)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("same", metavar="SAME", type=Path, help="repeated runs of one build")
    parser.add_argument("slower", metavar="SLOWER", type=Path, nargs="?", help="slowed-down runs")
    parser.add_argument("--threshold", help="passed to rollmark compare")
    parser.add_argument("--rollmark", default="rollmark", help="the program (default: on PATH)")
    arguments = parser.parse_args()
    if shutil.which(arguments.rollmark) is None:
        parser.error(f"cannot run {arguments.rollmark}; give its path with --rollmark")

    command = [arguments.rollmark, "compare"]
    if arguments.threshold:
        command += ["--threshold", arguments.threshold]
    for title, gates in trials(command, arguments.same, arguments.slower):
        report(title, gates)


if __name__ == "__main__":
    main()
