"""Users' own code: planning a workload file, its mistakes, and the version of a kernel."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sweeps import Sweeps, case_of, column, tiny

import rollmark
from rollmark.bench import planner, tracing, user_code
from rollmark.bench.case import Case
from rollmark.bench.errors import Mistake

ROOT = Path(__file__).parents[2]
ODD = Path(__file__).with_name("odd_workloads.py")
LAYERNORM = (ROOT / "examples/layernorm.py").read_text()
PAGE = (ROOT / "docs/adding-a-workload.md").read_text()
KERNEL = """import torch
from .constants import EPS
def layer_norm(x, weight):
    return torch.nn.functional.layer_norm(x, x.shape[-1:], weight, eps=EPS)
"""


@pytest.fixture
def sweeps(program, tmp_path):
    return Sweeps(program, tmp_path)


def job(workload, file="", batch=8, model="llama-3-8b", **fields):
    what = {"workload": workload, "shape": {"batch": batch, "seq_len": 512}, "dtype": "bfloat16"}
    profile = json.dumps(rollmark.model_profile(model) | fields)
    return {"what": what | {"params": {}}, "workload_file": str(file), "model": profile, "seed": 0}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "A kernel", "--no-gpg-sign"]):
        subprocess.run([*git, *words], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("Workload):", "Workload)", 6, "SyntaxError"),
        ("import torch", "import torhc", 1, "No module named 'torhc'"),
        ("import torch", "raise SystemExit(3)", 1, "SystemExit"),
        ('name = "layernorm"', "", 6, "needs a `name`"),
        ('"layernorm"', '"Layer Norm"', 7, "lower case"),
        ("def reference", "def refrence", 12, "is it `reference`?"),
        ("(model.hidden_size)", "(model.hidden)", 10, "hidden"),
        ("(model.hidden_size)", "(model.vocab_size)", 13, "RuntimeError"),
        ("model, batch, seq_len)", "batch, seq_len)", 9, "model, batch and seq_len"),
        ("self, x, weight", "self, x, weight, bias", 12, "the 2 values"),
        ("return torch.randn(batch", "torch.randn(batch", 9, "must return a tuple"),
        ("return torch.nn", "torch.nn", 12, "must return a tensor"),
        ("layer_norm(x,", "layer_norm(x.add_(1),", 12, "overwrites x"),
        ("], weight)", "], weight) + torch.arange(len(weight))", 13, "on the CPU"),
        ("], weight)", "])", 12, "weight gets no gradient"),
        ("], weight)", "], weight).detach()", 12, "train = False"),
        ('"layernorm"', '"layernorm"\n    constants = "weight"', 8, "takes a tuple"),
        ('"layernorm"', '"layernorm"\n    settings = {"eps": 0.1}', 8, "takes eps"),
        ('"layernorm"', '"layernorm"\n    tolerance = 1.0', 8, "up to 0.5"),
        ("layer_norm(x,", "layer_norm(torch.dropout(x, 0.1, True),", 13, "random numbers"),
        ("layer_norm(x,", "layer_norm(x * vars(self).setdefault('a', x[0]),", 13, "earlier call"),
        ("layer_norm(x,", "layer_norm(x.log(),", 12, "gives NaN"),
        ("layer_norm(x,", "layer_norm(x[:, (x[0, :, 0] * 9999).long()],", 13, "out of bounds"),
        ("layer_norm(x,", "layer_norm(x.view(torch.int16).view_as(x) * x,", 13, "in float64"),
        ('"layernorm"', '"layernorm"\n    probes = {"a": lambda x: x.half_of()}', 8, "half_of"),
        ('"layernorm"', '"layernorm"\n    probes = {"a": torch.sum}', 8, "argument's shape"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, old, new, line, words):
    file = tmp_path / "mine.py"
    file.write_text(LAYERNORM.replace(old, new, 1))
    with pytest.raises(Mistake, match=rf"^mine\.py, line {line}: .*{re.escape(words)}"):
        planner.declarations(str(file))
        planner.sizes(job("layernorm-train", file))
        planner.memory(job("layernorm-train", file, batch=1, hidden_size=64))


@pytest.mark.parametrize("workload", ["rmsnorm-train", "rope-train", "kl-div-train", "attention"])
def test_a_copy_of_a_built_in_workload_has_no_mistake(workload):
    name = workload.removesuffix("-train").replace("-", "_")
    file = ROOT / f"python/rollmark/workloads/{name}.py"
    small = {"hidden_size": 64, "vocab_size": 64, "context_length": 64, "head_dim": 8}
    for sizes in ({}, small):
        built_in = planner.memory(job(workload, batch=1, **sizes))
        assert planner.memory(job(workload, file, batch=1, **sizes)) == built_in


def test_a_dropout_that_is_off_is_not_random():
    assert planner.memory(job("inference", ODD))["traced"]


def test_the_layers_keep_their_cases():
    def sizes(workload, **model):
        return planner.sizes(job(workload, **model))["sizes"]

    heads = {"q_heads": 32, "kv_heads": 8, "head_dim": 128}
    assert sizes("rmsnorm") == {"hidden": 4096}
    assert sizes("swiglu") == {"intermediate": 14336}
    assert sizes("swiglu", model="qwen3-30b-a3b") == {"intermediate": 768}
    assert sizes("rope") == heads
    assert sizes("attention") == heads | {"context": 4096}
    assert sizes("attention", model="gpt2")["context"] == 1024
    assert sizes("kl-div") == {"vocab": 128256}


def test_a_model_that_lacks_the_step_is_named():
    for workload in ("attention", "rope"):
        assert planner.sizes(job(workload, head_dim=None))["absence"].endswith("no attention.")
    assert "no MLP" in planner.sizes(job("swiglu", intermediate_size=None))["absence"]
    assert planner.sizes(job("router", ODD)) == {"absence": "llama-3-8b has no num_experts."}
    assert planner.sizes(job("router", ODD, model="qwen3-30b-a3b")) == {"sizes": {"experts": 128}}


@pytest.mark.parametrize(
    ("workload", "native_gb", "least_gb"),
    [("rmsnorm", 1, 1), ("swiglu", 7, 5.25), ("rope", 2.125, 1.25), ("layernorm-train", 2, 2)],
)
def test_memory_is_traced(workload, native_gb, least_gb):
    plan = planner.memory(job(workload, batch=128))
    assert (plan["native"], plan["least"]) == pytest.approx(
        (native_gb * 2**30, least_gb * 2**30), 1e-3
    )


def test_the_floor_counts_only_what_is_moved():
    def traffic(*case):
        trace = tracing.trace_on_fakes(Case.of_job(job(*case)))
        return trace.read_bytes, trace.written_bytes

    states = 4096 * 4096 * 2
    assert traffic("embedding", ODD) == (4096 * 8, states)
    assert traffic("residual-train", ODD) == (2 * states, states)
    assert traffic("swiglu-train") == (3 * 4096 * 14336 * 2,) * 2


def test_a_kernels_version_is_its_own(tmp_path):
    write(tmp_path, {"lib/k.py": "", "lib/helper.py": "", "runs.jsonl": "", ".gitignore": "env"})
    kernel = str(tmp_path / "lib/k.py")
    loose = user_code.identify(kernel)
    assert loose["source"] == {} and loose["digest"]

    clean = {"name": tmp_path.name, "commit": commit(tmp_path), "dirty": False}
    write(tmp_path, {"runs.jsonl": "{}", "lib/notes.txt": "", "env/k.py": ""})
    assert user_code.identify(kernel) == {"source": clean, "digest": ""}
    assert user_code.identify(str(tmp_path / "env/k.py"))["source"] == {}
    digests = set()
    for change in ({"lib/new.cu": ""}, {"lib/helper.py": "A = 1"}, {"lib/helper.py": "A = 2"}):
        write(tmp_path, change)
        assert user_code.identify(kernel)["source"] == clean | {"dirty": True}
        digests.add(user_code.identify(kernel)["digest"])
    assert len(digests) == 3


def test_an_installed_package_gives_its_version():
    source = user_code.identify("_pytest.python")["source"]
    assert source == {"name": "pytest", "version": pytest.__version__}


def test_relative_imports_work_with_and_without_a_package(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    files = {"loose/k-1.py": KERNEL, "loose/constants.py": "EPS = 1"}
    files |= {"packed/__init__.py": "", "packed/constants.py": "EPS = 2"}
    files |= {"packed/in/__init__.py": "", "packed/in/k.py": KERNEL.replace(" .c", " ..c")}
    write(tmp_path, files)
    assert user_code.load_module(str(tmp_path / "loose/k-1.py")).EPS == 1
    assert user_code.load_module(str(tmp_path / "packed/in/k.py")).EPS == 2


def test_a_run_says_early_that_uncommitted_code_is_unverified(sweeps):
    write(sweeps.folder, {"mylib/k.py": "f = None"})
    commit(sweeps.folder / "mylib")
    sweeps.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    flags = f"{tiny('1,2', 'logp-f')} --provider mylib/k.py:f"
    warning = "unverified: the kernel had uncommitted changes"
    sweeps.run(flags)
    assert warning not in sweeps.last.stderr
    write(sweeps.folder, {"mylib/k.py": "f = 1"})
    sweeps.run(flags)
    assert sweeps.last.stderr.count(warning) == 1
    assert sweeps.last.stderr.index(warning) < sweeps.last.stderr.index("[1/2]")


def test_resuming_takes_the_same_kernel(sweeps):
    write(sweeps.folder, {"mylib/__init__.py": "", "mylib/k.py": "", "mylib/helper.py": ""})
    first = commit(sweeps.folder / "mylib")
    flags = f"{tiny(1, 'logp-f')} --provider mylib.k:f"
    sweeps.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    (row,) = sweeps.run(f"{flags} --output a.jsonl")
    assert (row["provider_source"]["commit"], row["provider_source"]["dirty"]) == (first, False)
    sweeps.call(f"run {flags} --resume a.jsonl")
    write(sweeps.folder, {"mylib/helper.py": "A = 1"})
    assert f"{first} with changes" in sweeps.refusal(f"run {flags} --resume a.jsonl")
    assert commit(sweeps.folder / "mylib") in sweeps.refusal(f"run {flags} --resume a.jsonl")
    assert "no such module" in sweeps.refusal(f"run {tiny(1)} --provider absent.k:f")


def test_without_pytorch_only_python_workloads_are_refused(sweeps):
    write(sweeps.folder, {"layernorm.py": LAYERNORM})
    sweeps.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    for flags in ("--workloads logp,rmsnorm", "--workload-file layernorm.py"):
        assert "pip install torch" in sweeps.refusal(f"plan {flags}")
    sweeps.interpreter.unlink()
    assert "ROLLMARK_PYTHON" in sweeps.refusal("run --workloads rmsnorm")
    assert "did you mean rmsnorm" in sweeps.refusal("plan --workloads rmsnrom")
    assert sweeps.plan("--model all")


def test_the_page_opens_with_the_example():
    assert re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1] == LAYERNORM


@pytest.mark.slow
def test_the_pages_commands_measure_the_example(sweeps):
    files = {
        "layernorm.py": LAYERNORM,
        "mylib/norms.py": KERNEL,
        "mylib/constants.py": "EPS = 1e-5",
    }
    write(sweeps.folder, files | {"mylib/__init__.py": ""})
    head = commit(sweeps.folder)
    plan, command, report = re.findall(
        r"^rollmark \w+ (.*)", PAGE.replace("\\\n", ""), re.MULTILINE
    )
    sweeps.use_pytorch()
    sweeps.variables |= {"OMP_NUM_THREADS": "1", "TORCH_COMPILE_DISABLE": "1"}
    command = command.replace("--model all", "--model gpt2")
    rows = sweeps.run(f"{command} --device cpu --tokens 2 --warmup 0 --repeat 1")

    assert column(rows, "provider")[:3] == ["native", "compiled", "layer_norm"]
    assert {row["status"] for row in rows if row["provider"] != "compiled"} == {"pass"}
    last = rows[-1]
    assert last["verified"].startswith("output, gradient of x, gradient of weight")
    assert last["workload_source"]["commit"] == last["provider_source"]["commit"] == head
    (again,) = sweeps.plan(last["command"].partition("rollmark run")[2])
    assert case_of(again) == case_of(last)
    assert all(case["common"] for case in sweeps.plan(plan))
    sweeps.call(f"report {report}")
    assert head[:10] in (sweeps.folder / "dashboard.html").read_text()


@pytest.mark.slow
def test_a_files_settings_become_flags(sweeps):
    shutil.copy(ODD, sweeps.folder)
    sweeps.use_pytorch()
    flags = "--workload-file odd_workloads.py --workloads quantised-native,positive-native"
    shown = sweeps.call(f"plan --json {flags} --tokens 4 --order columns --levels 3,4")
    assert "positive needs the values of its tensors" in shown.stderr
    cases = json.loads(shown.stdout)
    expected = [{"gain": 0.5, "levels": levels, "order": "columns"} for levels in (3, 4)]
    assert column(cases, "params") == [*expected, {}]
    assert "--levels 3 --order columns --gain 0.5" in cases[0]["command"]


@pytest.mark.slow
def test_too_many_cases_are_refused_before_any_is_traced(sweeps):
    sweeps.use_pytorch()
    sweeps.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    untraceable = LAYERNORM.replace("return torch.nn", "raise ValueError\n        torch.nn")
    write(sweeps.folder, {"layernorm.py": untraceable})
    tokens = ",".join(map(str, range(1, 3001)))
    line = f"plan --workload-file layernorm.py --tokens {tokens}"
    assert "at most 10000 cases" in sweeps.refusal(line)


def test_the_program_refuses_a_mistake_before_anything_runs(sweeps):
    sweeps.use_pytorch()
    sweeps.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    for old, new, words in (("], weight)", "], wieght)", "line 13"), ("layernorm", "logp", "logp")):
        write(sweeps.folder, {"mine.py": LAYERNORM.replace(old, new)})
        assert words in sweeps.refusal("run --workload-file mine.py")
