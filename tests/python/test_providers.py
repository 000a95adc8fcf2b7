"""The Python worker: built-in providers pass, and each kind of wrong one fails by name."""

import contextlib
import functools
import importlib.util
import json
import math
import os
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

SUSPECTS = Path(__file__).with_name("suspect_providers.py")
SCORERS = Path(__file__).with_name("scoring_providers.py")
EXAMPLES = Path(__file__).parents[2] / "examples"
SHAPES = {
    "logp": {"batch": 2, "seq_len": 8, "vocab": 1001},
    "logp-train": {"batch": 2, "seq_len": 8, "vocab": 1001},
    "linear-logp": {"batch": 2, "seq_len": 8, "hidden": 64, "vocab": 1001},
    "linear-logp-train": {"batch": 2, "seq_len": 8, "hidden": 64, "vocab": 1001},
    "sampling": {"batch": 8, "vocab": 1001},
    "linear-sampling": {"batch": 8, "hidden": 64, "vocab": 1001},
}
SETTINGS = {"temperature": 0.8, "top_k": 20, "top_p": 0.9}
LOGP_FAULTS = {
    "nan": "returned NaN",
    "one_wrong_row": "wrong logp in row 11",
    "unwritten": "unwritten",
    "last_row_unwritten": "element 15 of logp unwritten",
    "zeros": "wrong logp in row 0",
    "view_of_input": "wrong logp in row 0",
    "alters_logits": "altered its input logits",
    "first_answer": "previous answer",
    "one_call_behind": "previous answer",
    "wrong_shape": "wrong shape: [2, 8, 1] instead of [2, 8]",
    "wrong_dtype": "wrong dtype: int64",
    "wrong_type": "wrong type: list",
    "raises": "raised ValueError: no luck",
}
FAULTS = [
    *(("logp", name, words) for name, words in LOGP_FAULTS.items()),
    ("logp", "absent", "has no function absent"),
    ("logp-train", "no_gradient", "no gradient"),
    ("logp-train", "target_gradient_only", "wrong gradient"),
    ("linear-logp", "skips_half_the_vocabulary", "wrong logp"),
    ("linear-logp-train", "no_softmax_in_hidden_gradient", "wrong hidden gradient"),
    ("linear-logp-train", "no_softmax_in_weight_gradient", "wrong weight gradient"),
]
RIGHT_SCORERS = ["stock_cross_entropy", "row_by_row", "in_float64", "difference", "online"]
RIGHT_SCORERS += ["base_two", "by_hand"]
# Each of these must fail on logits and as a head, with these words.
FORWARD_BUGS = {
    "no_maximum": "large logits",
    "maximum_starts_at_zero": "very negative logits",
    "maximum_of_first_block": "one logit far above the rest",
    "never_rescales": "wrong logp",
    "skips_the_last_column": "wrong logp",
    "skips_the_first_column": "wrong logp",
    "pads_with_zeros": "very negative logits",
    "pads_with_the_last_column": "wrong logp",
    "clamps_logits": "a very unlikely token",
    "log_of_softmax": "a very unlikely token",
    "adds_an_epsilon": "a very unlikely token",
    "takes_id_zero_for_padding": "its id in the first",
    "loses_the_last_id": "its id in the last",
    "drops_ties_with_the_maximum": "wrong logp",
    "wrong_only_when_wide": "large logits",
}
BACKWARD_BUGS = {
    "absolute_upstream": "a negative upstream gradient",
    "skips_rows_unless_positive": "a negative upstream gradient",
    "skips_small_upstreams": "a small upstream gradient",
    "leaves_unused_rows_unscaled": "an upstream gradient of zero",
    "divides_by_the_upstream": "an upstream gradient of zero",
    "target_gradient_of_one": "a likely token",
    "backward_skips_the_last_column": "its mass in the last column",
    "drops_small_probabilities": "gradient",
    "first_rows_upstream": "gradient",
}
# PyTorch's threads wait for each other, which is very slow on a busy machine.
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1", "ROLLMARK_PYTHON": sys.executable}


class Worker(contextlib.AbstractContextManager):
    def __init__(self, device, *python_flags, **variables):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            words = ["-m", "rollmark.worker", "--fd", str(theirs.fileno()), "--device", device]
            self.process = subprocess.Popen(
                [sys.executable, *python_flags, *words],
                pass_fds=[theirs.fileno()],
                env={**ENVIRONMENT, **variables},
            )
            self.lines = ours.makefile("rw")
        self.greeting = json.loads(self.lines.readline())["greeting"]

    def __exit__(self, *error):
        self.lines.close()
        assert self.process.wait(60) == 0

    def measure(self, workload, provider, *, file=None, limit=None, **case):
        what = {"workload": workload, "provider": provider, "dtype": "bfloat16"}
        what |= {"shape": SHAPES[workload], "params": SETTINGS if "sampling" in workload else {}}
        job = {"what": what | case, "source": f"{file}:{provider}" if file else "", "seed": 0}
        job |= {"warmup": 0, "repeat": 3} | ({"memory_limit_bytes": limit} if limit else {})
        print(json.dumps({"job": job}), file=self.lines, flush=True)
        return json.loads(self.lines.readline())["record"]


@pytest.fixture(scope="module")
def worker_on():
    with contextlib.ExitStack() as workers:
        yield functools.cache(lambda device: workers.enter_context(Worker(device)))


@pytest.fixture
def measure(worker_on, device):
    return worker_on(device).measure


def assert_ended(record, status, words):
    assert record["status"] == status, record["limitation"]
    assert words in record["limitation"]
    assert record["latency_ms"] is None


def assert_passed(record, backend=""):
    assert record["status"] == "pass", record["limitation"]
    assert record["backend"].startswith(backend)
    assert record["latency_ms"] >= 0.9 * record["floor_ms"] > 0
    assert record["verified_rows"] == record["shape"]["batch"] * record["shape"].get("seq_len", 1)


def run_rows(program, folder, device, providers, *flags):
    words = [program, "run", "--device", device, "--workloads", "logp-fused", "--repeat", "3"]
    words += [word for provider in providers for word in ("--provider", provider)]
    done = subprocess.run([*words, "--output-dir", folder, *flags], env=ENVIRONMENT)
    (file,) = folder.glob("*.jsonl")
    records = map(json.loads, file.read_text().splitlines())
    return done.returncode, {record["provider"]: record for record in records}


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


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ignores_the_mask", "wrong logp"),
        ("masked_rows_reach_hidden", "wrong hidden gradient"),
        ("masked_rows_reach_the_weight", "wrong weight gradient"),
    ],
)
def test_a_masked_row_must_add_nothing(measure, name, words):
    record = measure("linear-logp-train", name, file=SUSPECTS, params={"masked": 0.5})
    assert_ended(record, "fail", words)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    ("workload", "name"),
    [
        *(("logp-train", name) for name in [*RIGHT_SCORERS, "in_place"]),
        *(("linear-logp-train", f"linear_{name}") for name in RIGHT_SCORERS),
        ("linear-logp-train", "linear_in_float32"),
        ("linear-logp-train", "linear_by_chunks"),
    ],
)
def test_a_right_scorer_passes_in_any_style(measure, workload, name, dtype):
    assert_passed(measure(workload, name, file=SCORERS, dtype=dtype))


def test_stock_cross_entropy_passes_at_a_real_width(measure):
    shape = {"batch": 1, "seq_len": 128, "vocab": 50257}
    record = measure("logp-train", "stock_cross_entropy", file=SCORERS, shape=shape)
    assert_passed(record)
    assert record["max_error"] > 1e-3


def test_a_function_of_an_installed_module_is_measured(measure):
    assert_passed(measure("logp", "logp", file="rollmark.providers.native"), "user-function")


@pytest.mark.parametrize("prefix", ["", "linear-"])
@pytest.mark.parametrize("name", [*FORWARD_BUGS, *BACKWARD_BUGS])
def test_an_ordinary_bug_fails_by_name(measure, prefix, name):
    workload = prefix + ("logp" if name in FORWARD_BUGS else "logp-train")
    # Many timed rows of so narrow a vocabulary would show some gradient bugs by chance.
    shape = SHAPES[workload] | ({} if name in FORWARD_BUGS else {"batch": 1, "seq_len": 2})
    record = measure(workload, prefix.replace("-", "_") + name, file=SCORERS, shape=shape)
    assert_ended(record, "fail", (FORWARD_BUGS | BACKWARD_BUGS)[name])


@pytest.mark.parametrize(
    ("workload", "name", "params", "words"),
    [
        ("logp-train", "three_percent_off", {}, "wrong gradient"),
        ("logp-train", "in_place_unannounced", {}, "altered its input logits"),
        ("logp", "ignores_the_support", {"support": 20}, "wrong logp"),
        ("logp", "counts_empty_places", {"support": 20}, "empty places in its support"),
        ("linear-logp", "linear_counts_empty_places", {"support": 20}, "empty places"),
        ("linear-logp-train", "linear_weight_takes_absolute_upstream", {}, "weight gradient"),
        ("linear-logp-train", "linear_leaves_unused_weight_rows_dirty", {"support": 20}, "weight"),
        ("linear-logp-train", "linear_counts_a_repeated_id_once", {"extra_ids": 1}, "repeated id"),
    ],
)
def test_a_bug_of_one_workload_fails_by_name(measure, workload, name, params, words):
    assert_ended(measure(workload, name, file=SCORERS, params=params), "fail", words)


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


@pytest.mark.parametrize(
    ("workload", "provider"),
    [("logp", name) for name in ("chatty", "rounded", "strided", "reuses_its_buffer")],
)
def test_an_unusual_but_right_provider_passes(measure, workload, provider):
    assert_passed(measure(workload, provider, file=SUSPECTS), "user-function")


@pytest.mark.parametrize(("workload", "provider", "words"), FAULTS)
def test_a_wrong_provider_fails_by_name(measure, workload, provider, words):
    assert_ended(measure(workload, provider, file=SUSPECTS), "fail", words)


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
    with Worker("cpu", "-S", PYTHONPATH=str(folder)) as worker:
        assert "pip install torch" in worker.greeting["obstacle"]
        assert_ended(worker.measure("logp", "native"), "blocked", "No module named 'torch'")


@pytest.mark.parametrize("workload", ["logp", "logp-train"])
def test_liger_passes(worker_on, cuda, workload):
    if importlib.util.find_spec("liger_kernel") is None:
        pytest.skip("liger-kernel is not installed")
    assert_passed(worker_on(cuda).measure(workload, "liger"), "liger-triton")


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


def test_run_fails_or_times_work_on_a_side_stream(program, tmp_path, cuda):
    names = ["side_stream_joined", "side_stream_left_running", "side_stream"]
    shape = ["--batch-sizes", "1", "--seq-lens", "128", "--vocab-sizes", "128256"]
    status, rows = run_rows(program, tmp_path, cuda, [f"{SUSPECTS}:{n}" for n in names], *shape)
    assert status == 1
    assert_passed(rows["side_stream_joined"])
    assert_ended(rows["side_stream_left_running"], "fail", "side stream")
    assert_ended(rows["side_stream"], "fail", "side stream")


@pytest.mark.slow
def test_run_names_each_fault_and_goes_on(program, tmp_path):
    faults = ["alters_logits", "raises"]
    providers = [f"{SUSPECTS}:{name}" for name in [*faults, "chatty"]]
    providers.append(f"{EXAMPLES / 'rollmark_ops.py'}:ops_logp")
    shape = ["--batch-sizes", "2", "--seq-lens", "8", "--vocab-sizes", "1001"]
    status, rows = run_rows(program, tmp_path, "cpu", providers, *shape)
    assert status == 1
    for name in faults:
        assert_ended(rows[name], "fail", LOGP_FAULTS[name])
    for name in ("fused", "chatty", "ops_logp"):
        assert_passed(rows[name])
