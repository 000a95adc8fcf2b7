"""scripts/update_docs.py: on the published pages, and on made-up ones."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from made_up_records import record

ROOT = Path(__file__).resolve().parents[2]
SUMMARY = "<!-- rollmark summary: begin -->\n<!-- rollmark summary: end -->\n"
WHERE = "where: file=results/*.jsonl provider=fused ms\nlabels: Tokens\n"


def update(program, folder, *flags):
    command = [sys.executable, ROOT / "scripts/update_docs.py", "--rollmark", program, *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def checkout(folder, description, **changes):
    records = [
        record("fused", 2, 2, **changes),
        record("fused", 2, 3, params={"softcap": 30}),
        record("native", 2, 20),
        record("fused", 8, 8),
        record("native", 8, 1, status="oom", limitation="Needs 90 GiB."),
        record("liger", 8, 6),
    ]
    for name in ("results", "docs"):
        (folder / name).mkdir()
    (folder / "results/a.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
    (folder / "README.md").write_text(SUMMARY)
    page = folder / "docs/page.md"
    page.write_text(f"top\n<!-- table\n{description}-->\nstale\n<!-- end -->\nbottom\n")
    return page


@pytest.mark.skipif(not (ROOT / "results").exists(), reason="there is no results folder")
def test_the_published_pages_are_in_step_with_the_records(program):
    done = update(program, ROOT, "--check")
    assert done.returncode == 0, done.stderr


def test_a_table_is_rewritten_and_nothing_else(program, tmp_path):
    description = WHERE + (
        "row: {tokens}: tokens=1024,4096\n"
        "column: Ours: us\n"
        "column: Of floor: over_floor\n"
        "column: Cap: ratio: softcap=30 over softcap=\n"
        "column: Eager: provider=native\n"
    )
    page = checkout(tmp_path, description)
    assert "docs/page.md" in update(program, tmp_path, "--check").stderr
    assert "stale" in page.read_text()
    assert update(program, tmp_path).returncode == 0
    assert page.read_text() == (
        f"top\n<!-- table\n{description}-->\n\n"
        "| Tokens | Ours | Of floor | Cap: ratio | Eager |\n"
        "|---|--:|--:|--:|--:|\n"
        "| 1024 | 2,000 | 2.00 | 1.50 | 20.0 |\n"
        "| 4096 | 8,000 | 2.00 | - | `oom` |\n"
        "\n<!-- end -->\nbottom\n"
    )
    assert "| 10.0x |" in (tmp_path / "README.md").read_text()
    assert update(program, tmp_path, "--check").returncode == 0


def test_a_time_is_set_against_the_floor_and_the_fastest_peer(program, tmp_path):
    page = checkout(tmp_path, WHERE + "row: {tokens}: tokens=1024,4096\ncolumn: Both: over_both\n")
    update(program, tmp_path)
    assert "| 1024 | 2.00 / 0.10 |\n| 4096 | 2.00 / 1.33 |" in page.read_text()


def test_a_peer_that_beat_any_run_of_ours_is_listed(program, tmp_path):
    page = checkout(tmp_path, "where: file=results/*.jsonl\nlist: faster_peers\nlabels: Case\n")
    more = [record("fused", 8, 5), record("fused", 8, 7, params={"cache_bytes": "all"})]
    (tmp_path / "results/b.jsonl").write_text("".join(json.dumps(one) + "\n" for one in more))
    update(program, tmp_path)
    rows = [line.split("4096 tokens, ")[1] for line in page.read_text().splitlines() if "`" in line]
    assert sorted(rows) == [
        "bfloat16 | `liger` | 6.00 | 1,024 | 8.00 | 1,024 |",
        "bfloat16, cache_bytes=all | `liger` | 6.00 | 1,024 | 7.00 | 1,024 |",
    ]


@pytest.mark.parametrize(
    ("lines", "changes", "complaint"),
    [
        ("row: a: tokens=7\ncolumn: b: ms\n", {}, "no record is in the row 'a'"),
        ("row: a: tokens=1024\ncolumn: b: ms\ncolumn: c: provider=trl\n", {}, "column 'c'"),
        ("row: a: workload=logp\ncolumn: b: ms\n", {}, "several records match"),
        ("row: a: tokens=1024\ncolumn: b: ms\n", {"smoke": True}, "a.jsonl:1: smoke"),
    ],
)
def test_a_table_that_the_records_do_not_back_changes_nothing(
    program, tmp_path, lines, changes, complaint
):
    page = checkout(tmp_path, WHERE + lines, **changes)
    done = update(program, tmp_path)
    assert done.returncode == 1
    assert complaint in done.stderr
    assert "stale" in page.read_text()
    assert (tmp_path / "README.md").read_text() == SUMMARY
