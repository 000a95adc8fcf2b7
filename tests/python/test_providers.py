"""The Python worker: built-in providers pass, and what cannot run is blocked by name."""

import functools
import importlib.util
import math
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from python_worker import SETTINGS, SHAPES, Worker, assert_ended, assert_passed

SUSPECTS = Path(__file__).with_name("suspect_providers.py")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("workload", SHAPES)
def test_native_passes(measure, workload, dtype):
    assert_passed(measure(workload, "native", dtype=dtype), "pytorch-eager")


@pytest.mark.parametrize(
    "settings", [(1, 0, 0.9), (1.5, 0, 1), (0, 5, 0.9), (1, 1, 0), (0.3, 2000, 0.5), (1, 50, 1)]
)
def test_native_sampler_passes_at_any_setting(measure, settings):
    assert_passed(measure("sampling", "native", params=dict(zip(SETTINGS, settings, strict=True))))


@pytest.mark.parametrize(
    ("workload", "params"),
    [
        ("logp", {"softcap": 5}),
        ("logp-train", {"softcap": 5}),
        ("sampling", {"temperature": 0.8, "top_k": 0, "top_p": 1, "min_p": 0.1}),
        ("sampling", {**SETTINGS, "softcap": 5}),
        ("logp-train", {"scale": 0.125}),
        ("linear-logp-train", {"scale": 4}),
        ("linear-logp", {"softcap": 5}),
        ("linear-logp-train", {"entropy": "on", "softcap": 8}),
        ("linear-logp-train", {"entropy": "on"}),
    ],
)
def test_a_setting_is_a_keyword_that_must_be_obeyed(measure, tmp_path, workload, params):
    for provider in ("native", "fused"):
        assert_passed(measure(workload, provider, params=params))
    name = [*params][-1]
    file = tmp_path / "mine.py"
    file.write_text(
        f"from rollmark.providers.native import {workload.replace('-', '_')} as right\n"
        f"def ignores(*tensors, {name}, **rest): return right(*tensors, **rest)\n"
        "def lacks(*tensors, temperature=1, top_k=0, top_p=1): ...\n"
    )
    assert_ended(measure(workload, "ignores", file=file, params=params), "fail", "The provider")
    assert_ended(measure(workload, "lacks", file=file, params=params), "blocked", f"{name}: choose")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize(
    ("params", "products"),
    [
        ({"weight": "frozen"}, 2),
        ({"masked": 0.5}, 1.5),
        ({"zero_gradient": 0.5}, 2),
        ({"masked": 0.5, "zero_gradient": 0.5, "entropy": "on", "softcap": 30}, 1),
    ],
)
def test_the_heads_rate_counts_only_the_work_that_is_left(measure, params, products, dtype):
    for provider in ("native", "fused"):
        record = measure("linear-logp-train", provider, params=params, dtype=dtype)
        assert_passed(record)
        flops = 2 * products * math.prod(record["shape"].values())
        assert record["tflops"] == pytest.approx(flops / record["latency_ms"] * 1e-9, rel=1e-3)


def test_a_function_of_an_installed_module_is_measured(measure):
    assert_passed(measure("logp", "logp", file="rollmark.providers.native"), "user-function")


@pytest.mark.parametrize("provider", ["native", "fused"])
@pytest.mark.parametrize(
    ("workload", "params"),
    [
        ("logp", {"support": 1}),
        ("logp-train", {"support": 50, "id_distribution": "zipf", "softcap": 30}),
        ("linear-logp", {"support": 1024}),
        ("linear-logp-train", {"support": 50}),
        ("linear-logp-train", {"extra_ids": 63}),
        ("linear-logp-train", {"support": 2, "id_distribution": "zipf", "weight": "frozen"}),
        ("linear-logp-train", {"support": 50, "extra_ids": 8, "entropy": "detached"}),
        ("linear-logp-train", {"extra_ids": 3, "entropy": "on", "masked": 0.5, "scale": 0.5}),
    ],
)
def test_supports_and_several_ids_pass(measure, workload, provider, params):
    assert_passed(measure(workload, provider, params=params))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workload", "params"),
    [
        ("logp-train", {"scale": 0.5}),
        ("linear-logp-train", {"weight": "frozen", "masked": 0.5, "softcap": 30, "scale": 2}),
        ("linear-logp-train", {"support": 50, "extra_ids": 8, "entropy": "detached"}),
        ("linear-logp-train", {"entropy": "on"}),
    ],
)
def test_trl_passes(measure, device, tmp_path, workload, params):
    if importlib.util.find_spec("trl") is None:
        pytest.skip("trl is not installed")
    if device != "cpu":
        assert_passed(measure(workload, "trl", params=params), "trl-triton")
        return
    assert_ended(measure(workload, "trl", params=params), "blocked", "--device cuda")
    if workload.startswith("linear"):  # TRL's head has PyTorch code in place of its kernels here.
        file = tmp_path / "head.py"
        file.write_text(
            f"from rollmark.providers import trl\nhead = trl.load({workload!r}).function"
        )
        assert_passed(measure(workload, "head", file=file, params=params))


def test_the_program_knows_the_workloads_that_each_peer_declares(worker_on):
    offers = worker_on("cpu").greeting["providers"]
    for file in (EXAMPLES.parent / "python/rollmark/providers").glob("[a-z]*.py"):
        if declared := getattr(import_module(f"rollmark.providers.{file.stem}"), "WORKLOADS", {}):
            known = {offer["workload"] for offer in offers if offer["provider"] == file.stem}
            assert known == set(declared)


@pytest.mark.parametrize("workload", ["logp", "logp-train", "sampling"])
def test_fused_runs_through_the_pytorch_ops(measure, device, workload):
    assert_passed(measure(workload, "fused"), device)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize(("workload", "products"), [("linear-logp", 1), ("linear-logp-train", 3)])
def test_a_linear_record_names_its_path_and_its_rate(measure, device, workload, products, dtype):
    record = measure(workload, "fused", dtype=dtype)
    assert_passed(record, device)
    assert record["backend"].endswith(("-wgmma", "-cublaslt", "blas", "-mkl"))
    flops = 2 * products * math.prod(SHAPES[workload].values())
    assert record["tflops"] == pytest.approx(flops / record["latency_ms"] * 1e-9, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("workload", SHAPES)
def test_compiled_passes(measure, workload):
    assert_passed(measure(workload, "compiled"), "pytorch-inductor")


@pytest.mark.slow
def test_compiled_passes_over_a_support_where_it_rounds_each_term(measure):
    params = {"support": 50, "extra_ids": 8}
    assert_passed(measure("linear-logp-train", "compiled", params=params), "pytorch-inductor")


@pytest.mark.slow
def test_compiled_is_blocked_rather_than_run_eagerly():
    with Worker("cpu", TORCHDYNAMO_DISABLE="1") as worker:
        assert_ended(worker.measure("logp", "compiled"), "blocked", "eagerly")


def test_memory_is_that_of_the_case_alone_and_its_limit_holds(measure):
    greedy = functools.partial(measure, "logp", "takes_256_mib", file=SUSPECTS)
    assert greedy()["extra_vram_gb"] == pytest.approx(0.25, abs=0.01)
    assert_ended(greedy(limit=128 << 20), "oom", "limit of 0.125 GiB was hit")
    assert_ended(measure("logp", "takes_a_terabyte", file=SUSPECTS), "oom", "was hit")
    record = measure("logp", "fused", shape={"batch": 1, "seq_len": 128, "vocab": 65536})
    assert record["peak_vram_gb"] * 1024 == pytest.approx(16, abs=1.5)


def test_libraries_are_not_searched_for_garbage_but_cases_are():
    program = """
import gc, weakref
from rollmark.bench.garbage import importing
with importing():
    import fractions
assert gc.isenabled()
assert not any(item is fractions.Fraction for item in gc.get_objects())

class Case: ...
case = Case()
case.cycle, alive = case, weakref.ref(case)
with importing():
    pass
del case
gc.collect()
assert alive() is None
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_missing_dependency_is_blocked(worker_on):
    worker = worker_on("cpu")
    record = worker.measure("logp", "needs_a_module", file=SUSPECTS)
    assert_ended(record, "blocked", "a_module_that_nobody_has")
    assert_ended(worker.measure("logp", "liger"), "blocked", "--device cuda")
    obstacles = {entry["provider"]: entry["obstacle"] for entry in worker.greeting["providers"]}
    assert {name for name in obstacles if not obstacles[name]} == {"native", "compiled", "unfused"}


def test_without_pytorch_the_greeting_gives_the_remedy():
    (package,) = importlib.util.find_spec("rollmark").submodule_search_locations
    folder = Path(package).parent
    if (folder / "torch").exists():
        pytest.skip("PyTorch is installed in the same folder as Rollmark")
    with Worker("cpu", ["-S", "-m", "rollmark.worker"], PYTHONPATH=str(folder)) as worker:
        assert "pip install torch" in worker.greeting["obstacle"]
        assert_ended(worker.measure("logp", "native"), "blocked", "No module named 'torch'")


@pytest.mark.parametrize("params", [{}, {"softcap": 30}], ids=str)
@pytest.mark.parametrize("workload", ["logp", "logp-train"])
def test_liger_passes(worker_on, cuda, workload, params):
    if importlib.util.find_spec("liger_kernel") is None:
        pytest.skip("liger-kernel is not installed")
    assert_passed(worker_on(cuda).measure(workload, "liger", params=params), "liger-triton")


@pytest.mark.slow
@pytest.mark.parametrize("workload", ["linear-logp", "linear-logp-train"])
def test_ligers_hopper_kernel_passes(worker_on, cuda, workload):
    record = worker_on(cuda).measure(workload, "liger")
    if record["status"] == "blocked":
        pytest.skip(record["limitation"])
    assert_passed(record, "liger-cutedsl")


def test_the_triton_example_passes(worker_on, cuda):
    record = worker_on(cuda).measure("logp", "triton_logp", file=EXAMPLES / "triton_logp.py")
    assert_passed(record, "triton")
