#!/usr/bin/env python3
"""Brings every published table up to date with the records in results/ and trials/.

It rewrites docs/dashboard.md, the README's summary, and each table in docs/ that stands between a
comment `<!-- table` and `<!-- end -->`. The first comment says what the table shows, in the form
that docs/contributing.md describes under "Publishing".
"""

import argparse
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import Any

import gate_trial

Record = dict[str, Any]
Query = dict[str, str]
Rows = Iterator[list[str]]

REGION = re.compile(r"^(<!-- table\n(.*?)^-->\n).*?^(<!-- end -->)", re.DOTALL | re.MULTILINE)


def digits(value: float) -> str:
    """Three significant digits, and every digit before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def with_floor(figure: Callable[[Record], str]) -> Callable[[Record], str]:
    return lambda record: "-" if record["floor_ms"] is None else figure(record)


FIGURES: dict[str, Callable[[Record], str]] = {
    "ms": lambda record: digits(record["latency_ms"]),
    "us": lambda record: digits(1000 * record["latency_ms"]),
    "floor_ms": with_floor(lambda record: digits(record["floor_ms"])),
    "floor_us": with_floor(lambda record: digits(1000 * record["floor_ms"])),
    "over_floor": with_floor(lambda record: f"{record['latency_ms'] / record['floor_ms']:.2f}"),
    "over_both": lambda record: f"{FIGURES['over_floor'](record)} / {over_peer(record)}",
    "extra_mib": lambda record: f"{1024 * record['extra_vram_gb']:,.0f}",
    "peak_gib": lambda record: digits(record["peak_vram_gb"]),
}


@cache
def records_in(files: str) -> list[Record]:
    """The last record of each case in each file, with `keys`: the texts that a query tests."""
    latest = {}
    for file in sorted(path for pattern in files.split(",") for path in Path().glob(pattern)):
        for record in map(json.loads, file.read_text().splitlines()):
            shape = record["shape"]
            keys = {name: record[name] for name in ("workload", "provider", "model", "dtype")}
            keys |= {"file": file, "tokens": shape["batch"] * shape.get("seq_len", 1)}
            keys |= shape | record["params"]
            record["keys"] = {name: str(value) for name, value in keys.items() if value is not None}
            latest[frozenset(record["keys"].items())] = record
    return list(latest.values())


def problem(record: Record) -> str:
    """What the rows of one case on one device have in common, whichever provider they time."""
    # Only our kernel takes cache_bytes, and it does not change the job.
    params = {name: value for name, value in record["params"].items() if name != "cache_bytes"}
    sizes = [record["model"], record["shape"], record["dtype"], params]
    folder = Path(record["keys"]["file"]).parent.name
    return json.dumps([folder, record["workload"], sizes], sort_keys=True)


def over_peer(ours: Record) -> str:
    """The time over that of the fastest other provider, in any file of the same folder."""
    query = {name: ours["keys"][name] for name in ("workload", "tokens")}
    query["file"] = str(Path(ours["keys"]["file"]).with_name("*.jsonl"))
    times = [
        other["latency_ms"]
        for other in matching(query)
        if other["status"] == "pass" and other["provider"] != ours["provider"]
        if problem(other) == problem(ours)
    ]
    return f"{ours['latency_ms'] / min(times):.2f}" if times else "-"


def parse(words: str) -> Query:
    """A word with no `=` is the figure to show."""
    return dict(word.split("=") if "=" in word else ["show", word] for word in words.split())


def matching(query: Query) -> list[Record]:
    tests = {
        name: value.split(",") for name, value in query.items() if name not in ("show", "file")
    }
    return [
        record
        for record in records_in(query["file"])
        if all(
            any(fnmatchcase(record["keys"].get(name, ""), value) for value in values)
            for name, values in tests.items()
        )
    ]


def has_other_settings(record: Record, query: Query) -> bool:
    """Whether it has a setting that the query does not name, and that others in its file lack.

    A record leaves most settings out at their default, so such a case is not the one meant.
    """
    alike = matching({name: record["keys"].get(name, "") for name in ("file", "workload", "model")})
    unnamed = record["params"].keys() - query.keys()
    return any(unnamed - other["params"].keys() for other in alike)


def find(query: Query) -> Record | None:
    found = [record for record in matching(query) if not has_other_settings(record, query)]
    if len(found) > 1:
        differences = sorted(found[0]["keys"].items() ^ found[1]["keys"].items())
        raise ValueError(f"several records match {query}; they differ in {differences}")
    return found[0] if found else None


def cell(query: Query, column: str) -> str:
    first, is_ratio, second = column.partition(" over ")
    query = query | parse(first)
    record = find(query)
    other = find(query | parse(second)) if is_ratio else record
    if record is None or other is None:
        return "-"
    for one in (record, other):
        if one["status"] != "pass":
            return f"`{one['status']}`"
    if is_ratio:
        return f"{record['latency_ms'] / other['latency_ms']:.2f}"
    return FIGURES[query["show"]](record)


def expand(label: str, query: Query) -> Iterator[tuple[str, Query]]:
    """A row for each value of the keys that its label names, as `{tokens}` does."""
    names = re.findall(r"{(\w+)}", label)
    for values in itertools.product(*(query[name].split(",") for name in names)):
        chosen = dict(zip(names, values, strict=True))
        yield label.format_map(chosen), query | chosen


def grid(where: Query, rows: list[list[str]], columns: list[list[str]]) -> Rows:
    figures = []
    for pattern, words in rows:
        for label, query in expand(pattern, where | parse(words)):
            figures.append([cell(query, column) for _, column in columns])
            if set(figures[-1]) == {"-"}:
                raise ValueError(f"no record is in the row '{label}'")
            yield [label, *figures[-1]]
    for (title, _), cells in zip(columns, zip(*figures, strict=True), strict=True):
        if set(cells) == {"-"}:
            raise ValueError(f"no record is in the column '{title}'")


def faster_peers(where: Query, program: str) -> Rows:
    """Every case in which another provider beat ours, in any of our runs of it."""
    passes = [record for record in matching(where) if record["status"] == "pass"]
    passes.sort(key=lambda record: record["latency_ms"])
    fused = [run for run in passes if run["provider"] == "fused"]
    slowest = {(problem(run), str(run["params"])): run for run in fused}
    fastest = {problem(run): run for run in reversed(passes) if run["provider"] != "fused"}
    for _, ours in sorted(slowest.items()):
        best = fastest.get(problem(ours))
        if best is None or ours["latency_ms"] <= best["latency_ms"]:
            continue
        keys = ours["keys"]
        case = [keys.get("model", f"vocabulary {keys['vocab']}"), f"{keys['tokens']} tokens"]
        case += [keys["dtype"], *(f"{name}={value}" for name, value in ours["params"].items())]
        label = [Path(keys["file"]).parent.name, f"`{keys['workload']}`", ", ".join(case)]
        figures = [FIGURES[name](one) for one in (best, ours) for name in ("ms", "extra_mib")]
        yield [*label, f"`{best['provider']}`", *figures]


def memory_errors(where: Query, program: str) -> Rows:
    """How far the planner's figure was from the measured peak."""
    groups: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for record in matching(where):
        if record["status"] == "pass" and record["predicted_gb"] is not None:
            group = groups.setdefault((record["workload"], record["provider"]), [])
            group.append((record["predicted_gb"], record["peak_vram_gb"]))
    for names, peaks in sorted(groups.items()):
        worst = 1024 * max(abs(predicted - peak) for predicted, peak in peaks)
        largest = [f"{gib:.3f}" for gib in max(peaks)]
        yield [*(f"`{name}`" for name in names), str(len(peaks)), *largest, f"{worst:,.0f}"]


def gate_rates(where: Query, program: str) -> Rows:
    """What scripts/gate_trial.py finds in a folder that holds same/ and slower/."""
    folder = Path(where["file"])
    for title, gates in gate_trial.trials([program, "compare"], folder / "same", folder / "slower"):
        noisy = [any("too noisy" in row.verdict for row in gate.rows) for gate in gates]
        yield [title, gate_trial.rate([gate.failed for gate in gates]), gate_trial.rate(noisy)]


def host_costs(where: Query, program: str) -> Rows:
    """What scripts/host_cost.py printed."""
    for found in re.finditer(r"^(.*?) +([\d.]+) us$", Path(where["file"]).read_text(), re.M):
        yield list(found.groups())


def trl_steps(where: Query, program: str) -> Rows:
    """What scripts/trl_step.py wrote."""
    for row in json.loads(Path(where["file"]).read_text())["rows"]:
        head, step = (
            [digits(row[f"{of}_ms"]), f"{row[f'{of}_speedup']:.2f}x"] for of in ("head", "step")
        )
        peaks = [f"{row[name]:,.0f}" for name in ("head_peak_mib", "peak_mib")]
        yield [row["training"], f"`{row['head']}`", *head, *step, *peaks]


LISTS = {
    one.__name__: one for one in (faster_peers, memory_errors, gate_rates, host_costs, trl_steps)
}


def table(description: str, program: str) -> str:
    lines: dict[str, list[str]] = {"where": [], "labels": [], "row": [], "column": [], "list": []}
    for line in description.splitlines():
        kind, _, text = line.partition(": ")
        lines[kind].append(text)
    where = parse(" ".join(lines["where"]))
    rows, columns = ([line.rsplit(": ", 1) for line in lines[kind]] for kind in ("row", "column"))
    body = LISTS[lines["list"][0]](where, program) if lines["list"] else grid(where, rows, columns)
    labels = lines["labels"][0].split(" | ")
    titles = labels + [column[0] for column in columns]
    rule = "|" + "---|" * len(labels) + "--:|" * len(columns) + "\n"
    header, *rest = ("| " + " | ".join(row) + " |\n" for row in [titles, *body])
    return "\n" + (header + rule + "".join(rest) if rest else "None.\n") + "\n"


def refreshed(page: Path, program: str, region: re.Match[str]) -> str:
    try:
        return region[1] + table(region[2], program) + region[3]
    except (LookupError, OSError, ValueError) as error:
        line = region.string.count("\n", 0, region.start()) + 1
        sys.exit(f"{page}:{line}: {type(error).__name__}: {error}")


def wanted_pages(program: str) -> dict[Path, str]:
    """What each page should hold."""
    folders = [folder for folder in ("results", "trials") if Path(folder).exists()]
    checked = subprocess.run([program, "check", *folders], capture_output=True, text=True)
    if checked.returncode != 0:
        sys.exit(checked.stdout + checked.stderr)
    pages = {page: page.read_text() for page in sorted(Path("docs").glob("*.md"))}
    with tempfile.TemporaryDirectory() as scratch:
        dashboard, readme = Path(scratch, "dashboard.md"), Path(shutil.copy("README.md", scratch))
        flags = [f"--output={dashboard}", f"--summary-in={readme}"]
        subprocess.run([program, "report", "results", *flags], check=True, capture_output=True)
        pages[Path("docs/dashboard.md")] = dashboard.read_text()
        pages[Path("README.md")] = readme.read_text()
    return {page: REGION.sub(partial(refreshed, page, program), pages[page]) for page in pages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Run it in the checkout's root.")
    parser.add_argument("--check", action="store_true", help="change nothing; fail if out of date")
    parser.add_argument("--rollmark", default=".venv/bin/rollmark", help="the program")
    arguments = parser.parse_args()
    if shutil.which(arguments.rollmark) is None:
        parser.error(f"cannot run {arguments.rollmark}; give its path with --rollmark")
    pages = wanted_pages(arguments.rollmark)
    stale = [page for page in pages if not page.exists() or page.read_text() != pages[page]]
    if arguments.check and stale:
        sys.exit(f"Out of date: {', '.join(map(str, stale))}. Run scripts/update_docs.py.")
    for page in stale:
        page.write_text(pages[page])
        print(f"Wrote {page}")


if __name__ == "__main__":
    main()
