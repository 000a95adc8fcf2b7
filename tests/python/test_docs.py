"""The manual: its links lead somewhere, its code runs, and it names every flag and function."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
from sweeps import Sweeps

import rollmark

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    page.name: page
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
needs_results = pytest.mark.skipif(
    not (ROOT / "results").exists(), reason="there is no results folder"
)


def blocks(name, language):
    return [code for kind, code in FENCE.findall(PAGES[name].read_text()) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@needs_results
@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_pages_that_the_code_names_exist():
    sources = [
        file
        for folder in ("cmake", "examples", "include", "python", "scripts", "src")
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    ]
    named = {
        name for file in sources for name in re.findall(r"docs/([\w-]+\.md)", file.read_text())
    }
    assert named
    assert named <= PAGES.keys()


def test_every_flag_and_function_is_documented(program):
    names = set(rollmark.__all__) - {"__version__"}
    for command in ("run", "plan", "devices", "models", "report", "check", "compare"):
        usage = subprocess.check_output([program, command, "--help"], text=True)
        names |= set(re.findall(r"--[a-z-]+", usage)) - {"--help"}
    manual = " ".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert names - set(re.findall(r"[\w-]+", manual)) == set()


def run_python(name, *, integrations):
    """A page's blocks share their variables, as they would for a reader."""
    chosen = [code for code in blocks(name, "python") if (".integrations" in code) == integrations]
    assert chosen
    variables = {}
    for code in chosen:
        exec(compile(code, f"a block of {name}", "exec"), variables)


@pytest.mark.parametrize(
    "name", ["README.md", "python-api.md", "sampling.md", "training.md", "benchmarking.md"]
)
def test_the_python_runs(name, monkeypatch):
    # What torchrun would set for one process. test_sharded.py has real groups.
    launcher = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    for variable, value in launcher.items():
        monkeypatch.setenv(variable, value)
    run_python(name, integrations=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["README.md", "training.md"])
def test_the_python_for_other_libraries_runs(name, monkeypatch):
    pytest.importorskip("trl")
    import transformers

    from rollmark.integrations import trl as adapter

    config = transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2)
    tiny = transformers.GPT2LMHeadModel(config).eval()
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", lambda _: tiny)
    try:
        run_python(name, integrations=True)
    finally:
        adapter.disable()


def test_the_readmes_workload_is_the_example():
    assert (ROOT / "examples/layernorm.py").read_text() in blocks("README.md", "python")


def test_the_cpp_runs(program, tmp_path):
    (code,) = blocks("cpp-api.md", "cpp")
    (tmp_path / "main.cpp").write_text(code)
    library = program.resolve().parents[1] / "lib"
    flags = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lrollmark"]
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, "-std=c++20", "main.cpp", *flags], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


@pytest.fixture
def checkout(program, tmp_path):
    """A folder with the files that the manual's commands name."""
    sweeps = Sweeps(program, tmp_path)
    sweeps.use_pytorch()
    for name in ("examples", "results"):
        (sweeps.folder / name).symlink_to(ROOT / name)
    return sweeps


def commands(name):
    """What follows `rollmark`, where that starts a line."""
    script = "".join(blocks(name, "sh")).replace("\\\n", "")
    lines = re.findall(r"^rollmark (.*)", script, re.MULTILINE)
    return [shlex.join(shlex.split(line, comments=True)) for line in lines]


@needs_results
@pytest.mark.parametrize(
    "name", [pytest.param("README.md", marks=pytest.mark.slow), "benchmarking.md", "results.md"]
)
def test_the_commands_work(checkout, name):
    """Measuring is slow, so `plan` stands in for `run`, whose flags it shares."""
    (checkout.folder / "reports").mkdir()
    (checkout.folder / "reports/run.jsonl").symlink_to(min(ROOT.glob("results/*/*.jsonl")))
    assert commands(name)
    for command in commands(name):
        if command.startswith("run"):
            flags = re.sub(r"^run|--output \S+", "", command).replace("--model all", "--model gpt2")
            assert checkout.plan(f"{flags} --device cpu")
        else:
            checkout.call(command)


def test_the_plan_is_as_shown(checkout):
    (session,) = blocks("benchmarking.md", "console")
    command, _, shown = session.removeprefix("$ rollmark ").partition("\n")
    assert checkout.call(command).stdout == shown
