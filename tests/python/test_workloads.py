"""Workloads in Python, in one worker: right kernels pass, and wrong ones fail by name."""

import contextlib
import functools
import importlib.util
import json
from pathlib import Path

import pytest
from python_worker import Worker

import rollmark
from rollmark.bench import problem
from rollmark.bench.device import TorchDevice

HERE = Path(__file__).parent
SUSPECTS, ODD = HERE / "suspect_layers.py", HERE / "odd_workloads.py"
EXAMPLES = HERE.parents[1] / "examples"
SIZES = {"hidden_size": 256, "intermediate_size": 256, "vocab_size": 1001, "context_length": 256}
MODEL = rollmark.model_profile("gpt2") | SIZES | {"num_q_heads": 8, "num_kv_heads": 2}
LAYERS = ["rmsnorm", "layernorm", "swiglu", "rope", "kl-div"]
BUILT_IN = [*LAYERS, *(f"{name}-train" for name in LAYERS), "attention"]
# So that small cases are judged in parts of their batch, as large ones are.
WORKER = """
import rollmark.bench.problem, rollmark.worker
rollmark.bench.problem.MOST_AT_ONCE = 1 << 15
rollmark.bench.problem.MOST_TO_PROBE = 1 << 19
rollmark.worker.main()
"""


@pytest.fixture(scope="module")
def worker_on():
    with contextlib.ExitStack() as workers:

        @functools.cache
        def start(device):
            worker = Worker(device, ["-c", WORKER], TRITON_INTERPRET=str(int(device == "cpu")))
            assert workers.enter_context(worker).greeting["obstacle"] == ""
            return worker

        yield start


@pytest.fixture
def measure(worker_on, device):
    def measure(workload, provider, dtype="bfloat16", *, batch=2, seq_len=8, **job):
        what = {"workload": workload, "provider": provider, "dtype": dtype}
        what |= {"shape": {"batch": batch, "seq_len": seq_len}, "params": job.pop("params", {})}
        is_built_in = provider in ("native", "compiled", "liger")
        source = "" if is_built_in else f"{job.pop('kernels', SUSPECTS)}:{provider}"
        model = json.dumps(MODEL | job.pop("sizes", {}))
        job |= {"workload_file": str(job.pop("file", "")), "model": model}
        job = {"what": what, "source": source, "seed": 0, "warmup": 0, "repeat": 2} | job
        return worker_on(device).record_of(job)

    return measure


def assert_passed(record):
    assert record["status"] == "pass", record["limitation"]


def assert_failed(record, *phrases):
    assert record["status"] == "fail", record["limitation"]
    assert all(phrase in record["limitation"] for phrase in phrases), record["limitation"]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("workload", BUILT_IN)
def test_native_passes(measure, workload, dtype):
    record = measure(workload, "native", dtype)
    assert_passed(record)
    assert record["verified_rows"] == 16
    assert 0 < record["max_error"] < {"bfloat16": 2e-2, "float16": 3e-3, "float32": 1e-5}[dtype]
    assert "tiny values" in record["verified"]
    assert "may be off" not in (record["limitation"] or "")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize(
    ("workload", "provider"),
    [
        ("rmsnorm-train", "own_backward"),
        ("rmsnorm-train", "llama_style"),
        ("layernorm-train", "one_pass_variance"),
        ("swiglu-train", "in_place"),
        ("attention", "scales_q_first"),
        ("kl-div-train", "kl_by_rows"),
    ],
)
def test_a_right_kernel_passes(measure, workload, provider, dtype):
    assert_passed(measure(workload, provider, dtype))


@pytest.mark.parametrize(
    ("workload", "provider", "dtype", "phrases"),
    [
        ("rmsnorm-train", "zero_backward", "bfloat16", ["wrong gradient of x"]),
        ("rmsnorm-train", "absolute_upstream", "bfloat16", ["wrong gradient of x"]),
        ("rmsnorm-train", "constant_rstd", "bfloat16", ["wrong gradient of x"]),
        ("rmsnorm-train", "no_weight_gradient", "bfloat16", ["wrong gradient of weight"]),
        ("rmsnorm-train", "first_sequence_weight_gradient", "bfloat16", ["gradient of weight"]),
        ("rmsnorm-train", "divides_by_upstream", "bfloat16", ["NaN", "most of them zero"]),
        ("rmsnorm", "no_epsilon", "bfloat16", ["wrong output", "tiny values"]),
        ("rmsnorm", "squares_in_own_type", "float16", ["wrong output"]),
        ("rmsnorm", "through_bfloat16", "float32", ["wrong output"]),
        ("rmsnorm", "one_wrong_column", "bfloat16", ["wrong output", ", 255]"]),
        ("rmsnorm", "last_row_unwritten", "bfloat16", ["output"]),
        ("layernorm", "variance_about_zero", "bfloat16", ["wrong output"]),
        ("swiglu", "overflowing_sigmoid", "bfloat16", ["NaN", "large values"]),
        ("swiglu", "undeclared_in_place", "bfloat16", ["altered its input up"]),
        ("rope", "leaves_k_unturned", "bfloat16", ["wrong output 2"]),
        ("attention", "interleaves_groups", "bfloat16", ["wrong output"]),
        ("attention", "keeps_no_maximum", "bfloat16", ["NaN", "large values"]),
        ("kl-div-train", "kl_skips_last_columns", "bfloat16", ["wrong"]),
    ],
)
def test_a_wrong_kernel_fails(measure, workload, provider, dtype, phrases):
    assert_failed(measure(workload, provider, dtype), *phrases)


@pytest.mark.parametrize(
    ("workload", "provider", "words"),
    [
        ("rmsnorm", "sums_whole_vectors_only", "outliers"),
        ("rmsnorm-train", "backward_skips_the_first_column", "outliers"),
        ("kl-div", "kl_skips_the_first_column", "wrong output"),
    ],
)
def test_one_column_missing_from_a_wide_sum_is_found(measure, workload, provider, words):
    wide = {"batch": 1, "seq_len": 2, "sizes": {"hidden_size": 4097, "vocab_size": 128256}}
    assert_failed(measure(workload, provider, **wide), words)


def test_a_column_missing_from_a_backward_sum_is_found_at_any_seed(measure):
    wide = {"batch": 1, "seq_len": 2, "sizes": {"hidden_size": 4097}}
    for seed in range(1, 13):
        record = measure("rmsnorm-train", "backward_skips_the_first_column", seed=seed, **wide)
        assert_failed(record, "wrong gradient of x")


def test_an_overflow_is_found_where_rounding_decides_the_values(measure):
    softmax = functools.partial(
        measure, "softmax", file=ODD, kernels=ODD, batch=1, sizes={"hidden_size": 16384}
    )
    record = softmax("true_maximum")
    assert_passed(record)
    assert "large values" not in record["verified"]
    assert_failed(softmax("no_maximum"), "NaN", "large values")
    assert_failed(softmax("maximum_starts_at_zero"), "NaN", "very negative values")
    assert_failed(softmax("maximum_of_first_block"), "NaN", "outliers")


def test_one_token_missing_from_a_long_sum_is_found(measure):
    long = {"batch": 1, "seq_len": 40_000, "sizes": {"hidden_size": 16}}
    record = measure("rmsnorm-train", "drops_last_token", **long)
    assert_failed(record, "wrong gradient of weight", "most of them zero")


@pytest.mark.parametrize("workload", ["layernorm-train", "rope-train", "kl-div-train"])
def test_a_large_case_is_judged_in_parts(measure, workload):
    record = measure(workload, "native", "float32", batch=7, seq_len=32)
    assert_passed(record)
    assert record["verified_rows"] == 7 * 32


def test_a_workload_of_whole_chunks_is_judged_in_parts(measure):
    record = measure("chunked", "native", file=ODD, batch=7, seq_len=32)
    assert_passed(record)
    assert "on 224 of 224 timed rows" in record["verified"]


def test_a_pass_says_when_plain_pytorch_made_its_bound_wide(measure):
    record = measure("coarse", "native", file=ODD)
    assert_passed(record)
    assert "the output may be off by 0." in record["limitation"]
    assert measure("coarse", "native", "float32", file=ODD)["limitation"] is None


def test_a_fault_in_the_last_part_is_found(measure):
    record = measure("rmsnorm", "judged_in_parts", kernels=ODD, batch=7, seq_len=32)
    assert_failed(record, "wrong output at [6, 0, ")


def test_where_float64_does_not_fit_a_smaller_case_is_verified(measure):
    large = {"file": ODD, "batch": 64, "seq_len": 4}
    record = measure("over-the-batch", "native", **large)
    assert_passed(record)
    assert "a case of 32 rows, since float64 did not fit" in record["verified"]
    assert_failed(measure("over-the-batch", "forgets_the_batch", kernels=ODD, **large), "fewer")


@pytest.mark.parametrize("workload", ["embedding", "positive", "largest", "quantised", "residual"])
def test_unusual_workloads_pass(measure, workload):
    assert_passed(measure(workload, "native", file=ODD))
    assert_passed(measure(f"{workload}-train", "native", file=ODD))


def test_inputs_that_share_memory_are_taken_apart(measure):
    assert_passed(measure("shared", "overwrites_a", file=ODD, kernels=ODD))


def test_a_very_large_case_is_probed_with_fewer_tokens(measure):
    record = measure("rmsnorm", "native", batch=1, seq_len=4096)
    assert_passed(record)
    assert "4096 timed rows, and on a case of 2047 rows; with tiny values" in record["verified"]


def test_drawn_inputs_are_not_copied(monkeypatch):
    what = {"workload": "swiglu", "shape": {"batch": 2, "seq_len": 8}, "dtype": "float32"}
    job = {"what": what | {"params": {}}, "workload_file": "", "model": json.dumps(MODEL)}
    case = problem.Case.of_job(job | {"seed": 0})
    opened = problem.Problem(case, TorchDevice("cpu", 0), poison=1)
    addresses, inputs = [], case.workload.inputs

    def watched(*sizes):
        drawn = inputs(*sizes)
        addresses.extend(x.data_ptr() for x in drawn)
        return drawn

    monkeypatch.setattr(case.workload, "inputs", watched)
    assert [opened.make(which).data_ptr() for which in range(2)] == addresses


def test_settings_and_strides_reach_the_provider(measure):
    params = {"levels": 3, "order": "columns", "gain": 4}
    assert_passed(measure("quantised", "only_columns", file=ODD, kernels=ODD, params=params))


def test_an_in_place_kernel_is_not_charged_for_the_copies(measure):
    record = measure("swiglu", "in_place", batch=1, seq_len=2048)
    assert_passed(record)
    assert record["peak_vram_gb"] - record["extra_vram_gb"] == 2 * 2048 * 256 * 2 / 2**30
    assert record["extra_vram_gb"] < 2 * 2048 * 256 * 2 / 2**30


@pytest.mark.slow
def test_each_case_is_compiled_as_if_it_ran_alone(measure):
    for seq_len in range(2, 12):
        assert_passed(measure("swiglu", "compiled_alone", seq_len=seq_len))


@pytest.mark.slow
def test_compiled_is_derived(measure):
    record = measure("layernorm", "compiled", file=EXAMPLES / "layernorm.py")
    assert_passed(record)
    assert record["backend"] == "pytorch-inductor"


@pytest.mark.parametrize("file", ["", EXAMPLES / "layernorm.py"], ids=["built-in", "example"])
def test_the_triton_example_passes(measure, device, file):
    if importlib.util.find_spec("triton") is None:
        pytest.skip("Triton is not installed")
    # The interpreter does not round to bfloat16 as a GPU does.
    dtype, seq_len = ("float16", 2) if device == "cpu" else ("bfloat16", 700)
    example = {"file": file, "kernels": EXAMPLES / "triton_layernorm.py", "seq_len": seq_len}
    assert_passed(measure("layernorm-train", "layer_norm", dtype, **example))


@pytest.mark.parametrize("workload", BUILT_IN[:-1])
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_liger_passes(measure, workload):
    if importlib.util.find_spec("liger_kernel") is None:
        pytest.skip("liger-kernel is not installed")
    assert_passed(measure(workload, "liger"))
