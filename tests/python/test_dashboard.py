"""`rollmark report` as a user runs it."""

import re

import pytest
from made_up_records import HOSTILE, hostile, report, sweep, varied

SECTIONS = [
    "Reporting Rules",
    "Status Definitions",
    "Environment Matrix",
    "Selected LogP Results",
    "Sampling Results",
    "Reproduction",
]


def test_one_call_writes_every_format_with_the_sections_in_order(program, tmp_path):
    flags = [f"--output=out/all.{suffix}" for suffix in ["md", "HTML", "csv", "json", "jsonl"]]
    assert report(program, tmp_path, varied(), *flags).returncode == 0
    assert len((tmp_path / "out/all.jsonl").read_text().splitlines()) == len(varied())
    for name, heading in [("all.md", "## {}\n"), ("all.HTML", ">{}</h2>")]:
        text = (tmp_path / "out" / name).read_text()
        places = [text.index(heading.format(title)) for title in SECTIONS]
        assert places == sorted(places)


def test_summary_is_printed(program, tmp_path):
    assert "| 10.0x |" in report(program, tmp_path, sweep(), "--summary").stdout


def test_takes_a_title_and_the_targets_to_show(program, tmp_path):
    for targets, pending in [("H200,mi300x", {"h200", "mi300x"}), ("none", set())]:
        flags = ["--output", "a.md", "--title", "Our *kernels*", "--target", targets]
        assert report(program, tmp_path, sweep(), *flags).returncode == 0
        text = (tmp_path / "a.md").read_text()
        assert text.startswith("# Our \\*kernels\\*\n")
        assert set(re.findall(r"--output-dir results/([\w-]+)", text)) == pending


@pytest.mark.parametrize(
    ("records", "flags", "complaint"),
    [
        (sweep(), [], "needs --output"),
        (sweep(), ["--output", "a.md", "--output", "b.pdf"], "b.pdf must end in"),
        (sweep(), ["--output", "./in.jsonl"], "is also an input"),
        (sweep(), ["--summary-in", "in.jsonl"], "no place for the summary"),
        (sweep(), ["--output", "a.csv", "--target", "h10"], "did you mean h100"),
        ([], ["--output", "a.md"], "no records"),
    ],
)
def test_a_bad_request_writes_nothing(program, tmp_path, records, flags, complaint):
    done = report(program, tmp_path, records, *flags)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_text_stays_text_in_markdown(program, tmp_path):
    markdown_it = pytest.importorskip("markdown_it")
    report(program, tmp_path, hostile(), "--output", "out.md")
    tokens = markdown_it.MarkdownIt().enable("table").parse((tmp_path / "out.md").read_text())
    lines = [token.children for token in tokens if token.children]
    markup = {part.content for line in lines for part in line if part.type.startswith("html")}
    assert markup == {"<code>", "</code>", "<details>", "</details>", "<summary>", "</summary>"}
    texts = ["".join(part.content for part in line) for line in lines]
    flat = HOSTILE.replace("\n", " ")
    command = f"<details><summary>show</summary><code>{flat}</code></details>"
    assert {flat, f"{flat} Results", f"unverified ({flat}. Breaks impossible.)", command} <= set(
        texts
    )
